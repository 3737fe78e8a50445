"""Output buffers that the caller may keep, since each is used again only when nothing refers to it."""

import mmap
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.tracing.device import Mirror

_POOL_SIZE = 3

_Bytes = NDArray[np.uint8]


class OutputBuffer:
    """The bytes that one capture's kernels write, between `begin` and `finish`. Bytes that they never write are zero.

    Kernels write through the address in `address[0]`, so that recorded launches can fill new memory each time.
    """

    def __init__(self, device: wp.Device, size: int) -> None:
        self._device = device
        self._size = size
        self._address = Mirror(device, wp.uint64, 1)
        self.address = self._address.array
        self._staging = wp.zeros(size, wp.uint8, device=device) if device.is_cuda else None
        self._pool = _HostPool(size, pinned=device.is_cuda)

    def begin(self, *, on_device: bool) -> None:
        """Chooses the memory for the next capture. With `on_device`, it is a new array that stays on the device."""
        self._on_device = on_device
        if on_device:
            self._target = wp.zeros(self._size, wp.uint8, device=self._device)
        else:
            self._host = self._pool.borrow()
            self._target = _as_warp(self._host) if self._staging is None else self._staging
        self._address.host[0] = self._target.ptr
        self._address.push()

    def finish(self, header_size: int, filled: Callable[[_Bytes], Iterable[range]] | None = None) -> _Bytes:
        """Waits for the kernels, and returns the bytes. If they stay on the device, it returns only the header.

        `filled` says from the header which spans of the other bytes matter. A GPU then sends only those.
        """
        if self._on_device:
            return self._target[:header_size].numpy()
        host = self._host
        if self._device.is_cuda and filled:
            self._download([range(header_size)])
            self._download(filled(host[:header_size]))
        elif self._device.is_cuda:
            self._download([range(self._size)])
        # The pool can lend the memory again only once the caller is the last to refer to it.
        del self._host, self._target
        return host

    def device_array(self, offset: int, dtype: str, shape: tuple[int, ...]) -> wp.array[Any]:
        """A view of part of the bytes that stayed on the device. It keeps them alive."""
        owner = self._target
        scalar = wp.dtype_from_numpy(np.dtype(dtype))
        # The deleter frees nothing. It is there to hold `owner` for as long as the view lives.
        return wp.array(
            ptr=owner.ptr + offset, dtype=scalar, shape=shape, device=self._device, deleter=lambda *_: owner
        )

    def _download(self, spans: Iterable[range]) -> None:
        host = _as_warp(self._host)
        for span in spans:
            if count := min(span.stop, self._size) - span.start:
                wp.copy(host, self._target, span.start, span.start, count, stream=self._device.stream)
        wp.synchronize_device(self._device)


class _HostPool:
    """A few blocks of host memory to lend. While all are lent, each further borrower gets a new block to keep."""

    def __init__(self, size: int, *, pinned: bool) -> None:
        self._size = size
        self._pinned = pinned
        self._loans: list[tuple[_Bytes, weakref.ref[_Bytes]]] = []
        """Each block, and the array as which it was last lent."""
        self.borrow()  # This allocates the first block now, so that a configuration that does not fit is refused.

    def borrow(self) -> _Bytes:
        """An array that is the caller's until neither it nor any view of it is left."""
        block = self._take_free_block()
        # Made from a memoryview, this is the base of every view of it, and so lives as long as the last of them.
        loan = np.frombuffer(block.data, np.uint8)
        if len(self._loans) < _POOL_SIZE:
            self._loans.append((block, weakref.ref(loan)))
        return loan

    def _take_free_block(self) -> _Bytes:
        for place, (block, loan) in enumerate(self._loans):
            if loan() is None:
                del self._loans[place]
                return block
        if len(self._loans) == _POOL_SIZE:
            return np.zeros(self._size, np.uint8)
        if self._pinned:
            return wp.zeros(self._size, wp.uint8, device="cpu", pinned=True).numpy()
        return _mapped(self._size)


def _mapped(size: int) -> _Bytes:
    """Returns zeros in small pages. NumPy asks for huge ones, which would make much of a block's unused part real."""
    try:
        return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)
    except OSError as error:
        raise MemoryError(f"there is no room for another {size:,} bytes") from error


def _as_warp(values: _Bytes) -> wp.array[wp.uint8]:
    return wp.array(ptr=values.ctypes.data, dtype=wp.uint8, shape=values.shape, device="cpu")
