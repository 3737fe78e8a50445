"""The lidar's entries in the registry: one for each schema that a lidar can be written in."""

from wpm_ros.sensors.base.kind import OmniPrim, SensorKind
from wpm_ros.sensors.lidar.discovery import core_lidars, wpm_lidars
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig
from wpm_ros.sensors.vehicle.schemas import LIDAR

_MODEL = f"{__package__}.model:Lidar"
_ROS = f"{__package__}.ros:LidarOutput"
_PLOT = f"{__package__}.plot:draw"

KINDS = (
    SensorKind(
        "lidar",
        LidarConfig,
        _MODEL,
        wpm_lidars,
        ros=_ROS,
        plot=_PLOT,
        omni_prim=OmniPrim("OmniLidar", "PointCloud", "lidar.md", "Lidar attributes", "A lidar."),
        schemas=(LIDAR,),
    ),
    SensorKind(
        "lidar",
        CoreLidarConfig,
        _MODEL,
        core_lidars,
        ros=_ROS,
        plot=_PLOT,
        omni_prim=OmniPrim("OmniLidar", "PointCloud", "core-lidar.md", "Core lidar attributes"),
    ),
)
