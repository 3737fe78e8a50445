"""A calibrated lens, in OpenCV's pinhole or fisheye model, and the direction in which each of its pixels looks."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats

DistortionModel = Literal["plumb_bob", "rational_polynomial", "equidistant"]

_COEFFICIENT_COUNTS = {"plumb_bob": (5,), "rational_polynomial": (8, 12), "equidistant": (4,)}
_FOCAL_LENGTHS_PX = (1e-3, 1e9)
_LARGEST_COEFFICIENT = 1e9
_WIDEST_PINHOLE_RAD = math.radians(89.0)
_PROFILE_STEPS = 16384
_MOST_ITERATIONS = 30
_TOLERANCE_PX = 0.01


@dataclass(frozen=True)
class Lens:
    """A lens maps directions to the pixels of an image. Whole numbers lie at the pixels' centres, as in ROS and OpenCV.

    Raises ConfigError for values that no lens has.
    """

    width: int
    height: int
    focal_lengths: tuple[float, float]
    center: tuple[float, float]
    model: DistortionModel = "plumb_bob"
    coefficients: tuple[float, ...] = ()
    """In OpenCV's order: k1, k2, p1, p2, k3 to k6 and s1 to s4, or a fisheye's k1 to k4. Those left out are zero."""
    rectification: tuple[float, ...] = ()
    """The nine values of `CameraInfo.r`, if a calibration file gave them."""
    projection: tuple[float, ...] = ()
    """The twelve values of `CameraInfo.p`, if a calibration file gave them."""

    def __post_init__(self) -> None:
        shortest, longest = _FOCAL_LENGTHS_PX
        has_focus = all(shortest <= length <= longest for length in self.focal_lengths)
        if not (has_focus and all(abs(offset) <= longest for offset in self.center)):
            lengths = " and ".join(f"{length:.3g}" for length in dict.fromkeys(self.focal_lengths))
            raise ConfigError(f"the optics are absurd: a focal length of {lengths} px, centred on {self.center}")
        most = _COEFFICIENT_COUNTS[self.model][-1]
        if len(self.coefficients) > most:
            raise ConfigError(f"{self.model} has at most {most} distortion coefficients, not {len(self.coefficients)}")
        if not all(abs(value) <= _LARGEST_COEFFICIENT for value in self.coefficients):
            raise ConfigError(f"the distortion coefficients are absurd: {self.coefficients}")

    @property
    def is_fisheye(self) -> bool:
        return self.model == "equidistant"

    @property
    def is_ideal(self) -> bool:
        """Whether it is a pinhole with square pixels and no distortion."""
        return not self.is_fisheye and not any(self.coefficients) and self.focal_lengths[0] == self.focal_lengths[1]

    @property
    def matrix(self) -> list[list[float]]:
        """The 3 x 3 camera matrix."""
        (fx, fy), (cx, cy) = self.focal_lengths, self.center
        return [[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]]

    @property
    def distortion(self) -> list[float]:
        """The coefficients, as many as ROS expects of the model."""
        count = next(count for count in _COEFFICIENT_COUNTS[self.model] if count >= len(self.coefficients))
        return [*self.coefficients, *[0.0] * (count - len(self.coefficients))]

    def resized(self, width: int, height: int) -> "Lens":
        """Returns the same lens before a sensor of the same size with more or fewer pixels."""
        if (width, height) == (self.width, self.height):
            return self
        across, down = width / self.width, height / self.height
        scaling = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        (fx, _, cx), (_, fy, cy), _ = (scaling @ self.matrix).tolist()
        projection = tuple((scaling @ np.reshape(self.projection, (3, -1))).ravel().tolist()) if self.projection else ()
        return replace(self, width=width, height=height, focal_lengths=(fx, fy), center=(cx, cy), projection=projection)

    def sights(self, columns: Floats, rows: Floats) -> Floats:
        """Returns the unit directions, in the optical frame, that points of the image see.

        A direction is zero where none reaches the point, which is past the radius at which the model folds back.
        """
        (fx, fy), (cx, cy) = self.focal_lengths, self.center
        # A point of the image plane is one complex number, x + iy.
        distorted = (columns - cx) / fx + 1j * (rows - cy) / fy
        undistorted, is_reached = self._undistort(distorted)
        radii = np.abs(undistorted)
        angles = radii if self.is_fisheye else np.arctan(radii)
        sideways = undistorted * (np.sin(angles) / np.maximum(radii, 1e-300))
        sights: Floats = np.stack([sideways.real, sideways.imag, np.cos(angles)], -1) * is_reached[..., None]
        return sights

    def _undistort(self, distorted: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Inverts the radial distortion by its table, and the small remaining terms by iteration."""
        radii, distorted_radii = self._radial_profile()
        tolerance = _TOLERANCE_PX / max(self.focal_lengths)
        radial = distorted
        for _ in range(_MOST_ITERATIONS):
            lengths = np.abs(radial)
            undistorted = radial * (np.interp(lengths, distorted_radii, radii) / np.maximum(lengths, 1e-300))
            previous, radial = radial, distorted - self._decentring(undistorted)
            is_settled = np.abs(radial - previous) < tolerance
            is_inside = lengths <= distorted_radii[-1]
            if (is_settled | ~is_inside).all():
                break
        return undistorted, is_settled & is_inside

    def _radial_profile(self) -> tuple[Floats, Floats]:
        """Returns radii before and after the radial distortion, as far out as both increase. A fisheye's are angles."""
        if self.is_fisheye:
            radii = np.linspace(0, math.pi, _PROFILE_STEPS)
            distorted = radii * polyval(radii**2, [1, *self.distortion])
        else:
            k1, k2, _, _, k3, k4, k5, k6, *_ = (*self.coefficients, *[0.0] * 8)
            radii = np.tan(np.linspace(0, _WIDEST_PINHOLE_RAD, _PROFILE_STEPS))
            distorted = radii * polyval(radii**2, [1, k1, k2, k3]) / polyval(radii**2, [1, k4, k5, k6])
        count = 1 + int(np.argmin(np.append(np.diff(distorted) > 0, False)))
        return radii[:count], distorted[:count]

    def _decentring(self, points: NDArray[Any]) -> NDArray[Any] | float:
        """Returns what the tangential and the thin-prism terms add to undistorted points."""
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4, *_ = (*self.coefficients, *[0.0] * 12)
        if self.is_fisheye or not any((p1, p2, s1, s2, s3, s4)):
            return 0.0
        squared = points.real**2 + points.imag**2
        tangential = complex(p2, -p1) * points**2 + 2 * complex(p2, p1) * squared
        shift: NDArray[Any] = tangential + (complex(s1, s3) + complex(s2, s4) * squared) * squared
        return shift
