import subprocess
import sys

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, UsdLux, UsdPhysics, UsdShade

from generators import ROOT
from imported_scenes import bounds, collada, sdf_world, still_model, triangles, write
from lidars import add_lidar, flash, scan
from stages import new_stage
from wpm_ros import SceneError, Simulation
from wpm_ros.core.pose import Pose
from wpm_ros.engine.loading import assemble, load
from wpm_ros.importing.description import Inertial, Joint, Link, Model, Placement, Shape, Sphere, Waypoint, World
from wpm_ros.importing.writer import write_robot, write_world
from wpm_ros.sensors.vehicle.site import read_site

BOX = "<box><size>1 2 3</size></box>"
TEXTURE = "<material><pbr><metal><albedo_map>wood.png</albedo_map></metal></pbr></material>"


def with_lidar(world):
    stage = new_stage()
    add_lidar(stage, flash(intensityProcessing="rangeNormalized"))
    stage.Export(str(world.with_name("lidar.usda")))
    return [world, world.with_name("lidar.usda")]


@pytest.mark.parametrize("visual", ["", TEXTURE], ids=["plain", "textured"])
@pytest.mark.parametrize(
    ("geometry", "half", "volume"),
    [
        (BOX, (0.5, 1, 1.5), 6),
        ("<sphere><radius>2</radius></sphere>", (2, 2, 2), 32 * np.pi / 3),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", (1, 2, 3), 8 * np.pi),
        ("<cylinder><radius>1</radius><length>4</length></cylinder>", (1, 1, 2), 4 * np.pi),
        ("<capsule><radius>1</radius><length>4</length></capsule>", (1, 1, 3), 16 * np.pi / 3),
        ("<cone><radius>1</radius><length>6</length></cone>", (1, 1, 3), 2 * np.pi),
        ("<plane><size>2 4</size></plane>", (1, 2, 0), 0),
    ],
)
def test_primitives_have_their_size_and_face_outwards(tmp_path, geometry, half, volume, visual):
    write(tmp_path / "wood.png", b"")
    corners = triangles(sdf_world(tmp_path / "a.world", still_model(geometry, visual)))
    assert corners.max((0, 1)) == pytest.approx(half) == -corners.min((0, 1))
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(volume, rel=2e-3)


def test_a_polyline_keeps_its_hole(tmp_path):
    outlines = ["0 0,4 0,0 4", "1 1,2 1,1 2"]
    points = ["".join(f"<point>{point}</point>" for point in outline.split(",")) for outline in outlines]
    geometry = "".join(f"<polyline>{each}<height>2</height></polyline>" for each in points)
    corners = triangles(sdf_world(tmp_path / "a.world", still_model(geometry)))
    top = corners[(corners[..., 2] == 2).all(1)]
    assert np.cross(top[:, 1] - top[:, 0], top[:, 2] - top[:, 0])[:, 2].sum() / 2 == pytest.approx(8 - 0.5)


@pytest.mark.parametrize(("retro", "intensity"), [(0, 0.15), (1000, 0.575), (5000, 1)])
def test_laser_retro_sets_a_lidars_intensity(tmp_path, retro, intensity):
    wall = still_model(BOX, f"<laser_retro>{retro}</laser_retro>", pose="5.5 0 0 0 0 0")
    frame = scan(Simulation(with_lidar(sdf_world(tmp_path / "a.world", wall)), device="cpu"))
    assert frame["Coordinates"][0, 2] == pytest.approx(5, abs=0.02)
    assert frame["Intensity"][0] == pytest.approx(intensity, rel=0.01)


def test_a_missing_mesh_stops_only_a_strict_simulation(tmp_path):
    files = with_lidar(sdf_world(tmp_path / "a.world", still_model("<mesh><uri>gone.stl</uri></mesh>")))
    with pytest.warns(RuntimeWarning, match=r"gone\.stl"):
        assert Simulation(files, device="cpu").sensors
    with pytest.raises(SceneError, match=r"gone\.stl"):
        Simulation(files, device="cpu", strict=True)


def test_a_world_keeps_its_metres_on_a_stage_in_centimetres_with_y_up(tmp_path):
    base = write(tmp_path / "base.usda", '#usda 1.0\n(\nmetersPerUnit = 0.01\nupAxis = "Y"\n)\n')
    world = sdf_world(tmp_path / "a.world", still_model(BOX, pose="10 20 30 0 0 0"))
    assert bounds([base, world]) == pytest.approx(np.array([[9.5, 19, 28.5], [10.5, 21, 31.5]]))


def test_a_world_is_east_north_up_at_its_place_on_earth(tmp_path):
    place = "<latitude_deg>52</latitude_deg><longitude_deg>4</longitude_deg><elevation>7</elevation>"
    content = f"<spherical_coordinates>{place}</spherical_coordinates><magnetic_field>1e-5 2e-5 -4e-5</magnetic_field>"
    loaded = load(sdf_world(tmp_path / "a.world", content))
    site = read_site(loaded.scene)
    assert loaded.scene.world_axes == "enu" and site.geodeticOrigin == (52, 4, 7) and not loaded.problems
    assert site.magneticField == pytest.approx((0.2, -0.1, -0.4))


def test_a_texture_reaches_a_preview_surface_and_a_stated_colour_replaces_it(tmp_path):
    write(tmp_path / "meshes/a.dae", collada())
    image = write(tmp_path / "materials/textures/wood.png", b"")
    mesh = "<mesh><uri>meshes/a.dae</uri></mesh>"
    red = "<material><diffuse>1 0 0 1</diffuse></material><transparency>0.25</transparency>"
    stage, _, _ = assemble(sdf_world(tmp_path / "a.world", still_model(mesh) + still_model(mesh, red, "red")), None)
    prims = [stage.GetPrimAtPath(f"/a/{name}/l/visuals/v/a") for name in ("m", "red")]
    own, stated = (
        UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0] for prim in prims
    )
    assert own.GetInput("diffuseColor").GetConnectedSource()[0].GetInput("file").Get().resolvedPath == str(image)
    assert list(prims[0].GetAttribute("primvars:st").Get()) == [(0, 0), (1, 0), (0.25, 0.75)]
    assert not stated.GetInput("diffuseColor").HasConnectedSource()
    assert (stated.GetInput("diffuseColor").Get(), stated.GetInput("opacity").Get()) == ((1, 0, 0), 0.75)


def test_the_sun_shines_along_its_direction(tmp_path):
    sun = '<light name="sun" type="directional"><direction>3 0 -4</direction></light>'
    stage, _, _ = assemble(sdf_world(tmp_path / "a.world", sun), None)
    matrix = UsdLux.DistantLight(stage.GetPrimAtPath("/a/sun")).ComputeLocalToWorldTransform(0)
    assert list(matrix.TransformDir((0, 0, -1))) == pytest.approx([0.6, 0, -0.8])


def test_repeated_models_are_instances_with_their_own_labels():
    model = Model("ball", [Link("l", visuals=[Shape("v", Sphere(1))])])
    world = World("w", [Placement(name, model, static=True, label=name) for name in "ab"])
    stage = Usd.Stage.Open(write_world(world, "w", []).layer)
    assert stage.GetPrimAtPath("/w/a").GetPrototype() == stage.GetPrimAtPath("/w/b").GetPrototype() != Usd.Prim()
    assert load(stage).scene.class_names == ("", "a", "b")


def test_names_become_valid_prims_without_colliding():
    names = ["a b", "a.b", "a_b", "a_b_2", "a::b", "1st", "колесо", "車輪", "é", "e", "joints", "visuals"]
    joints = [Joint(name, "fixed", "a b", name) for name in names[1:]]
    links = [Link(name, visuals=[Shape("", Sphere(1))]) for name in names]
    written = write_robot(Model("my robot", links, joints), [])
    stage, paths = Usd.Stage.Open(written.layer), written.models[0].links
    assert [stage.GetPrimAtPath(paths[name]).GetAttribute("wpm:frame_id").Get() for name in names] == names
    assert len(load(stage).scene.instances.meshes) == len(names)


def test_masses_joints_and_collisions_are_usd_physics():
    inertia = np.array([[2, 0.5, 0], [0.5, 3, 0.25], [0, 0.25, 4]])
    arm = Link("arm", Pose((1, 2, 3), (0, 0, 0.6, 0.8)), collisions=[Shape("c", Sphere(1))])
    arm.inertial = Inertial(5, Pose((0, 0, 1)), tuple(inertia[np.triu_indices(3)]))
    hinge = Joint("hinge", "revolute", "base", "arm", Pose((1, 0, 0)), (0, 0.6, -0.8), -np.pi / 2, np.pi)
    stage = Usd.Stage.Open(write_robot(Model("r", [arm, Link("base", Pose((0, 0, 1)))], [hinge]), []).layer)

    mass = UsdPhysics.MassAPI(stage.GetPrimAtPath("/r/base/arm"))
    axes = np.array(Gf.Matrix3d(Gf.Quatd(mass.GetPrincipalAxesAttr().Get()))).T
    assert axes @ np.diag(mass.GetDiagonalInertiaAttr().Get()) @ axes.T == pytest.approx(inertia, abs=1e-5)
    assert mass.GetMassAttr().Get() == 5 and mass.GetPrim().HasAPI(UsdPhysics.RigidBodyAPI)

    joint = UsdPhysics.RevoluteJoint(stage.GetPrimAtPath("/r/joints/hinge"))
    assert (joint.GetLowerLimitAttr().Get(), joint.GetUpperLimitAttr().Get()) == (-90, 180)
    for side in "01":
        body = stage.GetPrimAtPath(joint.GetPrim().GetRelationship(f"physics:body{side}").GetTargets()[0])
        position, turn = (joint.GetPrim().GetAttribute(f"physics:local{part}{side}").Get() for part in ("Pos", "Rot"))
        to_world = UsdGeom.Xformable(body).ComputeLocalToWorldTransform(0)
        axis = turn.Transform(Gf.Vec3f.Axis("XYZ".index(joint.GetAxisAttr().Get())))
        assert list(to_world.Transform(position)) == pytest.approx([1.28, 2.96, 3], abs=1e-6)
        assert list(to_world.TransformDir(axis)) == pytest.approx([-0.576, 0.168, -0.8], abs=1e-6)

    assert stage.GetPrimAtPath("/r/base/arm/collisions/c").HasAPI(UsdPhysics.CollisionAPI)
    assert not len(triangles(stage))


@pytest.mark.parametrize(("loops", "late_x"), [(False, 8), (True, 2)])
def test_an_actor_follows_its_path(loops, late_x):
    model = Model("ball", [Link("l", visuals=[Shape("v", Sphere(1))])])
    path = (Waypoint(0, Pose()), Waypoint(400, Pose((8, 0, 0))))
    stage = Usd.Stage.Open(write_world(World("w", [Placement("a", model, path=path, loops=loops)]), "w", []).layer)
    assert [bounds(stage, time_s)[:, 0].mean() for time_s in (200, 900)] == pytest.approx([4, late_x])


def test_a_usd_scene_imports_no_importer():
    script = (
        "import sys; from wpm_ros.engine.loading import load; load('examples/garage.usda'); "
        "print([name for name in sys.modules if name.startswith(('wpm_ros.importing', 'trimesh', 'xacro', 'collada'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "[]\n"
