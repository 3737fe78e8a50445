"""Reads UsdPhysics joints as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pxr import Usd, UsdPhysics

from wpm_ros.core.rotations import Floats, matrix_from_quaternion, rigid_transform
from wpm_ros.usd.prims.inheritance import Site
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, reason
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import value_of

RIGID_BODY = "PhysicsRigidBodyAPI"

_FRAME_ATTRIBUTES = frozenset(f"physics:local{part}{side}" for part in ("Pos", "Rot") for side in "01")


class JointEnd(NamedTuple):
    """This is one side of a joint."""

    link: str
    """The path of the rigid body at or above `target`, or else of `target` itself."""
    target: str
    """The path that the joint names."""
    frame: Floats
    """The [4, 4] transform from the joint's frame, in metres and the joint's own axes, to the target's node."""


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint is an enabled tie between two links, or between one link and the world."""

    path: str
    ends: tuple[JointEnd, ...]
    """`body0` and then `body1`, leaving out the one that is the world."""
    is_fixed: bool
    sliding_axis: int | None
    """The axis of the joint's frame along which a prismatic joint slides."""
    has_frames: bool
    """Whether it says where it is on either link."""


def read_joints(stage: Usd.Stage, sites: list[Site], units: Units, report: Report) -> list[Joint]:
    """Reads the joints that hold a link in place, and reports those that cannot be used."""
    joints = []
    for site in sites:
        prim = stage.GetPrimAtPath(site.path)
        try:
            if not value_of(prim, "physics:jointEnabled"):
                continue
            if prim.IsA(UsdPhysics.DistanceJoint):
                report.add("note", site.path, "a distance joint is not simulated, so neither body pulls the other")
                continue
            ends = tuple(end for side in "01" if (end := _read_end(prim, side, units)))
            is_prismatic = prim.IsA(UsdPhysics.PrismaticJoint)
            sliding_axis = "XYZ".index(value_of(prim, "physics:axis")) if is_prismatic else None
        except BAD_DATA as error:
            report.add("warning", site.path, f"the joint ties nothing: {reason(error)}")
            continue
        has_frames = not _FRAME_ATTRIBUTES.isdisjoint(site.entry.properties)
        joints.append(Joint(site.path, ends, prim.IsA(UsdPhysics.FixedJoint), sliding_axis, has_frames))
    return joints


def _read_end(joint: Usd.Prim, side: str, units: Units) -> JointEnd | None:
    """Reads side 0 or 1 of a joint. Returns None for the world."""
    targets = joint.GetRelationship(f"physics:body{side}").GetForwardedTargets()
    if not targets or targets[0].IsAbsoluteRootPath():
        return None
    target = joint.GetStage().GetPrimAtPath(targets[0])
    if not (target and target.IsActive() and target.IsDefined() and not target.IsAbstract()):
        raise PrimError(f"physics:body{side} names {targets[0]}, which does not exist or is not active")
    body = target
    while body and not body.HasAPI(UsdPhysics.RigidBodyAPI):
        body = body.GetParent()

    position = np.array(value_of(joint, f"physics:localPos{side}"), np.float64)
    turn = value_of(joint, f"physics:localRot{side}")
    if not hasattr(turn, "imaginary"):
        raise PrimError(f"physics:localRot{side} is not a quaternion")
    turn = turn.GetNormalized()
    rotation = matrix_from_quaternion([*turn.imaginary, turn.real])
    frame = rigid_transform(units.to_world[:3, :3] @ position, units.axes @ rotation)
    if not np.isfinite(frame).all():
        raise PrimError(f"physics:localPos{side} or physics:localRot{side} is not finite")
    return JointEnd(str((body or target).GetPath()), str(target.GetPath()), frame)
