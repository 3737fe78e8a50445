"""The cameras' entries in the registry."""

from functools import partial

from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.base.schema import sensor_schema
from wpm_ros.sensors.camera.config import CameraConfig, ThermalCameraConfig
from wpm_ros.sensors.vehicle.discovery import schema_sensors

KINDS = (
    SensorKind(
        "camera",
        CameraConfig,
        f"{__package__}.color:Camera",
        partial(schema_sensors, CameraConfig),
        ros=f"{__package__}.ros:CameraOutput",
        plot=f"{__package__}.plot:draw_camera",
        schemas=(sensor_schema(CameraConfig, "Camera", "A colour and depth camera with the optics of its prim."),),
    ),
    SensorKind(
        "thermal_camera",
        ThermalCameraConfig,
        f"{__package__}.thermal:ThermalCamera",
        partial(schema_sensors, ThermalCameraConfig),
        ros=f"{__package__}.ros:ThermalCameraOutput",
        plot=f"{__package__}.plot:draw_thermal_camera",
        schemas=(
            sensor_schema(
                ThermalCameraConfig, "Camera", "A long-wave infrared camera, whose image is half the declared size."
            ),
        ),
    ),
)
