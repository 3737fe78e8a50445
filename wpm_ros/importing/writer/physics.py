"""Writes masses and joints as UsdPhysics."""

import math

import numpy as np

from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import matrix_from_quaternion, quaternion_from_matrix
from wpm_ros.importing.description import Inertial, Joint, Vector
from wpm_ros.usd.authoring.new_layer import Prim

_JOINT_TYPES = {
    "fixed": "PhysicsFixedJoint",
    "revolute": "PhysicsRevoluteJoint",
    "continuous": "PhysicsRevoluteJoint",
    "prismatic": "PhysicsPrismaticJoint",
    "ball": "PhysicsSphericalJoint",
}
_AXES: dict[Vector, str] = {(1.0, 0.0, 0.0): "X", (0.0, 1.0, 0.0): "Y", (0.0, 0.0, 1.0): "Z"}


def write_mass(link: Prim, inertial: Inertial) -> None:
    """Gives a link its mass, and its inertia about its principal axes."""
    xx, xy, xz, yy, yz, zz = inertial.inertia
    moments, axes = np.array([xx, yy, zz]), np.eye(3)
    if xy or xz or yz:
        moments, axes = np.linalg.eigh(np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]))
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    principal_axes = quaternion_from_matrix(matrix_from_quaternion(inertial.pose.rotation) @ axes)
    link.schemas.append("PhysicsMassAPI")
    link.set("physics:mass", "float", inertial.mass_kg)
    link.set("physics:centerOfMass", "point3f", inertial.pose.position)
    link.set("physics:diagonalInertia", "float3", moments)
    link.set("physics:principalAxes", "quatf", principal_axes)


def write_joint(prim: Prim, joint: Joint, bodies: tuple[str, str], child_in_parent: Pose) -> None:
    """Makes a prim into a joint between two paths, the first of which is empty for the world."""
    prim.type_name = _JOINT_TYPES.get(joint.kind, "PhysicsJoint")
    prim.set("wpm:joint:name", "string", joint.name)
    if joint.mimic:
        prim.set("wpm:joint:mimic", "string", joint.mimic.joint)
        prim.set("wpm:joint:mimic_multiplier", "double", joint.mimic.multiplier)
        prim.set("wpm:joint:mimic_offset", "double", joint.mimic.offset)
    frame = joint.pose
    if joint.kind in ("revolute", "continuous", "prismatic"):
        prim.set("physics:axis", "token", _AXES.get(joint.axis, "X"), uniform=True)
        if joint.axis not in _AXES:
            frame = frame @ turn_between((1.0, 0.0, 0.0), joint.axis)
        _write_limits(prim, joint)
    for side, (body, pose) in enumerate(zip(bodies, (child_in_parent @ frame, frame), strict=True)):
        if body:
            prim.relationships[f"physics:body{side}"] = body
        prim.set(f"physics:localPos{side}", "point3f", pose.position)
        prim.set(f"physics:localRot{side}", "quatf", pose.rotation)


def turn_between(start: Vector, end: Vector) -> Pose:
    """Returns the shortest turn from one of the coordinate axes to a direction."""
    direction = np.array(end) / (np.linalg.norm(end) or 1.0)
    quaternion = np.array([*np.cross(start, direction), 1 + np.dot(start, direction)])
    if np.linalg.norm(quaternion) < 1e-9:
        quaternion = np.array([*np.roll(start, 1), 0.0])
    return Pose(rotation=tuple((quaternion / np.linalg.norm(quaternion)).tolist()))


def _write_limits(prim: Prim, joint: Joint) -> None:
    for name, limit in (("lowerLimit", joint.lower), ("upperLimit", joint.upper)):
        if math.isfinite(limit) and joint.kind != "continuous":
            prim.set(f"physics:{name}", "float", limit if joint.kind == "prismatic" else math.degrees(limit))
