"""A texture as plain data: which image it is, and how it lies on a surface. The image itself is not read here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

WRAPS = ("black", "clamp", "repeat", "mirror")


@dataclass(frozen=True, eq=False)
class Texture:
    """A texture gives three values at each point: `mix @ rgba + bias`, from the image at `placement @ (u, v, 1)`."""

    file: str
    read: Callable[[], bytes] = field(repr=False)
    """Returns the content of the file, which may lie in a package, or raises OSError."""
    primvar: str
    """The name of the mesh's coordinates. Empty stands for its usual ones."""
    placement: NDArray[np.float64]
    """[2, 3]. The result is (0, 0) at the image's lower left corner, and (1, 1) at its upper right."""
    wraps: tuple[str, str]
    """What lies beyond the image along each axis: one of `WRAPS`."""
    color_space: Literal["auto", "sRGB", "raw"]
    mix: NDArray[np.float64]
    """[3, 4]"""
    bias: NDArray[np.float64]
    """[3]"""
