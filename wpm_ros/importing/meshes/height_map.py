"""Turns a height map's image into a mesh with a vertex for each pixel."""

import numpy as np

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.description import HeightMap
from wpm_ros.importing.meshes.generated import grid
from wpm_ros.importing.meshes.part import Part
from wpm_ros.importing.meshes.reading import read_pixels

MOST_PIXELS = 2049**2


def read_height_map(height_map: HeightMap) -> Part:
    """Returns the terrain. Black is at zero and the brightest pixel at the full height. Raises SceneError."""
    brightness, _ = read_pixels(height_map.path, MOST_PIXELS)
    rows, columns = brightness.shape
    if min(rows, columns) < 2 or not np.isfinite(brightness).all():
        raise SceneError(f"{height_map.path}: a height map needs at least 2 by 2 pixels, all of them finite")
    width, length, height = height_map.size
    x, y = np.meshgrid(np.linspace(-width / 2, width / 2, columns), np.linspace(-length / 2, length / 2, rows))
    return grid(np.stack([x, y, brightness[::-1] * (height / (brightness.max() or 1.0))], -1))
