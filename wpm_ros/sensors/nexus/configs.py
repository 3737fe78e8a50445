"""The attributes of the `nexus:` schemas, and the settings that this project adds to their sensors."""

from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, model_validator

from wpm_ros.sensors.attributes import (
    Bool,
    Double,
    Double3,
    Float,
    Float3,
    Int,
    String,
    StringArray,
    UsdType,
    attribute,
    setting,
)
from wpm_ros.sensors.config import Config
from wpm_ros.sensors.timing import MAX_RATE_HZ, exact

PREFIX = "nexus:"
TICK_RATE_HZ = 250
MAX_PIXELS = 2**25
ZERO_CELSIUS_K = 273.15


def _not_negative(values: tuple[float, ...]) -> tuple[float, ...]:
    if min(values) < 0:
        raise ValueError(f"should be 0 or more on every axis, not {values}")
    return values


def _on_earth(place: tuple[float, ...] | None) -> tuple[float, ...] | None:
    if place and (len(place) != 3 or abs(place[0]) > 90 or abs(place[1]) > 180 or abs(place[2]) > 1e9):
        raise ValueError(
            f"should be a latitude within ±90°, a longitude within ±180° and an altitude in metres, not {place}"
        )
    return place


def _rate(default: float, what: str) -> Any:
    doc = f"{what} in a second of simulated time; 0 means {TICK_RATE_HZ}."
    return attribute(default, doc, unit="Hz", ge=0, le=MAX_RATE_HZ)


class Attributes(Config):
    usd_prefix = PREFIX


class SensorConfig(Attributes):
    rate: Float = _rate(0.0, "Samples")
    free_mount: Bool = setting(
        False, "Lifts the rules on where the mount sits, for a robot that has no rigid bodies.", read_only=True
    )

    @property
    def rate_hz(self) -> Fraction:
        return exact(self.rate) or Fraction(TICK_RATE_HZ)


class MountedConfig(SensorConfig):
    """A sensor that reads in its mount prim's own axes."""

    axes: Literal["camera", "ros"] = setting(
        "ros",
        "Axes of the readings: `ros` takes the prim's own, `camera` its -Z as forward and its +Y as up.",
        read_only=True,
    )


class SmoothedConfig(MountedConfig):
    smoothing: Double = setting(
        0.1,
        "How far each side of a sample the poses are averaged before they are differentiated. "
        "It should be at least the time between two poses.",
        unit="s",
        ge=0.002,
        le=1.0,
    )


class LocatedConfig(MountedConfig):
    geodetic_origin: Annotated[tuple[Double, ...], AfterValidator(_on_earth), UsdType("double[]")] = setting(
        (),
        "Latitude, longitude and altitude over mean sea level of the world's origin. "
        "Empty takes the scene's `nexus:geodeticOrigin`.",
        unit="deg, deg, m",
    )


class ImuConfig(SmoothedConfig):
    api_schema = "NexusImuAPI"

    accNoise: Float = attribute(0.02, "Gaussian noise (1 sigma) in one accelerometer sample.", unit="m/s^2", ge=0)
    gyroNoise: Float = attribute(0.02, "Gaussian noise (1 sigma) in one gyroscope sample.", unit="rad/s", ge=0)


class MagnetometerConfig(LocatedConfig):
    api_schema = "NexusMagAPI"

    noise: Annotated[Float3, AfterValidator(_not_negative)] = attribute(
        (0.02, 0.02, 0.03), "Gaussian noise (1 sigma) in one sample, by axis; none may be negative.", unit="gauss"
    )
    offset: Float3 = attribute((0.0, 0.0, 0.0), "Hard-iron bias, by axis.", unit="gauss")
    magnetic_year: Double = setting(
        2027.0,
        "Date for the World Magnetic Model. It has no effect where the scene authors `nexus:magneticField`.",
        unit="year",
        ge=2025,
        le=2030,
    )


class BarometerConfig(LocatedConfig):
    api_schema = "NexusBaroAPI"

    noise: Float = attribute(0.02, "Gaussian noise (1 sigma) in one pressure sample.", unit="hPa", ge=0)


class GpsConfig(LocatedConfig, SmoothedConfig):
    api_schema = "NexusGpsAPI"

    fixType: Int = attribute(
        3, "Reported quality, as MAVLink's GPS_FIX_TYPE: 0 and 1 are no fix, 3 is 3D, 6 is RTK fixed.", ge=0, le=8
    )
    position_noise: Annotated[Float3, AfterValidator(_not_negative)] = setting(
        (0.0, 0.0, 0.0), "Gaussian noise (1 sigma) in one fix: east, north and up.", unit="m"
    )
    velocity_noise: Float = setting(0.0, "Gaussian noise (1 sigma) in each velocity component.", unit="m/s", ge=0)
    geoid_height: Double = setting(
        0.0, "Height of mean sea level over the WGS84 ellipsoid at the origin.", unit="m", ge=-200, le=200
    )


class ImagerConfig(SensorConfig):
    """What both cameras have."""

    rate: Float = _rate(24.0, "Images")
    width: Int = attribute(1280, "Columns in the image.", unit="px", ge=1)
    height: Int = attribute(720, "Rows in the image.", unit="px", ge=1)
    horizontal_fov: Double = setting(
        0.0, "Field of view from left to right; 0 takes it from the prim's optics.", unit="deg", ge=0, le=175
    )
    ignore_prims: StringArray = setting((), "Prims that this sensor does not see, with all that is under them.")

    @model_validator(mode="after")
    def _within_the_pixel_limit(self) -> "ImagerConfig":
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(f"width x height should be at most {MAX_PIXELS} pixels, not {self.width} x {self.height}")
        return self


class CameraConfig(ImagerConfig):
    api_schema = "NexusCameraAPI"

    sun_azimuth: Float = setting(140.0, "The sun's bearing, clockwise from north (+X).", unit="deg", ge=-360, le=360)
    sun_elevation: Float = setting(50.0, "The sun's height over the horizon.", unit="deg", ge=-90, le=90)
    shadows: Bool = setting(True, "Whether surfaces shade each other from the sun, at one more ray a pixel.")
    pixel_noise: Float = setting(0.0, "Gaussian noise (1 sigma) in each 8-bit colour value.", ge=0, le=255)


class ThermalCameraConfig(ImagerConfig):
    api_schema = "NexusThermalCameraAPI"

    width: Int = attribute(1280, "Twice the columns in the image.", unit="px", ge=2)
    height: Int = attribute(1024, "Twice the rows in the image.", unit="px", ge=2)
    sky_temperature: Float = setting(
        -20.0, "Apparent temperature of the sky overhead.", unit="degC", gt=-ZERO_CELSIUS_K, le=100
    )
    temperature_noise: Float = setting(0.0, "Gaussian noise (1 sigma) in each pixel.", unit="K", ge=0, le=100)


class LidarAttributes(Attributes):
    rate: Float = attribute(
        10.0,
        "Scans in a second of simulated time. Only an authored, positive value replaces the lidar's own rate.",
        unit="Hz",
        ge=0,
    )


class PropellerAttributes(Attributes):
    aeroH: Float = attribute(0.0, "Loss of thrust over the squared airspeed across the rotor disc.", unit="kg/m", ge=0)
    aeroHforce: Float = attribute(
        0.0, "Drag across the rotor disc, over the product of rotor speed and airspeed.", unit="kg/rad", ge=0
    )
    cd: Float = attribute(0.0, "Ratio of the rotor's drag torque to its thrust.", unit="m", ge=0)
    ct: Float = attribute(0.0, "Thrust in still air over the squared rotor speed.", unit="N/rpm^2", ge=0)


class EscAttributes(Attributes):
    channel: Int = attribute(0, "Zero-based index of the controller output that drives this rotor.", ge=0)


class Px4SitlAttributes(Attributes):
    airframe: String = attribute("", "Name of the PX4 SITL airframe, without `none_` in front. It must not be empty.")


class SceneAttributes(Attributes):
    geodeticOrigin: Annotated[Double3 | None, AfterValidator(_on_earth), UsdType("double3")] = attribute(
        None,
        "WGS84 latitude (within ±90), longitude (within ±180) and altitude over mean sea level of the world's origin.",
        unit="deg, deg, m",
    )
    magneticField: Annotated[Float3 | None, UsdType("float3")] = attribute(
        None, "The field to the north, west and up. Left out, it comes from the World Magnetic Model.", unit="gauss"
    )
    seaLevelPressure: Float = attribute(1013.25, "Pressure of the air at zero altitude.", unit="hPa", gt=0)
    temperature: Float = attribute(
        25.0, "Temperature of the air at the world's origin.", unit="degC", gt=-ZERO_CELSIUS_K
    )
