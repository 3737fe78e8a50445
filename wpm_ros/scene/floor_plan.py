"""Cuts a scene off at a height, as a floor plan does, so that a roof does not hide what is under it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Mesh, Scene
from wpm_ros.scene.motion import Motion

_MOST_TRIANGLES = 2_000_000
"""Past this many, the meshes that add the most are shown as their bounding boxes."""
_BOX_CORNERS = (np.arange(8)[:, None] >> np.arange(3)) & 1
_BOX_SIDES = np.array([[1, 3, 7, 5], [2, 0, 4, 6], [3, 2, 6, 7], [0, 1, 5, 4], [4, 5, 7, 6], [2, 3, 1, 0]])
_BOX_TRIANGLES = _BOX_SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


class Section(NamedTuple):
    """A section is what is left of some triangles below a level plane."""

    polygons: Floats
    """[polygons, 6, 3] corners, some of which repeat."""
    outlines: Floats
    """[lines, 2, 2] ends of the lines along which the plane cuts them."""


def world_triangles(scene: Scene, motion: Motion, time_ns: int) -> tuple[Floats, NDArray[np.int32]]:
    """Returns the [triangles, 3, 3] corners of all that is visible at a time, and the node that carries each.

    A deforming mesh has its first shape.
    """
    instances = scene.instances
    is_shown = np.ones(len(instances.meshes), bool)
    animation_ns = time_ns % scene.loop_ns if scene.loop_ns else time_ns
    for row, visibility in instances.visibility.items():
        is_shown[row] = visibility.initially == (visibility.flips_ns.searchsorted(animation_ns, "right") % 2 == 0)
    rows = np.flatnonzero(is_shown)
    if not len(rows):
        return np.empty((0, 3, 3)), np.empty(0, np.int32)
    rows = rows[np.argsort(instances.meshes[rows], kind="stable")]
    indices, starts, copies = np.unique(instances.meshes[rows], return_index=True, return_counts=True)
    costs = copies * np.array([len(scene.meshes[index].triangles) for index in indices])
    cheapest_first = np.argsort(costs, kind="stable")
    exact = set(indices[cheapest_first[costs[cheapest_first].cumsum() <= _MOST_TRIANGLES]].tolist())

    all_matrices = motion.matrices(instances.nodes[rows], [time_ns])[:, 0] @ instances.matrices[rows]
    corners, nodes = [], []
    for index, start, count in zip(indices, starts, copies, strict=True):
        mesh = scene.meshes[index] if index in exact else _bounding_box(scene.meshes[index])
        matrices = all_matrices[start : start + count]
        points = mesh.points @ matrices[:, :3, :3].swapaxes(1, 2) + matrices[:, None, :3, 3]
        corners.append(points[:, mesh.triangles].reshape(-1, 3, 3))
        nodes.append(np.repeat(instances.nodes[rows[start : start + count]], len(mesh.triangles)))
    return np.concatenate(corners), np.concatenate(nodes)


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
