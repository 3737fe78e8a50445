"""A ray sensor sees past its own housing, and says so when the rest of its robot blocks it."""

import numpy as np
import pytest
from pxr import Sdf, UsdGeom

from lidars import CARRIED, add_faces, add_lidar, box_faces, flash, ranges, robot_in_room, scan, spinner, tube_faces
from stages import add_box, add_product, add_sheet, add_xform, new_stage
from wpm_ros import Simulation
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.base.housing import View, find_surroundings

AROUND = [0, 90, 180, 270]


def problems(stage, path=CARRIED):
    return [(item.severity, item.message) for item in Engine(load(stage), device="cpu").problems if item.prim == path]


def seen(stage, device):
    return ranges(scan(Simulation(stage, device=device))).tolist()


def test_a_rig_sensor_in_the_visual_of_its_link_has_every_point(tmp_path, device):
    stage = new_stage()
    add_box(stage, "/Room", (0, 0, 0), 10)
    add_xform(stage, "/laser")
    visual = UsdGeom.Cylinder.Define(stage, "/laser/visual")
    visual.CreateRadiusAttr(0.05)
    visual.CreateHeightAttr(0.04)
    rig = tmp_path / "rig.yaml"
    rig.write_text("sensors: [{name: lidar, preset: velodyne_vlp16, parent: laser}]")
    assert scan(Simulation(stage, rig=rig, device=device))["Counts"][0] == 16 * 1800
    notes = [item.message for item in Engine(load(stage, rig)).problems if item.severity == "note"]
    assert "sees past its housing, /laser/visual" in notes


@pytest.mark.parametrize(
    "faces",
    [
        pytest.param(box_faces((0, 0, 0), 0.1), id="closed"),
        pytest.param(box_faces((0, 0, 0), 0.1)[:, ::-1], id="inside out"),
        pytest.param(box_faces((0, 0, 0), 0.1)[:5], id="with no lid"),
        pytest.param(tube_faces(0.05, 0.01), id="a bare ring"),
        pytest.param(np.concatenate([tube_faces(0.05, 0.04), tube_faces(0.06, 0.04)]), id="with two walls"),
        pytest.param(box_faces((0, 0, 0.05), 0.1), id="with the sensor on its floor"),
        pytest.param(box_faces((0.1, 0, 0), 0.29), id="at the size limit"),
    ],
)
def test_a_housing_is_seen_past_with_a_note(faces, device):
    stage = robot_in_room(flash(AROUND))
    add_faces(stage, "/World/Robot/Housing", faces)
    assert seen(stage, device) == pytest.approx([5] * 4)
    assert problems(stage) == [("note", "sees past its housing, /World/Robot/Housing")]


def test_a_housing_of_two_halves_is_seen_past_with_the_parts_inside_it(device):
    stage = robot_in_room(flash(AROUND))
    faces = box_faces((0, 0, 0), 0.1)
    add_faces(stage, "/World/Robot/Front", faces[::2])
    add_faces(stage, "/World/Robot/Back", faces[1::2])
    add_box(stage, "/World/Robot/Lens", (0.03, 0, 0), 0.02)
    assert seen(stage, device) == pytest.approx([5] * 4)
    assert problems(stage) == [
        ("note", "sees past its housing, /World/Robot/Front, /World/Robot/Back, /World/Robot/Lens")
    ]


def test_a_capsule_or_a_point_instance_can_be_a_housing(device):
    stage = robot_in_room(flash([0, 0, 0], [0, 90, -90]))
    capsule = UsdGeom.Capsule.Define(stage, "/World/Robot/Pods/Capsule")
    capsule.CreateRadiusAttr(0.04)
    capsule.CreateHeightAttr(0.1)
    assert seen(stage, device) == pytest.approx([5] * 3)
    pods = UsdGeom.PointInstancer.Define(stage, "/World/Robot/Pods")
    pods.CreatePrototypesRel().SetTargets([capsule.GetPath()])
    pods.CreateProtoIndicesAttr([0, 0])
    pods.CreatePositionsAttr([(0, 0, 0), (1, 0, 0)])
    assert seen(stage, device) == pytest.approx([0.96, 5, 5], abs=1e-3)


def test_the_rest_of_the_robot_still_blocks_and_other_sensors_still_see_the_housing(device):
    stage = robot_in_room(flash(AROUND, nearRangeM=0.01))
    add_faces(stage, "/World/Robot/Housing", box_faces((0, 0, 0), 0.1))
    add_box(stage, "/World/Robot/Housing/Mast", (-0.11, 0, 0), (0.02, 0.02, 0.2))
    add_lidar(stage, flash(), "/World/Other", position=(-2, 0.03, 0))
    own, other = Simulation(stage, device=device).step(0.1)
    assert ranges(own) == pytest.approx([5, 5, 0.1, 5])
    assert ranges(other) == pytest.approx([1.95])


def test_each_tile_sees_past_its_own_housing(device):
    stage = robot_in_room(flash())
    add_lidar(stage, {}, "/World/Robot/Second", position=(1, 1, 0))
    add_product(stage, [CARRIED, "/World/Robot/Second"], "PointCloud")
    add_box(stage, "/World/Robot/Housing", (1, 1, 0), 0.1)
    assert seen(stage, device) == pytest.approx([5, 4])


def test_each_mount_of_an_array_has_its_own_housing():
    stage = robot_in_room(flash())
    add_box(stage, "/World/Robot/Body", (0, 0, 0), (3.9, 1, 1))
    add_box(stage, "/World/Robot/Cup", (2, 0, 0), 0.03)
    scene = load(stage).scene
    mounts = np.eye(4)[None].copy()
    mounts[0, 0, 3] = 2
    node = scene.hierarchy.nodes["/World/Robot"]
    found = find_surroundings(scene, [node], np.eye(3), View(mounts=mounts), np.empty(0, np.uint8))
    assert (found.note(scene), found.blocked_share) == ("sees past its housing, /World/Robot/Cup", 0)


@pytest.mark.parametrize("size", [(1.1, 1.4, 2.2), (4, 3, 2.5)], ids=["lift car", "room"])
def test_a_lift_car_or_a_room_is_no_housing_and_no_impairment(size, device):
    stage = robot_in_room(spinner(resolution=1, sweep="turn"), position={0: (0, 0, 0), 1: (0, 0, 1)})
    add_box(stage, "/World/Robot/Cabin", (0, 0, 0), size)
    assert seen(stage, device)[::90] == pytest.approx([size[0] / 2, size[1] / 2] * 2, abs=1e-4)
    assert problems(stage) == []


def test_a_cover_that_leaves_most_of_the_view_open_keeps_its_shadow(device):
    stage = robot_in_room(flash(AROUND, nearRangeM=0.01))
    add_faces(stage, "/World/Robot/Cover", box_faces((0, 0, 0), (0.2, 0.2, 0.02))[[0, 4, 5]])
    assert seen(stage, device) == pytest.approx([5, 5, 0.1, 5])
    assert problems(stage) == []


def test_a_small_obstacle_close_to_the_sensor_is_no_housing(device):
    stage = robot_in_room(flash(nearRangeM=0.001))
    add_sheet(stage, "/World/Robot/Back", (-0.01, 0, 0), (0.2, 0.2))
    add_sheet(stage, "/World/Obstacle", (0.01, 0, 0), (0.2, 0.2))
    assert seen(stage, device) == pytest.approx([0.01])
    assert problems(stage) == []


@pytest.mark.parametrize("mover", ["crate", "robot", "followed robot"])
def test_a_crate_that_only_starts_at_the_sensor_is_no_housing(mover, device):
    stage = robot_in_room(flash(), position={0: (0, 0, 0), 0.05: (-2, 0, 0)} if mover == "robot" else (0, 0, 0))
    add_box(stage, "/World/Crate", {0: (0, 0, 0), 0.05: (2, 0, 0)} if mover == "crate" else (0, 0, 0), 0.2)
    if mover == "followed robot":
        robot = stage.GetPrimAtPath("/World/Robot")
        robot.CreateAttribute("wpm:body:follow_frame", Sdf.ValueTypeNames.String).Set("base_link")
    simulation = Simulation(stage, device=device)
    if mover == "followed robot":
        simulation.set_pose("/World/Robot", (-2, 0, 0), (0, 0, 0, 1), teleport=True)
    assert ranges(simulation.step(0.2)[1]) == pytest.approx([1.9])


def test_a_housing_is_measured_in_metres_along_the_sensors_axes(device):
    stage = new_stage()
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    add_sheet(stage, "/World/Wall", (500, 0, 0), (9000, 9000))
    add_xform(stage, "/World/Robot", rotation=(0, 0, 45))
    add_box(stage, "/World/Robot/Housing", (0, 0, 0), 28)
    add_lidar(stage, flash(), CARRIED)
    assert seen(stage, device) == pytest.approx([5 * np.sqrt(2)])


@pytest.mark.parametrize("position", [(0, 0, 0), {0: (0, 0, 0), 1: (1, 0, 0)}], ids=["still", "moving"])
def test_a_sensor_inside_its_chassis_is_reported_until_that_is_ignored(position):
    stage = robot_in_room(spinner(), position=position)
    add_box(stage, "/World/Robot/Chassis", (0, 0, 0), (0.6, 0.5, 0.2))
    ((severity, message),) = problems(stage)
    assert severity == "warning"
    assert message.startswith("its own robot blocks about 100 % of its view, with /World/Robot/Chassis;")
    sensor = Engine(load(stage)).sensors[CARRIED]
    assert sensor.model.impairment == message
    assert sensor.prepare({"ignore_prims": ["/World/Robot/Chassis"]}).impairment == ""


@pytest.mark.parametrize(("covered_deg", "is_reported"), [(150, False), (240, True)])
def test_only_a_robot_that_blocks_most_of_the_view_is_reported(covered_deg, is_reported):
    stage = robot_in_room(spinner())
    add_faces(stage, "/World/Robot/Guard", tube_faces(0.4, 0.2, covered_deg))
    messages = [message for _, message in problems(stage)]
    assert len(messages) == is_reported
    if is_reported:
        assert int(messages[0].split()[5]) == pytest.approx(100 * covered_deg / 360, abs=2)


def test_neither_the_robots_glass_nor_a_wall_of_the_scene_is_reported():
    stage = robot_in_room(flash())
    add_sheet(stage, "/World/Robot/Windscreen", (0.1, 0, 0), (1, 1), "clear_glass")
    add_sheet(stage, "/World/Wall", (0.2, 0, 0), (1, 1))
    assert problems(stage) == []
    add_sheet(stage, "/World/Robot/Board", (0.15, 0, 0), (1, 1))
    assert [severity for severity, _ in problems(stage)] == ["warning"]
