"""The private table that every lidar profile compiles to, and that the kernels read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class ScheduleTable:
    """A schedule table lists every firing that is kept after subsampling, with one entry a row in each array.

    Rows are ordered by tick or pattern first, and then as they were authored.
    """

    azimuths_rad: NDArray[np.float64]
    """In sensor axes: positive to the left."""
    elevations_rad: NDArray[np.float64]
    times_ns: NDArray[np.int64]
    """From the start of the scan; below 2**31."""
    channels: NDArray[np.uint32]
    patterns: NDArray[np.uint8]
    rings: NDArray[np.uint16]
    """Rank of the row's channel by mean elevation, from 0 at the lowest."""
    columns: NDArray[np.int32]
    """Column in an organised cloud. No two rows of one scan share a ring and a column."""
    scans: tuple[slice, ...]
    """The rows that fire together: one sweep's if rotary, one pattern's if solid state. They take turns."""
    dwell_scans: int = 1
    """How many scans in a row fire the same entry of `scans`."""
    origins_m: NDArray[np.float64] | None = None
    """[rows, 3] emitter positions in sensor axes; None where all are at the origin."""
    windows_m: NDArray[np.float64] | None = None
    """[rows, 2] nearest and farthest range that is reported; None where `nearRangeM` and `farRangeM` apply."""
    start_distance_m: float = 0.0
    """Rays begin this far from their emitter, to clear a housing. Ranges still count from the emitter."""
    range_offset_m: float = 0.0
    """What the device adds to the distance from the emitter when it reports a range."""
    range_noise_m: float = 0.0
    """Standard deviation of Gaussian noise on each reported range."""

    @property
    def ring_count(self) -> int:
        """The number of rings."""
        return int(self.rings.max()) + 1

    @property
    def column_count(self) -> int:
        """The number of columns in an organised cloud."""
        return int(self.columns.max()) + 1

    def directions(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Returns the [rows, 3] unit vectors along which these rows fire, in sensor axes."""
        azimuths, elevations = self.azimuths_rad[rows], self.elevations_rad[rows]
        level = np.cos(elevations)
        return np.stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)], 1)
