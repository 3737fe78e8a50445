"""Changing the driver's world: by our services, by the standard ones, by a rig's events, and across processes."""

import json

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from simulation_interfaces import msg, srv
from visualization_msgs.msg import Marker

import stages
from driver_kit import add_fan, make_body, points, xyz
from stages import saved, wall_stage
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import pose

EVENTS = """
events:
  - {at: 1.02, spawn: late, source: box, xyz: [7, 0, 1]}
  - {at: 1.1, update: /World/Robot/Front, values: {farRangeM: 6}}
"""
SDF = """<sdf version="1.9"><model name="post"><link name="l"><visual name="v">
<geometry><box><size>1 1 1</size></box></geometry></visual></link></model></sdf>"""


@pytest.fixture(scope="module")
def primary(tmp_path_factory):
    """The primary process, which has the lidar `front`, and beside it one with `twin` in the same place."""
    folder = tmp_path_factory.mktemp("edits")
    stage = wall_stage(folder / "scene.usda")
    make_body(stages.add_xform(stage, "/World/Robot"), frame_id="base_link", cmd_vel_topic="cmd_vel")
    for name in ("Front", "Twin"):
        add_fan(stage, f"/World/Robot/{name}", (0, 0, 1), point_layout="labels", includeInvalidPoints=True)
    (folder / "rig.yaml").write_text(EVENTS)
    scene, shared = saved(stage), {"rig": str(folder / "rig.yaml"), "strict": True}
    with DriverProcess(scene, sensors="front", **shared) as first:
        first.clouds = first.subscribe("/front/points")
        other = {"primary": False, "sensors": "twin", "max_lag": 600, "ros_args": ["-r", "wpm:__node:=wpm_twin"]}
        with DriverProcess(scene, beside=first, **other, **shared):
            yield first


@pytest.fixture
def driver(primary):
    yield primary
    primary.pause()
    primary.reset()


def ahead(driver):
    """Steps through one scan, and returns the range of its middle ray, which fires 40 ms into it."""
    driver.step(0.1)
    return pytest.approx(float(points(driver.clouds[-1])["x"][2]), abs=0.01)


def call(driver, name, service_type, /, **fields):
    client = driver.node.create_client(service_type, name)
    driver.wait_for(client.service_is_ready)
    future = client.call_async(service_type.Request(**fields))
    driver.wait_for(future.done)
    return future.result()


def test_both_processes_see_each_edit_from_its_own_moment(driver):
    twins, reports = driver.subscribe("/twin/points"), driver.subscribe("/diagnostics")
    driver.wait_for(lambda: sum(item.name == "/twin" for report in reports for item in report.status) >= 2)
    first = len(driver.clouds)
    driver.step(0.03)
    driver.spawn("crate", "box", (5, 0, 1), size=(1, 9, 1))
    driver.move_along("crate", [(2, 0)], 10)
    driver.step(0.04)
    driver.remove("crate")
    driver.step(0.13)
    assert points(driver.clouds[first])["x"] == pytest.approx([10, 10, 4.4, 4.2, 10], abs=0.01)
    driver.wait_for(lambda: len(twins) >= 2, "the other process's clouds")
    for ours, theirs in zip(driver.clouds[first:], twins, strict=True):
        assert points(ours)[["x", "y", "z"]].tolist() == points(theirs)[["x", "y", "z"]].tolist()


def test_labels_and_markers_follow_and_a_reset_undoes_it_all(driver):
    labels, scenes = driver.subscribe("/front/labels"), driver.subscribe("/wpm/scene")
    driver.spawn("walker", "person", (5, 0, 0))
    driver.remove("/World/Wall")
    assert ahead(driver) == 5 - 0.11
    driver.wait_for(lambda: json.loads(labels[-1].data)["instance"].get("2") == "/Spawned/walker")
    driver.wait_for(lambda: {(each.ns, each.action) for each in scenes[-1].markers} == {("spawned", Marker.ADD)})
    driver.reset()
    assert ahead(driver) == 10
    with pytest.raises(KeyError, match="walker"):
        driver.remove("walker")


def test_a_base_is_driven_and_put_elsewhere_without_its_odometry_noticing(driver):
    odometry = driver.subscribe("/odom")
    driver.drive("/World/Robot", 0.5, 0)
    driver.step(0.5)
    travelled_m = driver.pose("/World/Robot")[0][0]
    driver.set_pose("/World/Robot", (4, 1, 0))
    assert travelled_m > 0.1 and driver.pose("/World/Robot")[0] == pytest.approx([4, 1, 0])
    assert ahead(driver) == 6
    assert xyz(odometry[-1].pose.pose.position) == pytest.approx([travelled_m, 0, 0])
    with pytest.raises(ValueError, match="TF link"):
        driver.set_pose("/World/Robot/Front", (0, 0, 2))


def test_the_rigs_events_are_played_and_rewound(driver):
    driver.step(1.0)
    assert ahead(driver) == 6.5
    driver.step(0.1)
    assert np.isnan(points(driver.clouds[-1])["x"]).all() and driver.get("front", "farRangeM") == 6
    driver.reset()
    assert ahead(driver) == 10


def test_the_standard_services_spawn_place_list_and_delete(driver):
    def spawn(**fields):
        place = PoseStamped(pose=pose((5, 0, 1), (0, 0, 0, 1)))
        return call(driver, "/spawn_entity", srv.SpawnEntity, initial_pose=place, **fields)

    assert spawn(resource_string=SDF).entity_name == "post" and ahead(driver) == 4.5
    refused = [spawn(name="post", uri="box"), spawn(uri="box"), spawn(name="a", uri="a.mjcf"), spawn(name="a")]
    assert [each.result.result for each in refused] == [101, 102, 103, 104]
    assert spawn(name="post", uri="box", allow_renaming=True).entity_name == "post_1"
    assert call(driver, "/delete_entity", srv.DeleteEntity, entity="post_1").result.result == 1
    assert call(driver, "/delete_entity", srv.DeleteEntity, entity="post_1").result.result == 2
    assert set(call(driver, "/get_entities", srv.GetEntities).entities) == {"/World/Wall", "/World/Robot", "post"}

    state = msg.EntityState(pose=pose((3, 0, 1), (0, 0, 0, 1)))
    assert call(driver, "/set_entity_state", srv.SetEntityState, entity="post", state=state).result.result == 1
    driver.move_along("post", [(9, 0)], 2)
    assert ahead(driver) == 2.58
    found = call(driver, "/get_entities_states", srv.GetEntitiesStates, filters=msg.EntityFilters(filter="^po"))
    assert xyz(found.states[0].pose.position) + xyz(found.states[0].twist.linear) == pytest.approx([3.2, 0, 1, 2, 0, 0])


def test_the_standard_services_control_time(driver):
    def set_state(state):
        wanted = msg.SimulationState(state=state)
        return call(driver, "/set_simulation_state", srv.SetSimulationState, state=wanted).result.result

    assert {20, 25, 32} <= set(call(driver, "/get_simulator_features", srv.GetSimulatorFeatures).features.features)
    assert call(driver, "/step_simulation", srv.StepSimulation, steps=7).result.result == 1
    driver.step(0)
    assert driver.time_ns == 70_000_000
    assert [set_state(2), set_state(1)] == [101, 1]
    assert call(driver, "/step_simulation", srv.StepSimulation).result.result == 4
    assert call(driver, "/reset_simulation", srv.ResetSimulation, scope=1).result.result == 0
    assert [set_state(0), set_state(2)] == [1, 103]
    assert call(driver, "/get_simulation_state", srv.GetSimulationState).state.state == 0
