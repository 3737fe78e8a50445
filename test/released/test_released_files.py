"""Scenes, rigs, parameter files and bags that were stored with release 0.1.0 open whole, with the right values."""

import logging
import math
from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf
from rosbags.highlevel import AnyReader

from wpm_ros import Simulation
from wpm_ros.acoustic import RangeDetector, SignalWayArrays
from wpm_ros.generic import ContributionArrays

FILES = Path(__file__).with_name("files")
ROOM, RIG = FILES / "room.usda", FILES / "rig.yaml"
WALL_X = 4
USD_PREFIXES = (
    *(f"omni:sensor:{model}:" for model in ("LidarWpm", "Core", "WpmAcoustic", "GenericWpm")),
    *("omni:sensor:", "nexus:", "wpm:"),
)


@pytest.fixture(autouse=True)
def no_complaints(caplog):
    """Whatever is not understood in a file is logged as a warning or an error."""
    yield
    records = caplog.get_records("setup") + caplog.get_records("call")
    assert not [record.getMessage() for record in records if record.levelno >= logging.WARNING]


@pytest.fixture
def room():
    with Simulation(ROOM, rig=RIG, device="cpu") as simulation:
        yield simulation


@pytest.fixture(scope="module")
def driver():
    """The room under its parameter file, with the two frames that the rig follows at x = 1 and x = 2."""
    pytest.importorskip("rclpy", reason="needs ROS 2")
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    from wpm_ros.ros.testing import DriverProcess

    followed = TFMessage()
    for frame, x in (("visitor", 1.0), ("tracked", 2.0)):
        transform = TransformStamped(child_frame_id=frame)
        transform.header.frame_id = "map"
        transform.transform.translation.x = x
        followed.transforms.append(transform)
    with DriverProcess(ROOM, rig=str(RIG), ros_args=["--params-file", str(FILES / "parameters.yaml")]) as process:
        process.publish("/tf_static", followed)
        yield process


def next_cloud(driver, topic):
    clouds = driver.subscribe(topic)
    driver.step(0.2)
    return clouds[-1]


def first_point(cloud):
    return np.frombuffer(cloud.data, np.float32, 3)


def last_frames(frames):
    return {frame.sensor.rpartition("/")[2]: frame for frame in frames}


def stored_messages(topic):
    with AnyReader([FILES / "echoes.mcap"]) as reader:
        connections = [connection for connection in reader.connections if connection.topic == topic]
        assert connections
        return [(data, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages(connections)]


def test_every_attribute_in_a_scene_reaches_its_sensor():
    layer = Sdf.Layer.FindOrOpen(str(FILES / "every_attribute.usda"))
    with Simulation(FILES / "every_attribute.usda", device="cpu") as simulation:
        assert len(simulation.sensors) == 10
        for path in simulation.sensors:
            config = simulation.config(path)
            attributes = layer.GetPrimAtPath(path).attributes
            assert attributes
            for attribute in attributes:
                prefix = next(prefix for prefix in USD_PREFIXES if attribute.name.startswith(prefix))
                name = attribute.name.removeprefix(prefix).replace(":", ".")
                authored = attribute.default.path if attribute.typeName == "asset" else attribute.default
                expected = pytest.approx(np.ravel(authored).tolist())
                assert np.ravel(config[name]).tolist() == expected, attribute.path


def test_a_rig_puts_each_lidar_where_it_says(room):
    frames = last_frames(room.step(0.5))
    ahead = WALL_X - 0.5
    expected = {
        "in_world": ahead,
        "pitched": ahead / math.cos(0.25),
        "turned": ahead / math.cos(math.radians(45)),
        "on_sensor": ahead - 0.5,
        "on_rover": (WALL_X - 1) / math.cos(math.radians(60)) - 0.5,
        "on_turret": (WALL_X + 1) / math.cos(0.5) - 0.5,
        # These three move at 1 m/s: the shuttle from x = -1, and the others from x = 0.
        "on_shuttle": ahead + 0.5,
        "on_cart": ahead - 0.5,
        "on_crane": ahead - 0.5,
    }
    ranges = {name: frames[name]["Coordinates"][0, 2] for name in expected}
    assert ranges == pytest.approx(expected, abs=1e-3)


def test_a_scene_that_loops_starts_again(room):
    room.reset(time=2)
    cart = last_frames(room.step(0.3))["on_cart"]
    assert cart["Coordinates"][0, 2] == pytest.approx(WALL_X - 0.5 - 0.3, abs=1e-3)


def test_overrides_and_materials_reach_the_readings(room):
    frames = room.step(0.1)
    imu = [frame for frame in frames if frame.sensor == "/Rig/imu"]
    assert imu[1].end_ns - imu[0].end_ns == 10_000_000
    assert imu[0]["linear_acceleration"] == pytest.approx([0, 0, 9.81], abs=0.005)
    assert Path(room.config("/Rig/in_world")["material_table"]) == FILES / "materials.yaml"
    last = last_frames(frames)
    assert last["thermal"]["temperature"] == pytest.approx(np.full((4, 4), 40), abs=0.01)
    # The wall's own `wpm:optical:diffuse` wins over the table's.
    assert last["in_world"]["Intensity"] == pytest.approx([0.6], abs=1e-3)


def test_a_parameter_file_sets_the_driver_and_its_sensors(driver):
    expected = {"seed": 7, "real_time_factor": 0.5, "max_lag": 0.25, "max_clock_step": 3, "world_frame": "map"}
    assert {name: driver.get("/wpm", name) for name in expected} == expected
    assert driver.get("/in_world", "farRangeM") == 60
    cloud = next_cloud(driver, "/in_world/points")
    assert cloud.header.frame_id == "laser"
    assert 1000 <= cloud.header.stamp.sec < 1010
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "intensity", "ring", "timestamp"]
    assert first_point(cloud) == pytest.approx([WALL_X - 0.5, WALL_X - 0.5, 0], abs=1e-3)
    assert "[WARN]" not in driver.log and "[ERROR]" not in driver.log, driver.log


@pytest.mark.parametrize(("sensor", "frame_x"), [("on_visitor", 1), ("on_frame", 2)])
def test_a_rigs_sensor_follows_its_tf_frame(driver, sensor, frame_x):
    cloud = next_cloud(driver, f"/{sensor}/points")
    assert first_point(cloud) == pytest.approx([WALL_X - frame_x - 0.5, 0, 0], abs=1e-3)


def test_a_rigs_base_keeps_to_its_limits_and_its_timeout(driver):
    from geometry_msgs.msg import TwistStamped

    odometry, truth, hook = map(driver.subscribe, ("/rover/odom", "/rover/truth", "/hook_truth"))
    command = TwistStamped()
    command.twist.linear.x = 5.0
    command.twist.angular.z = 5.0
    driver.publish("/rover/cmd_vel", command)
    driver.step(0.8)
    assert (odometry[-1].header.frame_id, odometry[-1].child_frame_id) == ("rover_odom", "rover")
    twist = odometry[-1].twist.twist
    assert (twist.linear.x, twist.angular.z) == pytest.approx((0.8, 0.4), abs=0.02)

    # It speeds up until the command is a second old, and then brakes for half a second.
    driver.step(0.7)
    assert odometry[-1].twist.twist.linear.x == pytest.approx(0.5, abs=0.02)
    start = truth[0].pose.pose.position
    assert (start.x, start.y) == pytest.approx((1, 2), abs=1e-3)
    assert hook[-1].child_frame_id == "hook"


def assert_sonar_hears_the_wall(message):
    ways = SignalWayArrays.from_message(message)
    assert ways.amplitudes.shape == (1, 1, 320)
    assert RangeDetector().detect(ways)[0] == pytest.approx([WALL_X - 2.5], abs=2 * ways.range_step_m)


def assert_radar_sees_the_wall(message):
    paths = ContributionArrays.from_message(message).paths()
    assert sorted(zip(paths.transmitters, paths.receivers, strict=True)) == list(np.ndindex(3, 4))
    assert paths.delays_s * 299_792_458 == pytest.approx(np.full(12, 2 * (WALL_X - 1)), abs=0.005)


BAG_TOPICS = [("/sonar/signal_ways", assert_sonar_hears_the_wall), ("/radar/contributions", assert_radar_sees_the_wall)]


@pytest.mark.parametrize(("topic", "check"), BAG_TOPICS)
def test_a_bag_opens_without_ros(topic, check):
    ((_, message),) = stored_messages(topic)
    check(message)


@pytest.mark.parametrize(("topic", "check"), BAG_TOPICS)
def test_a_bag_opens_with_todays_message_classes(topic, check):
    serialization = pytest.importorskip("rclpy.serialization", reason="needs ROS 2")
    from wpm_ros import msg

    ((data, stored),) = stored_messages(topic)
    check(serialization.deserialize_message(bytes(data), getattr(msg, type(stored).__name__.rpartition("__")[2])))
