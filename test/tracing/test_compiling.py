"""Kernels compile for processors that this machine need not have: a GPU, and a CPU with no AVX-512."""

import importlib
import platform
from functools import partial
from pathlib import Path

import pytest
import warp as wp

import wpm_ros
from wpm_ros.tracing.intersect import packets

HOPPER = 90


def kernel_modules():
    root = Path(wpm_ros.__file__).parent
    for path in sorted(root.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if "@wp.kernel" in source and "HOST_ONLY = True" not in source:
            yield ".".join(["wpm_ros", *path.relative_to(root).with_suffix("").parts])


@pytest.mark.parametrize("name", list(kernel_modules()))
def test_a_module_compiles_for_cuda(name, tmp_path):
    module = wp.get_module(importlib.import_module(name).__name__)
    wp.compile_aot_module(module, arch=HOPPER, module_dir=tmp_path, use_ptx=True)
    (ptx,) = tmp_path.glob("*.ptx")
    assert ptx.read_text().count(".entry ") >= len(module.kernels) > 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX is x86's")
def test_the_cpus_traversal_compiles_without_warnings_where_there_is_no_avx512(tmp_path, request, capfd):
    module = wp.get_module(packets.__name__)
    request.addfinalizer(partial(wp.set_module_options, dict(module.options), module))
    wp.set_module_options({"cpu_compiler_flags": "-target-feature +avx2", "optimization_level": 0}, module)
    wp.init()
    capfd.readouterr()
    wp.compile_aot_module(module, device="cpu", module_dir=tmp_path)
    assert list(tmp_path.glob("*.o"))
    assert capfd.readouterr().err == ""
