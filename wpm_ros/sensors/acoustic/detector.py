"""From envelopes to ranges, as the comparator of an ultrasonic front end does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.sensors.acoustic.arrays import SignalWayArrays


@dataclass(frozen=True, kw_only=True)
class RangeDetector:
    """Finds the first sample past the blanking range that exceeds a range-dependent threshold.

    The fields are the sensor's settings of the same names, and have their defaults.
    """

    blanking_m: float = 0.15
    """Samples nearer than this are ignored."""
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
        """Returns the [mounts, channels] one-way ranges in metres, which are infinite where nothing is detected.

        A range is the middle of the first sample that exceeds the threshold.
        """
        middles = ways.ranges_m + ways.range_step_m / 2
        return np.where(ways.amplitudes > self.threshold(middles), middles, np.inf).min(axis=-1)
