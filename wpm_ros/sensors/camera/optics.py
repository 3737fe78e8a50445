"""A Camera prim's optics as a pinhole with square pixels."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Len

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Float, FloatArray, String, attribute
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import PrimData

SENSOR_FROM_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
"""Takes a vector from the optical frame (x right, y down, z forward) to the sensor's (x forward, y left, z up)."""

_UNAUTHORED_CLIPPING_M = (0.01, 1e6)
"""USD's own near plane is one stage unit, which would hide whatever is within a metre of a robot."""
_FOCAL_LENGTHS_PX = (1e-3, 1e9)


class _Lens(Config):
    """The attributes of `UsdGeomCamera` that matter here, with its fallbacks."""

    usd_prefix = ""

    projection: String = attribute("perspective", "")
    focalLength: Float = attribute(50.0, "", gt=0)
    horizontalAperture: Float = attribute(20.955, "", gt=0)
    verticalAperture: Float = attribute(0.0, "")
    horizontalApertureOffset: Float = attribute(0.0, "")
    verticalApertureOffset: Float = attribute(0.0, "")
    clippingRange: Annotated[FloatArray, Len(2, 2)] = attribute((), "")


@dataclass(frozen=True)
class Pinhole:
    """The intrinsics of a camera, in pixels. Whole numbers lie at the pixels' centres, as in ROS and OpenCV."""

    width: int
    height: int
    focal_length: float
    center: tuple[float, float]
    clipping_m: tuple[float, float]
    """The nearest and the farthest depth that is seen."""

    @property
    def matrix(self) -> list[list[float]]:
        """The 3 x 3 camera matrix."""
        return [[self.focal_length, 0.0, self.center[0]], [0.0, self.focal_length, self.center[1]], [0.0, 0.0, 1.0]]

    def sample_directions(self) -> Floats:
        """Returns the unit directions, in the sensor's frame, of 8 x 8 points spread evenly over the image."""
        shares = (np.arange(8) + 0.5) / 8
        columns, rows = np.meshgrid(shares * self.width - 0.5, shares * self.height - 0.5)
        left, up = self.center[0] - columns.ravel(), self.center[1] - rows.ravel()
        sights = np.column_stack([np.full(len(left), self.focal_length), left, up])
        directions: Floats = sights / np.linalg.norm(sights, axis=1, keepdims=True)
        return directions


def read_pinhole(
    prim: PrimData, meters_per_unit: float, size: tuple[int, int], fov_deg: float, warnings: list[str]
) -> Pinhole:
    """Reads the optics of a Camera prim for an image of `size` columns and rows.

    A positive `fov_deg` replaces the focal length. Raises ConfigError for optics that cannot be traced.
    """
    names = _Lens.model_fields.keys() - Config.model_fields.keys()
    lens = _Lens.from_flat({name: value for name, value in prim.attributes.items() if name in names})
    if lens.projection != "perspective":
        raise ConfigError(f"projection: only perspective cameras are traced, not {lens.projection!r}")
    if lens.clippingRange and not 0 <= lens.clippingRange[0] < lens.clippingRange[1]:
        raise ConfigError(f"clippingRange: should be a near and a greater far distance, not {lens.clippingRange}")
    near, far = [limit * meters_per_unit for limit in lens.clippingRange] or _UNAUTHORED_CLIPPING_M

    width, height = size
    scale = width / lens.horizontalAperture
    focal_length = width / 2 / math.tan(math.radians(fov_deg) / 2) if fov_deg > 1e-9 else lens.focalLength * scale
    center = (
        (width - 1) / 2 - lens.horizontalApertureOffset * scale,
        (height - 1) / 2 + lens.verticalApertureOffset * scale,
    )
    if not _FOCAL_LENGTHS_PX[0] <= focal_length <= _FOCAL_LENGTHS_PX[1] or max(map(abs, center)) > _FOCAL_LENGTHS_PX[1]:
        raise ConfigError(f"the optics are absurd: a focal length of {focal_length:.3g} px, centred on {center}")
    if lens.verticalAperture and abs(lens.verticalAperture * scale - height) > 1 + 0.01 * height:
        warnings.append(f"verticalAperture has no effect: pixels are square, so it is taken as {height / scale:.4g}")
    return Pinhole(width, height, focal_length, center, (near, min(far, 1e9)))
