"""Captures that are missing, late, wrongly stamped or repeated."""

from fractions import Fraction

import numpy as np
import pytest

from arm_robot import robot_files
from driver_kit import MS
from wpm_ros import Simulation


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return robot_files(tmp_path_factory.mktemp("delivery"))


@pytest.fixture
def sim(files):
    with Simulation(files[0], rig=files[1], strict=True) as sim:
        yield sim


def arrivals(sim, name, seconds, step_ms=10):
    """The sensor's frames, each with the time at which the step that gave it ended."""
    path = next(path for path in sim.sensors if path.endswith(name))
    steps = (sim.step(Fraction(step_ms, 1000)) for _ in range(round(seconds * 1000 / step_ms)))
    return [(sim.time_ns, frame) for frames in steps for frame in frames if frame.sensor == path]


def ranges(frame):
    return frame["Coordinates"].reshape(-1, 3)[:, 2].tolist()


def test_a_late_scan_has_its_true_stamp_and_shows_the_world_as_it_was(sim):
    sim.update("bot/lds", {"latency": 0.25})
    sim.step(0.11)
    sim.set_joints("bot", {"raise": -1.5}, teleport=True)
    (first_ns, first), (second_ns, second) = arrivals(sim, "lds", 0.35)
    assert (first.end_ns, first_ns, second.end_ns, second_ns) == (100 * MS, 350 * MS, 200 * MS, 450 * MS)
    assert (min(ranges(first)), min(ranges(second))) == pytest.approx((8.5, 2.4), abs=0.02)


def test_random_faults_have_their_rates_and_do_not_depend_on_the_step(sim):
    sim.update("bot/gyro", {"latency": 0.03, "latency_jitter": 0.015, "drop_probability": 0.25})
    fine = arrivals(sim, "gyro", 6, step_ms=2)
    delays_ms = [(time_ns - frame.end_ns) / MS for time_ns, frame in fine]
    assert (min(delays_ms), np.mean(delays_ms), max(delays_ms)) == pytest.approx((32, 38.5, 46), abs=1)
    assert len(fine) == pytest.approx(0.75 * 298, abs=3 * 7.5)
    indices = [frame.index for _, frame in fine]
    sim.reset()
    assert [frame.index for _, frame in arrivals(sim, "gyro", 6, step_ms=750)] == indices
    sim.reset(seed=1)
    assert [frame.index for _, frame in arrivals(sim, "gyro", 6, step_ms=750)] != indices


def test_an_edit_loses_no_other_scan_and_keeps_their_order(sim):
    edits = [{"latency": 0.3}, {"latency": 0.0}, {"stamp_offset": 1.0}, {"enabled": False}, {"enabled": True}]
    frames = []
    for edit in [{}, *edits]:
        sim.update("bot/lds", edit)
        frames += [frame for _, frame in arrivals(sim, "lds", 0.15)]
    assert [frame.end_ns // MS for frame in frames] == [100, 200, 300, 400, 1500, 1600, 1800, 1900]
    assert frames[-1].params["frameEndTimeStampNs"] == 1900 * MS


def test_a_frozen_lidar_repeats_the_scan_from_before_with_new_stamps(sim):
    ((_, live),) = arrivals(sim, "lds", 0.1)
    sim.update("bot/lds", {"frozen": True})
    sim.set_joints("bot", {"raise": -1.5}, teleport=True)
    frozen = [frame for _, frame in arrivals(sim, "lds", 0.2)]
    assert [ranges(frame) for frame in frozen] == [ranges(live)] * 2
    assert [frame.params["timestampNs"] - live.params["timestampNs"] for frame in frozen] == [100 * MS, 200 * MS]
    sim.update("bot/lds", {"frozen": False})
    assert min(ranges(arrivals(sim, "lds", 0.1)[0][1])) == pytest.approx(2.4, abs=0.02)
