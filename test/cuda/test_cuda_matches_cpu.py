"""The demo's sensors give the same results through the CUDA branch as on the CPU."""

from pathlib import Path

import numpy as np
import pytest

from wpm_ros import Simulation
from wpm_ros.core.resources import resource_path

DEMO = resource_path("demo", "demo.usda")
WIDE_RADAR = Path(__file__).parents[1] / "released" / "released_demo.usda"
DOOR_Y_M = -20
RANGE_TOLERANCE_M = 1e-4
"""The two devices find hits with different code, which does not always round alike."""


@pytest.fixture(scope="module")
def pairs(gpu):
    """A function from a sensor's name to its (CPU, CUDA) frames, over one second in which the robot drives."""
    frames = {}
    for device in ("cpu", "cuda"):
        with Simulation([DEMO, WIDE_RADAR], device=device) as simulation:
            simulation.reset(time=7)
            frames[device] = simulation.step(1)

    def pairs_of(name):
        found = [pair for pair in zip(*frames.values(), strict=True) if pair[0].sensor == f"/World/Robot/{name}"]
        assert found
        for cpu, cuda in found:
            assert (cuda.sensor, cuda.index, cuda.channels) == (cpu.sensor, cpu.index, cpu.channels)
        return found

    return pairs_of


def assert_alike(cpu, cuda, rows=..., unchecked=(), **tolerances):
    """Compares every channel, exactly unless it is given a tolerance."""
    for channel in set(cpu.channels).difference(unchecked):
        expected, actual = cpu[channel][rows], cuda[channel][rows]
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerances.get(channel, 0), err_msg=channel)


def test_the_lidar_with_one_ray_a_beam_agrees_on_every_point(gpu):
    frames, ideal = [], {"ideal": True, "surfaces": "lambertian"}
    for device in ("cpu", "cuda"):
        with Simulation(DEMO, device=device) as simulation:
            for path in simulation.sensors:
                simulation.update(path, ideal if path.endswith("/Lidar") else {"enabled": False})
            simulation.reset(time=7)
            frames.append(simulation.step(1))
    assert len(frames[0]) == 10
    for cpu, cuda in zip(*frames, strict=True):
        assert cpu["Counts"][0] > 30_000
        assert_alike(cpu, cuda, Coordinates=RANGE_TOLERANCE_M, Intensity=1e-5)


def test_the_lidar(pairs):
    """A beam at an edge is a fan of rays, and rounding decides whether a ray that touches the outline hits."""
    split_differently = 0
    for cpu, cuda in pairs("Lidar"):
        assert cpu["Counts"][0] == cuda["Counts"][0] > 28_500
        alike = np.abs(cpu["Intensity"] - cuda["Intensity"]) <= 1e-5
        split_differently += np.count_nonzero(~alike)
        assert_alike(cpu, cuda, unchecked=["Coordinates", "Intensity"])
        np.testing.assert_allclose(cuda["Coordinates"][alike], cpu["Coordinates"][alike], 0, RANGE_TOLERANCE_M)
    assert split_differently <= 3, "of some 290,000 returns"


def test_the_ultrasonic_bumper(pairs):
    for cpu, cuda in pairs("Bumper"):
        assert cpu["Amplitudes"].any()
        assert_alike(cpu, cuda, Amplitudes=1e-5)


def test_the_camera(pairs):
    for cpu, cuda in pairs("Camera"):
        assert np.isfinite(cpu["depth"]).mean() > 0.5
        assert_alike(cpu, cuda, depth=RANGE_TOLERANCE_M, image=1.0)


def test_the_thermal_camera(pairs):
    for cpu, cuda in pairs("ThermalCamera"):
        assert_alike(cpu, cuda, radiance=1e-4, temperature=1e-4)


@pytest.mark.parametrize("bounces", [1, 2])
def test_the_radar(pairs, bounces):
    """A curved surface magnifies the rounding of the first hit, so two bounces agree only if both round alike."""
    lengths = dict.fromkeys(["HitPosWorld", "HitPosSensorM", "RxRelativePosM", "RoundTripDistanceM"], RANGE_TOLERANCE_M)
    others = {"RoundTripVelocityMps": 1e-4, "CosAngle": 1e-4, "AccumBeamRangeDivergenceM": 1e-6, "Power": 1e-5}
    for cpu, cuda in pairs("Radar"):
        np.testing.assert_array_equal(cuda["Valid"], cpu["Valid"])
        rows = (cpu["Valid"] > 0) & (cpu["NumBounces"] == bounces)
        # The back of a door lies exactly in the plane of a wall, so there a path may end on either material.
        either = np.abs(cpu["HitPosWorld"][:, 1] - DOOR_Y_M) < 1e-3
        assert (rows & ~either).sum() > 10_000
        assert_alike(cpu, cuda, rows & ~either, **lengths, **others)
        assert_alike(cpu, cuda, rows & either, unchecked=["MaterialId", "Power"], **lengths, **others)


@pytest.mark.parametrize("name", ["Imu", "Magnetometer", "Barometer", "Gps"])
def test_a_sensor_that_casts_no_rays(pairs, name):
    for cpu, cuda in pairs(name):
        assert_alike(cpu, cuda)
