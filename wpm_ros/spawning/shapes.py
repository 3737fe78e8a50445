"""The box, the sphere and the cylinder, which have the same triangles as those of a USD scene."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Hierarchy, Material, Mesh, Scene
from wpm_ros.spawning.parts import Piece, assembled
from wpm_ros.usd.geometry.tessellation import Form, tessellate

MIN_SIZE_M = 1e-3
MAX_SIZE_M = 1e4

SHAPES = {"box": Form("Cube"), "sphere": Form("Sphere"), "cylinder": Form("Frustum", (1.0, 1.0))}


def shape(name: str, size: ArrayLike | None) -> Scene:
    """Returns a shape around the origin. `size` is its whole extent in metres: one number, or one for each axis."""
    mesh = _mesh(name)
    matrix = np.diag([*(_extents(name, 1.0 if size is None else size) / _unit_extents(name)), 1.0])
    hierarchy = Hierarchy({}, np.array([-1], np.int32), np.eye(4)[None])
    return assembled(name, hierarchy, [Piece(mesh, 0, matrix, Material())])


@cache
def _mesh(name: str) -> Mesh:
    return tessellate(SHAPES[name])


@cache
def _unit_extents(name: str) -> Floats:
    return np.asarray(np.ptp(_mesh(name).points, axis=0), np.float64).round()


def _extents(name: str, size: ArrayLike) -> Floats:
    try:
        extents = np.array(size, np.float64).reshape(-1)
    except (TypeError, ValueError):
        extents = np.empty(0)
    if name == "cylinder" and len(extents) == 2:
        extents = extents[[0, 0, 1]]
    if len(extents) not in (1, 3) or not ((extents >= MIN_SIZE_M) & (extents <= MAX_SIZE_M)).all():
        forms = "one length, a diameter and a height," if name == "cylinder" else "one length"
        raise ValueError(f"size should be {forms} or x, y and z, from {MIN_SIZE_M:g} to {MAX_SIZE_M:g} m, not {size!r}")
    return np.broadcast_to(extents, 3)
