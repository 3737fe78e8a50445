"""Finds glass modelled with two faces. Each face is traced as a whole pane, so such glass counts twice."""

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material, Mesh

_PANES = ("clear_glass", "frosted_glass", "one_way_mirror", "ceramic_glass", "plexiglass")
_THICKEST_PANE_M = 0.05
_PROBES = 8


def is_pane(material: Material) -> bool:
    """Says whether each face of this material is traced as a whole pane of glass."""
    base, _, flags = material_ids.unpack(material.material_id)
    return base in _PANES and "single_sided" not in flags


def is_two_faced(mesh: Mesh, slots: list[int], linear: Floats) -> bool:
    """Says whether the triangles in `slots` are closed or doubled. `linear` takes the mesh to metres."""
    own_slots = np.zeros(len(mesh.triangles), np.int32) if mesh.slots is None else mesh.slots
    corners = mesh.points[mesh.triangles[np.isin(own_slots, slots)]].astype(np.float64)
    return len(corners) > 1 and (_is_closed(corners) or _is_doubled(corners @ linear.T))


def _is_closed(corners: Floats) -> bool:
    """Says whether every edge of the triangles is shared by an even number of them."""
    # Exporters split vertices along sharp edges, so weld them by position.
    positions = corners.reshape(-1, 3) + 0.0  # Adding zero turns -0.0 into 0.0.
    _, vertices = np.unique(positions, axis=0, return_inverse=True)
    welded = vertices.reshape(-1, 3).astype(np.int64)
    following = np.roll(welded, 1, 1)
    edges = np.minimum(welded, following) * welded.size + np.maximum(welded, following)
    _, uses = np.unique(edges, return_counts=True)
    return not (uses % 2).any()


def _is_doubled(corners: Floats) -> bool:
    """Says whether a line through one of the largest triangles meets a parallel one nearby."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    normals /= np.maximum(areas, 1e-300)[:, None]
    for probe in np.argsort(-areas, kind="stable")[:_PROBES]:
        inside = np.array([0.27, 0.32, 0.41]) @ corners[probe]  # Off centre, so that it is on no edge of a twin.
        spokes = corners - inside
        sides = np.cross(spokes, np.roll(spokes, 1, 1)) @ normals[probe]
        is_crossed = (sides > 0).all(1) | (sides < 0).all(1)
        is_near = np.abs((spokes[:, 0] * normals).sum(1)) < _THICKEST_PANE_M
        is_parallel = np.abs(normals @ normals[probe]) > 0.95
        if np.count_nonzero(is_crossed & is_near & is_parallel) > 1:
            return True
    return False
