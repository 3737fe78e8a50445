"""Reads the stage as a tree of plain records. What instances share is read once, and shared here too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pxr import Sdf, Usd, UsdGeom, UsdPhysics

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import PluginSchema, SensorPatterns, Visibility
from wpm_ros.usd.prims import semantics
from wpm_ros.usd.prims.bindings import Bindings, read_bindings
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, reason
from wpm_ros.usd.stage.time_codes import ALWAYS, NEVER, TimeCodes, read_visibility
from wpm_ros.usd.stage.values import Color, is_transformable, mean_color, value_of

SENSOR_PREFIXES = ("omni:sensor:", "nexus:", "wpm:")

_TYPE_WITH_SETTINGS = re.compile(
    r"Omni(?!Graph)|(Camera|(Sphere|Disk|Rect|Cylinder|Distant)Light|PhysicsScene|PhysicsRevoluteJoint|NewtonActuator)$",
    re.IGNORECASE,
)
# Not PrimIsDefined, since a point instancer's prototypes often sit under an `over` or a class.
_CHILDREN = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimHasDefiningSpecifier)
_ACTIVE = Usd.TraverseInstanceProxies(Usd.PrimIsActive)
_IDENTITY = np.eye(4)
_ZERO = Usd.TimeCode(0.0)


class _TypeTraits(NamedTuple):
    """These traits follow from a prim's type alone."""

    is_imageable: bool
    is_transformable: bool
    is_gprim: bool
    is_joint: bool
    has_settings: bool


class _Properties(NamedTuple):
    """These facts follow from the names of a prim's authored properties and applied schemas."""

    names: frozenset[str]
    bindings: tuple[str, ...]
    labels: tuple[str, ...]
    has_settings: bool
    is_mount: bool


@dataclass(eq=False, slots=True)
class PrimEntry:
    """An entry holds what one prim says by itself. Inside instances, `prim` and `path` are those of the first."""

    prim: Usd.Prim
    path: str
    name: str
    type_name: str
    properties: frozenset[str]
    """The names of its authored properties."""
    is_gprim: bool
    """Whether it is geometry, and not just the marker of a sensor's mount."""
    has_settings: bool
    """Whether it belongs in `Scene.prims`."""
    schemas: tuple[str, ...] = ()
    """Its applied API schemas."""
    is_joint: bool = False
    matrix: Floats = field(default_factory=lambda: _IDENTITY)
    """Its transform to its parent at time zero, in the stage's units."""
    is_animated: bool = False
    resets_transform: bool = False
    visibility: Visibility = ALWAYS
    purpose: str = ""
    bindings: Bindings = ()
    collection_bindings: tuple[str, ...] = ()
    """The names of all its bindings if any is to a collection, since those differ from instance to instance."""
    label: semantics.Label | None = None
    color: Color | None = None
    children: "list[PrimEntry]" = field(default_factory=list)
    size: int = 1
    """The number of prims from here down, counting those inside instances."""


@lru_cache(maxsize=1024)
def plugin_schema(name: str) -> PluginSchema | None:
    """Returns the definition of an applied schema, if a plugin registers it and it is a Nexus component."""
    definition = Usd.SchemaRegistry().FindAppliedAPIPrimDefinition(name)
    if not definition:
        return None
    built_ins = tuple(schema for schema in definition.GetAppliedAPISchemas() if schema != name)
    properties = tuple(definition.GetPropertyNames())
    has_role = any(re.match(r"Nexus\w+RoleAPI", schema) for schema in built_ins)
    is_component = has_role or any(each.startswith("nexus:") for each in properties)
    return PluginSchema(built_ins, properties) if is_component else None


@lru_cache(maxsize=1024)
def _type_traits(type_name: str, patterns: SensorPatterns) -> _TypeTraits:
    schema = Usd.SchemaRegistry.GetTypeFromSchemaTypeName(type_name)
    is_unknown = bool(type_name) and schema.isUnknown  # Such as our own sensors, without the plugin.
    return _TypeTraits(
        is_unknown or schema.IsA(UsdGeom.Imageable),
        is_transformable(type_name),
        not schema.isUnknown and schema.IsA(UsdGeom.Gprim),
        not schema.isUnknown and schema.IsA(UsdPhysics.Joint),
        bool(_TYPE_WITH_SETTINGS.match(type_name) or patterns.sensor_type.search(type_name)),
    )


@lru_cache(maxsize=4096)
def _classify(names: tuple[str, ...], schemas: tuple[str, ...], patterns: SensorPatterns) -> _Properties:
    has_settings = any(name.startswith(SENSOR_PREFIXES) for name in names)
    plugins = [plugin for schema in schemas if (plugin := plugin_schema(schema))]
    schemas += tuple(built_in for plugin in plugins for built_in in plugin.built_ins)
    return _Properties(
        frozenset(names),
        tuple(name for name in names if name.split(":")[:2] == ["material", "binding"]),
        tuple(name for name in names if name.startswith(semantics.PREFIXES)),
        has_settings or bool(plugins) or any(map(patterns.noted_schema.match, schemas)),
        any(name.startswith("omni:sensor:") for name in names) or any(map(patterns.mount_schema.match, schemas)),
    )


class PrimTree:
    """The prim tree reads prims into entries. All instances of one prototype share the entries below them."""

    def __init__(self, time_codes: TimeCodes, patterns: SensorPatterns, report: Report) -> None:
        self._patterns = patterns
        self._time_codes = time_codes
        self._report = report
        self._trees: dict[str, PrimEntry] = {}
        self._first_instances: dict[Usd.Prim, PrimEntry] = {}

    def subtree(self, root: Usd.Prim) -> PrimEntry:
        """Returns the entry of `root`, with all that lies below it."""
        path = str(root.GetPath())
        if path not in self._trees:
            top = self.entry(root, path)
            self._trees[path] = top
            # A loop, since a hierarchy may be deeper than Python's stack.
            stack = [(top, self._unread_children(top))]
            while stack:
                entry, unread = stack[-1]
                if (child := next(unread, None)) is not None:
                    entry.children.append(child)
                    stack.append((child, self._unread_children(child)))
                    continue
                stack.pop()
                if stack:
                    parent = stack[-1][0]
                    parent.size += entry.size
                    limits.PRIMS.check(parent.size, entry.path)
        return self._trees[path]

    def _unread_children(self, entry: PrimEntry) -> Iterator[PrimEntry]:
        if entry.prim.IsInstance():
            first = self._first_instances.setdefault(entry.prim.GetPrototype(), entry)
            if first is not entry:
                entry.children, entry.size = first.children, first.size
                return
        prefix = entry.path.rstrip("/")
        for child in entry.prim.GetFilteredChildren(_ACTIVE):
            if not child.HasDefiningSpecifier():
                self._report_lost_settings(child)
            elif not child.IsAbstract() or child.GetSpecifier() != Sdf.SpecifierClass:
                yield self.entry(child, f"{prefix}/{child.GetName()}")

    def _report_lost_settings(self, over: Usd.Prim) -> None:
        """Warns of sensors and their settings at or below an `over` that matches no prim, as a misspelt one does."""
        for prim in Usd.PrimRange(over, _ACTIVE):
            has_settings = any(name.startswith(SENSOR_PREFIXES) for name in prim.GetAuthoredPropertyNames())
            is_sensor = self._patterns.sensor_type.search(prim.GetTypeName())
            if is_sensor or (has_settings and prim.GetTypeName() != "Material"):
                message = f"it has no effect, since {over.GetPath()} is only an `over`, and no layer defines that prim"
                self._report.add("warning", prim.GetPath(), message)

    def entry(self, prim: Usd.Prim, path: str) -> PrimEntry:
        """Reads the entry of one prim, without its children."""
        type_name = prim.GetTypeName()
        traits = _type_traits(type_name, self._patterns)
        schemas = tuple(prim.GetPrimTypeInfo().GetAppliedAPISchemas())
        found = _classify(tuple(prim.GetAuthoredPropertyNames()), schemas, self._patterns)
        is_gprim = traits.is_gprim and not found.is_mount
        has_settings = traits.has_settings or found.has_settings
        entry = PrimEntry(prim, path, path.rpartition("/")[2], type_name, found.names, is_gprim, has_settings)
        entry.schemas = schemas
        entry.is_joint = traits.is_joint
        if not prim.IsLoaded() and prim.HasAuthoredPayloads():
            self._report.add("note", path, "its payload is not loaded on the stage that was given, so it is not traced")
        try:
            if "xformOpOrder" in found.names:
                self._read_transform(entry, traits)
            if traits.is_imageable and "visibility" in found.names:
                entry.visibility = read_visibility(prim.GetAttribute("visibility"), self._time_codes)
            if traits.is_imageable and "purpose" in found.names and prim.GetAttribute("purpose").HasAuthoredValue():
                entry.purpose = str(value_of(prim, "purpose"))
            if any(":collection:" in name for name in found.bindings):
                entry.collection_bindings = found.bindings
            elif found.bindings:
                entry.bindings = read_bindings(prim, found.bindings)
            if found.labels:
                entry.label = semantics.read_label(prim, found.labels)
            if "primvars:displayColor" in found.names:
                entry.color = mean_color(value_of(prim, "primvars:displayColor"))
        except BAD_DATA as error:
            self._report.add("error", path, f"not traced, nor anything below it: {reason(error)}")
            entry.visibility = NEVER
        return entry

    def _read_transform(self, entry: PrimEntry, traits: _TypeTraits) -> None:
        if not traits.is_transformable:
            if entry.prim.GetFilteredChildren(_CHILDREN) and value_of(entry.prim, "xformOpOrder"):
                message = "USD ignores the transform of a Scope or a prim without a type; make it an Xform"
                self._report.add("warning", entry.path, message)
            return
        xformable = UsdGeom.Xformable(entry.prim)
        ops = xformable.GetOrderedXformOps()
        # Going through bytes is much quicker than converting a Gf matrix entry by entry.
        raw = bytes(xformable.GetLocalTransformation(ops, _ZERO))
        matrix = np.frombuffer(raw).reshape(4, 4).T
        if not np.abs(matrix).max() < 1e15:
            raise PrimError("its transform is not finite")
        if max(map(abs, matrix[3].tolist()[:3])) > 1e-6 or abs(matrix[3, 3] - 1) > 1e-6:
            message = "its matrix's last column is taken as (0, 0, 0, 1); a translation belongs in the last row"
            self._report.add("warning", entry.path, message)
        entry.matrix = matrix
        entry.resets_transform = xformable.GetResetXformStack()
        entry.is_animated = xformable.TransformMightBeTimeVarying(ops)
