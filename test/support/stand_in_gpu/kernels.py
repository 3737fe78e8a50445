"""Kernels for the stand-in: Warp's CPU builds, launched with the parameters that a GPU would get."""

import ctypes
import sys
from pathlib import Path

import warp as wp
from warp._src import codegen, context, types

from stand_in_gpu import faults

_THREAD_CALL = "{name}_cpu_kernel_forward<wp_linear_contiguous>(bounds, (size_t)task_index, &args);"
# Multiplying by a prime that is larger than any launch visits each thread once.
_SCRAMBLED_INDEX = "((size_t)task_index * 2147483647ull + bounds.size / 2) % bounds.size"


def scramble_threads():
    """Has kernels that are compiled from now on run their threads out of order, the CPU's included."""
    template = codegen.cpu_module_template_forward
    if _THREAD_CALL not in template:
        raise RuntimeError("Warp's loop over a kernel's threads has changed, and the stand-in GPU must follow it")
    scrambled_call = _THREAD_CALL.replace("(size_t)task_index", _SCRAMBLED_INDEX)
    codegen.cpu_module_template_forward = template.replace(_THREAD_CALL, scrambled_call)
    # The template is no part of a module's hash, so these builds must not share a folder with ordinary ones.
    folder = Path(wp.config.kernel_cache_dir, "stand_in_gpu")
    folder.mkdir(exist_ok=True)
    wp.config.kernel_cache_dir = str(folder)


def load_cpu_builds_on_cuda():
    """Has Warp load a module's CPU build when it is asked for the CUDA one."""
    load = wp.Module.load

    def load_anywhere(module, device, *arguments, **keywords):
        device = wp.get_device(device)
        if device.is_cpu:
            return load(module, device, *arguments, **keywords)
        device.get_cuda_compile_arch()  # It refuses a GPU that is too old.
        if getattr(sys.modules.get(module.name), "HOST_ONLY", False):
            faults.report(f"{module.name} is only for the host, and was loaded on the GPU")
        return _LoadedModule(load(module, "cpu", block_dim=1))

    wp.Module.load = load_anywhere


class _LoadedModule:
    """What Warp takes for a module on the GPU. The handle that it gives for a kernel is a `CpuKernel`."""

    def __init__(self, cpu_module):
        self._cpu_module = cpu_module

    def get_kernel_hooks(self, kernel):
        return context.KernelHooks(CpuKernel(kernel, self._cpu_module), None)


class CpuKernel:
    """A kernel's CPU build."""

    def __init__(self, kernel, cpu_module):
        self.name = kernel.key
        self._kernel = kernel
        self._cpu_module = cpu_module  # Warp unloads the code when nothing refers to this.
        self._hooks = cpu_module.get_kernel_hooks(kernel)

    def copy_parameters(self, addresses):
        """The launch's bounds and arguments as they are now, since CUDA copies them when it queues a launch."""
        bounds = types.launch_bounds_t((0,) * self._kernel.adj.kernel_dim)
        c_types = [type(bounds), *(_c_type(argument.type) for argument in self._kernel.adj.args)]
        return [
            c_type.from_buffer_copy(ctypes.string_at(addresses[place], ctypes.sizeof(c_type)))
            for place, c_type in enumerate(c_types)
        ]

    def run(self, parameters):
        context.invoke(self._kernel, self._hooks, parameters, adjoint=False)


def array_addresses(values):
    """Yields the address of each array that is not empty, among a launch's parameters and inside their structs."""
    for value in values:
        if isinstance(value, types.array_t):
            if value.data and value.shape[0]:
                yield value.data
        elif isinstance(value, ctypes.Structure):
            yield from array_addresses(getattr(value, field[0]) for field in value._fields_)


def _c_type(warp_type):
    if types.is_array(warp_type):
        return types.array_t
    if isinstance(warp_type, codegen.Struct):
        return warp_type.ctype
    if types.type_is_composite(warp_type):
        return warp_type
    return types.type_to_warp(warp_type)._type_
