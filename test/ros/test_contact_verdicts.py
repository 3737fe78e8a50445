"""How the pytest plugin judges a collision that no step has shown."""

import subprocess
import sys

import pytest

from solid_worlds import base, box, floor, write_world

pytest.importorskip("rclpy", reason="needs ROS 2")

TESTS = """
def test_free_run(wpm_driver):
    driver = wpm_driver("solid.usda", physics=True, device="cpu", start_paused=False)
    driver.wait_for(lambda: driver.contacts, timeout=60)
"""


def test_a_collision_under_a_free_clock_fails_the_test_at_its_end(tmp_path):
    crate = box("crate", (0, 0, 1), (0.2, 0.2, 0.2), schemas=["PhysicsRigidBodyAPI", "PhysicsCollisionAPI"])
    write_world(tmp_path, floor(), base(), crate)
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["wpm_ros.ros.testing"]\n')
    (tmp_path / "test_team.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert "FAILED test_team.py::test_free_run" in printed
    assert "/World/base hit /World/crate at 3." in printed
    assert "ERROR test_team.py" not in printed
