"""What a user is told about the device, on machines with no GPU or with a driver that Warp cannot use."""

import os
import shutil
import subprocess
import sys

import pytest

from lidars import add_lidar, flash
from stages import add_sheet, new_stage

PROGRAM = """
import logging, sys, wpm_ros
logging.basicConfig(stream=sys.stdout, format="%(levelname)s %(message)s")
logging.getLogger("wpm_ros").setLevel(logging.INFO)
try:
    wpm_ros.Simulation(sys.argv[1], device=sys.argv[2])
except wpm_ros.ConfigError as error:
    print("refused", error)
"""

# As much of libcuda as Warp calls before it decides against a driver. Any other function is a null pointer.
DRIVER_SOURCE = """
#include <string.h>
static int version(int* out) { *out = VERSION; return 0; }
static int start(unsigned) { return START_ERROR; }
static int count(int* out) { *out = 0; return 0; }
extern "C" int cuGetProcAddress(const char* name, void** out) {
    *out = !strcmp(name, "cuDriverGetVersion") ? (void*)version
         : !strcmp(name, "cuInit") ? (void*)start
         : !strcmp(name, "cuDeviceGetCount") ? (void*)count : nullptr;
    return 0;
}
"""


@pytest.fixture
def start(tmp_path):
    """Starts a Simulation in a new process that sees no GPU, and gives what the process printed."""
    stage = new_stage(tmp_path / "scene.usda")
    add_sheet(stage, "/World/Wall", (5, 0, 0), base="concrete")
    add_lidar(stage, flash())
    stage.Save()

    def start_on(name):
        environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-c", PROGRAM, tmp_path / "scene.usda", name]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    return start_on


def install_driver(folder, version, start_error=0):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    options = ["-shared", "-fPIC", f"-DVERSION={version}", f"-DSTART_ERROR={start_error}"]
    command = ["g++", *options, "-x", "c++", "-", "-o", folder / "libcuda.so"]
    subprocess.run(command, input=DRIVER_SOURCE, text=True, check=True)


@pytest.mark.parametrize(("name", "reason"), [("auto", "because no NVIDIA GPU was found"), ("cpu", "as asked")])
def test_with_no_gpu_the_choice_is_logged_and_nothing_is_printed(start, name, reason):
    result = start(name)
    assert (result.stdout, result.stderr) == (f"INFO Tracing on the CPU, {reason}\n", "")


def test_a_driver_that_sees_no_gpu_is_no_cause_for_a_warning(start, tmp_path):
    install_driver(tmp_path, 13000, start_error=100)
    result = start("auto")
    assert (result.stdout, result.stderr) == ("INFO Tracing on the CPU, because no NVIDIA GPU was found\n", "")


@pytest.mark.parametrize(
    ("version", "start_error", "reason"),
    [
        (12040, 0, "the NVIDIA driver supports CUDA 12.4, and Warp needs 13.0 or newer"),
        (11080, 0, "only supports CUDA 11.8"),
        (13000, 803, "the NVIDIA driver did not start (Warp CUDA error 803"),
    ],
    ids=["old", "very old", "updated without a reboot"],
)
def test_an_unusable_driver_is_named_in_a_warning(start, tmp_path, version, start_error, reason):
    install_driver(tmp_path, version, start_error)
    (line,) = start("auto").stdout.splitlines()
    assert line.startswith("WARNING Tracing on the CPU, because the NVIDIA driver")
    assert reason in line


def test_asking_for_cuda_with_an_old_driver_is_refused_with_the_reason(start, tmp_path):
    install_driver(tmp_path, 12040)
    assert start("cuda").stdout == (
        "refused device: 'cuda' cannot be used, because "
        "the NVIDIA driver supports CUDA 12.4, and Warp needs 13.0 or newer\n"
    )
