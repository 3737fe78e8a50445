"""The Python API: the clock, the schedule and poses."""

import gc
import weakref
from fractions import Fraction

import numpy as np
import pytest
from pxr import Sdf

from lidars import LIDAR, add_lidar, as_bytes, flash, ranges, scan, start
from stages import add_box, add_sheet, add_xform, new_stage
from wpm_ros import ConfigError, SceneError, Simulation
from wpm_ros.core.resources import resource_path
from wpm_ros.sensors.lidar.model import Lidar

LEVEL = (0, 0, 0, 1)
SPREAD = flash(0, 0, [0, 50_000_000])


def wall():
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    return stage


def test_a_step_of_one_period_gives_one_capture_every_time():
    simulation = start(wall(), flash(frameRate=30), "cpu")
    assert [len(simulation.step(1 / 30)) for _ in range(300)] == [1] * 300
    assert simulation.time_ns == 10 * 10**9
    simulation.update(LIDAR, {"frameRate": (30_000, 1001)})
    frames = simulation.step(Fraction(1001, 1000))
    assert [frame.index for frame in frames] == list(range(300, 329))
    assert frames[0].start_ns == 10_010_000_000


def test_sensors_keep_their_own_rates_in_time_order():
    stage = wall()
    add_lidar(stage, flash(frameRate=4), "/World/Slow")
    frames = start(stage, flash(startTime=0.02), "cpu").step(0.5)
    assert [frame.end_ns // 10**6 for frame in frames] == [120, 220, 250, 320, 420, 500]
    assert [frame.sensor == LIDAR for frame in frames] == [True, True, False, True, True, False]


def test_the_frame_limit_bounds_the_scheduled_number():
    simulation = start(wall(), flash(frameLimit=2), "cpu")
    assert [frame.index for frame in simulation.step(0.5)] == [0, 1]
    simulation.update(LIDAR, {"frameLimit": 7})
    assert [frame.index for frame in simulation.step(0.5)] == [5, 6]


@pytest.mark.parametrize(("kind", "frames", "reads"), [("int", 0, 0), ("uint", 3, -1)])
def test_a_frame_limit_of_zero_depends_on_its_type(kind, frames, reads):
    stage = wall()
    add_lidar(stage, flash())
    prim = stage.GetRootLayer().GetPrimAtPath(LIDAR)
    Sdf.AttributeSpec(prim, "omni:sensor:frameLimit", Sdf.ValueTypeNames.Find(kind)).default = 0
    simulation = Simulation(stage, device="cpu")
    assert (len(simulation.step(0.3)), simulation.config(LIDAR)["frameLimit"]) == (frames, reads)


def test_an_invalid_sensor_waits_for_a_valid_update_while_the_others_run(caplog):
    stage = wall()
    add_lidar(stage, flash(farRangeM=0.1), "/World/Broken")
    simulation = start(stage, flash(), "cpu")
    assert "/World/Broken: farRangeM: should be greater than nearRangeM" in caplog.text
    assert [frame.sensor for frame in simulation.step(0.1)] == [LIDAR]
    assert simulation.config("/World/Broken")["farRangeM"] == pytest.approx(0.1)
    simulation.update("/World/Broken", {"farRangeM": 50})
    assert [frame.sensor for frame in simulation.step(0.1)] == ["/World/Broken", LIDAR]


def test_one_sensors_failure_stops_no_other(monkeypatch, capture_failures, caplog):
    stage, trace = wall(), Lidar.trace
    add_lidar(stage, flash(), "/World/Faulty")
    monkeypatch.setattr(
        Lidar, "trace", lambda self, capture: trace(self, capture) if self.definition.path == LIDAR else 1 / 0
    )
    assert [frame.sensor for frame in start(stage, flash(), "cpu").step(0.1)] == [LIDAR]
    assert "/World/Faulty: capture 0 failed" in caplog.text
    capture_failures.clear()


def test_a_pose_is_reached_over_the_next_step_and_then_held():
    simulation = start(wall(), SPREAD, "cpu")
    simulation.step(0.3)
    simulation.set_pose("/World/Wall", (12, 0, 0), LEVEL)
    assert ranges(scan(simulation)).tolist() == [10, 11]
    assert ranges(scan(simulation)).tolist() == [12, 12]
    simulation.set_pose("/World/Wall", (16, 0, 0), LEVEL)
    assert [ranges(frame).tolist() for frame in simulation.step(0.2)] == [[12, 13], [14, 15]]


def test_a_teleport_has_no_way_between():
    simulation = start(wall(), SPREAD, "cpu")
    simulation.set_pose("/World/Wall", (20, 0, 0), LEVEL, teleport=True)
    assert ranges(scan(simulation)).tolist() == [20, 20]
    simulation.set_pose("/World/Wall", (30, 0, 0), LEVEL, time_ns=140_000_000, teleport=True)
    assert ranges(scan(simulation)).tolist() == [20, 30]


def test_timestamped_poses_give_the_same_bytes_for_any_step():
    def run(steps):
        stage = wall()
        add_xform(stage, "/World/Robot")
        add_lidar(stage, {"rotPatternFiringResDeg": 4}, "/World/Robot/Lidar")
        simulation = Simulation(stage, device="cpu")
        for key in range(1, 8):
            turn = (0, 0, np.sin(key / 20), np.cos(key / 20))
            simulation.set_pose("/World/Robot", (key / 3, key**2 / 50, 0), turn, time_ns=key * 33_000_000)
        return [as_bytes(frame) for _ in range(steps) for frame in simulation.step(Fraction(1, 5 * steps))]

    assert len(run(1)) == 2
    assert run(1) == run(13)


def test_a_posed_prim_keeps_its_scale_carries_its_children_and_leaves_its_animation():
    stage = new_stage()
    add_box(stage, "/World/Crate", {0: (10, 0, 0), 1: (20, 0, 0)}, 2)
    add_box(stage, "/World/Crate/Knob", (-1, 0, 0), 0.5)
    simulation = start(stage, SPREAD, "cpu")
    simulation.step(0.05)
    simulation.set_pose("/World/Crate", (30, 0, 0), LEVEL, teleport=True)
    assert ranges(simulation.step(0.05)[0]).tolist() == [7.5, 27.5]
    simulation.reset()
    assert ranges(scan(simulation)).tolist() == [7.5, 8]


def test_reset_repeats_a_run_unless_the_seed_changes():
    simulation = start(wall(), {"rotPatternFiringResDeg": 4}, "cpu")
    first = as_bytes(scan(simulation))
    simulation.reset()
    assert as_bytes(scan(simulation)) == first
    simulation.reset(seed=1)
    assert as_bytes(scan(simulation)) != first
    simulation.reset(time=0.25)
    assert [frame.index for frame in simulation.step(0.2)] == [3]


def test_mistakes_are_named():
    with pytest.raises(SceneError, match="no sensor to run"):
        Simulation(wall())
    with pytest.raises(ConfigError, match=r"device: this machine has cpu.*not 'gpu'"):
        start(wall(), flash(), "gpu")
    simulation = start(wall(), flash(), "cpu")
    for call, error, text in (
        (lambda: simulation.step(-1), ValueError, "seconds should be from 0"),
        (lambda: simulation.step(np.nan), ValueError, "seconds should be from 0"),
        (lambda: simulation.config("/World/lidar"), KeyError, "did you mean /World/Lidar"),
        (lambda: simulation.update(LIDAR, {"farRange": 5}), ConfigError, "did you mean farRangeM"),
        (lambda: simulation.set_pose("/Nothing", (0, 0, 0), LEVEL), KeyError, "no prim /Nothing"),
        (lambda: simulation.set_pose(LIDAR, (0, np.nan, 0), LEVEL), ValueError, "position"),
        (lambda: simulation.set_pose(LIDAR, (0, 0, 0), (0, 0, 0, 0)), ValueError, "quaternion"),
        (lambda: simulation.set_pose(LIDAR, (0, 0, 0), LEVEL, time_ns=-1), ValueError, "time_ns"),
        (lambda: scan(simulation)["Range"], KeyError, "it has Coordinates"),
    ):
        with pytest.raises(error, match=text):
            call()
    simulation.close()
    with pytest.raises(RuntimeError, match="closed"):
        simulation.step(0.1)


def test_closing_frees_the_scene_without_a_garbage_collection():
    simulation = Simulation(resource_path("demo", "demo.usda"), device="cpu")
    simulation.step(0.1)
    scene = weakref.ref(simulation._engine.scene)
    gc.disable()
    try:
        simulation.close()
        assert scene() is None
    finally:
        gc.enable()
