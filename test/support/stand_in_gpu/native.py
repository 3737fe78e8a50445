"""The calls of Warp's native library that reach a GPU, under their own names."""

import ctypes
import itertools

from stand_in_gpu import faults
from stand_in_gpu.kernels import array_addresses
from stand_in_gpu.memory import GARBAGE, Blocks
from stand_in_gpu.stream import Graph

_CONTEXT = 1
_SCAN_SCRATCH_BYTES = 1024

_WITHOUT_EFFECT = {
    "wp_cuda_context_pop_current",
    "wp_cuda_context_push_current",
    "wp_cuda_context_set_current",
    "wp_cuda_context_set_stream",
    "wp_cuda_event_destroy",
    "wp_cuda_graph_exec_destroy",
    "wp_cuda_stream_destroy",
    "wp_cuda_stream_register",
    "wp_cuda_stream_unregister",
    "wp_cuda_stream_wait_stream",
}
"""Calls that only succeed, since there is one context and all streams are one."""

_PROPERTIES = {
    "wp_cuda_context_get_current": None,
    "wp_cuda_device_get_arch": 90,
    "wp_cuda_device_get_concurrent_managed_access_supported": 0,
    "wp_cuda_device_get_count": 1,
    "wp_cuda_device_get_direct_managed_mem_access_from_host": 0,
    "wp_cuda_device_get_host_native_atomic_supported": 0,
    "wp_cuda_device_get_managed_memory_supported": 0,
    "wp_cuda_device_get_max_shared_memory": 0,
    "wp_cuda_device_get_name": b"stand-in",
    "wp_cuda_device_get_pageable_memory_access": 0,
    "wp_cuda_device_get_pci_bus_id": 0,
    "wp_cuda_device_get_pci_device_id": 0,
    "wp_cuda_device_get_pci_domain_id": 0,
    "wp_cuda_device_get_primary_context": _CONTEXT,
    "wp_cuda_device_get_sm_count": 1,
    "wp_cuda_device_get_uuid": None,
    "wp_cuda_device_is_ipc_supported": 0,
    "wp_cuda_device_is_mempool_supported": 1,
    "wp_cuda_device_is_uva": 1,
    "wp_cuda_driver_is_initialized": True,
}
"""Calls that always give one answer."""


class NativeLibrary:
    """Takes the place of `warp.so`. Host calls go to the real one, and a CUDA call that is not here raises."""

    def __init__(self, real, memory, stream):
        self._real = real
        self._memory = memory
        self._stream = stream
        self._pinned = Blocks()
        self._graphs = {}
        self._handles = itertools.count(_CONTEXT + 1)

    def __getattr__(self, name):
        if name in _WITHOUT_EFFECT:
            return lambda *_: True
        if name in _PROPERTIES:
            return lambda *_: _PROPERTIES[name]
        if name.startswith("wp_cuda_") or "_device" in name:
            raise NotImplementedError(f"the stand-in GPU has no {name}")
        return getattr(self._real, name)

    def wp_cuda_stream_create(self, *_):
        return next(self._handles)

    def wp_cuda_event_create(self, *_):
        return next(self._handles)

    def wp_cuda_context_synchronize(self, context):
        self._stream.synchronize()
        return True

    # Memory

    def wp_alloc_device_async(self, context, size, *_):
        self._refuse_during_capture("device memory was allocated")
        with self._stream.lock:
            address = self._memory.allocate(size)
        if address:
            self._stream.defer(lambda: self._memory.spoil(address, size))
        return address

    def wp_free_device_async(self, context, address, *_):
        self._memory.used_bytes -= self._memory.blocks[address]
        self._stream.defer(lambda: self._memory.release(address))

    def wp_alloc_pinned(self, size, tag):
        self._refuse_during_capture("pinned memory was allocated")
        address = self._real.wp_alloc_host(size, tag)
        if address:
            self._pinned[address] = size
        return address

    def wp_free_pinned(self, address):
        def free():
            ctypes.memset(address, GARBAGE, self._pinned.pop(address))
            self._real.wp_free_host(address)

        # CUDA lets the copies in progress finish first.
        self._stream.defer(free)

    def wp_memset_device(self, context, address, value, size, stream):
        return self._submit("a fill", [(address, size)], lambda: self._memory.fill(address, value, size))

    def wp_memtile_device(self, context, address, pattern, pattern_size, repeats):
        values = ctypes.string_at(pattern, pattern_size) * repeats
        return self._submit("a fill", [(address, len(values))], lambda: ctypes.memmove(address, values, len(values)))

    # Copies

    def wp_memcpy_h2d(self, context, target, source, size, stream):
        values = ctypes.string_at(source, size)
        # CUDA reads ordinary memory before the call returns, and pinned memory when the copy runs.
        is_pinned = self._pinned.hold(source, size)
        where = faults.caller()

        def copy():
            if is_pinned and ctypes.string_at(source, size) != values:
                faults.report("pinned memory changed before its copy to the device had run", where)
            ctypes.memmove(target, values, size)

        return self._submit("a copy", [(target, size)], copy)

    def wp_memcpy_d2h(self, context, target, source, size, stream):
        self._submit("a copy", [(source, size)], lambda: ctypes.memmove(target, source, size))
        # CUDA waits for a copy to ordinary memory, but not for one to pinned memory.
        if not self._pinned.hold(target, size):
            self._stream.synchronize()
        return True

    def wp_memcpy_d2d(self, context, target, source, size, stream):
        return self._submit("a copy", [(target, size), (source, size)], lambda: ctypes.memmove(target, source, size))

    # Kernels

    def wp_cuda_launch_kernel(self, context, kernel, threads, blocks, block, stride, cluster, shared, addresses, *_):
        parameters = kernel.copy_parameters(addresses)
        spans = [(address, 1) for address in array_addresses(parameters)]
        self._submit(f"the kernel {kernel.name}", spans, lambda: kernel.run(parameters))
        return 0  # This call alone returns an error code.

    def wp_array_scan_int_device_temp_storage_size(self, context, count, size_out):
        size_out._obj.value = _SCAN_SCRATCH_BYTES
        return True

    def wp_array_scan_int_device(self, source, target, *arguments):
        *options, scratch, _ = arguments
        if not scratch:
            # Warp then allocates scratch for this one call, and fails if there is no room.
            scratch = self.wp_alloc_device_async(_CONTEXT, _SCAN_SCRATCH_BYTES)
            if not scratch:
                return False
            self.wp_free_device_async(_CONTEXT, scratch)
        spans = [(source, 1), (target, 1)]
        return self._submit("a scan", spans, lambda: self._real.wp_array_scan_int_host(source, target, *options))

    # Graphs

    def wp_cuda_graph_begin_capture(self, *_):
        with self._stream.lock:
            self._refuse_during_capture("a second capture began")
            self._stream.capturing = Graph()
        return True

    def wp_cuda_stream_is_capturing(self, stream):
        return self._stream.capturing is not None

    def wp_cuda_stream_get_capture_id(self, stream):
        return id(self._stream.capturing)

    def wp_cuda_graph_end_capture(self, context, stream, graph_out):
        handle = graph_out._obj.value = next(self._handles)
        with self._stream.lock:
            self._graphs[handle] = self._stream.capturing
            self._stream.capturing = None
        return True

    def wp_cuda_graph_create_exec(self, context, stream, graph, executable_out):
        executable_out._obj.value = graph.value
        return True

    def wp_cuda_graph_launch(self, executable, stream):
        for work in self._graphs[executable.value].work:
            self._stream.submit(work)
        return True

    def wp_cuda_graph_destroy(self, context, graph):
        del self._graphs[graph.value]
        return True

    def _submit(self, what, spans, work):
        """Queues `work`, which runs only if each (address, size) in `spans` is device memory when its turn comes."""
        where = faults.caller()

        def checked_work():
            if all(self._memory.blocks.hold(address, size) for address, size in spans):
                work()
            else:
                faults.report(f"{what} was given host memory or freed memory", where)

        self._stream.submit(checked_work)
        return True

    def _refuse_during_capture(self, what):
        if self._stream.capturing:
            faults.report(f"{what} during the capture of a graph")
