"""This module triangulates polygons, concave ones included, taking all faces of one size at a time."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.usd.stage.limits import CONCAVE_CORNERS
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.values import Integers

_CORNERS_AT_ONCE = 1 << 20


def triangulate(points: NDArray[np.float32], counts: Integers, indices: Integers) -> tuple[Integers, Integers]:
    """Returns each triangle's three positions in `indices`, and its face. The faces' order and winding are kept."""
    if (counts == 3).all():
        return np.arange(len(indices), dtype=np.int32).reshape(-1, 3), np.arange(len(counts), dtype=np.int32)
    triangle_counts = np.maximum(counts - 2, 0)
    first_corners = counts.cumsum() - counts
    first_triangles = triangle_counts.cumsum() - triangle_counts
    corners = np.empty((triangle_counts.sum(), 3), np.int32)
    for size in np.unique(counts[counts >= 3]).tolist():
        alike = np.flatnonzero(counts == size)
        batches = min(len(alike), 1 + len(alike) * size // _CORNERS_AT_ONCE)
        for faces in np.array_split(alike, batches):
            starts = first_corners[faces, None]
            polygons = points[indices[starts + np.arange(size)]]
            rows = first_triangles[faces, None] + np.arange(size - 2)
            corners[rows] = starts[..., None] + _split_polygons(polygons)
    return corners, np.repeat(np.arange(len(counts), dtype=np.int32), triangle_counts)


def _split_polygons(polygons: NDArray[np.float32]) -> Integers:
    """Returns the [faces, corners - 2, 3] triangles of [faces, corners, 3] polygons, as numbers of their corners."""
    count, size = polygons.shape[:2]
    steps = np.arange(size - 2)
    fan = np.stack([np.zeros_like(steps), steps + 1, steps + 2], 1)
    triangles = np.tile(fan, (count, 1, 1))
    if size == 3:
        return triangles
    spokes = polygons.astype(np.float64) - polygons[:, :1]
    fan_normals = np.cross(spokes[:, 1:-1], spokes[:, 2:])
    normals = fan_normals.sum(1)
    # A fan is right unless one of its triangles faces backwards.
    forwards = normals if size > 4 else fan_normals[:, 0]
    concave = (np.einsum("fti,fi->ft", fan_normals, forwards) < 0).any(1)
    if size == 4:
        triangles[concave] = (fan + 1) % 4
    elif concave.any():
        triangles[concave] = _clip_ears(_flatten(spokes[concave], normals[concave]))
    return triangles


def _cross(first: Floats, second: Floats) -> Floats:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _flatten(spokes: Floats, normals: Floats) -> Floats:
    """Returns [faces, corners, 2] counter-clockwise outlines, seen along the axis nearest to each face's normal."""
    dropped = np.abs(normals).argmax(1)[:, None]
    is_reversed = np.take_along_axis(normals, dropped, 1) < 0
    kept = (dropped + np.where(is_reversed, [2, 1], [1, 2])) % 3
    return np.take_along_axis(spokes, kept[:, None], 2)


def _clip_ears(outlines: Floats) -> Integers:
    """Triangulates outlines by ear clipping. In each round, every unfinished face tries one of its corners."""
    count, size = outlines.shape[:2]
    if size > CONCAVE_CORNERS:
        raise PrimError(f"a concave face has {size:,} corners; the limit is {CONCAVE_CORNERS:,}. Triangulate it")
    triangles = np.empty((count, size - 2, 3), np.int64)
    # The corners that remain are a doubly linked ring.
    before = np.tile((np.arange(size) - 1) % size, (count, 1))
    after = np.tile((np.arange(size) + 1) % size, (count, 1))
    remains = np.ones((count, size), bool)
    tips = np.zeros(count, np.int64)  # The corner that each face tries next.
    clipped = np.zeros(count, np.int64)
    misses = np.zeros(count, np.int64)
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

        cut = faces[clips]
        previous, tip, following = ears[clips].T
        triangles[cut, clipped[cut]] = ears[clips]
        after[cut, previous] = following
        before[cut, following] = previous
        remains[cut, tip] = False
        clipped[cut] += 1
        misses[faces] = np.where(clips & (misses[faces] < size - clipped[faces]), 0, misses[faces] + 1)
        # Skipping a corner after a cut avoids fans of slivers.
        tips[faces] = np.where(clips, after[faces, ears[:, 2]], ears[:, 2])
        faces = faces[clipped[faces] < size - 2]
    return triangles
