"""This module computes shading normals at the corners of triangles."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

CREASE_DEG = 30.0
"""A face that is further than this from the mean at a vertex keeps its own normal there."""
_FLAT_RAD = 1e-3


def normalized(vectors: Vectors) -> Vectors:
    """Returns the vectors at length one, and zero for those that have no direction."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))
        units: Vectors = vectors * (1 / lengths).astype(np.float32)[..., None]
    units[~((lengths > 1e-30) & (lengths < np.inf))] = 0
    return units


def face_normals(points: Vectors, triangles: NDArray[np.int32]) -> Vectors:
    """Returns each triangle's unit normal, which is zero for a triangle without area."""
    first, second, third = (points.take(triangles[:, corner], 0) for corner in range(3))
    return normalized(np.cross(second - first, third - first).astype(np.float32, copy=False))


def have_area(points: Vectors, triangles: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Tells which triangles `face_normals` would give a direction, at a fraction of its cost."""
    first, second, third = (np.ascontiguousarray(triangles[:, corner], np.intp) for corner in range(3))
    edges = []
    for column in np.ascontiguousarray(points.T):
        origins = column[first]
        edges.append((column[second] - origins, column[third] - origins))
    found = np.zeros(len(triangles), bool)
    for axis in range(3):
        first_u, second_u = edges[axis]
        first_v, second_v = edges[(axis + 1) % 3]
        found |= np.abs(first_u * second_v - second_u * first_v) > 1e-30  # One component of the cross product.
    return found


def smooth_normals(points: Vectors, triangles: NDArray[np.int32], faces: Vectors) -> Vectors:
    """Returns at each corner the angle-weighted mean of the face normals `faces`, or zero at a crease."""
    corners = points[triangles]
    edges = normalized(np.roll(corners, -1, 1) - corners)
    cosines = -np.einsum("tci,tci->tc", edges, np.roll(edges, 1, 1))
    angles = np.arccos(np.clip(cosines, -1, 1))
    sums = [np.bincount(triangles.ravel(), (angles * faces[:, axis, None]).ravel(), len(points)) for axis in range(3)]
    normals: Vectors = normalized(np.stack(sums, 1).astype(np.float32))[triangles]
    normals[np.einsum("tci,ti->tc", normals, faces) < np.cos(np.radians(CREASE_DEG))] = 0
    return normals


def outward_normals(normals: Vectors, faces: Vectors) -> Vectors | None:
    """Returns corner normals at length one and on their face's outer side, or None if they all equal the face's.

    The face's own normal stands in for one that is unusable.
    """
    normals = normalized(normals)
    cosines = np.einsum("tci,ti->tc", normals, faces)[..., None]
    normals = np.where(cosines == 0, faces[:, None], normals * np.sign(cosines))
    return normals if np.abs(normals - faces[:, None]).max() > _FLAT_RAD else None
