"""Cuts a scene off at a height, as a floor plan does, so that a roof does not hide what is under it."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Mesh, Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.pieces import WorldPiece

_MOST_TRIANGLES = 2_000_000
"""Past this many, the meshes that add the most are shown as their bounding boxes."""
_BATCH_TRIANGLES = 500_000
_BOX_CORNERS = (np.arange(8)[:, None] >> np.arange(3)) & 1
_BOX_SIDES = np.array([[1, 3, 7, 5], [2, 0, 4, 6], [3, 2, 6, 7], [0, 1, 5, 4], [4, 5, 7, 6], [2, 3, 1, 0]])
_BOX_TRIANGLES = _BOX_SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


class Section(NamedTuple):
    """A section is what is left of some triangles below a level plane."""

    polygons: Floats
    """[polygons, 6, 3] corners, some of which repeat."""
    outlines: Floats
    """[lines, 2, 2] ends of the lines along which the plane cuts them."""


def world_triangles(
    scene: Scene, motion: Motion, time_ns: int, spawned: Iterable[Spawned] = ()
) -> tuple[Floats, NDArray[np.int32]]:
    """Returns the [triangles, 3, 3] corners of all that is visible at a time, and the node that carries each."""
    batches = [(np.empty((0, 3, 3)), np.empty(0, np.int32))]
    for piece in (WorldPiece.loaded(scene), *map(WorldPiece.spawned, spawned)):
        rows = np.flatnonzero(piece.shown(motion, time_ns))
        indices, copies = np.unique(piece.scene.instances.meshes[rows], return_counts=True)
        costs = copies * np.array([len(piece.scene.meshes[index].triangles) for index in indices])
        cheapest_first = np.argsort(costs, kind="stable")
        boxed = set(indices[cheapest_first[costs[cheapest_first].cumsum() > _MOST_TRIANGLES]].tolist())
        batches += placed_triangles(piece, motion, rows, time_ns, boxed)
    corners, nodes = zip(*batches, strict=True)
    return np.concatenate(corners), np.concatenate(nodes)


def placed_triangles(
    piece: WorldPiece, motion: Motion, rows: NDArray[np.intp], time_ns: int, boxed: Container[int] = ()
) -> Iterator[tuple[Floats, NDArray[np.int32]]]:
    """Yields the world corners and the nodes of some instances' triangles, in batches.

    A deforming mesh has its first shape, and each of the meshes in `boxed` is replaced by its bounding box.
    """
    if not len(rows):
        return
    meshes = piece.scene.instances.meshes
    rows = rows[np.argsort(meshes[rows], kind="stable")]
    all_matrices, nodes = piece.matrices(motion, rows, time_ns), piece.nodes(rows)
    for index, start, count in zip(*np.unique(meshes[rows], return_index=True, return_counts=True), strict=True):
        mesh = _bounding_box(piece.scene.meshes[index]) if index in boxed else piece.scene.meshes[index]
        copies = max(_BATCH_TRIANGLES // len(mesh.triangles), 1)
        for first in range(start, start + count, copies):
            batch = slice(first, min(first + copies, start + count))
            points = mesh.points @ all_matrices[batch, :3, :3].swapaxes(1, 2) + all_matrices[batch, None, :3, 3]
            yield points[:, mesh.triangles].reshape(-1, 3, 3), np.repeat(nodes[batch], len(mesh.triangles))


def cut_below(triangles: Floats, height_m: float) -> Section:
    """Returns the parts of [triangles, 3, 3] corners that lie below a height."""
    starts = triangles[(triangles[..., 2] <= height_m).any(1)]
    ends = np.roll(starts, -1, 1)
    start_above, end_above = starts[..., 2:] > height_m, ends[..., 2:] > height_m
    crosses = start_above != end_above
    shares = (height_m - starts[..., 2:]) / np.where(crosses, ends[..., 2:] - starts[..., 2:], 1.0)
    crossings = starts + shares * (ends - starts)
    # An edge that is wholly above shrinks to where the edge before it went up through the plane.
    on_plane = np.where(crosses, crossings, np.roll(crossings, 1, 1))
    edges = np.stack([np.where(start_above, on_plane, starts), np.where(end_above, on_plane, ends)], 2)
    return Section(edges.reshape(-1, 6, 3), crossings[crosses[..., 0]][:, :2].reshape(-1, 2, 2))


def _bounding_box(mesh: Mesh) -> Mesh:
    return Mesh(np.where(_BOX_CORNERS, mesh.points.max(0), mesh.points.min(0)), _BOX_TRIANGLES)
