"""Device memory, which the host cannot touch."""

import ctypes
import mmap
import os
from contextlib import contextmanager

GARBAGE = 0xFF
"""The byte that fills memory before it is written. It reads as NaN in a float, and as -1 in an int."""

LIMIT_VARIABLE = "STAND_IN_GPU_BYTES"
"""The environment variable that sets the size of the memory, for a subprocess."""

_ADDRESS_SPACE_BYTES = 1 << 42
_ALIGNMENT_BYTES = 16
_LARGE_BYTES = 1 << 25
_NO_ACCESS = 0
_MAP_NORESERVE = 0x4000

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.mprotect.argtypes = _libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class Blocks(dict):
    """The sizes of allocated blocks in bytes, by address."""

    def hold(self, address, size=1):
        """Whether one block holds all of these bytes."""
        if size <= self.get(address, -1):
            return True
        return any(start <= address <= start + length - size for start, length in self.copy().items())


class DeviceMemory:
    """One range of addresses that is closed to the host, except while the stream runs.

    No address is used twice, so a pointer to freed memory is always recognised. An allocation fails if it would
    take `used_bytes` past `limit_bytes`.
    """

    def __init__(self):
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        self._start = self._end = _libc.mmap(None, _ADDRESS_SPACE_BYTES, _NO_ACCESS, flags, -1, 0)
        self.blocks = Blocks()
        self.limit_bytes = int(os.environ.get(LIMIT_VARIABLE, "16_000_000_000"))
        self.used_bytes = 0
        self.allocation_count = 0

    def allocate(self, size):
        """The address of a new block, or None if it does not fit. The block ends just before a closed page."""
        if self.used_bytes + size > self.limit_bytes:
            return None
        self._end += _round_up(size, mmap.PAGESIZE) + mmap.PAGESIZE
        address = self._end - mmap.PAGESIZE - _round_up(size, _ALIGNMENT_BYTES)
        self.blocks[address] = size
        self.used_bytes += size
        self.allocation_count += 1
        return address

    def spoil(self, address, size):
        """Fills the start of a block with garbage. The rest of a large one would cost the host real memory."""
        ctypes.memset(address, GARBAGE, min(size, _LARGE_BYTES))

    def fill(self, address, value, size):
        """Sets bytes. Many zeros are made by giving their pages back, as most of a GPU's scratch is never read."""
        first_page = _round_up(address, mmap.PAGESIZE)
        page_bytes = (address + size - first_page) // mmap.PAGESIZE * mmap.PAGESIZE
        if value or page_bytes <= 0:
            ctypes.memset(address, value, size)
            return
        ctypes.memset(address, 0, first_page - address)
        _check(_libc.madvise(first_page, page_bytes, mmap.MADV_DONTNEED))
        ctypes.memset(first_page + page_bytes, 0, address + size - first_page - page_bytes)

    def release(self, address):
        """Closes a block for good. The caller has already taken it off `used_bytes`."""
        pages = _pages(address, self.blocks.pop(address))
        _check(_libc.madvise(*pages, mmap.MADV_DONTNEED))
        _check(_libc.mprotect(*pages, _NO_ACCESS))

    @contextmanager
    def opened(self):
        """Lets the host reach the allocated blocks, in order to do the device's work."""
        for address, size in self.blocks.copy().items():
            _check(_libc.mprotect(*_pages(address, size), mmap.PROT_READ | mmap.PROT_WRITE))
        try:
            yield
        finally:
            _check(_libc.mprotect(self._start, self._end - self._start, _NO_ACCESS))


def _pages(address, size):
    """The address and the length of the whole pages that hold a block."""
    start = address - address % mmap.PAGESIZE
    return start, _round_up(address + size - start, mmap.PAGESIZE)


def _round_up(number, step):
    return (number + step - 1) // step * step


def _check(status):
    if status:
        raise OSError(ctypes.get_errno(), "the stand-in GPU could not map its memory")
