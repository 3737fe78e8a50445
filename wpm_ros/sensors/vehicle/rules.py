"""The rules for vehicles and their scene, each reported with the prim and the schema or attribute."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest
from wpm_ros.scene.data import PrimData, Problem, Scene
from wpm_ros.sensors.base.schema import Schema
from wpm_ros.sensors.vehicle import schemas
from wpm_ros.sensors.vehicle.applied import AppliedSchemas, schema_values
from wpm_ros.sensors.vehicle.vehicles import RIGID_BODY, Vehicles, parent_of

_SCOPE_ROLES = {"controller", "estimator", "guidance"}
_ORIGIN_TOLERANCE_M = 1e-6
_FLIGHT = {schemas.PROPELLER.name, schemas.ESC.name, schemas.PX4.name, schemas.PX4_SITL.name}

Faults = Iterator[tuple[str, str]]
"""Pairs of a prim path and what is wrong there."""


def check_vehicles(scene: Scene, known: Mapping[str, Schema], problems: list[Problem], *, physics: bool) -> None:
    """Adds every broken rule. A sensor's values, and its need of a geodetic origin, are checked by its model."""
    applied = AppliedSchemas(scene, known)
    faultless = []
    for prim in scene.prims.values():
        faults = applied.faults(prim)
        problems += [Problem("error", prim.path, fault, prim.layer) for fault in faults]
        for name in applied.unknown_families(prim):
            message = f"{name} has no effect: no such schema{suggest(name, known)}"
            problems.append(Problem("warning", prim.path, message, prim.layer))
        if not faults:
            faultless.append(prim)

    rules = _Rules(scene, known, faultless)
    for rule in (rules.values, rules.mounts, rules.scopes, rules.rotors, rules.channels, rules.inputs, rules.sites):
        problems += [Problem("error", path, fault, scene.prims[path].layer) for path, fault in rule()]

    flying = {rules.vehicles.root_of(prim.path): prim for prim in faultless if _FLIGHT.intersection(prim.schemas)}
    message = "this vehicle flies only with physics on; without it, its propeller, ESC and PX4 schemas are only checked"
    problems += [Problem("note", root, message, prim.layer) for root, prim in flying.items() if not physics]


class _Rules:
    """The rules that relate prims to each other, over the prims that have no fault of their own."""

    def __init__(self, scene: Scene, known: Mapping[str, Schema], prims: list[PrimData]) -> None:
        applied = AppliedSchemas(scene, known)
        self.known = known
        self.scene = scene
        self.prims = prims
        self.roles = [
            (prim, name, role) for prim in prims for name, roles in applied.components(prim).items() for role in roles
        ]
        self.on_scopes = [(prim, name, role) for prim, name, role in self.roles if role in _SCOPE_ROLES]
        self.on_scopes += [(prim, schemas.PX4_SITL.name, "PX4 process") for prim in self.applying(schemas.PX4_SITL)]
        self.vehicles = Vehicles(scene, [prim.path for prim, _, _ in self.on_scopes])

    def applying(self, schema: Schema) -> list[PrimData]:
        """Returns the prims that apply a schema."""
        return [prim for prim in self.prims if schema.name in prim.schemas]

    def values(self) -> Faults:
        """Checks the attributes of the schemas that declare no sensor."""
        for schema in self.known.values():
            if not schema.declares_sensor:
                for prim in self.applying(schema):
                    try:
                        values = schema.config_type.from_flat(schema_values(prim, schema)).flat()
                    except ConfigError as error:
                        yield prim.path, f"{schema.name}: {error}"
                    else:
                        if schema is schemas.PX4_SITL and not values["airframe"].strip():
                            yield prim.path, f"{schema.name}: nexus:airframe is empty, and should name a PX4 airframe"

    def mounts(self) -> Faults:
        """Checks that each sensor sits directly under a rigid body, and at its origin where it has to."""
        for prim, name, role in self.roles:
            if role != "sensor" or prim.attributes.get("wpm:free_mount"):
                continue
            waiver = "" if name == schemas.LIDAR.name else ", or author `bool wpm:free_mount = true` here"
            if parent_of(prim.path) not in self.vehicles.bodies:
                yield prim.path, f"{name} should sit directly under a rigid body: give its parent {RIGID_BODY}{waiver}"
            elif name in self.known and self.known[name].at_body_origin:
                hierarchy = self.scene.hierarchy
                offset = np.linalg.norm(hierarchy.matrices[hierarchy.nodes[prim.path], :3, 3])
                if offset > _ORIGIN_TOLERANCE_M:
                    yield prim.path, f"{name} should sit at its body's origin: move it back by {offset:.3g} m{waiver}"

    def scopes(self) -> Faults:
        """Checks that each controller, estimator and guidance is alone on a Scope, and the only one of its kind."""
        first_schemas: dict[str, str] = {}
        firsts: dict[tuple[str, str], str] = {}
        for prim, name, role in self.on_scopes:
            if prim.type_name != "Scope" or not self.vehicles.can_be_root(parent_of(prim.path)):
                yield prim.path, f"{name} should sit on a Scope whose parent is the vehicle's root prim"
            if (first_schema := first_schemas.setdefault(prim.path, name)) != name:
                yield prim.path, f"{name} should have a Scope of its own, and shares this one with {first_schema}"
            root = self.vehicles.root_of(prim.path)
            if (first := firsts.setdefault((root, role), prim.path)) != prim.path:
                yield prim.path, f"{name} gives {root} a second {role}, beside {first}; a vehicle has at most one"

    def rotors(self) -> Faults:
        """Checks that each propeller has an ESC, and sits on a body that a joint turns."""
        turned = {
            body
            for prim in self.scene.prims.values()
            if prim.type_name == "PhysicsRevoluteJoint"
            for body in prim.relationships.get("physics:body1", ())
        }
        for schema, partner in ((schemas.PROPELLER, schemas.ESC), (schemas.ESC, schemas.PROPELLER)):
            for prim in self.applying(schema):
                if partner.name not in prim.schemas:
                    yield prim.path, f"{schema.name} needs {partner.name} on the same prim"
                elif schema is schemas.PROPELLER and prim.path not in self.vehicles.bodies:
                    yield prim.path, f"{schema.name} should sit on the rotor's rigid body, which has {RIGID_BODY}"
                elif schema is schemas.PROPELLER and prim.path not in turned:
                    yield prim.path, f"{schema.name} should sit on the physics:body1 of a PhysicsRevoluteJoint"

    def channels(self) -> Faults:
        """Checks that no two ESCs of a vehicle share a channel."""
        firsts: dict[tuple[str, float], str] = {}
        for prim in self.applying(schemas.ESC):
            channel = prim.attributes.get("nexus:channel", 0)
            if isinstance(channel, int | float):
                first = firsts.setdefault((self.vehicles.root_of(prim.path), channel), prim.path)
                if first != prim.path:
                    yield prim.path, f"{schemas.ESC.name}: nexus:channel {channel} is already taken by {first}"

    def inputs(self) -> Faults:
        """Checks that a PX4 controller can tell which sensor of each kind it reads."""
        for name, sensor in schemas.PX4_INPUTS.items():
            by_vehicle = defaultdict(list)
            for prim in self.scene.prims.values():
                if sensor in prim.schemas:
                    by_vehicle[self.vehicles.root_of(prim.path)].append(prim.path)
            for prim in self.applying(schemas.PX4):
                choices, targets = by_vehicle[self.vehicles.root_of(prim.path)], prim.relationships.get(name, ())
                if len(targets) > 1:
                    yield prim.path, f"{name} should have one target, not {len(targets)}"
                elif targets and targets[0] not in choices:
                    yield prim.path, f"{name} targets {targets[0]}, which is not this vehicle's {sensor}"
                elif not targets and len(choices) > 1:
                    yield prim.path, f"{name} should choose one of {', '.join(choices)}"

    def sites(self) -> Faults:
        """Checks that all PhysicsScenes agree, since each vehicle's file may bring its own."""
        sites = self.applying(schemas.SCENE)
        for prim in sites[1:]:
            if schema_values(prim, schemas.SCENE) != schema_values(sites[0], schemas.SCENE):
                yield prim.path, f"{schemas.SCENE.name} differs from that of {sites[0].path}, which is the one used"
