"""One stored pattern, and the poses and firing offsets that it generates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.rotations import Floats, matrix_from_quaternion
from wpm_ros.sensors.generic.pattern_config import FreePatterns, GaussianPatterns, GridPatterns, entry, share

if TYPE_CHECKING:
    from wpm_ros.sensors.generic.config import GenericConfig

Role = Literal["tx", "rx", "ray"]
Indices = NDArray[np.int64]

_FULL_CIRCLE_TOLERANCE_DEG = 1e-4


@dataclass(frozen=True, eq=False)
class Elements:
    """Transmitters or receivers in the sensor's frame, or rays in their transmitter's."""

    positions: Floats
    """[elements, 3] metres."""
    orientations: Floats
    """[elements, 4] unit xyzw."""
    offsets_ns: Indices

    def poses(self) -> NDArray[np.float32]:
        """[elements, 7] position and orientation."""
        return np.concatenate([self.positions, self.orientations], axis=1, dtype=np.float32)


class Pattern(ABC):
    """Costs nothing until `elements` is called, so that its size can be refused first."""

    index: int
    """Its place in the role's `patternTypes`."""
    count: int

    @abstractmethod
    def elements(self) -> Elements: ...

    def weights(self) -> Floats:
        """As rays, each element's share of the transmitter's power."""
        return np.full(self.count, 1 / self.count)


class Free(Pattern):
    def __init__(self, family: FreePatterns, row: int, index: int) -> None:
        self.index, self.count = index, family.numElementsPerPattern[row]
        self._family, self._row = family, row

    def elements(self) -> Elements:
        family, own = self._family, share(self._family.numElementsPerPattern, self._row)
        offsets_ns = getattr(family, "timeOffsetsNs", ())[own] or np.zeros(self.count)
        return Elements(
            np.reshape(family.positions, (-1, 3))[own],
            _unit(np.reshape(family.orientations, (-1, 4))[own]),
            np.array(offsets_ns, np.int64),
        )


class Grid(Pattern):
    def __init__(self, family: GridPatterns, row: int, index: int) -> None:
        self.rows, self.columns = family.numRows[row], family.numCols[row]
        self.index, self.count = index, self.rows * self.columns
        self.is_column_major = family.layouts[row] == "columnMajor"
        self._family, self._row, self._mode = family, row, family.modes[row]
        span = abs(family.endColUnits[row] - family.startColUnits[row])
        self.wraps = self._mode != "PLANAR" and abs(span - 360) <= _FULL_CIRCLE_TOLERANCE_DEG

    def cells(self) -> tuple[Indices, Indices]:
        """The row and the column of each element."""
        slow, fast = np.divmod(np.arange(self.count), self.rows if self.is_column_major else self.columns)
        return (fast, slow) if self.is_column_major else (slow, fast)

    def flat_index(self, rows: Indices, columns: Indices) -> Indices:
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
        start_ns = entry(getattr(self._family, "startTimeOffsetsNs", ()), self._row)
        end_ns = entry(getattr(self._family, "endTimeOffsetsNs", ()), self._row)
        return Elements(
            origin + np.stack([zero, y, z], -1) @ matrix_from_quaternion(orientation).T,
            _aimed(orientation, azimuths, elevations),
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
    def __init__(self, family: GaussianPatterns, row: int, index: int) -> None:
        self.index, self.count = index, family.numElements[row]
        self._family, self._row = family, row

    def elements(self) -> Elements:
        family, row = self._family, self._row
        # NumPy keeps a bit generator's raw stream the same from release to release, but not its distributions.
        bits = np.random.Philox(key=entry(family.seeds, row)).random_raw((self.count, 2))
        uniform = ((bits >> np.uint64(12)) + 0.5) / 2.0**52
        radii, angles = np.sqrt(-2 * np.log(uniform[:, 0])), 2 * np.pi * uniform[:, 1]
        azimuths = entry(family.stdDevsHorizontal, row) * radii * np.cos(angles)
        elevations = entry(family.stdDevsVertical, row) * radii * np.sin(angles)
        origin, orientation = _pose(family, row)
        return Elements(
            np.tile(origin, (self.count, 1)),
            _aimed(orientation, azimuths, elevations),
            np.full(self.count, entry(family.globalTimeOffsetsNs, row), np.int64),
        )


def select(config: "GenericConfig", role: Role, index: int) -> Pattern:
    """Each mention of a family in `patternTypes` takes that family's next row."""
    types = getattr(config, role).patternTypes
    row = types[:index].count(types[index])
    if types[index] == "free":
        return Free(getattr(config.freePatterns, role), row, index)
    if types[index] == "grid":
        return Grid(getattr(config.gridPatterns, role), row, index)
    return Gaussian(config.gaussianPatterns.ray, row, index)


def _unit(quaternions: ArrayLike) -> Floats:
    return np.asarray(quaternions) / np.linalg.norm(np.asarray(quaternions), axis=-1, keepdims=True)


def _pose(family: GridPatterns | GaussianPatterns, row: int) -> tuple[Floats, Floats]:
    return np.array(family.positions[3 * row : 3 * row + 3]), _unit(family.orientations[4 * row : 4 * row + 4])


def _aimed(orientation: Floats, azimuths_deg: Floats, elevations_deg: Floats) -> Floats:
    """The quaternions of `orientation` x Rz(azimuth) x Ry(-elevation)."""
    yaw, pitch = np.radians(azimuths_deg) / 2, np.radians(-elevations_deg) / 2
    (sy, sp), (cy, cp) = np.sin([yaw, pitch]), np.cos([yaw, pitch])
    x, y, z, w = orientation
    product = np.array([[w, z, -y, -x], [-z, w, x, -y], [y, -x, w, -z], [x, y, z, w]])
    return np.stack([-sy * sp, cy * sp, sy * cp, cy * cp], -1) @ product
