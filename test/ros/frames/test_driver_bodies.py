"""Prims that TF or `cmd_vel` moves."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import Twist, TwistStamped
from tf2_msgs.msg import TFMessage

import stages
from driver_kit import (
    FIRE_TIMES_S,
    MS,
    add_fan,
    linger,
    links,
    make_body,
    points,
    send_tf,
    stamps_ms,
    status,
    tick,
    xyz,
)
from stages import WALL_X, saved, wall_stage
from wpm_ros import Simulation
from wpm_ros.ros.frames.frame_tree import transform_message
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import vector3


def twist(forward, yaw_rate=0.0):
    return Twist(linear=vector3((forward, 0, 0)), angular=vector3((0, 0, yaw_rate)))


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    stage = wall_stage(tmp_path_factory.mktemp("bases") / "scene.usda")
    robot = stages.add_xform(stage, "/World/Robot", (2, 1, 0))
    make_body(
        robot, frame_id="base_link", cmd_vel_topic="cmd_vel", max_linear_acceleration=2.0, ground_truth_topic="truth"
    )
    add_fan(stage, "/World/Robot/Lidar", (0, 0, 1))
    other = stages.add_xform(stage, "/World/Other", (0, -3, 0), (0, 0, 90))
    make_body(other, cmd_vel_topic="other/cmd_vel", cmd_vel_stamped=True, odom_topic="other/odom")
    with DriverProcess(saved(stage)) as driver:
        yield driver


def test_a_base_accelerates_times_out_and_carries_its_sensor(bases):
    bases.reset()
    odometry, truth, clouds = map(bases.subscribe, ("/odom", "/truth", "/lidar/points"))
    bases.publish("/cmd_vel", twist(0.8))
    bases.step(0.5)
    # 0.16 m while it speeds up for 0.4 s, then 0.08 m, and once the command is too old 0.16 m of braking.
    assert (odometry[-1].pose.pose.position.x, odometry[-1].twist.twist.linear.x) == pytest.approx((0.24, 0.8))
    np.testing.assert_allclose(points(clouds[2])["x"], WALL_X - 2 - (0.2 + FIRE_TIMES_S) ** 2, atol=1e-3)
    bases.step(1)
    assert (odometry[-1].pose.pose.position.x, odometry[-1].twist.twist.linear.x) == pytest.approx((0.4, 0))
    assert (odometry[-1].header.frame_id, odometry[-1].child_frame_id) == ("odom", "base_link")
    np.testing.assert_allclose(xyz(truth[-1].pose.pose.position), [2.4, 1, 0], atol=1e-9)


def test_a_bases_motion_does_not_depend_on_the_steps(bases):
    clouds, runs = bases.subscribe("/lidar/points"), []
    for steps in ([0.6], [0.003, 0.25, 0.047, 0.3]):
        bases.reset()
        clouds.clear()
        bases.publish("/cmd_vel", twist(1, 0.5))
        for step in steps:
            bases.step(step)
        runs.append([bytes(cloud.data) for cloud in clouds])
    assert len(set(runs[0])) == 6
    assert runs[0] == runs[1]


def test_the_driver_and_the_simulation_move_a_base_alike(bases):
    bases.reset()
    clouds = bases.subscribe("/lidar/points")
    simulation, frames = Simulation(bases.get("wpm", "scene"), device="cpu"), []
    simulation.update("/World/Robot/Lidar", {"elementsCoordsType": "CARTESIAN"})
    for forward, yaw_rate, seconds in ((1, 0.5, 0.255), (0.2, -1, 0.345)):
        bases.publish("/cmd_vel", twist(forward, yaw_rate))
        bases.step(seconds)
        simulation.drive("/World/Robot", forward, yaw_rate)
        frames += simulation.step(seconds)
        for path, axes in (("/World/Robot", "prim"), ("/World/Robot/Lidar", "ros")):
            theirs, ours = bases.pose(path, axes=axes), simulation.pose(path, axes=axes)
            assert np.concatenate(theirs).tolist() == np.concatenate(ours).tolist()
    assert len(frames) == 6
    assert [points(cloud)["x"].tolist() for cloud in clouds] == [
        frame["Coordinates"][:, 0].tolist() for frame in frames
    ]
    with pytest.raises(RuntimeError, match="did you mean /World/Robot"):
        bases.pose("/World/Robt")


def test_odom_is_left_without_a_parent_and_bases_share_it(bases):
    bases.reset()
    static, moving = bases.subscribe("/tf_static"), bases.subscribe("/tf")
    bases.publish("/other/cmd_vel", TwistStamped(twist=twist(10)))
    bases.publish("/cmd_vel", twist(math.nan))
    bases.step(0.2)
    tree = links(static + moving)
    assert set(tree) == {("odom", "world"), ("odom", "base_link"), ("odom", "other"), ("base_link", "lidar")}
    np.testing.assert_allclose(xyz(tree["odom", "world"].transform.translation), [-2, -1, 0], atol=1e-9)
    np.testing.assert_allclose(xyz(tree["odom", "base_link"].transform.translation), 0)
    np.testing.assert_allclose(xyz(tree["odom", "other"].transform.translation), [-2, -4 + 0.05, 0], atol=1e-9)


def test_the_world_leaves_odom_once_others_put_it_above(bases):
    bases.reset()
    send_tf(bases, "map", "odom", 0, (0, 0, 0), topic="/tf_static")
    send_tf(bases, "world", "map", 0, (0, 0, 0), topic="/tf_static")
    bases.wait_for(lambda: "no longer links" in bases.log)
    static = bases.subscribe("/tf_static")
    bases.wait_for(lambda: ("base_link", "lidar") in links(static))
    assert ("odom", "world") not in links(static)


def test_commands_of_the_other_type_and_an_empty_scene_are_pointed_out(wpm_driver, tmp_path):
    stage = stages.new_stage(tmp_path / "scene.usda")
    make_body(stages.add_xform(stage, "/World/Robot"), cmd_vel_topic="cmd_vel")
    add_fan(stage, "/World/Robot/Lidar")
    driver = wpm_driver(saved(stage), publish_tf=False)
    driver.node.create_publisher(TwistStamped, "/cmd_vel", 1)
    driver.wait_for(lambda: "needs cmd_vel_stamped: true" in driver.log)
    assert "scene.usda has no visible geometry" in driver.log
    assert driver.node.count_publishers("/tf") == driver.node.count_publishers("/tf_static") == 0


def test_a_sensor_rides_on_a_followed_frame_with_its_mount_from_tf_static(wpm_driver, tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    make_body(stages.add_xform(stage, "/World/Robot", (-50, 0, 0)), follow_frame="base_link")
    make_body(add_fan(stage, "/World/Robot/Lidar", (9, 9, 9)), follow_frame="laser")
    add_fan(stage, "/World/Robot/Spare")
    driver = wpm_driver(saved(stage), clock="follow", world_frame="map", max_lag=600)
    clouds, static = driver.subscribe("/lidar/points"), driver.subscribe("/tf_static")
    assert set(links(static)) == {("base_link", "spare")}

    tick(driver, 0)
    send_tf(driver, "base_link", "laser", 0, (0, -0.5, 1), yaw=-math.pi / 2, topic="/tf_static")
    send_tf(driver, "odom", "base_link", 0, (0, 0, 0), math.pi / 2)
    assert "set world_frame:=odom" in status(driver, "/lidar", lambda report: "root" in report["message"])["message"]
    send_tf(driver, "map", "odom", 0, (1, 0, 0))
    send_tf(driver, "map", "odom", 1000 * MS, (2, 0, 0))
    send_tf(driver, "odom", "base_link", 150 * MS, (0.3, 0, 0), math.pi / 2)
    tick(driver, 300 * MS)
    driver.wait_for(lambda: clouds)
    status(driver, "/wpm", lambda report: "latest is stamped 0.150 s" in report["message"])
    assert stamps_ms(clouds) == [0]
    assert "waiting for the transform from map to base_link" in driver.log

    send_tf(driver, "odom", "base_link", 300 * MS, (0.6, 0, 0), math.pi / 2)
    driver.wait_for(lambda: len(clouds) == 3)
    for index, cloud in enumerate(clouds):
        assert cloud.header.frame_id == "laser"
        np.testing.assert_allclose(points(cloud)["x"], WALL_X - 1.5 - 3 * (0.1 * index + FIRE_TIMES_S), atol=1e-3)

    # The other simulator starts again, somewhere else.
    tick(driver, 0)
    for time_ms in (0, 100):
        send_tf(driver, "map", "odom", time_ms * MS, (0, 0, 0))
        send_tf(driver, "odom", "base_link", time_ms * MS, (4, 0, 0), math.pi / 2)
    tick(driver, 100 * MS)
    driver.wait_for(lambda: len(clouds) == 4)
    np.testing.assert_allclose(points(clouds[3])["x"], WALL_X - 4.5, atol=1e-3)


def test_a_frame_that_another_node_publishes_gets_no_second_parent(wpm_driver, tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    make_body(stages.add_xform(stage, "/World/Robot", {0: (0, 0, 0), 1: (1, 0, 0)}), frame_id="base_link")
    for name in ("Lidar", "Spare"):
        add_fan(stage, f"/World/Robot/{name}")
    driver = wpm_driver(saved(stage))
    send_tf(driver, "mast", "lidar", 0, (0, 0, 1), topic="/tf_static")
    send_tf(driver, "odom", "base_link", 0, (0, 0, 0))
    driver.wait_for(lambda: driver.log.count("no longer publishes") == 2)
    static, moving = driver.subscribe("/tf_static"), driver.subscribe("/tf")
    driver.step(0.1)
    linger(driver)
    assert set(links(static + moving)) == {("mast", "lidar"), ("base_link", "spare")}


def test_a_step_waits_for_its_transforms_and_says_which_are_missing_and_a_reset_does_not(wpm_driver, tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    make_body(add_fan(stage, "/World/Lidar"), follow_frame="laser")
    driver = wpm_driver(saved(stage))
    clouds = driver.subscribe("/lidar/points")
    for time_ms in (0, 100):
        send_tf(driver, "world", "laser", time_ms * MS, (3, 0, 0))
    send_tf(driver, "world", "laser", 200 * MS, (math.nan, 0, 0))
    driver.step(0.15)
    np.testing.assert_allclose(points(clouds[0])["x"], WALL_X - 3, atol=1e-3)
    with pytest.raises(RuntimeError, match=r"from world to laser: the latest is stamped 0\.100 s"):
        driver.step(0.05)
    assert len(clouds) == 1

    driver.reset()
    assert driver.time_ns == 0
    for time_ms in (0, 100):
        send_tf(driver, "world", "laser", time_ms * MS, (5, 0, 0))
    driver.step(0.1)
    np.testing.assert_allclose(points(clouds[1])["x"], WALL_X - 5, atol=1e-3)


def test_a_followed_frame_may_hang_below_any_frame_of_the_drivers(wpm_driver, tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    make_body(add_fan(stage, "/World/OnBase"), follow_frame="base_scan")
    make_body(add_fan(stage, "/World/OnCart"), follow_frame="cart_scan")
    robot = stages.add_xform(stage, "/World/Robot", (2, 1, 0))
    make_body(robot, frame_id="base_link", cmd_vel_topic="cmd_vel", max_linear_acceleration=2.0)
    make_body(stages.add_xform(stage, "/World/Cart", {0: (0, 0, 0), 1: (3, 0, 0)}), frame_id="cart")
    driver = wpm_driver(saved(stage), strict=True)
    on_base, on_cart = driver.subscribe("/on_base/points"), driver.subscribe("/on_cart/points")
    mounts = [("base_link", "base_scan"), ("cart", "cart_scan")]
    transforms = [transform_message(0, *mount, (0.5, 0, 1), (0, 0, 0, 1)) for mount in mounts]
    driver.publish("/tf_static", TFMessage(transforms=transforms))
    driver.publish("/cmd_vel", twist(0.8))
    driver.step(0.3)
    times_s = 0.2 + FIRE_TIMES_S
    np.testing.assert_allclose(points(on_base[2])["x"], WALL_X - 2.5 - times_s**2, atol=1e-3)
    np.testing.assert_allclose(points(on_cart[2])["x"], WALL_X - 0.5 - 3 * times_s, atol=1e-3)


def test_a_viewer_gets_the_frames_again_while_paused_and_only_after_a_resets_clock(wpm_driver, tmp_path):
    stage = wall_stage(tmp_path / "scene.usda")
    make_body(stages.add_xform(stage, "/World/Robot"), cmd_vel_topic="cmd_vel")
    add_fan(stage, "/World/Robot/Lidar")
    driver = wpm_driver(saved(stage))
    driver.subscribe("/wpm/scene")
    moving, clocks = driver.subscribe("/tf"), driver.subscribe("/clock")
    driver.wait_for(lambda: len(moving) >= 3)
    assert {transform.header.stamp.nanosec for message in moving for transform in message.transforms} == {0}

    driver.step(0.5)
    clocks_at_first_frame = []

    def note(message):
        if message.transforms[0].header.stamp.nanosec == 0:
            clocks_at_first_frame.append(clocks[-1].clock.nanosec)

    driver.node.create_subscription(TFMessage, "/tf", note, 10)
    linger(driver)
    driver.reset()
    driver.wait_for(lambda: clocks_at_first_frame)
    assert clocks_at_first_frame[0] == 0
