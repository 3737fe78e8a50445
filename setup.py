"""Lets pip reach the CMake build that generates the messages. colcon does not read this file."""

import importlib.util
import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from setuptools import Command, Distribution, setup

ROOT = Path(__file__).resolve().parent
SITE_PACKAGES = f"lib/python3.{sys.version_info.minor}/site-packages"


def build_ament_package(source: Path, build: Path, prefix: Path) -> None:
    """Builds against the ROS wheels of the build environment, for installing under `prefix`."""
    wheels = str(Path(importlib.util.find_spec("ament_package").origin).parents[4])
    environment = os.environ | {"AMENT_PREFIX_PATH": wheels, "CMAKE_PREFIX_PATH": wheels}
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_BUILD_TYPE": "Release",
        # Large arrays are copied whole, so more optimisation would only lengthen the install.
        "CMAKE_C_FLAGS_RELEASE": "-Og -DNDEBUG",
        "CMAKE_CXX_FLAGS_RELEASE": "-O0 -DNDEBUG",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_PROJECT_INCLUDE": ROOT / "compat" / "wheel_fixups.cmake",
        "PYTHON_INSTALL_DIR": SITE_PACKAGES,
        "Python3_EXECUTABLE": sys.executable,
        "WPM_PIP_BUILD": "ON",
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    configure = ["cmake", "-GNinja", "--no-warn-unused-cli", "-S", source, "-B", build, *definitions]
    subprocess.run(configure, env=environment, check=True)
    subprocess.run(["cmake", "--build", build], env=environment, check=True)


def install_ament_packages(prefix: Path) -> None:
    """Builds our package and those of compat/ side by side, since each spends long on one core, and installs them."""
    sources = [ROOT, *(manifest.parent for manifest in sorted(ROOT.glob("compat/*/package.xml")))]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as builders:
        builds = [Path(folder, str(number)) for number in range(len(sources))]
        list(builders.map(partial(build_ament_package, prefix=prefix), sources, builds))
        for build in builds:
            subprocess.run(["cmake", "--install", build], check=True)


class InstallAmentPackages(Command):
    """Takes the place of `install_data`: all that CMake installs becomes the wheel's data."""

    def initialize_options(self) -> None:
        self.install_dir = None

    def finalize_options(self) -> None:
        self.set_undefined_options("install", ("install_data", "install_dir"))

    def run(self) -> None:
        if "ROS_DISTRO" in os.environ:
            sys.exit("A ROS 2 install is sourced. Build with colcon, or use a shell without it: see docs/install.md.")
        with tempfile.TemporaryDirectory() as folder:
            prefix = Path(folder)
            install_ament_packages(prefix)
            # Under its own name it would hide the sources of an editable install.
            (prefix / SITE_PACKAGES / "wpm_ros").rename(prefix / SITE_PACKAGES / "wpm_ros_generated")
            for file in prefix.rglob("*"):
                if file.is_file() and file.suffix != ".pyc" and file.parent.suffix != ".egg-info":
                    target = Path(self.install_dir) / file.relative_to(prefix)
                    self.mkpath(str(target.parent))
                    self.copy_file(str(file), str(target))

    def get_outputs(self) -> list[str]:
        return []


class AmentDistribution(Distribution):
    """Tells setuptools that the wheel is tied to a platform and has data, in editable installs too."""

    def has_ext_modules(self) -> bool:
        return True

    has_data = has_data_files = has_ext_modules


if platform.machine() != "x86_64":
    sys.exit(
        f"pip installs wpm_ros with the ROS 2 wheels, which exist only for x86-64, and this is {platform.machine()}. "
        "Build with colcon on ROS 2 Jazzy, or use the core alone, which needs no ROS: see docs/install.md."
    )

setup(distclass=AmentDistribution, cmdclass={"install_data": InstallAmentPackages})
