"""Turns triangles into the cells of an occupancy grid."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.floor_plan import cut_below

_INSET_CELLS = 0.01
"""A face is moved this far into its solid, so that one on the border of two cells marks only the inner one."""
_TOUCH_CELLS = 0.003
"""What reaches less far than this into a cell does not mark it."""
_BATCH_STRIPS = 200_000
_FAN = np.array([[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]])
_MIRROR = np.array([1, 1, -1])


def between_heights(triangles: Floats, low_m: float, high_m: float, cell_m: float) -> Floats:
    """Returns the parts of [triangles, 3, 3] corners that lie between two heights, seen from above as [n, 6, 2]."""
    heights = triangles[..., 2]
    triangles = triangles[(heights.max(1) >= low_m) & (heights.min(1) <= high_m)]
    normals = _normals(triangles)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-30)
    triangles = triangles - (_INSET_CELLS * cell_m * normals * (1, 1, 0))[:, None]
    is_tall = triangles[..., 2].max(1) > high_m
    trimmed = cut_below(triangles[is_tall], high_m).polygons[:, _FAN].reshape(-1, 3, 3)
    triangles = np.concatenate([triangles[~is_tall], trimmed])
    return cut_below(triangles[_normals(triangles).any(1)] * _MIRROR, -low_m).polygons[..., :2]


def touched_cells(polygons: Floats, shape: tuple[int, int]) -> NDArray[np.bool_]:
    """Says of each of [rows, columns] cells whether a convex polygon reaches into it. Corners are in cells."""
    first_rows, last_rows = _cell_range(polygons[..., 1].min(1), polygons[..., 1].max(1), shape[0])
    counts = (last_rows + 1 - first_rows).clip(min=0)
    changes = np.zeros((shape[0], shape[1] + 1), np.int32)
    batch_ends = np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH_STRIPS)) + 1
    for batch in np.split(np.arange(len(polygons)), batch_ends):
        owners = np.repeat(batch, counts[batch])
        rows = first_rows[owners] + np.arange(len(owners)) - owners.searchsorted(owners)
        first, last = _cell_range(*_extent_in_rows(polygons[owners], rows), shape[1])
        is_inside = first <= last
        np.add.at(changes, (rows[is_inside], first[is_inside]), 1)
        np.add.at(changes, (rows[is_inside], last[is_inside] + 1), -1)
    return np.cumsum(changes, axis=1, out=changes)[:, :-1] > 0


def reachable(is_open: NDArray[np.bool_], row: int, column: int) -> NDArray[np.bool_]:
    """Says which open cells are joined to one of them by their sides."""
    along_rows, along_columns = _runs(is_open)[is_open], _runs(is_open.T).T[is_open]
    found = np.zeros_like(is_open)
    found[row, column] = True
    is_reached = found[is_open]
    count = 0
    while count < np.count_nonzero(is_reached):
        count = int(np.count_nonzero(is_reached))
        for runs in (along_rows, along_columns):
            is_reached = np.isin(runs, runs[is_reached], kind="table")
    found[is_open] = is_reached
    return found


def _normals(triangles: Floats) -> Floats:
    """Returns each triangle's normal, whose length is twice its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _runs(is_open: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Gives the cells of each unbroken run of open ones in a row the same number."""
    starts = np.diff(is_open, axis=1, prepend=False) & is_open
    return np.cumsum(starts, dtype=np.int32).reshape(is_open.shape)


def _cell_range(low: Floats, high: Floats, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Returns the first and the last of `count` cells that each span touches. One that misses them all ends first."""
    first = np.floor(low + _TOUCH_CELLS)
    last = np.maximum(first, np.floor(high - _TOUCH_CELLS))
    return first.clip(0, count).astype(np.intp), last.clip(-1, count - 1).astype(np.intp)


def _extent_in_rows(polygons: Floats, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Returns the least and the greatest x that each polygon has within its row of cells."""
    x, y = polygons[..., 0], polygons[..., 1] - rows[:, None]
    next_x, next_y = np.roll(x, -1, 1), np.roll(y, -1, 1)
    is_in_row = (np.minimum(y, next_y) <= 1 + _TOUCH_CELLS) & (np.maximum(y, next_y) >= -_TOUCH_CELLS)
    rises = np.where(y == next_y, np.inf, next_y - y)
    shares = np.stack([(y.clip(0, 1) - y) / rises, 1 - (next_y - next_y.clip(0, 1)) / rises]).clip(0, 1)
    ends = x + shares * (next_x - x)
    return np.where(is_in_row, ends, np.inf).min((0, 2)), np.where(is_in_row, ends, -np.inf).max((0, 2))
