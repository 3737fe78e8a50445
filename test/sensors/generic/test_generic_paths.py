"""Path geometry and Doppler against image sources, and the effect of each attribute."""

import math

import numpy as np
import pytest
from pxr import UsdGeom

import stages
from generic_recipes import (
    DEPTH,
    MECHANICAL,
    SENSOR,
    add_generic,
    along_y,
    free,
    gaussian,
    grid,
    next_frame,
    recipe,
    room,
    shaped,
    simulate,
    trace,
    wall,
    yaw,
)
from wpm_ros import Simulation
from wpm_ros.generic import ContributionArrays

MATTE = 0.15 / math.pi


def moving(start, velocity):
    return {0: start, 1: np.add(start, velocity)}


@pytest.mark.parametrize("bounces", [1, 2])
def test_length_and_doppler_match_the_image_source(device, bounces):
    """A mirror path off a receding wall, and then off a second that closes in, from a moving sensor."""
    receiver, velocity, fired_s = np.array([1.0, 3.0, 0.5]), np.array([2.0, -1.0, 0.5]), 0.04

    def to_image(time_s):
        image = receiver + velocity * time_s
        if bounces == 2:
            image[1] = 2 * (8 - 1.5 * time_s) - image[1]
        image[0] = 2 * (10 + 5 * time_s) - image[0]
        return image - velocity * time_s

    x, y, z = to_image(fired_s)
    azimuth, elevation = math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))
    ray = grid("SPHERICAL", 1, (elevation, 0), 1, (azimuth, 0))
    stage = wall(moving((10, 0, 0), (5, 0, 0)), "steel")
    stages.add_sheet(stage, "/World/Side", moving((0, 8, 0), (0, -1.5, 0)), base="steel", rotation=(0, 0, 90))
    values = recipe(free(timeOffsetsNs=[40_000_000]), free(receiver.tolist()), ray, maxBounces=2, wavelengthNm=3.9e6)
    frame = trace(device, values, stage, position=moving((0, 0, 0), velocity))

    assert np.flatnonzero(frame["Valid"]).tolist() == [bounces - 1]
    before, length, after = (np.linalg.norm(to_image(fired_s + step)) for step in (-1e-4, 0, 1e-4))
    assert frame["RoundTripDistanceM"][bounces - 1] == pytest.approx(length, abs=1e-4)
    assert frame["RoundTripVelocityMps"][bounces - 1] == pytest.approx((after - before) / 2e-4, abs=1e-3)


def test_rotation_gives_doppler(device):
    spinning = {0: (90, 0, -90), 1: (90, 0, -90 + math.degrees(1))}
    on_an_arm = trace(device, recipe(along_y(2), along_y(2)), wall(), rotation=spinning)
    assert on_an_arm["RoundTripVelocityMps"][0] == pytest.approx(2 * 2, abs=0.02)
    turning_wall = wall(rotation={0: (0, 0, 0), 1: (0, 0, math.degrees(1))})
    swept = trace(device, recipe(along_y(3), along_y(3)), turning_wall)
    assert swept["RoundTripVelocityMps"][0] == pytest.approx(-2 * 3, abs=0.02)


def test_firing_offsets_add_and_only_the_pose_is_clamped(device):
    latest = 2**32 - 1
    tx = free((0, 0, 0), (0, 0, 0), timeOffsetsNs=[10_000_000, latest])
    rays = grid("PLANAR", 1, (0, 0), 3, (0, 0), startTimeOffsetsNs=5_000_000, endTimeOffsetsNs=45_000_000)
    stage = wall(moving((10, 0, 0), (10, 0, 0)))
    frame = trace(device, recipe(tx, None, rays, "nton"), stage, position=moving((0, 0, 0), (4, 0, 0)))
    offsets_ns = np.add.outer([10_000_000, latest], [5_000_000, 25_000_000, 45_000_000]).ravel()
    times_s = np.minimum(offsets_ns / 1e9, 0.1)
    np.testing.assert_array_equal(frame["DeltaTimeNs"], offsets_ns)
    np.testing.assert_allclose(frame["HitPosWorld"][:, 0], 10 + 10 * times_s, atol=1e-3)
    np.testing.assert_allclose(frame["HitPosSensorM"][:, 0], 10 + 6 * times_s, atol=1e-3)
    np.testing.assert_allclose(frame["RoundTripVelocityMps"], 12, atol=1e-2)
    np.testing.assert_allclose([frame.params["frameStartPosM"], frame.params["frameEndPosM"]], [(0, 0, 0), (0.4, 0, 0)])
    np.testing.assert_allclose(frame.params["frameEndOrientation"], (0, 0, 0, 1), atol=1e-6)


@pytest.mark.parametrize(
    "ray",
    [
        free((0, 1, 2), orientations=[yaw(-60)], timeOffsetsNs=[7]),
        grid(
            "PLANAR",
            1,
            (2, 9),
            1,
            (0, 9),
            positions=(0, 1, 0),
            orientations=yaw(-60),
            startTimeOffsetsNs=7,
            endTimeOffsetsNs=9,
        ),
        gaussian(
            1, positions=(0, 1, 2), orientations=yaw(-60), stdDevsHorizontal=0, stdDevsVertical=0, globalTimeOffsetsNs=7
        ),
    ],
    ids=lambda ray: ray[0],
)
def test_a_ray_rides_on_its_transmitter_and_a_receiver_does_not(device, ray):
    tx, rx = free((3, 0, 0), orientations=[yaw(90)]), free((0, 1, 0), orientations=[yaw(90)])
    frame = trace(device, recipe(tx, rx, ray), wall())
    y = 8 * math.tan(math.radians(30))
    np.testing.assert_allclose(frame["HitPosWorld"], [(10, y, 2)], atol=1e-3)
    np.testing.assert_allclose(frame["RxRelativePosM"], [(y - 1, -10, 2)], atol=1e-3)
    assert frame["DeltaTimeNs"].tolist() == [7]
    arrays = ContributionArrays.from_frame(frame)
    poses = [(3, 0, 0, *yaw(90)), (0, 1, 0, *yaw(90)), (0, 1, 2, *yaw(-60))]
    np.testing.assert_allclose(np.concatenate([arrays.tx_poses, arrays.rx_poses, arrays.ray_poses]), poses, atol=1e-6)
    assert frame["Power"][0] == pytest.approx(MATTE * 10 / math.hypot(10, y - 1, 2), rel=1e-4)


def test_a_grids_pose_turns_its_positions_and_its_directions(device):
    rolled = {"positions": (1, 0, 0), "orientations": (0.7071, 0, 0, 0.7071)}
    tx, ray = grid("PLANAR", 1, (0, 0), 2, (2, -2), **rolled), grid("SPHERICAL", 1, (45, 0), 1, (0, 0), **rolled)
    hits = trace(device, recipe(tx, None, ray, "nton"), wall())["HitPosWorld"]
    np.testing.assert_allclose(hits, [(10, 0, 2 - 8), (10, 0, -2 - 8)], atol=1e-3)


def test_gaussian_samples_have_their_spread_and_follow_only_the_seed(device):
    with simulate(device, recipe(ray=gaussian(4000)), wall()) as simulation:
        first, second = (next_frame(simulation)["HitPosWorld"] for _ in range(2))
        simulation.update(SENSOR, {"gaussianPatterns.ray.seeds": [8]})
        reseeded = next_frame(simulation)["HitPosWorld"]
    angles = np.degrees(np.arctan(first[:, 1:] / 10))
    np.testing.assert_allclose(np.cov(angles.T), [[1, 0], [0, 0.25]], rtol=0.07, atol=0.025)
    np.testing.assert_allclose(angles.mean(axis=0), 0, atol=0.05)
    assert (first == second).all() and (first[:, 1] != reseeded[:, 1]).mean() > 0.99


def test_bloom_pairs_cells_across_layouts_and_wraps_a_full_circle(device):
    ring = ("CYLINDRICAL", 2, (0, 1), 4, (0, 360))
    frame = trace(device, recipe(grid(*ring), grid(*ring, "columnMajor"), tx__mappingBloomFactors=[1]))
    arrays = ContributionArrays.from_frame(frame)
    assert arrays.receivers[0].tolist() == [-1, -1, -1, 6, 0, 2, 7, 1, 3]
    assert frame.params["rxFlatIndexEqualsTxFlatIndex"] == 0 and frame.params["numGroups"] == 8
    np.testing.assert_allclose(arrays["RxRelativePosM"][0, 0, 0, 0, 6], (0, 11, -1), atol=1e-3)
    np.testing.assert_allclose(arrays["RxRelativePosM"][0, :, 0, 0, 4, 1:], 0, atol=1e-3)


def test_each_bounce_takes_its_share_and_widens_the_beam(device):
    frame = trace(device, MECHANICAL | {"maxBounces": 3, "sourceDivergence": 0.1, "maxHitDistanceM": 23})
    np.testing.assert_allclose(frame["RoundTripDistanceM"], [22, 44, 66], atol=1e-3)
    np.testing.assert_allclose(frame["Power"], 0.6 / math.pi * 0.4 ** np.arange(3), rtol=1e-3)
    np.testing.assert_allclose(frame["AccumBeamRangeDivergenceM"], np.array([11, 33, 55]) * math.tan(0.1), rtol=1e-5)
    matte = trace(device, recipe(maxBounces=2), room(None))
    np.testing.assert_allclose(matte["Power"], [MATTE, 0.015 * MATTE], rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "hits"),
    [
        ({}, [2, -3]),
        ({"maxHitDistanceM": 4}, [2, 0]),
        ({"maxHitDistanceM": 1.9}, [0, 0]),
        ({"minHitDistanceM": 5.5, "contributionRayRxHitOffsetM": 3.5}, [2, -6]),
        ({"minPrimaryHitDistanceM": 2.5, "contributionRayRxHitOffsetM": 2.5}, [4, 0]),
        ({"minPrimaryHitDistanceM": 2.5, "minHitDistanceM": 2.5}, [0, -3]),
        ({"ignore_prims": ["/World/Sheet0"]}, [4, -3]),
    ],
)
def test_distance_limits_choose_the_surfaces(device, changes, hits):
    """`hits` is the x of each bounce, or 0 where there is none that the receiver sees."""
    stage = stages.new_stage()
    for index, x in enumerate((2, 4, -3, -6)):
        stages.add_sheet(stage, f"/World/Sheet{index}", (x, 0, 0))
    np.testing.assert_allclose(
        trace(device, recipe(maxBounces=2) | changes, stage)["HitPosWorld"][:, 0], hits, atol=1e-3
    )


@pytest.mark.parametrize(
    ("panes", "depth", "is_seen"), [(1, 0, False), (1, 1, True), (2, 1, False), (2, 2, True), (2, 255, True)]
)
def test_a_connection_crosses_as_many_panes_as_its_depth(device, panes, depth, is_seen):
    stage = wall()
    for pane in range(panes):
        stages.add_sheet(stage, f"/World/Pane{pane}", (3 + pane, 0, 0), base="clear_glass")
    frame = trace(device, recipe(maxBounces=panes + 1, maxContributionRayDepth=depth), stage)
    through = 0.95 * (1 - 0.08 / 1.04)
    assert frame["Power"][-1] == pytest.approx(is_seen * MATTE * through ** (2 * panes), rel=1e-4)
    assert frame["NumBounces"][-1] == is_seen * (panes + 1)


def test_the_band_and_the_table_set_the_response(device, tmp_path):
    table = tmp_path / "table.yaml"
    table.write_text("bases: {none: {optical: {diffuse: {500: 0.4, 1000: 0, 1500: 0.4}}}}")
    with simulate(device, recipe(wavelengthNm=1000, bandwidthFactor=0), wall()) as simulation:
        albedos = [next_frame(simulation)["Power"][0] * math.pi]
        for changes in (
            {"material_table": str(table)},
            {"bandwidthFactor": 1},
            {"bandwidthFactor": 0, "wavelengthNm": 750},
        ):
            simulation.update(SENSOR, changes)
            albedos.append(next_frame(simulation)["Power"][0] * math.pi)
    np.testing.assert_allclose(albedos, [0.15, 0, 0.2, 0.2], atol=0.01)


def test_the_hit_triangle_and_its_instance(device):
    stage = wall(20)
    stages.add_mesh(stage, "/World/Triangle", [(5, -1, -1), (5, 3, -1), (5, -1, 2)], [(0, 1, 2)])
    rx = free((1, 0, 0), orientations=[yaw(90)])
    frame = trace(device, recipe(along_y(0, 30), rx, mode="nton", channels=["HitVerticesM", "InstanceId"]), stage)
    assert sorted(frame["HitVerticesM"][0].round(3).tolist()) == [[-1, -4, -1], [-1, -4, 2], [3, -4, -1]]
    assert frame["GeometryAreaM2"][0] == pytest.approx(6)
    assert frame["InstanceId"][0] == 2


def test_incidence_follows_the_smooth_normal(device):
    stage = wall()
    mesh = UsdGeom.Mesh(stage.GetPrimAtPath("/World/Wall"))
    mesh.CreateNormalsAttr([(-0.8, 0.6, 0)] * 4)
    assert trace(device, recipe(), stage)["CosAngle"][0] == pytest.approx(0.8)


def test_tiles_share_the_first_configuration_and_keep_their_poses(device):
    stage = add_generic(add_generic(room(), {}, "/World/Second", position=(0, 2, 0), rotation=(90, 0, 0)), DEPTH)
    stages.add_product(stage, [SENSOR, "/World/Second"], "Contributions")
    arrays = ContributionArrays.from_frame(next_frame(Simulation(stage, device=device)))
    assert arrays.valid.shape == (2, 15, 1, 1, 1)
    np.testing.assert_allclose(arrays["HitPosWorld"][:, 7, 0, 0, 0], [(11, 0, 0), (0, 12, 0)], atol=1e-3)
    np.testing.assert_allclose(arrays["HitPosSensorM"][:, 7, 0, 0, 0], [(11, 0, 0), (10, 0, 0)], atol=1e-3)


def test_ranges_stay_exact_far_from_the_origin(device):
    arrays = shaped(device, recipe(), wall(500_010.123), position=(500_000, 0, 0))
    assert arrays["RoundTripDistanceM"].item() == pytest.approx(20.246, abs=1e-4)
    assert arrays["HitPosWorld"].flat[0] == np.float32(500_010.123)


def test_a_slot_that_loses_its_path_is_cleared(device):
    with simulate(device, recipe(), wall()) as simulation:
        seen = next_frame(simulation)
        simulation.set_pose("/World/Wall", (-10, 0, 0), (0, 0, 0, 1), teleport=True)
        lost = next_frame(simulation)
    assert seen["Valid"].all() and not any(lost[name].any() for name in lost.channels)


def test_bytes_do_not_depend_on_threads_or_steps(device, monkeypatch):
    rays = grid("SPHERICAL", 60, (-60, 60), 150, (-180, 180), startTimeOffsetsNs=0, endTimeOffsetsNs=10**8)
    stage = add_generic(room(), recipe(along_y(0, 1), along_y(-1, 2), rays, "nton", maxBounces=3))
    stages.add_box(stage, "/World/Glass", moving((4, 0, 0), (0, 9, 0)), 2, "clear_glass", rotation=(10, 20, 30))
    outputs = []
    for threads, steps in ((1, 1), (3, 8)):
        monkeypatch.setenv("WPM_THREADS", str(threads))
        with Simulation(stage, device=device) as simulation:
            frames = [frame for _ in range(steps) for frame in simulation.step(0.2 / steps)]
        assert len(frames) == 2 and frames[1]["Valid"].mean() > 0.8
        outputs.append([frame[name].tobytes() for frame in frames for name in frame.channels])
    assert outputs[0] == outputs[1]


def test_a_transmitter_sees_past_its_housing(device):
    stage = wall(10)
    stages.add_box(stage, "/World/Housing", (0, 0.5, 0), 0.2)
    arrays = shaped(device, recipe(free((0, 0.5, 0)), free((0, 0.5, 0)), maxBounces=1), stage)
    assert arrays["RoundTripDistanceM"].ravel() == pytest.approx([20])
