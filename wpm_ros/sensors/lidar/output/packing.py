"""What the encoders share: the traced returns that they read, and the packer that writes points into a buffer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.sensors.lidar.output.channels import DEFAULT_CHANNELS, SPHERICAL_SOURCES
from wpm_ros.sensors.lidar.output.kernels import Encoding, Layout, Source, pack_points
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.sensors.lidar.signal.firings import Firings
from wpm_ros.sensors.lidar.signal.returns import Returns
from wpm_ros.tracing.buffers import OutputBuffer
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer

CPU_CHUNK = 32768
_ALIGNMENT = 64
_COMMON_SOURCES = {"time_s", "ring", *SPHERICAL_SOURCES}.union(*(one.sources for one in DEFAULT_CHANNELS.values()))
"""The sources that the kernel writes without `has_extras`."""


@dataclass(frozen=True, eq=False)
class Detected:
    """This is all that an encoder reads: the returns of the last capture, and what gives them their meaning."""

    device: wp.Device
    tracer: Tracer
    table: ScheduleTable
    tiles: int
    firings: Firings
    encoding: Encoding
    returns: Returns
    starts: wp.array[int]
    """Scratch for where each receiver's returns start in a compact layout."""

    @property
    def receivers(self) -> int:
        """The number of rows in all the tiles."""
        return self.tiles * len(self.table.rings)


class Place(NamedTuple):
    """A place says where a source's values go in a buffer, in bytes."""

    first: int
    stride: int


class PointPacker:
    """A point packer writes the sources of every point to their places in an output buffer.

    The buffer's first `header_size(tiles)` bytes are the packer's own.
    """

    def __init__(self, detected: Detected, layout: Layout, places: Mapping[str, Place], size: int) -> None:
        """Completes `layout`, in which the caller has said how the slots are arranged."""
        self._detected = detected
        self._layout = layout
        self._places = sorted(places.values())
        self.buffer = OutputBuffer(detected.device, size)
        by_source = np.array([places.get(source.name, (0, 0)) for source in Source])
        layout.places = Mirror.of(detected.device, wp.vec2i, by_source).array
        layout.has_angles = not places.keys().isdisjoint(SPHERICAL_SOURCES)
        layout.has_extras = not _COMMON_SOURCES.issuperset(places)
        scratch_size = wp.utils.array_scan_temp_storage_size(detected.receivers, wp.int32, detected.device)
        self._scan_scratch = wp.empty(scratch_size, wp.uint8, device=detected.device)
        self._phase = Phase(detected.receivers, self._record, CPU_CHUNK)

    def pack(
        self, *, on_device: bool = False, before: Phase | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint64] | None]:
        """Returns the bytes and, for a compact layout, where each tile's points start and the last one's end.

        `before` is a phase that writes to the new buffer first.
        """
        detected = self._detected
        self.buffer.begin(on_device=on_device)
        if self._layout.is_compact:
            wp.utils.array_scan(
                detected.returns.counts, detected.starts, inclusive=False, temp_storage=self._scan_scratch
            )
        if before:
            detected.tracer.run(before)
        detected.tracer.run(self._phase)
        data = self.buffer.finish(4 * detected.tiles, self._filled_spans if self._layout.is_compact else None)
        if not self._layout.is_compact:
            return data, None
        ends = data[: 4 * detected.tiles].view(np.uint32)
        return data, np.append(0, ends).astype(np.uint64)

    def _filled_spans(self, header: NDArray[np.uint8]) -> list[range]:
        """Returns the spans of bytes that hold a compact layout's points. Interleaved sources share one span."""
        count = int(header.view(np.uint32)[-1])
        spans: list[range] = []
        for first, stride in self._places:
            start = spans.pop().start if spans and first <= spans[-1].stop else first
            spans.append(range(start, first + count * stride))
        return spans

    def _record(self, batch: Batch) -> None:
        detected = self._detected
        inputs = detected.firings, batch.poses, detected.encoding, self._layout, detected.returns, detected.starts
        batch.launch("pack", pack_points, batch.first, batch.count, *inputs, self.buffer.address)


def header_size(tiles: int) -> int:
    """Returns the number of bytes that a packer keeps for itself at the start of its buffer."""
    return aligned(4 * tiles)


def aligned(size: int) -> int:
    """Rounds a size in bytes up to a whole number of cache lines."""
    return _ALIGNMENT * math.ceil(size / _ALIGNMENT)
