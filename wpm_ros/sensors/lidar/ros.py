"""A lidar's `points`, `scan` and `labels` topics."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import LaserScan, PointCloud2
from std_msgs.msg import String

from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.base.ros.messages import fill, point_cloud
from wpm_ros.sensors.base.ros.output import Messages, Output, StaticFrame, Topic
from wpm_ros.sensors.lidar.model import Lidar
from wpm_ros.sensors.lidar.output.encoding import custom_transform
from wpm_ros.sensors.lidar.output.planar_scan import PlanarScan

_STAMP_UNITS_NS = {"hesai": NS_PER_S, "livox": 1}
"""The layouts whose points carry absolute times."""


class LidarOutput(Output[Lidar]):
    def topics(self) -> Mapping[str, Topic]:
        per_tile = dict.fromkeys(self.model.clouds.topics, Topic(PointCloud2))
        if self.model.scan:
            per_tile["scan"] = Topic(LaserScan)
        topics = {self._topic(tile, name): topic for tile in self._tiles for name, topic in per_tile.items()}
        if self.model.profile.point_layout == "labels":
            topics["labels"] = Topic(String, latched=True)
        return topics

    def trace(self, capture: Capture) -> Frame:
        return self.model.trace_clouds(capture)

    def messages(self, frame: Frame) -> Messages:
        stamp_ns = frame.params["timestampNs"]
        for tile in self._tiles:
            for name in self.model.clouds.topics:
                yield self._topic(tile, name), self._cloud(stamp_ns, tile, frame[f"{name}/{tile}"])
            if self.model.scan:
                yield self._topic(tile, "scan"), self._scan(stamp_ns, tile, self.model.scan, frame[f"scan/{tile}"])

    def latched_messages(self) -> Messages:
        if self.model.profile.point_layout != "labels":
            return []
        tables = self.model.world.tables.label_names()
        return [("labels", String(data=json.dumps(tables, ensure_ascii=False)))]

    def static_frames(self) -> Iterable[StaticFrame]:
        if self.model.profile.outputFrameOfReference != "CUSTOM":
            return []
        to_sensor = np.linalg.inv(custom_transform(self.model.profile)).astype(np.float64)
        return [StaticFrame(frame, f"{frame}_custom", to_sensor) for frame in self.names.frames]

    @property
    def _tiles(self) -> range:
        return range(len(self.model.nodes))

    def _topic(self, tile: int, name: str) -> str:
        return f"{self.names.tiles[tile]}/{name}" if len(self._tiles) > 1 else name

    def _cloud(self, stamp_ns: int, tile: int, points: NDArray[Any]) -> PointCloud2:
        profile, own_frame = self.model.profile, self.names.frames[tile]
        frames = {"SENSOR": own_frame, "WORLD": self.names.world, "CUSTOM": f"{own_frame}_custom"}
        header = self.header(stamp_ns, frames[profile.outputFrameOfReference])
        message = point_cloud(header, points, is_dense=self.model.clouds.is_dense)
        if (unit_ns := _STAMP_UNITS_NS.get(profile.point_layout)) and points.size:
            np.frombuffer(message.data, points.dtype)["timestamp"] += (stamp_ns + self.origin_ns) / unit_ns
        return message

    def _scan(self, stamp_ns: int, tile: int, scan: PlanarScan, beams: NDArray[np.float32]) -> LaserScan:
        profile = self.model.profile
        message = LaserScan(
            header=self.header(stamp_ns + scan.first_time_ns, self.names.frames[tile]),
            angle_min=scan.first_angle_rad,
            angle_max=scan.first_angle_rad + (len(beams) - 1) * scan.angle_step_rad,
            angle_increment=scan.angle_step_rad,
            time_increment=scan.time_step_s,
            scan_time=float(1 / self.model.timing().rate),
            range_min=profile.nearRangeM * scan.cos_elevation,
            range_max=profile.farRangeM * scan.cos_elevation,
        )
        fill(message.ranges, beams[:, 0])
        fill(message.intensities, beams[:, 1])
        return message
