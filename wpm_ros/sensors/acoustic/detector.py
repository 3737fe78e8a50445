"""From envelopes to ranges, as the comparator of an ultrasonic front end does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.sensors.acoustic.arrays import DEAD_ZONE_M, SignalWayArrays


@dataclass(frozen=True, kw_only=True)
class RangeDetector:
    """Finds the first sample past the blanking range that exceeds a range-dependent threshold.

    The fields are the sensor's settings of the same names, and have their defaults.
    """

    blanking_m: float = DEAD_ZONE_M
    """The nearest range that is measured. A nearer obstacle is reported as too close."""
    threshold_ranges_m: Sequence[float] = (0.2, 0.3, 0.5, 0.7, 1.0, 1.4, 3.0, 5.6)
    """Increasing one-way ranges."""
    threshold_levels: Sequence[float] = (6000.0, 2200.0, 600.0, 200.0, 60.0, 30.0, 25.0, 10.0)
    """The threshold at each of them. Straight lines join these points, and the ends are held."""

    def __post_init__(self) -> None:
        ranges, levels = self.threshold_ranges_m, self.threshold_levels
        for field in fields(self):
            values = np.asarray(getattr(self, field.name), np.float64)
            if not (np.isfinite(values) & (values >= 0)).all():
                raise ValueError(f"{field.name}: should be finite and not negative")
        if not 0 < len(ranges) == len(levels):
            raise ValueError(
                "threshold_ranges_m and threshold_levels: should have the same length, of at least 1, "
                f"not {len(ranges)} and {len(levels)}"
            )
        if (np.diff(ranges) <= 0).any():
            raise ValueError("threshold_ranges_m: should increase")

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Builds the detector behind a sensor's Range topics, from what `Simulation.config` returns."""
        return cls(**{field.name: config[field.name] for field in fields(cls)})

    def threshold(self, ranges_m: ArrayLike) -> NDArray[np.float64]:
        """Returns the level that an echo has to exceed at each one-way range: infinite within the blanking range."""
        ranges = np.asarray(ranges_m, np.float64)
        return np.where(
            ranges < self.blanking_m, np.inf, np.interp(ranges, self.threshold_ranges_m, self.threshold_levels)
        )

    def detect(self, ways: SignalWayArrays) -> NDArray[np.float64]:
        """Returns the [mounts, channels] one-way ranges in metres, each to the middle of the first such sample.

        As in REP 117, a range is +inf where nothing is detected, and -inf where an obstacle is too close to measure.
        """
        middles = ways.ranges_m + ways.range_step_m / 2
        levels = np.interp(middles, self.threshold_ranges_m, self.threshold_levels)
        # An echo from the dead zone may be the floor's or the robot's own, so only the sensor's flag counts there.
        is_echo = (ways.amplitudes > levels) & (middles >= min(self.blanking_m, DEAD_ZONE_M))
        ranges = np.where(is_echo, middles, np.inf).min(axis=-1)
        too_close = ranges < self.blanking_m
        if ways.too_close is not None:
            too_close |= ways.too_close & (ranges >= DEAD_ZONE_M)
        return np.where(too_close, -np.inf, ranges)
