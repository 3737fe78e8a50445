"""Working on a device: its lock, its memory, its kernels, and arrays that exist on both it and the host."""

import inspect
import json
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

_locks: dict[str, AbstractContextManager[object]] = {}
_FAILED_ALLOCATION = re.compile(r"Failed to allocate (\d+) bytes on device '(.+?)'")

_NO_ABI_WARNINGS = '#pragma clang diagnostic ignored "-Wpsabi"\n'
"""Without AVX-512, Clang warns that wide vectors are passed differently. That is harmless within one module."""


class KernelCacheError(OSError):
    """Warp cannot write to, or load from, the folder in which it keeps compiled kernels."""

    @classmethod
    def caused_by(cls, error: Exception) -> "KernelCacheError":
        """The error to raise for one of Warp's. It names the folder, and says what to do."""
        folder = wp.config.kernel_cache_dir
        if isinstance(error, OSError):
            fault, remedy = "cannot be used", "Make it writable"
        else:
            fault, remedy = "is damaged", "Delete it, and the kernels will be compiled again"
        return cls(f"the kernel cache {folder} {fault} ({error}). {remedy}, or set WARP_CACHE_PATH to another folder.")


def device_lock(device: wp.Device) -> AbstractContextManager[object]:
    """The lock that a thread holds while it uses `device`. The CPU needs none.

    A GPU has one for the whole process, since CUDA would record another thread's work into a graph.
    """
    return _locks.setdefault(device.alias, threading.RLock()) if device.is_cuda else nullcontext()


@contextmanager
def allocating(device: wp.Device) -> Iterator[None]:
    """Holds the device's lock, and raises MemoryError in place of Warp's error for memory that has run out."""
    with device_lock(device):
        try:
            yield
        except MemoryError as error:
            _abandon_work(device, error)
            raise
        except RuntimeError as error:
            failure = _FAILED_ALLOCATION.match(str(error))
            if not failure:
                raise
            _abandon_work(device, error)
            size, alias = failure.groups()
            raise MemoryError(f"{alias} has no room for another {int(size):,} bytes") from error


def _abandon_work(device: wp.Device, error: Exception) -> None:
    """Leaves the device ready for the next capture, after one that `error` cut short."""
    # The next capture rewrites rows that this one may still be sending.
    wp.synchronize_device(device)
    # The traceback would keep all that was allocated so far, for as long as the caller keeps the error.
    traceback.clear_frames(error.__traceback__)


@contextmanager
def loading_kernels() -> Iterator[None]:
    """Raises KernelCacheError in place of Warp's errors for a kernel cache that is read-only or damaged."""
    try:
        yield
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        is_loading = any(frame.f_code is wp.Module.load.__code__ for frame, _ in frames)
        is_about_a_file = isinstance(error, OSError | UnicodeDecodeError | json.JSONDecodeError)
        # Warp raises a bare Exception for compiled code that it cannot read.
        if is_loading and (is_about_a_file or str(error).startswith("Failed to load")):
            raise KernelCacheError.caused_by(error) from error
        raise


def configure_module(name: str, *, cpu_header: str = "", **options: object) -> None:
    """Sets how a module of kernels is compiled. Each such module calls it at its top, with its `__name__`.

    `cpu_header` names a C++ file beside that module, which only its CPU build includes. `options` are Warp's.
    """
    headers = [Path(__file__).with_name("dense_arrays.h")]
    if cpu_header:
        headers.append(Path(inspect.getfile(sys.modules[name])).with_name(cpu_header))
    source = _NO_ABI_WARNINGS + "".join(header.read_text(encoding="utf-8") for header in headers)
    options["extra_build_options"] = wp.ModuleBuildOptions(extra_cpu_preamble=source)
    wp.set_module_options({"enable_backward": False, **options}, wp.get_module(name))


def launch_on_host(kernel: wp.Kernel, count: int, *arguments: object) -> None:
    """Runs `count` threads of a kernel on the CPU, whichever device traces."""
    wp.launch(kernel, count, arguments, device="cpu")


def on_host(values: NDArray[Any], dtype: type) -> wp.array[Any]:
    """A Warp view of a NumPy array, for a kernel that runs on the host."""
    return wp.array(np.ascontiguousarray(values), dtype=dtype, device="cpu", copy=False)


class Mirror:
    """An array for kernels (`array`) with a NumPy twin (`host`), both zero at first. On the CPU they are one memory."""

    def __init__(self, device: wp.Device, dtype: type, shape: int | tuple[int, ...]) -> None:
        self.host_array: wp.array[Any] = wp.zeros(shape, dtype, device="cpu", pinned=device.is_cuda)
        """The memory of `host`, for kernels that run on the host."""
        self.host: NDArray[Any] = self.host_array.numpy()
        self.array: wp.array[Any] = wp.zeros(shape, dtype, device=device) if device.is_cuda else self.host_array

    @classmethod
    def of(cls, device: wp.Device, dtype: type, values: NDArray[Any]) -> "Mirror":
        """A one-dimensional copy of `values`."""
        mirror = cls(device, dtype, len(values))
        mirror.host[:] = values
        mirror.push()
        return mirror

    def grown(self, kept: int, rows: int) -> "Mirror":
        """A mirror of `rows` rows that starts with a copy of the first `kept`."""
        grown = Mirror(self.array.device, self.array.dtype, (rows, *self.array.shape[1:]))
        grown.write(0, self.host[:kept])
        return grown

    def write(self, start: int, rows: NDArray[Any]) -> None:
        """Sets the rows from `start` on, and pushes them."""
        self.host[start : start + len(rows)] = rows
        self.push(start, start + len(rows))

    def push(self, start: int = 0, stop: int | None = None) -> None:
        """Starts to send rows to the device. Leave them unchanged on the host until the device has been waited for."""
        self._copy(self.array, self.host_array, start, stop)

    def pull(self, stop: int | None = None) -> NDArray[Any]:
        """Waits for the device, and returns the rows up to `stop`, as a view that the next capture overwrites."""
        if self.array is not self.host_array:
            self._copy(self.host_array, self.array, 0, stop)
            wp.synchronize_device(self.array.device)
        return self.host[:stop]

    def _copy(self, target: wp.array[Any], source: wp.array[Any], start: int, stop: int | None) -> None:
        stop = len(self.host) if stop is None else stop
        if target is not source and stop > start:
            wp.copy(target[start:stop], source[start:stop], stream=self.array.device.stream)


def struct_rows(struct: Any, count: int) -> NDArray[np.void]:
    """Zeroed NumPy records with the layout of a Warp struct."""
    return np.zeros(count, struct.numpy_dtype())
