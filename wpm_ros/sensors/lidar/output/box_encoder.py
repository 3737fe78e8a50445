"""Finds the labelled objects within a lidar's range, and which of a capture's points lie on each."""

from typing import Any

import numpy as np

from wpm_ros.core.rotations import quaternion_from_matrix
from wpm_ros.scene.objects import LabelledObjects
from wpm_ros.sensors.lidar.output.channel_encoder import ChannelEncoder
from wpm_ros.sensors.lidar.output.encoding import custom_transform
from wpm_ros.sensors.lidar.output.packing import Detected
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.tracing.world.world import World


class BoxEncoder:
    """A box encoder makes the channels that start with `Box`, in the frame of the points and at their timestamp."""

    def __init__(self, detected: Detected, config: LidarConfig, world: World) -> None:
        self._detected, self._config = detected, config
        self._objects = LabelledObjects(world.scene, world.motion, world.edits)
        self._instances = ChannelEncoder(detected, config, ["InstanceId"])

    def encode(self, stamp_ns: int, end_ns: int) -> dict[str, Any]:
        """Returns the channels of the last capture."""
        boxes = self._objects.boxes(stamp_ns, end_ns)
        hit = self._instances.encode(on_device=False)["InstanceId"].astype(np.int64)
        places = boxes.instances.searchsorted(hit)
        is_labelled = np.append(boxes.instances, -1)[places] == hit
        owners = np.where(is_labelled, np.append(boxes.objects, -1)[places], -1)
        counts = np.bincount(owners[is_labelled], minlength=len(boxes.names))

        sensors = self._detected.tracer.end_poses[:, 0]
        in_boxes = np.einsum("nji,tnj->tni", boxes.poses[:, :3, :3], sensors[:, None, :3, 3] - boxes.poses[:, :3, 3])
        gaps_m = np.linalg.norm((np.abs(in_boxes) - boxes.sizes / 2).clip(min=0), axis=2).min(0)
        is_listed = (gaps_m <= self._config.farRangeM) | (counts > 0)

        poses = boxes.poses[is_listed]
        if self._config.outputFrameOfReference != "WORLD":
            poses = np.linalg.inv(sensors[0]) @ poses
        if self._config.outputFrameOfReference == "CUSTOM":
            poses = custom_transform(self._config) @ poses
        return {
            "BoxIds": boxes.names[is_listed],
            "BoxClasses": boxes.classes[is_listed],
            "BoxPositions": poses[:, :3, 3],
            "BoxOrientations": quaternion_from_matrix(poses[:, :3, :3]),
            "BoxSizes": boxes.sizes[is_listed],
            "BoxPointCounts": counts[is_listed],
            "BoxOfPoint": np.append(np.cumsum(is_listed) - 1, -1)[owners].astype(np.int32),
        }
