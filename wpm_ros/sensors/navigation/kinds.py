"""The navigation sensors' entries in the registry."""

from functools import partial

from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.base.schema import sensor_schema
from wpm_ros.sensors.navigation.config import BarometerConfig, GpsConfig, ImuConfig, MagnetometerConfig
from wpm_ros.sensors.navigation.imu import Imu, find_imus
from wpm_ros.sensors.vehicle.discovery import schema_sensors

KINDS = (
    SensorKind(
        "imu",
        ImuConfig,
        Imu,
        find_imus,
        ros=f"{__package__}.ros:ImuOutput",
        units={"linear_acceleration": "m/s²", "angular_velocity": "rad/s", "orientation": "xyzw"},
        schemas=(sensor_schema(ImuConfig, "Gprim", "An accelerometer and a gyroscope, anywhere on a rigid body."),),
    ),
    SensorKind(
        "magnetometer",
        MagnetometerConfig,
        f"{__package__}.magnetometer:Magnetometer",
        partial(schema_sensors, MagnetometerConfig),
        ros=f"{__package__}.ros:MagnetometerOutput",
        units={"magnetic_field": "T"},
        schemas=(
            sensor_schema(
                MagnetometerConfig, "Gprim", "A magnetometer, at the origin of a rigid body.", at_body_origin=True
            ),
        ),
    ),
    SensorKind(
        "barometer",
        BarometerConfig,
        f"{__package__}.barometer:Barometer",
        partial(schema_sensors, BarometerConfig),
        ros=f"{__package__}.ros:BarometerOutput",
        units={"pressure": "Pa", "temperature": "°C"},
        schemas=(
            sensor_schema(
                BarometerConfig,
                "Gprim",
                "A barometer and thermometer, at the origin of a rigid body.",
                at_body_origin=True,
            ),
        ),
    ),
    SensorKind(
        "gps",
        GpsConfig,
        f"{__package__}.gps:Gps",
        partial(schema_sensors, GpsConfig),
        ros=f"{__package__}.ros:GpsOutput",
        units={"latitude": "°", "longitude": "°", "altitude": "m", "velocity": "m/s"},
        schemas=(
            sensor_schema(
                GpsConfig,
                "Gprim",
                "A satellite receiver for position and velocity, at a rigid body's origin.",
                at_body_origin=True,
            ),
        ),
    ),
)
