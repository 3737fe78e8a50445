"""Meshes that a transform squashes flat along a slant, as a parent scaled to zero does to a turned child.

Rays are cast in a mesh's own axes, in float32. There the squash is undone, which would magnify the rounding of all
three coordinates until hits are lost. So such an instance gets a copy of its mesh, turned to lie along the squash.
"""

from dataclasses import replace

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Deformation, Hierarchy, Instances, Mesh
from wpm_ros.usd.stage import limits

_FLAT = 3e-3
"""Volume, as a share of that of an upright box with the same edges."""


def align_squashed(hierarchy: Hierarchy, meshes: list[Mesh], instances: Instances) -> None:
    """Changes `meshes` and `instances` in place, going by the transforms at time zero."""
    linears = hierarchy.matrices[:, :3, :3]
    if not (_volumes(linears) < _FLAT * _edges(linears).max(1) ** 3).any():
        return
    linears, parents = linears.copy(), hierarchy.parents.copy()
    while len(below := np.flatnonzero(parents >= 0)):
        linears[below], parents[below] = linears[parents[below]] @ linears[below], parents[parents[below]]
    linears = linears[instances.nodes] @ instances.matrices[:, :3, :3]
    rows = np.flatnonzero(_volumes(linears) < _FLAT * _edges(linears).prod(1))
    if not len(rows):
        return
    turns = np.linalg.svd(linears[rows])[2]
    turns *= np.sign(np.linalg.det(turns))[:, None, None]
    keys = np.column_stack([instances.meshes[rows], turns.reshape(-1, 9)])
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    originals = instances.meshes[rows[firsts]]
    sizes = np.array([len(mesh.triangles) for mesh in meshes])
    limits.TRIANGLES.check(int(sizes.sum() + sizes[originals].sum()), instances.name_of(int(rows[0])))
    instances.meshes[rows] = len(meshes) + copies.ravel()
    instances.matrices[rows, :3, :3] @= turns.transpose(0, 2, 1)
    meshes += [_turned(meshes[original], turn) for original, turn in zip(originals, turns[firsts], strict=True)]


def _volumes(linears: Floats) -> Floats:
    return np.asarray(np.abs(np.einsum("ni,ni->n", np.cross(linears[..., 0], linears[..., 1]), linears[..., 2])))


def _edges(linears: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("nij,nij->nj", linears, linears)))


def _turned(mesh: Mesh, turn: Floats) -> Mesh:
    matrix, keys = turn.T.astype(np.float32), mesh.deformation
    return replace(
        mesh,
        points=mesh.points @ matrix,
        normals=None if mesh.normals is None else mesh.normals @ matrix,
        deformation=keys and Deformation(keys.times_ns, lambda key: keys.points_at(key) @ matrix),
    )
