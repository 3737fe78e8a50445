"""Makes meshes of outlines, and of the primitives that need texture coordinates, which USD's own do not have."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.importing.description import Box, Cylinder, Ellipsoid, Geometry, Plane, Polyline, Sphere
from wpm_ros.importing.meshes.part import Part

TEXTURABLE = (Box, Plane, Sphere, Ellipsoid, Cylinder)
MOST_OUTLINE_POINTS = 5000

_SEGMENTS = 128
_SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
_BOX_FACES = np.array([[1, 3, 7, 5], [2, 0, 4, 6], [3, 2, 6, 7], [0, 1, 5, 4], [4, 5, 7, 6], [2, 3, 1, 0]])
"""The corners of each side, whose bits say whether they are at the high end of X, Y and Z."""


def tessellate(geometry: Geometry) -> Part:
    """Returns the mesh of a polyline, or of a primitive in `TEXTURABLE`."""
    match geometry:
        case Box(size):
            half = np.array([size]) / 2
            return replace(boxes(-half, half), uvs=np.tile(_SQUARE, (6, 1)))
        case Plane(size):
            return Part(_lifted((_SQUARE - 0.5) * size, 0.0), np.arange(4)[None], uvs=_SQUARE)
        case Sphere(radius):
            return _ball().transformed(np.diag([radius, radius, radius, 1.0]))
        case Ellipsoid(radii):
            return _ball().transformed(np.diag([*radii, 1.0]))
        case Cylinder(radius, length):
            return _revolved(np.array([0, radius, radius, 0]), np.array([-1, -1, 1, 1]) * length / 2)
        case Polyline():
            return _extruded(geometry)
    raise TypeError(f"{geometry} needs no mesh")


def boxes(lows: Floats, highs: Floats) -> Part:
    """Returns one mesh of the closed boxes that lie between [boxes, 3] corners."""
    is_high = (np.arange(8)[:, None] >> np.arange(3)) & 1
    points = np.where(is_high, highs[:, None], lows[:, None]).reshape(-1, 3)
    return Part(points, (_BOX_FACES + 8 * np.arange(len(lows))[:, None, None]).reshape(-1, 4))


def grid(points: Floats) -> Part:
    """Joins [rows, columns, 3] points into triangles, with one copy of a texture over them all."""
    rows, columns, _ = points.shape
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = (first + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3)
    uvs = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), -1).reshape(-1, 2)
    return Part(points.reshape(-1, 3), faces, uvs=uvs[faces.ravel()])


def _walls(starts: Floats, ends: Floats, height: float) -> Floats:
    """Returns the [walls, 4, 3] corners of upright rectangles on [walls, 2] lines. Each faces its line's right."""
    return np.stack([_lifted(starts, 0), _lifted(ends, 0), _lifted(ends, height), _lifted(starts, height)], 1)


def _lifted(points: Floats, height: float) -> Floats:
    return np.concatenate([points, np.full((*points.shape[:-1], 1), height)], -1)


def _ball() -> Part:
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, _SEGMENTS // 2 + 1)
    ball = _revolved(np.cos(latitudes).round(15), np.sin(latitudes))
    return replace(ball, normals=ball.points[ball.faces.ravel()])


def _revolved(radii: Floats, heights: Floats) -> Part:
    angles = np.arange(_SEGMENTS + 1) % _SEGMENTS * (2 * np.pi / _SEGMENTS)
    x, y = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return grid(np.stack([x, y, np.broadcast_to(heights[:, None], x.shape)], -1))


def _extruded(polyline: Polyline) -> Part:
    starts = np.array([point for outline in polyline.outlines for point in outline]).reshape(-1, 2)
    ends = np.array([point for outline in polyline.outlines for point in (*outline[1:], *outline[:1])]).reshape(-1, 2)
    if not 3 <= len(starts) <= MOST_OUTLINE_POINTS:
        raise SceneError(f"a polyline needs from 3 to {MOST_OUTLINE_POINTS:,} points, and this has {len(starts):,}")
    cap = _trapezoids(starts, ends)
    quads = [_walls(starts, ends, polyline.height), _lifted(cap, polyline.height), _lifted(cap[:, ::-1], 0)]
    points = np.concatenate(quads).reshape(-1, 3)
    return Part(points, np.arange(len(points)).reshape(-1, 4))


def _trapezoids(starts: Floats, ends: Floats) -> Floats:
    """Returns the [trapezoids, 4, 2] corners that fill closed outlines, strip by strip, leaving out their holes."""
    levels = np.unique(starts[:, 1])
    found = [np.empty((0, 4, 2))]
    for low, high in pairwise(levels):
        crosses = (starts[:, 1] <= low) != (ends[:, 1] <= low)
        start, step = starts[crosses], (ends - starts)[crosses]
        x = start[:, :1] + (np.array([low, high]) - start[:, 1:]) * step[:, :1] / step[:, 1:]
        x = x[np.argsort(x.sum(1))]
        corners_x = np.stack([x[::2, 0], x[1::2, 0], x[1::2, 1], x[::2, 1]], 1)
        found.append(np.stack([corners_x, np.broadcast_to([low, low, high, high], corners_x.shape)], -1))
    return np.concatenate(found)
