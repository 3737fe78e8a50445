"""Immutable configurations, built from and turned into flat `name: value` mappings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Self, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from wpm_ros.attributes.fields import Attribute, describe_field
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest

INSTANCE = "<instance>"
"""Stands for the instance name in the declarations of a multiple-apply schema."""

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Group(BaseModel):
    """Attributes that share a namespace.

    A field that is a `Group` adds its name to theirs (`gridPatterns.ray.numRows`). A `dict[str, Group]`
    holds the instances of a multiple-apply schema (`firingPattern.p001.azimuthDeg`), and its default
    holds the built-in ones. A rule across fields is a model validator that raises ValueError, and
    names the attributes and the rule.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())

    api_schema: ClassVar[str] = ""
    """The USD API schema that declares these attributes, if they have one of their own."""

    def flat(self) -> dict[str, Any]:
        """Every value by its dotted name. Arrays are tuples."""
        return dict(_flatten("", self))


class Config(Group):
    """A whole, validated set of attributes: those of a sensor, a body, a schema or the driver."""

    usd_prefix: ClassVar[str]
    """The model's USD namespace, with its last colon."""

    @classmethod
    def declarations(cls) -> dict[str, Attribute]:
        """Every attribute by name, with `INSTANCE` in place of instance names."""
        return dict(_declarations(cls))

    @classmethod
    def describe(cls, name: str) -> Attribute:
        """The declaration of one concrete name. Raises ConfigError, with the nearest right name."""
        if INSTANCE not in name and name in _declarations(cls):
            return _declarations(cls)[name]
        fields = dict(_fields("", cls))
        head, *rest = name.split(".")
        if len(rest) > 1 and (field := fields.get(".".join([head, INSTANCE, *rest[1:]]))):
            if not _IDENTIFIER.fullmatch(rest[0]):
                raise ConfigError(f"{name}: an instance name is a letter or _ followed by letters, digits and _")
            return describe_field(name, field, cls.usd_prefix)
        instance = rest[0] if len(rest) > 1 else INSTANCE
        hint = suggest(name, (known.replace(INSTANCE, instance) for known in fields))
        raise ConfigError(f"{name}: no such attribute{hint}")

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """Validates `values` over the defaults. Raises one ConfigError that names every fault."""
        nested: dict[str, Any] = {
            name: {instance: group.model_dump() for instance, group in field.default.items()}
            for name, field in cls.model_fields.items()
            if get_origin(field.annotation) is dict
        }
        faults = []
        for name, value in values.items():
            try:
                cls.describe(name)
            except ConfigError as error:
                faults.append(str(error))
                continue
            *groups, leaf = name.split(".")
            place = nested
            for group in groups:
                place = place.setdefault(group, {})
            place[leaf] = _plain(value)
        try:
            config = cls.model_validate(nested)
        except ValidationError as error:
            faults += _explain(error)
        if faults:
            raise ConfigError("; ".join(faults))
        return config


@cache
def _declarations(config_type: type[Config]) -> Mapping[str, Attribute]:
    return {name: describe_field(name, field, config_type.usd_prefix) for name, field in _fields("", config_type)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple) and not {float, int, str}.issuperset(map(type, value)):
        return [_plain(item) for item in value]
    return value


def _fields(prefix: str, group: type[Group]) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in group.model_fields.items():
        if get_origin(field.annotation) is dict:
            yield from _fields(f"{prefix}{name}.{INSTANCE}.", get_args(field.annotation)[1])
        elif field.json_schema_extra is None:
            nested: Any = field.annotation
            yield from _fields(f"{prefix}{name}.", nested)
        else:
            yield prefix + name, field


def _flatten(prefix: str, items: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, value in items:
        if isinstance(value, dict | Group):
            yield from _flatten(f"{prefix}{name}.", value.items() if isinstance(value, dict) else value)
        else:
            yield prefix + name, value


def _explain(error: ValidationError) -> list[str]:
    """One sentence an attribute, however many of its entries are wrong."""
    faults: dict[str, str] = {}
    for fault in error.errors(include_url=False):
        name = ".".join(part for part in fault["loc"] if isinstance(part, str))
        entry = "".join(f"[{part}]" for part in fault["loc"] if isinstance(part, int))
        if fault["type"] == "value_error":
            reason = str(fault["ctx"]["error"])
        else:
            expected = re.sub(r"^(Input|Value|Tuple) ", "", fault["msg"]).replace("a valid tuple", "a list")
            reason = f"{expected.split(' after validation')[0]}, not {repr(fault['input'])[:60]}"
        faults.setdefault(name, f"{name}{entry}: {reason}" if name else reason)
    return list(faults.values())
