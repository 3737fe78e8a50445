"""Body settings and trajectory files."""

import math

import numpy as np
import pytest
from pxr import Sdf

import stages
from wpm_ros import SceneError
from wpm_ros.bodies.tum import read_tum
from wpm_ros.engine import loading
from wpm_ros.engine.engine import Engine
from wpm_ros.sensors.lidar.profile.config import LidarConfig

HALF = math.sqrt(0.5)
CLEAN = f"# time x y z qx qy qz qw\n1700000000.1 1 2 3 0 0 0 1\n1700000002.100000001 5 2 3 0 0 {HALF} {HALF}\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(" ", ", "),
        CLEAN.replace(" ", "\t").strip(),
    ],
)
def test_a_file_gives_exact_times_however_it_was_saved(tmp_path, text):
    (tmp_path / "drive.txt").write_bytes(text.encode())
    poses = read_tum(tmp_path / "drive.txt")
    assert poses.times_ns.tolist() == [0, 2_000_000_001]
    assert poses.positions.tolist() == [[1, 2, 3], [5, 2, 3]]
    assert read_tum(tmp_path / "drive.txt", 1700000000.0).times_ns[0] == 100_000_000


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1 0 0 0 0 0 1", "line 2: should be the 8 numbers"),
        ("1 0,5 0 0 0 0 0 1", "line 2: .* with decimal points"),
        ("0 0 0 0 0 0 0 1", "line 2: the time should be later"),
        ("1 nan 0 0 0 0 0 1", "line 2: should have only finite"),
        ("1 1e30 0 0 0 0 0 1", "line 2: the position should be within"),
        ("1 0 0 0 0 0 0 0", "line 2: .* unit quaternion"),
        ("1403636579763555584 0 0 0 0 0 0 1", "line 2: the time is too large to be in seconds"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, reason):
    (tmp_path / "drive.txt").write_text(f"0 0 0 0 0 0 0 1\n{line}\n")
    with pytest.raises(SceneError, match=reason):
        read_tum(tmp_path / "drive.txt")


def load(folder, author):
    stage = stages.new_stage(folder / "scene.usda")
    (folder / "drive.txt").write_text(CLEAN)
    author(stage)
    stage.Save()
    return Engine(loading.load(folder / "scene.usda"), device="cpu")


def test_a_body_and_a_sensor_each_take_the_files_poses_in_their_own_frame(tmp_path):
    def author(stage):
        for prim in (
            stages.add_xform(stage, "/World/Robot"),
            stages.add_sensor(stage, "/World/L", "OmniLidar", LidarConfig),
        ):
            prim.CreateAttribute("wpm:body:trajectory", Sdf.ValueTypeNames.Asset).Set("./drive.txt")

    engine = load(tmp_path, author)
    halfway = [[HALF, -HALF, 0, 3], [HALF, HALF, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    assert not [problem for problem in engine.problems if "wpm:" in problem.message]
    np.testing.assert_allclose(
        engine.motion.poses([engine.motion.node("/World/Robot")], 10**9)[0, 0], halfway, atol=1e-8
    )
    np.testing.assert_allclose(engine.sensors["/World/L"].model.poses(10**9)[0, 0], halfway, atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"folow_frame": "base_link"}, "did you mean follow_frame?"),
        ({"follow_frame": "base_link", "cmd_vel_topic": "cmd_vel"}, "keep one"),
        ({"trajectory": "missing.txt"}, "missing.txt: No such file"),
    ],
)
def test_bad_settings_are_an_error_on_their_prim(tmp_path, settings, reason):
    def author(stage):
        prim = stages.add_xform(stage, "/World/Robot")
        for name, value in settings.items():
            prim.CreateAttribute(f"wpm:body:{name}", Sdf.ValueTypeNames.String).Set(value)

    engine = load(tmp_path, author)
    (problem,) = (problem for problem in engine.problems if problem.prim == "/World/Robot")
    assert (problem.severity, engine.bodies) == ("error", ())
    assert reason in problem.message
