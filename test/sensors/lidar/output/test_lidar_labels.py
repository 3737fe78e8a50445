"""The label channels of a lidar's frames, against closed forms."""

import numpy as np
import pytest
import warp as wp
from pxr import UsdSemantics

from lidars import LIDAR, add_lidar, directions, flash, scan, start
from stages import add_box, add_product, add_sensor, add_sheet, new_stage
from wpm_ros import Simulation
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig

LABEL_CHANNELS = {"InstanceId": np.uint32, "ClassId": np.uint32, "Normal": np.float32}


def yard():
    """A wall at x = 10 m, and a crate on the +y axis that is turned by 20 degrees."""
    stage = new_stage()
    add_sheet(stage, "/World/Wall", (10, 0, 0))
    crate = add_box(stage, "/World/Crate", (0, 5, 0), 2, "wood", rotation=(0, 0, 20))
    UsdSemantics.LabelsAPI.Apply(crate, "class").CreateLabelsAttr(["crate"])
    return stage


def test_labels_name_what_each_point_lies_on(device):
    simulation = start(yard(), flash([0, 90], point_layout="labels"), device)
    frame, names = scan(simulation), simulation.labels()
    assert {name: frame[name].dtype for name in LABEL_CHANNELS} == LABEL_CHANNELS
    assert [names["instance"][number] for number in frame["InstanceId"]] == ["/World/Wall", "/World/Crate"]
    assert (frame["ClassId"][0], names["class"][frame["ClassId"][1]]) == (0, "crate")
    assert names["material"][frame["MaterialId"][1]][0] == "wood"


@pytest.mark.parametrize("compensated", [False, True])
@pytest.mark.parametrize(("frame_of_reference", "turn_deg"), [("SENSOR", -90), ("WORLD", 0), ("CUSTOM", -60)])
def test_normals_face_the_sensor_in_the_output_frame(device, frame_of_reference, turn_deg, compensated):
    values = flash([-90, 0], point_layout="labels", outputFrameOfReference=frame_of_reference)
    values |= {"customFrameOfReferenceTrafo": [1, 2, 3, 0, 0, np.pi / 6], "outputMotionCompensationState": compensated}
    frame = scan(start(yard(), values, device, rotation=(90, 0, 0)))
    np.testing.assert_allclose(frame["Normal"], directions(np.add([180, 290], turn_deg), 0), atol=1e-5)


def test_each_echo_has_its_own_labels_and_an_empty_slot_has_zeros(device):
    stage = yard()
    add_sheet(stage, "/World/Pane", (4, 0, 0), (2, 2), "clear_glass", rotation=(0, 0, 10))
    simulation = start(stage, flash([0, 180], point_layout="labels", includeInvalidPoints=True), device)
    frame, names = scan(simulation), simulation.labels()["instance"]
    pane, wall = np.argsort(frame["Coordinates"][:2, 2])
    assert [names[frame["InstanceId"][slot]] for slot in (pane, wall)] == ["/World/Pane", "/World/Wall"]
    np.testing.assert_allclose(frame["Normal"][[pane, wall]], directions([190, 180], 0), atol=1e-5)
    assert [frame[name][2:].tolist() for name in LABEL_CHANNELS] == [[0, 0], [0, 0], [[0, 0, 0]] * 2]


def test_a_render_var_asks_for_single_label_channels(device):
    stage = yard()
    add_product(stage, [LIDAR], "PointCloud", ["Coordinates", "Normal"])
    frame = scan(start(stage, flash(), device))
    assert LABEL_CHANNELS.keys() & frame.channels == {"Normal"}
    np.testing.assert_allclose(frame["Normal"], [(-1, 0, 0)], atol=1e-6)


def test_a_core_lidar_has_labels_too(device):
    stage = yard()
    add_sensor(stage, LIDAR, "OmniLidar", CoreLidarConfig, {"rotPatternFiringResDeg": 90})
    add_product(stage, [LIDAR], "PointCloud", ["InstanceId"])
    simulation = Simulation(stage, device=device)
    names = simulation.labels()["instance"]
    assert {names[number] for number in scan(simulation)["InstanceId"]} == {"/World/Wall", "/World/Crate"}


def test_labels_are_neither_stored_nor_delivered_unless_asked_for(device):
    stage = yard()
    add_lidar(stage, flash())
    engine = Engine(load(stage), device=device)
    (job,) = engine.advance(10**8)
    assert LABEL_CHANNELS.keys().isdisjoint(job.run().channels)
    assert not job.model.detected.returns.labels


def test_labels_can_stay_on_the_device(device):
    simulation = start(yard(), flash([0, 90], point_layout="labels"), device)
    on_host = scan(simulation)
    (frame,) = simulation.step(0.1, on_device=True)
    for name in LABEL_CHANNELS:
        shared = wp.from_dlpack(frame[name])
        assert shared.device == wp.get_device(device)
        np.testing.assert_array_equal(shared.numpy(), on_host[name])
