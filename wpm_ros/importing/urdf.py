"""Reads a URDF robot, with what its `<gazebo>` elements add, into the plain description."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import matrix_from_rpy, rigid_transform
from wpm_ros.core.suggest import suggest
from wpm_ros.importing.description import WORLD, Inertial, Joint, Link, Mimic, Model, SensorTag
from wpm_ros.importing.element import Element
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.joint_tree import refuse_joint_loops
from wpm_ros.importing.urdf_shapes import ShapeReader, origin_of
from wpm_ros.scene.data import Problem

_JOINT_KINDS = ("fixed", "revolute", "continuous", "prismatic", "floating", "planar")
_INERTIA = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")


def read_urdf(robot: Element, finder: Finder, problems: list[Problem]) -> Model:
    """Reads a `<robot>` element. Its root link comes first. Raises SceneError for a robot that cannot be built."""
    link_elements, joint_elements = _by_name(robot, "link"), _by_name(robot, "joint")
    if not link_elements.keys() - {WORLD}:
        raise robot.refusal("has no <link>; if this file only defines macros, give the one that uses them")
    joints = [_joint(element, link_elements, joint_elements) for element in joint_elements.values()]
    poses = _link_poses(link_elements, joint_elements, joints)

    extensions = defaultdict(list)
    for extension in robot.find_all("gazebo"):
        extensions[extension.text("@reference")].append(extension)
    shapes = ShapeReader(robot, finder, problems)
    links = [
        _link(link_elements[name], pose, extensions.pop(name, []), shapes)
        for name, pose in poses.items()
        if name != WORLD
    ]
    if WORLD in link_elements and link_elements[WORLD].find("visual"):
        problems.append(link_elements[WORLD].problem("warning", "stands for the world, so its visuals are left out"))
    plugins = [plugin for extension in robot.find_all("gazebo") for plugin in extension.find_all("plugin")]
    for reference, unused in extensions.items():
        strays = [sensor for extension in unused for sensor in extension.find_all("sensor")]
        problems += [_stray_sensor(sensor, reference, link_elements, joint_elements) for sensor in strays]
    name = robot.text("@name", robot.source.file.name.partition(".")[0])
    return Model(name, links, joints, plugins=plugins, source=robot.source)


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in robot.find_all(tag):
        name = element.required("@name")
        if name in named:
            raise element.refusal(f"has the name of the {tag} at {named[name].source}")
        named[name] = element
    return named


def _stray_sensor(sensor: Element, reference: str, links: dict[str, Element], joints: dict[str, Element]) -> Problem:
    if reference in joints:
        return sensor.problem("warning", f"a {sensor.text('@type')} sensor on a joint is not simulated")
    return sensor.problem("error", f"is left out, since there is no link {reference!r}{suggest(reference, links)}")


def _joint(element: Element, links: dict[str, Element], joints: dict[str, Element]) -> Joint:
    kind = element.required("@type")
    if kind not in _JOINT_KINDS:
        raise element.bad_value("@type", f"one of {', '.join(_JOINT_KINDS)}")
    parent, child = element.required("parent@link"), element.required("child@link")
    for name in (parent, child):
        if name not in links:
            raise element.refusal(f"there is no link {name}{suggest(name, links)}")
    axis = element.numbers("axis@xyz", (1.0, 0.0, 0.0))
    length = math.hypot(*axis)
    if not length and kind not in ("fixed", "floating"):
        raise element.bad_value("axis@xyz", "a direction")
    is_bounded = kind in ("revolute", "prismatic") and element.find("limit") is not None
    return Joint(
        element.required("@name"),
        kind,
        parent,
        child,
        axis=tuple(value / length for value in axis) if length else (1.0, 0.0, 0.0),
        lower=element.number("limit@lower", 0.0, infinite=True) if is_bounded else -math.inf,
        upper=element.number("limit@upper", 0.0, infinite=True) if is_bounded else math.inf,
        max_effort=element.number("limit@effort", math.inf, infinite=True),
        max_velocity=element.number("limit@velocity", math.inf, infinite=True),
        damping=element.number("dynamics@damping", 0.0),
        friction=element.number("dynamics@friction", 0.0),
        mimic=_mimic(element.find("mimic"), joints),
        source=element.source,
    )


def _mimic(element: Element | None, joints: dict[str, Element]) -> Mimic | None:
    if element is None:
        return None
    leader = element.required("@joint")
    if leader not in joints:
        raise element.refusal(f"there is no joint {leader}{suggest(leader, joints)}")
    return Mimic(leader, element.number("@multiplier", 1.0), element.number("@offset", 0.0))


def _link_poses(links: dict[str, Element], elements: dict[str, Element], joints: list[Joint]) -> dict[str, Pose]:
    """Returns each link's pose in the root's frame, parents first."""
    refuse_joint_loops(joints)
    holders: dict[str, Joint] = {}
    hanging = defaultdict(list)
    for joint in joints:
        if (first := holders.setdefault(joint.child, joint)) is not joint:
            raise elements[joint.name].refusal(f"closes a loop, since {joint.child} already hangs from {first.name}")
        hanging[joint.parent].append(joint)
    root, *others = (name for name in links if name not in holders)
    if others:
        raise links[others[0]].refusal(f"no joint connects it to the root link {root}")
    poses, pending = {root: Pose()}, list(hanging[root])
    for joint in pending:
        poses[joint.child] = poses[joint.parent] @ origin_of(elements[joint.name])
        pending += hanging[joint.child]
    return poses


def _link(element: Element, pose: Pose, extensions: list[Element], shapes: ShapeReader) -> Link:
    gazebo = Element("gazebo", children=[child for extension in extensions for child in extension.children])
    friction = gazebo.number("mu1", 0.0) if gazebo.text("mu1") else None
    return Link(
        element.required("@name"),
        pose,
        visuals=shapes.visuals(element, gazebo),
        collisions=[replace(shape, friction=friction) for shape in shapes.collisions(element)],
        inertial=_inertial(element.find("inertial")),
        sensors=[SensorTag(sensor, _sensor_pose(sensor)) for sensor in gazebo.find_all("sensor")],
        source=element.source,
    )


def _inertial(element: Element | None) -> Inertial | None:
    if element is None:
        return None
    inertia = tuple(element.number(f"inertia@{name}", 0.0) for name in _INERTIA)
    return Inertial(element.number("mass@value", 0.0), origin_of(element), inertia)


def _sensor_pose(sensor: Element) -> Pose:
    """Reads the SDF pose of a sensor, which in URDF is always relative to its link."""
    if sensor.text("pose@rotation_format") == "quat_xyzw":
        numbers = sensor.numbers("pose", (0.0,) * 6 + (1.0,))
        if not (length := math.hypot(*numbers[3:])):
            raise sensor.bad_value("pose", "a position and a quaternion that is not zero")
        return Pose(numbers[:3], tuple(value / length for value in numbers[3:]))
    numbers = sensor.numbers("pose", (0.0,) * 6)
    angles = np.radians(numbers[3:]) if sensor.flag("pose@degrees") else np.array(numbers[3:])
    return Pose.from_matrix(rigid_transform(numbers[:3], matrix_from_rpy(angles)))
