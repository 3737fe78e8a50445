"""What a lidar measures in scenes that use USD's harder features."""

import numpy as np
import pytest
from pxr import Gf, UsdSkel

from characters import CHARACTER
from flattening import flatten, ops, stage_of
from lidars import add_lidar, directions, flash, ranges, scan, start
from stages import add_sheet, add_xform, new_stage, place
from wpm_ros import Simulation

DENSE = {"includeInvalidPoints": True, "maxReturns": 1, "returnProcessingMode": "directMaterial"}
AZIMUTHS, ELEVATIONS = (grid.ravel() for grid in np.meshgrid(np.linspace(-30, 30, 90), np.linspace(-20, 20, 60)))
GRID = flash(AZIMUTHS, ELEVATIONS, **DENSE, directMaterialIntensityThreshold=0)


def cast(triangles, origin, aims):
    """Returns each ray's range (infinite for a miss), and whether it passes too near an edge to be judged."""
    spokes, edges = origin - triangles[:, 0], triangles[:, 1:] - triangles[:, :1]
    normals, lifted = np.cross(edges[:, 0], edges[:, 1]), np.cross(spokes, aims[:, None])
    facing = -aims @ normals.T
    u, v = (lifted * edges[:, 1]).sum(2) / facing, -(lifted * edges[:, 0]).sum(2) / facing
    distances, margins = (spokes * normals).sum(1) / facing, np.minimum(np.minimum(u, v), 1 - u - v)
    return np.where((margins >= 0) & (distances > 0), distances, np.inf).min(1), (np.abs(margins) < 2e-3).any(1)


def assert_sees(frame, triangles, origin, tolerance_m=1e-3):
    expected, is_close = cast(triangles, np.array(origin), directions(AZIMUTHS, ELEVATIONS))
    measured = np.where(frame["Flags"] & 0x40, ranges(frame), np.inf)
    assert np.isfinite(expected[~is_close]).sum() > 50
    np.testing.assert_allclose(measured[~is_close], expected[~is_close], rtol=0, atol=tolerance_m)


def test_a_deforming_mesh_is_seen_at_each_rays_time(device):
    stage = new_stage()
    points = add_sheet(stage, "/World/Wall", (0, 0, 0)).GetAttribute("points")
    corners = np.array(points.Get())
    for seconds, x in ((0, 5), (0.15, 8), (1, 8)):
        points.Set(corners + np.float32([x, 0, 0]), seconds)
    times = np.arange(10) * 0.01
    simulation = start(stage, flash(0, 0, np.rint(times * 1e9)), device)
    for start_s in (0, 0.1):
        assert ranges(scan(simulation)) == pytest.approx(np.minimum(5 + 20 * (start_s + times), 8), abs=1e-3)


def test_visibility_changes_within_a_scan(device):
    stage = new_stage()
    add_sheet(stage, "/World/Far", (9, 0, 0))
    visibility = add_sheet(stage, "/World/Near", (4, 0, 0)).GetAttribute("visibility")
    for seconds, state in ((0, "invisible"), (0.025, "inherited"), (0.065, "invisible")):
        visibility.Set(state, seconds)
    frame = scan(start(stage, flash(0, 0, np.arange(10) * 10**7), device))
    assert ranges(frame) == pytest.approx([9, 9, 9, 4, 4, 4, 4, 9, 9, 9], abs=1e-3)


def test_instanced_characters_are_seen_in_their_poses(device):
    baked, origin = stage_of(CHARACTER.replace("SHARED", "false")), (-3, 0.4, 0.8)
    baked.SetEndTimeCode(2)
    UsdSkel.BakeSkinning(baked.Traverse(), Gf.Interval(0, 2))
    simulation = start(stage_of(CHARACTER.replace("SHARED", "true")), GRID, device, position=origin)
    frames = simulation.step(2.1)
    for seconds in (0, 2):
        assert_sees(frames[seconds * 10], flatten(baked, seconds), origin)


def test_mirrored_and_sheared_instances(device):
    matrices = [
        ((-1, 0.5, 0, 0), (0.4, 1, 0, 0), (0.3, 0, 1, 0), (1, 1, -1, 1)),
        ((1, 0, 0, 0), (0.7, -2, 0.2, 0), (0, 0.5, 0.5, 0), (0, -1, -1, 1)),
    ]
    body = "".join(
        f'def Xform "I{index}" (instanceable = true; references = </Shape>) {{{ops(transform=matrix)}}}\n'
        for index, matrix in enumerate(matrices)
    )
    stage = stage_of(f'class "Shape" {{\ndef Mesh "M" {{WEDGE {ops(rotateZ=70)} }}\n}}\n{body}')
    expected = flatten(stage, 0)
    assert_sees(scan(start(stage, GRID, device, position=(-4, 0, 0))), expected, (-4, 0, 0))


@pytest.mark.parametrize("scale", [(0, 1, 1), (1e-5, 3, 3)])
def test_a_turned_mesh_that_its_parent_squashes_flat_has_no_holes(device, scale):
    child = f'def Mesh "M" {{WEDGE {ops(rotateXYZ=(10, 20, 30))} }}'
    stage = stage_of(f'def Xform "X" {{ {ops(rotateZ=20, scale=scale)} {child}\n}}')
    expected = flatten(stage, 0)
    assert_sees(scan(start(stage, GRID, device, position=(-6, 0.2, 0.3))), expected, (-6, 0.2, 0.3))


@pytest.mark.parametrize("in_vertices", [False, True])
def test_ranges_hold_5000_km_from_the_origin(device, in_vertices):
    stage, site = new_stage(), np.array([3e6, 4e6, 100])
    if in_vertices:
        points = add_sheet(stage, "/World/Wall", (0, 0, 0)).GetAttribute("points")
        points.Set((np.array(points.Get()) + site + (20, 0, 0)).astype(np.float32))
    else:
        add_xform(stage, "/World/Site", site)
        add_sheet(stage, "/World/Site/Wall", (20, 0, 0))
    times = np.linspace(0, 0.09, len(AZIMUTHS))
    lidar = add_lidar(stage, flash(AZIMUTHS, ELEVATIONS, np.rint(times * 1e9), **DENSE))
    place(lidar, {0: site + np.array([0.1234, 0, 0]), 1: site + np.array([10.1234, 0, 0])}, (90, 0, -90))
    expected = (20 - 0.1234 - 10 * times) / directions(AZIMUTHS, ELEVATIONS)[:, 0]
    np.testing.assert_allclose(ranges(scan(Simulation(stage, device=device))), expected, rtol=0, atol=1e-3)


def test_ranges_hold_5000_km_away_at_an_epoch_sized_time(device):
    """The wall is animated and the lidar is posed from outside; they close at 15 m/s."""
    stage, site, epoch_s = new_stage(), np.array([3e6, 4e6, 100]), 1_800_000_000
    add_sheet(stage, "/World/Wall", {epoch_s: site + np.array([20, 0, 0]), epoch_s + 1: site + np.array([15, 0, 0])})
    add_xform(stage, "/World/Robot")
    times = np.linspace(0, 0.09, len(AZIMUTHS))
    values = flash(AZIMUTHS, ELEVATIONS, np.rint(times * 1e9), **DENSE)
    simulation = start(stage, values, device, path="/World/Robot/Lidar")
    simulation.reset(time=epoch_s)
    simulation.set_pose("/World/Robot", site, (0, 0, 0, 1), teleport=True)
    simulation.set_pose("/World/Robot", site + np.array([1, 0, 0]), (0, 0, 0, 1))
    frame = scan(simulation)
    assert frame.start_ns == epoch_s * 10**9
    expected = (20 - 15 * times) / directions(AZIMUTHS, ELEVATIONS)[:, 0]
    np.testing.assert_allclose(ranges(frame), expected, rtol=0, atol=1e-3)
