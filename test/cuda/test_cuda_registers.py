"""The GPU's traversal leaves room for many threads at once, going by the code that Warp's NVRTC makes for it."""

import math
import re

import warp as wp

from wpm_ros.tracing.intersect import traversal

HOPPER = 90
STACK_ALIGNMENT = 8
REGISTER_COUNT, STACK_SIZE = b"\x2f", b"\x12"


def compiled(folder, suffix):
    wp.compile_aot_module(wp.get_module(traversal.__name__), arch=HOPPER, module_dir=folder, use_ptx=suffix == "ptx")
    (path,) = folder.glob(f"*.{suffix}")
    return path.read_bytes()


def kernel_attribute(cubin, code):
    """Reads the one kernel's record in `.nv.info`: the format 4, a code, the length 8, a symbol, and the value."""
    (value,) = re.findall(b"\x04" + re.escape(code) + b"\x08\x00..\x00\x00(....)", cubin, re.DOTALL)
    return int.from_bytes(value, "little")


def test_the_traversal_takes_at_most_128_registers_and_spills_none(tmp_path):
    cubin, ptx = compiled(tmp_path / "cubin", "cubin"), compiled(tmp_path / "ptx", "ptx")
    assert 0 < kernel_attribute(cubin, REGISTER_COUNT) <= 128
    # Registers are allocated after the PTX is made, so spills would add to the local memory that it declares.
    (declared_bytes,) = re.findall(rb"__local_depot\d+\[(\d+)\]", ptx)
    assert kernel_attribute(cubin, STACK_SIZE) == STACK_ALIGNMENT * math.ceil(int(declared_bytes) / STACK_ALIGNMENT)
