"""examples/robot_test, copied and run as a team would."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("rclpy")

EXAMPLE = Path(__file__).parents[2] / "examples" / "robot_test"
PATH_COLOR, CONTACT_COLOR = (0x3D, 0xDC, 0x84), (0xFF, 0x4D, 0x6D)


def test_only_the_broken_controller_fails_and_it_leaves_a_picture(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "robot_test")
    command = [sys.executable, "-m", "pytest", "--runxfail", "-W", "error::RuntimeWarning"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    assert re.search(r"= 1 failed, 3 passed(, \d+ warnings?)? in", output), output

    # The front is 2.9 m from the crate. It waits for a scan, and loses 0.25 s in getting to 1 m/s.
    crash = re.search(r"collision at (\S+) s, \S*amr\S* hit /Spawned/crate at \S+ m/s, at \(3.20,", output)
    assert crash, output
    assert 3.2 < float(crash[1]) < 3.6

    (picture,) = (folder / "wpm_failures").iterdir()
    assert picture.name.endswith("test_a_broken_controller_crashes.png")
    assert str(picture) in output
    pixels = np.array(Image.open(picture).convert("RGB"))
    plan = pixels[:, : pixels.shape[1] // 2]  # The legend is in the other half.
    path_columns, contact_columns = (np.nonzero((plan == color).all(2))[1] for color in (PATH_COLOR, CONTACT_COLOR))
    assert np.ptp(path_columns) > 100
    assert 0 < contact_columns.mean() - path_columns.max() < 30
