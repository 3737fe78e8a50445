"""The schedule as kernels read it, and the order in which its rows are traced."""

import math
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.types import PACKET

_END_OF_SCAN_NS = 2**31 - 1


@wp.struct
class Row:
    cos_azimuth: float
    sin_azimuth: float
    cos_elevation: float
    sin_elevation: float
    time_ns: int


@wp.struct
class Window:
    """What one capture fires: `count` entries of the order from `first` on, in every tile."""

    first: int
    count: int
    earliest_ns: int
    latest_ns: int
    """Rows that fire outside these times are passed over."""
    random_key: wp.uint32
    scan: int
    """Which of the table's scans it is, and that scan's rows."""
    first_row: int
    end_row: int


@wp.struct
class Firings:
    rows: wp.array[Row]
    order: wp.array[int]
    origins: wp.array[wp.vec3]
    """Empty where every emitter is at the sensor's origin."""
    window: wp.array[Window]


@wp.func
def is_in_window(firings: Firings, row: int) -> bool:
    time_ns = firings.rows[row].time_ns
    return time_ns >= firings.window[0].earliest_ns and time_ns <= firings.window[0].latest_ns


@wp.func
def tile_and_row(firings: Firings, item: int) -> wp.vec2i:
    """Of one of a capture's firings. The row is -1 if it lies outside the window's times."""
    window = firings.window[0]
    tile = int(0)
    if item >= window.count:
        tile = item // window.count
    row = firings.order[window.first + item - tile * window.count]
    return wp.vec2i(tile, wp.where(is_in_window(firings, row), row, -1))


@wp.func
def time_of(row: Row) -> float:
    # Rounded once, as the times of keys are, so that a firing at the moment of a jump comes after it.
    return float(wp.float64(row.time_ns) * wp.float64(1.0e-9))


@wp.func
def direction_of(row: Row) -> wp.vec3:
    return wp.vec3(row.cos_elevation * row.cos_azimuth, row.cos_elevation * row.sin_azimuth, row.sin_elevation)


@wp.func
def left_of(row: Row) -> wp.vec3:
    return wp.vec3(-row.sin_azimuth, row.cos_azimuth, 0.0)


@wp.func
def up_of(row: Row) -> wp.vec3:
    return wp.vec3(-row.sin_elevation * row.cos_azimuth, -row.sin_elevation * row.sin_azimuth, row.cos_elevation)


@wp.func
def origin_of(firings: Firings, row: int) -> wp.vec3:
    if firings.origins.shape[0] > 0:
        return firings.origins[row]
    return wp.vec3()


class FiringTable:
    def __init__(self, device: Any, table: ScheduleTable, timing: Timing) -> None:
        self._table = table
        # Patterns take turns by the clock, counted from time zero rather than from `startTime`.
        self._first_turn = math.floor(timing.start * timing.rate)
        rows = Mirror(device, Row, len(table.times_ns))
        for name, angles in (("azimuth", table.azimuths_rad), ("elevation", table.elevations_rad)):
            rows.host[f"cos_{name}"], rows.host[f"sin_{name}"] = np.cos(angles), np.sin(angles)
        rows.host["time_ns"] = table.times_ns
        rows.push()
        self._order = np.concatenate([scan.start + _tracing_order(table, scan) for scan in table.scans])
        self._window = Mirror(device, Window, 1)
        origins = np.empty((0, 3)) if table.origins_m is None else table.origins_m
        self.firings = Firings()
        self.firings.rows, self.firings.window = rows.array, self._window.array
        self.firings.order = Mirror.of(device, int, self._order).array
        self.firings.origins = Mirror.of(device, wp.vec3, origins).array
        self.most = max(scan.stop - scan.start for scan in table.scans)
        """Firings of one tile in one capture."""

    def select(self, capture: Capture) -> tuple[int, bool]:
        """Sets the window. Returns how many firings a tile has in it, and whether they are all the rows."""
        table, period_ns = self._table, capture.period_end_ns - capture.period_start_ns
        number = (self._first_turn + capture.index) // table.dwell_scans % len(table.scans)
        scan = table.scans[number]
        first, end, earliest_ns, latest_ns = scan.start, scan.stop, 0, _END_OF_SCAN_NS
        if 0 < capture.end_ns - capture.start_ns < period_ns:
            earliest_ns = min(capture.start_ns - capture.period_start_ns, _END_OF_SCAN_NS)
            if capture.end_ns < capture.period_end_ns:
                latest_ns = min(capture.end_ns - capture.period_start_ns - 1, _END_OF_SCAN_NS)
            times_ns = table.times_ns[self._order[scan]]
            inside = np.flatnonzero((times_ns >= earliest_ns) & (times_ns <= latest_ns))
            first, end = (first + inside[0] // PACKET * PACKET, first + inside[-1] + 1) if len(inside) else (0, 0)
        self._window.host[0] = (
            first,
            end - first,
            earliest_ns,
            latest_ns,
            capture.random_key,
            number,
            scan.start,
            scan.stop,
        )
        self._window.push()
        return int(end - first), len(table.scans) == 1 and (earliest_ns, latest_ns) == (0, _END_OF_SCAN_NS)


def _tracing_order(table: ScheduleTable, scan: slice) -> NDArray[np.intp]:
    """Rows in packets of neighbours: bands of elevation cut along azimuth, with the packets in firing order."""
    azimuths, elevations = table.azimuths_rad[scan] % (2 * np.pi), table.elevations_rad[scan]
    count = len(azimuths)
    by_elevation = np.argsort(elevations, kind="stable")
    covered = np.count_nonzero(np.bincount((azimuths * 64 / (2 * np.pi)).astype(int))) / 64 * 2 * np.pi
    bands = max(np.sqrt(count / PACKET * np.ptp(elevations) / covered), 1)
    levels = np.count_nonzero(np.diff(elevations[by_elevation])) + 1
    band_size = count / levels * np.exp2(np.round(np.log2(levels / bands)).clip(0))
    band = np.arange(count) // (PACKET * np.ceil(band_size / PACKET))
    order = by_elevation[np.argsort(band * 8 + azimuths[by_elevation], kind="stable")]
    whole = count // PACKET * PACKET
    packets = order[:whole].reshape(-1, PACKET)
    return np.concatenate([packets[np.argsort(packets.min(1, initial=count))].ravel(), order[whole:]])
