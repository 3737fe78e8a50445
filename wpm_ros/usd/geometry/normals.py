"""Shading normals at the corners of triangles."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

CREASE_DEG = 30.0
_FLAT_RAD = 1e-3


def unit(vectors: Vectors) -> Vectors:
    """Zero for what has no direction."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))
        units: Vectors = vectors * (1 / lengths).astype(np.float32)[..., None]
    units[~((lengths > 1e-30) & (lengths < np.inf))] = 0
    return units


def face_normals(points: Vectors, triangles: NDArray[np.int32]) -> Vectors:
    """Zero for a triangle without area."""
    first, second, third = (points.take(triangles[:, corner], 0) for corner in range(3))
    return unit(np.cross(second - first, third - first).astype(np.float32, copy=False))


def have_area(points: Vectors, triangles: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Whether `face_normals` would give each a direction, at a fraction of its cost."""
    first, second, third = (np.ascontiguousarray(triangles[:, corner], np.intp) for corner in range(3))
    edges = []
    for column in np.ascontiguousarray(points.T):
        origins = column[first]
        edges.append((column[second] - origins, column[third] - origins))
    found = np.zeros(len(triangles), bool)
    for (a, b), (c, d) in zip(edges, edges[1:] + edges[:1], strict=True):
        found |= np.abs(a * d - b * c) > 1e-30
    return found


def smooth_normals(points: Vectors, triangles: NDArray[np.int32], faces: Vectors) -> Vectors:
    """Angle-weighted means of `faces`, but none at a corner whose own face is far from the mean."""
    corners = points[triangles]
    edges = unit(np.roll(corners, -1, 1) - corners)
    angles = np.arccos(np.clip(-np.einsum("tci,tci->tc", edges, np.roll(edges, 1, 1)), -1, 1))
    sums = [np.bincount(triangles.ravel(), (angles * faces[:, axis, None]).ravel(), len(points)) for axis in range(3)]
    normals: Vectors = unit(np.stack(sums, 1).astype(np.float32))[triangles]
    normals[np.einsum("tci,ti->tc", normals, faces) < np.cos(np.radians(CREASE_DEG))] = 0
    return normals


def settle(normals: Vectors, faces: Vectors) -> Vectors | None:
    """Unit normals on the outer side, the face's own standing in for unusable ones; None if all is flat."""
    normals = unit(normals)
    cosines = np.einsum("tci,ti->tc", normals, faces)[..., None]
    normals = np.where(cosines == 0, faces[:, None], normals * np.sign(cosines))
    return normals if np.abs(normals - faces[:, None]).max() > _FLAT_RAD else None
