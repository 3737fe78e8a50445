"""Replaying a recorded launch on the CPU."""

import ctypes
from functools import cache

import warp as wp


class HostLaunch:
    """A host launch calls a one-dimensional kernel with arguments that were packed once.

    Warp packs them again for every launch, and holds the interpreter's lock meanwhile. For a small chunk that takes
    longer than the kernel.
    """

    def __init__(self, launch: wp.Launch) -> None:
        self._launch = launch  # It keeps the compiled module and the arrays alive.
        self._bounds, *values = launch.params
        packed = _structure_of(tuple(map(type, values)))(*values)
        self._pointers = ctypes.byref(self._bounds), ctypes.byref(packed)
        self._kernel = launch.hooks.forward

    def run(self, threads: int) -> None:
        self._bounds.shape[0] = self._bounds.size = threads
        self._kernel(*self._pointers)


@cache
def _structure_of(types: tuple[type, ...]) -> type:
    fields = [(f"argument{number}", kind) for number, kind in enumerate(types)]
    return type("Arguments", (ctypes.Structure,), {"_fields_": fields})
