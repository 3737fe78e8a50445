"""Anti-aliasing: where a pixel's rays go, and the mean of the images that they give."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.srgb import linear_from_srgb, srgb_from_linear

_LATTICES = {"none": (1, 1), "low": (5, 2), "high": (13, 5)}
"""The number of points and the generator of a Fibonacci lattice, in which no two points share a row or a column."""
_LINEAR = linear_from_srgb(np.arange(256) / 255).astype(np.float32)


def sample_offsets(level: str) -> list[tuple[float, float]]:
    """Returns points spread evenly and symmetrically over a pixel, in pixels from its middle, which comes last."""
    count, generator = _LATTICES[level]
    steps = np.arange(1, count + 1)[:, None] * (1, generator)
    return [(across, down) for across, down in ((steps / count + 0.5) % 1 - 0.5).tolist()]


def mean_image(images: list[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Returns the mean of sRGB images, taken in linear light as a sensor would."""
    if len(images) == 1:
        return images[0]
    total = _LINEAR[images[0]]
    for image in images[1:]:
        total += _LINEAR[image]
    return np.rint(255 * srgb_from_linear(total / len(images))).astype(np.uint8)
