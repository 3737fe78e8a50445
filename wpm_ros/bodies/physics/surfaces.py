"""A scene's solid surfaces: its colliders where a model has any, and otherwise what the sensors see."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Mesh, Scene, Shapes, Visibility

Rows = NDArray[np.intp]
DEFAULT_FRICTION = 0.5


@dataclass(frozen=True, eq=False)
class Surface:
    """A surface is one placed mesh."""

    path: str
    node: int
    mesh: Mesh
    matrix: Floats
    """The [4, 4] transform from the mesh to the node."""
    friction: float
    visibility: Visibility | None
    """When it is there, if that is animated."""


class Surfaces:
    """This table has a row for each solid surface of a scene, whose nodes are numbered from `first_node` on."""

    def __init__(self, scene: Scene, first_node: int = 0) -> None:
        self._physics = scene.physics
        self._first_node = first_node
        parts = [Shapes(scene.meshes, scene.instances), *filter(None, [scene.hidden_colliders])]
        self.meshes = [mesh for part in parts for mesh in part.meshes]
        self._tables = [part.instances for part in parts]
        self._seen_count = len(scene.instances.nodes)
        nodes = np.concatenate([table.nodes for table in self._tables])
        self._rows = np.flatnonzero(~np.isin(nodes, list(self._physics.intangible)))
        self.nodes = nodes[self._rows] + first_node
        mesh_rows = [table.meshes + place * len(scene.meshes) for place, table in enumerate(self._tables)]
        self.mesh_rows = np.concatenate(mesh_rows)[self._rows]
        self.matrices = np.concatenate([table.matrices for table in self._tables])[self._rows]
        changing = [
            row + place * self._seen_count for place, table in enumerate(self._tables) for row in table.visibility
        ]
        self.comes_and_goes = np.isin(self._rows, changing)

    def __getitem__(self, row: int) -> Surface:
        table, own_row = self._tables[0], int(self._rows[row])
        if own_row >= self._seen_count:
            table, own_row = self._tables[1], own_row - self._seen_count
        mesh, visibility = self.meshes[self.mesh_rows[row]], table.visibility.get(own_row)
        node = int(self.nodes[row])
        return Surface(table.name_of(own_row), node, mesh, self.matrices[row], self.friction(row), visibility)

    def friction(self, row: int) -> float:
        return self._physics.frictions.get(int(self.nodes[row]) - self._first_node, DEFAULT_FRICTION)

    def of_body(self, nodes: Iterable[int]) -> list[Surface]:
        """Returns the surfaces that make up a body's shape: its colliders if it has any, and otherwise all."""
        rows = np.flatnonzero(np.isin(self.nodes, list(nodes))).tolist()
        colliders = [row for row in rows if int(self.nodes[row]) - self._first_node in self._physics.colliders]
        return [self[row] for row in colliders or rows]


def transformed(matrix: Floats, points: NDArray[np.floating]) -> Floats:
    """Applies a [4, 4] transform to [..., 3] points."""
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])
