"""Simplifies a scene's meshes until rviz2 can draw them all. This module needs no ROS."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.data import Mesh

MAX_TRIANGLES = 300_000
_BOX_CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T
_BOX_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_BOX_TRIANGLES = _BOX_FACES[:, [0, 1, 2, 0, 2, 3]].reshape(12, 3).astype(np.int32)


def within_budget(meshes: Sequence[Mesh], used: NDArray[np.int32]) -> tuple[list[Mesh], NDArray[np.bool_]]:
    """Returns the meshes to draw, and a mask of the instances that fit within `MAX_TRIANGLES`.

    `used` holds each instance's index into `meshes`. The largest meshes are simplified to a common size, or at worst
    to their bounding boxes.
    """
    sizes = np.array([len(mesh.triangles) for mesh in meshes], np.int64)
    copies = np.bincount(used, minlength=len(sizes))
    cap = MAX_TRIANGLES
    while cap > len(_BOX_TRIANGLES) and np.minimum(sizes, cap) @ copies > MAX_TRIANGLES:
        cap = max(cap * 9 // 10, len(_BOX_TRIANGLES))
    shown = list(meshes)
    for index in np.flatnonzero((sizes > cap) & (copies > 0)).tolist():
        shown[index] = _simplified(meshes[index], cap)
        sizes[index] = len(shown[index].triangles)
    return shown, sizes[used].cumsum() <= MAX_TRIANGLES


def _simplified(mesh: Mesh, most_triangles: int) -> Mesh:
    """Returns a copy with at most `most_triangles`, or else the mesh's bounding box."""
    # A closed surface has about six triangles for each square of the grid's side.
    cells = int(np.sqrt(most_triangles / 6))
    while cells > 2:
        merged = _clustered(mesh, cells)
        if 0 < len(merged.triangles) <= most_triangles:
            return merged
        cells = cells * 3 // 4
    return Mesh(np.where(_BOX_CORNERS, mesh.points.max(0), mesh.points.min(0)), _BOX_TRIANGLES)


def _clustered(mesh: Mesh, cells: int) -> Mesh:
    """Lays a grid with `cells` a side over the mesh, and replaces the points in each cell by their mean."""
    shares = (mesh.points - mesh.points.min(0)) / np.ptp(mesh.points, axis=0).clip(1e-12)
    cell_of_point = np.ravel_multi_index((shares * cells).astype(int).T, (cells,) * 3, mode="clip")
    _, new_of_old, counts = np.unique(cell_of_point, return_inverse=True, return_counts=True)
    points = np.stack([np.bincount(new_of_old, column) / counts for column in mesh.points.T], 1)
    triangles = new_of_old[mesh.triangles].astype(np.int32)
    with_area = np.flatnonzero((triangles != np.roll(triangles, 1, 1)).all(1))
    _, first_copies = np.unique(triangles[with_area], axis=0, return_index=True)
    kept = with_area[first_copies]
    return Mesh(points.astype(np.float32), triangles[kept], slots=None if mesh.slots is None else mesh.slots[kept])
