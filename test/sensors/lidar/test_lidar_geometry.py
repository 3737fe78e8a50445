"""Where a lidar's points are, against closed forms."""

import numpy as np
import pytest
from pxr import UsdGeom

from lidars import LIDAR, QUIET, add_lidar, directions, flash, ranges, rows, scan, spinner, start
from stages import add_box, add_ground, add_product, add_sheet, add_xform, new_stage
from wpm_ros import Simulation

MODES = ["waveform", "directDetector", "directMaterial"]
ROOM = np.array([7.0, 5.0, 3.0])
"""Half the size of a box around the origin."""


def room():
    stage = new_stage()
    add_box(stage, "/World/Room", (0, 0, 0), 2 * ROOM)
    return stage


def room_ranges(origins, aims):
    with np.errstate(divide="ignore"):
        return ((np.copysign(ROOM, aims) - origins) / aims).min(-1)


def yawed(vectors, angles):
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.stack([x * np.cos(angles) - y * np.sin(angles), x * np.sin(angles) + y * np.cos(angles), z], -1)


@pytest.mark.parametrize("mode", MODES)
def test_ranges_in_a_box(device, mode):
    elevations = np.linspace(-80, 80, 9)
    frame = scan(start(room(), spinner(elevations, returnProcessingMode=mode), device, position=(1, -2, 0.5)))
    aims = directions(np.repeat(np.linspace(0, 360, 360), 9), np.tile(elevations, 360))
    np.testing.assert_allclose(ranges(frame), room_ranges((1, -2, 0.5), aims), rtol=0, atol=1e-4)
    np.testing.assert_allclose(directions(*frame["Coordinates"].T[:2]), aims, atol=1e-6)
    assert np.abs(frame["Coordinates"][:, 0]).max() <= 180
    assert frame["TimeOffsetNs"].tolist() == np.repeat(np.rint(np.arange(360) * 1e8 / 360), 9).tolist()


def test_ranges_at_grazing_angles(device):
    stage, elevations = new_stage(), -np.geomspace(0.6, 30, 50)
    add_ground(stage, size=10_000)
    frame = scan(start(stage, flash(33, elevations, minDetectableReflectance=0), device, position=(0, 0, 2)))
    np.testing.assert_allclose(ranges(frame), 2 / np.sin(np.radians(-elevations)), rtol=0, atol=1e-3)


def driving(values, device):
    """At 10 m/s on a circle of 10 m, which a single chord would miss by 12 mm."""
    stage = room()
    add_xform(stage, "/World/Centre", (0, 10, 0), {0: (0, 0, 0), 1: (0, 0, np.degrees(1))})
    add_lidar(stage, values, "/World/Centre/Lidar", position=(0, -10, 0))
    return Simulation(stage, device=device)


def driven_pose(seconds):
    return yawed(np.broadcast_to([0.0, -10, 0], (*np.shape(seconds), 3)), seconds) + np.array([0, 10, 0]), seconds


@pytest.mark.parametrize("compensated", [False, True])
@pytest.mark.parametrize("frame_of_reference", ["SENSOR", "WORLD", "CUSTOM"])
def test_frames_and_compensation_of_a_turning_sensor(device, frame_of_reference, compensated):
    simulation = driving(spinner([-10, 15], elementsCoordsType="CARTESIAN"), device)
    simulation.step(0.1)
    shift = (1, 2, 3, np.pi / 2, 0, np.pi / 2)
    settings = {"outputFrameOfReference": frame_of_reference, "outputMotionCompensationState": compensated}
    frame = scan(simulation, customFrameOfReferenceTrafo=shift, **settings)

    positions, yaws = driven_pose(0.1 + frame["TimeOffsetNs"] * 1e-9)
    first_position, first_yaw = driven_pose(np.array(0.1))
    aims = directions(np.repeat(np.linspace(0, 360, 360), 2), np.tile([-10, 15], 360))
    points = aims * room_ranges(positions, yawed(aims, yaws))[:, None]
    if compensated:
        points = yawed(yawed(points, yaws) + positions - first_position, -first_yaw)
    expected = {
        "SENSOR": points,
        "WORLD": yawed(points, first_yaw) + first_position,
        "CUSTOM": points[:, [2, 0, 1]] + (1, 2, 3),
    }
    np.testing.assert_allclose(frame["Coordinates"], expected[frame_of_reference], rtol=0, atol=5e-4)
    np.testing.assert_allclose(frame.params["frameStartPosM"], first_position, atol=1e-4)
    np.testing.assert_allclose(frame.params["frameEndOrientation"], (0, 0, np.sin(0.1), np.cos(0.1)), atol=1e-5)

    simulation.reset(time=0.1)
    azimuths, elevations, distances = scan(simulation, elementsCoordsType="SPHERICAL")["Coordinates"].T
    np.testing.assert_allclose(directions(azimuths, elevations) * distances[:, None], frame["Coordinates"], atol=1e-4)


@pytest.mark.parametrize("source", ["animation", "set_pose"])
def test_each_ray_meets_a_moving_wall_at_its_firing_time(device, source):
    stage, times_ns = new_stage(), np.arange(100) * 1_000_000
    add_sheet(stage, "/World/Wall", {0: (10, 0, 0), 1: (40, 0, 0)} if source == "animation" else (10, 0, 0))
    simulation = start(stage, flash(0, 0, times_ns), device)
    for step in range(2):
        if source == "set_pose":
            simulation.set_pose("/World/Wall", (13 + 3 * step, 0, 0), (0, 0, 0, 1))
        np.testing.assert_allclose(ranges(scan(simulation)), 10 + 3 * step + 30e-9 * times_ns, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("up_axis", "unit_m"), [("Y", 0.01), ("Z", 0.001), ("Y", 1)])
def test_output_is_metres_and_z_up_on_any_stage(device, up_axis, unit_m):
    stage = new_stage()
    UsdGeom.SetStageUpAxis(stage, up_axis)
    UsdGeom.SetStageMetersPerUnit(stage, unit_m)
    to_stage = np.eye(3) if up_axis == "Z" else np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    add_box(stage, "/World/Room", (0, 0, 0), np.abs(to_stage @ ROOM) * 2 / unit_m)
    add_box(stage, "/World/Mount", to_stage @ (1, 2, -1) / unit_m, 1e-3)
    values = flash([0, 90, 0], [0, 0, 90], elementsCoordsType="CARTESIAN", outputFrameOfReference="WORLD")
    values["ignore_prims"] = ["/World/Mount"]
    add_lidar(stage, values, "/World/Mount/Lidar", rotation=(90, 0, -90) if up_axis == "Z" else (0, -90, 0))
    frame = scan(Simulation(stage, device=device))
    np.testing.assert_allclose(frame["Coordinates"], [(7, 2, -1), (1, 5, -1), (1, 2, 3)], atol=1e-4)


def test_far_from_the_origin_and_at_an_epoch_time(device):
    stage, far = new_stage(), np.array([5e6 + 0.123, -4e6 + 0.456, 300.789])
    add_box(stage, "/World/Room", far, 2 * ROOM)
    simulation = start(stage, spinner([-20, 20]), device, position=far)
    simulation.reset(time=1_800_000_000)
    simulation.set_pose(LIDAR, far + np.array([1, 0, 0]), (0.5, -0.5, -0.5, 0.5))
    frame = scan(simulation)
    origins = np.outer(frame["TimeOffsetNs"] * 1e-8, (1, 0, 0))
    np.testing.assert_allclose(ranges(frame), room_ranges(origins, directions(*frame["Coordinates"].T[:2])), atol=2e-4)
    assert (frame.start_ns, frame.index, len(origins)) == (1_800_000_000 * 10**9, 18_000_000_000, 720)


def test_the_range_window_is_inclusive_and_near_things_block(device):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (8, 0, 0))
    add_sheet(stage, "/World/Smudge", (0.25, 0, 0), (0.02, 0.02))
    simulation = start(stage, flash([0, 60]), device)
    assert ranges(scan(simulation)) == pytest.approx([16])
    assert ranges(scan(simulation, nearRangeM=0.25)) == pytest.approx([0.25, 16])
    assert ranges(scan(simulation, nearRangeM=0, farRangeM=0.25)) == pytest.approx([0.25])
    assert ranges(scan(simulation, farRangeM=15.9, ignore_prims=["/World/Smudge"])) == pytest.approx([8])


def test_a_housing_is_hidden_from_its_own_sensor_only(device):
    stage = room()
    add_box(stage, "/World/Housing/Shell", (0, 0, 0), 1)
    add_lidar(stage, flash(ignore_prims=["/World/Housing"]))
    add_lidar(stage, flash(), "/World/Other", position=(-3, 0, 0))
    assert [ranges(frame)[0] for frame in Simulation(stage, device=device).step(0.1)] == pytest.approx([7, 2.5])


def test_azimuth_windows_and_spin(device):
    simulation = start(room(), spinner(resolution=5, validStartAzimuthDeg=350, validEndAzimuthDeg=10), device)
    assert scan(simulation)["Coordinates"][:, 0] == pytest.approx([-10, -10 / 3, 10 / 3, 10])
    assert scan(simulation, startAzimuthOffsetDeg=90)["Coordinates"][[0, -1], 0] == pytest.approx([80, 100])
    frame = scan(simulation, spin_direction="clockwise")
    assert frame["Coordinates"][[0, -1], 0] == pytest.approx([100, 80])
    assert ranges(frame)[0] == pytest.approx(5 / np.cos(np.radians(10)))


@pytest.mark.parametrize(("subsampling", "published", "quiet"), [(1, 13_779, 13_780), (4, 3_619, 3_620)])
def test_point_counts_match_the_published_ones(device, subsampling, published, quiet):
    stage, row = new_stage(), np.arange(32)
    add_ground(stage, "asphalt")
    add_box(stage, "/World/Cube", (10, 0, 0.75), 1.5, "concrete")
    values = {"rotPatternFiringResDeg": 0.5, "tiledSubSampling": subsampling} | rows(0, -20 + 30 * row / 31, 1000 * row)
    simulation = start(stage, values, device, position=(0, 0, 1))
    assert abs(scan(simulation)["Counts"][0] - published) <= 10
    assert scan(simulation, **QUIET)["Counts"][0] == quiet


def test_tiles_share_a_profile_and_keep_their_own_poses(device):
    stage = new_stage()
    add_sheet(stage, "/World/Right", (5, -4, 1), (2, 2))
    add_sheet(stage, "/World/Left", (9, 4, 2), (2, 2))
    values = flash(maxReturns=1, tiledSubSampling=2, elementsCoordsType="CARTESIAN") | rows(0, 0, [0, 1000], [1, 4])
    add_lidar(stage, values, position=(0, -4, 1))
    add_lidar(stage, {"farRangeM": 1}, "/World/Second", position=(0, 4, 2))
    add_product(stage, [LIDAR, "/World/Second"], "PointCloud")
    simulation = Simulation(stage, device=device)

    frame = scan(simulation)

    assert (frame.sensor, frame.params["tileCount"], frame.params["receiversPerTile"]) == (LIDAR, 2, 1)
    counts = [
        frame[name].tolist() for name in ("Counts", "TilePointCounts", "TilePointOffsets", "ChannelId", "TimeOffsetNs")
    ]
    assert counts == [[2], [1, 1], [0, 1, 2], [4, 4], [1000, 1000]]
    assert frame.params["tileFrameStartPosM"].tolist() == [[0, -4, 1], [0, 4, 2]]
    np.testing.assert_allclose(frame["Coordinates"], [(5, 0, 0), (9, 0, 0)], atol=1e-5)
    in_world = scan(simulation, outputFrameOfReference="WORLD")["Coordinates"]
    np.testing.assert_allclose(in_world, [(5, -4, 1), (9, 4, 2)], atol=1e-5)
