"""Encodes a lidar's returns as the records of point clouds."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.lidar.output.cloud_format import CloudFormat
from wpm_ros.sensors.lidar.output.kernels import Layout, blank_cells
from wpm_ros.sensors.lidar.output.packing import CPU_CHUNK, Detected, Place, PointPacker, aligned, header_size
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase


class CloudEncoder:
    """A cloud encoder makes an array of point records for each tile and each topic of a cloud format."""

    def __init__(self, detected: Detected, cloud: CloudFormat) -> None:
        self._cloud = cloud
        self._dtype = cloud.layout.dtype
        self._tiles = detected.tiles
        self._first_byte = header_size(detected.tiles)
        self._layout = _slot_layout(detected, cloud)
        step = cloud.layout.step
        slots = detected.tiles * cloud.slots
        places = {field.source: Place(self._first_byte + field.offset, step) for field in cloud.layout.fields}
        self._packer = PointPacker(detected, self._layout, places, self._first_byte + aligned(slots * step))

        table = detected.table
        fewest_rows = min(scan.stop - scan.start for scan in table.scans)
        has_gaps = _is_organised(cloud) and fewest_rows < table.ring_count * table.column_count
        self._blanking = Phase(slots, self._record_blanking, CPU_CHUNK) if has_gaps else None

    def encode(self) -> dict[str, NDArray[np.void]]:
        """Returns the clouds of the last capture by topic and tile, as in `points/0`."""
        data, starts = self._packer.pack(before=self._blanking)
        topics = self._cloud.layout.topics
        points = np.ndarray((self._tiles, len(topics), *self._cloud.shape), self._dtype, data, self._first_byte)
        arrays = {}
        for tile in range(self._tiles):
            clouds = points[tile] if starts is None else [points.reshape(-1)[starts[tile] : starts[tile + 1]]]
            for topic, records in zip(topics, clouds, strict=True):
                arrays[f"{topic}/{tile}"] = records
        return arrays

    def _record_blanking(self, batch: Batch) -> None:
        batch.launch("pack", blank_cells, batch.first, batch.count, self._layout, self._packer.buffer.address)


def _is_organised(cloud: CloudFormat) -> bool:
    return len(cloud.shape) == 2


def _slot_layout(detected: Detected, cloud: CloudFormat) -> Layout:
    """Tells the pack kernel which slot each return goes to."""
    layout = Layout()
    layout.echoes = cloud.echoes
    layout.marks_misses = True
    layout.is_compact = cloud.is_compact
    if not _is_organised(cloud):
        return layout
    table = detected.table
    rings, columns = table.ring_count, table.column_count
    if cloud.layout.shape == "firing_rows":
        cells = table.columns * (cloud.echoes * rings) + table.rings
        layout.echo_stride = rings
    else:
        rings_from_top = rings - 1 - table.rings.astype(int)
        cells = rings_from_top * columns + _destaggered_columns(table)
        layout.echo_stride = rings * columns
    layout.cells = Mirror.of(detected.device, int, cells).array
    layout.tile_stride = cloud.slots
    return layout


def _destaggered_columns(table: ScheduleTable) -> NDArray[np.int64]:
    """Shifts each ring so that a column holds one azimuth, if the rings make whole turns."""
    columns = table.columns.astype(np.int64)
    count = table.column_count
    firsts = np.flatnonzero(columns == 0)
    seconds = np.flatnonzero(columns == 1)
    if len(firsts) * count != len(columns) or len(table.scans) > 1 or count < 3:
        return columns
    azimuths = np.empty((2, len(firsts)))
    azimuths[0, table.rings[firsts]] = table.azimuths_rad[firsts]
    azimuths[1, table.rings[seconds]] = table.azimuths_rad[seconds]
    step = _wrapped(azimuths[1] - azimuths[0])[0]
    if abs(step) * (count + 0.5) < 2 * np.pi:
        return columns
    offsets = _wrapped(azimuths[0] - azimuths[0, 0])
    shifts = np.rint((offsets - offsets.mean()) / step).astype(np.int64)
    destaggered: NDArray[np.int64] = (columns + shifts[table.rings]) % count
    return destaggered


def _wrapped(angles: Floats) -> Floats:
    return (angles + np.pi) % (2 * np.pi) - np.pi
