"""What fog, rain, snow, clouds and wet ground do to a lidar, against published figures and closed forms."""

import math

import numpy as np
import pytest
from pxr import Sdf

import stages
from lidars import LIDAR, as_bytes, flash, ranges, scan, start
from wpm_ros import Simulation
from wpm_ros.sensors.lidar.signal.fog_echo import fog_peak

LABELLED = {"point_layout": "labels", "maxReturns": 1}
NO_FOG_ECHO = {"overlap_m": (999, 1000)}
SKY = flash(np.linspace(-30, 30, 20_000), 0, **LABELLED, nearRangeM=0.1)


def wall(distance_m, **options):
    stage = stages.new_stage()
    stages.add_sheet(stage, "/World/Wall", (distance_m, 0, 0), **options)
    return stage


def add_cloud(stage, position, kind, visibility_m, shape, size):
    prim = stages.add_xform(stage, f"/World/{kind}", position)
    prim.CreateAttribute("wpm:cloud:kind", Sdf.ValueTypeNames.Token).Set(kind)
    prim.CreateAttribute("wpm:cloud:shape", Sdf.ValueTypeNames.Token).Set(shape)
    prim.CreateAttribute("wpm:cloud:visibility_m", Sdf.ValueTypeNames.Double).Set(visibility_m)
    prim.CreateAttribute("wpm:cloud:size", Sdf.ValueTypeNames.Double3).Set(size)


def in_weather(simulation, **weather):
    simulation.update("weather", weather)
    return scan(simulation)


def causes(simulation, frame):
    names = simulation.labels()["instance"]
    return np.array([names[number] for number in frame["InstanceId"].tolist()])


def reflectivity(frame):
    return frame["Intensity"]


def test_clear_weather_gives_the_bytes_of_none_also_after_a_storm(device):
    values = flash(np.linspace(-30, 30, 64), detectorNoiseVariance=1)
    plain, stormy = start(wall(10), values, device), start(wall(10), values, device)
    assert as_bytes(in_weather(stormy, visibility_m=30, snow_mm_h=5)) != as_bytes(scan(plain))
    cleared = in_weather(stormy, visibility_m=1e5, snow_mm_h=0, air_temperature_c=35, wind=(3, 0, 0))
    assert as_bytes(cleared) == as_bytes(scan(plain))


@pytest.mark.parametrize("mode", ["waveform", "directDetector", "directMaterial"])
def test_a_surface_dims_both_ways(device, mode):
    simulation = start(wall(20), flash(returnProcessingMode=mode, waveLengthNm=905, **NO_FOG_ECHO), device)
    clear = reflectivity(scan(simulation))
    assert reflectivity(in_weather(simulation, rain_mm_h=25)) / clear == pytest.approx(math.exp(-40 * 2.77e-3), 1e-3)
    foggy = in_weather(simulation, rain_mm_h=0, visibility_m=100)
    assert reflectivity(foggy) / clear == pytest.approx(0.05**0.4, 1e-3)


def test_a_target_just_seen_at_100_m_is_lost_at_the_published_ranges(device):
    simulation = start(wall(100), flash(**NO_FOG_ECHO, farRangeM=200), device)
    (seen,) = reflectivity(scan(simulation))
    simulation.update(LIDAR, {"minDetectableReflectance": float(seen), "minDetectableReflectanceRangeM": 100})
    simulation.update(LIDAR, {"peakSumThresholdScale": 1, "focusDistM": 1e6})
    for visibility_m, reach_m in ((200, 48.4), (100, 35.0), (50, 23.9)):
        found = []
        for distance_m in (reach_m - 0.15, reach_m + 0.15):
            simulation.set_pose("/World/Wall", (distance_m, 0, 0), simulation.pose("/World/Wall")[1], teleport=True)
            found.append(len(ranges(in_weather(simulation, visibility_m=visibility_m))))
        assert found == [1, 0], visibility_m


def test_the_fog_echo_peaks_as_in_hahners_table():
    peak = fog_peak(0.06, 20e-9, (0.9, 1.0))
    assert peak.integral_s_per_m2 == pytest.approx(3.82e-9, 0.01)
    assert peak.range_m + 3.0 == pytest.approx(4.6, abs=0.1)


@pytest.mark.parametrize("detector", [{}, {"detector": "snr"}])
def test_fog_outshines_a_far_wall_and_not_a_near_one(device, detector):
    values = flash(np.linspace(-1, 1, 5000), **LABELLED, **detector, overlap_m=(0.9, 1), pulseTimeNs=20, nearRangeM=0.1)
    simulation = start(wall(30), values | {"bitDepthResolution": 1e15, "focusDistM": 1e6, "pixelPitch": 1e4}, device)
    foggy = in_weather(simulation, visibility_m=math.log(20) / 0.06)
    assert set(causes(simulation, foggy)) == {"weather:fog"}
    assert np.median(ranges(foggy)) == pytest.approx(1.6, abs=0.1)
    # The signal over that of a white wall at 1 m is pi * backscatter * c / 2 * the table's integral.
    signal = np.median(reflectivity(foggy) / ranges(foggy) ** 2)
    assert signal == pytest.approx(math.pi * 0.06 / 18 * 1.5e8 * 3.82e-9, 0.3 if detector else 0.02)
    simulation.set_pose("/World/Wall", (3, 0, 0), simulation.pose("/World/Wall")[1], teleport=True)
    assert set(causes(simulation, scan(simulation))) == {"/World/Wall"}


@pytest.mark.parametrize(("cause", "rate", "chance"), [("rain", 25, 0.0042), ("snow", 2.5, 0.0157 * 2.5)])
def test_false_points_come_at_linnhoffs_rates_and_ranges(device, cause, rate, chance):
    simulation = start(wall(-5), SKY | {"minDetectableReflectance": 1e-4}, device)
    frames = [in_weather(simulation, **{f"{cause}_mm_h": rate}) for _ in range(10)]
    found_m = np.concatenate([ranges(frame) for frame in frames])
    expected = chance * 200_000
    assert len(found_m) == pytest.approx(expected, abs=3.5 * math.sqrt(expected))
    assert np.log(found_m).mean() == pytest.approx(1.362, abs=0.08)
    assert np.log(found_m).std() == pytest.approx(0.784, abs=0.07)
    assert set(causes(simulation, frames[0])) == {f"weather:{cause}"}
    assert {simulation.labels()["class"][number] for number in frames[0]["ClassId"].tolist()} == {f"weather:{cause}"}


@pytest.mark.parametrize("most", [1, 2])
@pytest.mark.parametrize(
    "detector",
    [{}, {"pulseTimeNs": 6}, {"minDistBetweenReturnsM": 3}, {"sparseTofBinCapacity": 12}, {"bitDepthResolution": 2}],
    ids=["usual", "long pulse", "far apart", "few bins", "saturated"],
)
def test_few_returns_are_the_strongest_of_those_that_the_histogram_finds(device, most, detector):
    def slots(most):
        values = flash(np.linspace(-30, 30, 2000), 0, maxReturns=most, returnProcessingMode="waveform", nearRangeM=0.1)
        values |= {"detectorNoiseVariance": 1, "includeInvalidPoints": True, "point_layout": "labels"}
        frame = in_weather(start(wall(12), values | detector, device), visibility_m=30, snow_mm_h=20)
        return [column.reshape(-1, most) for column in (ranges(frame), reflectivity(frame), frame["InstanceId"])]

    few, three = slots(most), slots(3)
    assert np.count_nonzero(three[0][:, 2]) > 200 or detector, "fog, a flake and the wall"
    np.testing.assert_allclose(few[0], three[0][:, :most], atol=1e-4)
    np.testing.assert_allclose(few[1], three[1][:, :most], rtol=1e-3)
    assert (few[2] == three[2][:, :most]).mean() > 0.999


def test_no_flake_is_seen_behind_a_wall(device):
    simulation = start(wall(3), SKY | {"maxReturns": 2}, device)
    frame = in_weather(simulation, snow_mm_h=10)
    is_flake = causes(simulation, frame) == "weather:snow"
    assert is_flake.sum() > 100
    assert (ranges(frame)[is_flake] * np.cos(np.radians(frame["Coordinates"][is_flake, 0])) < 3).all()


@pytest.mark.parametrize(("shape", "chord_m"), [("box", 4.0), ("ellipsoid", 4 * math.sqrt(0.75))])
def test_a_cloud_dims_along_its_chord_echoes_from_inside_and_moves(device, shape, chord_m):
    stage = wall(20)
    add_cloud(stage, (10, 0.5, 0), "steam", 8.0, shape, (4, 2, 2))
    simulation = start(
        stage, flash(**LABELLED | {"maxReturns": 2}, overlap_m=(0.9, 1), minDistBetweenReturnsM=0.1), device
    )
    behind = scan(simulation)
    by_cause = {cause: row for row, cause in enumerate(causes(simulation, behind))}
    assert abs(ranges(behind)[by_cause["weather:steam"]] - 10) < chord_m / 2
    simulation.set_pose("/World/steam", (10, 5, 0), (0, 0, 0, 1), teleport=True)
    (beside,) = reflectivity(scan(simulation))
    assert reflectivity(behind)[by_cause["/World/Wall"]] / beside == pytest.approx(0.05 ** (2 * chord_m / 8), 1e-3)


def test_wet_ground_darkens_toward_grazing_and_mirrors_a_wall(device):
    stage = wall(16)
    stages.add_box(stage, "/World/Ground", (0, 0, -21), 40)
    sensitive = {"minDetectableReflectance": 1e-4, "maxReturns": 2, "nearRangeM": 0.1}
    simulation = start(stage, flash(0, [-90, -30, -10, -5], **LABELLED | sensitive), device)
    dry, wet = scan(simulation), in_weather(simulation, ground_wetness=1)
    is_ghost = causes(simulation, wet) == "weather:reflection"
    # The published shares are for a reflectance of 0.1. Brighter ground gets more of its trapped light out.
    trapped = (1 - 0.47 * 0.1) / (1 - 0.47 * reflectivity(dry)[0])
    shares = reflectivity(wet)[~is_ghost] / reflectivity(dry) / trapped
    assert shares == pytest.approx([0.57, 0.53, 0.25, 0.10], abs=0.01)
    assert ranges(wet)[is_ghost] == pytest.approx(16 / np.cos(np.radians([10, 5])), abs=0.01)


def test_a_scan_keeps_the_weather_of_its_start(device):
    simulation: Simulation = start(wall(20), flash(**NO_FOG_ECHO), device)
    clear = reflectivity(scan(simulation))
    simulation.step(0.05)
    simulation.update("weather", {"visibility_m": 100})
    begun, later = simulation.step(0.15)
    assert reflectivity(begun) == clear
    assert reflectivity(later) / clear == pytest.approx(0.05**0.4, 1e-3)
