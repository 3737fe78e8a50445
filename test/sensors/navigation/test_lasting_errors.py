"""An IMU's biases, and a GPS's wandering error and its loss of fix."""

import math

import numpy as np
import pymap3d
import pytest

from mounts import ORIGIN, SENSOR, body_stage, exact_imu, mount, series
from wpm_ros import Simulation
from wpm_ros.core.drift import drift
from wpm_ros.sensors.navigation.config import GpsConfig


def gps_stage(position=(0, 0, 0), **values):
    stage = body_stage(position, geodeticOrigin=ORIGIN)
    mount(stage, GpsConfig, **values)
    return stage


def test_drift_has_unit_variance_and_an_exponential_correlation():
    values = np.array([drift(7, step * 500_000_000, 1.0) for step in range(2000)])
    correlations = [np.mean(values[lag:] * values[: len(values) - lag]) for lag in (0, 1, 2, 4)]
    assert correlations == pytest.approx(np.exp([0, -0.5, -1, -2]), abs=0.06)
    # A block of knots ends after eight correlation times.
    assert drift(7, 8 * 10**9 - 1, 1.0) == pytest.approx(drift(7, 8 * 10**9, 1.0), abs=1e-6)


def test_an_imu_adds_its_biases_from_the_edit_on():
    with Simulation(exact_imu(body_stage(), rate=100)) as sim:
        exact = sim.step(0.1)
        sim.update(SENSOR, {"accel_bias": [0.1, 0, -0.2], "gyro_bias": [0, 0.01, 0]})
        biased = sim.step(0.1)
    assert [frame.index for frame in exact + biased] == list(range(20))
    assert biased[0]["linear_acceleration"] - exact[-1]["linear_acceleration"] == pytest.approx([0.1, 0, -0.2])
    assert biased[0]["angular_velocity"] == pytest.approx([0, 0.01, 0])


def test_an_imu_drifts_by_the_seed_and_not_by_the_step():
    with Simulation(exact_imu(body_stage(), rate=10, gyro_bias_drift=0.02, correlation_time=0.2)) as sim:
        whole = series(sim.step(60), "angular_velocity")
        sim.reset()
        stepped = series([frame for _ in range(8) for frame in sim.step(0.25)], "angular_velocity")
        sim.reset(seed=1)
        other = series(sim.step(2), "angular_velocity")
    assert whole.std() == pytest.approx(0.02, rel=0.1)
    assert np.array_equal(stepped, whole[:20])
    assert not np.allclose(other, stepped, atol=1e-3)


def test_a_gps_error_wanders_by_axis():
    with Simulation(gps_stage(rate=10, position_drift=(2.0, 0.5, 0.0), correlation_time=0.2)) as sim:
        frames = sim.step(100)
    fixes = (series(frames, name) for name in ("latitude", "longitude", "altitude"))
    east, north, up = pymap3d.geodetic2enu(*fixes, *ORIGIN)
    assert [east.std(), north.std(), up.std()] == pytest.approx([2.0, 0.5, 0.0], rel=0.15, abs=1e-3)
    assert np.corrcoef(east[1:], east[:-1])[0, 1] == pytest.approx(math.exp(-0.5), abs=0.08)


@pytest.mark.parametrize(("x", "open_share"), [(0, 0.0), (100, 0.5), (200, 1.0)])
def test_a_gps_loses_its_fix_under_a_roof(device, x, open_share):
    stage = gps_stage((x, 0, 0), rate=10)
    roof = stage.DefinePrim("/World/Roof", "Mesh")
    roof.GetAttribute("points").Set([(-100, -100, 3), (100, -100, 3), (100, 100, 3), (-100, 100, 3)])
    roof.GetAttribute("faceVertexCounts").Set([4])
    roof.GetAttribute("faceVertexIndices").Set([0, 1, 2, 3])
    with Simulation(stage, device=device, strict=True) as sim:
        for needed in (0.0, 0.45, 0.55, 1.0):
            sim.update(SENSOR, {"min_open_sky": needed})
            (frame,) = sim.step(0.1)
            assert np.isnan(frame["latitude"]) == (open_share < needed)
