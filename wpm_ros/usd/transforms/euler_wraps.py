"""Finds the steps between Euler angle samples that only change how a rotation is written.

Exporters that convert a matrix on each frame keep every angle within one turn, so a steady yaw goes from 179 to -179
degrees. USD interpolates the numbers, which spins the prim backwards between those two frames.
"""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats

_LONGEST_FRAME_S = 0.11
_LONGEST_STEADY_STEP_S = 1.01
_SMALL_TURN_DEG = 45
_ROUNDING_DEG = 1e-3


def unwrapped_ends(times_ns: NDArray[np.int64], starts: Floats, ends: Floats, middle_axis: int | None) -> Floats:
    """Returns `ends`, with the same rotation written next to its start wherever a step wraps.

    `starts` and `ends` are the [steps, angles] degrees at the two ends of each step between `times_ns`.
    `middle_axis` is the column of the rotation that is applied second, where there are three.
    """
    spans_s = np.diff(times_ns)[:, None] / 1e9
    steps = ends - starts
    short_steps = _short_way(steps)
    is_long = np.abs(steps) > 180 + _ROUNDING_DEG
    is_small = np.abs(short_steps) <= _SMALL_TURN_DEG
    is_frame = spans_s <= _LONGEST_FRAME_S

    # An angle that ever leaves one turn was not wrapped by its exporter.
    may_wrap = is_long & (np.ptp(np.concatenate([starts, ends]), axis=0) <= 360 + _ROUNDING_DEG)
    rates = np.where(is_long, np.nan, steps / np.maximum(spans_s, 1e-9))
    expected = _of_neighbours(rates) * spans_s
    is_steady = (np.abs(short_steps - expected) <= np.abs(expected) / 2).any(0)
    # Keys a whole turn apart drive a rotor, unless the angle also takes ordinary steps or flickers across the seam.
    is_whole_turn = np.abs(short_steps) <= _ROUNDING_DEG
    flickers = (_of_neighbours(steps) * steps < 0).any(0) & (np.abs(starts + ends) <= _ROUNDING_DEG)
    is_rotor = is_whole_turn & np.isnan(expected).all(0) & ~flickers

    between_frames = is_frame & (is_small | is_steady) & ~is_rotor
    in_slow_log = (spans_s <= _LONGEST_STEADY_STEP_S) & is_small & is_steady
    unwrapped = np.where(may_wrap & (between_frames | in_slow_log), starts + short_steps, ends)
    if middle_axis is None:
        return unwrapped

    # As the middle angle passes 90 degrees, an exporter folds it back and adds half a turn to the other two.
    twins = ends + 180
    twins[:, middle_axis] = 180 - ends[:, middle_axis]
    twin_steps = _short_way(twins - starts)
    flips = is_frame & (np.abs(twin_steps) <= _SMALL_TURN_DEG).all(1, keepdims=True)
    return np.where(flips, starts + twin_steps, unwrapped)


def _short_way(steps_deg: Floats) -> Floats:
    return np.asarray(steps_deg - 360 * np.round(steps_deg / 360))


def _of_neighbours(values: Floats) -> Floats:
    """Returns the [2, steps, angles] values of the step before and the step after, with NaN where there is none."""
    padded = np.pad(values, ((1, 1), (0, 0)), constant_values=np.nan)
    return np.stack([padded[:-2], padded[2:]])
