"""How an attribute is declared: once, as a pydantic field that carries its USD type and its meaning.

The USD reader, validation, ROS descriptors, the schema plugin and the reference all derive from that.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from annotated_types import Len
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.fields import FieldInfo

Scope = Literal["model", "shared", "own"]
"""Whose namespace a USD name is in: the model's, `omni:sensor:`, or this project's `wpm:`."""


@dataclass(frozen=True)
class UsdType:
    name: str


def _float32(value: Any) -> Any:
    """The shortest decimals with the same float32 value, so that a `float` 0.1 and a `double` 0.1 agree."""
    with np.errstate(over="ignore"):
        rounded = np.asarray(value, np.float32)
    if not np.isfinite(rounded).all():
        raise ValueError("is too large for a 32-bit float")
    decimals = rounded.astype(str).astype(np.float64)
    return tuple(decimals.tolist()) if decimals.ndim else float(decimals)


def _whole(value: Any) -> Any:
    """Lets 2.0 stand for 2."""
    if isinstance(value, list | tuple):
        return [_whole(item) for item in value] if float in map(type, value) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _within(lowest: int, highest: int) -> AfterValidator:
    """A type's own range. As a pydantic bound it would replace the bound that an attribute declares."""

    def check(value: int) -> int:
        if not lowest <= value <= highest:
            raise ValueError(f"should be from {lowest} to {highest}, not {value}")
        return value

    return AfterValidator(check)


def _flat(value: Any) -> Any:
    """Vector arrays are held flat, as ROS parameters have to be."""
    if isinstance(value, list | tuple) and value and all(isinstance(row, list | tuple) for row in value):
        if len(set(map(len, value))) > 1:
            raise ValueError("has vectors of different lengths")
        return [number for row in value for number in row]
    return value


_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Unsigned = Annotated[int, Field(strict=True, ge=0, le=2**32 - 1)]
_Text = Annotated[str, Field(strict=True)]
_Floats = Annotated[tuple[_Number, ...], AfterValidator(_float32)]

Bool = Annotated[bool, Field(strict=True), UsdType("bool")]
Int = Annotated[int, Field(strict=True), BeforeValidator(_whole), _within(-(2**31), 2**31 - 1), UsdType("int")]
UInt = Annotated[int, Field(strict=True), BeforeValidator(_whole), _within(0, 2**32 - 1), UsdType("uint")]
Float = Annotated[_Number, AfterValidator(_float32), UsdType("float")]
Double = Annotated[_Number, UsdType("double")]
String = Annotated[_Text, UsdType("string")]
Double2 = Annotated[tuple[_Number, ...], Len(2, 2), UsdType("double2")]
Double3 = Annotated[tuple[_Number, ...], Len(3, 3), UsdType("double3")]
Float3 = Annotated[_Floats, Len(3, 3), UsdType("float3")]
FloatArray = Annotated[_Floats, UsdType("float[]")]
Float3Array = Annotated[_Floats, BeforeValidator(_flat), UsdType("float3[]")]
Float4Array = Annotated[_Floats, BeforeValidator(_flat), UsdType("float4[]")]
UIntArray = Annotated[tuple[_Unsigned, ...], BeforeValidator(_whole), UsdType("uint[]")]
StringArray = Annotated[tuple[_Text, ...], UsdType("string[]")]
# A `Literal[...]` field is a `token`, and a `tuple[Literal[...], ...]` a `token[]`.


@dataclass(frozen=True)
class Attribute:
    """One declaration, as everything outside validation reads it."""

    name: str
    """As `Simulation.update` and ROS parameters spell it."""
    usd_name: str
    usd_type: str
    default: Any
    doc: str
    unit: str
    bounds: dict[str, float]
    """Any of `gt`, `ge`, `lt` and `le`, beyond what the type implies."""
    choices: tuple[str, ...]
    presentation: bool
    """Whether an edit only changes how results are written, and so keeps a capture in progress."""
    read_only: bool
    """Whether it is fixed once the sensor runs."""


def attribute(
    default: Any,
    doc: str,
    *,
    unit: str = "",
    scope: Scope = "model",
    presentation: bool = False,
    read_only: bool = False,
    **bounds: float,
) -> Any:
    """Declares a field. `bounds` are pydantic's `gt`, `ge`, `lt` and `le`, for scalars."""
    extra: Any = {"unit": unit, "scope": scope, "presentation": presentation, "read_only": read_only, "bounds": bounds}
    limits: Any = bounds
    return Field(default, description=doc, json_schema_extra=extra, **limits)


def setting(default: Any, doc: str, **options: Any) -> Any:
    """Declares one of this project's own snake_case settings, which is `wpm:<name>` in USD."""
    return attribute(default, doc, scope="own", **options)


def describe_field(name: str, field: FieldInfo, model_prefix: str) -> Attribute:
    extra: Any = field.json_schema_extra
    prefix = {"model": model_prefix, "shared": "omni:sensor:", "own": "wpm:"}[extra["scope"]]
    is_array = get_origin(field.annotation) is tuple
    element = get_args(field.annotation)[0] if is_array else field.annotation
    usd_types = [item.name for item in field.metadata if isinstance(item, UsdType)]
    return Attribute(
        name=name,
        usd_name=prefix + name.replace(".", ":"),
        usd_type=usd_types[-1] if usd_types else "token[]" if is_array else "token",
        default=field.default,
        doc=field.description or "",
        unit=extra["unit"],
        bounds=extra["bounds"],
        choices=get_args(element) if get_origin(element) is Literal else (),
        presentation=extra["presentation"],
        read_only=extra["read_only"],
    )
