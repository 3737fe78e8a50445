"""The attributes that every `OmniSensor` model has: its identity and its schedule."""

from fractions import Fraction
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from wpm_ros.attributes.fields import Double2, Int, String, StringArray, UsdType, attribute, setting
from wpm_ros.core.timing import Timing, exact
from wpm_ros.sensors.base.config import SensorConfig

SHARED_PREFIX = "omni:sensor:"
MODEL_NAME = SHARED_PREFIX + "modelName"
TICK_RATE = SHARED_PREFIX + "tickRate"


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


class OmniConfig(SensorConfig):
    """The attributes of an `OmniSensor` prim. A model overrides `modelName` and `frameRate` with its own defaults."""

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
