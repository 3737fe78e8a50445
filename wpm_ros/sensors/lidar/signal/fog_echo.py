"""The echo that an even fog sends back to a lidar, after Rasshofer (2011) and Hahner (2021)."""

import math
from dataclasses import dataclass

import numpy as np

from wpm_ros.core.constants import SPEED_OF_LIGHT_MPS

_PULSE_SAMPLES = 128
_RANGE_SAMPLES = 512
_COARSE_STEP = 16


@dataclass(frozen=True)
class FogPeak:
    """A fog peak is the top of the fog's echo."""

    range_m: float
    """The range that the detector reports, which leaves out the delay of the pulse's own peak."""
    integral_s_per_m2: float
    """The pulse's shape integrated with the two-way loss, the overlap and the inverse square of the distance."""

    def reflectance(self, backscatter: float) -> float:
        """Returns the reflectance of a matte surface at this range that is as bright in clear air."""
        return math.pi * backscatter * SPEED_OF_LIGHT_MPS / 2 * self.integral_s_per_m2 * self.range_m**2


def fog_peak(extinction: float, pulse_s: float, overlap_m: tuple[float, ...]) -> FogPeak:
    """Finds the peak for a sine-squared pulse whose half-power width is `pulse_s`.

    The detector's view of the beam grows evenly from none to all between the two distances of `overlap_m`.
    """
    begins_m, full_m = overlap_m
    delay_m = SPEED_OF_LIGHT_MPS * pulse_s / 2
    # Beyond twice the distance at which the overlap begins, the air's echo only weakens.
    ranges_m = np.linspace(begins_m - delay_m, 2 * begins_m + delay_m, _RANGE_SAMPLES)
    phases = (np.arange(_PULSE_SAMPLES) + 0.5) / _PULSE_SAMPLES

    def peak_among(samples: range) -> tuple[int, float]:
        distances_m = (ranges_m[samples, None] + delay_m * (1 - 2 * phases)).clip(begins_m)
        overlaps = ((distances_m - begins_m) / (full_m - begins_m)).clip(0, 1)
        echoes = np.sin(np.pi * phases) ** 2 * np.exp(-2 * extinction * distances_m) * overlaps / distances_m**2
        integrals = echoes.mean(1) * 2 * pulse_s
        return samples[integrals.argmax()], float(integrals.max())

    # The echo has one peak, so a coarse search finds where to look closely.
    near, _ = peak_among(range(_COARSE_STEP // 2, _RANGE_SAMPLES, _COARSE_STEP))
    peak, integral = peak_among(range(_RANGE_SAMPLES)[max(near - _COARSE_STEP, 0) : near + _COARSE_STEP])
    return FogPeak(max(float(ranges_m[peak]), begins_m), integral)
