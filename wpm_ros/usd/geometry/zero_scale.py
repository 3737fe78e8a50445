"""This module keeps meshes traceable that are squashed along a slant, as a turned child of a zero scale is.

Rays are cast in a mesh's own axes, in float32. There the squash is undone, which would magnify the rounding of all
three coordinates until hits are lost. So such an instance gets a copy of its mesh, turned to lie along the squash.
"""

from dataclasses import replace

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Deformation, Hierarchy, Instances, Mesh
from wpm_ros.usd.stage import limits

_FLAT = 3e-3
"""A transform is squashed if it leaves less than this share of the volume of an upright box with the same edges."""


def align_squashed(hierarchy: Hierarchy, meshes: list[Mesh], instances: Instances) -> None:
    """Gives each instance that is squashed at time zero a turned mesh. Changes `meshes` and `instances` in place."""
    linears = hierarchy.matrices[:, :3, :3]
    if not (_volumes(linears) < _FLAT * _edge_lengths(linears).max(1) ** 3).any():
        return
    linears = _world_linears(hierarchy)[instances.nodes] @ instances.matrices[:, :3, :3]
    rows = np.flatnonzero(_volumes(linears) < _FLAT * _edge_lengths(linears).prod(1))
    if not len(rows):
        return
    turns = np.linalg.svd(linears[rows])[2]
    turns *= np.sign(np.linalg.det(turns))[:, None, None]
    # Instances of one mesh that need the same turn share a copy.
    keys = np.column_stack([instances.meshes[rows], turns.reshape(-1, 9)])
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    originals = instances.meshes[rows[firsts]]
    sizes = np.array([len(mesh.triangles) for mesh in meshes])
    limits.TRIANGLES.check(int(sizes.sum() + sizes[originals].sum()), instances.name_of(int(rows[0])))
    instances.meshes[rows] = len(meshes) + copies.ravel()
    instances.matrices[rows, :3, :3] @= turns.transpose(0, 2, 1)
    meshes += [_turned(meshes[original], turn) for original, turn in zip(originals, turns[firsts], strict=True)]


def _world_linears(hierarchy: Hierarchy) -> Floats:
    """Returns each node's [3, 3] map to the world. Every round doubles the number of ancestors that are taken in."""
    linears = hierarchy.matrices[:, :3, :3].copy()
    parents = hierarchy.parents.copy()
    while (parents >= 0).any():
        below = np.flatnonzero(parents >= 0)
        linears[below] = linears[parents[below]] @ linears[below]
        parents[below] = parents[parents[below]]
    return linears


def _volumes(linears: Floats) -> Floats:
    return np.asarray(np.abs(np.einsum("ni,ni->n", np.cross(linears[..., 0], linears[..., 1]), linears[..., 2])))


def _edge_lengths(linears: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("nij,nij->nj", linears, linears)))


def _turned(mesh: Mesh, turn: Floats) -> Mesh:
    matrix = turn.T.astype(np.float32)
    normals = None if mesh.normals is None else mesh.normals @ matrix
    turned = replace(mesh, points=mesh.points @ matrix, normals=normals)
    keys = mesh.deformation
    if keys is None:
        return turned
    return replace(turned, deformation=Deformation(keys.times_ns, lambda key: keys.points_at(key) @ matrix))
