"""Reading a sensor's attributes from its prim, with advice on the slips that people make."""

import difflib
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, get_args, get_origin

from wpm_ros.attributes.config import INSTANCE, Config
from wpm_ros.attributes.fields import Attribute
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import fold
from wpm_ros.scene.data import PrimData, Problem
from wpm_ros.scene.world_axes import WORLD_AXES_ATTRIBUTE
from wpm_ros.sensors.base.scheduling import MODEL_NAME, SHARED_PREFIX, TICK_RATE, OmniConfig

_READ_ELSEWHERE = (
    "wpm:weather:",
    "wpm:cloud:",
    TICK_RATE,
    SHARED_PREFIX + "encryption:",
    "wpm:body:",
    "wpm:robot:",
    WORLD_AXES_ATTRIBUTE,
)


def is_positive(value: Any) -> bool:
    """Whether an authored value, which may be anything, is a finite number above zero."""
    return isinstance(value, int | float) and 0 < value < math.inf


def applied_schemas(prim: PrimData) -> list[tuple[str, str]]:
    """The name and instance of each applied schema. A version suffix such as `_1` is left off."""
    return [(re.sub(r"_\d+$", "", name), instance) for name, _, instance in (s.partition(":") for s in prim.schemas)]


def selects(prim: PrimData, config_type: type[Config]) -> bool:
    """Whether the prim means this model: by its `modelName`, or else by its API schema or its attributes."""
    if name := prim.attributes.get(MODEL_NAME):
        return fold(name) == fold(config_type.model_fields["modelName"].default)
    return (config_type.api_schema, "") in applied_schemas(prim) or any(
        usd_name.startswith(config_type.usd_prefix) for usd_name in prim.attributes
    )


def read_values(prim: PrimData, config_type: type[Config], problems: list[Problem]) -> dict[str, Any]:
    """The prim's authored attributes under their flat names. Adds to `problems` what has no effect or was corrected."""

    def warn(message: str) -> None:
        problems.append(Problem("warning", prim.path, message, prim.layer))

    values = dict(_instance_defaults(prim, config_type))
    missing_schemas: dict[str, str] = {}
    for usd_name, value in {**prim.attributes, **prim.relationships}.items():
        ours = usd_name.startswith(config_type.usd_prefix) or usd_name.lower().startswith(("omni:sensor", "wpm:"))
        if not ours or usd_name.startswith(_READ_ELSEWHERE):
            continue
        declared = _declaration(usd_name, config_type)
        if declared is None:
            warn(f"{usd_name} has no effect: no such attribute{_nearest(usd_name, config_type)}")
        elif declared.name not in values and (schema := instance_schema(declared.name, config_type)):
            missing_schemas[schema] = usd_name.rpartition(":")[0]
        else:
            values[declared.name] = _corrected(value, declared, warn)
    for schema, namespace in missing_schemas.items():
        warn(f'{namespace}:* has no effect: add "{schema}" to the prim\'s apiSchemas')

    if issubclass(config_type, OmniConfig):
        _check_schemas(prim, config_type, warn)
        if prim.attribute_types.get(SHARED_PREFIX + "frameLimit") == "uint" and values.get("frameLimit") == 0:
            values["frameLimit"] = -1
        if is_positive(tick_rate := prim.attributes.get(TICK_RATE)) and "frameRate" not in values:
            warn(f"{TICK_RATE} is taken as the frame rate, since omni:sensor:frameRate is not authored")
            values["frameRate"] = tick_rate
    return values


def instance_schema(name: str, config_type: type[Config]) -> str:
    """The `Schema:instance` that has to be applied for the attribute with this flat name to exist, if any."""
    group, _, instance = name.rpartition(".")[0].partition(".")
    field = config_type.model_fields.get(group)
    if field is None or get_origin(field.annotation) is not dict or instance.partition(".")[0] in field.default:
        return ""
    return f"{get_args(field.annotation)[1].api_schema}:{instance.partition('.')[0]}"


def _declaration(usd_name: str, config_type: type[Config]) -> Attribute | None:
    for prefix in (config_type.usd_prefix, SHARED_PREFIX, "wpm:"):
        if usd_name.startswith(prefix):
            try:
                declared = config_type.describe(usd_name.removeprefix(prefix).replace(":", "."))
            except ConfigError:
                continue
            if declared.usd_name == usd_name:
                return declared
    return None


def _nearest(usd_name: str, config_type: type[Config]) -> str:
    """A hint at the right name. It goes by the last part, since the namespace is as often wrong as the spelling."""
    *_, instance, leaf = usd_name.split(":")
    by_leaf: dict[str, list[str]] = {}
    for item in config_type.declarations().values():
        built_in = config_type.model_fields[item.name.partition(".")[0]].default
        if isinstance(built_in, dict) and not re.fullmatch(r"\w\d+", instance):
            instance = next(iter(built_in), INSTANCE)
        by_leaf.setdefault(fold(item.usd_name.rpartition(":")[2]), []).append(item.usd_name.replace(INSTANCE, instance))
    for key in difflib.get_close_matches(fold(leaf), by_leaf, n=1):
        return f" (did you mean {difflib.get_close_matches(usd_name, by_leaf[key], n=1, cutoff=0)[0]}?)"
    return ""


def _corrected(value: Any, declared: Attribute, warn: Callable[[str], None]) -> Any:
    """The value that was meant, where there is no doubt of it."""
    if declared.usd_type == "bool" and value in (0, 1):
        return bool(value)
    tokens = (declared.default,) if declared.usd_name == MODEL_NAME else declared.choices
    by_fold = {fold(token): token for token in tokens}
    if isinstance(value, list | tuple) and tokens:
        return [_corrected(item, declared, warn) for item in value]
    if isinstance(value, str) and (meant := by_fold.get(fold(value), value)) != value:
        warn(f"{declared.usd_name}: {value!r} is read as {meant!r}; other tools need that exact spelling")
        return meant
    return value


def _check_schemas(prim: PrimData, config_type: type[Config], warn: Callable[[str], None]) -> None:
    for schema in prim.schemas:
        if re.fullmatch(r"OmniSensor\w+_(?!1\b)\d+(:.*)?", schema):
            warn(f"{schema} is read as version 1 of its schema, the only one that is known")
    has_attributes = any(name.startswith(config_type.usd_prefix) for name in prim.attributes)
    if has_attributes and config_type.api_schema and (config_type.api_schema, "") not in applied_schemas(prim):
        warn(f'runs, but other tools need "{config_type.api_schema}" in its apiSchemas')


def _instance_defaults(prim: PrimData, config_type: type[Config]) -> Iterator[tuple[str, Any]]:
    """The defaults of each applied instance that is not built in."""
    schemas = applied_schemas(prim)
    for declared in config_type.declarations().values():
        if INSTANCE in declared.name:
            for schema, instance in schemas:
                name = declared.name.replace(INSTANCE, instance)
                if instance and instance_schema(name, config_type) == f"{schema}:{instance}":
                    yield name, declared.default
