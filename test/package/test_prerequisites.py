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


def pretend_to_be(machine, folder, monkeypatch):
    """Makes this look like a machine of that architecture with no ROS, to scripts and to this process."""
    uname = folder / "uname"
    uname.write_text(f'#!/bin/sh\nif [ "$1" = -m ]; then echo {machine}; else echo Linux; fi\n')
    uname.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.delenv("ROS_DISTRO", raising=False)
    monkeypatch.setattr(platform, "machine", lambda: machine)


@pytest.fixture
def arm(tmp_path, monkeypatch):
    pretend_to_be("aarch64", tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("python", "environment", "advice"),
    [
        ("false", {}, "Python 3.11, 3.12 or 3.13 is needed"),
        (sys.executable, {"ROS_DISTRO": "jazzy"}, "ROS 2 jazzy is sourced"),
        (sys.executable, {"CXX": "no-such-compiler"}, "g++ is needed"),
    ],
)
def test_make_says_what_is_missing(tmp_path, monkeypatch, python, environment, advice):
    pretend_to_be("x86_64", tmp_path, monkeypatch)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    result = check(python, "ros")
    assert result.returncode == 1
    assert advice in result.stderr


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
