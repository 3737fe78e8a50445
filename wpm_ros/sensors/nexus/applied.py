"""The schemas that one prim applies, and the rules that concern that prim alone."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from wpm_ros.resources import resource_path
from wpm_ros.scene import PrimData, Scene
from wpm_ros.sensors.config import suggest
from wpm_ros.sensors.nexus.configs import PREFIX
from wpm_ros.sensors.nexus.schemas import ROLES, SCHEMAS, Schema, role_schema

_GPRIMS = {
    *("Mesh", "TetMesh", "Points", "BasisCurves", "HermiteCurves", "NurbsCurves", "NurbsPatch", "Volume"),
    *("Cube", "Sphere", "Cylinder", "Cylinder_1", "Capsule", "Capsule_1", "Cone", "Plane"),
}
_XFORMABLES = {*_GPRIMS, "Xform", "Camera", "PointInstancer", "SkelRoot", "Skeleton"}
_TYPES_BY_BASE = {"Gprim": _GPRIMS, "Xformable": _XFORMABLES}
_ROLES_BY_SCHEMA = {role_schema(role): role for role in ROLES}


def components(scene: Scene, prim: PrimData) -> dict[str, set[str]]:
    """The roles that each of the prim's component schemas states, ours and those of a project's own plugin.

    A role schema that is applied directly is a component itself, and adds its role to every other.
    """
    direct = {_ROLES_BY_SCHEMA[name] for name in prim.schemas if name in _ROLES_BY_SCHEMA}
    stated = {}
    for name in prim.schemas:
        if name in SCHEMAS:
            if SCHEMAS[name].role:
                stated[name] = {SCHEMAS[name].role}
        elif name in scene.plugin_schemas:
            built_ins = scene.plugin_schemas[name].built_ins
            stated[name] = {_ROLES_BY_SCHEMA[built_in] for built_in in built_ins if built_in in _ROLES_BY_SCHEMA}
    if not stated:
        return {role_schema(role): direct for role in sorted(direct)[:1]}
    provided = set().union(*stated.values())
    return {name: roles | (direct - provided) for name, roles in stated.items()}


def schema_values(prim: PrimData, schema: Schema) -> dict[str, Any]:
    """What the prim authors of a schema's attributes, by flat name."""
    return {item.name: prim.attributes[item.usd_name] for item in schema.attributes if item.usd_name in prim.attributes}


def unknown_families(scene: Scene, prim: PrimData) -> Iterator[str]:
    """Applied schemas that are named like ours, but are not a version of any."""
    families = set(map(_family, SCHEMAS))
    for name in prim.schemas:
        if name.lower().startswith("nexus") and _family(name) not in families and name not in scene.plugin_schemas:
            yield name


def faults(scene: Scene, prim: PrimData) -> list[str]:
    """What leaves the prim's meaning in doubt. A sensor with such a fault does not run."""
    # Attributes would only be reported a second time, as undefined, for a version that we lack.
    return list(_unknown_versions(prim)) or [*_wrong_types(prim), *_roles(scene, prim), *_undefined(scene, prim)]


def _family(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _unknown_versions(prim: PrimData) -> Iterator[str]:
    for name in prim.schemas:
        ours = [known for known in SCHEMAS if _family(known) == _family(name)]
        if ours and name not in ours:
            number = name.removeprefix(_family(name)).lstrip("_") or "0"
            # A colcon install has the manifest, but none of pip's metadata.
            release = ElementTree.parse(resource_path().parent / "package.xml").findtext("version")
            yield f"{name} is version {number} of its schema, and wpm_ros {release} defines only {ours[0]}"


def _wrong_types(prim: PrimData) -> Iterator[str]:
    for name in prim.schemas:
        base = SCHEMAS[name].applies_to if name in SCHEMAS else ""
        if base and prim.type_name not in _TYPES_BY_BASE.get(base, {base}):
            example = ", such as a small Sphere" if base == "Gprim" else ""
            yield f"{name} applies to a prim of type {base}{example}, not to {prim.type_name or 'an untyped prim'}"


def _roles(scene: Scene, prim: PrimData) -> Iterator[str]:
    stated = components(scene, prim)
    for name, roles in stated.items():
        if not roles:
            yield f"{name} states no role: it should include one role schema, such as {role_schema('sensor')}"
        elif len(roles) > 1:
            yield f"{name} should have exactly one role, not {' and '.join(map(role_schema, sorted(roles)))}"
    sensors = [name for name, roles in stated.items() if roles == {"sensor"}]
    if len(sensors) > 1:
        yield f"{' and '.join(sensors)} each need a mount prim of their own"


def _undefined(scene: Scene, prim: PrimData) -> Iterator[str]:
    defined = {name for schema in prim.schemas for name in _properties(scene, schema)}
    for name in (*prim.attributes, *prim.relationships):
        if name.startswith(PREFIX) and name not in defined:
            owners = [schema for schema in SCHEMAS if name in _properties(scene, schema)]
            hint = f" (it belongs to {' or '.join(owners)})" if owners else suggest(name, defined)
            yield f"{name} is not defined by any schema that the prim applies{hint}"


def _properties(scene: Scene, name: str) -> tuple[str, ...]:
    if name in SCHEMAS:
        return (*(item.usd_name for item in SCHEMAS[name].attributes), *SCHEMAS[name].relationships)
    return scene.plugin_schemas[name].properties if name in scene.plugin_schemas else ()
