"""The presets, against figures measured on recordings of the real devices. Run with -s to print both.

docs/lidar-realism.md gives the method and credits the recordings.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from pxr import Sdf, UsdShade

import lidar_statistics as statistics
import stages
from lidars import LIDAR, directions
from preset_lidars import add_preset
from wpm_ros import Simulation

PERCENTILES = 1, 5, 25, 50, 75, 95, 99


class Recording(NamedTuple):
    """A recording's scene, as percentiles and a count of steps, and then what the estimators found in it."""

    columns: int
    ranges_m: tuple[float, ...]
    reflectivities: tuple[float, ...]
    steps_m: tuple[float, ...]
    step_percent: float
    noise_mm: tuple[float, ...]
    spread_percent: float
    missed_percent: float
    mid_air_percent: float
    second_percent: float
    least_gap_m: float


# The XT32's two lowest reflectivities were recorded as 0, so they are estimates. Retroreflectors count as 100.
RECORDINGS = {
    "velodyne_vlp16": Recording(
        1800,
        (0.51, 0.62, 0.75, 1.71, 4.71, 8.12, 8.61),
        (1, 1, 7, 33, 72, 100, 100),
        (0.31, 0.36, 0.67, 1.61, 2.74, 5.18, 6.97),
        1.8,
        (12.3, 10.6, 7.3, 5.2),
        *(21.3, 1.15, 14.7, 1.21, 1.45),
    ),
    "hesai_xt32": Recording(
        2000,
        (0.2, 0.22, 0.36, 0.71, 2.29, 7.2, 8.4),
        (0.1, 0.3, 1, 6, 22, 91, 100),
        (0.31, 0.36, 0.92, 1.68, 3.12, 6.05, 7.57),
        2.05,
        (6.2, 3.8, 3.2, 3.1),
        *(6.1, 0.14, 15.6, 3.63, 0.74),
    ),
    "ouster_os1_128": Recording(
        2048,
        (6.17, 6.66, 9.4, 16.11, 29.34, 61.93, 82.72),
        (1, 1, 4, 8, 17, 45, 100),
        (0.3, 0.32, 0.47, 1.13, 4.07, 18.73, 46.01),
        7.31,
        (8.2, 4.7, 3.5, 3.3),
        *(16.7, 0.48, 34.7, 4.7, 0.83),
    ),
}
ROAD_BANDS_M = 5, 10, 15, 20, 30, 45


class Scan(NamedTuple):
    """These are images of [return, ring, column], in which a miss is 0."""

    ranges: np.ndarray
    reflectivities: np.ndarray
    counts: np.ndarray


def scan_images(stage, name, height_m=0.0, **values):
    """Returns a preset's scan, and the elevation of each ring."""
    step_deg = 360 / RECORDINGS[name].columns
    add_preset(stage, name, height_m, rotPatternFiringResDeg=step_deg, includeInvalidPoints=True, **values)
    with Simulation(stage, device="cpu", strict=True) as simulation:
        config = simulation.config(LIDAR)
        (frame,) = simulation.step(0.1)
        counts = np.zeros_like(frame["Intensity"])
        if "ouster" in name:
            simulation.update(LIDAR, {"intensityProcessing": "raw", "intensityScale": config["bitDepthResolution"]})
            simulation.reset()
            counts = simulation.step(0.1)[0]["Intensity"]
    elevations = np.array(config["firingPattern.p001.elevationDeg"])
    shifts = np.rint(np.array(config["firingPattern.p001.azimuthDeg"]) / step_deg).astype(int)

    def image(values):
        rings = values.reshape(-1, len(elevations), config["maxReturns"]).T
        return np.stack([np.roll(rings[:, ring], -shifts[ring], -1) for ring in np.argsort(elevations)], 1)

    scan = Scan(image(frame["Coordinates"][:, 2]), image(np.rint(100 * frame["Intensity"])), image(counts))
    return scan, np.sort(elevations)


def panels(recording, seed):
    """A ring of upright panels, with the recording's spread of ranges, reflectivities and steps."""
    random, stage = np.random.default_rng(seed), stages.new_stage()
    count = 2 * round(recording.columns * recording.step_percent / 200)
    percentiles = 100 * (np.arange(count) + 0.5) / count
    # The even panels draw away from the lidar round the ring, and each odd one stands a step behind its neighbours.
    ranges = np.interp(percentiles, PERCENTILES, recording.ranges_m)
    ranges[1::2] += np.interp(random.permutation(percentiles[::2]), PERCENTILES, recording.steps_m)
    albedos = np.interp(random.permutation(percentiles), PERCENTILES, recording.reflectivities) / 100
    rims = directions(
        (np.arange(count + 1) + random.uniform(-0.3, 0.3, count)[np.arange(count + 1) % count]) * 360 / count, 0
    )
    for index in range(count):
        left, right, up = rims[index], rims[index + 1], np.array([0, 0, 1])
        corners = ranges[index] * np.array([left - up, right - up, right + up, left + up])
        panel = stages.add_mesh(stage, f"/World/Panel{index}", corners, [(0, 1, 2, 3)])
        material = UsdShade.Material.Define(stage, f"/World/Looks/M{index}")
        material.GetPrim().CreateAttribute("wpm:optical:diffuse", Sdf.ValueTypeNames.Float).Set(float(albedos[index]))
        UsdShade.MaterialBindingAPI.Apply(panel).Bind(material)
    return stage


@cache
def among_panels(name):
    """Scans of several rings of panels, one after another in each image."""
    seeds = range(1 if "ouster" in name else 6)
    scans = [scan_images(panels(RECORDINGS[name], seed), name, maxReturns=2)[0] for seed in seeds]
    return Scan(*(np.concatenate(images, axis=2) for images in zip(*scans, strict=True)))


def assert_within_a_factor_of_two(what, simulated, recorded):
    print(f"\n{what}: recorded {recorded}, simulated {np.round(simulated, 2)}")
    assert (np.abs(np.log2(np.divide(simulated, recorded))) <= 1).all(), (what, simulated, recorded)


@pytest.mark.parametrize("name", RECORDINGS)
def test_range_noise_follows_the_signal(name):
    scan = among_panels(name)
    if "ouster" in name:
        noise = statistics.noise_mm(scan.ranges[0], scan.counts[0], (60, 150, 400, 800, 6000))
    else:
        noise = statistics.noise_mm(scan.ranges[0], scan.reflectivities[0], (0, 3, 10, 30, 100))
    assert_within_a_factor_of_two(f"{name} noise", noise, RECORDINGS[name].noise_mm)
    assert noise[0] > 1.5 * noise[-1]


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize(
    "figure", ["step_percent", "spread_percent", "missed_percent", "mid_air_percent", "second_percent", "least_gap_m"]
)
def test_a_figure_is_near_the_recordings(name, figure):
    scan = among_panels(name)
    first, second = scan.ranges
    more = {"spread_percent": [scan.reflectivities[0]], "second_percent": [second], "least_gap_m": [second]}
    simulated = getattr(statistics, figure)(first, *more.get(figure, []))
    assert_within_a_factor_of_two(f"{name} {figure}", simulated, getattr(RECORDINGS[name], figure))


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_road_is_as_bright_and_returns_as_often_as_recorded_ones(name):
    stage, height_m = stages.new_stage(), 2.16
    stages.add_ground(stage, "asphalt")
    scan, elevations = scan_images(stage, name, height_m)
    bands = np.digitize(height_m / np.sin(np.radians(-elevations).clip(1e-6)), ROAD_BANDS_M)
    reflectivities, returned = [], []
    for band in range(1, len(ROAD_BANDS_M)):
        is_hit = scan.ranges[0, bands == band] > 0
        reflectivities.append(np.median(scan.reflectivities[0, bands == band][is_hit]))
        returned.append(100 * is_hit.mean())
    print(f"\n{name} road: reflectivity {reflectivities}, returned {np.round(returned)}")
    # These are the spreads of the recordings of roads, which are from an OS1 Rev 6, an OS1 Rev 7 and an HDL-32E.
    assert all(3 <= value <= 14 for value in reflectivities)
    assert (np.array(returned) >= (96, 97, 93, 58, 20)).all()
    if "ouster" in name:
        assert_within_a_factor_of_two("road reflectivity", reflectivities, (3, 6, 6, 6, 6))
        assert_within_a_factor_of_two("road returns", returned, (97, 98, 95, 92, 70))
        assert returned[-1] < 90
