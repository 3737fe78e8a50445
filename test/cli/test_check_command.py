import re

import pytest

from stages import FACING_X, add_box, add_product, add_sensor, new_stage
from wpm_ros.cli.main import main
from wpm_ros.sensors.lidar.profile.config import LidarConfig


@pytest.fixture
def stage(tmp_path):
    stage = new_stage(tmp_path / "scene.usda")
    add_box(stage, "/World/Box", (5, 0, 0), 1)
    return stage


@pytest.fixture
def check(stage, capsys):
    def run(*words):
        stage.Save()
        status = main(["check", stage.GetRootLayer().realPath, *map(str, words)])
        return status, capsys.readouterr().out

    return run


def add_lidar(stage, path="/World/FrontLidar", values=None, position=(0, 0, 0), rotation=FACING_X):
    return add_sensor(stage, path, "OmniLidar", LidarConfig, values, position, rotation)


def row(text, path):
    return next(re.split(r"  +", line) for line in text.splitlines() if line.startswith(f"{path} "))


def test_a_sound_scene_is_listed_and_passes(stage, check):
    add_lidar(stage, values={"frameRate": 20}, position=(1, -2, 0.5))
    status, text = check()
    assert status == 0
    assert "1 shape, 12 triangles" in text
    assert row(text, "/World/FrontLidar")[1:] == ["lidar", "front_lidar", "20 Hz", "1.00, -2.00, 0.50", "+X, level"]
    assert text.endswith("1 sensor, 0 errors, 0 warnings\n")


@pytest.mark.parametrize(
    ("rotation", "looks"),
    [
        ((0, 0, 90), "+Y, level"),
        ((0, 20, -30), "30 deg right of +X, 20 deg down"),
        ((180, 0, 180), "-X, level, upside down"),
        ((15, -10, 0), "+X, 10 deg up, rolled 15 deg"),
        ((0, 90, 0), "straight down"),
    ],
)
def test_where_a_sensor_looks(stage, check, rotation, looks):
    add_lidar(stage, values={"axes": "ros"}, rotation=rotation)
    _, text = check()
    assert row(text, "/World/FrontLidar")[-1] == looks
    assert "0 warnings" in text


@pytest.mark.parametrize("scan_type", ["rotary", "solidState"])
def test_a_lidar_left_looking_at_the_floor_gets_the_cause_and_the_fix_once(stage, check, scan_type):
    add_lidar(stage, values={"scanType": scan_type}, rotation=(0, 0, 0))
    add_lidar(stage, "/World/Meant", {"scanType": scan_type, "axes": "camera"}, rotation=(0, 0, 0))
    status, text = check()
    assert status == 0
    assert re.search(r"warning: .*scene.usda: /World/FrontLidar: looks straight down.*-Z.*\(90, 0, -90\)", text)
    assert text.endswith("2 sensors, 0 errors, 1 warning\n")


def test_every_tile_is_listed(stage, check):
    add_lidar(stage, "/World/A")
    add_lidar(stage, "/World/B", rotation=(90, 0, 0))
    add_product(stage, ["/World/A", "/World/B"], "PointCloud")
    _, text = check()
    assert [row(text, path)[2::3] for path in ("/World/A", "/World/B")] == [["a", "+X, level"], ["a", "+Y, level"]]


def test_every_error_names_its_file_prim_and_attribute(stage, check):
    add_lidar(stage, "/World/Good")
    add_lidar(stage, "/World/Bad", {"farRangeM": -1.0, "quantumEfficiency": 2.0})
    stage.DefinePrim("/World/Shelf").GetReferences().AddReference("./gone.usda")
    status, text = check()
    assert status == 1
    assert row(text, "/World/Bad")[3] == "invalid" and row(text, "/World/Good")[3] == "10 Hz"
    line = next(line for line in text.splitlines() if re.match(r"error: .*scene.usda: /World/Bad: ", line))
    assert "farRangeM" in line and "quantumEfficiency" in line
    assert re.search(r"error: .*gone.usda", text)


def test_skipped_prims_are_listed(stage, check):
    add_lidar(stage)
    stage.DefinePrim("/World/Cable", "BasisCurves")
    stage.DefinePrim("/World/Radar", "OmniRadar")
    _, text = check()
    assert "/World/Cable" in text and "/World/Radar" in text


def test_a_scene_with_no_sensor_fails_until_a_rig_adds_one(check, tmp_path):
    status, text = check()
    assert status == 1 and "no sensor" in text
    (tmp_path / "rig.yaml").write_text("sensors:\n  - {name: top, preset: velodyne_vlp16, xyz: [0, 0, 2]}\n")
    status, text = check("--rig", tmp_path / "rig.yaml")
    assert status == 0 and re.search(r"top +10 Hz +0.00, 0.00, 2.00 +\+X, level", text)


def test_check_compiles_no_kernel(stage, check, monkeypatch):
    monkeypatch.setattr("warp._src.context.Module.load", lambda *_, **__: pytest.fail("a kernel module was loaded"))
    add_lidar(stage)
    assert check()[0] == 0
