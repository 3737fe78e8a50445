"""Chooses the rows that make a planar scan, and the evenly spaced angles at which they are reported."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

_SAME_ANGLE_RAD = 1e-6
_MOST_BEAMS_PER_DIRECTION = 16
"""It bounds the scan of a pattern whose directions are bunched, where the usual step would be tiny."""


class BeamTimes(NamedTuple):
    """Beam times are the straight line that a LaserScan has to draw through its beams' firing times."""

    first_ns: int
    step_ns: float
    is_faithful: bool
    """Whether every beam fires within a step of that line."""


@dataclass(frozen=True, eq=False)
class PlanarScan:
    """A planar scan is a fan of evenly spaced beams, each of which shows one row of the schedule."""

    beams: NDArray[np.int32]
    """[scans of the table, beams] the row of each beam, or -1."""
    first_angle_rad: float
    angle_step_rad: float
    """It is negative if the beams run clockwise."""
    times: tuple[BeamTimes, ...]
    """The beam times of each of the table's scans."""
    cos_elevation: float


def check_scan_ring(table: ScheduleTable, ring: int) -> None:
    """Raises ConfigError if `scan_ring` names a ring that the lidar does not have."""
    if ring >= table.ring_count:
        raise ConfigError(f"scan_ring: the lidar has rings 0 to {table.ring_count - 1}, not {ring}")


def planar_scan(table: ScheduleTable, ring: int, *, in_firing_order: bool) -> PlanarScan | None:
    """Returns the scan of one ring. With -1 it is the scan of all the rows, or None unless they lie in one plane.

    The beams run counter-clockwise, unless `in_firing_order` is set and the lidar sweeps the other way.
    """
    if ring < 0 and np.abs(table.elevations_rad).max() > _SAME_ANGLE_RAD:
        return None
    rows = np.flatnonzero(table.rings == ring) if ring >= 0 else np.arange(len(table.rings))
    fans = [_fan(table, rows, start) for start in _start_angles(table.azimuths_rad[rows])]
    scan = next((fan for fan in fans if fan.times[0].is_faithful), fans[0])
    if in_firing_order and scan.times[0].step_ns < 0:
        return _reversed(table, scan)
    return scan


def _start_angles(azimuths: Floats) -> list[float]:
    """Returns the azimuths at which a counter-clockwise fan could start, the best first.

    A fan should start after the blind sector. But if the sweep crosses that sector, time jumps in the middle of such
    a fan, and only a whole turn has the right times.
    """
    angles = _distinct(_within_turn(azimuths - azimuths[0]))
    gaps = np.diff(angles, append=2 * np.pi)
    # A whole turn starts where time does, or for a clockwise one where it ends.
    turns_left = len(azimuths) < 2 or (azimuths[1] - azimuths[0]) % (2 * np.pi) < np.pi
    whole_turn = float(azimuths[0] + (0 if turns_left else gaps[0]))
    usual_gap = np.median(gaps[:-1]) if len(angles) > 2 else gaps.min()
    if gaps.max() <= 1.5 * usual_gap:
        return [whole_turn]
    after_blind_sector = (gaps.argmax() + 1) % len(angles)
    return [float(azimuths[0] + angles[after_blind_sector]), whole_turn]


def _fan(table: ScheduleTable, rows: NDArray[np.intp], start: float) -> PlanarScan:
    """Puts rows on evenly spaced beams that run counter-clockwise from the azimuth `start`."""
    along = _within_turn(table.azimuths_rad[rows] - start)
    angles = _distinct(along)
    span = along.max()
    steps = round(span / np.median(np.diff(angles))) if len(angles) > 1 else 0
    steps = min(steps, _MOST_BEAMS_PER_DIRECTION * len(angles))
    places = np.rint(along * (steps / span if steps else 0)).astype(int)

    beams = np.full((len(table.scans), steps + 1), -1, np.int32)
    scans = np.searchsorted([scan.stop for scan in table.scans], rows, "right")
    # The first row in each direction wins, so a turn that ends where it began has no repeated end ray.
    _, firsts = np.unique(scans * (steps + 1) + places, return_index=True)
    beams[scans[firsts], places[firsts]] = rows[firsts]
    return PlanarScan(
        beams,
        first_angle_rad=_from_minus_pi(start),
        angle_step_rad=float(span / steps) if steps else 0.0,
        times=tuple(_beam_times(table, beam_rows) for beam_rows in beams),
        cos_elevation=float(np.abs(np.cos(table.elevations_rad[rows])).mean()),
    )


def _reversed(table: ScheduleTable, scan: PlanarScan) -> PlanarScan:
    beams = np.ascontiguousarray(scan.beams[:, ::-1])
    last_angle = scan.first_angle_rad + (beams.shape[1] - 1) * scan.angle_step_rad
    return PlanarScan(
        beams,
        first_angle_rad=-_from_minus_pi(-last_angle),
        angle_step_rad=-scan.angle_step_rad,
        times=tuple(_beam_times(table, beam_rows) for beam_rows in beams),
        cos_elevation=scan.cos_elevation,
    )


def _beam_times(table: ScheduleTable, beam_rows: NDArray[np.int32]) -> BeamTimes:
    fired = np.flatnonzero(beam_rows >= 0)
    if not len(fired):
        return BeamTimes(0, 0.0, is_faithful=True)
    times_ns = table.times_ns[beam_rows[fired]]
    step_ns = float(np.median(np.diff(times_ns) / np.diff(fired))) if len(fired) > 1 else 0.0
    first_ns = round(times_ns[0] - fired[0] * step_ns)
    worst_error_ns = np.abs(first_ns + fired * step_ns - times_ns).max()
    return BeamTimes(first_ns, step_ns, is_faithful=bool(worst_error_ns <= abs(step_ns)))


def _from_minus_pi(angle: float) -> float:
    """Wraps an angle to the turn that starts at minus pi."""
    return float((angle + np.pi + _SAME_ANGLE_RAD) % (2 * np.pi) - np.pi - _SAME_ANGLE_RAD)


def _within_turn(angles: Floats) -> Floats:
    """Wraps angles to one turn from zero, where an angle that is all but a whole turn counts as zero."""
    return (angles + _SAME_ANGLE_RAD) % (2 * np.pi) - _SAME_ANGLE_RAD


def _distinct(angles: Floats) -> Floats:
    ordered = np.sort(angles)
    return ordered[np.diff(ordered, prepend=-np.inf) > _SAME_ANGLE_RAD]
