"""The description of a robot that did not come from a URDF."""

import math

import pytest

from stages import saved, wall_stage
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.ros.frames.frame_tree import FrameTree
from wpm_ros.ros.frames.robot_messages import RobotMessages

DOOR = """<sdf version="1.9"><model name="door"><link name="post"/>
<link name="leaf"><pose>1 0 0 0 0 0</pose></link>
<link name="knob"><pose>1.5 0 0 0.3 1.5707963267948966 0.2</pose></link>
<joint name="hinge" type="revolute"><parent>post</parent><child>leaf</child><pose>-0.5 0 0 0 0 0</pose>
<axis><xyz>0 0 1</xyz><limit><lower>-2</lower><upper>2</upper></limit></axis></joint>
<joint name="screw" type="fixed"><parent>leaf</parent><child>knob</child></joint></model></sdf>"""


def opened(scene, file):
    """An engine with the door turned by a right angle, and the pose of its knob."""
    engine = Engine(load(scene, robot=file), device="cpu")
    (robot,) = engine.robots.running.values()
    robot.articulation.set_positions({"hinge": math.pi / 2}, jump=True)
    (knob,) = (link.path for link in robot.links if link.config.frame_id == "knob")
    return RobotMessages(FrameTree(engine), robot), engine.motion.poses([engine.motion.node(knob)], 0)[0, 0]


def test_it_moves_as_the_sdf_does_with_a_hinge_beside_its_link(tmp_path):
    scene = saved(wall_stage(tmp_path / "scene.usda"))
    (tmp_path / "door.sdf").write_text(DOOR)
    messages, from_sdf = opened(scene, tmp_path / "door.sdf")
    (tmp_path / "door.urdf").write_text(messages.description().data)
    assert from_sdf[:3, 3] == pytest.approx([0.5, 1, 0], abs=1e-6)
    assert opened(scene, tmp_path / "door.urdf")[1] == pytest.approx(from_sdf, abs=1e-6)
    (leaf,) = messages.transforms({"hinge": (math.pi / 2, 0.0)}, 0)
    assert (leaf.transform.translation.x, leaf.transform.translation.y) == pytest.approx((0.5, 0.5), abs=1e-6)
