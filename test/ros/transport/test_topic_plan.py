"""What `wpm check` says of the topic names and the frames that a scene chooses."""

import pytest

from arm_robot import robot_files
from driver_kit import add_fan
from stages import saved, wall_stage
from wpm_ros.cli.main import main


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("points:=2d scan", "is not a topic name"),
        ("points=cloud", "as in 'points:=cloud'"),
        ("point:=cloud", "has no topic point (did you mean points?)"),
        ("points:=b/points", "is /b/points, and so is the topic for points of /World/B"),
        ("points:=/tf", "is /tf, and so is the driver's own topic"),
    ],
)
def test_a_bad_name_is_an_error(tmp_path, capsys, rule, message):
    stage = wall_stage(tmp_path / "scene.usda")
    add_fan(stage, "/World/A", topics=[rule])
    add_fan(stage, "/World/B")
    assert main(["check", saved(stage)]) == 1
    assert message in capsys.readouterr().out


def test_two_robots_need_a_namespace(tmp_path, capsys):
    scene, rig = robot_files(tmp_path, "name: a", "name: b")
    assert main(["check", scene, "--rig", str(rig)]) == 1
    assert "is /scan, and so is the topic for scan" in capsys.readouterr().out
    rig.write_text(rig.read_text().replace("name: b", "name: b, namespace: b"))
    assert main(["check", scene, "--rig", str(rig)]) == 0
