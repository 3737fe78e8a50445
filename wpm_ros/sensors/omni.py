"""What the three `OmniSensor` models share: scheduling attributes, and how they are read from a prim."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator

from wpm_ros.errors import ConfigError
from wpm_ros.scene import PrimData, Problem, Scene
from wpm_ros.sensors.attributes import Double2, Int, String, StringArray, attribute, setting
from wpm_ros.sensors.config import Config, suggest
from wpm_ros.sensors.timing import Timing, exact

SHARED_PREFIX = "omni:sensor:"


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

    def timing(self) -> Timing:
        """A rate that is not positive means 30 Hz, in the models that accept one."""
        rate = fraction(self.frameRate)
        return Timing(rate if rate > 0 else Fraction(30), fraction(self.startTime), self.frameLimit)


def read_values(prim: PrimData, config_type: type[Config], problems: list[Problem]) -> dict[str, Any]:
    """The prim's authored attributes under their flat names. Adds to `problems` what has no effect."""

    def warn(message: str) -> None:
        problems.append(Problem("warning", prim.path, message, prim.layer))

    declared = {item.usd_name: item.name for item in config_type.declarations().values()}
    applied = dict(_applied_instances(prim, config_type))
    values: dict[str, Any] = {}
    for (group, instance), defaults in applied.items():
        values |= {f"{group}.{instance}.{leaf}": value for leaf, value in defaults.items()}

    for usd_name, value in {**prim.attributes, **prim.relationships}.items():
        if not usd_name.startswith((SHARED_PREFIX, "wpm:", config_type.usd_prefix)) or usd_name in _READ_ELSEWHERE:
            continue
        name = declared.get(usd_name) or usd_name.removeprefix(config_type.usd_prefix).replace(":", ".")
        try:
            known = config_type.describe(name).usd_name == usd_name
        except ConfigError:
            known = False
        group, _, instance = name.rpartition(".")[0].partition(".")
        field = config_type.model_fields.get(group)
        if not known:
            warn(f"{usd_name} has no effect: no such attribute{suggest(usd_name, declared)}")
        elif (
            field
            and get_origin(field.annotation) is dict
            and instance not in field.default
            and (group, instance) not in applied
        ):
            schema = get_args(field.annotation)[1].api_schema
            warn(f'{usd_name} has no effect: add "{schema}:{instance}" to the prim\'s apiSchemas')
        else:
            values[name] = value

    if issubclass(config_type, OmniConfig):
        if prim.attribute_types.get(SHARED_PREFIX + "frameLimit") == "uint" and values.get("frameLimit") == 0:
            values["frameLimit"] = -1
        tick_rate = prim.attributes.get(SHARED_PREFIX + "tickRate")
        if isinstance(tick_rate, int | float) and tick_rate > 0 and "frameRate" not in values:
            warn("omni:sensor:tickRate is taken as the frame rate, since omni:sensor:frameRate is not authored")
            values["frameRate"] = tick_rate
    return values


def requests(scene: Scene, path: str) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]] | None:
    """The tiles of the sensor at `path`, and the channel list of each RenderVar that asks for it.

    None where the prim is only a further tile of another sensor.
    """
    own = [product for product in scene.products if product.sensors[:1] == (path,)]
    if not own and any(path in product.sensors for product in scene.products):
        return None
    tiles = max((product.sensors for product in own), key=len, default=(path,))
    return tiles, tuple(variable.channels for product in own for variable in product.variables)


_READ_ELSEWHERE = (SHARED_PREFIX + "tickRate", SHARED_PREFIX + "encryption:params")


def _applied_instances(prim: PrimData, config_type: type[Config]) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    """Each applied instance that is not built in, with its defaults."""
    for group, field in config_type.model_fields.items():
        if get_origin(field.annotation) is dict:
            group_type = get_args(field.annotation)[1]
            defaults = {leaf: item.default for leaf, item in group_type.model_fields.items()}
            for schema, _, instance in (applied.partition(":") for applied in prim.schemas):
                if schema == group_type.api_schema and instance and instance not in field.default:
                    yield (group, instance), defaults
