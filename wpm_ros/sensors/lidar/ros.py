"""A lidar's `points`, `scan`, `labels` and `boxes` topics."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import LaserScan, PointCloud2
from std_msgs.msg import String

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.base.ros.detections import box_counts, detections_3d, vision_msgs
from wpm_ros.sensors.base.ros.messages import fill, point_cloud
from wpm_ros.sensors.base.ros.output import Messages, Output, SensorNames, StaticFrame, Topic
from wpm_ros.sensors.lidar.model import Lidar
from wpm_ros.sensors.lidar.output.cloud_encoder import CloudEncoder
from wpm_ros.sensors.lidar.output.cloud_format import cloud_format
from wpm_ros.sensors.lidar.output.encoding import custom_transform
from wpm_ros.sensors.lidar.output.planar_scan import PlanarScan, planar_scan
from wpm_ros.sensors.lidar.output.scan_encoder import ScanEncoder
from wpm_ros.tracing.device import allocating


class LidarOutput(Output[Lidar]):
    """A lidar's output encodes its returns as point clouds and, where the rows allow it, as a LaserScan."""

    def __init__(self, model: Lidar, names: SensorNames, origin_ns: int = 0) -> None:
        super().__init__(model, names, origin_ns)
        self._config = model.wpm_config
        self._tiles = range(len(model.nodes))
        self._cloud = cloud_format(self._config, model.table, model.channels, len(self._tiles))
        self._scan = planar_scan(
            model.table, self._config.scan_ring, in_firing_order=self._config.scan_order == "firing"
        )
        # `cloud_frame` reaches the encoders as a CUSTOM frame, and has a name of its own.
        self._frame_suffix = "custom" if model.config.outputFrameOfReference == "CUSTOM" else "lidar"
        self._stamp_delay_ns = int(model.table.times_ns.max()) if self._config.cloud_stamp == "end" else 0
        try:
            with allocating(model.world.device):
                self._encoders: list[CloudEncoder | ScanEncoder] = [CloudEncoder(model.detected, self._cloud)]
                if self._scan:
                    self._encoders.append(ScanEncoder(model.detected, self._scan))
        except MemoryError as error:
            raise ConfigError("point_layout: there is not enough memory for this lidar's clouds") from error

    def topics(self) -> Mapping[str, Topic]:
        per_tile = dict.fromkeys(self._cloud.layout.topics, Topic(PointCloud2))
        if self._scan:
            per_tile["scan"] = Topic(LaserScan)
        topics = {self._topic(tile, name): topic for tile in self._tiles for name, topic in per_tile.items()}
        if self._cloud.layout.has_labels:
            topics["labels"] = Topic(String, latched=True)
        if self.model.config.boxes:
            topics |= {"boxes": Topic(vision_msgs().Detection3DArray), "box_counts": Topic(PointCloud2)}
        return topics

    def trace(self, capture: Capture) -> Frame:
        params = self.model.trace_returns(capture)
        params["scanNumber"] = self.model.scan_number(capture)
        arrays: dict[str, Any] = {}
        for encoder in self._encoders:
            arrays |= encoder.encode()
        if self.model.config.boxes and (self.is_wanted("boxes") or self.is_wanted("box_counts")):
            arrays |= self.model.boxes(capture)
        return self.model.frame(capture, params, arrays)

    def messages(self, frame: Frame) -> Messages:
        stamp_ns = frame.params["timestampNs"]
        for tile in self._tiles:
            for name in self._cloud.layout.topics:
                yield self._topic(tile, name), self._point_cloud(stamp_ns, tile, frame[f"{name}/{tile}"])
            if self._scan:
                yield self._topic(tile, "scan"), self._laser_scan(frame, tile, self._scan)
        if "BoxIds" in frame:
            header = self.header(stamp_ns, self._cloud_frame(0))
            yield "boxes", detections_3d(header, frame, self.model.world.edits.class_names)
            yield "box_counts", box_counts(header, frame)

    def latched_messages(self) -> Messages:
        if not self._cloud.layout.has_labels:
            return []
        tables = self.model.world.tables.label_names()
        return [("labels", String(data=json.dumps(tables, ensure_ascii=False)))]

    def static_frames(self) -> Iterable[StaticFrame]:
        if self._config.outputFrameOfReference != "CUSTOM":
            return []
        to_sensor = np.linalg.inv(custom_transform(self._config)).astype(np.float64)
        return [StaticFrame(frame, f"{frame}_{self._frame_suffix}", to_sensor) for frame in self.names.frames]

    def _topic(self, tile: int, name: str) -> str:
        return f"{self.names.tiles[tile]}/{name}" if len(self._tiles) > 1 else name

    def _cloud_frame(self, tile: int) -> str:
        own_frame = self.names.frames[tile]
        frames = {"SENSOR": own_frame, "WORLD": self.names.world, "CUSTOM": f"{own_frame}_{self._frame_suffix}"}
        return frames[self._config.outputFrameOfReference]

    def _point_cloud(self, stamp_ns: int, tile: int, points: NDArray[np.void]) -> PointCloud2:
        header = self.header(stamp_ns + self._stamp_delay_ns, self._cloud_frame(tile))
        message = point_cloud(header, points, is_dense=self._cloud.is_dense)
        unit_ns = self._cloud.layout.stamp_unit_ns
        if unit_ns and points.size:
            records: NDArray[Any] = np.frombuffer(message.data, points.dtype)
            records["timestamp"] += (stamp_ns + self.origin_ns) / unit_ns
        elif self._stamp_delay_ns and points.size:
            records = np.frombuffer(message.data, points.dtype)
            records["time"] -= np.float32(self._stamp_delay_ns * 1e-9)
        return message

    def _laser_scan(self, frame: Frame, tile: int, scan: PlanarScan) -> LaserScan:
        beams = frame[f"scan/{tile}"]
        times = scan.times[frame.params["scanNumber"]]
        # A first beam that this pattern leaves out can fall before the scan, but no stamp is before time zero.
        stamp_ns = max(frame.params["timestampNs"] + times.first_ns, 0)
        message = LaserScan(
            header=self.header(stamp_ns, self.names.frames[tile]),
            angle_min=scan.first_angle_rad,
            angle_max=scan.first_angle_rad + (len(beams) - 1) * scan.angle_step_rad,
            angle_increment=scan.angle_step_rad,
            time_increment=times.step_ns * 1e-9,
            scan_time=float(1 / self.model.timing().rate),
            range_min=self._config.nearRangeM * scan.cos_elevation,
            range_max=self._config.farRangeM * scan.cos_elevation,
        )
        fill(message.ranges, beams[:, 0])
        fill(message.intensities, beams[:, 1])
        return message
