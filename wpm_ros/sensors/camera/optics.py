"""A camera's optics: its lens, from whichever source states it, and the depths between which it sees."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Len

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Float, FloatArray, String, attribute
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import PrimData
from wpm_ros.sensors.camera.calibration import read_camera_info, read_omniverse_lens
from wpm_ros.sensors.camera.config import ImagerConfig
from wpm_ros.sensors.camera.lens import Lens

SENSOR_FROM_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])
"""Takes a vector from the optical frame (x right, y down, z forward) to the sensor's (x forward, y left, z up)."""

_UNAUTHORED_CLIPPING_M = (0.01, 1e6)
"""USD's own near plane is one stage unit, which would hide whatever is within a metre of a robot."""


class _PrimOptics(Config):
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
class Optics:
    """The optics of a camera are its lens and its clipping range."""

    lens: Lens
    clipping_m: tuple[float, float]
    """The nearest and the farthest depth that is seen. A fisheye measures them along each ray."""

    def sample_directions(self) -> Floats:
        """Returns the unit directions, in the sensor's frame, of up to 8 x 8 points spread evenly over the image."""
        shares = (np.arange(8) + 0.5) / 8
        columns, rows = np.meshgrid(shares * self.lens.width - 0.5, shares * self.lens.height - 0.5)
        sights = self.lens.sights(columns.ravel(), rows.ravel())
        sights[~sights.any(1)] = 0, 0, 1
        directions: Floats = sights @ SENSOR_FROM_OPTICAL.T
        return directions


def read_optics(
    prim: PrimData, meters_per_unit: float, config: ImagerConfig, size: tuple[int, int], warnings: list[str]
) -> Optics:
    """Reads the optics of a Camera prim for an image of `size` columns and rows.

    Raises ConfigError for optics that cannot be traced.
    """
    names = _PrimOptics.model_fields.keys() - Config.model_fields.keys()
    stated = _PrimOptics.from_flat({name: value for name, value in prim.attributes.items() if name in names})
    if stated.projection != "perspective":
        raise ConfigError(f"projection: only perspective cameras are traced, not {stated.projection!r}")
    if stated.clippingRange and not 0 <= stated.clippingRange[0] < stated.clippingRange[1]:
        raise ConfigError(f"clippingRange: should be a near and a greater far distance, not {stated.clippingRange}")
    near, far = [limit * meters_per_unit for limit in stated.clippingRange] or _UNAUTHORED_CLIPPING_M

    plain = _plain_lens(stated, size, config.horizontal_fov)
    lens = _calibrated_lens(prim, config, plain, warnings)
    if lens and config.horizontal_fov:
        warnings.append("horizontal_fov has no effect, since the lens is calibrated")
    square_aperture = plain.height * stated.horizontalAperture / plain.width
    stretch = abs(stated.verticalAperture / square_aperture - 1)
    if not lens and stated.verticalAperture and stretch > 1 / plain.height + 0.01:
        warnings.append(f"verticalAperture has no effect: pixels are square, so it is taken as {square_aperture:.4g}")
    lens = lens or plain
    if config.distortion or config.distortion_model != "plumb_bob":
        lens = replace(lens, model=config.distortion_model, coefficients=config.distortion)
    return Optics(lens, (near, min(far, 1e9)))


def _plain_lens(stated: _PrimOptics, size: tuple[int, int], fov_deg: float) -> Lens:
    """Returns the pinhole of USD's own attributes. A positive `fov_deg` replaces the focal length."""
    width, height = size
    scale = width / stated.horizontalAperture
    focal_length = width / 2 / math.tan(math.radians(fov_deg) / 2) if fov_deg > 1e-9 else stated.focalLength * scale
    center = (
        (width - 1) / 2 - stated.horizontalApertureOffset * scale,
        (height - 1) / 2 + stated.verticalApertureOffset * scale,
    )
    return Lens(width, height, (focal_length, focal_length), center)


def _calibrated_lens(prim: PrimData, config: ImagerConfig, plain: Lens, warnings: list[str]) -> Lens | None:
    """Returns the lens of the strongest calibration that is stated, if any is, at the image's size."""
    if config.intrinsics:
        fx, fy, cx, cy = config.intrinsics
        return replace(plain, focal_lengths=(fx, fy), center=(cx, cy))
    lens = read_camera_info(Path(config.calibration)) if config.calibration else None
    lens = lens or read_omniverse_lens(prim, plain, warnings)
    if lens is None:
        return None
    if abs(plain.height - lens.height * plain.width / lens.width) > 1:
        raise ConfigError(
            f"{config.calibration or 'the lens'} is calibrated for {lens.width} x {lens.height} pixels, "
            f"and the image's {plain.width} x {plain.height} has another shape; change width and height"
        )
    return lens.resized(plain.width, plain.height)
