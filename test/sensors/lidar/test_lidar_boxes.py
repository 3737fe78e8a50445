"""The 3D boxes of labelled objects, against their authored sizes, a lidar's labels and a camera's boxes."""

import numpy as np
import pytest

from wpm_ros import Simulation
from wpm_ros.core.rotations import matrix_from_quaternion

SCENE = """#usda 1.0
(
    metersPerUnit = 1
    upAxis = "Z"
)
def Xform "World" {
    def Cube "Wall" {
        double3 xformOp:translate = (12, 0, 0)
        float3 xformOp:scale = (1, 20, 5)
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:scale"]
    }
    def Xform "Cart" (prepend apiSchemas = ["SemanticsLabelsAPI:class"]) {
        token[] semantics:labels:class = ["cart"]
        double3 xformOp:translate = (6, 1, 0)
        float xformOp:rotateZ = 30
        float3 xformOp:scale = (2, 1, 1)
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateZ", "xformOp:scale"]
        def Cube "Bed" {
            double size = 1
        }
        def Cube "Load" {
            double size = 0.5
            double3 xformOp:translate = (0, 0, 1)
            float xformOp:rotateX = 45
            uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateX"]
        }
    }
    def PointInstancer "Posts" (prepend apiSchemas = ["SemanticsLabelsAPI:class"]) {
        token[] semantics:labels:class = ["post"]
        rel prototypes = </World/Posts/Post>
        int[] protoIndices = [0, 0, 0]
        point3f[] positions = [(5, -2, 0), (15, 0, 0), (900, 0, 0)]
        float3[] scales = [(0.1, 0.2, 1), (1, 1, 1), (1, 1, 1)]
        def Cube "Post" {
        }
    }
}
"""
RIG = """sensors:
  - name: lidar
    preset: velodyne_vlp16
    xyz: [1, 0, 0.2]
    rpy: [0, 0, 1]
    overrides: {boxes: true, ideal: true, point_layout: labels, elementsCoordsType: CARTESIAN}
"""
CAMERA = "  - {name: camera, preset: camera, overrides: {extras: [instance, boxes], width: 160, height: 120}}\n"
LOAD_TOP_M = 1 + 0.25 * 2**0.5


@pytest.fixture
def sim(tmp_path):
    (tmp_path / "yard.usda").write_text(SCENE)
    (tmp_path / "rig.yaml").write_text(RIG + CAMERA)
    with Simulation(tmp_path / "yard.usda", rig=tmp_path / "rig.yaml", device="cpu", strict=True) as simulation:
        yield simulation


def scan(sim):
    return next(frame for frame in sim.step(0.1) if "BoxIds" in frame)


def test_a_box_is_tight_along_the_axes_of_the_labelled_prim(sim):
    objects = sim.objects()
    assert list(objects) == ["/World/Cart", "/World/Posts[0]", "/World/Posts[1]", "/World/Posts[2]"]
    cart, post = objects["/World/Cart"], objects["/World/Posts[0]"]
    assert (cart.label, post.label) == ("cart", "post")
    assert cart.size == pytest.approx([2, 1, LOAD_TOP_M + 0.5], abs=1e-6)
    assert cart.position == pytest.approx([6, 1, (LOAD_TOP_M - 0.5) / 2], abs=1e-6)
    assert cart.xyzw == pytest.approx([0, 0, np.sin(np.pi / 12), np.cos(np.pi / 12)])
    assert [*post.position, *post.size] == pytest.approx([5, -2, 0, 0.2, 0.4, 2], abs=1e-6)
    assert {sim.labels()["instance"][each] for each in cart.instances} == {"/World/Cart/Bed", "/World/Cart/Load"}


@pytest.mark.parametrize("reference", ["SENSOR", "WORLD", "CUSTOM"])
def test_the_points_of_an_object_have_its_labels_and_lie_in_its_box(sim, reference):
    sim.update("lidar", {"outputFrameOfReference": reference, "customFrameOfReferenceTrafo": [1, 2, 3, 0.1, 0.2, 0.3]})
    sim.spawn("crate", "box", (3, 3, 0), (0, 0, 0.6, 0.8), size=(1, 0.5, 0.8), label="crate")
    sim.spawn("walker", "person", (-2, 0, -1))
    frame, objects = scan(sim), sim.objects()
    counts = dict(zip(frame["BoxIds"].tolist(), frame["BoxPointCounts"].tolist(), strict=True))
    assert counts.keys() == objects.keys() - {"/World/Posts[2]"}  # That one is out of range.
    assert [name for name, count in counts.items() if count < 20] == ["/World/Posts[1]"]  # It is behind the wall.
    assert ((frame["BoxOfPoint"] < 0) == (frame["ClassId"] == 0)).all()
    for index, name in enumerate(counts):
        is_on = np.isin(frame["InstanceId"], objects[name].instances)
        assert (is_on == (frame["BoxOfPoint"] == index)).all()
        assert is_on.sum() == counts[name]
        assert sim.labels()["class"][frame["BoxClasses"][index]] == objects[name].label
        offsets = frame["Coordinates"][is_on] - frame["BoxPositions"][index]
        inside = offsets @ matrix_from_quaternion(frame["BoxOrientations"][index])
        assert (np.abs(inside) <= frame["BoxSizes"][index] / 2 + 0.005).all()


def test_a_camera_gives_the_same_ids(sim):
    sim.spawn("walker", "person", (4, -0.5, -1))
    image, objects = next(frame for frame in sim.step(0.1) if "boxes" in frame), sim.objects()
    assert image["box_names"].tolist() == ["/Spawned/walker", "/World/Cart", "/World/Posts[0]"]
    for name, box in zip(image["box_names"].tolist(), image["boxes"].tolist(), strict=True):
        rows, columns = np.nonzero(np.isin(image["instance"], objects[name].instances))
        assert box == [columns.min(), rows.min(), columns.max(), rows.max()]


def test_boxes_follow_edits(sim):
    walker = sim.spawn("walker", "person", (3, -3, 0), size=1.8)
    standing = sim.objects()[walker]
    assert (standing.position[2], standing.size[2]) == pytest.approx((0.9, 1.8), abs=0.01)
    sim.move_along(walker, [(3, 3, 0)], speed=1.0)
    sim.remove("/World/Cart")
    strides = []
    for tenth in range(1, 9):
        assert "/World/Cart" not in scan(sim)["BoxIds"]
        assert sim.objects()[walker].position[1] == pytest.approx(tenth / 10 - 3, abs=0.1)
        strides.append(sim.objects()[walker].size[0])
    assert max(strides) > standing.size[0] + 0.2
    sim.reset()
    assert scan(sim)["BoxIds"].tolist() == ["/World/Cart", "/World/Posts[0]", "/World/Posts[1]"]


def test_an_object_that_exists_for_a_part_of_a_scan_has_a_box(sim):
    sim.step(0.002)
    sim.spawn("ring", "cylinder", (4, -4, 0), size=(2, 2, 2), label="drum")
    sim.step(0.096)
    sim.remove("ring")
    frame = scan(sim)
    assert frame["BoxPointCounts"][frame["BoxIds"] == "/Spawned/ring"].item() > 100
