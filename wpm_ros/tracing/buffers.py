"""Output buffers that the caller may keep, since each is used again only when nothing refers to it."""

import weakref
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.tracing.device import Mirror

_POOLED = 3


class OutputBuffer:
    """Kernels write through the address in `address[0]`, so that recorded launches can fill a new buffer each time.

    Bytes that they never write are zero.
    """

    def __init__(self, device: Any, size: int) -> None:
        self._device, self._size = device, size
        self._address = Mirror(device, wp.uint64, 1)
        self.address = self._address.array
        self._staging = wp.zeros(size, wp.uint8, device=device) if device.is_cuda else None
        self._pool: list[tuple[NDArray[np.uint8], Any]] = []
        self._lease()  # Now, so that a configuration which cannot be allocated is refused.

    def begin(self, *, on_device: bool) -> None:
        self._on_device = on_device
        if on_device:
            self._target = wp.zeros(self._size, wp.uint8, device=self._device)
        else:
            self._host = self._lease()
            self._target = self._staging if self._device.is_cuda else _as_warp(self._host)
        self._address.host[0] = self._target.ptr
        self._address.push()

    def finish(self, header_size: int) -> NDArray[np.uint8]:
        """Waits for the kernels. Returns the bytes, of which only the header if they stay on the device."""
        if self._on_device:
            header: NDArray[np.uint8] = self._target[:header_size].numpy()
            return header
        host = self._host
        if self._device.is_cuda:
            wp.copy(_as_warp(host), self._target, stream=self._device.stream)
            wp.synchronize_device(self._device)
        del self._host, self._target
        return host

    def device_array(self, offset: int, dtype: str, shape: tuple[int, ...]) -> Any:
        """Part of a buffer that stays on the device, which it keeps alive."""
        owner, scalar = self._target, wp.dtype_from_numpy(np.dtype(dtype))
        return wp.array(
            ptr=owner.ptr + offset, dtype=scalar, shape=shape, device=self._device, deleter=lambda *_: owner
        )

    def _lease(self) -> NDArray[np.uint8]:
        free = next((number for number, (_, user) in enumerate(self._pool) if user() is None), None)
        if free is not None:
            storage, _ = self._pool.pop(free)
        elif len(self._pool) < _POOLED and self._device.is_cuda:
            storage = wp.zeros(self._size, wp.uint8, device="cpu", pinned=True).numpy()
        else:
            storage = np.zeros(self._size, np.uint8)
        # Made from a memoryview, this is the base of every view of it, and so lives as long as the last of them.
        lease = np.frombuffer(storage.data, np.uint8)
        if len(self._pool) < _POOLED:
            self._pool.append((storage, weakref.ref(lease)))
        return lease


def _as_warp(values: NDArray[np.uint8]) -> Any:
    return wp.array(ptr=values.ctypes.data, dtype=wp.uint8, shape=values.shape, device="cpu")
