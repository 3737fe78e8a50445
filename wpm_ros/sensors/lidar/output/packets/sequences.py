"""A scan as the packet formats take it: one record for each firing sequence of all the beams."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.sensors.lidar.output.kernels import Layout
from wpm_ros.sensors.lidar.output.packing import Detected, Place, PointPacker, aligned, header_size
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.point_layouts import POINT_LAYOUTS, SOURCE_TYPES
from wpm_ros.sensors.lidar.profile.schedule import ticks_in_turn

_CLOUD_SOURCES = {field.name: field.source for field in POINT_LAYOUTS["ouster"].fields}
_SOURCES = {
    "range_mm": _CLOUD_SOURCES["range"],
    "reflectivity": _CLOUD_SOURCES["reflectivity"],
    "signal": _CLOUD_SOURCES["intensity"],
    "ambient": _CLOUD_SOURCES["ambient"],
}
"""Packets carry the same values as a cloud in Ouster's layout, which has the most."""


class Packets(NamedTuple):
    """These are packets of one size, in the order in which they are sent."""

    times_ns: NDArray[np.int64]
    """When each is complete, on the clock of its stamps."""
    payloads: NDArray[np.void]


class Sequences(NamedTuple):
    """These are firing sequences in time order. The last four arrays are [sequences, beams, echoes]."""

    times_ns: NDArray[np.int64]
    headings_deg: NDArray[np.float64]
    """Where the head points as each starts: anticlockwise from +x."""
    range_mm: NDArray[Any]
    """Zero where there is no echo."""
    reflectivity: NDArray[Any]
    signal: NDArray[Any]
    ambient: NDArray[Any]

    def part(self, rows: slice) -> "Sequences":
        return Sequences._make(array[rows] for array in self)

    def followed_by(self, later: "Sequences") -> "Sequences":
        return Sequences._make(np.concatenate(pair) for pair in zip(self, later, strict=True))


class Sweep:
    """A sweep says when each firing sequence of a clockwise scan starts, and where the head then points."""

    def __init__(self, config: LidarConfig, rows: int) -> None:
        [self.pattern] = config.firingPattern.values()
        self.beams = len(self.pattern.channelId)
        self.count = rows // self.beams
        self.in_turn, self.step_deg = ticks_in_turn(config.rotPatternFiringResDeg)
        self.rate_hz = float(config.timing().rate)
        self.step_ns = 1e9 / self.rate_hz * self.step_deg / 360
        self.first_deg = config.validEndAzimuthDeg + config.startAzimuthOffsetDeg

    def times_ns(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns when these sequences start, from the start of the scan."""
        return np.rint(numbers * self.step_ns).astype(np.int64)

    def headings_deg(self, numbers: NDArray[np.int64]) -> NDArray[np.float64]:
        return self.first_deg - numbers * self.step_deg


class SequenceReader:
    """A sequence reader copies the returns of a lidar's last capture from its device."""

    def __init__(self, detected: Detected, sweep: Sweep, echoes: int) -> None:
        self._sweep = sweep
        self._shape = sweep.count, sweep.beams, echoes
        self._places: dict[str, Place] = {}
        size = header_size(detected.tiles)
        for source in _SOURCES.values():
            width = np.dtype(SOURCE_TYPES[source]).itemsize
            self._places[source] = Place(size, width)
            size += aligned(detected.receivers * echoes * width)
        layout = Layout()
        layout.echoes = echoes
        layout.marks_misses = True
        self._packer = PointPacker(detected, layout, self._places, size)

    def read(self, start_ns: int) -> Sequences:
        """Returns the sequences of the last capture, which started at `start_ns`."""
        data, _ = self._packer.pack()
        numbers = np.arange(self._sweep.count)
        arrays: dict[str, Any] = {
            name: np.ndarray(self._shape, SOURCE_TYPES[source], data, self._places[source].first)
            for name, source in _SOURCES.items()
        }
        return Sequences(start_ns + self._sweep.times_ns(numbers), self._sweep.headings_deg(numbers), **arrays)
