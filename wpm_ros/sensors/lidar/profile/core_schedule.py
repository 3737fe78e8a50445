"""Compiles a firing plan to the schedule table of a Core lidar. Core's angles run clockwise, and ours do not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.lidar.profile import rows
from wpm_ros.sensors.lidar.profile.schedule import FiringPlan, Ticks, ticks_in_turn
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

_WINDOW_TOLERANCE_DEG = 1e-4
"""It keeps a firing that lies on the window's edge, which 32-bit attributes give only this exactly."""


@dataclass(frozen=True, eq=False)
class CoreEmitters:
    """These are what a Core lidar adds to a firing plan. The first four arrays have one entry an authored row."""

    lines: NDArray[np.uint32]
    """Rows with the same value make one ring."""
    lefts_m: Floats
    ups_m: Floats
    range_ids: NDArray[np.int64]
    range_windows_m: Floats
    """[range id, 2] the nearest and the farthest range that is reported."""
    azimuth_window_deg: tuple[float, float]
    """The clockwise angles between which a rotary lidar fires."""
    start_distance_m: float
    range_noise_m: float


def turn_ticks(offset_deg: float, resolution_deg: float, period_ns: float, *, clockwise: bool) -> Ticks:
    """Returns the ticks of a whole turn that starts `offset_deg` to the right."""
    count, step_deg = ticks_in_turn(resolution_deg)
    return Ticks(count, -offset_deg, -step_deg if clockwise else step_deg, period_ns * step_deg / 360)


def compile_core(plan: FiringPlan, emitters: CoreEmitters) -> ScheduleTable:
    """Builds the schedule table of a plan that has passed its check. Raises ConfigError if nothing fires."""
    patterns = plan.patterns
    ticks, kept, scans = plan.unroll()
    if plan.is_rotary:
        clockwise_deg = -ticks * plan.ticks.step_deg + patterns.azimuths_deg[kept]
        firing = _in_window(clockwise_deg, *emitters.azimuth_window_deg)
        ticks, kept = ticks[firing], kept[firing]
        scans = rows.consecutive([len(kept)])

    heads_rad = np.radians(plan.ticks.headings_deg(ticks))
    times_ns = plan.times_ns(ticks, kept)
    rings = rows.rank_rings(emitters.lines, patterns.elevations_deg, kept)
    has_regions = len(emitters.range_windows_m) > 1
    return ScheduleTable(
        azimuths_rad=heads_rad - np.radians(patterns.azimuths_deg)[kept],
        elevations_rad=np.radians(patterns.elevations_deg)[kept],
        times_ns=np.zeros_like(times_ns) if plan.is_instant else times_ns,
        channels=patterns.channels[kept],
        patterns=rows.pattern_ranks(patterns.sizes)[kept],
        rings=rings,
        columns=rows.count_columns(rings, scans),
        scans=scans,
        dwell_scans=plan.dwell_scans,
        origins_m=_origins(emitters, kept, heads_rad),
        windows_m=emitters.range_windows_m[emitters.range_ids[kept]] if has_regions else None,
        start_distance_m=emitters.start_distance_m,
        range_noise_m=emitters.range_noise_m,
    )


def _in_window(clockwise_deg: Floats, start: float, end: float) -> NDArray[np.bool_]:
    span = end - start if end >= start else (end - start) % 360
    inside = (clockwise_deg - start + _WINDOW_TOLERANCE_DEG) % 360 <= span + 2 * _WINDOW_TOLERANCE_DEG
    if not inside.any():
        raise ConfigError(f"no emitter fires between validStartAzimuthDeg {start:g} and validEndAzimuthDeg {end:g}")
    return inside


def _origins(emitters: CoreEmitters, kept: rows.Indices, heads_rad: Floats) -> Floats | None:
    if not emitters.lefts_m.any() and not emitters.ups_m.any():
        return None
    lefts_m = emitters.lefts_m[kept]
    return np.stack([-lefts_m * np.sin(heads_rad), lefts_m * np.cos(heads_rad), emitters.ups_m[kept]], -1)
