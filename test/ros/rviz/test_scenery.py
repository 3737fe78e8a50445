"""The markers on `~/scene`, as a subscriber such as rviz2 receives them."""

import numpy as np
import pytest
from pxr import UsdGeom

import stages
from driver_kit import MS, add_fan, linger, links, tick, xyz
from stages import saved
from wpm_ros.ros.testing import DriverProcess

RIG = """
bases:
  - {name: base_link, xyz: [2, 1, 0], cmd_vel_topic: cmd_vel}
  - {name: mast, parent: base_link}
  - {name: cart, prim: /World/Cart, cmd_vel_topic: cart_vel, odom_topic: cart_odom}
sensors:
  - {name: scanner, preset: sick_microscan3, parent: mast, xyz: [0, 0, 0.5]}
"""
SETTLING_S = 3.0
"""The time within which the driver has finished repeating its markers."""


def corners(markers, namespace, alpha):
    chosen = [item for item in markers if item.ns == namespace and item.color.a == pytest.approx(alpha)]
    return np.array([xyz(point) for item in chosen for point in item.points])


@pytest.fixture(scope="module")
def indoors(tmp_path_factory):
    """A paused driver in a room that is one closed box, with a pane, a cart and a walker."""
    folder = tmp_path_factory.mktemp("room")
    stage = stages.new_stage(folder / "room.usda")
    stages.add_box(stage, "/World/Room", (0, 0, 1.5), (10, 8, 3))
    stages.add_sheet(stage, "/World/Pane", (4, 0, 1), (2, 2), "clear_glass")
    stages.add_xform(stage, "/World/Cart", (-3, 0, 0))
    stages.add_box(stage, "/World/Cart/Body", (0, 0, 0.2), 0.4)
    walk = UsdGeom.Sphere.Define(stage, "/World/Walker").AddTranslateOp()
    walk.Set((0, -2, 1), 0)
    walk.Set((3, -2, 1), 100)
    (folder / "rig.yaml").write_text(RIG)
    with DriverProcess(saved(stage), rig=folder / "rig.yaml", timeout=60) as driver:
        driver.transforms = driver.subscribe("/tf")
        driver.scenes = driver.subscribe("/wpm/scene")
        yield driver


def test_a_paused_driver_sends_the_markers_again_once_their_frames_are_out(indoors):
    indoors.wait_for(lambda: len(indoors.scenes) > 1)
    moving = {item.header.frame_id for item in indoors.scenes[0].markers if item.frame_locked}
    assert moving == {"base_link", "cart", "wpm_scenery_0"}
    indoors.wait_for(lambda: moving <= {child for _, child in links(indoors.transforms)})
    # More than once, for a listener that joins /tf after it has subscribed to the markers.
    link = "world", "wpm_scenery_0"
    indoors.wait_for(lambda: sum(link in links([each]) for each in indoors.transforms) > 1, "a repeat", timeout=10)


def test_the_markers_come_again_after_a_reset_and_not_otherwise(indoors):
    indoors.step(0.3)
    linger(indoors, SETTLING_S)
    before = len(indoors.scenes)
    assert before <= 3
    indoors.reset()
    indoors.wait_for(lambda: len(indoors.scenes) > before)
    assert indoors.scenes[-1] == indoors.scenes[0]


def test_a_room_has_a_solid_floor_translucent_walls_and_a_ceiling_of_its_own(indoors):
    markers = indoors.scenes[0].markers
    assert corners(markers, "ceiling", 0.1)[:, 2].tolist() == [3] * 6
    assert corners(markers, "static", 1)[:, 2].tolist() == [0] * 6
    assert len(corners(markers, "static", 0.3)) == 4 * 6


def test_glass_is_translucent(indoors):
    assert corners(indoors.scenes[0].markers, "glass", 0.3)[:, 0].tolist() == [4] * 6


def test_only_a_base_with_no_geometry_is_drawn_as_an_arrowhead(indoors):
    (base,) = (item for item in indoors.scenes[0].markers if item.ns == "bases")
    assert (base.header.frame_id, base.frame_locked) == ("base_link", True)
    assert max(map(xyz, base.points)) == pytest.approx([0.3, 0, 0.02])


@pytest.fixture(scope="module")
def outdoors(tmp_path_factory):
    """A driver that follows the clock, between a hall and a tree's crown. A small cap sits just above its sensor."""
    stage = stages.new_stage(tmp_path_factory.mktemp("yard") / "yard.usda")
    stages.add_box(stage, "/World/Hall", (20, 0, 2), (10, 10, 4))
    stages.place(stage.DefinePrim("/World/Crown", "Sphere"), (0, 6, 4), scale=(2, 2, 2))
    stages.add_box(stage, "/World/Cap", (0, 0, 1.1), 0.1)
    add_fan(stage, "/World/Lidar", (0, 0, 1))
    with DriverProcess(saved(stage), use_sim_time=True, timeout=60) as driver:
        driver.scenes = driver.subscribe("/wpm/scene")
        yield driver


def test_outdoors_only_the_roofs_of_buildings_are_translucent(outdoors):
    markers = outdoors.scenes[0].markers
    assert {(item.ns, round(item.color.a, 1)) for item in markers} == {("static", 1), ("ceiling", 0.1)}
    assert corners(markers, "ceiling", 0.1)[:, 2].tolist() == [4] * 6


def test_the_markers_come_again_after_a_followed_clock_starts_and_after_it_goes_back(outdoors):
    tick(outdoors, 500 * MS)
    outdoors.wait_for(lambda: len(outdoors.scenes) > 1)
    linger(outdoors, SETTLING_S)
    before = len(outdoors.scenes)
    tick(outdoors, 100 * MS)
    outdoors.wait_for(lambda: len(outdoors.scenes) > before)
