"""The lidar: one accepted profile, ready to trace."""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats, quaternion_from_matrix
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.sensors.lidar.output.encoding import Encoder
from wpm_ros.sensors.lidar.output.layouts import cloud_layout, select_channels
from wpm_ros.sensors.lidar.output.packers import ChannelPacker, CloudPacker, Detected
from wpm_ros.sensors.lidar.output.planar_scan import planar_scan
from wpm_ros.sensors.lidar.profile.config import LidarProfile
from wpm_ros.sensors.lidar.signal.detection import Label, Return, Returns, record_detection
from wpm_ros.sensors.lidar.signal.firings import FiringTable
from wpm_ros.sensors.lidar.signal.optics import compile_optics, trace_depth
from wpm_ros.sensors.lidar.signal.propagation import record_propagation
from wpm_ros.tracing.materials.responses import Wave
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer
from wpm_ros.tracing.world.world import World

_CHUNK_RAYS = 8192
_CHUNK_BINS = _CHUNK_RAYS * 32
_FRAMES = ("SENSOR", "WORLD", "CUSTOM")


class Lidar(Model[LidarProfile]):
    edit_drops_capture = True

    def __init__(self, config: LidarProfile, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        device, tiles = world.device, len(self.nodes)
        self.profile, self.table = profile, table = config.compile(tiles)
        """The configuration in WPM attributes, whichever schema it was written in, and its schedule."""
        channels = select_channels(definition.channel_lists, self.warnings)
        self.scan = planar_scan(table, profile.scan_ring)
        self.tracer = Tracer(world, self.nodes, self.axes, profile.ignore_prims)
        wave = Wave("electromagnetic", profile.waveLengthNm * 1e-9)
        self._responses = world.tables.responses(
            wave, use_visual_inputs=profile.useVisualMaterialInputs, table_path=profile.material_table
        )
        self._optics = compile_optics(device, profile, table)
        self._firings = FiringTable(device, table, config.timing())
        self._encoder = Encoder(device, world.tables, profile, table, tiles)

        receivers = tiles * len(table.rings)
        self._returns = returns = Returns()
        returns.counts = wp.zeros(receivers, int, device=device)
        returns.items = wp.empty((profile.maxReturns, receivers), Return, device=device)
        if profile.point_layout == "labels":
            returns.labels = wp.empty(returns.items.shape, Label, device=device)
        starts = wp.empty_like(returns.counts)
        detected = Detected(device, table, tiles, self._firings.firings, self._encoder.encoding, returns, starts)
        self.clouds = CloudPacker(detected, profile, cloud_layout(profile, channels), self.scan)
        self._channels = ChannelPacker(detected, profile, channels)
        chunk = min(_CHUNK_RAYS // len(self._optics.beam), _CHUNK_BINS // profile.sparseTofBinCapacity // 16 * 16)
        self._phase = Phase(tiles * self._firings.most, self._record, chunk)

    def timing(self) -> Timing:
        return self.config.timing()

    def trace(self, capture: Capture) -> Frame:
        return self._trace(capture, lambda: self._channels.arrays(self.tracer, on_device=False))

    def trace_on_device(self, capture: Capture) -> Frame:
        return self._trace(capture, lambda: self._channels.arrays(self.tracer, on_device=True))

    def trace_clouds(self, capture: Capture) -> Frame:
        return self._trace(capture, lambda: self.clouds.arrays(self.tracer))

    def _trace(self, capture: Capture, encode: Callable[[], dict[str, Any]]) -> Frame:
        stamp_ns = capture.end_ns if self.profile.instantLidar else capture.period_start_ns
        self.tracer.prepare(stamp_ns, capture.end_ns)
        firings, fires_all = self._firings.select(capture)
        if not fires_all:
            self._returns.counts.zero_()
        self.tracer.run(self._phase, range(firings * len(self.nodes)))

        poses = self.tracer.end_poses
        self._encoder.update(poses[:, 0], self.tracer.origin)
        arrays = encode()
        if capture.start_ns != stamp_ns:
            poses = self.poses([capture.start_ns, capture.end_ns])
        params = self._params(capture, stamp_ns, poses)
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, params, arrays)

    def _record(self, batch: Batch) -> None:
        firings = self._firings.firings
        arrivals = record_propagation(batch, firings, self._optics, self._responses.array, trace_depth(self.profile))
        record_detection(batch, firings, self._optics, arrivals, self._returns)

    def _params(self, capture: Capture, stamp_ns: int, poses: Floats) -> dict[str, Any]:
        profile, tiles, rows = self.profile, len(self.nodes), len(self.table.rings)
        slots, dense = tiles * rows * profile.maxReturns, profile.includeInvalidPoints
        params: dict[str, Any] = {
            "maxPoints": slots,
            "validPointCount": slots,
            "tileCount": tiles,
            "receiversPerTile": rows,
            "maxReturns": profile.maxReturns,
            "tileStridePoints": rows * profile.maxReturns if dense else 0,
            "receiverStridePoints": profile.maxReturns if dense else 0,
            "frameId": 0,
            "tileIndex": 0,
            "modality": 1,
            "compactionType": 1 if dense else 2,
            "coordsType": int(profile.elementsCoordsType == "SPHERICAL"),
            "frameOfReference": _FRAMES.index(profile.outputFrameOfReference),
            "motionCompensationState": int(profile.outputMotionCompensationState),
            "modelToAppTransform": np.eye(4, dtype=np.float32),
            "timestampNs": stamp_ns,
            "frameStartTimeStampNs": capture.start_ns,
            "frameEndTimeStampNs": capture.end_ns,
        }
        parts = {"PosM": poses[..., :3, 3], "Orientation": quaternion_from_matrix(poses[..., :3, :3])}
        for name, values in parts.items():
            for column, end in enumerate(("Start", "End")):
                params[f"tileFrame{end}{name}"] = values[:, column].astype(np.float32)
                params[f"frame{end}{name}"] = values[0, column].astype(np.float32)
        return params
