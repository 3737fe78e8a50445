"""What only a Core lidar asks of the kernels: emitter offsets, range regions, a start distance and range noise."""

import numpy as np
import pytest

from lidars import LIDAR, ranges, scan
from stages import add_box, add_sensor, add_sheet, new_stage
from wpm_ros import Simulation
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig

EXACT = {"azimuthErrorStd": 0, "elevationErrorStd": 0, "rangeAccuracyM": 0}


def emitters(count=1, **arrays):
    zeros = {leaf: [0] * count for leaf in ("azimuthDeg", "elevationDeg", "fireTimeNs")}
    return {f"emitterState.s001.{k}": v for k, v in (zeros | {"channelId": [*range(1, count + 1)]} | arrays).items()}


def start(stage, values, device):
    add_sensor(stage, LIDAR, "OmniLidar", CoreLidarConfig, EXACT | {"scanType": "SOLID_STATE"} | values)
    return Simulation(stage, device=device)


def wall(distance_m):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (distance_m, 0, 0))
    return stage


@pytest.mark.parametrize("ray_type", ["IDEALIZED", "GAUSSIAN_BEAM"])
def test_offset_emitters_turn_clockwise_with_the_head_and_their_points_lie_on_the_walls(device, ray_type):
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), (14, 10, 6))
    values = {
        "scanType": "ROTARY",
        "rotPatternFiringResDeg": 90,
        "elementsCoordsType": "CARTESIAN",
        "rayType": ray_type,
    }
    frame = scan(start(stage, values | emitters(horOffsetM=[0.2], vertOffsetM=[0.1]), device))
    expected = [(7, 0.2, 0.1), (0.2, -5, 0.1), (-7, -0.2, 0.1), (-0.2, 5, 0.1)]
    np.testing.assert_allclose(frame["Coordinates"], expected, atol=1e-3)


def test_a_raised_emitter_sees_over_what_blocks_the_other(device):
    stage = wall(10)
    add_sheet(stage, "/World/Fence", (2, 0, 0), size=(5, 0.2))
    frame = scan(start(stage, emitters(2, vertOffsetM=[0, 0.5]), device))
    np.testing.assert_allclose(ranges(frame), [2, np.hypot(10, 0.5)], atol=1e-3)


@pytest.mark.parametrize(("distance_m", "channels"), [(3, [1]), (7, [1, 2]), (20, [2]), (60, [])])
def test_each_emitter_keeps_to_its_own_range_region(device, distance_m, channels):
    regions = {"rangesMinM": [1, 5], "rangesMaxM": [10, 50]}
    frame = scan(start(wall(distance_m), regions | emitters(2, rangeId=[0, 1]), device))
    assert frame["ChannelId"].tolist() == channels
    np.testing.assert_allclose(ranges(frame), distance_m, atol=1e-3)


def test_the_range_offset_clears_a_large_housing_and_ranges_still_count_from_the_prim(device):
    stage = wall(10)
    add_box(stage, "/World/Housing", (0, 0, 0), 0.5)
    simulation = start(stage, emitters(), device)
    assert not len(ranges(scan(simulation)))
    np.testing.assert_allclose(ranges(scan(simulation, rangeOffsetM=0.3)), [10], atol=1e-3)


def test_range_noise_is_gaussian_with_the_accuracy_as_its_deviation(device):
    count, deviation_m = 10_000, 0.03
    errors_m = ranges(scan(start(wall(10), emitters(count) | {"rangeAccuracyM": deviation_m}, device))) - 10
    assert len(errors_m) == count
    assert abs(errors_m.mean()) < 4 * deviation_m / count**0.5
    assert errors_m.std() == pytest.approx(deviation_m, rel=0.03)
    assert (np.abs(errors_m) < deviation_m).mean() == pytest.approx(0.6827, abs=0.02)
