import numpy as np
import pytest
from pxr import Gf, Sdf, Usd, UsdGeom

import stages
from wpm_ros import SceneError, Simulation
from wpm_ros.core.resources import resource_path
from wpm_ros.engine import loading
from wpm_ros.engine.engine import Engine
from wpm_ros.sensors.lidar.profile.config import LidarConfig

LIDAR = "name: front, preset: velodyne_vlp16"
PRESETS = sorted(path.stem for path in resource_path("presets").glob("*.usda"))


@pytest.fixture
def rig(tmp_path):
    def write(text):
        (tmp_path / "rig.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "rig.yaml"

    return write


def robot_stage():
    stage = stages.new_stage()
    stages.add_xform(stage, "/World/Robot", (1, 2, 0), (0, 0, 90))
    stages.add_sheet(stage, "/World/Wall", (10, 0, 0))
    return stage


def load(stage, rig_path):
    engine = Engine(loading.load(stage, rig_path), device="cpu")
    assert [str(problem) for problem in engine.problems if problem.severity != "note"] == []
    return engine


def model_of(engine, name="front"):
    [model] = [sensor.model for sensor in engine.sensors.values() if sensor.model.config.name == name]
    return model


def pose_of(engine, name="front", time_ns=0):
    return model_of(engine, name).poses([time_ns])[0, 0]


def expected_pose(position, yaw_deg=0, pitch_deg=0, roll_deg=0):
    """By Gf, which shares no code with the rig."""
    turn = Gf.Rotation((1, 0, 0), roll_deg) * Gf.Rotation((0, 1, 0), pitch_deg) * Gf.Rotation((0, 0, 1), yaw_deg)
    return np.array(Gf.Matrix4d(turn, Gf.Vec3d(*position))).T


@pytest.mark.parametrize(("unit", "up"), [(1, "Z"), (0.01, "Y"), (0.0254, "Z")])
@pytest.mark.parametrize("scale", [(1, 1, 1), (100, 100, 100), (2, 0.5, 3)])
@pytest.mark.parametrize("axes", ["camera", "ros"])
def test_a_pose_is_metres_in_ros_axes_on_any_stage_and_parent(rig, unit, up, scale, axes):
    stage = stages.new_stage()
    UsdGeom.SetStageMetersPerUnit(stage, unit)
    UsdGeom.SetStageUpAxis(stage, up)
    position, turn = ((1, 2, 0), (0, 0, 90)) if up == "Z" else ((1, 0, -2), (0, 90, 0))
    stages.place(stage.DefinePrim("/World/Robot", "Xform"), np.divide(position, unit), turn, scale)
    entry = f"{LIDAR}, parent: /World/Robot, xyz: [0.5, 0.1, 1], rpy_deg: [5, 10, 20], overrides: {{axes: {axes}}}"
    engine = load(stage, rig(f"sensors: [{{{entry}}}]"))
    np.testing.assert_allclose(pose_of(engine), expected_pose((0.9, 2.5, 1), 110, 10, 5), atol=1e-9)


def test_every_preset_of_every_kind_mounts_the_same_way(rig):
    stage = stages.new_stage()
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    UsdGeom.SetStageUpAxis(stage, "Y")
    site = stage.DefinePrim("/World/Physics", "PhysicsScene")
    site.AddAppliedSchema("NexusSceneAPI")
    site.CreateAttribute("nexus:geodeticOrigin", Sdf.ValueTypeNames.Double3).Set((52, 4, 0))
    entries = "".join(f"  {name}: {{preset: {name}, parent: base, xyz: 1 0 2, rpy_deg: 0 0 30}}\n" for name in PRESETS)
    engine = load(stage, rig(f"bases: [{{name: base}}]\nsensors:\n{entries}"))
    assert len(engine.sensors) == len(PRESETS) >= 7
    for name in PRESETS:
        np.testing.assert_allclose(pose_of(engine, name), expected_pose((1, 0, 2), 30), atol=1e-9, err_msg=name)


def test_a_rigged_lidar_measures_true_ranges_and_leaves_the_stage_alone(rig, device):
    stage = robot_stage()
    before = stage.GetRootLayer().ExportToString(), stage.GetSessionLayer().ExportToString()
    overrides = "{ideal: true, elementsCoordsType: CARTESIAN}"
    path = rig(f"sensors: [{{{LIDAR}, parent: Robot, xyz: [0, -1, 0], rpy_deg: [0, 0, -90], overrides: {overrides}}}]")
    with Simulation(stage, rig=path, device=device) as sim:
        assert sim.sensors == ("/World/Robot/front",)
        [frame] = sim.step(0.1)
    assert len(frame["Coordinates"]) > 5000
    np.testing.assert_allclose(frame["Coordinates"][:, 0], 8, atol=1e-3)
    assert (stage.GetRootLayer().ExportToString(), stage.GetSessionLayer().ExportToString()) == before


def test_bases_tf_frames_and_sensors_as_parents(rig, tmp_path):
    (tmp_path / "drive.tum").write_text("100 0 0 0 0 0 0 1\n102 4 0 0 0 0 0 1\n")
    text = """
    bases:
      - {name: car/base_link, trajectory: drive.tum}
      - {name: cart, xyz: [0, 5, 0], cmd_vel_topic: cmd_vel, cmd_vel_stamped: yes}
      - {name: robot_link, prim: /World/Robot, ground_truth_topic: truth}
    sensors:
      - &lidar {name: front, preset: velodyne_vlp16, parent: car/base_link, xyz: [0, 0, 1], rpy_deg: [0, 0, 90]}
      - {<<: *lidar, name: stacked, parent: front, xyz: [1, 0, 0]}
      - {<<: *lidar, name: on_tf, parent: "tf:/base_footprint"}
      - {<<: *lidar, name: on_tf_too, parent: tf:base_footprint}
      - {<<: *lidar, name: on_robot, parent: robot_link}
    """
    engine = load(robot_stage(), rig(text))
    bodies = {body.path: body.config for body in engine.bodies}
    assert set(bodies) == {"/World/Robot", "/Rig/car_base_link", "/Rig/cart", "/Rig/base_footprint"}
    assert (bodies["/Rig/cart"].cmd_vel_topic, bodies["/Rig/cart"].cmd_vel_stamped) == ("cmd_vel", True)
    assert (bodies["/World/Robot"].frame_id, bodies["/World/Robot"].ground_truth_topic) == ("robot_link", "truth")
    assert bodies["/Rig/base_footprint"].follow_frame == "base_footprint"
    assert {"/Rig/base_footprint/on_tf", "/Rig/base_footprint/on_tf_too"} < set(engine.sensors)
    np.testing.assert_allclose(pose_of(engine, "front", 10**9), expected_pose((2, 0, 1), 90), atol=1e-9)
    np.testing.assert_allclose(pose_of(engine, "stacked", 10**9), expected_pose((2, 1, 1), 180), atol=1e-9)
    np.testing.assert_allclose(pose_of(engine, "on_robot"), expected_pose((1, 2, 1), 180), atol=1e-9)


def test_a_parent_inside_an_instance_carries_the_sensor_alone(rig):
    stage = stages.new_stage()
    stage.CreateClassPrim("/Model")
    stages.add_xform(stage, "/Model/mast", (0, 0, 2))
    for name, x in (("A", 1), ("B", 5)):
        robot = stages.add_xform(stage, f"/World/{name}", (x, 0, 0))
        robot.GetReferences().AddInternalReference("/Model")
        robot.SetInstanceable(True)
    engine = load(stage, rig(f"sensors: [{{{LIDAR}, parent: /World/B/mast}}]"))
    assert list(engine.sensors) == ["/World/B/mast/front"]
    np.testing.assert_allclose(pose_of(engine), expected_pose((5, 0, 2)), atol=1e-9)
    with pytest.raises(SceneError, match="mast could be /World/A/mast or /World/B/mast"):
        load(stage, rig(f"sensors: [{{{LIDAR}, parent: mast}}]"))


def test_a_preset_of_ones_own_may_have_a_housing_and_other_units(rig, tmp_path):
    preset = Usd.Stage.CreateNew(str(tmp_path / "my lidar.usda"))  # Centimetres and Y up.
    preset.SetDefaultPrim(stages.add_xform(preset, "/Device", (7, 8, 9)))
    stages.add_box(preset, "/Device/Housing", (0, 0, 0), 10)
    stages.add_sensor(preset, "/Device/Head", "OmniLidar", LidarConfig, position=(0, 20, 0), rotation=(0, 0, 0))
    preset.Save()
    entry = "name: front, preset: my lidar.usda, xyz: [0, 0, 1], overrides: {rotPatternFiringResDeg: 90}"
    engine = load(robot_stage(), rig(f"sensors: [{{{entry}}}]"))
    assert model_of(engine).config.rotPatternFiringResDeg == 90
    np.testing.assert_allclose(pose_of(engine), expected_pose((0, 0, 1)), atol=1e-9)
    housing = engine.motion.poses([engine.motion.node("/Rig/front/Housing")], [0], np.eye(3))[0, 0]
    np.testing.assert_allclose(housing[:3, 3], (0, 0, 0.8), atol=1e-9)


@pytest.mark.parametrize(
    ("override", "name", "value"),
    [
        ("farRangeM: 50", "farRangeM", 50),
        ("range_noise_m: 1e-3", "range_noise_m", 0.001),
        ("maxReturns: 010", "maxReturns", 10),
        ("frameRate: 20", "frameRate", (20, 1)),
        ("frameRate: [25, 2]", "frameRate", (25, 2)),
        ("instantLidar: True", "instantLidar", True),
        ("point_layout: Velodyne", "point_layout", "velodyne"),
        ("frame_id: NO", "frame_id", "NO"),
        ("marketName: 1.10", "marketName", "1.10"),
        ("intensityMappingEncoding: [0, 1.5]", "intensityMappingEncoding", (0, 1.5)),
        ("intensityMappingEncoding: []", "intensityMappingEncoding", ()),
        ("ignore_prims: /World/Wall", "ignore_prims", ("/World/Wall",)),
        ("'omni:sensor:LidarWpm:nearRangeM': 2", "nearRangeM", 2),
        (
            "firingPattern: {p002: {azimuthDeg: [0], elevationDeg: [3], fireTimeNs: [0], channelId: [9]}}",
            *("firingPattern.p002.elevationDeg", (3,)),
        ),
    ],
)
def test_overrides_as_people_type_them(rig, override, name, value):
    engine = load(robot_stage(), rig(f"sensors: [{{{LIDAR}, overrides: {{{override}}}}}]"))
    assert model_of(engine).config.flat()[name] == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows_editors(rig, encoding):
    lines = "# Kühler", "sensors:", "- name: front", "  preset: Velodyne VLP-16", "  xyz: 1, 2, 3", "  overrides:"
    text = "\r\n".join(lines)
    engine = load(robot_stage(), rig(text.encode(encoding)))
    np.testing.assert_allclose(pose_of(engine), expected_pose((1, 2, 3)), atol=1e-9)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("position: [0, 0, 1]", "position: no such key (did you mean xyz?)"),
        ("xyz: [0,5, 0, 1]", "xyz: should be three numbers"),
        ("xyz: [.nan, 0, inf]", "xyz: should be three numbers"),
        ("rpy: [0, 0, 90]", "rpy: is in radians, and 90 is more than a turn; use rpy_deg"),
        ("rpy: [0, 0, 1], rpy_deg: [0, 0, 1]", "rpy and rpy_deg: give one of them"),
        ("parent: /World/Robto", "parent: there is no prim or earlier entry /World/Robto (did you mean /World/Robot?)"),
        ("parent: base_link", "for a TF frame, write tf:base_link"),
        ("parent: {tf: base_link}", "parent: should be one word or path, such as tf:base_link"),
        ("parent: Flat", "parent: /World/Flat is scaled flat"),
        ("overrides: {farRange: 5}", "overrides: farRange: no such attribute (did you mean farRangeM?)"),
        ("overrides: {farRangeM: 5 m}", "overrides: farRangeM: should be a valid number, not '5 m'"),
        ("overrides: {farRangeM: 0.1}", "overrides: farRangeM: should be greater than nearRangeM"),
        ("overrides: [farRangeM]", "overrides: should be a mapping"),
    ],
)
def test_errors_name_file_entry_and_key(rig, keys, message):
    stage = robot_stage()
    stages.place(stage.DefinePrim("/World/Flat", "Xform"), scale=(1, 1, 0))
    path = rig(f"sensors:\n  - {{{LIDAR}, {keys}}}")
    with pytest.raises(SceneError) as error:
        load(stage, path)
    assert str(error.value).startswith(f"{path}:2: sensor front: ") and message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a rig is a mapping"),
        ("sensors:", "the rig lists no sensors"),
        ("sensor: []", "sensor: no such key (did you mean sensors?)"),
        ("sensors: {name: a, preset: b}", "sensors: should be a list"),
        ("sensors:\n\t- name: a", "line 2 has a tab, where YAML needs plain spaces"),
        ("sensors:\n  - name:\N{NO-BREAK SPACE}a\n    preset: b", "line 2 has a no-break space"),
        (f"bases: [{{name: cart}}]\nsensors: [{{{LIDAR}, parent: kart}}]", "kart (did you mean cart?)"),
        (b"# \xfc\nsensors: []", "not a YAML text in UTF-8"),
        ("sensors: &a [*a]", "recursive"),
        ("sensors:\n  - name: a\n    preset: b\n    name: c", ":4: not valid YAML: name is given twice"),
        (f"sensors: [{{{LIDAR}}}, {{{LIDAR}}}]", "name: is taken by an earlier entry"),
        ("sensors: [{name: my lidar, preset: a}]", "name: should be a node name"),
        ("sensors: [{name: a}]", "preset: is missing"),
        ("sensors: [{name: a, preset: vlp16}]", "preset: there is no vlp16 (did you mean velodyne_vlp16?)"),
        ("sensors: [{name: a, preset: gone.usda}]", "gone.usda: No such file"),
        ("bases: [{name: a, trajectory: gone.tum}]", "base a: trajectory: there is no file"),
        ("bases: [{name: a, prim: Robot, parent: world}]", "base a: parent: has no effect with `prim`"),
        ("bases: [{name: a, follow_frame: b, cmd_vel_topic: c}]", "each move the prim; keep one"),
    ],
)
def test_files_that_cannot_be_used(rig, text, message):
    path = rig(text)
    with pytest.raises(SceneError) as error:
        load(robot_stage(), path)
    assert str(error.value).startswith(str(path)) and message in str(error.value)


def test_a_missing_rig_is_named(tmp_path):
    with pytest.raises(SceneError, match=r"gone\.yaml: cannot be read: No such file"):
        load(robot_stage(), tmp_path / "gone.yaml")
