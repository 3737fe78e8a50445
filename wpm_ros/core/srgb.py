"""The sRGB transfer function, between linear light and encoded values, both from 0 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def srgb_from_linear(linear: NDArray[Any]) -> NDArray[Any]:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def linear_from_srgb(encoded: NDArray[Any]) -> NDArray[Any]:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
