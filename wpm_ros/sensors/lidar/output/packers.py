"""Lays a scan out in one buffer, and cuts that into a frame's channels or into clouds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.output.kernels import Layout, Source, blank_cells, pack_points, pack_scan
from wpm_ros.sensors.lidar.output.layouts import CHANNELS, SPHERICAL_SOURCES, CloudLayout
from wpm_ros.sensors.lidar.output.planar_scan import PlanarScan
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.limits import MAX_CLOUD_BYTES
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.tracing.buffers import OutputBuffer
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer

_CPU_CHUNK = 32768
_ALIGNMENT = 64
_OUSTER_ECHOES = 2
_COMMON_SOURCES = {*"xyz", *SPHERICAL_SOURCES, "time_s", "ring", *(source for source, _ in CHANNELS.values())}


@dataclass(frozen=True, eq=False)
class Detected:
    """What packers read: kernel arguments, and their sizes."""

    device: Any
    table: ScheduleTable
    tiles: int
    firings: Any
    encoding: Any
    returns: Any
    starts: Any
    """Scratch for where each receiver's returns start in a compact layout."""

    @property
    def receivers(self) -> int:
        return self.tiles * len(self.table.rings)


class _Packer:
    def __init__(self, detected: Detected, places: Mapping[str, tuple[int, int]], size: int) -> None:
        """`places` has each source's first byte and stride. The caller completes `_layout`."""
        self._detected = detected
        self._buffer = OutputBuffer(detected.device, size)
        self._layout = layout = Layout()
        by_source = np.array([places.get(source.name, (0, 0)) for source in Source])
        layout.places = Mirror.of(detected.device, wp.vec2i, by_source).array
        layout.has_angles = not places.keys().isdisjoint(SPHERICAL_SOURCES)
        layout.has_extras = not _COMMON_SOURCES.issuperset(places)
        self._phases = [Phase(detected.receivers, self._record, _CPU_CHUNK)]

    def _record(self, batch: Batch) -> None:
        detected = self._detected
        inputs = detected.firings, batch.poses, detected.encoding, self._layout, detected.returns, detected.starts
        batch.launch("pack", pack_points, batch.first, batch.count, *inputs, self._buffer.address)

    def _pack(self, tracer: Tracer, *, on_device: bool = False) -> tuple[NDArray[np.uint8], NDArray[np.uint64] | None]:
        """The bytes, and for a compact layout where each tile's points start and the last one's end."""
        detected = self._detected
        self._buffer.begin(on_device=on_device)
        if self._layout.is_compact:
            wp.utils.array_scan(detected.returns.counts, detected.starts, inclusive=False)
        for phase in self._phases:
            tracer.run(phase)
        data = self._buffer.finish(4 * detected.tiles)
        ends = data[: 4 * detected.tiles].view(np.uint32)
        return data, np.append(0, ends).astype(np.uint64) if self._layout.is_compact else None


class ChannelPacker(_Packer):
    """One array a channel, as Python frames have them."""

    def __init__(self, detected: Detected, config: LidarConfig, channels: Sequence[str]) -> None:
        self._slots = detected.receivers * config.maxReturns
        places: dict[str, tuple[int, int]] = {}
        self._offsets, size = {}, _aligned(4 * detected.tiles)
        for channel in channels:
            source, dtype = CHANNELS[channel]
            sources: Sequence[str] = [source]
            if channel == "Coordinates":
                sources = SPHERICAL_SOURCES if config.elementsCoordsType == "SPHERICAL" else "xyz"
            width = np.dtype(dtype).itemsize
            places |= {name: (size + width * rank, width * len(sources)) for rank, name in enumerate(sources)}
            self._offsets[channel] = size
            size += _aligned(self._slots * width * len(sources))
        super().__init__(detected, places, size)
        self._layout.is_compact, self._layout.echoes = not config.includeInvalidPoints, config.maxReturns

    def arrays(self, tracer: Tracer, *, on_device: bool) -> dict[str, Any]:
        data, starts = self._pack(tracer, on_device=on_device)
        count = self._slots if starts is None else int(starts[-1])
        arrays = {}
        for channel, offset in self._offsets.items():
            dtype, shape = CHANNELS[channel][1], (count, 3) if channel == "Coordinates" else (count,)
            arrays[channel] = (
                self._buffer.device_array(offset, dtype, shape) if on_device else np.ndarray(shape, dtype, data, offset)
            )
        arrays["Counts"] = np.array([count], np.int32)
        if starts is not None:
            arrays |= {"TilePointCounts": np.diff(starts), "TilePointOffsets": starts}
        return arrays


class CloudPacker(_Packer):
    """For each tile the records of `points` (and Ouster's `points2`) and the [beams, 2] values of `scan`."""

    def __init__(self, detected: Detected, config: LidarConfig, cloud: CloudLayout, scan: PlanarScan | None) -> None:
        table, tiles = detected.table, detected.tiles
        self._dtype, self._scan = cloud.dtype, scan
        rings, columns = int(table.rings.max()) + 1, int(table.columns.max()) + 1
        echoes = min(config.maxReturns, _OUSTER_ECHOES) if cloud.shape == "ring_rows" else config.maxReturns
        shapes = {"firing_rows": (1, columns * echoes, rings), "ring_rows": (echoes, rings, columns)}
        self._shape = shapes.get(cloud.shape, (1, len(table.rings) * echoes))
        """Of one tile: its clouds, and the shape of each."""
        self.topics = ("points", "points2")[: self._shape[0]]
        slots = tiles * int(np.prod(self._shape))
        if slots * cloud.step > MAX_CLOUD_BYTES:
            raise ConfigError(
                f"point_layout: {config.point_layout} would take {slots * cloud.step:,} bytes a scan, "
                f"above the limit of {MAX_CLOUD_BYTES:,}"
            )
        self._first_byte = _aligned(4 * tiles)
        self._scan_byte = self._first_byte + _aligned(slots * cloud.step)
        places = {source: (self._first_byte + offset, cloud.step) for _, source, offset in cloud.fields}
        super().__init__(detected, places, self._scan_byte + (8 * tiles * scan.beams.shape[1] if scan else 0))

        layout = self._layout
        layout.echoes, layout.marks_misses = echoes, True
        layout.is_compact = cloud.shape == "compact" or (
            cloud.shape == "as_configured" and not config.includeInvalidPoints
        )
        self.is_dense = bool(layout.is_compact and cloud.claims_dense)
        if cloud.shape in shapes:
            if cloud.shape == "firing_rows":
                cells, layout.echo_stride = table.columns * (echoes * rings) + table.rings, rings
            else:
                cells, layout.echo_stride = (
                    (rings - 1 - table.rings.astype(int)) * columns + _destaggered(table),
                    rings * columns,
                )
            layout.cells, layout.tile_stride = Mirror.of(detected.device, int, cells).array, slots // tiles
            if any(rows.stop - rows.start < rings * columns for rows in table.scans):
                self._phases.insert(0, Phase(slots, self._record_blank, _CPU_CHUNK))
        if scan:
            self._beams = wp.array(scan.beams, dtype=int, device=detected.device)
            self._phases.append(Phase(tiles * scan.beams.shape[1], self._record_scan, _CPU_CHUNK))

    def arrays(self, tracer: Tracer) -> dict[str, Any]:
        """By topic and tile, as in `points/0`."""
        data, starts = self._pack(tracer)
        tiles = self._detected.tiles
        arrays: dict[str, Any] = {}
        points = np.ndarray((tiles, *self._shape), self._dtype, data, self._first_byte)
        for tile in range(tiles):
            clouds = points[tile] if starts is None else [points.reshape(-1)[starts[tile] : starts[tile + 1]]]
            arrays |= {f"{topic}/{tile}": cloud for topic, cloud in zip(self.topics, clouds, strict=True)}
            if self._scan:
                arrays[f"scan/{tile}"] = data[self._scan_byte :].view(np.float32).reshape(tiles, -1, 2)[tile]
        return arrays

    def _record_blank(self, batch: Batch) -> None:
        batch.launch("pack", blank_cells, batch.first, batch.count, self._layout, self._buffer.address)

    def _record_scan(self, batch: Batch) -> None:
        inputs = self._detected.firings, self._detected.encoding, self._detected.returns, self._beams
        batch.launch("pack", pack_scan, batch.first, batch.count, *inputs, self._scan_byte, self._buffer.address)


def _destaggered(table: ScheduleTable) -> NDArray[np.int64]:
    """Columns with each ring shifted so that a column holds one azimuth, if the rings make whole turns."""
    columns = int(table.columns.max()) + 1
    firsts, seconds = np.flatnonzero(table.columns == 0), np.flatnonzero(table.columns == 1)
    if len(firsts) * columns != len(table.columns) or len(table.scans) > 1 or columns < 3:
        return table.columns.astype(np.int64)
    azimuths = np.empty((2, len(firsts)))
    azimuths[0, table.rings[firsts]], azimuths[1, table.rings[seconds]] = (
        table.azimuths_rad[firsts],
        table.azimuths_rad[seconds],
    )
    step = _wrapped(azimuths[1, 0] - azimuths[0, 0])
    if abs(step) * (columns + 0.5) < 2 * np.pi:
        return table.columns.astype(np.int64)
    offsets = _wrapped(azimuths[0] - azimuths[0, 0])
    shifts = np.rint((offsets - offsets.mean()) / step).astype(np.int64)
    destaggered: NDArray[np.int64] = (table.columns + shifts[table.rings]) % columns
    return destaggered


def _wrapped(angles: Any) -> Any:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
