"""Finding a scene's multirotors."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import matrix_from_quaternion
from wpm_ros.scene.data import PrimData, Problem, Scene
from wpm_ros.sensors.vehicle import schemas
from wpm_ros.sensors.vehicle.applied import schema_values
from wpm_ros.sensors.vehicle.flight_config import UNLIMITED_TORQUE_NM, VehicleConfig, VehicleSettings
from wpm_ros.sensors.vehicle.vehicles import Vehicles, parent_of

_MOTOR_ATTRIBUTES = ("kd", "saturationEffort", "maxMotorEffort", "velocityLimit")
_UNUSED_GAINS = ("newton:kp", "newton:ki")


@dataclass(frozen=True, eq=False)
class RotorPrim:
    """A rotor as the scene states it."""

    name: str
    path: str
    sense: float
    """1 if a positive speed turns it about its own +Z, and -1 if about its -Z."""


@dataclass(frozen=True, eq=False)
class VehicleDefinition:
    """A multirotor as the scene states it."""

    root: str
    airframe: str
    """The rigid body that carries the rotors, whose axes are forward, right and down."""
    rotors: tuple[RotorPrim, ...]
    config: VehicleConfig
    has_px4: bool
    px4_airframe: str
    """The `nexus:airframe` of its `NexusPx4SitlAPI`, or empty if it has none."""
    inputs: dict[str, str]
    """The sensor that an autopilot reads, by the name of its schema."""


def read_vehicles(scene: Scene, loose_bodies: Collection[str], problems: list[Problem]) -> list[VehicleDefinition]:
    """Returns the vehicles that can fly, in stage order, and adds an error for each that cannot.

    `loose_bodies` are the rigid bodies that physics moves. `problems` has those of the vehicle rules already.
    """
    scopes = {schemas.PX4.name, schemas.PX4_SITL.name}
    roots = Vehicles(scene, [path for path, prim in scene.prims.items() if scopes.intersection(prim.schemas)])
    parts: defaultdict[str, list[PrimData]] = defaultdict(list)
    for prim in scene.prims.values():
        if prim.schemas:
            parts[roots.root_of(prim.path)].append(prim)
    faulty = {problem.prim for problem in problems if problem.severity == "error"}

    vehicles = []
    for root, prims in parts.items():
        if _applying(prims, schemas.PROPELLER.name):
            try:
                flying = _applying(prims, schemas.PROPELLER.name, schemas.ESC.name, *scopes)
                if broken := [prim.path for prim in flying if prim.path in faulty]:
                    raise ConfigError(f"{broken[0]} has an error")
                vehicles.append(_read_vehicle(scene, root, prims, loose_bodies, problems))
            except ConfigError as error:
                problems.append(Problem("error", root, f"this vehicle does not fly: {error}", scene.prims[root].layer))
    for path, prim in scene.prims.items():
        if prim.settings(VehicleSettings.usd_prefix) and not _applying(parts.get(path, ()), schemas.PROPELLER.name):
            message = f"its {VehicleSettings.usd_prefix} settings have no effect: they belong on a vehicle's root prim"
            problems.append(Problem("error", path, message, prim.layer))
    return vehicles


def _read_vehicle(
    scene: Scene, root: str, prims: Sequence[PrimData], loose_bodies: Collection[str], problems: list[Problem]
) -> VehicleDefinition:
    values = scene.prims[root].settings(VehicleSettings.usd_prefix)
    rotors: list[RotorPrim] = []
    airframes: set[str] = set()
    for prim in _applying(prims, schemas.PROPELLER.name):
        joint = _only(scene, "PhysicsRevoluteJoint", "physics:body1", prim.path)
        motor = _only(scene, "NewtonActuator", "newton:targets", joint.path)
        airframes.update(joint.relationships.get("physics:body0") or ("the world",))
        name = _rotor_name(prim.path, [rotor.name for rotor in rotors])
        rotors.append(RotorPrim(name, prim.path, _sense(joint)))
        own = schema_values(prim, schemas.PROPELLER) | schema_values(prim, schemas.ESC) | _motor_values(motor)
        values |= {f"rotor.{name}.{key}": value for key, value in own.items()}
        for gain in filter(motor.attributes.get, _UNUSED_GAINS):
            message = f"{gain} has no effect: a rotor's motor controls its speed, with newton:kd"
            problems.append(Problem("warning", motor.path, message, motor.layer))
        if not own.get("ct"):
            problems.append(Problem("warning", prim.path, "nexus:ct is 0, so this rotor gives no thrust", prim.layer))
    if len(airframes) > 1:
        raise ConfigError(f"its rotors are jointed to different bodies: {' and '.join(sorted(airframes))}")
    (airframe,) = airframes
    if airframe not in loose_bodies:
        raise ConfigError(
            f"its rotors are jointed to {airframe}, which should be a rigid body that is not kinematic, animated, "
            "fixed to the world or moved by a `wpm:body:` setting"
        )
    controllers, peers = _applying(prims, schemas.PX4.name), _applying(prims, schemas.PX4_SITL.name)
    px4_airframe = peers[0].attributes["nexus:airframe"] if peers else ""
    config = VehicleConfig.from_flat(values)
    inputs = _inputs(prims, controllers)
    return VehicleDefinition(root, airframe, tuple(rotors), config, bool(controllers), px4_airframe, inputs)


def _applying(prims: Sequence[PrimData], *names: str) -> list[PrimData]:
    return [prim for prim in prims if not set(names).isdisjoint(prim.schemas)]


def _only(scene: Scene, type_name: str, relationship: str, target: str) -> PrimData:
    """Returns the one prim of a type whose relationship names `target`."""
    found = [
        prim
        for prim in scene.prims.values()
        if prim.type_name == type_name and target in prim.relationships.get(relationship, ())
    ]
    if len(found) != 1:
        raise ConfigError(f"{target} should be the {relationship} of one {type_name}, not of {len(found)}")
    return found[0]


def _rotor_name(path: str, taken: Collection[str]) -> str:
    """Names a rotor after its prim, and also after its parents if arms repeat one name."""
    name = path.rpartition("/")[2]
    while name in taken:
        path = parent_of(path)
        name = f"{path.rpartition('/')[2]}_{name}"
    return name


def _sense(joint: PrimData) -> float:
    axis = joint.attributes.get("physics:axis", "X")
    real, *imaginary = joint.attributes.get("physics:localRot1", (1.0, 0.0, 0.0, 0.0))
    turn = np.array([*imaginary, real])
    along_z = 0.0
    if axis in ("X", "Y", "Z") and turn.any():
        along_z = float(matrix_from_quaternion(turn / np.linalg.norm(turn))[2, "XYZ".index(axis)])
    if not abs(along_z) > 0.999:
        raise ConfigError(f"{joint.path} should turn its rotor about the rotor's Z; its physics:axis is {axis}")
    return math.copysign(1.0, along_z)


def _motor_values(motor: PrimData) -> dict[str, Any]:
    authored = motor.settings("newton:")
    values = {name: authored[name] for name in _MOTOR_ATTRIBUTES if name in authored}
    if values.get("velocityLimit", math.inf) == math.inf:
        raise ConfigError(f"{motor.path} needs a finite newton:velocityLimit, which is the speed at full throttle")
    if not values.get("kd"):
        raise ConfigError(f"{motor.path} needs a newton:kd, without which it never reaches its speed")
    for name in ("saturationEffort", "maxMotorEffort"):
        if isinstance(values.get(name), int | float):
            values[name] = min(values[name], UNLIMITED_TORQUE_NM)
    return values


def _inputs(prims: Sequence[PrimData], controllers: Sequence[PrimData]) -> dict[str, str]:
    """Takes each sensor that the controller chooses, and otherwise the first of its kind."""
    inputs = {}
    for relationship, schema in schemas.PX4_INPUTS.items():
        chosen = controllers[0].relationships.get(relationship) if controllers else None
        if paths := chosen or [prim.path for prim in _applying(prims, schema)]:
            inputs[schema] = paths[0]
    return inputs
