"""Makes an occupancy map of a scene, and writes it as Nav2's map server reads it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.robot_nodes import is_below, robot_nodes
from wpm_ros.scene.floor_plan import placed_triangles
from wpm_ros.scene.motion import WORLD
from wpm_ros.scene.occupancy import between_heights, reachable, touched_cells
from wpm_ros.scene.pieces import WorldPiece

MOST_CELLS = 50_000_000
OCCUPIED, UNKNOWN, FREE = 0, 205, 254
"""The shades that Nav2's map saver writes."""

_MARGIN_M = 1.0


class OccupancyMap(NamedTuple):
    """An occupancy map is a grid of square cells along the world's axes."""

    shades: NDArray[np.uint8]
    """[rows, columns], with the row of the least y first."""
    origin: Floats
    """The x and y of its lower left corner, in metres."""
    resolution_m: float

    def area_m2(self, shade: int) -> float:
        return float(np.count_nonzero(self.shades == shade) * self.resolution_m**2)

    def save(self, file: Path, image: Path) -> None:
        """Writes the YAML file and, in the same folder, its image."""
        Image.fromarray(self.shades[::-1]).save(image)
        keys = {
            "image": image.name,
            "mode": "trinary",
            "resolution": self.resolution_m,
            "origin": [*self.origin.round(9).tolist(), 0.0],
            "negate": 0,
            "occupied_thresh": 0.65,
            "free_thresh": 0.196,
        }
        file.write_text(yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True), "utf-8")


def make_map(
    engine: Engine,
    resolution_m: float,
    heights_m: Sequence[float],
    start: Sequence[float] | None = None,
    bounds: Sequence[float] | None = None,
) -> OccupancyMap:
    """Maps what stands still between two heights. Free cells are those that can be reached from `start`.

    `bounds` are the least x and y, and then the greatest. Raises SceneError if the map would be of no use.
    """
    source, robots = engine.scene.source, robot_nodes(engine)
    band = f"between z = {heights_m[0]:g} and {heights_m[1]:g} m"
    if start is None:
        start = engine.motion.pose(robots[0], 0)[0][:2].tolist() if robots else (0, 0)
    polygons = _standing(engine, robots, heights_m, resolution_m)
    if not len(polygons):
        raise SceneError(f"{source}: nothing stands still {band}; choose other --heights")
    corners = np.concatenate([polygons.reshape(-1, 2), [start]])
    low, high = (bounds[:2], bounds[2:]) if bounds else (corners.min(0) - _MARGIN_M, corners.max(0) + _MARGIN_M)
    first, end = np.floor(np.divide(low, resolution_m).round(6)), np.ceil(np.divide(high, resolution_m).round(6))
    columns, rows = end - first
    if not rows * columns <= MOST_CELLS:
        raise SceneError(
            f"{source}: the map would have {columns:,.0f} by {rows:,.0f} cells, and the limit is {MOST_CELLS:,} in "
            "all; give --bounds or a coarser --resolution"
        )

    is_occupied = touched_cells(polygons / resolution_m - first, (int(rows), int(columns)))
    column, row = np.floor(np.divide(start, resolution_m) - first)
    place = f"{source}: the start ({start[0]:g}, {start[1]:g})"
    if not (0 <= column < columns and 0 <= row < rows):
        raise SceneError(f"{place} is outside the bounds; give a --start on open floor")
    if is_occupied[int(row), int(column)]:
        raise SceneError(f"{place} is occupied {band}; give a --start on open floor, and --heights above that floor")
    shades = np.full(is_occupied.shape, UNKNOWN, np.uint8)
    shades[reachable(~is_occupied, int(row), int(column))] = FREE
    shades[is_occupied] = OCCUPIED
    return OccupancyMap(shades, first * resolution_m, resolution_m)


def _standing(engine: Engine, robots: list[int], heights_m: Sequence[float], cell_m: float) -> Floats:
    """Returns the outlines of all between the heights, but for robots and whatever is animated."""
    scene, motion, piece = engine.scene, engine.motion, WorldPiece.loaded(engine.scene)
    nodes = scene.instances.nodes
    is_still = (motion.anchoring.anchors[nodes] == WORLD) & ~is_below(scene.hierarchy.parents, robots)[nodes]
    rows = np.flatnonzero(is_still & piece.shown(motion, 0))
    low_m, high_m = heights_m
    batches = placed_triangles(piece, motion, rows, 0)
    parts = [between_heights(triangles, low_m, high_m, cell_m) for triangles, _ in batches]
    return np.concatenate([np.empty((0, 6, 2)), *parts])
