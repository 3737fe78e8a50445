import numpy as np
import pytest
from pxr import UsdGeom, UsdSemantics
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import stages
from driver_kit import points
from mounts import BODY, body_stage, camera
from textured import add_material
from wpm_ros.cli.main import main

EXTRAS = ["points", "instance", "class", "boxes"]
STANDARD_HASHES = {
    "Detection2DArray": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "Detection3DArray": "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
}


@pytest.fixture
def scene(tmp_path):
    """A stereo pair, with a red sign of 4 x 2 pixels 10 m ahead of its right camera."""
    stage = body_stage()
    camera(stage, path=f"{BODY}/Left", position=(0, 0.1, 0), width=20, height=10)
    camera(stage, path=f"{BODY}/Right", width=20, height=10, extras=EXTRAS, stereo_left="Left")
    sign = stages.add_sheet(stage, "/World/Sign", (10, 3, 0), (4, 2))
    UsdGeom.Gprim(sign).CreateDisplayColorAttr([(1, 0, 0)])
    add_material(sign, glows=True)
    UsdSemantics.LabelsAPI.Apply(sign, "class").CreateLabelsAttr(["sign"])
    stage.Export(str(tmp_path / "scene.usda"))
    return tmp_path / "scene.usda"


def test_our_declarations_of_vision_msgs_have_the_standard_hashes(request):
    store = get_typestore(Stores.ROS2_JAZZY)
    for file in (request.config.rootpath / "compat/vision_msgs/msg").iterdir():
        store.register(get_types_from_msg(file.read_text("utf-8"), f"vision_msgs/msg/{file.stem}"))
    assert {name: store.hash_rihs01(f"vision_msgs/msg/{name}") for name in STANDARD_HASHES} == STANDARD_HASHES


def test_the_driver_publishes_the_extras_that_are_subscribed_to(wpm_driver, scene):
    driver = wpm_driver(scene)
    clouds, infos = map(driver.subscribe, ("/right/points", "/right/camera_info"))
    driver.step(0.1)
    assert infos[0].p[3] == pytest.approx(-10 * 0.1)
    pixel = points(clouds[0]).reshape(clouds[0].height, clouds[0].width)[4, 5]
    assert [pixel[axis] for axis in "xyz"] == pytest.approx([-4.5, -0.5, 10])
    assert pixel["rgb"].view(np.uint32) == 0xFF0000
    boxes = driver.subscribe("/right/boxes")
    driver.step(0.1)
    (sign,) = boxes[0].detections
    assert (sign.id, sign.results[0].hypothesis.class_id) == ("/World/Sign", "sign")
    assert (sign.bbox.center.position.x, sign.bbox.center.position.y, sign.bbox.size_x, sign.bbox.size_y) == (
        6.5,
        4.5,
        4,
        2,
    )


def test_a_bag_holds_the_extras_with_their_definitions(scene, tmp_path):
    assert main(["record", str(scene), "--duration", "0.1", "--output", str(tmp_path / "bag")]) == 0
    with AnyReader([tmp_path / "bag"]) as bag:
        messages = {link.topic: bag.deserialize(raw, link.msgtype) for link, _, raw in bag.messages()}
    assert {f"/right/{name}" for name in EXTRAS} <= messages.keys()
    assert "/left/points" not in messages
    assert messages["/right/boxes"].detections[0].bbox.size_x == 4
    assert messages["/right/class"].encoding == "32SC1"
    assert np.count_nonzero(messages["/right/class"].data.view(np.int32)) == 8
