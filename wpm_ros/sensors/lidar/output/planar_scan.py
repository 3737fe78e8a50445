"""Chooses the rows that make a planar scan, and the evenly spaced angles at which they are reported."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

_SAME_ANGLE_RAD = 1e-6
_MOST_BEAMS_PER_DIRECTION = 16
"""It bounds the scan of a pattern whose directions are bunched, where the usual step would be tiny."""


@dataclass(frozen=True, eq=False)
class PlanarScan:
    """A planar scan is a fan of evenly spaced beams, each of which shows one row of the schedule.

    Beams run counter-clockwise, so for a clockwise lidar time runs backward along them.
    """

    beams: NDArray[np.int32]
    """[scans of the table, beams] the row of each beam, or -1."""
    first_angle_rad: float
    angle_step_rad: float
    first_time_ns: int
    time_step_s: float
    cos_elevation: float


def check_scan_ring(table: ScheduleTable, ring: int) -> None:
    """Raises ConfigError if `scan_ring` names a ring that the lidar does not have."""
    if ring >= table.ring_count:
        raise ConfigError(f"scan_ring: the lidar has rings 0 to {table.ring_count - 1}, not {ring}")


def planar_scan(table: ScheduleTable, ring: int) -> PlanarScan | None:
    """Returns the scan of one ring. With -1 it is the scan of all the rows, or None unless they lie in one plane."""
    if ring < 0 and np.abs(table.elevations_rad).max() > _SAME_ANGLE_RAD:
        return None
    rows = np.flatnonzero(table.rings == ring) if ring >= 0 else np.arange(len(table.rings))
    azimuths = table.azimuths_rad[rows]
    angles = _distinct(_within_turn(azimuths - azimuths[0]))
    start = _start_angle(azimuths, angles)
    along = _within_turn(azimuths - start)
    span = along.max()
    steps = round(span / np.median(np.diff(_distinct(along)))) if len(angles) > 1 else 0
    steps = min(steps, _MOST_BEAMS_PER_DIRECTION * len(angles))
    places = np.rint(along * (steps / span if steps else 0)).astype(int)

    beams = np.full((len(table.scans), steps + 1), -1, np.int32)
    scans = np.searchsorted([scan.stop for scan in table.scans], rows, "right")
    # The first row in each direction wins, so a turn that ends where it began has no repeated end ray.
    _, firsts = np.unique(scans * (steps + 1) + places, return_index=True)
    beams[scans[firsts], places[firsts]] = rows[firsts]
    fired = np.flatnonzero(beams[scans[0]] >= 0)
    times_ns = table.times_ns[beams[scans[0], fired]]
    time_step_ns = float(np.median(np.diff(times_ns) / np.diff(fired))) if len(fired) > 1 else 0.0
    return PlanarScan(
        beams,
        first_angle_rad=float((start + np.pi + _SAME_ANGLE_RAD) % (2 * np.pi) - np.pi - _SAME_ANGLE_RAD),
        angle_step_rad=float(span / steps) if steps else 0.0,
        first_time_ns=max(round(times_ns[0] - fired[0] * time_step_ns), 0),
        time_step_s=time_step_ns * 1e-9,
        cos_elevation=float(np.abs(np.cos(table.elevations_rad[rows])).mean()),
    )


def _start_angle(azimuths: Floats, angles: Floats) -> float:
    """Returns the azimuth of the first beam. `angles` are the distinct directions, measured from the first row's."""
    gaps = np.diff(angles, append=2 * np.pi)
    usual_gap = np.median(gaps[:-1]) if len(angles) > 2 else gaps.min()
    if gaps.max() > 1.5 * usual_gap:
        after_blind_sector = (gaps.argmax() + 1) % len(angles)
        return float(azimuths[0] + angles[after_blind_sector])
    # A whole turn starts where time does, or for a clockwise one where it ends.
    turns_left = len(azimuths) < 2 or (azimuths[1] - azimuths[0]) % (2 * np.pi) < np.pi
    return float(azimuths[0] + (0 if turns_left else gaps[0]))


def _within_turn(angles: Floats) -> Floats:
    """Wraps angles to one turn from zero, where an angle that is all but a whole turn counts as zero."""
    return (angles + _SAME_ANGLE_RAD) % (2 * np.pi) - _SAME_ANGLE_RAD


def _distinct(angles: Floats) -> Floats:
    ordered = np.sort(angles)
    return ordered[np.diff(ordered, prepend=-np.inf) > _SAME_ANGLE_RAD]
