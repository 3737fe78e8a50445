"""Compiles the scan attributes of a Core lidar to a schedule table. Core's angles run clockwise, and ours do not."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.lidar.profile import limits, rows
from wpm_ros.sensors.lidar.profile.schedule import Ticks, check_row_totals, ticks_in_turn
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

if TYPE_CHECKING:
    from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig, EmitterState

_WINDOW_TOLERANCE_DEG = 1e-4
"""Keeps a firing that lies on the window's edge, which 32-bit attributes give only this exactly."""


def check_core(config: "CoreLidarConfig", tile_count: int) -> None:
    """Raises ConfigError for a schedule beyond a limit. The whole turn counts, whatever the window."""
    states, ticks = _states(config), _ticks(config)
    totals = [len(state.channelId) for state in states]
    remedy = "shorten the emitter states or raise tiledSubSampling"
    if config.scanType == "ROTARY":
        totals = [rows.rotary_row_count(totals, config.stateResolutionStep, ticks.count)]
        remedy = "raise rotPatternFiringResDeg or tiledSubSampling"
    check_row_totals(totals, config.tiledSubSampling, config.maxReturns, tile_count, remedy)
    if not config.timing().instant:
        limits.check_time_offset(ticks.last_start_ns + max(max(state.fireTimeNs) for state in states))


def compile_core(config: "CoreLidarConfig") -> ScheduleTable:
    states, ticks = _states(config), _ticks(config)
    sizes = [len(state.channelId) for state in states]
    azimuths, elevations = rows.gather(states, "azimuthDeg"), rows.gather(states, "elevationDeg")
    channels = lines = rows.gather(states, "channelId", np.uint32)
    if config.scanType == "ROTARY":
        tick_of_row, kept = rows.rotary_rows(sizes, config.stateResolutionStep, ticks.count, config.tiledSubSampling)
        firing = _in_window(config, -tick_of_row * ticks.step_deg + azimuths[kept])
        tick_of_row, kept = tick_of_row[firing], kept[firing]
        scans, dwell_scans = rows.consecutive([len(kept)]), 1
    else:
        kept, scans = rows.solid_state_rows(sizes, config.tiledSubSampling)
        tick_of_row, dwell_scans = np.zeros_like(kept), config.stateResolutionStep
        if all(state.bank for state in states):
            lines = rows.gather(states, "bank", np.uint32)

    heads_rad = np.radians(ticks.first_deg + tick_of_row * ticks.step_deg)
    times_ns = ticks.starts_ns(tick_of_row) + rows.gather(states, "fireTimeNs", np.int64)[kept]
    rings = rows.rank_rings(lines, elevations, kept)
    windows_m = np.array(config.windows_m())
    return ScheduleTable(
        azimuths_rad=heads_rad - np.radians(azimuths)[kept],
        elevations_rad=np.radians(elevations)[kept],
        times_ns=np.zeros_like(times_ns) if config.timing().instant else times_ns,
        channels=channels[kept],
        patterns=rows.pattern_ranks(sizes)[kept],
        rings=rings,
        columns=rows.count_columns(rings, scans),
        scans=scans,
        dwell_scans=dwell_scans,
        origins_m=_origins(states, kept, heads_rad),
        windows_m=windows_m[rows.gather(states, "rangeId", np.int64)[kept]] if len(windows_m) > 1 else None,
        start_distance_m=config.rangeOffsetM,
        range_noise_m=config.rangeAccuracyM,
    )


def _states(config: "CoreLidarConfig") -> list["EmitterState"]:
    return [config.emitterState[name] for name in sorted(config.emitterState)]


def _ticks(config: "CoreLidarConfig") -> Ticks:
    if config.scanType == "SOLID_STATE":
        return Ticks.single()
    count, step = ticks_in_turn(config.rotPatternFiringResDeg)
    step_ns = float(NS_PER_S / config.timing().rate) * step / 360
    return Ticks(count, -config.startAzimuthOffsetDeg, -step if config.rotationDirection == "CW" else step, step_ns)


def _in_window(config: "CoreLidarConfig", clockwise_deg: NDArray[np.float64]) -> NDArray[np.bool_]:
    start, end = config.validStartAzimuthDeg, config.validEndAzimuthDeg
    span = end - start if end >= start else (end - start) % 360
    inside = (clockwise_deg - start + _WINDOW_TOLERANCE_DEG) % 360 <= span + 2 * _WINDOW_TOLERANCE_DEG
    if not inside.any():
        raise ConfigError(f"no emitter fires between validStartAzimuthDeg {start:g} and validEndAzimuthDeg {end:g}")
    return inside


def _origins(
    states: list["EmitterState"], kept: rows.Indices, heads_rad: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    lefts, ups = rows.gather(states, "horOffsetM"), rows.gather(states, "vertOffsetM")
    if not lefts.any() and not ups.any():
        return None
    return np.stack([-lefts[kept] * np.sin(heads_rad), lefts[kept] * np.cos(heads_rad), ups[kept]], -1)
