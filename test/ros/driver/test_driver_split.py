"""Sensors split over processes and hosts give the bytes that one process gives."""

import hashlib
import json
import subprocess
import sys

import pytest
from geometry_msgs.msg import Twist

import stages
from driver_kit import WPM, add_fan, make_body
from namespaces import in_own_namespaces, require_namespaces
from stages import saved, wall_stage
from wpm_ros.ros import testing
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import nanoseconds, vector3

SECONDARY = {"primary": False, "sensors": "rear", "max_lag": 600, "seed": 5}
SCANS = 10
CABLE = "ip link add end0 type veth peer name end1"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    stage = wall_stage(tmp_path_factory.mktemp("split") / "scene.usda")
    robot = stages.add_xform(stage, "/World/Robot", (1, 2, 0), (0, 0, -10))
    make_body(robot, frame_id="base_link", cmd_vel_topic="cmd_vel", cmd_vel_timeout=5.0)
    add_fan(stage, "/World/Robot/Front", (0.5, 0, 1), range_noise_m=0.02)
    add_fan(stage, "/World/Robot/Rear", (-0.5, 0, 1), range_noise_m=0.02)
    return saved(stage)


def drive(driver, ready=lambda: True):
    """Each sensor's stamps and digests along a curve."""
    clouds = {name: driver.subscribe(f"/{name}/points") for name in ("front", "rear")}
    driver.wait_for(ready, "the other process to have the clock and the base's pose")
    driver.publish("/cmd_vel", Twist(linear=vector3((1.3, 0, 0)), angular=vector3((0, 0, 0.4))))
    driver.step(SCANS / 10)
    driver.wait_for(lambda: len(clouds["rear"]) >= SCANS, "the other process's clouds")
    return {
        name: [[nanoseconds(cloud.header.stamp), hashlib.sha256(cloud.data).hexdigest()] for cloud in messages]
        for name, messages in clouds.items()
    }


def drive_split(primary):
    reports = primary.subscribe("/diagnostics")
    return drive(primary, lambda: sum(item.name == "/rear" for report in reports for item in report.status) >= 2)


@pytest.fixture(scope="module")
def unsplit(scene):
    with DriverProcess(scene, seed=5) as driver:
        result = drive(driver)
    assert len({digest for scans in result.values() for _, digest in scans}) == 2 * SCANS
    return result


def test_two_processes_give_the_same_bytes_and_one_owns_the_clock(wpm_driver, scene, unsplit):
    primary = wpm_driver(scene, sensors=["/World/Robot/Front"], seed=5)
    wpm_driver(scene, beside=primary, ros_args=["-r", "__node:=wpm_rear"], **SECONDARY)
    # The other process follows the base through TF, where these errors must not mislead it.
    primary.set("robot", {"odom_scale_error": 0.1, "odom_yaw_noise": 0.05})
    assert drive_split(primary) == unsplit
    assert [primary.node.count_publishers(topic) for topic in ("/clock", "/odom", "/rear/points")] == [1, 1, 1]
    static = primary.subscribe("/tf_static")
    primary.wait_for(lambda: len(static) == 2)
    assert sorted(item.child_frame_id for message in static for item in message.transforms) == [
        "front",
        "rear",
        "world",
    ]


def two_hosts(scene):
    """Runs in a namespace of its own, and joins a second to it by a virtual cable. Neither reaches anything else."""
    script = "mount -t tmpfs tmpfs /dev/shm; ip link set lo up; echo; read _; "
    script += "ip addr add 192.0.2.2/24 dev end1; ip link set end1 up"
    words = [word for name, value in SECONDARY.items() for word in ("-p", f"{name}:={value}")]
    command = ["unshare", "--net", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh", *WPM, "run", scene]
    command += ["--ros-args", "-r", "__node:=wpm_rear", *words]
    # DDS ignores an interface that has no carrier when it starts, so both ends are up from the first.
    plugged_in = f"{CABLE}; ip addr add 192.0.2.1/24 dev end0; ip link set end0 up; ip link set end1 up"
    subprocess.run(plugged_in, shell=True, check=True)
    testing.DISCOVERY["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    with (
        DriverProcess(scene, sensors=["front"], seed=5) as primary,
        subprocess.Popen(command, env=primary.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as secondary,
    ):
        try:
            secondary.stdout.readline()
            subprocess.run(["ip", "link", "set", "end1", "netns", str(secondary.pid)], check=True)
            secondary.stdin.write(b"\n")
            secondary.stdin.flush()
            result = drive_split(primary)
        finally:
            secondary.terminate()
    sys.stdout.write(f"\n{json.dumps(result)}\n")


def test_two_hosts_give_the_same_bytes(scene, unsplit):
    require_namespaces(CABLE)
    with in_own_namespaces(f"from test_driver_split import *; two_hosts({scene!r})") as process:
        log = process.communicate()[0]
    assert process.returncode == 0, log
    assert json.loads(log.splitlines()[-1]) == unsplit
