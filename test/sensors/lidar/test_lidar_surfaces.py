"""What the presets see of glass, water, mirrors and rough ground."""

import numpy as np
import pytest
from pxr import Sdf, UsdShade

from lidars import flash, scan, start
from preset_lidars import preset_scan
from stages import add_ground, add_sheet, new_stage

CARTESIAN = {"elementsCoordsType": "CARTESIAN"}


def pane(base="clear_glass", distance_m=2, **options):
    stage = new_stage()
    return stage, add_sheet(stage, "/World/Pane", (distance_m, 0, 0), (10, 10), base, **options)


def angles_deg(points):
    return np.degrees(np.arctan2(np.hypot(points[:, 1], points[:, 2]), points[:, 0]))


@pytest.mark.parametrize("ideal", [False, True])
def test_a_safety_scanner_sees_the_wall_behind_a_clean_pane(ideal):
    stage, _ = pane()
    add_sheet(stage, "/World/Wall", (6, 0, 0), (25, 10))
    points = preset_scan(stage, "sick_microscan3", ideal=ideal, **CARTESIAN)["Coordinates"]
    on_pane = points[:, 0] < 2.1
    # Rays are 0.1 degrees apart, and return within 0.75 of the normal. A real beam reaches 0.05 farther.
    assert on_pane.sum() == (15 if ideal else 17)
    assert angles_deg(points[on_pane]).max() == pytest.approx(0.7 if ideal else 0.8, abs=0.01)
    assert np.count_nonzero((abs(points[:, 0] - 6) < 0.1) & (angles_deg(points) < 45)) > 880


@pytest.mark.parametrize("preset", ["sick_microscan3", "hesai_xt32"])
@pytest.mark.parametrize(
    "labels",
    [
        *({"base": base} for base in ("clear_glass", "plexiglass", "one_way_mirror", "mirror", "water", "salt_water")),
        {"base": "plastic", "flags": ["visually_transparent"]},
    ],
    ids=lambda labels: labels["base"],
)
def test_a_clean_mirror_like_surface_returns_only_near_its_normal(preset, labels):
    points = preset_scan(pane(distance_m=0.5, **labels)[0], preset, **CARTESIAN)["Coordinates"]
    assert len(points) > 5 and angles_deg(points).max() < 1


@pytest.mark.parametrize("choice", ["every pane", "one pane"])
def test_dirty_glass_returns_over_its_face(choice):
    stage, glass = pane()
    if choice == "one pane":
        material = UsdShade.MaterialBindingAPI(glass).ComputeBoundMaterial()[0].GetPrim()
        material.CreateAttribute("wpm:optical:diffuse", Sdf.ValueTypeNames.Float).Set(0.02)
    surfaces = "dirty" if choice == "every pane" else "clean"
    points = preset_scan(stage, "sick_microscan3", surfaces=surfaces, **CARTESIAN)["Coordinates"]
    assert np.count_nonzero(angles_deg(points) < 60.05) == 1201


def test_calm_water_is_dark_where_a_road_is_seen():
    counts = {}
    for base in ("water", "asphalt"):
        stage = new_stage()
        add_ground(stage, base)
        counts[base] = len(preset_scan(stage, "ouster_os1_64", 2)["Intensity"])
    assert counts["water"] == 0 and counts["asphalt"] > 25 * 1024


@pytest.mark.parametrize(
    ("surfaces", "base", "albedo", "flatness"),
    [
        ("lambertian", "asphalt", 0.06, 0),
        ("clean", "asphalt", 0.06, 1),
        ("dirty", "concrete", 0.3, 0.5),
        ("clean", "calibration_lambertian", 0.15, 0),
    ],
)
def test_a_rough_surface_darkens_less_than_the_cosine(surfaces, base, albedo, flatness):
    stage, angles = new_stage(), np.array([0, 45, 80])
    add_sheet(stage, "/World/Wall", (2, 0, 0), base=base)
    frame = scan(start(stage, flash(angles, surfaces=surfaces), "cpu"))
    cosines = np.cos(np.radians(angles))
    np.testing.assert_allclose(frame["Intensity"], albedo * (cosines + flatness * (1 - cosines)), rtol=1e-4)
