"""SDF's joints."""

import math
from dataclasses import replace

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Joint, Mimic
from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.frames import MODEL_FRAME, Scope, relative_to, unit_vector, written_pose
from wpm_ros.importing.sdf.reading import Version

_KINDS = ("fixed", "revolute", "continuous", "prismatic", "ball", "screw", "universal", "revolute2", "gearbox")
_UNLIMITED = 1e16
"""The limit that SDF writes for a joint that has none."""


def read_joint(element: Element, scope: Scope, version: Version) -> Joint | None:
    """Returns a joint, or None if it holds on to a model that is missing."""
    kind = element.required("@type")
    if kind not in _KINDS:
        raise element.bad_value("@type", f"one of {', '.join(_KINDS)}")
    parent = scope.link_of(element.required("parent"), element)
    child = scope.link_of(element.required("child"), element)
    if not parent or not child:
        return None
    in_model = scope.place(element, element.text("child"))
    if relative_to(element, element.text("child")) == child:
        in_child = written_pose(element)
    else:
        in_child = scope.pose_of(child, element).inverse() @ in_model
    joint = Joint(element.required("@name"), kind, parent, child, in_child, source=element.source)
    axis = element.find("axis") or Element("axis")
    return joint if kind in ("fixed", "ball") else _with_axis(joint, axis, in_model, scope, version)


def _with_axis(joint: Joint, axis: Element, in_model: Pose, scope: Scope, version: Version) -> Joint:
    direction = unit_vector(axis, "xyz", axis.numbers("xyz", (0.0, 0.0, 1.0)))
    in_model_frame = axis.flag("use_parent_model_frame", version < (1, 5))
    if frame := axis.text("xyz@expressed_in", MODEL_FRAME if in_model_frame else ""):
        turn = in_model.inverse() @ scope.pose_of(frame, axis)
        direction = (Pose(rotation=turn.rotation) @ Pose(direction)).position

    lower = axis.number("limit/lower", -math.inf, infinite=True)
    upper = axis.number("limit/upper", math.inf, infinite=True)
    lower = -math.inf if lower <= -_UNLIMITED or joint.kind == "continuous" else lower
    upper = math.inf if upper >= _UNLIMITED or joint.kind == "continuous" else upper
    turns_freely = joint.kind == "revolute" and (lower, upper) == (-math.inf, math.inf)
    return replace(
        joint,
        kind="continuous" if turns_freely else joint.kind,
        axis=direction,
        lower=lower,
        upper=upper,
        max_effort=_maximum(axis, "limit/effort"),
        max_velocity=_maximum(axis, "limit/velocity"),
        damping=axis.number("dynamics/damping", 0.0),
        friction=axis.number("dynamics/friction", 0.0),
        mimic=_mimic(axis),
    )


def _maximum(axis: Element, path: str) -> float:
    value = axis.number(path, math.inf, infinite=True)
    return value if value >= 0 else math.inf


def _mimic(axis: Element) -> Mimic | None:
    mimic = axis.find("mimic")
    if mimic is None:
        return None
    multiplier = mimic.number("multiplier", 1.0)
    offset = mimic.number("offset", 0.0) - multiplier * mimic.number("reference", 0.0)
    return Mimic(mimic.required("@joint"), multiplier, offset)
