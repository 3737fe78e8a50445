"""The schedule as kernels read it, and the order in which its rows are traced."""

import math

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.timing import Timing
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import PACKET

END_OF_SCAN_NS = 2**31 - 1
_SECTORS = 64
"""How finely the azimuths that a scan covers are counted."""


@wp.struct
class Row:
    """A row is one firing of one emitter: its direction, and its time from the start of the scan."""

    cos_azimuth: float
    sin_azimuth: float
    cos_elevation: float
    sin_elevation: float
    time_ns: int


@wp.struct
class Window:
    """A window is what one capture fires: `count` entries of the order from `first` on, in every tile."""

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
    """Firings are a lidar's rows, the order in which they are traced, and the current capture's window."""

    rows: wp.array[Row]
    order: wp.array[int]
    origins: wp.array[wp.vec3]
    """Empty where every emitter is at the sensor's origin."""
    window: wp.array[Window]


@wp.struct
class Selection:
    """A selection is the firings of a chunk that a stage works on: all of them from `first` on, or those listed."""

    first: wp.array[int]
    count: wp.array[int]
    items: wp.array[int]
    """Empty for all of them."""


def whole_chunk(batch: Batch) -> Selection:
    """Returns the selection of all the firings in a batch's chunk."""
    selection = Selection()
    selection.first = batch.first
    selection.count = batch.count
    return selection


def empty_selection(batch: Batch) -> Selection:
    """Returns a selection for a stage to list some of a chunk's firings in."""
    selection = Selection()
    selection.first = batch.first
    selection.count = batch.counter()
    selection.items = batch.array(int)
    return selection


@wp.func
def selected_item(selection: Selection, index: int) -> int:
    """Returns which of the capture's firings has this place in a selection."""
    if selection.items.shape[0] > 0:
        return selection.items[index]
    return selection.first[0] + index


@wp.func
def is_in_window(firings: Firings, row: int) -> bool:
    """Tells whether a row fires within the times of the current capture."""
    time_ns = firings.rows[row].time_ns
    return time_ns >= firings.window[0].earliest_ns and time_ns <= firings.window[0].latest_ns


@wp.func
def tile_and_row(firings: Firings, item: int) -> wp.vec2i:
    """Returns the tile and the row of one of a capture's firings. The row is -1 outside the window's times."""
    window = firings.window[0]
    tile = int(0)
    if item >= window.count:
        tile = item // window.count
    row = firings.order[window.first + item - tile * window.count]
    return wp.vec2i(tile, wp.where(is_in_window(firings, row), row, -1))


@wp.func
def time_of(row: Row) -> float:
    """Returns when a row fires, in seconds from the start of the scan."""
    # Rounded once, as the times of keys are, so that a firing at the moment of a jump comes after it.
    return float(wp.float64(row.time_ns) * wp.float64(1.0e-9))


@wp.func
def direction_of(row: Row) -> wp.vec3:
    """Returns the unit vector along which a row fires, in the sensor's frame."""
    return wp.vec3(row.cos_elevation * row.cos_azimuth, row.cos_elevation * row.sin_azimuth, row.sin_elevation)


@wp.func
def left_of(row: Row) -> wp.vec3:
    """Returns the level unit vector to the left of a row's direction."""
    return wp.vec3(-row.sin_azimuth, row.cos_azimuth, 0.0)


@wp.func
def up_of(row: Row) -> wp.vec3:
    """Returns the unit vector above a row's direction, at right angles to it."""
    return wp.vec3(-row.sin_elevation * row.cos_azimuth, -row.sin_elevation * row.sin_azimuth, row.cos_elevation)


@wp.func
def origin_of(firings: Firings, row: int) -> wp.vec3:
    """Returns the position of a row's emitter in the sensor's frame."""
    if firings.origins.shape[0] > 0:
        return firings.origins[row]
    return wp.vec3()


class FiringTable:
    """A firing table keeps a lidar's `Firings` on the device, and sets their window for each capture."""

    def __init__(self, device: wp.Device, table: ScheduleTable, timing: Timing) -> None:
        self._table = table
        # Patterns take turns by the clock, counted from time zero rather than from `startTime`.
        self._first_turn = math.floor(timing.start * timing.rate)
        rows = Mirror(device, Row, len(table.times_ns))
        for name, angles in (("azimuth", table.azimuths_rad), ("elevation", table.elevations_rad)):
            rows.host[f"cos_{name}"] = np.cos(angles)
            rows.host[f"sin_{name}"] = np.sin(angles)
        rows.host["time_ns"] = table.times_ns
        rows.push()
        self._order = Mirror.of(device, int, tracing_order(table))
        self._window = Mirror(device, Window, 1)
        origins = np.empty((0, 3)) if table.origins_m is None else table.origins_m
        self.firings = Firings()
        self.firings.rows = rows.array
        self.firings.window = self._window.array
        self.firings.order = self._order.array
        self.firings.origins = Mirror.of(device, wp.vec3, origins).array
        self.most = max(scan.stop - scan.start for scan in table.scans)
        """The most firings that one tile has in one capture."""

    def scan_number(self, capture: Capture) -> int:
        """Returns which of the table's scans a capture fires."""
        return (self._first_turn + capture.index) // self._table.dwell_scans % len(self._table.scans)

    def select(self, capture: Capture) -> tuple[int, bool]:
        """Sets the window. Returns how many firings a tile has in it, and whether they are all the rows."""
        table = self._table
        period_ns = capture.period_end_ns - capture.period_start_ns
        number = self.scan_number(capture)
        scan = table.scans[number]
        first, end = scan.start, scan.stop
        earliest_ns, latest_ns = 0, END_OF_SCAN_NS
        if 0 < capture.end_ns - capture.start_ns < period_ns:
            earliest_ns = min(capture.start_ns - capture.period_start_ns, END_OF_SCAN_NS)
            if capture.end_ns < capture.period_end_ns:
                latest_ns = min(capture.end_ns - capture.period_start_ns - 1, END_OF_SCAN_NS)
            times_ns = table.times_ns[self._order.host[scan]]
            inside = np.flatnonzero((times_ns >= earliest_ns) & (times_ns <= latest_ns))
            if len(inside):
                first = scan.start + inside[0] // PACKET * PACKET
                end = scan.start + inside[-1] + 1
            else:
                first = end = 0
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
        is_whole = (earliest_ns, latest_ns) == (0, END_OF_SCAN_NS)
        return int(end - first), is_whole and len(table.scans) == 1


def tracing_order(table: ScheduleTable) -> NDArray[np.intp]:
    """Returns the rows of every scan, in the order in which they are traced."""
    return np.concatenate([scan.start + _scan_order(table, scan) for scan in table.scans])


def _scan_order(table: ScheduleTable, scan: slice) -> NDArray[np.intp]:
    """Groups rows in packets of neighbours: bands of elevation cut along azimuth, with packets in firing order."""
    azimuths = table.azimuths_rad[scan] % (2 * np.pi)
    elevations = table.elevations_rad[scan]
    count = len(azimuths)
    by_elevation = np.argsort(elevations, kind="stable")
    sectors = (azimuths * _SECTORS / (2 * np.pi)).astype(int)
    covered = np.count_nonzero(np.bincount(sectors)) / _SECTORS * 2 * np.pi
    # That many bands make a packet about as tall as it is wide. Each holds a power of two of the elevation levels.
    bands = max(np.sqrt(count / PACKET * np.ptp(elevations) / covered), 1)
    levels = np.count_nonzero(np.diff(elevations[by_elevation])) + 1
    band_size = count / levels * np.exp2(np.round(np.log2(levels / bands)).clip(0))
    band = np.arange(count) // (PACKET * np.ceil(band_size / PACKET))
    # An azimuth is below 8, so this key sorts by band first.
    order = by_elevation[np.argsort(band * 8 + azimuths[by_elevation], kind="stable")]
    whole = count // PACKET * PACKET
    packets = order[:whole].reshape(-1, PACKET)
    by_first_firing = np.argsort(packets.min(1, initial=count))
    return np.concatenate([packets[by_first_firing].ravel(), order[whole:]])
