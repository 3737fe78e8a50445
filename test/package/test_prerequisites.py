"""A machine that cannot take an install is told so before anything is downloaded or built."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from generators import ROOT


def check(*arguments):
    command = [ROOT / "scripts" / "check-prerequisites", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def arm(tmp_path, monkeypatch):
    """Makes this look like an Arm machine with no ROS, to scripts and to this process."""
    uname = tmp_path / "uname"
    uname.write_text('#!/bin/sh\nif [ "$1" = -m ]; then echo aarch64; else echo Linux; fi\n')
    uname.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("ROS_DISTRO", raising=False)
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


def test_make_on_arm_names_the_two_routes_that_work(arm):
    result = check(sys.executable, "ros")
    assert result.returncode == 1
    assert all(words in result.stderr for words in ("only for x86-64", "aarch64", "colcon", "the core alone"))


def test_the_core_installs_on_arm(arm):
    assert check(sys.executable).returncode == 0


def test_pip_on_arm_reaches_the_same_advice(arm, monkeypatch):
    build_system = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]
    requirements = map(Requirement, build_system["requires"])
    fetched = [item.name for item in requirements if not item.marker or item.marker.evaluate()]
    assert not [name for name in fetched if name.startswith("ros-")]

    monkeypatch.setitem(sys.modules, "setuptools", SimpleNamespace(Command=object, Distribution=object, setup=None))
    with pytest.raises(SystemExit, match=r"only for x86-64, and this is aarch64.*colcon.*the core alone"):
        runpy.run_path(str(ROOT / "setup.py"))


def test_a_user_of_humble_is_not_sent_to_colcon_or_to_another_python(monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    result = check("false", "ros")
    assert result.returncode == 1
    assert "can neither run the driver nor read its bags" in result.stderr
    assert "colcon" not in result.stderr


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_colcon_on_humble_stops_before_it_builds(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    result = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "Humble can neither run the driver nor read its bags" in " ".join(result.stderr.split())
