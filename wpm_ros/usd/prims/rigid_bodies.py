"""Reads the rigid bodies, masses and gravity of UsdPhysics."""

from collections.abc import Mapping

import numpy as np
from pxr import Usd, UsdPhysics

from wpm_ros.core.constants import SCENE_GRAVITY_MPS2
from wpm_ros.core.rotations import Floats, matrix_from_quaternion
from wpm_ros.scene.physics import EARTH_GRAVITY, Mass, PhysicsData, RigidBody
from wpm_ros.usd.prims.inheritance import Expansion
from wpm_ros.usd.prims.joints import RIGID_BODY, Joint
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, reason
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import value_of


def read_rigid_bodies(
    stage: Usd.Stage, prims: Expansion, nodes: Mapping[str, int], joints: list[Joint], units: Units, report: Report
) -> PhysicsData:
    """Returns all of a stage's physics but its colliders. The first physics scene gives the gravity."""
    kg_per_unit = UsdPhysics.GetStageKilogramsPerUnit(stage)
    held = _held_links(stage, joints)
    gravities, bodies, masses = [], [], {}
    for entry, path in zip(prims.entries, prims.paths, strict=True):
        try:
            if entry.type_name == "PhysicsScene":
                gravities.append(tuple(read_gravity(entry.prim, units).tolist()))
            if "PhysicsMassAPI" in entry.schemas:
                masses[nodes[path]] = _read_mass(entry.prim, units, kg_per_unit)
            if RIGID_BODY in entry.schemas and value_of(entry.prim, "physics:rigidBodyEnabled"):
                bodies.append(_read_body(entry.prim, path, path in held, units))
        except BAD_DATA as error:
            report.add("error", path, f"its physics cannot be used: {reason(error)}")
    return PhysicsData(gravities[0] if gravities else EARTH_GRAVITY, tuple(bodies), masses)


def read_gravity(scene: Usd.Prim, units: Units) -> Floats:
    """Returns the gravity of a physics scene in m/s^2, along the world's axes."""
    # UsdPhysics takes a direction of zero as down, and a negative magnitude as the Earth's.
    direction = units.axes @ _finite(scene, "gravityDirection")
    direction = direction / np.linalg.norm(direction) if direction.any() else np.array([0.0, 0.0, -1.0])
    if value_of(scene, "physics:gravityMagnitude") < 0:
        return np.asarray(direction * SCENE_GRAVITY_MPS2)
    return np.asarray(direction * _finite(scene, "gravityMagnitude") * units.meters_per_unit)


def _held_links(stage: Usd.Stage, joints: list[Joint]) -> set[str]:
    held = set()
    for joint in joints:
        links = [end.link for end in joint.ends if stage.GetPrimAtPath(end.link).HasAPI(UsdPhysics.RigidBodyAPI)]
        if len(links) == 1:
            held.add(links[0])
    return held


def _read_body(prim: Usd.Prim, path: str, is_held: bool, units: Units) -> RigidBody:
    velocity = units.axes @ _finite(prim, "velocity") * units.meters_per_unit
    spin = units.axes @ np.radians(_finite(prim, "angularVelocity"))
    is_held = is_held or bool(value_of(prim, "physics:kinematicEnabled"))
    return RigidBody(path, is_held, tuple(velocity.tolist()), tuple(spin.tolist()))


def _read_mass(prim: Usd.Prim, units: Units, kg_per_unit: float) -> Mass:
    kg, density, moments = (_finite(prim, name) * kg_per_unit for name in ("mass", "density", "diagonalInertia"))
    if min(kg, density, *moments) < 0:
        raise PrimError("physics:mass, physics:density or physics:diagonalInertia is negative")
    center = np.array(value_of(prim, "physics:centerOfMass"), np.float64)  # It is -inf unless it is authored.
    turn = value_of(prim, "physics:principalAxes").GetNormalized()
    return Mass(
        float(kg),
        float(density) / units.meters_per_unit**3,
        units.to_world[:3, :3] @ center if np.isfinite(center).all() else None,
        moments * units.meters_per_unit**2 if moments.all() else None,
        units.axes @ matrix_from_quaternion([*turn.imaginary, turn.real]),
    )


def _finite(prim: Usd.Prim, name: str) -> Floats:
    value = np.array(value_of(prim, f"physics:{name}"), np.float64)
    if not np.isfinite(value).all():
        raise PrimError(f"physics:{name} is not finite")
    return value
