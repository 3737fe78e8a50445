"""The lidar's model, which traces a capture into returns."""

from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import warp as wp

from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats, quaternion_from_matrix
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.housing import View, sample_rows
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.sensors.lidar.blocking import Blocking, blocked_receivers
from wpm_ros.sensors.lidar.output.box_encoder import BoxEncoder
from wpm_ros.sensors.lidar.output.channel_encoder import ChannelEncoder
from wpm_ros.sensors.lidar.output.channels import LABEL_CHANNELS, select_channels
from wpm_ros.sensors.lidar.output.cloud_format import cloud_format
from wpm_ros.sensors.lidar.output.encoding import EncodingTable
from wpm_ros.sensors.lidar.output.packing import Detected
from wpm_ros.sensors.lidar.output.planar_scan import check_scan_ring
from wpm_ros.sensors.lidar.profile.config import BaseLidarConfig
from wpm_ros.sensors.lidar.profile.point_layouts import POINT_LAYOUTS
from wpm_ros.sensors.lidar.signal.detection import record_detection
from wpm_ros.sensors.lidar.signal.firings import FiringTable
from wpm_ros.sensors.lidar.signal.optics import compile_optics, trace_depth
from wpm_ros.sensors.lidar.signal.propagation import Medium, record_propagation
from wpm_ros.sensors.lidar.signal.reflectance import Reflectance
from wpm_ros.sensors.lidar.signal.returns import allocate_returns
from wpm_ros.tracing.materials.responses import Wave
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase
from wpm_ros.tracing.types import PACKET
from wpm_ros.tracing.world.world import World

if TYPE_CHECKING:
    from wpm_ros.sensors.lidar.signal.weather_stage import WeatherStage

_CHUNK_RAYS = 8192
_CHUNK_BINS = _CHUNK_RAYS * 32
_FRAMES = ("SENSOR", "WORLD", "CUSTOM")


class Lidar(Model[BaseLidarConfig]):
    """A lidar traces each capture into `detected`, from which a consumer's encoders make channels, clouds or scans."""

    edit_drops_capture = True

    def __init__(self, config: BaseLidarConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        device, tiles = world.device, len(self.nodes)
        wpm_config, table = config.compile(tiles)
        self.wpm_config = wpm_config
        """`config` in the WPM schema's attributes, whichever schema it was written in."""
        self.table = table
        self.warnings += wpm_config.idle_setting_warnings()
        self.channels = select_channels(definition.channel_lists, POINT_LAYOUTS[config.point_layout], self.warnings)
        # Every consumer accepts the same configurations, so one that cannot be published is refused here.
        check_scan_ring(table, config.scan_ring)
        cloud_format(wpm_config, table, self.channels, tiles)
        if wpm_config.udp_port or wpm_config.udp_imu_port or wpm_config.http_port:
            from wpm_ros.sensors.lidar.output.packets.formats import check_ports

            check_ports(wpm_config, len(table.rings), tiles)

        wave = Wave("electromagnetic", config.waveLengthNm * 1e-9, surfaces=wpm_config.surfaces)
        self._reflectance = Reflectance(
            world.tables, wave, use_visual_inputs=wpm_config.useVisualMaterialInputs, table_path=config.material_table
        )
        view = View(
            table.directions(sample_rows(len(table.rings))),
            start_m=table.start_distance_m,
            responses=self._reflectance.responses,
        )
        self.tracer = self.make_tracer(config.ignore_prims, view)
        if wpm_config.useVisualMaterialInputs:
            self.warnings += self.tracer.use_colors()
        self._optics = compile_optics(device, wpm_config, table)
        self._firings = FiringTable(device, table, config.timing())
        self._encoding = EncodingTable(device, world.tables, wpm_config, table, tiles)

        has_labels = config.boxes or any(name in LABEL_CHANNELS for name in self.channels)
        returns = allocate_returns(device, tiles * len(table.rings), wpm_config.maxReturns, has_labels=has_labels)
        self.detected = Detected(
            device=device,
            tracer=self.tracer,
            table=table,
            tiles=tiles,
            firings=self._firings.firings,
            encoding=self._encoding.encoding,
            returns=returns,
            starts=wp.empty_like(returns.counts),
        )
        blocked = blocked_receivers(table.azimuths_rad, config.blocked_sectors, tiles)
        self._blocking = Blocking(device, blocked, returns.counts) if len(blocked) else None
        self._channel_encoder = ChannelEncoder(self.detected, wpm_config, self.channels)
        self._box_encoder = BoxEncoder(self.detected, wpm_config, world) if config.boxes else None
        self._phases = [Phase(tiles * self._firings.most, self._record, self._chunk_firings())]
        if wpm_config.has_snr_detector:
            from wpm_ros.sensors.lidar.signal.snr_chain import SnrChain

            self._chain = SnrChain(
                wpm_config,
                table,
                self._firings.firings,
                self._optics,
                self._reflectance,
                returns,
                tiles=tiles,
                most_firings=tiles * self._firings.most,
                chunk_firings=self._chunk_firings(),
            )
            self._phases = self._chain.phases
        # Copies of the phases are recorded apart, so that clear air launches nothing of the weather's.
        self._weather_phases = [copy(phase) for phase in self._phases]
        self._weather_stage: WeatherStage | None = None
        self._medium: Medium | None = None

    def timing(self) -> Timing:
        return self.config.timing()

    def trace(self, capture: Capture) -> Frame:
        params = self.trace_returns(capture)
        return self.frame(capture, params, self._channel_encoder.encode(on_device=False) | self.boxes(capture))

    def trace_on_device(self, capture: Capture) -> Frame:
        params = self.trace_returns(capture)
        return self.frame(capture, params, self._channel_encoder.encode(on_device=True) | self.boxes(capture))

    def trace_returns(self, capture: Capture) -> dict[str, Any]:
        """Traces a capture into `detected`, which holds it until the next one, and returns its frame's parameters."""
        stamp_ns = self._stamp_ns(capture)
        self.tracer.prepare(stamp_ns, capture.end_ns)
        if self._reflectance.refresh():
            self.tracer.discard_recordings()
        firings, fires_all = self._firings.select(capture)
        if not fires_all:
            self.detected.returns.counts.zero_()
        self._medium = self._prepared_weather(stamp_ns, capture.end_ns)
        if self.wpm_config.has_snr_detector:
            self._chain.medium = self._medium
            self._chain.set_sun(self.world.environment.during(stamp_ns, capture.end_ns).sun_elevation)
        for phase in self._weather_phases if self._medium else self._phases:
            self.tracer.run_tiles(phase, firings)
        if self._blocking:
            self.tracer.run(self._blocking.phase)

        poses = self.tracer.end_poses
        self._encoding.update(poses[:, 0], self.tracer.origins)
        if capture.start_ns != stamp_ns:
            poses = self.poses([capture.start_ns, capture.end_ns])
        return self._params(capture, stamp_ns, poses)

    def boxes(self, capture: Capture) -> dict[str, Any]:
        """Returns the box channels of the capture that was just traced, if the lidar has `boxes`."""
        return self._box_encoder.encode(self._stamp_ns(capture), capture.end_ns) if self._box_encoder else {}

    def scan_number(self, capture: Capture) -> int:
        """Returns which of the table's scans a capture fires."""
        return self._firings.scan_number(capture)

    def frame(self, capture: Capture, params: dict[str, Any], arrays: dict[str, Any]) -> Frame:
        """Returns the frame of a capture, with the arrays that an encoder made of its returns."""
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, params, arrays)

    def _prepared_weather(self, start_ns: int, end_ns: int) -> Medium | None:
        """Returns the weather stage, set for this scan, or None in clear air over dry ground."""
        environment = self.world.environment
        weather = environment.during(start_ns, end_ns)
        if not environment.affects_lidars(weather):
            return None
        if self._weather_stage is None:
            from wpm_ros.sensors.lidar.signal.weather_stage import WeatherStage

            overlap_m, tiles = self.config.overlap_m, len(self.nodes)
            self._weather_stage = WeatherStage(self.world, self.wpm_config, overlap_m, self._optics, tiles)
        # Only the materials that are there count, so that no earlier or later object affects a scan's bytes.
        responses = self._reflectance.responses.host[self.world.edits.materials_during(start_ns, end_ns)]
        self._weather_stage.prepare(weather, start_ns, self.tracer.origins, responses)
        return self._weather_stage

    def _stamp_ns(self, capture: Capture) -> int:
        return capture.end_ns if self.wpm_config.instantLidar else capture.period_start_ns

    def _chunk_firings(self) -> int:
        """Returns how many firings a worker takes at a time, which its rays and its histograms both limit."""
        by_rays = _CHUNK_RAYS // len(self._optics.beam)
        by_bins = _CHUNK_BINS // self.wpm_config.sparseTofBinCapacity
        return int(min(by_rays, by_bins // PACKET * PACKET))

    def _record(self, batch: Batch) -> None:
        firings = self._firings.firings
        depth = trace_depth(self.wpm_config)
        arrivals = record_propagation(batch, firings, self._optics, self._reflectance, depth, self._medium)
        record_detection(batch, firings, self._optics, arrivals, self.detected.returns, in_weather=bool(self._medium))

    def _params(self, capture: Capture, stamp_ns: int, poses: Floats) -> dict[str, Any]:
        config = self.wpm_config
        tiles, rows = len(self.nodes), len(self.table.rings)
        slots = tiles * rows * config.maxReturns
        dense = config.includeInvalidPoints
        params: dict[str, Any] = {
            "maxPoints": slots,
            "validPointCount": slots,
            "tileCount": tiles,
            "receiversPerTile": rows,
            "maxReturns": config.maxReturns,
            "tileStridePoints": rows * config.maxReturns if dense else 0,
            "receiverStridePoints": config.maxReturns if dense else 0,
            "frameId": 0,
            "tileIndex": 0,
            "modality": 1,
            "compactionType": 1 if dense else 2,
            "coordsType": int(config.elementsCoordsType == "SPHERICAL"),
            "frameOfReference": _FRAMES.index(config.outputFrameOfReference),
            "motionCompensationState": int(config.outputMotionCompensationState),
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
