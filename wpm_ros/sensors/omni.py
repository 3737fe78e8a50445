"""What the three `OmniSensor` models share: scheduling attributes, and how they are read from a prim."""

import difflib
import math
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from wpm_ros.errors import ConfigError
from wpm_ros.rotations import Floats
from wpm_ros.scene import PrimData, Problem, Product, Scene
from wpm_ros.sensors.attributes import Attribute, Double2, Int, String, StringArray, UsdType, attribute, setting
from wpm_ros.sensors.config import INSTANCE, Config
from wpm_ros.sensors.timing import Timing, exact

SHARED_PREFIX = "omni:sensor:"
MODEL_NAME = SHARED_PREFIX + "modelName"
TICK_RATE = SHARED_PREFIX + "tickRate"

SOURCE_NAMES = {"OmniLidar": "PointCloud", "OmniAcoustic": "SignalWays", "OmniGeneralSensor": "Contributions"}
"""The prim types that we run, and the `sourceName` by which a RenderVar asks for each one's output."""

LOOKS_DOWN = (
    "looks straight down, since a sensor prim looks along its -Z; to level it, give it "
    'xformOp:rotateXYZ = (90, 0, -90) or wpm:axes = "ros", or say that you mean it with wpm:axes = "camera"'
)

_READ_ELSEWHERE = (TICK_RATE, SHARED_PREFIX + "encryption:", "wpm:body:")


def _pair(value: Any) -> Any:
    return (value, 1) if isinstance(value, int | float) else value


def _proper(pair: tuple[float, ...]) -> tuple[float, ...]:
    if pair[1] <= 0:
        raise ValueError(f"the denominator should be positive, not {pair[1]:g}")
    return pair


def _supported_version(version: str) -> str:
    if version not in ("latest", "0"):
        raise ValueError(f"should be 'latest' or '0', not {version!r}")
    return version


Ratio = Annotated[Double2, BeforeValidator(_pair), AfterValidator(_proper)]
"""A numerator and a denominator. A plain number is taken too."""


def fraction(ratio: tuple[float, ...]) -> Fraction:
    return exact(ratio[0]) / exact(ratio[1])


class OmniConfig(Config):
    """A model overrides `modelName` and `frameRate` with its own defaults."""

    modelName: String = attribute("", "Selects the model.", scope="shared", read_only=True)
    modelVendor: String = attribute("NVIDIA", "A label, with no effect on the output.", scope="shared")
    marketName: String = attribute("Generic", "A label, with no effect on the output.", scope="shared")
    modelVersion: Annotated[String, AfterValidator(_supported_version)] = attribute(
        "latest", "Version of the model: `latest` or `0`, which are the same.", scope="shared", read_only=True
    )
    frameRate: Ratio = attribute((10.0, 1.0), "Captures a second, as a fraction.", unit="Hz", scope="shared")
    startTime: Ratio = attribute((0.0, 1.0), "When capture 0 starts, as a fraction.", unit="s", scope="shared")
    frameLimit: Int = attribute(
        -1, "Only captures numbered below this are made; -1 is no limit.", scope="shared", ge=-1
    )
    ignore_prims: StringArray = setting((), "Prims that this sensor does not see, with all that is under them.")
    material_table: Annotated[String, UsdType("asset")] = setting(
        "", "A YAML file whose rows override those of the built-in material table."
    )

    def timing(self) -> Timing:
        """A rate that is not positive means 30 Hz, in the models that accept one."""
        rate = fraction(self.frameRate)
        return Timing(rate if rate > 0 else Fraction(30), fraction(self.startTime), self.frameLimit)


def is_positive(value: Any) -> bool:
    """Whether an authored value, which may be anything, is a finite number above zero."""
    return isinstance(value, int | float) and 0 < value < math.inf


def fold(token: Any) -> str:
    """A token without what people get wrong: `SOLID_STATE` and `solidState` fold to the same."""
    return re.sub(r"[\s_-]", "", str(token)).lower()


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
    """The prim's authored attributes under their flat names. Adds to `problems` what has no effect or was mended."""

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
            values[declared.name] = _mended(value, declared, warn)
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


def world_matrix(scene: Scene, path: str) -> Floats:
    """The node's [4, 4] transform at time zero, scale included."""
    matrix, node = np.eye(4), scene.hierarchy.nodes[path]
    while node >= 0:
        matrix, node = scene.hierarchy.matrices[node] @ matrix, scene.hierarchy.parents[node]
    return matrix


def requests(scene: Scene, path: str) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]] | None:
    """The tiles of the sensor at `path`, and the channel list of each RenderVar that asks for it.

    None where the prim is only a further tile of another sensor. `survey` reports what is passed over here.
    """
    listings = [product_tiles(scene, product) for product in scene.products if path in product.sensors]
    firsts = {tiles[0] for tiles in listings if tiles}
    if path not in firsts and any(path in _chosen_tiles(scene, first) for first in firsts):
        return None
    source_name = fold(SOURCE_NAMES.get(scene.prims[path].type_name))
    variables = (variable for product, _ in _products_of(scene, path) for variable in product.variables)
    channel_lists = tuple(variable.channels for variable in variables if fold(variable.source_name) == source_name)
    return _chosen_tiles(scene, path), channel_lists


def product_tiles(scene: Scene, product: Product) -> tuple[str, ...]:
    """The listed prims that exist, once each, less sensors of another type than the first. Empty if it is not ours."""
    types = {
        path: scene.prims[path].type_name if path in scene.prims else ""
        for path in product.sensors
        if path in scene.hierarchy.nodes
    }
    first = next(iter(types.values()), "")
    if first not in SOURCE_NAMES:
        return ()
    return tuple(path for path, type_name in types.items() if type_name == first or type_name not in SOURCE_NAMES)


def _products_of(scene: Scene, path: str) -> list[tuple[Product, tuple[str, ...]]]:
    """The products whose tile zero is `path`, with their tiles."""
    listings = ((product, product_tiles(scene, product)) for product in scene.products if path in product.sensors)
    return [(product, tiles) for product, tiles in listings if tiles[:1] == (path,)]


def _chosen_tiles(scene: Scene, path: str) -> tuple[str, ...]:
    return max((tiles for _, tiles in _products_of(scene, path)), key=len, default=(path,))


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
    """Goes by the last part of the name, since the namespace is as often the slip as the spelling."""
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


def _mended(value: Any, declared: Attribute, warn: Callable[[str], None]) -> Any:
    """The value that was meant, where there is no doubt of it."""
    if declared.usd_type == "bool" and value in (0, 1):
        return bool(value)
    tokens = (declared.default,) if declared.usd_name == MODEL_NAME else declared.choices
    by_fold = {fold(token): token for token in tokens}
    if isinstance(value, list | tuple) and tokens:
        return [_mended(item, declared, warn) for item in value]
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
