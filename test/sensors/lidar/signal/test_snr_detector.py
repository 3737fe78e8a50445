"""The `snr` detector, against the closed forms of docs/lidar-realism.md."""

import math
from statistics import NormalDist

import numpy as np
import pytest

from lidars import LIDAR, as_bytes, flash, ranges, scan, spinner, start
from preset_lidars import preset_scan
from stages import add_sheet, new_stage
from wpm_ros import ConfigError

MANY = np.zeros(20_000)
SNR = {"detector": "snr", "maxReturns": 1, "pulseTimeNs": 5, "minDistBetweenReturnsM": 1.0, "calibrationGain": 0.5}
COUNTS = {"intensityProcessing": "raw", "intensityScale": 65536}
PULSE_M = 5e-9 * 299_792_458 / 2 / 2.3548


def wall(distance_m, **options):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (distance_m, 0, 0), **options)
    return stage


def edge(gap_m, **options):
    """A wall that covers the left half of the view at 10 m, in front of another."""
    stage = wall(10 + gap_m, size=(100, 10))
    add_sheet(stage, "/World/Near", (10, 5, 0), (10, 10), **options)
    return stage


def across_edge(**values):
    """500 rings of 21 firings, a tenth of a degree apart, of which the middle one points at the edge."""
    window = {"validStartAzimuthDeg": -1, "validEndAzimuthDeg": 1, "sweep": "turn", "includeInvalidPoints": True}
    beam = {"beamDivergenceHorDeg": 0.1, "minDetectableReflectance": 0.001}
    return spinner(np.zeros(500), 0.1, **(SNR | window | beam | values))


@pytest.mark.parametrize("distance_m", [3, 12])
def test_noise_follows_the_signal_to_noise_ratio(device, distance_m):
    values = flash(MANY, **SNR, **COUNTS, range_noise_m=0.003, speckle_contrast=0.1, dark_counts=30)
    simulation = start(wall(distance_m), values, device)
    signal = scan(simulation)["Intensity"].mean()
    noisy = scan(simulation, detectorNoiseVariance=0.5)
    snr = signal / math.sqrt(0.5 * (signal + 30))
    assert ranges(noisy).std() == pytest.approx(math.hypot(0.003, PULSE_M / snr), rel=0.03)
    assert noisy["Intensity"].mean() == pytest.approx(signal, rel=0.01)
    assert noisy["Intensity"].std() / signal == pytest.approx(math.hypot(0.1, 1 / snr), rel=0.03)


def test_the_calibration_target_is_found_half_the_time_and_less_often_by_day(device):
    target = {"minDetectableReflectance": 0.15, "minDetectableReflectanceRangeM": 10, "speckle_contrast": 0.1}
    simulation = start(wall(10), flash(MANY, **SNR, **target, detectorNoiseVariance=1e-6), device)
    # The median of a gamma distribution is a little below its mean.
    assert len(ranges(scan(simulation))) / len(MANY) == pytest.approx(0.487, abs=0.015)
    # An upright wall of 15 % gives 0.09 of the daylight, and 0.0005 of that raises the threshold by a tenth.
    by_day = scan(simulation, daylight_counts=0.21 / 0.09 / 0.0005)
    assert len(ranges(by_day)) / len(MANY) == pytest.approx(NormalDist().cdf(-1), abs=0.015)


def test_daylight_follows_the_height_of_the_weathers_sun(device):
    target = {"minDetectableReflectance": 0.15, "minDetectableReflectanceRangeM": 10, "speckle_contrast": 0.1}
    # With the sun at 30 degrees, this is the daylight of the test above.
    daylight_counts = 0.21 / 0.09 / 0.0005 * math.sin(math.radians(50)) / 0.5
    values = flash(MANY, **SNR, **target, detectorNoiseVariance=1e-6, daylight_counts=daylight_counts)
    simulation = start(wall(10), values, device)
    for elevation_deg, found_share in ((30, NormalDist().cdf(-1)), (-10, 0.487)):
        simulation.update("weather", {"sun_elevation": elevation_deg})
        assert len(ranges(scan(simulation))) / len(MANY) == pytest.approx(found_share, abs=0.015)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"range_step_m": 0.004, "dark_counts": 3}, ["range_step_m, dark_counts"]),
        ({"speckle_contrast": 0.1, "daylight_counts": 5}, ["speckle_contrast, daylight_counts"]),
        ({"return_order": "nearest_first"}, ["return_order"]),
        ({"detector": "snr", "returnProcessingMode": "directMaterial"}, ["detector"]),
        ({"detector": "snr", "range_step_m": 0.004}, []),
        ({"detector": "snr", "range_step_m": 0.004, "ideal": True}, []),
    ],
)
def test_settings_that_the_plain_detector_ignores_are_named_in_a_warning(values, named):
    problems = start(wall(10), flash(**values), "cpu")._engine.problems
    assert [problem.message.split(": no effect")[0] for problem in problems if problem.severity == "warning"] == named


def test_ranges_come_in_steps_and_intensities_in_whole_percent():
    frame = scan(start(wall(10.003), flash(np.arange(40), **SNR, range_step_m=0.004), "cpu"))
    cosines = np.cos(np.radians(np.arange(40)))
    np.testing.assert_allclose(ranges(frame), np.rint(10.003 / cosines / 0.004) * 0.004, atol=1e-5)
    np.testing.assert_allclose(frame["Intensity"], np.rint(15 * cosines) / 100, atol=1e-6)


def test_a_small_step_gives_points_in_mid_air_only_at_the_edge(device):
    found = ranges(scan(start(edge(0.6), across_edge(), device))).reshape(21, 500)
    near, far = 10**-2, 10.6**-2
    assert found[10].mean() == pytest.approx((10 * near + 10.6 * far) / (near + far), abs=0.02)
    assert ((found[10] > 10.05) & (found[10] < 10.55)).all()
    np.testing.assert_allclose(found[:8], 10.6, atol=0.003)
    np.testing.assert_allclose(found[13:], 10, atol=0.003)


@pytest.mark.parametrize(
    ("order", "expected"), [("strongest_first", [10, 14]), ("nearest_first", [10, 14]), ("farthest_first", [14, 10])]
)
def test_a_large_step_gives_two_returns_in_the_vendors_order(device, order, expected):
    values = across_edge(maxReturns=2, return_order=order, point_layout="labels", minDetectableReflectance=0)
    frame = scan(start(edge(4, base="aluminum", flags=["retroreflective"]), values, device))
    found = ranges(frame).reshape(21, 500, 2)
    off_edge = found[[0, 20], :, 1]
    assert not off_edge.any()
    np.testing.assert_allclose(found[10], np.tile(expected, (500, 1)), atol=0.003)
    instances = frame["InstanceId"].reshape(21, 500, 2)[10]
    assert (instances[:, expected.index(10)] == frame["InstanceId"].reshape(21, 500, 2)[20, 0, 0]).all()


def test_of_three_echoes_a_dual_return_keeps_the_strongest_and_the_last():
    stage = wall(30)
    add_sheet(stage, "/World/Pane", (3, -1, 0), (2, 2), "clear_glass")
    add_sheet(stage, "/World/Post", (8, 1, 0), (2, 2))
    values = across_edge(maxReturns=2, surfaces="dirty", minDetectableReflectance=0)
    simulation = start(stage, values, "cpu")
    for order, expected in (("strongest_first", (3, 8)), ("farthest_first", (30, 3))):
        found = ranges(scan(simulation, return_order=order)).reshape(21, 500, 2)[10]
        np.testing.assert_allclose(found, np.tile(expected, (500, 1)), atol=0.003)


def test_an_edge_behind_clean_glass_still_splits_the_beam():
    stage = edge(0.6)
    add_sheet(stage, "/World/Pane", (3, 0, 0), (2, 2), "clear_glass", rotation=(0, 0, 20))
    found = ranges(scan(start(stage, across_edge(surfaces="clean"), "cpu"))).reshape(21, 500)
    assert ((found[10] > 10.05) & (found[10] < 10.55)).all()


def test_a_retroreflector_blooms_past_its_edge_and_reads_from_101_to_255():
    simulation = start(edge(4, base="aluminum", flags=["retroreflective"]), across_edge(calibrationGain=0.001), "cpu")
    frame = scan(simulation)
    found, intensities = ranges(frame).reshape(21, 500), frame["Intensity"].reshape(21, 500)
    # Shifted by half a step, the firing that misses the sign by 0.05 degrees still reports it.
    beside = scan(simulation, startAzimuthOffsetDeg=0.05)
    np.testing.assert_allclose(ranges(beside).reshape(21, 500)[9], 10, atol=0.003)
    np.testing.assert_allclose(found[:8], 14, atol=0.003)
    assert 1.01 < beside["Intensity"].reshape(21, 500)[9].min() < intensities[20].min() - 0.2
    assert intensities.max() < 2.55


def test_steps_of_any_size_give_the_same_scan():
    whole = scan(start(edge(0.6), across_edge(detectorNoiseVariance=0.2, range_noise_m=0.01), "cpu"))
    simulation = start(edge(0.6), across_edge(detectorNoiseVariance=0.2, range_noise_m=0.01), "cpu")
    (stepped,) = [frame for _ in range(4) for frame in simulation.step(0.025)]
    assert as_bytes(stepped) == as_bytes(whole)


@pytest.mark.parametrize("name", ["velodyne_vlp16", "ouster_os1_64", "hesai_xt32", "livox_mid360", "sick_microscan3"])
def test_an_ideal_preset_puts_every_point_on_a_surface(name):
    depths = preset_scan(edge(0.6), name, ideal=True, elementsCoordsType="CARTESIAN")["Coordinates"][:, 0]
    assert len(depths) > 200 and np.minimum(abs(depths - 10), abs(depths - 10.6)).max() < 1e-4


@pytest.mark.parametrize(
    "changes", [{"point_layout": "ouster"}, {"point_layout": "autoware"}, {"outputMotionCompensationState": True}]
)
def test_a_stamp_at_the_end_is_refused_where_it_would_mislead(changes):
    with pytest.raises(ConfigError, match="cloud_stamp"):
        start(wall(10), flash(), "cpu").update(LIDAR, {"cloud_stamp": "end"} | changes)
