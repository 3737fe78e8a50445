"""Compiles a firing plan, which is plain values from either schema, to the schedule table of a WPM lidar."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.lidar.profile import limits, rows
from wpm_ros.sensors.lidar.profile.head import Head
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

TICK_TOLERANCE = 1e-3
"""A count of steps this near a whole number is that number, so that a rounded resolution gains no tick."""


@dataclass(frozen=True)
class Ticks:
    """Ticks are the steps of a sweep. Tick k points at `first_deg` + k `step_deg`, and starts at k `step_ns`."""

    count: int
    first_deg: float
    step_deg: float
    step_ns: float

    @property
    def last_start_ns(self) -> int:
        """When the last tick starts."""
        return round((self.count - 1) * self.step_ns)

    def headings_deg(self, ticks: rows.Indices) -> Floats:
        """Returns where each of these ticks points."""
        return self.first_deg + ticks * self.step_deg

    def starts_ns(self, ticks: rows.Indices) -> rows.Indices:
        """Returns when each of these ticks starts."""
        return np.rint(ticks * self.step_ns).astype(np.int64)


SINGLE_TICK = Ticks(1, 0.0, 0.0, 0.0)
"""The one tick of a solid-state scan."""


@dataclass(frozen=True, eq=False)
class Patterns:
    """These are the authored rows of all a lidar's patterns, laid end to end in the order in which they take turns."""

    sizes: list[int]
    """The number of rows in each pattern."""
    azimuths_deg: Floats
    elevations_deg: Floats
    fire_times_ns: NDArray[np.int64]
    channels: NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class FiringPlan:
    """A firing plan says which patterns fire at which ticks. It is small, however many rows it stands for."""

    patterns: Patterns
    ticks: Ticks
    is_rotary: bool
    dwell: int
    """How many ticks, or solid-state scans, fire one pattern before the next takes over."""
    subsampling: int
    is_instant: bool
    sweeps: int = 1
    """How many scans of a rotary lidar differ from each other."""

    def check(self, returns: int, tiles: int, remedy: str) -> None:
        """Raises ConfigError for a schedule that is empty or beyond a limit, without building it.

        `remedy` names the attributes that lower the row count.
        """
        totals = self.patterns.sizes
        if self.is_rotary:
            totals = [rows.rotary_row_count(totals, self.dwell, self.ticks.count)] * self.sweeps
        if max(totals) > limits.MAX_ROWS_BEFORE_SUBSAMPLING:
            raise ConfigError(
                f"rotPatternFiringResDeg: gives {max(totals):.3g} rows before subsampling, "
                f"above the limit of {limits.MAX_ROWS_BEFORE_SUBSAMPLING:,}"
            )
        factor = max(self.subsampling, 1)
        if factor > min(totals):
            raise ConfigError(f"tiledSubSampling: {factor} leaves nothing of a scan of {min(totals)} rows")
        limits.check_capacity(sum(total // factor for total in totals), returns, tiles, remedy)
        if not self.is_instant:
            limits.check_time_offset(self.ticks.last_start_ns + int(self.patterns.fire_times_ns.max()))

    def unroll(self) -> tuple[rows.Indices, rows.Indices, tuple[slice, ...]]:
        """Returns each kept row's tick, its index in `patterns`, and the rows of each scan."""
        if not self.is_rotary:
            kept, scans = rows.solid_state_rows(self.patterns.sizes, self.subsampling)
            return np.zeros_like(kept), kept, scans
        ticks, kept = rows.rotary_rows(self.patterns.sizes, self.dwell, self.ticks.count, self.subsampling)
        scans = rows.consecutive([len(kept)] * self.sweeps)
        return np.tile(ticks, self.sweeps), np.tile(kept, self.sweeps), scans

    def times_ns(self, ticks: rows.Indices, kept: rows.Indices) -> rows.Indices:
        """Returns when unrolled rows would fire after the start of their scan, if it were not instant."""
        return self.ticks.starts_ns(ticks) + self.patterns.fire_times_ns[kept]

    @property
    def dwell_scans(self) -> int:
        """How many scans in a row fire the same rows."""
        return 1 if self.is_rotary else self.dwell


def ticks_in_turn(resolution_deg: float) -> tuple[int, float]:
    """Returns the count and size of the steps of one revolution, which does not fire its first direction twice."""
    steps = 360 / min(resolution_deg, 360)
    if abs(steps - round(steps)) <= max(TICK_TOLERANCE, steps * 1e-7):
        return round(steps), 360 / round(steps)
    return math.ceil(steps), resolution_deg


def window_ticks(
    start_deg: float, span_deg: float, resolution_deg: float, period_ns: float, *, turns: bool, clockwise: bool
) -> Ticks:
    """Returns the ticks that cover an azimuth window: as part of one revolution if `turns`, else spread evenly."""
    if turns:
        in_turn, step_deg = ticks_in_turn(resolution_deg)
        count = min(math.floor(span_deg / step_deg + TICK_TOLERANCE) + 1, in_turn)
        step_ns = period_ns * step_deg / 360
    else:
        # Rounded as the schema's 32-bit floats divide, where 360 / 0.9 is 400 and not a little more.
        ratio = span_deg / resolution_deg
        count = max(math.ceil(np.float32(ratio) if ratio < 2**24 else ratio), 1)
        step_deg = span_deg / max(count - 1, 1)
        step_ns = period_ns / count
    if clockwise:
        return Ticks(count, start_deg + span_deg, -step_deg, step_ns)
    return Ticks(count, start_deg, step_deg, step_ns)


def compile_wpm(plan: FiringPlan, head: Head, range_noise_m: float) -> ScheduleTable:
    """Builds the schedule table of a plan that has passed its check."""
    patterns = plan.patterns
    ticks, kept, scans = plan.unroll()
    rings = rows.rank_rings(patterns.channels, patterns.elevations_deg, kept)
    times_ns = plan.times_ns(ticks, kept)
    scan_numbers = np.arange(len(kept)) // scans[0].stop
    seconds = times_ns / NS_PER_S + scan_numbers / head.scan_rate_hz
    delays_ns = patterns.fire_times_ns[kept]
    headings_deg = plan.ticks.headings_deg(ticks)
    if head.spin_rate_hz:
        turning_s = seconds if head.turns_in_tick else seconds - delays_ns / NS_PER_S
        headings_deg = plan.ticks.first_deg + math.copysign(360, plan.ticks.step_deg) * head.spin_rate_hz * turning_s
        headings_deg %= 360
    elif head.turns_in_tick:
        headings_deg = headings_deg + plan.ticks.step_deg * delays_ns / plan.ticks.step_ns

    azimuths_deg = headings_deg + patterns.azimuths_deg[kept]
    elevations_deg = patterns.elevations_deg[kept]
    origins_m = head.origins_m(headings_deg, elevations_deg, kept)
    nods = head.nod(seconds) if head.nod_amplitude_deg else np.zeros(1)
    if head.nod_amplitude_deg:
        elevations_deg += head.nod_amplitude_deg * nods
    if any(head.fan_deg):
        places = np.concatenate([(np.arange(size) - (size - 1) / 2) / max(size - 1, 1) for size in patterns.sizes])
        lefts_deg, ups_deg = head.fan(places[kept], headings_deg, nods)
        azimuths_deg += lefts_deg
        elevations_deg += ups_deg
    return ScheduleTable(
        azimuths_rad=np.radians(azimuths_deg),
        elevations_rad=np.radians(elevations_deg),
        times_ns=np.zeros_like(times_ns) if plan.is_instant else times_ns,
        channels=patterns.channels[kept],
        patterns=rows.pattern_ranks(patterns.sizes)[kept],
        rings=rings,
        columns=rows.count_columns(rings, scans),
        scans=scans,
        dwell_scans=plan.dwell_scans,
        origins_m=origins_m,
        range_offset_m=head.radius_m,
        range_noise_m=range_noise_m,
    )
