"""Beer's law, for kernels."""

import math

import warp as wp

LN_2 = wp.constant(math.log(2))


@wp.func
def left_by(optical_depth: float) -> float:
    """Returns exp(-depth) for a depth from 0 up, to 1 part in 100,000. `wp.exp` costs a CPU double."""
    halvings = optical_depth * (1.0 / LN_2)
    if not halvings < 125.0:
        return 0.0
    whole = int(halvings + 0.5)
    rest = (float(whole) - halvings) * LN_2
    square = rest * rest
    series = 1.0 + rest + square * (0.5 + rest * (1.0 / 6.0) + square * (1.0 / 24.0 + rest * (1.0 / 120.0)))
    return series * wp.cast((127 - whole) << 23, wp.float32)
