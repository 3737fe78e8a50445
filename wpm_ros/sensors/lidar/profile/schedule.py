"""Compiles the scan attributes of a WPM lidar to a schedule table."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.lidar.profile import limits, rows
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

if TYPE_CHECKING:
    from wpm_ros.sensors.lidar.profile.config import FiringPattern, LidarConfig

TICK_TOLERANCE = 1e-3
"""A count of steps this near a whole number is that number, so that a rounded resolution gains no tick."""


@dataclass(frozen=True)
class Ticks:
    """Tick k points at `first_deg` + k `step_deg`, and starts k `step_ns` into the scan."""

    count: int
    first_deg: float
    step_deg: float
    step_ns: float

    @classmethod
    def single(cls) -> "Ticks":
        """The one tick of a solid-state scan."""
        return cls(1, 0.0, 0.0, 0.0)

    @property
    def last_start_ns(self) -> int:
        return round((self.count - 1) * self.step_ns)

    def starts_ns(self, ticks: rows.Indices) -> rows.Indices:
        return np.rint(ticks * self.step_ns).astype(np.int64)


def ticks_in_turn(resolution_deg: float) -> tuple[int, float]:
    """The count and size of the steps of one revolution, which does not fire its first direction twice."""
    steps = 360 / min(resolution_deg, 360)
    if abs(steps - round(steps)) <= max(TICK_TOLERANCE, steps * 1e-7):
        return round(steps), 360 / round(steps)
    return math.ceil(steps), resolution_deg


def check_row_totals(totals: list[int], subsampling: int, returns: int, tile_count: int, remedy: str) -> None:
    """Raises ConfigError if scans of these row counts are beyond a limit, or if subsampling empties one."""
    factor = max(subsampling, 1)
    if max(totals) > limits.MAX_ROWS_BEFORE_SUBSAMPLING:
        raise ConfigError(
            f"rotPatternFiringResDeg: gives {max(totals):.3g} rows before subsampling, "
            f"above the limit of {limits.MAX_ROWS_BEFORE_SUBSAMPLING:,}"
        )
    if factor > min(totals):
        raise ConfigError(f"tiledSubSampling: {factor} leaves nothing of a scan of {min(totals)} rows")
    limits.check_capacity(sum(total // factor for total in totals), returns, tile_count, remedy)


def check_wpm(config: "LidarConfig", tile_count: int) -> None:
    """Raises ConfigError for a schedule that is empty or beyond a limit, without building it."""
    patterns, ticks = _patterns(config), _ticks(config)
    totals = [len(pattern.channelId) for pattern in patterns]
    remedy = "shorten the firing patterns or raise tiledSubSampling"
    if config.scanType == "rotary":
        totals = [rows.rotary_row_count(totals, config.firingPatternDwellTicks, ticks.count)] * _rotary_scans(config)
        remedy = "raise rotPatternFiringResDeg or tiledSubSampling" + (", or lower nod_scans" * (len(totals) > 1))
    check_row_totals(totals, config.tiledSubSampling, config.maxReturns, tile_count, remedy)
    if not config.instantLidar:
        limits.check_time_offset(ticks.last_start_ns + max(max(pattern.fireTimeNs) for pattern in patterns))


def compile_wpm(config: "LidarConfig") -> ScheduleTable:
    patterns, ticks = _patterns(config), _ticks(config)
    sizes = [len(pattern.channelId) for pattern in patterns]
    dwell = config.firingPatternDwellTicks
    if config.scanType == "rotary":
        tick_of_row, kept = rows.rotary_rows(sizes, dwell, ticks.count, config.tiledSubSampling)
        scans, dwell_scans = rows.consecutive([len(kept)] * _rotary_scans(config)), 1
        tick_of_row, kept = np.tile(tick_of_row, len(scans)), np.tile(kept, len(scans))
    else:
        kept, scans = rows.solid_state_rows(sizes, config.tiledSubSampling)
        tick_of_row, dwell_scans = np.zeros_like(kept), dwell

    channels, elevations = rows.gather(patterns, "channelId", np.uint32), rows.gather(patterns, "elevationDeg")
    rings = rows.rank_rings(channels, elevations, kept)
    azimuths = ticks.first_deg + tick_of_row * ticks.step_deg + rows.gather(patterns, "azimuthDeg")[kept]
    times_ns = ticks.starts_ns(tick_of_row) + rows.gather(patterns, "fireTimeNs", np.int64)[kept]
    elevations = elevations[kept]
    if config.scanType == "rotary" and config.nod_amplitude_deg:
        seconds = times_ns / NS_PER_S + np.arange(len(kept)) // scans[0].stop / float(config.timing().rate)
        elevations += config.nod_amplitude_deg * np.sin(2 * np.pi * config.nod_rate_hz * seconds)
    return ScheduleTable(
        azimuths_rad=np.radians(azimuths),
        elevations_rad=np.radians(elevations),
        times_ns=np.zeros_like(times_ns) if config.instantLidar else times_ns,
        channels=channels[kept],
        patterns=rows.pattern_ranks(sizes)[kept],
        rings=rings,
        columns=rows.count_columns(rings, scans),
        scans=scans,
        dwell_scans=dwell_scans,
        range_noise_m=config.range_noise_m,
    )


def _patterns(config: "LidarConfig") -> list["FiringPattern"]:
    return [config.firingPattern[name] for name in sorted(config.firingPattern)]


def _rotary_scans(config: "LidarConfig") -> int:
    return config.nod_scans if config.nod_amplitude_deg else 1


def _ticks(config: "LidarConfig") -> Ticks:
    if config.scanType == "solidState":
        return Ticks.single()
    span = config.validEndAzimuthDeg - config.validStartAzimuthDeg
    if span <= 0:
        span = span % 360 or 360.0
    resolution = config.rotPatternFiringResDeg
    period_ns = float(NS_PER_S / config.timing().rate)
    if config.sweep == "turn":
        count, step = ticks_in_turn(resolution)
        count, step_ns = min(math.floor(span / step + TICK_TOLERANCE) + 1, count), period_ns * step / 360
    else:
        # Rounded as the schema's 32-bit floats divide, where 360 / 0.9 is 400 and not a little more.
        ratio = span / resolution
        count = max(math.ceil(np.float32(ratio) if ratio < 2**24 else ratio), 1)
        step, step_ns = span / max(count - 1, 1), period_ns / count
    start = config.validStartAzimuthDeg + config.startAzimuthOffsetDeg
    if config.spin_direction == "clockwise":
        return Ticks(count, start + span, -step, step_ns)
    return Ticks(count, start, step, step_ns)
