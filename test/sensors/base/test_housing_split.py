"""A housing that was merged into its robot's mesh is seen past, while the rest of that mesh still blocks."""

import numpy as np
import pytest
from pxr import UsdGeom

from lidars import CARRIED, add_faces, add_lidar, box_faces, flash, ranges, robot_in_room
from stages import label
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load

CHASSIS = box_faces((0, 0, -0.3), (0.8, 0.6, 0.2))
MAST = box_faces((-0.21, 0, 0), (0.02, 0.02, 0.4))
HOUSING = box_faces((0, 0, 0), 0.1)
LENS = box_faces((0.03, 0, 0), 0.02)


def test_only_the_housing_of_a_merged_mesh_is_seen_past(device):
    stage = robot_in_room(flash([0, 180, 0], [0, 0, -90], nearRangeM=0.01))
    body = add_faces(stage, "/World/Robot/Body", np.concatenate([CHASSIS, HOUSING, MAST, LENS]))
    label(body, "wood")
    plastic = UsdGeom.Subset.CreateGeomSubset(UsdGeom.Mesh(body), "Shell", "face", range(6, 12), "materialBind")
    label(plastic.GetPrim(), "plastic")
    add_lidar(stage, flash([0, 1], point_layout="labels"), "/World/Other", position=(-2, 0, 0))
    engine = Engine(load(stage), device=device)
    own, other = (job.run() for job in engine.advance(10**8))
    assert ranges(own) == pytest.approx([5, 0.2, 0.2])
    assert engine.sensors[CARRIED].model.notes == ["sees past its housing, /World/Robot/Body (housing)"]

    names = engine.world.tables.label_names()
    assert ranges(other) == pytest.approx([1.78, 1.95 / np.cos(np.radians(1))])
    assert [names["material"][number][0] for number in other["MaterialId"]] == ["wood", "plastic"]
    assert [names["instance"][number] for number in other["InstanceId"]] == [
        "/World/Robot/Body",
        "/World/Robot/Body (housing)",
    ]


def test_two_housings_in_one_mesh_are_each_hidden_from_their_own_sensor_only(device):
    stage = robot_in_room(flash([0, 90], nearRangeM=0.01))
    add_faces(stage, "/World/Robot/Body", np.concatenate([CHASSIS, HOUSING, box_faces((0.3, 0, 0), 0.1)]))
    add_lidar(stage, flash([0, 180], nearRangeM=0.01), "/World/Robot/Front", position=(0.3, 0, 0))
    rear, front = (job.run() for job in Engine(load(stage), device=device).advance(10**8))
    assert ranges(rear) == pytest.approx([0.25, 5])
    assert ranges(front) == pytest.approx([4.7, 0.25])


def test_a_mesh_that_does_not_enclose_the_sensor_stays_whole():
    stage = robot_in_room(flash())
    add_faces(stage, "/World/Robot/Body", np.concatenate([CHASSIS, MAST, box_faces((0.1, 0, 0), 0.1)]))
    instances = load(stage).scene.instances
    assert [instances.name_of(row) for row in range(len(instances.meshes))] == ["/World/Room", "/World/Robot/Body"]
