import math

import numpy as np
import pytest

from robot_files import IMU, LIDAR, WALL_X, cart, rover, world, write
from wpm_ros import SceneError, Simulation
from wpm_ros.engine.loading import load

RAY_ANGLES = np.linspace(-0.5, 0.5, 21)
HINGE = """<link name="flag"><visual><geometry><box size="0.2 0.2 0.2"/></geometry></visual></link>
  <joint name="hinge" type="continuous"><parent link="laser"/><child link="flag"/><origin xyz="2 0 0"/></joint>"""


def scan_ranges(simulation):
    (frame,) = (frame for frame in simulation.step(0.2) if "front_lidar" in frame.sensor)
    azimuths, _, ranges = np.asarray(frame["Coordinates"]).T
    np.testing.assert_allclose(np.radians(azimuths), RAY_ANGLES, atol=1e-5)
    return ranges


def rig(folder, text):
    return write(folder, "rig.yaml", text)


def test_a_robot_scans_from_its_pose_and_drives_within_its_limits(tmp_path):
    with Simulation(world(tmp_path), robot=rover(tmp_path), robot_pose=(1, 2, 0, 0.3), strict=True) as simulation:
        gap = WALL_X - 1 - 0.25 * math.cos(0.3)
        np.testing.assert_allclose(scan_ranges(simulation), gap / np.cos(RAY_ANGLES + 0.3), atol=1e-4)
        simulation.drive("rover", 3.0, 0.0, linear_y=1.0)
        simulation.step(2)
        travelled = 0.5 * 2 - 0.5**2 / 2
        expected = (1 + travelled * math.cos(0.3), 2 + travelled * math.sin(0.3), 0)
        np.testing.assert_allclose(simulation.pose("my_robot")[0], expected, atol=1e-6)
        simulation.update("front_lidar", {"farRangeM": 5})
        assert simulation.config("rover/front_lidar")["farRangeM"] == 5
        with pytest.raises(KeyError, match="did you mean rover"):
            simulation.pose("rovr")


def test_a_robot_stands_upright_and_in_metres_on_a_stage_in_centimetres_with_y_up(tmp_path):
    scene = write(tmp_path, "empty.usda", '#usda 1.0\n(\n metersPerUnit = 0.01\n upAxis = "Y"\n)\n')
    with Simulation(scene, robot=rover(tmp_path, extra=HINGE), robot_pose=(1, 0, 0, math.pi / 2)) as simulation:
        position, quaternion = simulation.pose("laser")
        np.testing.assert_allclose(position, (1, 0.25, 0.5), atol=1e-6)
        np.testing.assert_allclose(quaternion, (0, 0, math.sqrt(0.5), math.sqrt(0.5)), atol=1e-6)
        np.testing.assert_allclose(simulation.pose("flag")[0], (1, 2.25, 0.5), atol=1e-6)
        (frame,) = (frame for frame in simulation.step(0.2) if "front_lidar" in frame.sensor)
        np.testing.assert_allclose(np.asarray(frame["Coordinates"])[:, 2].min(), 1.9, atol=1e-4)


def test_a_model_in_a_world_has_its_sensors_and_its_base(tmp_path):
    with Simulation(world(tmp_path, cart()), strict=True) as simulation:
        np.testing.assert_allclose(scan_ranges(simulation), (WALL_X - 0.25) / np.cos(RAY_ANGLES), atol=1e-4)
        simulation.drive("cart", 0.5, 0.0)
        simulation.step(1)
        np.testing.assert_allclose(simulation.pose("front_lidar")[0], (0.625, 0, 0.5), atol=1e-6)


def test_a_rig_places_robots_and_changes_swaps_and_adds_their_sensors(tmp_path):
    rover(tmp_path)
    text = """
robots:
  - {name: a, file: my_robot.urdf.xacro, namespace: a, args: {reach: 1}, xyz: [0, 5, 0], rpy_deg: [0, 0, 90]}
  - {name: b, file: my_robot.urdf.xacro, namespace: b}
sensors:
  - {name: front_lidar, parent: a, overrides: {farRangeM: 3}}
  - {name: front_lidar, parent: b, preset: sick_microscan3}
  - {name: compass, preset: magnetometer, parent: a/laser, xyz: [1, 0, 0]}
"""
    with Simulation(world(tmp_path), rig=rig(tmp_path, text), strict=True) as simulation:
        np.testing.assert_allclose(simulation.pose("compass")[0], (0, 7, 0.5), atol=1e-6)
        changed, swapped = simulation.config("a/front_lidar"), simulation.config("b/front_lidar")
        assert (changed["farRangeM"], changed["frameRate"]) == (3, (5, 1))
        assert (swapped["farRangeM"], swapped["frame_id"], swapped["topics"][0]) == (64, "laser", "scan:=scan")
        assert len(simulation.sensors) == 5


@pytest.mark.parametrize("parent", ["laser", "front_lidar"])
@pytest.mark.parametrize("is_urdf", [True, False], ids=["urdf", "sdf"])
def test_a_sensor_rides_on_the_frame_that_a_link_shares_with_a_gazebo_sensor(tmp_path, is_urdf, parent):
    scene, robot = (world(tmp_path), rover(tmp_path)) if is_urdf else (world(tmp_path, cart()), None)
    text = f"sensors: [{{name: compass, preset: magnetometer, parent: {parent}, xyz: [1, 2, 3]}}]"
    with Simulation(scene, robot=robot, rig=rig(tmp_path, text), strict=True) as simulation:
        np.testing.assert_allclose(simulation.pose("compass")[0], (1.25, 2, 3.5), atol=1e-6)


def test_a_ros2_control_robot_takes_its_base_from_the_rig(tmp_path):
    robot = rover(tmp_path, IMU, '<plugin name="control" filename="gz_ros2_control-system"/>')
    assert any("cmd_vel_topic" in problem.message for problem in load(world(tmp_path), robot=robot).problems)
    text = "robots: [{name: r, file: my_robot.urdf.xacro, cmd_vel_topic: go, kind: ackermann, min_turning_radius: 2}]"
    assert not any("ros2_control" in item.message for item in load(world(tmp_path), rig(tmp_path, text)).problems)
    with Simulation(world(tmp_path), rig=rig(tmp_path, text)) as simulation:
        simulation.drive("r", 0.0, 1.0)
        simulation.step(1)
        np.testing.assert_allclose(simulation.pose("r")[1], (0, 0, 0, 1), atol=1e-9)
        simulation.drive("r", 1.0, 3.0)
        simulation.step(3)
        x, y, _ = simulation.pose("r")[0]
        assert math.hypot(x, y - 2) == pytest.approx(2, abs=1e-3)


USD_ROBOT = """#usda 1.0
(
    defaultPrim = "Bot"
    metersPerUnit = 0.01
    upAxis = "Y"
)
def Xform "Bot" {
    double3 xformOp:translate = (0, 10, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def Xform "mast" {
        double3 xformOp:translate = (50, 100, 0)
        uniform token[] xformOpOrder = ["xformOp:translate"]
    }
}
"""


def test_a_usd_robot_stands_upright_on_its_own_axes(tmp_path):
    scene, robot = world(tmp_path, cart()), write(tmp_path, "bot.usda", USD_ROBOT)
    with Simulation(scene, robot=robot, robot_pose=(1, 1, 0, math.pi / 2)) as simulation:
        np.testing.assert_allclose(simulation.pose("/Rig/Bot/Bot/mast")[0], (1, 1.5, 1.1), atol=1e-6)
        simulation.drive("bot", 1.0, 0.0)
        simulation.step(1)
        np.testing.assert_allclose(simulation.pose("Bot")[0], (1, 1.8, 0), atol=1e-6)


@pytest.mark.parametrize(
    ("pose", "mast"), [("xyz: [3, 0, 0]", (3.5, 0, 1)), ("rpy_deg: [0, 0, 90]", (0, 0.5, 1.1))], ids=["xyz", "rpy"]
)
def test_a_base_on_a_prim_takes_a_start_pose_and_keeps_what_it_omits(tmp_path, pose, mast):
    text = f"bases: [{{name: base, prim: Bot, {pose}}}]\nsensors: [{{name: imu, preset: imu, parent: mast}}]"
    with Simulation(write(tmp_path, "bot.usda", USD_ROBOT), rig=rig(tmp_path, text)) as simulation:
        np.testing.assert_allclose(simulation.pose("imu")[0], mast, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("robots: [{name: r}]", "robot r: file: is missing"),
        ("robots: [{name: r, file: gone.urdf}]", "robot r: .*gone.urdf"),
        ("robots: [{name: r, file: yard.world, args: [a]}]", "args: should be a mapping"),
        ("sensors: [{name: front_lidr, overrides: {farRangeM: 3}}]", "did you mean front_lidar"),
        ("sensors: [{name: front_lidar, overrides: {farRange: 3}}]", r"rig.yaml:1: .*did you mean farRangeM"),
        ("sensors: [{name: front_lidar, xyz: [1, 0, 0]}]", "stays where it is"),
    ],
)
def test_a_fault_in_the_rig_is_named(tmp_path, text, message):
    with pytest.raises(SceneError, match=message):
        load(world(tmp_path), rig(tmp_path, text), robot=rover(tmp_path, LIDAR))


@pytest.mark.parametrize(
    ("has_robot", "pose", "message"),
    [(False, (0, 0, 0, 0), "without a robot"), (True, (0, 0, 0), "x, y, z and yaw"), (True, (0, 0, 0, 90), "radians")],
)
def test_a_bad_robot_pose_is_refused(tmp_path, has_robot, pose, message):
    with pytest.raises(SceneError, match=message):
        load(world(tmp_path), robot=rover(tmp_path) if has_robot else None, robot_pose=pose)
