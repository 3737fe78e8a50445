"""The `Output` of each kind of sensor."""

from typing import Any

from wpm_ros.ros.outputs.acoustic import AcousticOutput
from wpm_ros.ros.outputs.base import Output
from wpm_ros.ros.outputs.generic import GenericOutput
from wpm_ros.ros.outputs.lidar import LidarOutput
from wpm_ros.ros.outputs.nexus_cameras import CameraOutput, ThermalCameraOutput
from wpm_ros.ros.outputs.nexus_navigation import BarometerOutput, GpsOutput, ImuOutput, MagnetometerOutput

OUTPUTS: dict[str, type[Output[Any]]] = {
    "lidar": LidarOutput,
    "imu": ImuOutput,
    "magnetometer": MagnetometerOutput,
    "barometer": BarometerOutput,
    "gps": GpsOutput,
    "camera": CameraOutput,
    "thermal_camera": ThermalCameraOutput,
    "acoustic": AcousticOutput,
    "generic": GenericOutput,
}
"""By `Model.kind`."""
