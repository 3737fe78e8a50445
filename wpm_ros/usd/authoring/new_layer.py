"""Writes a tree of plain prims to a new in-memory layer, as specs in one change block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from pxr import Gf, Sdf

Layer: TypeAlias = Sdf.Layer

CODES_PER_SECOND = 1000.0


class Attribute(NamedTuple):
    """An attribute has a USD type, such as `float3[]`, and a value. Matrices act on columns; quaternions are xyzw."""

    usd_type: str
    value: Any = None
    uniform: bool = False
    interpolation: str = ""
    connection: str = ""
    """The path of the attribute that drives this one."""
    samples: Mapping[float, Any] | None = None
    """Values by time in seconds."""


@dataclass(eq=False)
class Prim:
    """A prim is one node of a layer that is yet to be written."""

    path: str
    type_name: str = ""
    display_name: str = ""
    is_class: bool = False
    instance_of: str = ""
    """The path, in the same layer, of the prim of which this one is an instance."""
    schemas: list[str] = field(default_factory=list)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    relationships: dict[str, str] = field(default_factory=dict)

    def set(self, name: str, usd_type: str, value: Any = None, **details: Any) -> None:
        """Adds an attribute. `details` are the further fields of `Attribute`."""
        self.attributes[name] = Attribute(usd_type, value, **details)


def new_layer(name: str, prims: Sequence[Prim]) -> Layer:
    """Returns a layer in metres with Z up. Parents come before their children, and the first is the default prim."""
    layer = Sdf.Layer.CreateAnonymous(name)
    with Sdf.ChangeBlock():
        layer.pseudoRoot.SetInfo("metersPerUnit", 1.0)
        layer.pseudoRoot.SetInfo("upAxis", "Z")
        layer.timeCodesPerSecond = CODES_PER_SECOND
        layer.defaultPrim = prims[0].path.lstrip("/")
        for prim in prims:
            _write_prim(layer, prim)
    return layer


def _write_prim(layer: Layer, prim: Prim) -> None:
    spec = Sdf.CreatePrimInLayer(layer, prim.path)
    spec.specifier = Sdf.SpecifierClass if prim.is_class else Sdf.SpecifierDef
    if prim.type_name:
        spec.typeName = prim.type_name
    if prim.display_name:
        spec.SetInfo("displayName", prim.display_name)
    if prim.schemas:
        spec.SetInfo("apiSchemas", Sdf.TokenListOp.Create(prependedItems=prim.schemas))
    if prim.instance_of:
        spec.referenceList.Prepend(Sdf.Reference(primPath=prim.instance_of))
        spec.instanceable = True
    for name, attribute in prim.attributes.items():
        _write_attribute(spec, name, attribute)
    for name, target in prim.relationships.items():
        Sdf.RelationshipSpec(spec, name, custom=False).targetPathList.explicitItems = [target]


def _write_attribute(prim: Sdf.PrimSpec, name: str, attribute: Attribute) -> None:
    value_type = Sdf.ValueTypeNames.Find(attribute.usd_type)
    variability = Sdf.VariabilityUniform if attribute.uniform else Sdf.VariabilityVarying
    spec = Sdf.AttributeSpec(prim, name, value_type, variability)
    if attribute.value is not None:
        spec.default = _usd_value(value_type, attribute.value)
    if attribute.interpolation:
        spec.SetInfo("interpolation", attribute.interpolation)
    if attribute.connection:
        spec.connectionPathList.explicitItems = [attribute.connection]
    for time_s, value in (attribute.samples or {}).items():
        prim.layer.SetTimeSample(spec.path, time_s * CODES_PER_SECOND, _usd_value(value_type, value))


def _usd_value(value_type: Sdf.ValueTypeName, value: Any) -> Any:
    usd_class = value_type.type.pythonClass
    if usd_class is Gf.Matrix4d:
        return Gf.Matrix4d(np.transpose(value).tolist())
    if usd_class in (Gf.Quatf, Gf.Quatd):
        x, y, z, w = map(float, value)
        return usd_class(w, x, y, z)
    if value_type.isArray and isinstance(value, np.ndarray):
        return usd_class.FromNumpy(value)
    if isinstance(value, tuple | np.ndarray):
        return usd_class(*map(float, value))
    return value
