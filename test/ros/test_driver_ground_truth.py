"""A lidar's boxes, a robot's joints and its odometry, through the driver and in bags."""

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from arm_robot import robot_files
from driver_kit import xyz
from wpm_ros import ConfigError, Simulation
from wpm_ros.cli.main import main
from wpm_ros.ros.testing import DriverProcess

TOPICS = "/truth/boxes", "/truth/box_counts", "/truth/points"
MORE_RIG = """sensors:
  - {name: truth, preset: velodyne_vlp16, xyz: [1.5, 0, 0.5], overrides: {boxes: true, point_layout: labels}}
events:
  - {at: 0, spawn: crate, source: box, xyz: [3.5, 0, 0.5], size: [1, 1, 1], label: crate}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    scene, rig = robot_files(tmp_path_factory.mktemp("truth"))
    rig.write_text(rig.read_text() + MORE_RIG)
    return scene, rig


@pytest.fixture(scope="module")
def driver(files):
    scene, rig = files
    with DriverProcess(scene, rig=str(rig), strict=True, device="cpu") as started:
        yield started


def check_the_crate(boxes, counts, cloud):
    """The lidar is at (1.5, 0, 0.5), and the crate is all that has a class."""
    (crate,) = boxes.detections
    assert boxes.header == counts.header == cloud.header
    assert (crate.id, crate.results[0].hypothesis.class_id) == ("/Spawned/crate", "crate")
    assert [*xyz(crate.bbox.center.position), *xyz(crate.bbox.size)] == pytest.approx([2, 0, 0, 1, 1, 1], abs=1e-6)
    assert [field.name for field in counts.fields] == ["x", "y", "z", "points"]
    on_the_crate = np.count_nonzero(np.frombuffer(cloud.data, "<u4").reshape(-1, 12)[:, 7])
    assert on_the_crate > 100
    assert np.frombuffer(counts.data, "<u4")[3:].tolist() == [on_the_crate]


def test_boxes_come_with_each_scan(driver):
    driver.reset()
    boxes, counts, clouds = map(driver.subscribe, TOPICS)
    driver.step(0.3)
    assert len(boxes) == len(counts) == 3
    check_the_crate(boxes[-1], counts[-1], clouds[-1])


def test_a_bag_has_the_boxes(files, tmp_path):
    scene, rig = files
    words = ["record", scene, "--rig", rig, "-o", tmp_path / "bag", "--duration", 0.1, "--strict"]
    assert main(list(map(str, words))) == 0
    with AnyReader([tmp_path / "bag"]) as reader:
        last = {each.topic: reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()}
    check_the_crate(*(last[topic] for topic in TOPICS))


def test_joints_move_the_sensor_and_a_bad_position_is_refused(driver):
    driver.reset()
    driver.set_joints("bot", {"pan": np.pi / 2, "lift": 0.2})
    driver.step(0.1)
    with pytest.raises(ValueError, match="lift"):
        driver.set_joints("bot", {"pan": 0, "lift": 3}, teleport=True)
    joints = driver.joints("bot")
    assert [joints[name] for name in ("pan", "lift", "counter")] == pytest.approx([np.pi / 2, 0.2, -0.3])
    assert driver.pose("lds")[0] == pytest.approx([0.3, 1.2, 0.7])


def test_odometry_is_the_topics(driver):
    driver.reset()
    messages = driver.subscribe("/odom")
    driver.set("bot", {"odom_scale_error": 0.05})
    driver.drive("bot", -0.5, 0.0)
    driver.step(1.0)
    frame, last = driver.odometry("bot"), messages[-1].pose
    assert frame["position"][0] == pytest.approx(1.05 * driver.pose("bot")[0][0])
    assert frame["position"] == pytest.approx(xyz(last.pose.position))
    assert frame["linear_velocity"][0] == pytest.approx(-0.525)
    assert frame["pose_covariance"].ravel() == pytest.approx(last.covariance)
    with pytest.raises(KeyError, match="bot"):
        driver.odometry("bott")


def test_the_plugin_has_every_member_of_a_simulation(driver):
    assert [name for name in dir(Simulation) if not name.startswith("_") and name not in dir(driver)] == []


def test_the_plugin_describes_the_world_as_a_simulation_does(driver, files):
    driver.reset()
    with Simulation(files[0], rig=files[1], strict=True, device="cpu") as simulation:
        assert driver.sensors == simulation.sensors
        assert driver.labels() == simulation.labels()
        for name in ("truth", "weather"):
            assert driver.config(name) == simulation.config(name)
        ((path, crate),) = driver.objects().items()
        assert (path, crate.label, crate.position.tolist()) == ("/Spawned/crate", "crate", [3.5, 0, 0.5])
        assert crate.instances.tolist() == simulation.objects()[path].instances.tolist()


def test_the_plugin_updates_by_name_or_path(driver):
    before = driver.config("truth")["farRangeM"]
    driver.update(driver.sensors[-1], {"farRangeM": 20})
    assert driver.config("truth")["farRangeM"] == driver.get("truth", "farRangeM") == 20
    with pytest.raises(ConfigError, match="farRangeM"):
        driver.update("truth", {"farRangeM": -1})
    with pytest.raises(KeyError, match="did you mean truth"):
        driver.update("truht", {})
    driver.update("truth", {"farRangeM": before})
