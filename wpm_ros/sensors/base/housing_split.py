"""Gives a housing that was merged into a larger mesh an instance of its own, so that a sensor can see past it alone."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats, without_scale
from wpm_ros.scene.data import Mesh, Scene
from wpm_ros.sensors.base.housing import LARGEST_HOUSING_M, box_holds, is_enclosed_by
from wpm_ros.sensors.base.housing_survey import Rows, box_of, survey_of
from wpm_ros.sensors.base.kind import FoundSensor

_SMALLEST_HOST = 2.0
"""A mesh is split only if it is this many times as long as the housing. A smaller one is itself the housing."""


def split_housings(scene: Scene, sensors: Iterable[FoundSensor]) -> Scene:
    """Returns the scene with each merged housing of a ray sensor as a new instance, or as it is if it has none."""
    pieces: dict[int, list[NDArray[np.bool_]]] = {}
    for sensor in sensors:
        if "ignore_prims" not in sensor.kind.config_type.model_fields:
            continue
        survey = survey_of(scene)
        for path in sensor.definition.tiles:
            node = scene.hierarchy.nodes[path]
            pose = without_scale(survey.node_matrices[[node]], sensor.authored_axes(scene))[0]
            near = survey.neighbours(node, pose[None, :3, 3], reach_m=1e-4)
            for row in near.rows[near.on_robot].tolist():
                piece = _enclosing_piece(survey.triangles(row, np.linalg.inv(pose)))
                if piece is not None:
                    pieces.setdefault(row, []).append(piece)
    return _with_pieces(scene, pieces) if pieces else scene


def _enclosing_piece(triangles: Floats) -> NDArray[np.bool_] | None:
    """Flags the triangles of the small, separate shells that enclose the origin and of all that is inside them."""
    first, second, third = triangles.transpose(1, 0, 2)
    lows = np.minimum(np.minimum(first, second), third)
    highs = np.maximum(np.maximum(first, second), third)
    near = np.flatnonzero(((lows <= LARGEST_HOUSING_M) & (highs >= -LARGEST_HOUSING_M)).all(1))
    # Most meshes leave here, before the slow search for shells.
    if not len(near) or not is_enclosed_by(triangles[near]):
        return None
    shells = _connected_shells(triangles[near])
    shell_lows = np.full((shells.max() + 1, 3), np.inf)
    shell_highs = -shell_lows
    np.minimum.at(shell_lows, shells, lows[near])
    np.maximum.at(shell_highs, shells, highs[near])
    is_small = (shell_highs - shell_lows).max(1) <= LARGEST_HOUSING_M
    holds_origin = ((shell_lows <= 1e-4) & (shell_highs >= -1e-4)).all(1)
    around = np.flatnonzero(is_small & holds_origin)
    enclosing = [shell for shell in around if is_enclosed_by(triangles[near[shells == shell]])]
    if not enclosing:
        return None
    box = box_of(np.array([shell_lows[enclosing], shell_highs[enclosing]]))
    if np.ptp(box_of(triangles), axis=0).max() < _SMALLEST_HOST * np.ptp(box, axis=0).max():
        return None
    piece = np.zeros(len(triangles), bool)
    piece[near] = box_holds(box, shell_lows, shell_highs)[shells]
    return piece


def _connected_shells(triangles: Floats) -> Rows:
    """Numbers the triangles by connected shell. Corners at one position are one vertex, however they are indexed."""
    positions = np.ascontiguousarray(triangles.reshape(-1, 3))
    _, vertices = np.unique(positions.view("V24").ravel(), return_inverse=True)
    corners = vertices.reshape(-1, 3)
    # Each vertex points to a lower one of its shell. Every pass joins the shells that share a triangle.
    roots = np.arange(corners.max() + 1)
    while (roots[corners] != roots[corners[:, :1]]).any():
        corner_roots = roots[corners]
        np.minimum.at(roots, corner_roots.ravel(), np.repeat(corner_roots.min(1), 3))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return np.unique(roots[corners[:, 0]], return_inverse=True)[1]


def _with_pieces(scene: Scene, pieces: dict[int, list[NDArray[np.bool_]]]) -> Scene:
    """Moves each piece's triangles to a new row at the end of the instances. Copies of one robot share their meshes."""
    old = scene.instances
    meshes = list(scene.meshes)
    made: dict[tuple[int, bytes], int] = {}

    def mesh_row(original: int, kept: NDArray[np.bool_]) -> int:
        key = original, kept.tobytes()
        if key not in made:
            made[key] = len(meshes)
            meshes.append(_part_of(meshes[original], kept))
        return made[key]

    row_meshes = old.meshes.tolist()
    hosts = []
    for row, flags in pieces.items():
        original = row_meshes[row]
        rest = np.ones_like(flags[0])
        for piece in flags:
            moved = piece & rest
            if moved.any() and (rest & ~moved).any():
                rest &= ~moved
                hosts.append(row)
                row_meshes.append(mesh_row(original, moved))
        row_meshes[row] = mesh_row(original, rest)

    count = len(old.meshes)
    sources = np.append(np.arange(count), hosts)

    def name_of(row: int) -> str:
        return old.name_of(row) if row < count else f"{old.name_of(hosts[row - count])} (housing)"

    instances = replace(
        old,
        meshes=np.array(row_meshes, np.int32),
        nodes=old.nodes[sources],
        matrices=old.matrices[sources],
        first_slots=old.first_slots[sources],
        classes=old.classes[sources],
        name_of=name_of,
        owners=None if old.owners is None else np.append(old.owners, np.arange(count, len(sources), dtype=np.int32)),
    )
    return replace(scene, meshes=tuple(meshes), instances=instances)


def _part_of(mesh: Mesh, kept: NDArray[np.bool_]) -> Mesh:
    used, triangles = np.unique(mesh.triangles[kept], return_inverse=True)
    return replace(
        mesh,
        points=mesh.points[used],
        triangles=triangles.reshape(-1, 3).astype(np.int32),
        slots=None if mesh.slots is None else mesh.slots[kept],
        normals=None if mesh.normals is None else mesh.normals[kept],
    )
