"""Every kernel compiles for CUDA, which needs no GPU."""

import importlib
from pathlib import Path

import pytest
import warp as wp

import wpm_ros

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
