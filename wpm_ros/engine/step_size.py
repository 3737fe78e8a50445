"""Refusing a step whose frames could not fit in memory, as when nanoseconds are given for seconds."""

import os
from fractions import Fraction

from wpm_ros.bodies.driven_base import TICK_NS, DrivenBase
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.sensor import Sensor

_OBJECT_BYTES = 500
"""Somewhat less than the Python objects of a capture, or of a base's tick, take."""
_ALWAYS_FITS_S = 0.1
"""A step this short is no mistake of units, and checking it would be a good part of its cost."""
_MEASURED_FROM = 1000
"""From this many captures on, a frame is traced to learn its size."""


def check_step_size(engine: Engine, seconds: Fraction) -> None:
    """Raises ValueError if a step of this length would need more memory than the machine has."""
    if float(seconds) <= _ALWAYS_FITS_S:
        return
    bases = sum(isinstance(source, DrivenBase) for source in engine.sources)
    needed_bytes = bases * int(seconds * NS_PER_S // TICK_NS) * _OBJECT_BYTES
    needed_bytes += sum(_frame_bytes(sensor, seconds) for sensor in engine.sensors.values())
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed_bytes > memory_bytes:
        raise ValueError(
            f"a step of {float(seconds):g} s needs {needed_bytes / 1e9:,.0f} GB, and this machine has "
            f"{memory_bytes / 1e9:,.0f} GB; step takes seconds, not nanoseconds, and a long run needs several steps"
        )


def _frame_bytes(sensor: Sensor, seconds: Fraction) -> int:
    """At least how much all the sensor's frames in the step take."""
    timing = sensor.timing
    count = int(seconds * timing.rate)
    if timing.limit >= 0:
        count = min(count, timing.limit)
    frame = sensor.rehearse(sensor.model) if sensor.model and count >= _MEASURED_FROM else None
    return count * (_OBJECT_BYTES + (sum(frame[name].nbytes for name in frame.channels) if frame else 0))
