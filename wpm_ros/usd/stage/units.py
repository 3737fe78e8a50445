"""Converts from a stage's units and axes to metres with Z up."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pxr import Sdf, Usd, UsdGeom

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats


@dataclass(frozen=True)
class Units:
    """These are the unit of length and the up axis of a stage or a layer."""

    meters_per_unit: float
    up_axis: str

    def __post_init__(self) -> None:
        if not 1e-12 <= self.meters_per_unit <= 1e12:
            raise SceneError(f"metersPerUnit is {self.meters_per_unit}; it must be a positive length, such as 1")
        if self.up_axis not in ("Y", "Z"):
            raise SceneError(f'upAxis is "{self.up_axis}"; it must be "Y" or "Z"')

    @classmethod
    def of_stage(cls, stage: Usd.Stage) -> "Units":
        """Returns the stage's units, with USD's fallbacks for those that it does not state."""
        return cls(UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage).upper())

    def overridden_by(self, layer: Sdf.Layer) -> "Units":
        """Returns these units, with any that the layer states in their place."""
        root = layer.pseudoRoot
        return Units(
            root.GetInfo("metersPerUnit") if root.HasInfo("metersPerUnit") else self.meters_per_unit,
            root.GetInfo("upAxis").upper() if root.HasInfo("upAxis") else self.up_axis,
        )

    def matches(self, other: "Units") -> bool:
        """Says whether the two are the same, apart from rounding."""
        return self.up_axis == other.up_axis and math.isclose(self.meters_per_unit, other.meters_per_unit, rel_tol=1e-6)

    @cached_property
    def axes(self) -> Floats:
        """This is the [3, 3] rotation from the stage's axes to the world's."""
        return np.eye(3) if self.up_axis == "Z" else np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])

    @cached_property
    def to_world(self) -> Floats:
        """This is the [4, 4] transform from the stage's units and axes to the world's."""
        matrix = np.eye(4)
        matrix[:3, :3] = self.axes * self.meters_per_unit
        return matrix

    def conjugate(self, matrices: Floats) -> Floats:
        """Rewrites [..., 4, 4] transforms of the stage so that they act on metres with Z up."""
        converted = matrices.copy()
        if self.up_axis == "Y":
            # (x, y, z) becomes (x, -z, y): first in the rows, and then in the columns.
            converted[..., 1, :] = -matrices[..., 2, :]
            converted[..., 2, :] = matrices[..., 1, :]
            y_column = converted[..., 1].copy()
            converted[..., 1] = -converted[..., 2]
            converted[..., 2] = y_column
        converted[..., :3, 3] *= self.meters_per_unit
        converted[..., 3, :] = 0, 0, 0, 1
        return converted

    def __str__(self) -> str:
        return f"{self.meters_per_unit:g} m per unit, {self.up_axis} up"
