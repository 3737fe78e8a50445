"""The attributes of the weather, and of a cloud of dust, steam or spray."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Double, Double3, attribute

WEATHER = "weather"
"""The weather's name in a rig, in `Simulation.update` and as a ROS node."""
SPARE_NAME = "wpm_weather"
"""Its name where a sensor or a base is called `weather`."""
CLEAR_VISIBILITY_M = 100_000.0
"""From this visibility up, the air is perfectly clear."""

_MAX_WIND_MPS = 120.0
_CLOUD_SIZES_M = (0.01, 10_000.0)


def _possible_wind(wind: tuple[float, ...]) -> tuple[float, ...]:
    if max(map(abs, wind)) > _MAX_WIND_MPS:
        raise ValueError(f"should be within {_MAX_WIND_MPS:g} m/s on each axis, not {list(wind)}")
    return wind


def _possible_size(size: tuple[float, ...]) -> tuple[float, ...]:
    least, most = _CLOUD_SIZES_M
    if not all(least <= side <= most for side in size):
        raise ValueError(f"should be from {least:g} to {most:g} m on each axis, not {list(size)}")
    return size


class WeatherConfig(Config):
    """The weather of a whole scene at one time. The defaults are a clear, dry and still day."""

    api_schema = "WpmWeatherAPI"
    usd_prefix = "wpm:weather:"

    visibility_m: Double = attribute(
        CLEAR_VISIBILITY_M,
        "Meteorological optical range of fog or haze, to which rain and snow add. From 100 km up, the air is clear.",
        unit="m",
        ge=1,
    )
    rain_mm_h: Double = attribute(0.0, "Rate of rain.", unit="mm/h", ge=0, le=300)
    snow_mm_h: Double = attribute(0.0, "Rate of snow, as melted water.", unit="mm/h", ge=0, le=20)
    ground_wetness: Double = attribute(
        0.0, "Share of level ground under a film of water. Rain does not set it.", ge=0, le=1
    )
    air_temperature_c: Double = attribute(20.0, "Temperature of the air.", unit="degC", ge=-60, le=90)
    air_humidity_percent: Double = attribute(50.0, "Relative humidity of the air.", unit="%", ge=0, le=100)
    wind: Annotated[Double3, AfterValidator(_possible_wind)] = attribute(
        (0.0, 0.0, 0.0), "Mean velocity of the air, in the world's axes.", unit="m/s"
    )
    wind_gust: Double = attribute(
        0.0, "Gusts (1 sigma) on each horizontal axis. Vertical ones are half as strong.", unit="m/s", ge=0, le=60
    )
    wind_gust_time: Double = attribute(2.0, "How long a gust lasts.", unit="s", ge=0.01)
    sun_azimuth: Double = attribute(140.0, "The sun's bearing, clockwise from north.", unit="deg", ge=-360, le=360)
    sun_elevation: Double = attribute(50.0, "The sun's height over the horizon.", unit="deg", ge=-90, le=90)

    @property
    def is_clear(self) -> bool:
        """This says whether there is no fog, rain or snow."""
        return self.visibility_m >= CLEAR_VISIBILITY_M and not (self.rain_mm_h or self.snow_mm_h)

    def stated(self) -> dict[str, Any]:
        """Returns the values that someone gave, without the defaults."""
        return {name: value for name, value in self.flat().items() if name in self.model_fields_set}


class CloudConfig(Config):
    """A bounded cloud of even density, which is centred on its prim and moves with it."""

    api_schema = "WpmCloudAPI"
    usd_prefix = "wpm:cloud:"

    kind: Literal["dust", "steam", "spray"] = attribute("dust", "What the cloud is made of.")
    visibility_m: Double = attribute(10.0, "Meteorological optical range inside the cloud.", unit="m", ge=0.1)
    shape: Literal["ellipsoid", "box"] = attribute("ellipsoid", "The cloud's outline.")
    size: Annotated[Double3, AfterValidator(_possible_size)] = attribute(
        (2.0, 2.0, 2.0), "Its whole extent along the prim's own axes, before the prim's scale.", unit="m"
    )
