"""A sensor's attributes as ROS parameters: at start-up, through the services, and through `wpm set`."""

import numpy as np
import pytest
import yaml
from rcl_interfaces.srv import DescribeParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy

from driver_kit import FAN, add_fan, fan_scene, points, run_wpm, status
from stages import saved, wall_stage
from wpm_ros import ConfigError
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.lidar.profile.config import LidarConfig

TWO_RAYS = {"azimuthDeg": [0, 1.5], "elevationDeg": [0, 0], "fireTimeNs": [0, 10], "channelId": [1, 2]}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    stage = wall_stage(tmp_path_factory.mktemp("parameters") / "scene.usda")
    for name in ("Lidar", "Patterned"):
        add_fan(stage, f"/World/{name}")
    add_fan(stage, "/World/Broken", farRangeM=-1.0)
    with DriverProcess(saved(stage)) as driver:
        yield driver


@pytest.fixture
def driver(running):
    running.set("lidar", FAN | {"farRangeM": 200, "nearRangeM": 0.3, "frameRate": 10})
    running.reset()
    return running


def call(driver, service_type, name, **fields):
    client = driver.node.create_client(service_type, name)
    driver.wait_for(client.service_is_ready)
    future = client.call_async(service_type.Request(**fields))
    driver.wait_for(future.done)
    return future.result()


def next_scan(driver, node="lidar"):
    clouds = driver.subscribe(f"/{node}/points")
    driver.step(0.1)
    return points(clouds[-1])


def test_a_batch_takes_effect_and_whole_numbers_stand_for_floats(driver):
    driver.set("lidar", {"nearRangeM": 10.1, "farRangeM": 50})
    assert len(next_scan(driver)) == 4
    assert repr(driver.get("lidar", "farRangeM")) == "50.0"


def test_a_plain_number_sets_the_frame_rate(driver):
    driver.set("lidar", {"frameRate": 5})
    clouds = driver.subscribe("/lidar/points")
    driver.step(0.6)
    assert len(clouds) == 3
    assert driver.get("lidar", "frameRate") == [5.0, 1.0]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"farRangeM": 5}, "farRangeM: should be greater than nearRangeM"),
        ({"farRangem": 50}, r"did you mean farRangeM\?"),
        ({"farRangeM": float("nan")}, "farRangeM: should be a finite number"),
        ({"maxReturns": "two"}, "maxReturns: should be a valid integer"),
        ({"modelName": "Other"}, "modelName: cannot change"),
        ({"frame_id": "other"}, "frame_id: it cannot change"),
        ({"firingPattern.p002.azimuthDeg": [1.0]}, "same length"),
    ],
)
def test_a_bad_batch_changes_nothing(driver, fault, reason):
    with pytest.raises(ConfigError, match=reason):
        driver.set("lidar", {"nearRangeM": 10.1} | fault)
    assert (driver.get("lidar", "nearRangeM"), driver.get("lidar", "farRangeM")) == (0.3, 200)
    assert driver.get("lidar", "firingPattern.p002.azimuthDeg") is None
    assert len(next_scan(driver)) == 5


def test_a_lone_array_is_refused_with_a_pointer_to_wpm_set(driver):
    lone = Parameter("firingPattern.p001.azimuthDeg", value=[1.0]).to_parameter_msg()
    (result,) = call(driver, SetParameters, "/lidar/set_parameters", parameters=[lone]).results
    assert not result.successful
    assert "`wpm set /lidar " in result.reason
    assert status(driver, "/lidar", lambda report: report["last_refusal"] == result.reason)["level"] == "ok"


def test_every_attribute_has_a_descriptor(driver):
    names = call(driver, ListParameters, "/lidar/list_parameters").result.names
    assert set(LidarConfig().flat()) <= set(names)
    described = call(driver, DescribeParameters, "/lidar/describe_parameters", names=list(LidarConfig().flat()))
    by_name = {item.name: item for item in described.descriptors}
    assert all(by_name[name].description for name in LidarConfig().flat())
    assert by_name["farRangeM"].description.endswith("Unit: m.")
    assert by_name["farRangeM"].additional_constraints == "> 0"
    assert [(item.from_value, item.to_value) for item in by_name["maxReturns"].integer_range] == [(1, 255)]
    assert by_name["scanType"].additional_constraints == "one of rotary, solidState"
    assert by_name["modelName"].read_only


def test_a_valid_edit_starts_a_sensor_that_was_invalid(driver):
    assert "farRangeM" in status(driver, "/broken", lambda report: report["level"] == "error")["message"]
    assert "scene.usda: /World/Broken: farRangeM" in driver.log
    assert driver.get("broken", "farRangeM") == -1
    driver.set("broken", {"farRangeM": 20})
    assert len(next_scan(driver, "broken")) == 5
    (mounts,) = driver.subscribe("/tf_static")
    assert next(item for item in mounts.transforms if item.child_frame_id == "broken").transform.rotation.w > 0.999999


def test_only_some_of_the_drivers_own_settings_change_while_it_runs(driver):
    with pytest.raises(ConfigError, match="seed: can only be set at start-up"):
        driver.set("wpm", {"seed": 4, "real_time_factor": 2})
    assert driver.get("wpm", "real_time_factor") == 1


def test_wpm_set_takes_what_people_type_and_adds_an_instance(driver):
    words = [f"firingPattern.p002.{name}={values}" for name, values in TWO_RAYS.items()]
    words += ["firingPattern.p002.rangeId=[]", "marketName=007", "nearRangeM=1e-1", "instantLidar=False"]
    done = run_wpm("set", "patterned", *words, env=driver.env)
    assert (done.returncode, done.stderr) == (0, "")
    assert [driver.get("patterned", name) for name in ("marketName", "nearRangeM")] == ["007", 0.1]
    assert [len(next_scan(driver, "patterned")) for _ in range(3)] == [5, 2, 5]
    names = ["firingPattern.p002.rangeId"]
    (added,) = call(driver, DescribeParameters, "/patterned/describe_parameters", names=names).descriptors
    assert (added.type, added.dynamic_typing) == (Parameter.Type.INTEGER_ARRAY.value, False)


def test_wpm_set_prints_the_reason_and_fails(driver):
    refused = run_wpm("set", "/lidar", "farRangeM=-3", env=driver.env)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "farRangeM: should be greater than 0" in refused.stderr
    misspelt = run_wpm("set", "/lidr", "farRangeM=3", "--timeout", 3, env=driver.env)
    assert misspelt.returncode == 1
    assert "did you mean /lidar?" in misspelt.stderr


def test_a_dump_of_every_parameter_round_trips(driver, tmp_path):
    names = call(driver, ListParameters, "/lidar/list_parameters").result.names
    values = {name: driver.get("lidar", name) for name in names}
    nested = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        place = nested
        for group in groups:
            place = place.setdefault(group, {})
        place[leaf] = value
    (tmp_path / "dump.yaml").write_text(yaml.dump({"/lidar": {"ros__parameters": nested}}))
    driver.set("lidar", {"farRangeM": 9} | {f"firingPattern.p001.{name}": rows for name, rows in TWO_RAYS.items()})
    done = run_wpm("set", "/lidar", "--file", tmp_path / "dump.yaml", env=driver.env)
    assert (done.returncode, done.stderr) == (0, "")
    assert {name: driver.get("lidar", name) for name in names} == values


def test_start_up_parameters_remaps_and_qos_overrides_in_a_namespace(wpm_driver, tmp_path):
    (tmp_path / "user.yaml").write_text(
        """
/**/a:
  ros__parameters:
    frame_id: laser
    farRangeM: 50
    ignore_prims: []
    firingPattern.p001: {azimuthDeg: [0, 30], elevationDeg: [0, 0], fireTimeNs: [0, 10], channelId: [1, 2]}
    qos_overrides./robot/a/points.publisher: {reliability: best_effort, dept: 3}
/robot/b:
  ros__parameters: {nearRangeM: 11.0, farRangem: 50.0}
front:
  ros__parameters: {farRangeM: 1.0}
"""
    )
    ros_args = ["--params-file", str(tmp_path / "user.yaml"), "-r", "__ns:=/robot", "-r", "__node:=sim"]
    ros_args += ["-r", "c:__node:=renamed", "-p", "intensityScale:=9", "-p", "real_time_facter:=2.0"]
    driver = wpm_driver(fan_scene(tmp_path, "A", "B", "C", "Front"), ros_args=ros_args, time_origin=1700000000.1)

    clouds = {name: driver.subscribe(f"/robot/{name}/points") for name in ("a", "b", "renamed")}
    driver.step(0.1)
    np.testing.assert_allclose(points(clouds["a"][0])["y"], [0, 10 * np.tan(np.radians(30))], atol=1e-3)
    assert clouds["a"][0].header.frame_id == "laser"
    assert (clouds["a"][0].header.stamp.sec, clouds["a"][0].header.stamp.nanosec) == (1700000000, 100_000_000)
    assert len(points(clouds["b"][0])) == 5
    assert driver.get("/robot/renamed", "intensityScale") == 9
    offered = {name: driver.node.get_publishers_info_by_topic(f"/robot/{name}/points")[0] for name in "ab"}
    assert [item.qos_profile.reliability for item in offered.values()] == [
        ReliabilityPolicy.BEST_EFFORT,
        ReliabilityPolicy.RELIABLE,
    ]
    for advice in ("farRangeM", "real_time_factor", "/**/front", "qos_overrides./robot/a/points.publisher.depth"):
        assert f"did you mean {advice}?" in driver.log
