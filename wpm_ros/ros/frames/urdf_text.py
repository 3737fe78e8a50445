"""A URDF of a robot's links and joints alone, for a robot that did not come from one."""

import math
from collections.abc import Iterable
from xml.etree import ElementTree

import numpy as np

from wpm_ros.bodies.joints import Joint
from wpm_ros.bodies.robots import Robot
from wpm_ros.core.rotations import Floats, rigid_transform
from wpm_ros.ros.frames.frame_tree import FrameTree, PrimFrame

_UNLIMITED = 1e16
"""SDF's own stand-in for no limit, since URDF has none."""


def kinematic_urdf(tree: FrameTree, robot: Robot, links: Iterable[PrimFrame]) -> str:
    """Returns the URDF of the first of `links`, which come parents first, and of those below it. It has no shapes."""
    root = ElementTree.Element("robot", name=robot.path.rpartition("/")[2])
    joints = {tree.frames[joint.child]: joint for joint in robot.joints}
    names: dict[PrimFrame, str] = {}
    for frame in links:
        if names and frame.parent not in names:
            continue
        name = names[frame] = frame.name.removeprefix(f"{robot.namespace}/")
        ElementTree.SubElement(root, "link", name=name)
        if frame.parent is None or frame.parent not in names:
            continue
        parent, origin = names[frame.parent], tree.rest_link(frame)
        if frame in joints:
            _add_movable(root, joints[frame], parent, name, origin, frame.axes)
        else:
            _add_joint(root, f"{name}_fixed", "fixed", parent, name, origin)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


def jointed_links(urdf: str) -> dict[str, bool]:
    """Returns the links whose TF robot_state_publisher makes of a URDF, each with whether its joint is movable."""
    try:
        joints = ElementTree.fromstring(urdf).findall("joint")
    except ElementTree.ParseError:
        return {}
    return {
        child.get("link", ""): joint.get("type") != "fixed"
        for joint in joints
        for child in joint.findall("child")
        if joint.get("type") not in ("floating", "planar")
    }


def _add_movable(
    root: ElementTree.Element, joint: Joint, parent: str, child: str, origin: Floats, axes: Floats
) -> None:
    axis, pivot = axes.T @ joint.axis, axes.T @ joint.pivot
    if not joint.slides and np.linalg.norm(np.cross(pivot, axis)) > 1e-9:
        # A URDF link has its origin on its joint's axis, so another link goes there.
        hinge = f"{child}_pivot"
        ElementTree.SubElement(root, "link", name=hinge)
        _add_joint(root, f"{child}_fixed", "fixed", hinge, child, rigid_transform(-pivot, np.eye(3)))
        child, origin = hinge, origin @ rigid_transform(pivot, np.eye(3))
    kind = "prismatic" if joint.slides else "continuous" if joint.is_continuous else "revolute"
    element = _add_joint(root, joint.name, kind, parent, child, origin)
    ElementTree.SubElement(element, "axis", xyz=_numbers(axis))
    if kind != "continuous":
        lower, upper = _numbers(np.clip(joint.limits, -_UNLIMITED, _UNLIMITED)).split()
        ElementTree.SubElement(element, "limit", lower=lower, upper=upper, effort="0", velocity="0")
    if joint.leader:
        multiplier, offset = _numbers([joint.multiplier, joint.offset]).split()
        ElementTree.SubElement(element, "mimic", joint=joint.leader, multiplier=multiplier, offset=offset)


def _add_joint(
    root: ElementTree.Element, name: str, kind: str, parent: str, child: str, origin: Floats
) -> ElementTree.Element:
    element = ElementTree.SubElement(root, "joint", name=name, type=kind)
    ElementTree.SubElement(element, "parent", link=parent)
    ElementTree.SubElement(element, "child", link=child)
    ElementTree.SubElement(element, "origin", xyz=_numbers(origin[:3, 3]), rpy=_numbers(_rpy(origin[:3, :3])))
    return element


def _rpy(rotation: Floats) -> tuple[float, float, float]:
    """Returns roll, pitch and yaw. The roll is found after the yaw, so it is right at a pitch of 90 degrees too."""
    yaw = math.atan2(rotation[1, 0], rotation[0, 0])
    forward = math.cos(yaw) * rotation[0] + math.sin(yaw) * rotation[1]
    left = math.cos(yaw) * rotation[1] - math.sin(yaw) * rotation[0]
    return math.atan2(-left[2], left[1]), math.atan2(-rotation[2, 0], forward[0]), yaw


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{round(float(value), 12):z.12g}" for value in values)
