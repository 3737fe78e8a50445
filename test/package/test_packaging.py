import importlib.util
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from generators import ROOT

MANIFEST = ElementTree.parse(ROOT / "package.xml").getroot()


def test_importing_the_package_loads_neither_warp_nor_usd_nor_ros():
    script = "import sys, wpm_ros, wpm_ros.cli.main; print({'warp', 'pxr', 'rclpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"


def test_a_lidar_alone_imports_no_other_sensors_kernels_and_no_idle_library():
    idle = [f"wpm_ros.sensors.{kind}.kernels" for kind in ("camera", "acoustic", "generic")]
    idle += ["pygeomag", "pymap3d", "rapier3d", "trimesh"]
    idle += [
        f"wpm_ros.sensors.lidar.signal.{name}"
        for name in ("false_echoes", "thin_pulses", "merged_pulses", "echoes_apart")
    ]
    script = f"""import sys, wpm_ros
assert wpm_ros.Simulation("resource/presets/rplidar_a2.usda", device="cpu").step(1)
print(set({idle}) & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"


def test_pip_and_colcon_agree_on_the_version():
    assert MANIFEST.findtext("version") == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_package_xml_declares_every_ros_package_that_is_imported():
    sources = [*(ROOT / "wpm_ros").rglob("*.py"), *(ROOT / "launch").glob("*.py")]
    statement = r"^\s*(?:from|import) (\w+_(?:msgs|srvs|interfaces)|rcl\w+|launch\w*|ament_\w+|rosidl_\w+)\b"
    imported = {name for file in sources for name in re.findall(statement, file.read_text("utf-8"), re.MULTILINE)}
    assert "sensor_msgs" in imported
    assert imported <= {item.text for item in MANIFEST if item.tag in ("depend", "exec_depend")}


def test_every_requirement_is_locked():
    def names(*files):
        lines = (line for file in files for line in file.read_text().splitlines())
        return {match[0] for line in lines if (match := re.match(r"[\w-]+", line))}

    for wanted in (ROOT / "requirements").glob("*.in"):
        lock = "lock-vendors.txt" if wanted.stem == "vendors" else "lock.txt"
        assert names(wanted) <= names(wanted.with_name(lock))


@pytest.mark.parametrize("packages", ["lib/python3.12/site-packages", "local/lib/python3.12/dist-packages"])
def test_resources_are_found_from_an_install_prefix(tmp_path, packages):
    installed, share = tmp_path / packages / "wpm_ros" / "core", tmp_path / "share" / "wpm_ros"
    installed.mkdir(parents=True)
    (share / "resource").mkdir(parents=True)
    (share / "resource" / "wpm_ros").touch()
    spec = importlib.util.spec_from_file_location("copy", shutil.copy(ROOT / "wpm_ros/core/resources.py", installed))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert module.resource_path("presets", "imu.usda") == share / "resource" / "presets" / "imu.usda"
    assert module.config_path() == share / "config"


def test_an_isolated_command_sees_only_a_working_loopback():
    script = (
        "import os, socket; server = socket.create_server(('127.0.0.1', 0)); "
        "socket.create_connection(server.getsockname()); "
        "print(os.readlink('/proc/self/ns/net'), os.listdir('/dev/shm'), open('/proc/net/route').readlines()[1:])"
    )
    command = [ROOT / "scripts" / "isolated", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    if "allows no private network namespace" in done.stderr:
        pytest.skip("this system forbids network namespaces")
    namespace, rest = done.stdout.split(" ", 1)
    assert namespace != str(Path("/proc/self/ns/net").readlink())
    assert rest == "[] []\n"
