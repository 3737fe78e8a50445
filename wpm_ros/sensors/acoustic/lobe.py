"""The rays that sample a mount's lobe, and the directivity that weights them."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

DIRECTIVITY_STEPS = 1024
_BAND_ROWS = 4
_GOLDEN_STEP, _SILVER_STEP = (5**0.5 - 1) / 2, 2**0.5 - 1


class Directivity:
    """The power pattern of a mount, sampled evenly in sqrt(1 - cos(angle)), which a kernel finds without an arccos."""

    def __init__(self, coefficients: Sequence[float]) -> None:
        self._steps = np.linspace(0, 1, DIRECTIVITY_STEPS + 1)
        pattern = np.maximum(polyval(np.arccos(1 - self._steps**2), coefficients), 0)
        self.peak = float(pattern.max())
        self.table = (pattern / (self.peak or 1)).astype(np.float32)
        """The pattern relative to `peak`, from the axis to 90 degrees off it."""

    def relative(self, cosines: NDArray[np.float64]) -> NDArray[np.float64]:
        """Returns the pattern relative to `peak` at these cosines off the axis. It is zero from 90 degrees on."""
        return np.where(cosines > 0, np.interp(np.sqrt(1 - cosines), self._steps, self.table), 0)

    def half_power_width_rad(self) -> float:
        """Returns the full width of the cone outside which the pattern stays under half its peak."""
        return 2 * float(np.arccos(1 - self._steps[self.table >= 0.5].max(initial=0) ** 2))


def lobe_rays(shape: tuple[int, int], spans_deg: tuple[float, float], directivity: Directivity) -> NDArray[np.float32]:
    """Returns [rays, 4] unit directions in the mount's frame, and the share of the pulse that each carries.

    Before the directivity the shares add up to one, so that echoes settle as the rays get denser. Rays that would
    carry nothing are left out. The order winds through bands of four rows, so any 16 in a row are neighbours.
    """
    (columns, rows), (width, height) = shape, np.radians(spans_deg)
    # Each ray is shifted within its cell. On a square grid a thin post would fall between two whole columns.
    row_shifts, column_shifts = _shifts(rows, _GOLDEN_STEP), _shifts(columns, _SILVER_STEP)
    bands, solid_angle = [], 0.0
    # Two bands at a time, there and back, keep the temporaries small.
    for first_row in range(0, rows, 2 * _BAND_ROWS):
        row, column = _winding(first_row, min(first_row + 2 * _BAND_ROWS, rows), columns)
        azimuths = width * ((column + 0.5 + row_shifts[row]) / columns - 0.5)
        elevations = height * ((row + 0.5 + column_shifts[column]) / rows - 0.5)
        level = np.cos(elevations)
        forward = level * np.cos(azimuths)
        shares = level * directivity.relative(forward)
        rays = np.stack([forward, level * np.sin(azimuths), np.sin(elevations), shares], axis=-1, dtype=np.float32)
        bands.append(rays[shares > 0])
        solid_angle += level.sum()
    lobe = np.concatenate(bands)
    lobe[:, 3] /= solid_angle
    return lobe


def _shifts(count: int, step: float) -> NDArray[np.float64]:
    """Returns shifts of up to half a cell that any run of neighbours spreads evenly, and are odd about the middle."""
    turns = (np.arange(count) - (count - 1) / 2) * step
    return turns - np.rint(turns)


def _winding(first_row: int, end_row: int, columns: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns the rows and columns of one band from right to left, then of the next from left to right."""
    turn = min(first_row + _BAND_ROWS, end_row)
    there, back = np.mgrid[:columns, first_row:turn], np.mgrid[:columns, turn:end_row][:, ::-1]
    column, row = np.concatenate([there.reshape(2, -1), back.reshape(2, -1)], axis=1)
    return row, column
