"""Solid bases and rigid bodies through the driver, the plugin and bags."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from rosbags.highlevel import AnyReader

from solid_worlds import BASE, IMU, ROUND, base, box, floor, simulate, wall, write_world
from wpm_ros.cli.main import main
from wpm_ros.ros.testing import DriverProcess

PATIENT = f"{ROUND}\n double wpm:body:cmd_vel_timeout = 100"
FORWARD = Twist(linear=Vector3(x=1.0))
FALLING = """def Xform "probe" (prepend apiSchemas = ["PhysicsRigidBodyAPI"]) {
    double3 xformOp:translate = (30, 0, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def Sphere "probe_imu" (prepend apiSchemas = ["NexusImuAPI"]) {
    }
}
"""
PRIMS = floor(), wall(1), base(shape=PATIENT), FALLING


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp("solid"), *PRIMS)


@pytest.fixture(scope="module")
def shared(scene):
    with DriverProcess(scene, physics=True, strict=True, device="cpu", sensors=["probe_imu"]) as driver:
        yield driver


@pytest.fixture
def driver(shared):
    shared.allow_contacts = False
    yield shared
    shared.allow_contacts = True
    shared.reset()


def test_a_collision_fails_the_step_and_says_when_and_into_what(driver):
    published, odometry = driver.subscribe("/wpm/contacts"), driver.subscribe("/odom")
    driver.publish("/base/cmd_vel", FORWARD)
    driver.step(0.8)
    assert (driver.clearance(BASE), driver.min_clearance(BASE)) == pytest.approx((0.28, 0.28), abs=2e-3)
    with pytest.raises(AssertionError, match=r"at 1.0[89] s, /World/base hit /World/wall at 1.00 m/s"):
        driver.step(1.2)
    (contact,) = driver.contacts
    assert [(item.body, item.other) for item in published] == [(contact.body, contact.other)]
    assert driver.pose(BASE)[0][0] == pytest.approx(0.88, abs=2e-3)
    assert odometry[-1].pose.pose.position.x == pytest.approx(1.8)


def test_a_falling_body_has_its_tf(driver):
    messages = driver.subscribe("/tf")
    driver.step(1)
    last = [link for message in messages for link in message.transforms if link.child_frame_id == "probe"][-1]
    assert (last.header.stamp.sec, last.header.stamp.nanosec) == (1, 0)
    assert last.transform.translation.z == pytest.approx(-4.905 * (1 + 1 / 400), abs=1e-3)


def test_a_second_process_feels_the_same_knock_as_simulation(driver, scene, tmp_path):
    sim = simulate(tmp_path, *PRIMS, physics=True)
    sim.drive(BASE, 1, 0)
    expected = {frame.end_ns: frame["linear_acceleration"] for frame in sim.step(1.5) if frame.sensor == IMU}
    driver.allow_contacts = True
    options = {"physics": True, "device": "cpu", "primary": False, "sensors": ["imu"], "start_paused": False}
    with DriverProcess(scene, beside=driver, ros_args=["-r", "wpm:__node:=second"], **options) as second:
        messages = second.subscribe("/imu/imu")
        driver.publish("/base/cmd_vel", FORWARD)
        driver.step(
            1.5, slice_seconds=0.1, after_slice=lambda: second.wait_for(lambda: reached(messages, driver), timeout=20)
        )
    felt = {stamp_ns(item): item.linear_acceleration for item in messages if stamp_ns(item) > 100_000_000}
    assert min(item.x for item in felt.values()) < -40
    assert all(np.array_equal((item.x, item.y, item.z), expected[time_ns]) for time_ns, item in felt.items())


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def reached(messages, driver):
    return messages and stamp_ns(messages[-1]) >= driver.time_ns


def test_a_bag_has_the_contacts(tmp_path):
    crate = box("crate", (0, 0, 1), (0.2, 0.2, 0.2), schemas=["PhysicsRigidBodyAPI", "PhysicsCollisionAPI"])
    scene, bag = write_world(tmp_path, floor(), base(), crate), tmp_path / "bag"
    assert main(["record", str(scene), "--physics", "--duration", "0.5", "--device", "cpu", "-o", str(bag)]) == 0
    with AnyReader([bag]) as reader:
        rows = reader.messages([item for item in reader.connections if item.topic == "/wpm/contacts"])
        (contact,) = (reader.deserialize(data, connection.msgtype) for connection, _, data in rows)
    assert contact.other == "/World/crate"
    assert contact.closing_speed == pytest.approx((2 * 9.81 * 0.6) ** 0.5, abs=0.1)
