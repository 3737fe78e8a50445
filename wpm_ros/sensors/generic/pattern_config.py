"""The generic model's stored patterns, as the flat family arrays of its schema.

Each group checks its own arrays, and the config checks what joins the groups.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from wpm_ros.attributes.config import Group
from wpm_ros.attributes.fields import Float3Array, Float4Array, FloatArray, UIntArray, attribute

Number = TypeVar("Number", int, float)

MAX_GROUP_SIZE = 255
MAX_BLOOM = 7
MAX_OFFSET_M = 1e6
_UNIT_TOLERANCE = 1e-3


class Arrays(Group):
    """A group of array attributes, with the checks that such groups share."""

    def require_length(self, name: str, count: int, each: str, *, width: int = 1, optional: bool = False) -> None:
        """Requires `count` entries of `width` numbers, one for `each`; or none at all if `optional`."""
        length = len(getattr(self, name))
        if length != count * width and not (optional and length == 0):
            entry = f"entry of {width} numbers" if width > 1 else "entry"
            verb = "be empty or have" if optional else "have"
            raise ValueError(f"{name} should {verb} one {entry} for each {each} ({count}), not {length / width:g}")

    def require_range(self, name: str, lowest: float, highest: float | None = None) -> None:
        """Requires every entry of an array to lie from `lowest` to `highest`."""
        values = np.array(getattr(self, name))
        rule = f"at least {lowest:g}" if highest is None else f"from {lowest:g} to {highest:g}"
        refuse_any(name, (values < lowest) | (values > (np.inf if highest is None else highest)), values, rule)

    def require_poses(self, count: int, each: str) -> None:
        """Requires `count` plausible positions and unit quaternions, one for `each`."""
        self.require_length("positions", count, each, width=3)
        self.require_length("orientations", count, each, width=4)
        values = dict(self)
        reach = np.abs(np.reshape(values["positions"], (-1, 3))).max(axis=1)
        refuse_any("positions", reach > MAX_OFFSET_M, reach, f"within {MAX_OFFSET_M:g} m")
        lengths = np.linalg.norm(np.reshape(values["orientations"], (-1, 4)), axis=1)
        refuse_any("orientations", np.abs(lengths - 1) > _UNIT_TOLERANCE, lengths, "a quaternion of length 1")


def refuse_any(name: str, is_wrong: ArrayLike, values: ArrayLike, rule: str) -> None:
    """Raises ValueError for the first entry of the array `name` that is wrong, and states the rule."""
    if len(wrong := np.flatnonzero(is_wrong)):
        raise ValueError(f"{name}[{wrong[0]}] should be {rule}, not {np.asarray(values)[wrong[0]]:.10g}")


class FreePatterns(Arrays):
    """The listed poses of all the Free patterns of one role, packed one pattern after another."""

    numElementsPerPattern: UIntArray = attribute((), "How many of the packed elements each Free pattern takes.")
    positions: Float3Array = attribute((), "Position of each packed element.", unit="m")
    orientations: Float4Array = attribute((), "Unit xyzw quaternion of each packed element; +X is forward.")

    @property
    def count(self) -> int:
        """The number of patterns stored."""
        return len(self.numElementsPerPattern)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_range("numElementsPerPattern", 1)
        self.require_poses(sum(self.numElementsPerPattern), "element that numElementsPerPattern counts")
        return self


class TimedFreePatterns(FreePatterns):
    """The Free patterns of a role that fires, with a firing offset for each element."""

    timeOffsetsNs: UIntArray = attribute((), "Firing offset of each packed element. Empty is zero.", unit="ns")

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        self.require_length("timeOffsetsNs", sum(self.numElementsPerPattern), "packed element", optional=True)
        return self


class GridPatterns(Arrays):
    """The grids of one role, with an entry in each array for each grid."""

    modes: tuple[Literal["SPHERICAL", "PLANAR", "CYLINDRICAL"], ...] = attribute(
        (), "Each grid's rows and columns: elevation and azimuth, Z and Y, or height and azimuth."
    )
    numRows: UIntArray = attribute((), "Rows of each grid.")
    numCols: UIntArray = attribute((), "Columns of each grid.")
    startRowUnits: FloatArray = attribute((), "First row: degrees if SPHERICAL, otherwise metres.")
    endRowUnits: FloatArray = attribute((), "Last row: degrees if SPHERICAL, otherwise metres.")
    startColUnits: FloatArray = attribute((), "First column: metres if PLANAR, otherwise degrees.")
    endColUnits: FloatArray = attribute((), "Last column, which a full circle leaves out. Units as the first.")
    layouts: tuple[Literal["rowMajor", "columnMajor"], ...] = attribute(
        (), "Order of each grid's elements and of their firing: `rowMajor` varies the column fastest."
    )
    positions: Float3Array = attribute((), "Origin of each grid.", unit="m")
    orientations: Float4Array = attribute((), "Unit xyzw quaternion that turns each grid.")

    @property
    def count(self) -> int:
        """The number of grids stored."""
        return len(self.modes)

    @model_validator(mode="after")
    def _check(self) -> Self:
        bounds = ("startRowUnits", "endRowUnits", "startColUnits", "endColUnits")
        for name in ("numRows", "numCols", *bounds, "layouts"):
            self.require_length(name, self.count, "grid in modes")
        self.require_poses(self.count, "grid in modes")
        self.require_range("numRows", 1)
        self.require_range("numCols", 1)
        for name in bounds:
            self.require_range(name, -MAX_OFFSET_M, MAX_OFFSET_M)
        return self


class TimedGridPatterns(GridPatterns):
    """The grids of a role that fires, with the span of time over which each one fires."""

    startTimeOffsetsNs: UIntArray = attribute((), "When each grid's first element fires. Empty is zero.", unit="ns")
    endTimeOffsetsNs: UIntArray = attribute((), "When each grid's last element fires. Empty is zero.", unit="ns")

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        self.require_length("startTimeOffsetsNs", self.count, "grid in modes", optional=True)
        self.require_length("endTimeOffsetsNs", self.count, "grid in modes", optional=True)
        starts, ends = (times or (0,) * self.count for times in (self.startTimeOffsetsNs, self.endTimeOffsetsNs))
        refuse_any("endTimeOffsetsNs", np.less(ends, starts), ends, "no earlier than its startTimeOffsetsNs")
        return self


class GaussianPatterns(Arrays):
    """The Gaussian ray bundles, with an entry in each array for each bundle."""

    numElements: UIntArray = attribute((), "Rays in each Gaussian bundle.")
    positions: Float3Array = attribute((), "Origin of each bundle, relative to its transmitter.", unit="m")
    orientations: Float4Array = attribute((), "Unit xyzw quaternion that turns each bundle.")
    seeds: UIntArray = attribute((), "Chooses each bundle's samples, which never change with time. Empty is zero.")
    stdDevsHorizontal: FloatArray = attribute((), "Each bundle's spread in azimuth. Empty is zero.", unit="deg")
    stdDevsVertical: FloatArray = attribute((), "Each bundle's spread in elevation. Empty is zero.", unit="deg")
    globalTimeOffsetsNs: UIntArray = attribute(
        (), "When each whole bundle fires, after its transmitter's offset. Empty is zero.", unit="ns"
    )

    @property
    def count(self) -> int:
        """The number of bundles stored."""
        return len(self.numElements)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_range("numElements", 1)
        self.require_poses(self.count, "bundle in numElements")
        for name in ("seeds", "stdDevsHorizontal", "stdDevsVertical", "globalTimeOffsetsNs"):
            self.require_length(name, self.count, "bundle in numElements", optional=True)
        self.require_range("stdDevsHorizontal", 0)
        self.require_range("stdDevsVertical", 0)
        return self


class FreeFamily(Group):
    """The Free patterns of each role."""

    tx: TimedFreePatterns = TimedFreePatterns()
    rx: FreePatterns = FreePatterns()
    ray: TimedFreePatterns = TimedFreePatterns()


class GridFamily(Group):
    """The grids of each role."""

    tx: TimedGridPatterns = TimedGridPatterns()
    rx: GridPatterns = GridPatterns()
    ray: TimedGridPatterns = TimedGridPatterns()


class GaussianFamily(Group):
    """The Gaussian patterns, which only rays can have."""

    ray: GaussianPatterns = GaussianPatterns()


class Transmitters(Arrays):
    """The stored transmitter patterns, each with its ray pattern and its mapping to receivers."""

    api_schema: ClassVar[str] = "OmniSensorGenericWpmTxAPI"

    patternTypes: tuple[Literal["free", "grid"], ...] = attribute((), "Family of each stored transmitter pattern.")
    rayPatternIndices: UIntArray = attribute((), "The ray pattern that each transmitter pattern emits.")
    mappingModes: tuple[Literal["nton", "1to1", "map"], ...] = attribute(
        (), "Which receivers each transmitter pattern reaches: all, the one of equal index, or a listed group."
    )
    mappingBloomFactors: UIntArray = attribute(
        (), "Radius, 0 to 7 grid cells, of the receivers that `1to1` adds. Other modes ignore it. Empty is zero."
    )
    mappingTargetRxGroups: UIntArray = attribute(
        (), "The group, within the active page, of each transmitter pattern. Only `map` uses it."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        count, each = len(self.patternTypes), "pattern in patternTypes"
        self.require_length("rayPatternIndices", count, each)
        self.require_length("mappingModes", count, each)
        self.require_length("mappingBloomFactors", count, each, optional=True)
        self.require_length("mappingTargetRxGroups", count, each, optional="map" not in self.mappingModes)
        self.require_range("mappingBloomFactors", 0, MAX_BLOOM)
        return self

    def bloom(self, pattern: int) -> int:
        """Returns the radius in cells of the receivers that a pattern's mapping adds."""
        return entry_or_zero(self.mappingBloomFactors, pattern) if self.mappingModes[pattern] == "1to1" else 0


class Receivers(Group):
    """The stored receiver patterns."""

    api_schema: ClassVar[str] = "OmniSensorGenericWpmRxAPI"

    patternTypes: tuple[Literal["free", "grid"], ...] = attribute((), "Family of each stored receiver pattern.")


class Rays(Group):
    """The stored ray patterns."""

    api_schema: ClassVar[str] = "OmniSensorGenericWpmRayAPI"

    patternTypes: tuple[Literal["free", "grid", "gaussian"], ...] = attribute((), "Family of each stored ray pattern.")


class Mappings(Arrays):
    """The listed groups of receivers, packed page by page."""

    api_schema: ClassVar[str] = "OmniSensorGenericWpmTxRxMappingAPI"

    numRxGroupsPerPages: UIntArray = attribute((), "How many of the groups each page takes. Only `map` uses pages.")
    numRxPerGroups: UIntArray = attribute((), "How many of `rxIndices` each group takes, 1 to 255.")
    rxIndices: UIntArray = attribute((), "Packed elements of the active receiver pattern, in slot order.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_range("numRxGroupsPerPages", 1)
        self.require_range("numRxPerGroups", 1, MAX_GROUP_SIZE)
        self.require_length("numRxPerGroups", sum(self.numRxGroupsPerPages), "group that numRxGroupsPerPages counts")
        self.require_length("rxIndices", sum(self.numRxPerGroups), "slot that numRxPerGroups counts")
        return self

    def page(self, index: int) -> list[tuple[int, ...]]:
        """Returns the receivers of each of a page's groups."""
        groups = packed_slice(self.numRxGroupsPerPages, index)
        edges = np.cumsum([0, *self.numRxPerGroups]).tolist()
        return [self.rxIndices[edges[group] : edges[group + 1]] for group in range(groups.start, groups.stop)]


def packed_slice(counts: Sequence[int], index: int) -> slice:
    """Returns the part of a packed array that belongs to entry `index` of `counts`."""
    start = sum(counts[:index])
    return slice(start, start + counts[index])


def entry_or_zero(optional: Sequence[Number], index: int) -> Number | int:
    """Returns an entry of an array that may be left empty to mean all zeros."""
    return optional[index] if optional else 0
