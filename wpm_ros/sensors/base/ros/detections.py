"""The boxes of labelled objects as vision_msgs, which only a sensor that makes some needs to have installed."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.sensors.base.ros.messages import point_cloud, pose, vector3


def vision_msgs() -> ModuleType:
    """Returns the package's messages. Raises ConfigError if it is not installed."""
    try:
        return import_module("vision_msgs.msg")
    except ImportError as error:
        raise ConfigError(f"boxes need the ROS package vision_msgs ({error})") from None


def detections_3d(header: Header, frame: Frame, class_names: Sequence[str]) -> Any:
    """Returns a lidar frame's boxes as a Detection3DArray."""
    types = vision_msgs()
    message = types.Detection3DArray(header=header)
    columns = (frame[f"Box{name}"].tolist() for name in ("Ids", "Classes", "Positions", "Orientations", "Sizes"))
    for name, class_row, position, xyzw, size in zip(*columns, strict=True):
        box = types.BoundingBox3D(center=pose(position, xyzw), size=vector3(size))
        hypothesis = types.ObjectHypothesis(class_id=class_names[class_row], score=1.0)
        result = types.ObjectHypothesisWithPose(hypothesis=hypothesis)
        result.pose.pose = box.center
        message.detections.append(types.Detection3D(header=header, results=[result], bbox=box, id=name))
    return message


def box_counts(header: Header, frame: Frame) -> PointCloud2:
    """Returns the centre of each box with its number of lidar points, for which a detection has no field."""
    fields = [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("points", "<u4")]
    records = np.rec.fromarrays([*frame["BoxPositions"].T, frame["BoxPointCounts"]], dtype=fields)
    return point_cloud(header, np.asarray(records).view(fields), is_dense=True)
