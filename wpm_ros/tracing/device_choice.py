"""Starting Warp, and choosing a device that it can trace on."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import warp as wp

from wpm_ros.core.errors import ConfigError
from wpm_ros.tracing.device import KernelCacheError

_log = logging.getLogger("wpm_ros")
_start_lock = threading.Lock()

_STDERR = 2
_CUDA_PREFIX = "Warp CUDA "
_SIGNS_OF_NO_GPU = ("Could not find or load the NVIDIA CUDA driver", "Warp CUDA error 100")
"""What Warp prints on a machine with no NVIDIA driver, and on one whose driver sees no GPU."""


def pick_device(name: str) -> wp.Device:
    """The device called `name`, which is `auto`, `cpu`, `cuda` or `cuda:N`. The choice is logged.

    `auto` and `cuda` take the first GPU that works, and `auto` takes the CPU if none does. Raises ConfigError,
    with the reason, for a device that is missing or cannot be used.
    """
    with _start_lock:
        driver_fault = _start_warp()
    if name == "cpu":
        _log.info("Tracing on the CPU, as asked")
        return wp.get_device("cpu")

    faults = [driver_fault] if driver_fault else []
    for gpu in _gpus_called(name):
        fault = _fault_of(gpu)
        if fault:
            faults.append(fault)
            continue
        if faults:
            _log.warning("Tracing on %s (%s), because %s", gpu, gpu.name, "; ".join(faults))
        else:
            _log.info("Tracing on %s (%s), for device %s", gpu, gpu.name, name)
        return gpu

    if name == "auto":
        level = logging.WARNING if faults else logging.INFO
        _log.log(level, "Tracing on the CPU, because %s", "; ".join(faults) or "no NVIDIA GPU was found")
        return wp.get_device("cpu")
    if faults and name.startswith("cuda"):
        raise ConfigError(f"device: {name!r} cannot be used, because {'; '.join(faults)}")
    raise ConfigError(f"device: this machine has {', '.join(map(str, wp.get_devices()))}, not {name!r}")


def _gpus_called(name: str) -> list[wp.Device]:
    """The GPUs that `name` could mean. The one that the program has made current, say with PyTorch, is first."""
    gpus = wp.get_cuda_devices()
    if name not in ("auto", "cuda") or not gpus:
        return [gpu for gpu in gpus if gpu.alias == name]
    current = wp.get_device("cuda")
    return [current, *(gpu for gpu in gpus if gpu is not current)]


def _fault_of(gpu: wp.Device) -> str:
    """Why Warp cannot trace on a GPU that it lists, or nothing if it can."""
    oldest = min(wp.get_cuda_supported_archs())
    if gpu.arch < oldest:
        return f"{gpu} ({gpu.name}) has compute capability {gpu.arch / 10}, and Warp needs {oldest / 10} or newer"
    try:
        _ = gpu.context
    except RuntimeError:
        return f"CUDA cannot open {gpu} ({gpu.name}), which may be full or reserved for another process"
    return ""


@cache
def _start_warp() -> str:
    """Starts Warp quietly. Returns what is wrong with the NVIDIA driver, or nothing if it works or there is none."""
    # Warp otherwise prints a banner, and a line for each module that it loads.
    if wp.config.log_level == wp.LOG_INFO:
        wp.config.log_level = wp.LOG_WARNING
    try:
        with _cuda_messages() as messages:
            wp.init()
    except OSError as error:
        raise KernelCacheError.caused_by(error) from error

    driver, toolkit = wp.get_cuda_driver_version(), wp.get_cuda_toolkit_version()
    if driver and toolkit and driver[0] < toolkit[0]:
        return f"the NVIDIA driver supports CUDA {driver[0]}.{driver[1]}, and Warp needs {toolkit[0]}.0 or newer"
    if messages and not wp.is_cuda_available() and not any(sign in messages[-1] for sign in _SIGNS_OF_NO_GPU):
        return f"the NVIDIA driver did not start ({messages[-1]})"
    for message in messages:
        _log.debug("%s", message)
    return ""


@contextmanager
def _cuda_messages() -> Iterator[list[str]]:
    """Keeps Warp's lines about CUDA off stderr, and fills the list with them at the end. Other output is only late.

    Warp's native library prints them itself, whatever its log level, even if only the CPU is wanted.
    """
    messages: list[str] = []
    with os.fdopen(os.memfd_create("stderr"), "w+", errors="replace") as held:
        stderr = os.dup(_STDERR)
        os.dup2(held.fileno(), _STDERR)
        try:
            yield messages
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)
            held.seek(0)
            for line in held:
                if line.startswith(_CUDA_PREFIX):
                    messages.append(line.strip())
                else:
                    print(line, end="", file=sys.stderr)
