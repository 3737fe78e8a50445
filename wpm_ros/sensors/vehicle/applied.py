"""The schemas that one prim applies, and the rules that concern that prim alone."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from wpm_ros.core.resources import resource_path
from wpm_ros.core.suggest import suggest
from wpm_ros.scene.data import PrimData, Scene
from wpm_ros.sensors.base.schema import Schema, role_schema
from wpm_ros.sensors.vehicle.configs import PREFIX
from wpm_ros.sensors.vehicle.schemas import ROLES

_GPRIMS = {
    *("Mesh", "TetMesh", "Points", "BasisCurves", "HermiteCurves", "NurbsCurves", "NurbsPatch", "Volume"),
    *("Cube", "Sphere", "Cylinder", "Cylinder_1", "Capsule", "Capsule_1", "Cone", "Plane"),
}
_XFORMABLES = {*_GPRIMS, "Xform", "Camera", "PointInstancer", "SkelRoot", "Skeleton"}
_TYPES_BY_BASE = {"Gprim": _GPRIMS, "Xformable": _XFORMABLES}
_ROLES_BY_SCHEMA = {role_schema(role): role for role in ROLES}


class AppliedSchemas:
    """An interpreter of the schemas that prims apply, given ours (`schemas`) and those of the scene's plugins."""

    def __init__(self, scene: Scene, schemas: Mapping[str, Schema]) -> None:
        self._schemas = schemas
        self._plugin_schemas = scene.plugin_schemas

    def components(self, prim: PrimData) -> dict[str, set[str]]:
        """Returns the roles that each of the prim's component schemas states, whether it is ours or a plugin's.

        A role schema that is applied directly is a component itself, and adds its role to every other.
        """
        direct = {_ROLES_BY_SCHEMA[name] for name in prim.schemas if name in _ROLES_BY_SCHEMA}
        stated = {}
        for name in prim.schemas:
            if name in self._schemas:
                if self._schemas[name].role:
                    stated[name] = {self._schemas[name].role}
            elif name in self._plugin_schemas:
                built_ins = self._plugin_schemas[name].built_ins
                stated[name] = {_ROLES_BY_SCHEMA[built_in] for built_in in built_ins if built_in in _ROLES_BY_SCHEMA}
        if not stated:
            return {role_schema(role): direct for role in sorted(direct)[:1]}
        provided = set().union(*stated.values())
        return {name: roles | (direct - provided) for name, roles in stated.items()}

    def unknown_families(self, prim: PrimData) -> Iterator[str]:
        """Yields the applied schemas that are named like ours, but are not a version of any."""
        families = set(map(_family, self._schemas))
        for name in prim.schemas:
            if name.lower().startswith("nexus") and _family(name) not in families and name not in self._plugin_schemas:
                yield name

    def faults(self, prim: PrimData) -> list[str]:
        """Lists what leaves the prim's meaning in doubt. A sensor with such a fault does not run."""
        # Attributes would only be reported a second time, as undefined, for a version that we lack.
        return list(self._unknown_versions(prim)) or [
            *self._wrong_types(prim),
            *self._roles(prim),
            *self._undefined(prim),
        ]

    def _unknown_versions(self, prim: PrimData) -> Iterator[str]:
        for name in prim.schemas:
            ours = [known for known in self._schemas if _family(known) == _family(name)]
            if ours and name not in ours:
                number = name.removeprefix(_family(name)).lstrip("_") or "0"
                # A colcon install has the manifest, but none of pip's metadata.
                release = ElementTree.parse(resource_path().parent / "package.xml").findtext("version")
                yield f"{name} is version {number} of its schema, and wpm_ros {release} defines only {ours[0]}"

    def _wrong_types(self, prim: PrimData) -> Iterator[str]:
        for name in prim.schemas:
            base = self._schemas[name].applies_to if name in self._schemas else ""
            if base and prim.type_name not in _TYPES_BY_BASE.get(base, {base}):
                example = ", such as a small Sphere" if base == "Gprim" else ""
                yield f"{name} applies to a prim of type {base}{example}, not to {prim.type_name or 'an untyped prim'}"

    def _roles(self, prim: PrimData) -> Iterator[str]:
        stated = self.components(prim)
        for name, roles in stated.items():
            if not roles:
                yield f"{name} states no role: it should include one role schema, such as {role_schema('sensor')}"
            elif len(roles) > 1:
                yield f"{name} should have exactly one role, not {' and '.join(map(role_schema, sorted(roles)))}"
        sensors = [name for name, roles in stated.items() if roles == {"sensor"}]
        if len(sensors) > 1:
            yield f"{' and '.join(sensors)} each need a mount prim of their own"

    def _undefined(self, prim: PrimData) -> Iterator[str]:
        defined = {name for schema in prim.schemas for name in self._properties(schema)}
        for name in (*prim.attributes, *prim.relationships):
            if name.startswith(PREFIX) and name not in defined:
                owners = [schema for schema in self._schemas if name in self._properties(schema)]
                hint = f" (it belongs to {' or '.join(owners)})" if owners else suggest(name, defined)
                yield f"{name} is not defined by any schema that the prim applies{hint}"

    def _properties(self, name: str) -> tuple[str, ...]:
        if name in self._schemas:
            return (*(item.usd_name for item in self._schemas[name].attributes), *self._schemas[name].relationships)
        return self._plugin_schemas[name].properties if name in self._plugin_schemas else ()


def schema_values(prim: PrimData, schema: Schema) -> dict[str, Any]:
    """Returns what the prim authors of a schema's attributes, by flat name."""
    return {item.name: prim.attributes[item.usd_name] for item in schema.attributes if item.usd_name in prim.attributes}


def _family(name: str) -> str:
    return re.sub(r"_\d+$", "", name)
