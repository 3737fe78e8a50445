"""A robot in ROS: its names, its description, its joints, and its base's odometry."""

import math
import subprocess

import pytest
import yaml
from geometry_msgs.msg import Twist, Vector3
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from arm_robot import TRACK_M, URDF, WHEEL_RADIUS_M, robot_files
from driver_kit import MS, WPM, links, send_tf, xyz
from stages import WALL_X
from wpm_ros.ros.frames.urdf_text import jointed_links
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.ros.transport.endpoints import latched
from wpm_ros.sensors.base.ros.messages import header

LINKS = {"left_wheel", "right_wheel", "turret", "mast", "weight", "laser", "flag"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    entries = "name: bot", "name: other, namespace: b, xyz: [0, 5, 0], follow_joint_states: arm"
    scene, rig = robot_files(tmp_path_factory.mktemp("robots"), *entries)
    with DriverProcess(scene, rig=rig, strict=True) as driver:
        yield driver


@pytest.fixture
def driver(shared):
    shared.reset()
    shared.publish("/b/arm", JointState(name=["pan"], position=[0.0]))
    return shared


def drive(driver, forward, yaw_rate, seconds):
    command = Twist(linear=Vector3(x=forward), angular=Vector3(z=yaw_rate))
    for _ in range(round(seconds / 0.4)):
        driver.publish("/cmd_vel", command)
        driver.step(0.4)


def test_two_robots_have_their_own_topics_and_frames(driver):
    topics = {name: driver.subscribe(name) for name in ("/scan", "/imu", "/odom", "/b/scan", "/b/imu", "/b/odom")}
    moving, fixed = driver.subscribe("/tf"), driver.subscribe("/tf_static")
    driver.step(0.3)
    frames = [messages[-1].header.frame_id for messages in topics.values()]
    assert frames == ["laser", "laser", "odom", "b/laser", "b/laser", "b/odom"]
    children = [child for _, child in links(moving + fixed)]
    assert sorted(children) == sorted(["world", *(ns + link for ns in ("", "b/") for link in (*LINKS, "base_link"))])
    assert jointed_links(driver.subscribe("/b/robot_description")[0].data).keys() == LINKS
    assert driver.get("/b/lds", "frame_id") == "laser"


def test_the_wheels_roll_as_the_base_drives(driver):
    states, odometry, moving = map(driver.subscribe, ("/joint_states", "/odom", "/tf"))
    drive(driver, 0.5, 0.4, 0.8)
    speeds = dict(zip(states[-1].name, states[-1].velocity, strict=True))
    assert speeds["left"] == pytest.approx((0.5 - 0.4 * TRACK_M / 2) / WHEEL_RADIUS_M)
    assert speeds["right"] == pytest.approx((0.5 + 0.4 * TRACK_M / 2) / WHEEL_RADIUS_M)
    angles = dict(zip(states[-1].name, states[-1].position, strict=True))
    yaw = 2 * math.asin(odometry[-1].pose.pose.orientation.z)
    assert (angles["right"] - angles["left"]) * WHEEL_RADIUS_M / TRACK_M == pytest.approx(yaw)
    turn = links(moving)["base_link", "left_wheel"].transform.rotation
    assert abs(turn.y) == pytest.approx(abs(math.sin(angles["left"] / 2)))


def test_a_sensor_moves_with_followed_joints_and_waits_for_them(driver):
    scans, moving = driver.subscribe("/b/scan"), driver.subscribe("/tf")
    for time_ms in (10, 300):
        driver.publish("/b/arm", JointState(header=header(time_ms * MS, ""), name=["pan", "lift"], position=[0.5, 0.2]))
    driver.step(0.3)
    assert scans[-1].ranges[1] == pytest.approx((WALL_X - 0.3) / math.cos(0.5) - 1.2, abs=0.02)
    assert xyz(links(moving)["b/turret", "b/weight"].transform.translation) == pytest.approx([-1, 0, 0.1 - 2 * 0.2])
    count = len(scans)
    driver.resume()
    driver.wait_for(lambda: "waiting for /b/arm: pan was last stamped 0.300 s" in driver.log, "the reason")
    driver.pause()
    assert len(scans) == count


def test_odometry_errors_reach_the_topic_and_tf_but_not_the_sensors(driver):
    odometry, moving, scans = map(driver.subscribe, ("/odom", "/tf", "/scan"))
    driver.set("bot", {"odom_scale_error": 0.25})
    drive(driver, 1.0, 0.0, 0.8)
    driver.step(1.2)
    driver.set("bot", {"odom_scale_error": 0.0})
    true_x = driver.pose("bot")[0][0]
    assert true_x > 0.5
    assert odometry[-1].pose.pose.position.x == pytest.approx(1.25 * true_x)
    assert odometry[-1].pose.covariance[0] == pytest.approx((0.25 * true_x) ** 2, rel=1e-3)
    assert links(moving)["odom", "base_link"].transform.translation.x == odometry[-1].pose.pose.position.x
    assert links(moving)["odom", "base_link_exact"].transform.translation.x == pytest.approx(true_x)
    assert scans[-1].ranges[1] == pytest.approx(WALL_X - 1.5 - true_x, abs=0.02)


def test_links_are_left_to_the_node_that_describes_them_while_it_runs(driver):
    def children():
        moving = driver.subscribe("/tf")
        driver.step(0.02)
        return {child for _, child in links(moving + fixed[-1:])}

    fixed, node = driver.subscribe("/tf_static"), driver.node
    send_tf(driver, "base_link", "turret", 0, (0.3, 0, 0.5))
    driver.subscribe("/joint_states")
    description = node.create_publisher(String, "/robot_description", latched())
    description.publish(String(data=URDF))
    driver.wait_for(lambda: ("mast", "laser") not in links(fixed[-1:]), "the driver to give way")
    assert LINKS.isdisjoint(children())
    assert {"base_link", "b/turret", "b/laser"} <= children()
    assert node.count_publishers("/robot_description") == 1
    node.destroy_publisher(description)
    driver.wait_for(lambda: ("mast", "laser") in links(fixed[-1:]), "the driver to take over")
    assert children() >= LINKS
    send_tf(driver, "mast", "laser", 0, (0.22, 0, 0), topic="/tf_static")
    driver.wait_for(lambda: "another node places laser" in driver.log, "a note on the link that differs")
    assert not [line for line in driver.log.splitlines() if "[WARN]" in line and "another node" in line]


def test_the_list_and_a_bag_have_the_same_names(tmp_path):
    scene, rig = robot_files(tmp_path, "name: bot, namespace: a")
    common = [scene, "--rig", str(rig)]
    listing = yaml.safe_load(subprocess.check_output([*WPM, "run", *common, "--list"], text=True))
    assert listing["a/gyro"] == {"/a/imu": "sensor_msgs/msg/Imu"}
    command = [*WPM, "record", *common, "--duration", "0.2", "-o", str(tmp_path / "bag")]
    counts = dict(line.split()[::-1] for line in subprocess.check_output(command, text=True).splitlines()[1:])
    assert [counts[f"/a/{name}"] for name in ("scan", "imu", "joint_states", "robot_description")] == [
        "2",
        "10",
        "11",
        "1",
    ]
