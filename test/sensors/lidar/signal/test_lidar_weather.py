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


STORM = {"visibility_m": 30, "snow_mm_h": 20, "ground_wetness": 1}
STREET = flash(np.linspace(-30, 30, 2000), np.tile(np.linspace(-20, 5, 50), 40), **LABELLED) | {
    "returnProcessingMode": "waveform",
    "nearRangeM": 0.1,
    "minDetectableReflectance": 0,
    "detectorNoiseVariance": 1,
    "includeInvalidPoints": True,
}


def street(**wall_options):
    stage = wall(16, **wall_options)
    stages.add_box(stage, "/World/Ground", (0, 0, -21), 40)
    return stage


def assert_same_returns(frame, expected):
    assert np.count_nonzero(expected["Flags"]) > 1000
    np.testing.assert_allclose(ranges(frame), ranges(expected), atol=1e-4)
    np.testing.assert_allclose(reflectivity(frame), reflectivity(expected), rtol=1e-3)
    # Of two merged echoes that are nearly as strong, either may give the label.
    assert (frame["InstanceId"] == expected["InstanceId"]).mean() > 0.995


@pytest.mark.parametrize("most", [1, 2, 4])
@pytest.mark.parametrize(
    "detector",
    [
        {},
        {"pulseTimeNs": 6},
        {"minDistBetweenReturnsM": 3},
        {"sparseTofBinCapacity": 16},
        {"bitDepthResolution": 2},
        {"range_noise_m": 0.3, "nearRangeM": 2.5, "farRangeM": 16.5},
        {"rayType": "gaussianBeam"},
        {"rayType": "gaussianBeam", "beamDivergenceHorDeg": 0.5, "beamDivergenceVerDeg": 0.5},
    ],
    ids=["usual", "long pulse", "far apart", "few bins", "saturated", "noisy", "beam", "wide beam"],
)
def test_the_short_cuts_give_the_histograms_returns(device, most, detector):
    values = STREET | detector | {"maxReturns": most}
    # Any floor for a bin rules the short cuts out.
    by_histogram = in_weather(start(street(), values | {"peakPhotonThreshold": 1e-30}, device), **STORM)
    assert_same_returns(in_weather(start(street(), values, device), **STORM), by_histogram)


@pytest.mark.parametrize("most", [1, 2, 3])
@pytest.mark.parametrize("order", ["strongest_first", "nearest_first", "farthest_first"])
def test_the_snr_detectors_short_cut_gives_the_same_returns(device, monkeypatch, most, order):
    values = STREET | {"maxReturns": most, "detector": "snr", "return_order": order, "daylight_counts": 500}
    frame = in_weather(start(street(), values, device), **STORM)
    monkeypatch.setattr("wpm_ros.sensors.lidar.signal.echoes_apart.receive_apart", None)
    assert_same_returns(frame, in_weather(start(street(), values, device), **STORM))


def test_two_returns_are_the_strongest_two_of_three(device):
    def all_ranges(most):
        simulation = start(wall(12), STREET | {"maxReturns": most}, device)
        return ranges(in_weather(simulation, visibility_m=30, snow_mm_h=20)).reshape(-1, most)

    two, three = all_ranges(2), all_ranges(3)
    assert np.count_nonzero(three[:, 2]) > 200, "fog, a flake and the wall"
    np.testing.assert_allclose(two, three[:, :2], atol=1e-4)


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


def ghosts(stage, values, device, **weather):
    """The ranges and reflectivities of what rays at 5 degrees below level see in wet ground."""
    simulation = start(stage, flash(0, -5, **LABELLED | NO_FOG_ECHO | {"maxReturns": 2}) | values, device)
    frame = in_weather(simulation, ground_wetness=1, **weather)
    is_ghost = causes(simulation, frame) == "weather:reflection"
    return ranges(frame)[is_ghost], reflectivity(frame)[is_ghost]


def test_a_beam_is_mirrored_as_brightly_as_a_thin_ray(device):
    thin, beam = (
        ghosts(street(), {"minDetectableReflectance": 1e-4, "rayType": kind}, device)
        for kind in ("idealized", "gaussianBeam")
    )
    assert len(thin[0]) == 1
    np.testing.assert_allclose(beam, thin, rtol=0.01)


@pytest.mark.parametrize("visibility_m", [1e5, 100])
def test_a_reflection_is_found_down_to_the_detectors_threshold(device, visibility_m):
    """A mirrored ray goes only as far as it could be seen, which must not be cut short."""

    def seen_with(threshold):
        values = {
            "minDetectableReflectance": threshold,
            "minDetectableReflectanceRangeM": 16 / math.cos(math.radians(5)),
        }
        return ghosts(street(), values, device, visibility_m=visibility_m)[1]

    (apparent,) = seen_with(1e-6).tolist()
    assert len(seen_with(0.98 * apparent)) == 1
    assert len(seen_with(1.02 * apparent)) == 0


def test_wet_ground_mirrors_a_retroreflector_where_a_white_wall_would_be_lost(device):
    dull = {"minDetectableReflectance": 1, "minDetectableReflectanceRangeM": 5}
    assert len(ghosts(street(), dull, device)[0]) == 0
    assert ghosts(street(base="aluminum", flags=["retroreflective"]), dull, device)[0] == pytest.approx(
        [16 / math.cos(math.radians(5))], abs=0.01
    )


def test_wet_ground_mirrors_a_bright_object_while_it_is_spawned(device):
    stage = stages.new_stage()
    stages.add_box(stage, "/World/Ground", (0, 0, -21), 40, "asphalt")
    values = LABELLED | {"maxReturns": 2, "minDetectableReflectance": 0.2, "minDetectableReflectanceRangeM": 16}
    simulation = start(stage, flash(0, -5, **values), device)
    assert "weather:reflection" not in causes(simulation, in_weather(simulation, ground_wetness=1))
    simulation.spawn("drift", "box", (16.5, 0, -1), size=(1, 2, 2), material="snow")
    simulation.step(0.1)
    assert "weather:reflection" in causes(simulation, scan(simulation))


def test_a_box_cloud_dims_a_ray_through_its_far_corner(device):
    stage = wall(20)
    add_cloud(stage, (10, 3.9, 3.9), "dust", 8.0, "box", (8, 8, 8))
    values = flash(**LABELLED, **NO_FOG_ECHO)
    dimmed, clear = (reflectivity(scan(start(each, values, device))) for each in (stage, wall(20)))
    assert dimmed / clear == pytest.approx(0.05**2, 1e-3)


def test_a_cloud_dims_the_fog_inside_it_and_the_cloud_behind_it(device):
    def strengths(*clouds):
        stage = wall(1000)
        for cloud in clouds:
            add_cloud(stage, *cloud)
        values = flash(**LABELLED | {"maxReturns": 3}, minDetectableReflectance=0, nearRangeM=0.1)
        simulation = start(stage, values, device)
        frame = in_weather(simulation, visibility_m=100)
        return dict(zip(causes(simulation, frame), reflectivity(frame), strict=True))

    steam, dust = ((20, 0, 0), "steam", 2.0, "box", (2, 2, 2)), ((0, 0, 0), "dust", 10.0, "box", (2, 2, 2))
    alone, behind = strengths(steam), strengths(steam, dust)
    for cause in ("weather:fog", "weather:steam"):
        assert behind[cause] / alone[cause] == pytest.approx(0.05 ** (2 * 1 / 10), 1e-3)


def test_a_scan_keeps_the_weather_of_its_start(device):
    simulation: Simulation = start(wall(20), flash(**NO_FOG_ECHO), device)
    clear = reflectivity(scan(simulation))
    simulation.step(0.05)
    simulation.update("weather", {"visibility_m": 100})
    begun, later = simulation.step(0.15)
    assert reflectivity(begun) == clear
    assert reflectivity(later) / clear == pytest.approx(0.05**0.4, 1e-3)
