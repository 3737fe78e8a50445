"""The settings that make a base solid."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
import yaml
from pydantic import BeforeValidator, model_validator

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Bool, Double, FloatArray, attribute

_SMALLEST_M = 0.02
_LARGEST_M = 50.0


def _flat_corners(value: Any) -> Any:
    """Takes corners as pairs too, and as the text in which Nav2's parameter files hold them."""
    try:
        corners = yaml.safe_load(value) if isinstance(value, str) else value
    except yaml.YAMLError:
        return value
    if isinstance(corners, list | tuple) and corners and all(isinstance(item, list | tuple) for item in corners):
        if any(len(corner) != 2 for corner in corners):
            raise ValueError("should have an x and a y for each corner")
        return [number for corner in corners for number in corner]
    return corners


class SolidConfig(Config):
    """The shape and the mass with which a base collides."""

    usd_prefix: ClassVar[str] = "wpm:body:"

    radius: Double = attribute(0.0, "With `height`, makes a base a solid cylinder.", unit="m", ge=0, le=_LARGEST_M)
    footprint: Annotated[FloatArray, BeforeValidator(_flat_corners)] = attribute(
        (), "With `height`, makes a base solid: the x and y of each corner. Its convex hull is used.", unit="m"
    )
    height: Double = attribute(
        0.0, "How far a solid base reaches above its origin, which is on the ground.", unit="m", ge=0, le=_LARGEST_M
    )
    solid: Bool = attribute(False, "Makes a base with no `height` solid, by the shapes at and below its prim.")
    ground_clearance: Double = attribute(0.02, "A solid base rolls over what is lower.", unit="m", ge=0.005, le=10)
    mass: Double = attribute(0.0, "A solid base's. 0 takes its links', or else 20 kg.", unit="kg", ge=0, le=1e6)

    @model_validator(mode="after")
    def _whole_shape(self) -> Self:
        if self.radius and self.footprint:
            raise ValueError("radius and footprint each give the base its outline; keep one")
        if bool(self.radius or self.footprint) != bool(self.height):
            raise ValueError("a solid base needs both a height and a radius or a footprint")
        if self.height and min(self.height, self.radius or _SMALLEST_M) < _SMALLEST_M:
            raise ValueError(f"a base's radius and height should be at least {_SMALLEST_M} m")
        if self.footprint and not _is_polygon(self.footprint):
            raise ValueError(f"footprint should be 3 or more corners around an area, within {_LARGEST_M:g} m")
        return self


def _is_polygon(footprint: tuple[float, ...]) -> bool:
    if len(footprint) < 6 or len(footprint) % 2 or max(map(abs, footprint)) > _LARGEST_M:
        return False
    corners = np.reshape(footprint, (-1, 2))
    return bool(np.linalg.matrix_rank(corners - corners.mean(0), tol=_SMALLEST_M / 2) == 2)
