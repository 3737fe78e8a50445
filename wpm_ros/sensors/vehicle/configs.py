"""The attributes of the `nexus:` schemas, and the settings that this project adds to their sensors."""

from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Bool, Double, Double3, Float, Float3, Int, String, UsdType, attribute, setting
from wpm_ros.core.constants import ZERO_CELSIUS_K
from wpm_ros.core.timing import MAX_RATE_HZ, exact
from wpm_ros.sensors.base.config import SensorConfig

PREFIX = "nexus:"
TICK_RATE_HZ = 250


def _on_earth(place: tuple[float, ...] | None) -> tuple[float, ...] | None:
    if place and (len(place) != 3 or abs(place[0]) > 90 or abs(place[1]) > 180 or abs(place[2]) > 1e9):
        raise ValueError(
            f"should be a latitude within ±90°, a longitude within ±180° and an altitude in metres, not {place}"
        )
    return place


def rate_attribute(default: float, what: str) -> Any:
    """Declares a sensor's `rate`, where `what` names the things that it delivers."""
    doc = f"{what} in a second of simulated time; 0 means {TICK_RATE_HZ}."
    return attribute(default, doc, unit="Hz", ge=0, le=MAX_RATE_HZ)


class Attributes(Config):
    """The attributes of a `nexus:` schema that declares no sensor of its own."""

    usd_prefix = PREFIX


class NexusSensorConfig(SensorConfig):
    """The attributes that every sensor of a `nexus:` schema has."""

    usd_prefix = PREFIX

    rate: Float = rate_attribute(0.0, "Samples")
    free_mount: Bool = setting(
        False, "Lifts the rules on where the mount sits, for a robot that has no rigid bodies.", read_only=True
    )

    @property
    def rate_hz(self) -> Fraction:
        """The exact rate, with zero replaced by the default tick rate."""
        return exact(self.rate) or Fraction(TICK_RATE_HZ)


class MountedConfig(NexusSensorConfig):
    """The settings of a sensor that reads in its mount prim's own axes."""

    axes: Literal["camera", "ros"] = setting(
        "ros",
        "Axes of the readings: `ros` takes the prim's own, `camera` its -Z as forward and its +Y as up.",
        read_only=True,
    )


class LocatedConfig(MountedConfig):
    """The settings of a sensor whose readings depend on its place on Earth."""

    geodetic_origin: Annotated[tuple[Double, ...], AfterValidator(_on_earth), UsdType("double[]")] = setting(
        (),
        "Latitude, longitude and altitude over mean sea level of the world's origin. "
        "Empty takes the scene's `nexus:geodeticOrigin`.",
        unit="deg, deg, m",
    )


class LidarAttributes(Attributes):
    """The attributes of `NexusLidarAPI`."""

    rate: Float = attribute(
        10.0,
        "Scans in a second of simulated time. Only an authored, positive value replaces the lidar's own rate.",
        unit="Hz",
        ge=0,
    )


class PropellerAttributes(Attributes):
    """The attributes of `NexusPropellerAPI`."""

    aeroH: Float = attribute(0.0, "Loss of thrust over the squared airspeed across the rotor disc.", unit="kg/m", ge=0)
    aeroHforce: Float = attribute(
        0.0, "Drag across the rotor disc, over the product of rotor speed and airspeed.", unit="kg/rad", ge=0
    )
    cd: Float = attribute(0.0, "Ratio of the rotor's drag torque to its thrust.", unit="m", ge=0)
    ct: Float = attribute(0.0, "Thrust in still air over the squared rotor speed.", unit="N/rpm^2", ge=0)


class EscAttributes(Attributes):
    """The attributes of `NexusEscAPI`."""

    channel: Int = attribute(0, "Zero-based index of the controller output that drives this rotor.", ge=0)


class Px4SitlAttributes(Attributes):
    """The attributes of `NexusPx4SitlAPI`."""

    airframe: String = attribute("", "Name of the PX4 SITL airframe, without `none_` in front. It must not be empty.")


class SceneAttributes(Attributes):
    """The attributes of `NexusSceneAPI`: the scene's place on Earth, its magnetic field and its air."""

    geodeticOrigin: Annotated[Double3 | None, AfterValidator(_on_earth), UsdType("double3")] = attribute(
        None,
        "WGS84 latitude (within ±90), longitude (within ±180) and altitude over mean sea level of the world's origin.",
        unit="deg, deg, m",
    )
    magneticField: Annotated[Float3 | None, UsdType("float3")] = attribute(
        None,
        "The field to the north, west and up, whatever `world_axes` is. The default is the World Magnetic Model's.",
        unit="gauss",
    )
    seaLevelPressure: Float = attribute(1013.25, "Pressure of the air at zero altitude.", unit="hPa", gt=0)
    temperature: Float = attribute(
        25.0, "Temperature of the air at the world's origin.", unit="degC", gt=-ZERO_CELSIUS_K
    )
