"""Triangulates polygons, concave ones included, all faces of one size at a time."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.usd.stage.limits import CONCAVE_CORNERS
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.values import Integers

_CORNERS_AT_ONCE = 1 << 20


def triangulate(points: NDArray[np.float32], counts: Integers, indices: Integers) -> tuple[Integers, Integers]:
    """Each triangle's three positions in `indices`, and its face. Triangles keep their face's order and winding."""
    if (counts == 3).all():
        return np.arange(len(indices), dtype=np.int32).reshape(-1, 3), np.arange(len(counts), dtype=np.int32)
    yields = np.maximum(counts - 2, 0)
    first_corners, first_triangles = counts.cumsum() - counts, yields.cumsum() - yields
    corners = np.empty((yields.sum(), 3), np.int32)
    for size in np.unique(counts[counts >= 3]).tolist():
        alike = np.flatnonzero(counts == size)
        for faces in np.array_split(alike, min(len(alike), 1 + len(alike) * size // _CORNERS_AT_ONCE)):
            steps = np.arange(size - 2)
            fan = np.stack([0 * steps, steps + 1, steps + 2], 1)
            local = np.tile(fan, (len(faces), 1, 1))
            if size > 3:
                polygons = points[indices[first_corners[faces, None] + np.arange(size)]].astype(np.float64)
                spokes = polygons - polygons[:, :1]
                blades = np.cross(spokes[:, 1:-1], spokes[:, 2:])
                normals = blades.sum(1)
                # A fan is right unless one of its triangles faces backwards.
                concave = (np.einsum("fti,fi->ft", blades, normals if size > 4 else blades[:, 0]) < 0).any(1)
                if size == 4:
                    local[concave] = (fan + 1) % 4
                elif concave.any():
                    local[concave] = _clip_ears(_flatten(spokes[concave], normals[concave]))
            corners[first_triangles[faces, None] + steps] = first_corners[faces, None, None] + local
    return corners, np.repeat(np.arange(len(counts), dtype=np.int32), yields)


def _cross(first: Floats, second: Floats) -> Floats:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _flatten(spokes: Floats, normals: Floats) -> Floats:
    """[faces, corners, 2] counter-clockwise outlines, seen along the axis nearest to each face's normal."""
    dropped = np.abs(normals).argmax(1)[:, None]
    is_reversed = np.take_along_axis(normals, dropped, 1) < 0
    kept = (dropped + np.where(is_reversed, [2, 1], [1, 2])) % 3
    return np.take_along_axis(spokes, kept[:, None], 2)


def _clip_ears(outlines: Floats) -> Integers:
    """[faces, corners - 2, 3]. In each round, every unfinished face tries one of its corners."""
    count, size = outlines.shape[:2]
    if size > CONCAVE_CORNERS:
        raise PrimError(f"a concave face has {size:,} corners; the limit is {CONCAVE_CORNERS:,}. Triangulate it")
    triangles = np.empty((count, size - 2, 3), np.int64)
    before, after = (np.tile((np.arange(size) + step) % size, (count, 1)) for step in (-1, 1))
    remains = np.ones((count, size), bool)
    tips, clipped, misses = np.zeros((3, count), np.int64)
    faces = np.arange(count)
    while len(faces):
        ears = np.stack([before[faces, tips[faces]], tips[faces], after[faces, tips[faces]]], 1)
        corners = outlines[faces[:, None], ears]
        edges = np.roll(corners, -1, 1) - corners
        xs, ys = (outlines[faces, None, :, axis] - corners[..., axis, None] for axis in (0, 1))
        is_inside = (edges[..., :1] * ys >= edges[..., 1:] * xs).all(1)
        # The cut that joins a hole to its outline repeats corners, which must not block their twins.
        is_blocked = (is_inside & remains[faces] & ((xs != 0) | (ys != 0)).all(1)).any(1)
        turns = _cross(edges[:, 0], edges[:, 1])
        is_spike = (turns == 0) & ((edges[:, 0] * edges[:, 1]).sum(1) <= 0)
        # An outline that crosses itself may have no ear; after a whole lap, any corner will do.
        clips = ((turns > 0) & ~is_blocked) | is_spike | (misses[faces] >= size - clipped[faces])

        cut, (previous, tip, following) = faces[clips], ears[clips].T
        triangles[cut, clipped[cut]] = ears[clips]
        after[cut, previous], before[cut, following], remains[cut, tip] = following, previous, False
        clipped[cut] += 1
        misses[faces] = np.where(clips & (misses[faces] < size - clipped[faces]), 0, misses[faces] + 1)
        # Skipping a corner after a cut avoids fans of slivers.
        tips[faces] = np.where(clips, after[faces, ears[:, 2]], ears[:, 2])
        faces = faces[clipped[faces] < size - 2]
    return triangles
