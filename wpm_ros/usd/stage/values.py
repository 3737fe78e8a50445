"""Reads attribute values as plain data. USD returns what was authored, whatever type the schema asks for."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Sdf, Usd, UsdGeom, Vt

from wpm_ros.usd.stage.composition import is_remote
from wpm_ros.usd.stage.foreign_paths import local_path
from wpm_ros.usd.stage.report import PrimError

Color = tuple[float, float, float]
Integers = NDArray[np.integer[Any]]


def value_of(prim: Usd.Prim, name: str, code: float = 0.0) -> Any:
    """Returns an attribute's value at a time code, or None if it has none."""
    attribute = prim.GetAttribute(name)
    return attribute.Get(code) if attribute else None


def integers(prim: Usd.Prim, name: str, code: float = 0.0) -> Integers:
    """Reads an array of integers, which is empty if the attribute has no value."""
    value = value_of(prim, name, code)
    array = np.asarray(() if value is None else value)
    if not array.size:
        return np.empty(0, np.int32)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise PrimError(f"{name} is not an array of integers")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def vectors(value: Any, name: str) -> NDArray[np.floating[Any]]:
    """Converts a value to a [count, 3] array, which is empty for None. An error names the attribute `name`."""
    array = np.asarray(() if value is None else value)
    if not array.size:
        return np.empty((0, 3), np.float32)
    if array.shape[1:] != (3,) or array.dtype.kind not in "fi":
        raise PrimError(f"{name} is not an array of three-component vectors")
    return array if array.dtype == np.float64 else array.astype(np.float32, copy=False)


def names_in(attribute: Usd.Attribute) -> list[str]:
    """Returns the texts of a string or token attribute, single or array, leaving out the empty ones."""
    value = attribute.Get(0.0) if attribute else None
    if not isinstance(value, str | Vt.TokenArray | Vt.StringArray):
        return []
    texts = [value] if isinstance(value, str) else value
    return [text.strip() for text in texts if text.strip()]


def mean_color(value: Any) -> Color | None:
    """Returns the mean of one colour or an array of them, or None for any other value."""
    if value is None or isinstance(value, str):
        return None
    colors = np.atleast_2d(np.asarray(value))
    if colors.dtype.kind != "f" or colors.shape[1] < 3 or not len(colors) or not np.isfinite(colors).all():
        return None
    mean = colors[0] if len(colors) == 1 else colors.mean(0, np.float64)
    red, green, blue = mean[:3].tolist()
    return red, green, blue


def to_python(value: Any, attribute: Usd.Attribute) -> Any:
    """Converts a value to scalars, strings and nested lists. Quaternions are real part first, as USD writes them."""
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Sdf.AssetPath):
        return _absolute_path(value, attribute)
    if isinstance(value, Sdf.TimeCode | Usd.TimeCode):
        return value.GetValue()
    if isinstance(value, Gf.Quatd | Gf.Quatf | Gf.Quath):
        return [value.real, *value.imaginary]
    if isinstance(value, Vt.FloatArray | Vt.DoubleArray | Vt.IntArray | Vt.UIntArray | Vt.Vec3fArray):
        return np.asarray(value).tolist()
    if hasattr(value, "__len__"):
        return [to_python(item, attribute) for item in value]
    return str(value)


def _absolute_path(asset: Sdf.AssetPath, attribute: Usd.Attribute) -> str:
    """Returns where the file is, or else where it should have been, so that a message can name the place."""
    if asset.resolvedPath or not asset.path or is_remote(asset.path):
        return str(asset.resolvedPath or asset.path)
    layer = next(spec.layer for spec in attribute.GetPropertyStack(0.0))
    return str((Path(layer.realPath).parent / local_path(asset.path)).resolve())


def is_transformable(type_name: str) -> bool:
    """Says whether prims of a type have a transform. Unknown types do, such as our sensors without the plugin."""
    schema = Usd.SchemaRegistry.GetTypeFromSchemaTypeName(type_name)
    return bool(type_name) if schema.isUnknown else schema.IsA(UsdGeom.Xformable)
