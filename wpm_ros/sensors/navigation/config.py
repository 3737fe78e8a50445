"""The attributes of the IMU, the magnetometer, the barometer and the GPS."""

from typing import Annotated

from pydantic import AfterValidator

from wpm_ros.attributes.fields import Double, Float, Float3, Int, attribute, setting
from wpm_ros.sensors.vehicle.configs import LocatedConfig, MountedConfig


def _not_negative(values: tuple[float, ...]) -> tuple[float, ...]:
    if min(values) < 0:
        raise ValueError(f"should be 0 or more on every axis, not {values}")
    return values


class SmoothedConfig(MountedConfig):
    """The settings of a sensor that differentiates its poses."""

    smoothing: Double = setting(
        0.1,
        "How far each side of a sample the poses are averaged before they are differentiated. "
        "It should be at least the time between two poses. On a `cmd_vel` base it only limits the time that one "
        "sample covers.",
        unit="s",
        ge=0.002,
        le=1.0,
    )


class ImuConfig(SmoothedConfig):
    """The configuration of an IMU."""

    api_schema = "NexusImuAPI"

    accNoise: Float = attribute(0.02, "Gaussian noise (1 sigma) in one accelerometer sample.", unit="m/s^2", ge=0)
    gyroNoise: Float = attribute(0.02, "Gaussian noise (1 sigma) in one gyroscope sample.", unit="rad/s", ge=0)
    accel_bias: Float3 = setting((0.0, 0.0, 0.0), "Added to every accelerometer sample, by axis.", unit="m/s^2")
    gyro_bias: Float3 = setting((0.0, 0.0, 0.0), "Added to every gyroscope sample, by axis.", unit="rad/s")
    accel_bias_drift: Float = setting(0.0, "How far each accelerometer bias wanders (1 sigma).", unit="m/s^2", ge=0)
    gyro_bias_drift: Float = setting(0.0, "How far each gyroscope bias wanders (1 sigma).", unit="rad/s", ge=0)
    correlation_time: Double = setting(300.0, "How slowly the biases wander.", unit="s", ge=0.1, le=1e6)


class MagnetometerConfig(LocatedConfig):
    """The configuration of a magnetometer."""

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
    """The configuration of a barometer."""

    api_schema = "NexusBaroAPI"

    noise: Float = attribute(0.02, "Gaussian noise (1 sigma) in one pressure sample.", unit="hPa", ge=0)


class GpsConfig(LocatedConfig, SmoothedConfig):
    """The configuration of a GPS receiver."""

    api_schema = "NexusGpsAPI"

    fixType: Int = attribute(
        3, "Reported quality, as MAVLink's GPS_FIX_TYPE: 0 and 1 are no fix, 3 is 3D, 6 is RTK fixed.", ge=0, le=8
    )
    position_noise: Annotated[Float3, AfterValidator(_not_negative)] = setting(
        (0.0, 0.0, 0.0), "Gaussian noise (1 sigma) in one fix: east, north and up.", unit="m"
    )
    position_drift: Annotated[Float3, AfterValidator(_not_negative)] = setting(
        (0.0, 0.0, 0.0), "An error that wanders from fix to fix (1 sigma): east, north and up.", unit="m"
    )
    correlation_time: Double = setting(60.0, "How slowly that error wanders.", unit="s", ge=0.1, le=1e6)
    min_open_sky: Float = setting(
        0.0, "The share of the sky that it must see to have a fix. With 0 it has one anywhere.", ge=0, le=1
    )
    velocity_noise: Float = setting(0.0, "Gaussian noise (1 sigma) in each velocity component.", unit="m/s", ge=0)
    geoid_height: Double = setting(
        0.0, "Height of mean sea level over the WGS84 ellipsoid at the origin.", unit="m", ge=-200, le=200
    )
