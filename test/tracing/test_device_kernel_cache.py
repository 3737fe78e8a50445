"""A kernel cache that cannot be used gives an error that names it and says what to do."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import warp as wp

from lidars import add_lidar, flash
from stages import add_sheet, new_stage
from wpm_ros import Simulation
from wpm_ros.tracing.device import loading_kernels


@pytest.fixture
def scene(tmp_path):
    stage = new_stage(tmp_path / "scene.usda")
    add_sheet(stage, "/World/Wall", (5, 0, 0), base="concrete")
    add_lidar(stage, flash())
    stage.Save()
    return tmp_path / "scene.usda"


def error_of_plot(scene, cache_path, prefix=()):
    """The one line with which `wpm plot` fails."""
    command = [*prefix, sys.executable, "-m", "wpm_ros.cli.main", "plot", scene, "-o", scene.with_suffix(".png")]
    environment = os.environ | {"WARP_CACHE_PATH": str(cache_path), "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize("exists", [True, False], ids=["empty", "not yet made"])
def test_a_read_only_cache(scene, tmp_path, exists):
    folder = tmp_path / "cache" / wp.config.version
    read_only = folder if exists else folder.parent
    read_only.mkdir(parents=True)
    read_only.chmod(0o555)
    as_any_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    error = error_of_plot(scene, folder.parent, as_any_user)

    assert f"the kernel cache {folder} cannot be used ([Errno 13] Permission denied" in error
    assert error.endswith("Make it writable, or set WARP_CACHE_PATH to another folder.")


@pytest.mark.parametrize("suffix", [".o", ".meta"])
def test_a_cache_whose_files_were_cut_short(scene, tmp_path, suffix):
    with Simulation(scene, device="cpu") as simulation:
        simulation.step(0.1)
    folder = tmp_path / "cache" / wp.config.version
    for module in Path(wp.config.kernel_cache_dir).glob("wp_wpm_ros.*_???????"):
        shutil.copytree(module, folder / module.name, ignore=shutil.ignore_patterns("*.cpp"))
    for file in folder.glob(f"*/*{suffix}"):
        os.truncate(file, file.stat().st_size // 2)

    error = error_of_plot(scene, folder.parent)

    assert f"the kernel cache {folder} is damaged" in error
    assert "Delete it, and the kernels will be compiled again" in error


def test_another_file_error_is_not_blamed_on_the_cache(tmp_path):
    with pytest.raises(FileNotFoundError), loading_kernels():
        (tmp_path / "materials.yaml").read_text()
