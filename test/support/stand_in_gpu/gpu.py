"""Puts the stand-in together, and adds it to Warp."""

import os
from dataclasses import dataclass
from pathlib import Path

import warp as wp
from warp._src import context

from stand_in_gpu import kernels
from stand_in_gpu.memory import DeviceMemory
from stand_in_gpu.native import NativeLibrary
from stand_in_gpu.stream import Stream

_installed = []


@dataclass(frozen=True)
class StandInGpu:
    """The parts of the stand-in that a test may look at or set, such as `memory.limit_bytes`."""

    device: wp.Device
    memory: DeviceMemory
    stream: Stream


def install():
    """Makes the stand-in Warp's only GPU, for the rest of the process. Call it before any kernel is loaded."""
    wp.config.log_level = wp.LOG_WARNING
    wp.init()
    runtime = context.runtime
    if runtime.cuda_devices:
        raise RuntimeError("the stand-in cannot run beside another GPU; set CUDA_VISIBLE_DEVICES to nothing")
    kernels.scramble_threads()
    kernels.load_cpu_builds_on_cuda()

    memory = DeviceMemory()
    stream = Stream(memory)
    runtime.core = NativeLibrary(runtime.core, memory, stream)
    runtime.driver_version = runtime.toolkit_version
    device = wp.Device(runtime, "cuda:0", ordinal=0, is_primary=True)
    runtime.cuda_devices.append(device)
    runtime.cuda_primary_devices.append(device)
    runtime.device_map[device.alias] = device
    # As on a real machine, an array that names no device lands on the GPU.
    runtime.set_default_device(device)
    _installed.append(StandInGpu(device, memory, stream))


def installed():
    """The stand-in of this process, or None."""
    return _installed[0] if _installed else None


def subprocess_path():
    """The PYTHONPATH that gives a Python subprocess a stand-in of its own. Its faults fail the test that started it."""
    package = Path(__file__).parent
    return os.pathsep.join([str(package / "startup"), str(package.parent)])
