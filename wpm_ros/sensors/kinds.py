"""Every kind of sensor that a scene may hold."""

from typing import Any

from wpm_ros.sensors.acoustic.model import AcousticModel
from wpm_ros.sensors.generic.model import GenericModel
from wpm_ros.sensors.lidar.model import CoreLidar, Lidar
from wpm_ros.sensors.model import Model
from wpm_ros.sensors.nexus.barometer import Barometer
from wpm_ros.sensors.nexus.camera import Camera
from wpm_ros.sensors.nexus.gps import Gps
from wpm_ros.sensors.nexus.imu import Imu
from wpm_ros.sensors.nexus.magnetometer import Magnetometer
from wpm_ros.sensors.nexus.thermal import ThermalCamera

MODELS: list[type[Model[Any]]] = [
    Lidar,
    CoreLidar,
    Imu,
    Magnetometer,
    Barometer,
    Gps,
    Camera,
    ThermalCamera,
    GenericModel,
    AcousticModel,
]
