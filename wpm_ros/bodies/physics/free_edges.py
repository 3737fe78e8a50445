"""The edges at which sheets end. A smoothed mesh stops nothing there, so they get a collider of their own."""

import numpy as np
import rapier3d as rapier

from wpm_ros.bodies.physics.meshing import welded, welded_mesh
from wpm_ros.bodies.physics.still import overlaps
from wpm_ros.bodies.physics.surfaces import Rows
from wpm_ros.core.rotations import Floats

_LONGEST_M = 0.25
_PROBE_M = 4e-3
"""An edge is a seam if another surface passes within half of this distance of the point this far beyond it."""


def free_edges(corners: Floats, boxes: Floats | None = None) -> tuple[rapier.SharedShape, Rows] | None:
    """Returns the free edges of [triangles, 3, 3] as one shape, and the triangle of each of its segments.

    Only those in `boxes` count, if it is given. None means that there are none.
    """
    triangles, sides = _unshared_sides(corners)
    starts, ends, apexes = (corners[triangles, (sides + step) % 3] for step in range(3))
    runs = ends - starts
    outward = np.cross(runs, np.cross(runs, apexes - starts))
    lengths = np.linalg.norm(outward, axis=1)

    # An edge may be a seam for only a part of its length, so it is judged in short segments.
    counts = np.where(lengths > 0, np.ceil(np.linalg.norm(runs, axis=1) / _LONGEST_M), 0).astype(np.intp)
    edges = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges]
    shares = (places[:, None] + np.arange(2)) / counts[edges, None]
    segments = starts[edges, None] + shares[..., None] * runs[edges, None]
    if boxes is not None:
        is_inside = overlaps(segments.min(1), segments.max(1), boxes)
        segments, edges = segments[is_inside], edges[is_inside]
    if not len(edges) or not (mesh := welded_mesh(corners, is_smoothed=False)):
        return None
    kept = _clear_of(mesh[0], segments.mean(1) + _PROBE_M * outward[edges] / lengths[edges, None])
    if not kept:
        return None
    points = np.ascontiguousarray(segments[kept].reshape(-1, 3), np.float32)
    indices = np.arange(len(points), dtype=np.uint32).reshape(-1, 2)
    return rapier.SharedShape.polyline(points, indices), triangles[edges[kept]]


def _unshared_sides(corners: Floats) -> tuple[Rows, Rows]:
    """Returns the triangle and the first corner of each side that belongs to just one triangle."""
    vertices, starts = welded(corners)
    ends = np.roll(starts, -1, 1)
    names = np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends)
    # A sheet that is modelled with a front and a back has each triangle twice.
    distinct = np.unique(np.sort(starts, 1), axis=0, return_index=True)[1]
    _, firsts, counts = np.unique(names[distinct], return_index=True, return_counts=True)
    places, sides = np.divmod(firsts[counts == 1], 3)
    return distinct[places], sides


def _clear_of(mesh: rapier.SharedShape, probes: Floats) -> list[int]:
    """Returns the rows of the [probes, 3] that the mesh does not pass close to."""
    world = rapier.PhysicsWorld()
    world.set_num_threads(1)
    world.add_collider(rapier.Collider.new(mesh))
    world.update_query_pipeline()
    query, everything = world.query_pipeline, rapier.QueryFilter()
    hits = (query.project_point(tuple(probe), False, everything, _PROBE_M / 2) for probe in probes.tolist())
    return [row for row, hit in enumerate(hits) if hit is None]
