"""Errors and failed captures are seen, and with `strict` they stop the run."""

import logging
import math

import numpy as np
import pytest
from pxr import Sdf

from lidars import LIDAR, add_lidar, flash, ranges
from stages import add_sheet, add_xform, new_stage
from wpm_ros import ConfigError, SceneError, Simulation
from wpm_ros.cli.main import main
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.lidar.model import Lidar

LEVEL = (0, 0, 0, 1)


def wall(path=None):
    stage = new_stage(path)
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    add_lidar(stage, flash())
    return stage


def lose_a_reference(stage):
    stage.DefinePrim("/World/Shelf").GetReferences().AddReference("gone.usda")
    return "gone.usda"


def spoil_a_sensor(stage):
    add_lidar(stage, flash(farRangeM=-1), "/World/Spoilt")
    return "/World/Spoilt: farRangeM"


def misname_a_topic(stage):
    robot = add_xform(stage, "/World/Robot")
    robot.CreateAttribute("wpm:body:ground_truth_topic", Sdf.ValueTypeNames.String).Set("ground truth")
    return "/World/Robot: wpm:body:ground_truth_topic: 'ground truth' is not a topic name"


@pytest.mark.parametrize("spoil", [lose_a_reference, spoil_a_sensor, misname_a_topic])
def test_what_check_calls_an_error_is_a_warning_or_with_strict_an_exception(spoil, tmp_path, capsys):
    scene, picture = str(tmp_path / "scene.usda"), tmp_path / "plot.png"
    stage = wall(scene)
    cause = spoil(stage)
    stage.Save()
    assert main(["check", scene]) == 1
    with pytest.warns(RuntimeWarning, match=cause):
        assert len(Simulation(scene, device="cpu").step(0.1)) == 1
    with pytest.raises(SceneError, match=cause):
        Simulation(scene, device="cpu", strict=True)
    assert main(["plot", scene, "--strict", "-o", str(picture)]) == 1
    assert cause in capsys.readouterr().err and not picture.exists()


@pytest.mark.filterwarnings("error")
def test_a_sound_scene_runs_strictly_with_no_warning():
    assert ranges(Simulation(wall(), device="cpu", strict=True).step(0.1)[0])[0] == pytest.approx(10, abs=0.02)


def test_a_failing_sensor_warns_logs_once_and_then_counts(monkeypatch, caplog, capture_failures):
    monkeypatch.setattr(Lidar, "trace", lambda self, capture: {}[capture.index])
    with pytest.warns(RuntimeWarning, match=f"{LIDAR}: captures fail with KeyError"):
        assert Simulation(wall(), device="cpu").step(12) == []
    assert [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR] == [
        f"{LIDAR}: capture 0 failed",
        f"{LIDAR}: 10 captures have failed",
        f"{LIDAR}: 100 captures have failed",
    ]
    with pytest.raises(RuntimeError, match=f"{LIDAR}: capture 0 failed: KeyError"):
        Simulation(wall(), device="cpu", strict=True).step(0.1)
    capture_failures.clear()


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("bases: [{name: base, trajectory: path.tum}]", r"rig.yaml:1: base base: .*path.tum, line 2: the time"),
        ("sensors: [{name: gps, preset: gps}]", r"rig.yaml:1: sensor gps: .*needs a place on Earth"),
    ],
)
def test_a_rig_is_used_whole_or_not_at_all(entry, reason, tmp_path):
    (tmp_path / "path.tum").write_text("0 0 0 0 0 0 0 1\n0 1 0 0 0 0 0 1\n")
    (tmp_path / "rig.yaml").write_text(entry)
    with pytest.raises(SceneError, match=reason):
        Simulation(wall(), rig=tmp_path / "rig.yaml", device="cpu")


def test_a_sensors_setting_under_the_bodys_prefix_is_reported():
    stage = wall()
    add_xform(stage, "/World/Robot").CreateAttribute("wpm:body:axes", Sdf.ValueTypeNames.Token).Set("camera")
    loaded = load(stage)
    assert [problem.message.partition(":")[2] for problem in loaded.problems] == [
        "body:axes has no effect: only a sensor has that setting, as wpm:axes"
    ]
    assert [body.path for body in loaded.bodies] == ["/World/Robot"]


def test_nanoseconds_for_seconds_are_refused_and_lose_nothing():
    simulation = Simulation(wall(), device="cpu")
    with pytest.raises(ValueError, match="step takes seconds, not nanoseconds"):
        simulation.step(100_000_000)
    assert [frame.index for frame in simulation.step(0.2)] == [0, 1]


def test_a_step_is_refused_for_the_size_of_its_frames(tmp_path):
    (tmp_path / "rig.yaml").write_text("sensors: [{name: eye, preset: camera, overrides: {width: 2000, height: 1000}}]")
    with pytest.raises(ValueError, match="a step of 100000 s needs"):
        Simulation(new_stage(), rig=tmp_path / "rig.yaml", device="cpu").step(100_000)


@pytest.fixture
def rigged(tmp_path):
    """A rig's lidar that looks along +Y, and the wall that it would see along +X."""
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    (tmp_path / "rig.yaml").write_text("sensors: [{name: lidar, preset: velodyne_vlp16, rpy_deg: [0, 0, 90]}]")
    return Simulation(stage, rig=tmp_path / "rig.yaml", device="cpu")


def test_a_rigs_pose_in_the_prims_axes_keeps_its_meaning_with_a_warning(rigged):
    quarter_turn = (0, 0, math.sqrt(0.5), math.sqrt(0.5))
    with pytest.warns(RuntimeWarning, match="looks at the floor. Pass axes='ros'"):
        rigged.set_pose("/Rig/lidar", (0, 0, 1), quarter_turn, teleport=True)
    np.testing.assert_allclose(rigged.pose("/Rig/lidar")[1], quarter_turn, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_sensor_can_be_posed_in_ros_axes(rigged):
    rigged.update("/Rig/lidar", {"elementsCoordsType": "CARTESIAN", "includeInvalidPoints": False})
    rigged.set_pose("/Rig/lidar", (4, 0, 1), LEVEL, teleport=True, axes="ros")
    (frame,) = rigged.step(0.1)
    assert np.median(frame["Coordinates"][:, 0]) == pytest.approx(6, abs=0.01)
    np.testing.assert_allclose(rigged.pose("/Rig/lidar", axes="ros")[1], LEVEL, atol=1e-9)


def test_world_axes_come_from_the_caller_then_the_rig_then_the_scene(tmp_path):
    stage, rig = wall(), tmp_path / "rig.yaml"
    assert load(stage).scene.world_axes == "nwu"
    stage.GetPrimAtPath("/World").CreateAttribute("wpm:world_axes", Sdf.ValueTypeNames.Token).Set("enu")
    assert load(stage).scene.world_axes == "enu"
    rig.write_text("world_axes: NWU")
    assert load(stage, rig).scene.world_axes == "nwu"
    assert load(stage, rig, world_axes="enu").scene.world_axes == "enu"
    with pytest.raises(ConfigError, match="world_axes: should be nwu or enu"):
        load(stage, world_axes="ned")
    rig.write_text("world_axes: ned")
    with pytest.raises(SceneError, match=r"rig.yaml: world_axes: should be nwu or enu"):
        load(stage, rig)
    stage.GetPrimAtPath(LIDAR).CreateAttribute("wpm:world_axes", Sdf.ValueTypeNames.Token).Set("nwu")
    assert [problem.prim for problem in Engine(load(stage), device="cpu").errors()] == [LIDAR]
