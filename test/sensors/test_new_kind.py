"""The way to add a sensor, as docs/architecture.md shows it, followed in a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from rosbags.highlevel import AnyReader

ROOT = Path(__file__).parents[2]
SCENE = """#usda 1.0
(metersPerUnit = 1; upAxis = "Z")
def Xform "Drone" (apiSchemas = ["PhysicsRigidBodyAPI"]) {
    double3 xformOp:translate = (0, 0, 12)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def Sphere "Height" (apiSchemas = ["NexusAltimeterAPI"]) {
        float nexus:offset = 0.5
        float nexus:rate = 10
    }
}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new_kind")
    sensors = shutil.copytree(ROOT / "wpm_ros", folder / "wpm_ros") / "sensors"
    for name in ("resource", "msg"):
        (folder / name).symlink_to(ROOT / name)
    (sensors / "altimeter").mkdir()
    (sensors / "altimeter" / "__init__.py").touch()
    for name, code in re.findall(
        r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL
    ):
        (sensors / name).write_text(code)
    registry = sensors / "kinds.py"
    registry.write_text(registry.read_text().replace("_FOLDERS = (\n", '_FOLDERS = (\n    "altimeter",\n'))
    (folder / "scene.usda").write_text(SCENE)

    def run(*words):
        command, env = [sys.executable, "-m", "wpm_ros.cli.main", *map(str, words)], os.environ | {"PYTHONPATH": ""}
        return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout

    return run


def test_check_lists_the_new_sensor_and_takes_its_prim_as_a_marker(run):
    text = run("check", "scene.usda")
    assert re.search(r"/Drone/Height +altimeter +height +10 Hz", text)
    assert "0 shapes" in text and "0 errors, 0 warnings" in text


def test_its_messages_are_recorded(run, tmp_path):
    pytest.importorskip("rclpy", reason="needs ROS 2")
    run("record", "scene.usda", "--duration", "0.2", "-o", tmp_path / "bag")
    with AnyReader([tmp_path / "bag"]) as bag:
        records = [(item, data) for item, _, data in bag.messages() if item.topic == "/height/height"]
        assert [bag.deserialize(data, item.msgtype).data for item, data in records] == [12.5, 12.5]
