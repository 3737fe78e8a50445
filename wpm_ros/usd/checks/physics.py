"""Reports what UsdPhysics and PhysX would make a scene do, and does not happen here."""

import re

import numpy as np

from wpm_ros.core.constants import SCENE_GRAVITY_MPS2
from wpm_ros.core.rotations import angle_between, nearest_rotation, quaternion_from_matrix
from wpm_ros.scene.data import Hierarchy
from wpm_ros.scene.physics import EARTH_GRAVITY
from wpm_ros.usd.prims.inheritance import Expansion
from wpm_ros.usd.prims.joints import Joint
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.prims.rigid_bodies import read_gravity
from wpm_ros.usd.stage.report import BAD_DATA, Report, reason
from wpm_ros.usd.stage.units import Units

_JOINT_GAP_M = 1e-3
_JOINT_GAP_DEG = 0.1
_GRAVITY_GAP_MPS2 = 0.015
"""It lets 9.8 and 9.80665 pass for 9.81."""
_VELOCITIES = ("physics:velocity", "physics:angularVelocity")
_DRIVE_TARGET = re.compile(r"drive:\w+:physics:target(Position|Velocity)")
_SIMULATED = re.compile(
    r"(Physx|OmniPhysics)\w*(Deformable|Particle|Vehicle|Force|SurfaceVelocity|CharacterController)"
)


def report_physics(
    prims: Expansion,
    hierarchy: Hierarchy,
    joints: list[Joint],
    units: Units,
    report: Report,
    *,
    has_gravity: bool,
    has_dynamics: bool,
) -> None:
    """Reports velocities, drives, gravity and joint frames that would move a prim or change what an IMU feels."""
    for entry in dict.fromkeys(prims.entries):
        if entry.schemas or entry.type_name.startswith("Physics"):
            try:
                if entry.type_name == "PhysicsScene" and not has_gravity:
                    _report_gravity(entry, units, report)
                _report_entry(entry, report, has_dynamics)
            except BAD_DATA as error:
                report.add("warning", entry.path, f"its physics cannot be read: {reason(error)}")
    for joint in joints:
        if joint.is_fixed and joint.has_frames and len(joint.ends) == 2:
            _report_open_joint(joint, hierarchy, report)


def _report_entry(entry: PrimEntry, report: Report, has_dynamics: bool) -> None:
    if not (entry.is_animated or has_dynamics) and any(_is_nonzero(entry, name) for name in _VELOCITIES):
        message = "physics:velocity and physics:angularVelocity do not move it; animate it, or turn physics on"
        report.add("warning", entry.path, message)
    if any(_DRIVE_TARGET.fullmatch(name) and _is_nonzero(entry, name) for name in entry.properties):
        report.add("warning", entry.path, "its drive's target has no effect: a link keeps its authored pose")
    if "physics:jointEnabled" in entry.properties:
        enabled = entry.prim.GetAttribute("physics:jointEnabled")
        if enabled.ValueMightBeTimeVarying():
            report.add(
                "warning", entry.path, "physics:jointEnabled is animated, but only its value at time zero is used"
            )
    for schema in filter(_SIMULATED.match, entry.schemas):
        report.add("note", entry.path, f"{schema} is not simulated, so it moves and deforms nothing")


def _is_nonzero(entry: PrimEntry, name: str) -> bool:
    """Says whether an attribute is animated, or is further from zero than a body at rest is saved with."""
    if name not in entry.properties:
        return False
    attribute = entry.prim.GetAttribute(name)
    value = attribute.Get(0.0) if attribute else None
    return value is not None and bool(attribute.ValueMightBeTimeVarying() or np.abs(value).max() > 1e-3)


def _report_gravity(entry: PrimEntry, units: Units, report: Report) -> None:
    gravity = read_gravity(entry.prim, units)
    if np.linalg.norm(gravity - EARTH_GRAVITY) > _GRAVITY_GAP_MPS2:
        authored = ", ".join(f"{value + 0.0:.3g}" for value in gravity)
        message = f"its gravity of ({authored}) m/s^2 has no effect: an IMU feels {SCENE_GRAVITY_MPS2} m/s^2, downwards"
        report.add("warning", entry.path, message)


def _report_open_joint(joint: Joint, hierarchy: Hierarchy, report: Report) -> None:
    """Warns if a physics engine would pull a fixed joint's links together on its first step."""
    frames = np.array([hierarchy.world_matrix(end.target) @ end.frame for end in joint.ends])
    gap_m = np.linalg.norm(frames[0, :3, 3] - frames[1, :3, 3])
    first, second = quaternion_from_matrix(nearest_rotation(frames[:, :3, :3]))
    gap_deg = np.degrees(angle_between(first, second))
    if gap_m > _JOINT_GAP_M or gap_deg > _JOINT_GAP_DEG:
        gap = f"its frames on the two links are {gap_m:.3f} m and {gap_deg:.1f} degrees apart"
        report.add("warning", joint.path, f"{gap}; the links keep their authored poses, and are not pulled together")
