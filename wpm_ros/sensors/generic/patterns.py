"""One stored pattern, and the poses and firing offsets that it generates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.noise import pattern_normals
from wpm_ros.core.rotations import Floats, aimed_quaternions, matrix_from_quaternion, unit_quaternions
from wpm_ros.sensors.generic.pattern_config import (
    FreePatterns,
    GaussianPatterns,
    GridPatterns,
    entry_or_zero,
    packed_slice,
)

Role = Literal["tx", "rx", "ray"]
Indices = NDArray[np.int64]

_FULL_CIRCLE_TOLERANCE_DEG = 1e-4


@dataclass(frozen=True, eq=False)
class Elements:
    """The poses and firing offsets of a pattern's transmitters, receivers or rays.

    Transmitters and receivers are in the sensor's frame, and rays are in their transmitter's.
    """

    positions: Floats
    """[elements, 3] metres."""
    orientations: Floats
    """[elements, 4] unit xyzw."""
    offsets_ns: Indices

    def poses(self) -> NDArray[np.float32]:
        """Returns [elements, 7] positions and orientations side by side."""
        return np.concatenate([self.positions, self.orientations], axis=1, dtype=np.float32)


class Pattern(ABC):
    """One stored pattern of transmitters, receivers or rays.

    It costs nothing until `elements` is called, so that one that is too large can be refused first.
    """

    index: int
    """Its place in the role's `patternTypes`."""
    count: int

    @abstractmethod
    def elements(self) -> Elements:
        """Generates the pose and the firing offset of each element."""

    def weights(self) -> Floats:
        """Returns each element's share of the transmitter's power, where the elements are rays."""
        return np.full(self.count, 1 / self.count)


class Free(Pattern):
    """A pattern whose poses are listed one by one."""

    def __init__(self, family: FreePatterns, row: int, index: int) -> None:
        self.index, self.count = index, family.numElementsPerPattern[row]
        self._family, self._row = family, row

    def elements(self) -> Elements:
        family, own = self._family, packed_slice(self._family.numElementsPerPattern, self._row)
        offsets_ns = getattr(family, "timeOffsetsNs", ())[own] or np.zeros(self.count)
        return Elements(
            np.reshape(family.positions, (-1, 3))[own],
            unit_quaternions(np.reshape(family.orientations, (-1, 4))[own]),
            np.array(offsets_ns, np.int64),
        )


class Grid(Pattern):
    """A pattern of evenly spaced rows and columns, on a sphere, a plane or a cylinder."""

    def __init__(self, family: GridPatterns, row: int, index: int) -> None:
        self.rows, self.columns = family.numRows[row], family.numCols[row]
        self.index, self.count = index, self.rows * self.columns
        self.is_column_major = family.layouts[row] == "columnMajor"
        self._family, self._row, self._mode = family, row, family.modes[row]
        span = abs(family.endColUnits[row] - family.startColUnits[row])
        self.wraps = self._mode != "PLANAR" and abs(span - 360) <= _FULL_CIRCLE_TOLERANCE_DEG

    def cells(self) -> tuple[Indices, Indices]:
        """Returns the row and the column of each element."""
        slow, fast = np.divmod(np.arange(self.count), self.rows if self.is_column_major else self.columns)
        return (fast, slow) if self.is_column_major else (slow, fast)

    def flat_index(self, rows: Indices, columns: Indices) -> Indices:
        """Returns the index of the element in each row and column."""
        return columns * self.rows + rows if self.is_column_major else rows * self.columns + columns

    def elements(self) -> Elements:
        up, left = self._coordinates()
        zero = np.zeros(self.count)
        y, z, azimuths, elevations = {
            "SPHERICAL": (zero, zero, left, up),
            "PLANAR": (left, up, zero, zero),
            "CYLINDRICAL": (zero, up, left, zero),
        }[self._mode]
        origin, orientation = _pose(self._family, self._row)
        start_ns = entry_or_zero(getattr(self._family, "startTimeOffsetsNs", ()), self._row)
        end_ns = entry_or_zero(getattr(self._family, "endTimeOffsetsNs", ()), self._row)
        return Elements(
            origin + np.stack([zero, y, z], -1) @ matrix_from_quaternion(orientation).T,
            aimed_quaternions(orientation, np.radians(azimuths), np.radians(elevations)),
            start_ns + (end_ns - start_ns) * np.arange(self.count) // max(self.count - 1, 1),
        )

    def weights(self) -> Floats:
        if self._mode != "SPHERICAL":
            return super().weights()
        solid_angles: Floats = np.abs(np.cos(np.radians(self._coordinates()[0])))
        return solid_angles / solid_angles.sum()

    def _coordinates(self) -> tuple[Floats, Floats]:
        family, row = self._family, self._row
        rows, columns = self.cells()
        row_values = np.linspace(family.startRowUnits[row], family.endRowUnits[row], self.rows)
        column_values = np.linspace(family.startColUnits[row], family.endColUnits[row], self.columns, not self.wraps)
        return row_values[rows], column_values[columns]


class Gaussian(Pattern):
    """A bundle of rays whose azimuths and elevations are normally distributed."""

    def __init__(self, family: GaussianPatterns, row: int, index: int) -> None:
        self.index, self.count = index, family.numElements[row]
        self._family, self._row = family, row

    def elements(self) -> Elements:
        family, row = self._family, self._row
        sigmas_deg = entry_or_zero(family.stdDevsHorizontal, row), entry_or_zero(family.stdDevsVertical, row)
        azimuths, elevations = pattern_normals(entry_or_zero(family.seeds, row), self.count, sigmas_deg)
        origin, orientation = _pose(family, row)
        return Elements(
            np.tile(origin, (self.count, 1)),
            aimed_quaternions(orientation, np.radians(azimuths), np.radians(elevations)),
            np.full(self.count, entry_or_zero(family.globalTimeOffsetsNs, row), np.int64),
        )


def _pose(family: GridPatterns | GaussianPatterns, row: int) -> tuple[Floats, Floats]:
    return np.array(family.positions[3 * row : 3 * row + 3]), unit_quaternions(
        family.orientations[4 * row : 4 * row + 4]
    )
