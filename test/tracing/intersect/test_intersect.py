"""Both intersect stages, against Warp's stock query and against closed forms."""

import numpy as np
import pytest
import warp as wp
from pxr import Gf, UsdGeom

from casting import Caster, stock_distances, unit
from stages import add_box, add_mesh, add_sheet, add_xform, new_stage, place

pytestmark = pytest.mark.parametrize("path", ["packets", "cpu", *["cuda"] * wp.is_cuda_available()])


def grid_faces(rows, columns):
    first = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).ravel()
    return np.concatenate(
        [np.c_[first, first + 1, first + columns], np.c_[first + 1, first + columns + 1, first + columns]]
    )


def lumpy_ball(rng, size=24):
    """Returns a closed, uneven ball. Its seam and its poles repeat the same points."""
    around, down = np.meshgrid(np.arange(size) % (size - 1) / (size - 1) * 2 * np.pi, np.linspace(0, np.pi, size))
    points = np.stack([np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)], -1)
    points *= rng.uniform(0.97, 1.03, (size, size, 1))
    points[:, -1], points[0], points[-1] = points[:, 0], (0, 0, 1), (0, 0, -1)
    return points.reshape(-1, 3).astype(np.float32), grid_faces(size, size)


def fan(columns=256, rows=64):
    """Returns the directions of a sweep, in packets of 4 x 4 neighbours."""
    azimuth, elevation = np.meshgrid(np.linspace(0, 2 * np.pi, columns), np.linspace(-0.5, 0.5, rows))
    directions = np.stack(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], -1
    )
    return directions.reshape(rows // 4, 4, columns // 4, 4, 3).swapaxes(1, 2).reshape(-1, 3)


@pytest.mark.parametrize("rays", ["sweep", "scattered", "ragged"])
def test_agrees_with_the_stock_query(path, rays):
    rng, stage = np.random.default_rng(0), new_stage()
    points, faces = lumpy_ball(rng)
    add_mesh(stage, "/Shapes/Ball/Mesh", points, faces)
    stage.GetPrimAtPath("/Shapes").SetSpecifier(stage.CreateClassPrim("/Class").GetSpecifier())
    world_points = []
    for index in range(60):
        prim = stage.DefinePrim(f"/World/Ball{index}", "Xform")
        prim.GetReferences().AddInternalReference("/Shapes/Ball")
        prim.SetInstanceable(True)
        place(
            prim,
            rng.uniform(-20, 20, 3) * (1, 1, 0.3),
            rng.uniform(0, 360, 3),
            rng.uniform(0.5, 3, 3) * rng.choice([-1, 1], 3),
        )
        matrix = np.array(UsdGeom.Xformable(prim).GetLocalTransformation())
        world_points.append(points @ matrix[:3, :3] + matrix[3, :3])
    triangles = np.concatenate([faces + index * len(points) for index in range(60)])
    origins, directions = {
        "sweep": (np.array([0.3, 0.2, 0.1]), fan()),
        "scattered": (rng.uniform(-20, 20, (16384, 3)), unit(rng.normal(size=(16384, 3)))),
        "ragged": (rng.uniform(-3, 3, (16381, 3)), fan()[:16381]),
    }[rays]

    caster = Caster(stage, path)
    ours, stock = (
        caster.cast(origins, directions),
        stock_distances(np.concatenate(world_points), triangles, origins, directions),
    )

    assert len(caster.scene.meshes) == 1
    assert np.isfinite(stock).sum() > 2000
    assert np.isclose(ours, stock, rtol=0, atol=1e-3).mean() > 0.9997


@pytest.mark.parametrize("order", ["together", "shuffled"])
def test_no_ray_leaks_through_an_edge_or_a_corner(path, order):
    rng, stage = np.random.default_rng(1), new_stage()
    points, faces = lumpy_ball(rng, 40)
    place(add_mesh(stage, "/World/Ball", points, faces), (30, -20, 10), (10, 20, 30), (7, 7, 7))
    matrix = np.array(UsdGeom.Xformable(stage.GetPrimAtPath("/World/Ball")).GetLocalTransformation())
    shares = np.linspace(0, 1, 16)[:, None]
    edges = points[faces].astype(float)[:, :, None], np.roll(points[faces], 1, 1)[:, :, None]
    targets = (edges[0] + shares * (edges[1] - edges[0])).reshape(-1, 3) @ matrix[:3, :3] + matrix[3, :3]
    origin = matrix[3, :3] + (0.5, 0.25, -1)
    if order == "shuffled":
        rng.shuffle(targets)

    distances = Caster(stage, path).cast(origin, unit(targets - origin))

    np.testing.assert_allclose(distances, np.linalg.norm(targets - origin, axis=1), rtol=0, atol=1e-3)


def test_no_ray_leaks_between_abutting_instances(path):
    stage = new_stage()
    for index in range(10):
        add_sheet(stage, f"/World/Tile{index}", (5, 0.7 * index + 0.35, 0), (0.7, 10))
    targets = np.array([(5, 0.7 * seam, height) for seam in range(1, 10) for height in np.linspace(-4, 4, 64)])
    assert np.isfinite(Caster(stage, path).cast(np.zeros(3), unit(targets))).all()


def test_huge_and_thin_triangles_keep_their_precision(path):
    stage = new_stage()
    add_mesh(stage, "/World/Plain", [(-5e3, -5e3, 0), (5e3, -5e3, 0), (5e3, 5e3, 0), (-5e3, 5e3, 0)], [(0, 1, 2, 3)])
    rail = np.array([(-60, -70, 20), (60, 70, 45), (60, 70.03125, 45)])
    add_mesh(stage, "/World/Rail", rail, [(0, 1, 2)])
    origin, rng = np.array([0.1, 0.2, 1.5]), np.random.default_rng(2)
    on_plain = np.c_[rng.uniform(-100, 100, (500, 2)), np.zeros(500)]
    on_rail = rng.dirichlet([8, 8, 8], 500) @ rail
    targets = np.concatenate([on_plain, on_rail])
    distances = Caster(stage, path).cast(origin, unit(targets - origin))
    np.testing.assert_allclose(distances, np.linalg.norm(targets - origin, axis=1), rtol=0, atol=2e-4)


def test_near_and_far_bound_a_ray(path):
    stage = new_stage()
    add_sheet(stage, "/World/Near", (2, 0, 0))
    add_sheet(stage, "/World/Far", (5, 0, 0))
    distances = Caster(stage, path).cast(np.zeros(3), [(1, 0, 0)] * 4, near=[0, 3, 3, 6], far=[9, 9, 4, 0])
    assert distances.tolist() == [2, 5, np.inf, np.inf]


def test_an_empty_scene_is_missed(path):
    assert np.isinf(Caster(new_stage(), path).cast(np.zeros(3), fan(16, 4))).all()


def test_a_shape_scaled_flat_is_hit_and_one_scaled_to_nothing_is_not(path):
    stage = new_stage()
    add_box(stage, "/World/Nothing", (2, 0, 0), (0, 0, 0))
    add_box(stage, "/World/Flat", (4, 0, 0), (0, 6, 6), rotation=(0, 0, 30))
    directions = unit([(1, y, 0.1) for y in np.linspace(-0.2, 0.2, 32)])
    normal = np.array([np.cos(np.pi / 6), np.sin(np.pi / 6), 0])
    np.testing.assert_allclose(
        Caster(stage, path).cast(np.zeros(3), directions), 4 * normal[0] / (directions @ normal), atol=1e-4
    )


def test_each_ray_sees_a_turning_and_receding_wall_at_its_own_time(path):
    stage = new_stage()
    add_xform(stage, "/World/Cart", {0: (10, 0, 0), 1: (30, 0, 0)}, {0: (0, 0, -40), 1: (0, 0, 200)})
    add_sheet(stage, "/World/Cart/Wall", (1, 0, 0), (12, 12))
    times = np.linspace(0, 0.1, 1000)
    directions = unit(np.c_[np.ones(1000), np.sin(times * 90) * 0.2, np.zeros(1000)])
    caster = Caster(stage, path)

    distances = caster.cast(np.zeros(3), directions, times, window_s=(0.1, 0.2))

    angles = np.radians(-40 + 240 * (times + 0.1))
    normals, pivots = np.c_[np.cos(angles), np.sin(angles), 0 * angles], np.outer(10 + 20 * (times + 0.1), (1, 0, 0))
    np.testing.assert_allclose(distances, ((pivots * normals).sum(1) + 1) / (directions * normals).sum(1), atol=3e-4)
    np.testing.assert_allclose(caster.details["surface"]["normal"], -normals, atol=1e-4)
    levers = directions * distances[:, None] - pivots
    velocities = np.cross((0, 0, np.radians(240)), levers) + np.array([20, 0, 0])
    np.testing.assert_allclose(caster.details["velocity"], velocities, atol=0.05)


def test_a_teleport_is_no_sweep_and_no_velocity(path):
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (5, 0, 0))
    caster, times = Caster(stage, path), np.linspace(0, 0.1, 2000)
    caster.motion.drive(caster.motion.node("/World/Wall"), 37_010_000, (9, 0, 0), (0, 0, 0, 1), jump=True)
    distances = caster.cast(np.zeros(3), [(1, 0, 0)] * 2000, times, window_s=(0, 0.1))
    assert distances.tolist() == np.where(times < 0.03701, 5, 9).tolist()
    assert not caster.details["velocity"].any()


def test_visibility_and_deformation_change_within_a_capture(path):
    stage = new_stage()
    blind = UsdGeom.Imageable(add_sheet(stage, "/World/Blind", (2, 0, 0)))
    for time, state in ((0, "invisible"), (0.02, "inherited"), (0.03, "invisible")):
        blind.CreateVisibilityAttr().Set(state, time)
    sail = UsdGeom.Mesh(add_sheet(stage, "/World/Sail", (5, 0, 0), (4, 4)))
    rest = np.array(sail.GetPointsAttr().Get())
    for time, shift in ((0, 0), (0.05, 1), (1, -18)):
        sail.GetPointsAttr().Set(rest + np.float32([shift, 0, 0]), time)
    caster, times = Caster(stage, path), np.linspace(0.00001, 0.09999, 999)

    distances = caster.cast(np.zeros(3), [(1, 0, 0)] * 999, times, window_s=(0, 0.1))

    shut = (times >= 0.02) & (times < 0.03)
    np.testing.assert_allclose(distances, np.where(shut, 2, 5 + np.interp(times, [0, 0.05, 1], [0, 1, -18])), atol=1e-5)
    speeds = caster.details["velocity"][:, 0]
    np.testing.assert_allclose([speeds[100], speeds[250], speeds[700]], [20, 0, -20], atol=1e-3)


def test_a_hit_is_described(path):
    stage = new_stage()
    ball = UsdGeom.Sphere.Define(stage, "/World/Ball")
    ball.CreateRadiusAttr(1)
    place(ball.GetPrim(), (4, 0, 0), (20, 0, 0), (-2, 2, 2))
    add_mesh(stage, "/World/Shard", [(0, 3, -1), (2, 3, 1), (-2, 3, 1)], [(0, 1, 2)])
    caster = Caster(stage, path)

    caster.cast(np.zeros(3), unit([(1, 0.3, 0.1), (0, 1, 0)]))

    outside, shard = caster.details
    assert outside["surface"]["front_face"]
    np.testing.assert_allclose(
        outside["smooth_normal"], unit(outside["surface"]["position"] - Gf.Vec3d(4, 0, 0)), atol=1e-3
    )
    assert caster.scene.instances.name_of(shard["surface"]["instance"]) == "/World/Shard"
    assert sorted(shard["corners"].tolist()) == [[-2, 3, 1], [0, 3, -1], [2, 3, 1]]
