"""Looks at the geometry close to a sensor, as it was authored for time zero. It uses NumPy alone, and no kernel."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Scene

Rows = NDArray[np.integer]

ROBOT_REACH_M = 3.0
"""A still group of prims may be a sensor's robot only if all its geometry is this near the sensor."""

_NO_NODE = -1
_BODY_SOURCES = ("wpm:body:follow_frame", "wpm:body:trajectory", "wpm:body:cmd_vel_topic")
_CHUNK_TRIANGLES = 2048


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A sensor's neighbours are the instances near it whose place relative to it the scene states."""

    rows: Rows
    on_robot: NDArray[np.bool_]
    """Whether each row is part of the sensor's robot. The others merely stand still as the sensor does."""


class Survey:
    """A survey holds the world bounds of a scene's instances, and finds those that belong with a sensor."""

    def __init__(self, scene: Scene) -> None:
        # It keeps only the scene's parts, so that the cache does not keep the scene alive.
        self._meshes = scene.meshes
        self._instances = instances = scene.instances
        hierarchy = scene.hierarchy
        self._parents = hierarchy.parents
        self.node_matrices = _world_matrices(hierarchy.parents, hierarchy.matrices)
        """The [nodes, 4, 4] transforms from node to world."""
        self.owners = np.arange(len(instances.meshes)) if instances.owners is None else instances.owners
        self.lows, self.highs = self._world_bounds()
        """The [instances, 3] corners of each instance's box in the world."""

        self._is_rigid = np.array([mesh.deformation is None for mesh in scene.meshes], bool)[instances.meshes]
        self._is_rigid[list(instances.visibility)] = False
        self._animated = list(hierarchy.animations)
        self._driven = [
            hierarchy.nodes[path]
            for path, prim in scene.prims.items()
            if any(prim.attributes.get(name) for name in _BODY_SOURCES) and path in hierarchy.nodes
        ]
        self._world_node = hierarchy.nodes.get("/World", _NO_NODE)
        self._instance_counts = self._count_below(instances.nodes)

    def neighbours(self, node: int, points: Floats, reach_m: float) -> Neighbours:
        """Returns the neighbours of the sensor on `node` whose boxes come within `reach_m` of the box of `points`."""
        is_near = _in_all_axes(self.lows <= points.max(0) + reach_m)
        is_near &= _in_all_axes(self.highs >= points.min(0) - reach_m)
        is_near &= self._is_rigid
        if not is_near.any():
            return Neighbours(np.empty(0, int), np.empty(0, bool))
        rows = np.flatnonzero(np.isin(self.owners, self.owners[is_near]))
        nodes, own = self._instances.nodes[rows], np.array([node])
        on_robot = self._nearest_above(nodes, [self._robot_root(node)]) != _NO_NODE
        moves_alike = self._nearest_above(nodes, self._animated) == self._nearest_above(own, self._animated)
        # Where a prim that is placed from outside was authored says nothing about where it will be.
        is_placed_alike = self._nearest_above(nodes, self._driven) == self._nearest_above(own, self._driven)
        kept = is_placed_alike & (on_robot | moves_alike)
        return Neighbours(rows[kept], on_robot[kept])

    def triangles(self, row: int, to_frame: Floats) -> Floats:
        """Returns an instance's [triangles, 3, 3] corners, in the frame that `to_frame` takes the world to."""
        mesh = self._meshes[self._instances.meshes[row]]
        matrix = to_frame @ self.node_matrices[self._instances.nodes[row]] @ self._instances.matrices[row]
        points: Floats = mesh.points @ matrix[:3, :3].T + matrix[:3, 3]
        return points.take(mesh.triangles, axis=0)

    def materials(self, row: int) -> Rows:
        """Returns the material of each of an instance's triangles."""
        mesh = self._meshes[self._instances.meshes[row]]
        slots = np.zeros(len(mesh.triangles), int) if mesh.slots is None else mesh.slots
        return self._instances.slot_materials[self._instances.first_slots[row] + slots]

    def _robot_root(self, node: int) -> int:
        """Returns the outermost node at or above a sensor's that moves, or that is a group of a robot's size."""
        position = self.node_matrices[node, :3, 3]
        is_within = _in_all_axes(self.lows >= position - ROBOT_REACH_M)
        is_within &= _in_all_axes(self.highs <= position + ROBOT_REACH_M)
        counts_within = self._count_below(self._instances.nodes[is_within])
        root = node
        while node != _NO_NODE:
            if node in self._driven:
                return node
            count = self._instance_counts[node]
            is_scenery = node == self._world_node or count == len(self.owners) or count > counts_within[node]
            if node in self._animated or not is_scenery:
                root = node
            node = int(self._parents[node])
        return root

    def _nearest_above(self, nodes: Rows, wanted: list[int]) -> Rows:
        """Returns, for each node, the nearest of `wanted` at or above it, or `_NO_NODE`."""
        found = nodes.copy()
        while True:
            climbing = (found != _NO_NODE) & ~np.isin(found, wanted)
            if not climbing.any():
                return found
            found[climbing] = self._parents[found[climbing]]

    def _count_below(self, nodes: Rows) -> Rows:
        """Counts, for every node of the scene, how many of `nodes` are at or below it."""
        counts = np.zeros(len(self._parents), int)
        while len(nodes):
            np.add.at(counts, nodes, 1)
            nodes = self._parents[nodes]
            nodes = nodes[nodes != _NO_NODE]
        return counts

    def _world_bounds(self) -> tuple[Floats, Floats]:
        instances = self._instances
        boxes = np.array([box_of(mesh.points) for mesh in self._meshes]).reshape(-1, 2, 3)
        centres = boxes.mean(1)[instances.meshes]
        halves = (boxes[:, 1] - boxes[:, 0])[instances.meshes] / 2
        matrices = self.node_matrices[instances.nodes] @ instances.matrices
        centres = np.einsum("nij,nj->ni", matrices[:, :3, :3], centres) + matrices[:, :3, 3]
        halves = np.einsum("nij,nj->ni", np.abs(matrices[:, :3, :3]), halves)
        # Stored by columns, since every query compares whole columns.
        return np.asfortranarray(centres - halves), np.asfortranarray(centres + halves)


_surveys: WeakKeyDictionary[Scene, Survey] = WeakKeyDictionary()


def survey_of(scene: Scene) -> Survey:
    """Returns a scene's survey, which all its sensors and their edits share."""
    if scene not in _surveys:
        _surveys[scene] = Survey(scene)
    return _surveys[scene]


def box_of(points: NDArray[np.floating]) -> Floats:
    """Returns the [2, 3] lowest and highest corners of the box around some points."""
    columns = np.ascontiguousarray(points.reshape(-1, 3).T)
    return np.array([columns.min(1), columns.max(1)], np.float64)


def hit_distances(triangles: Floats, aims: Floats, start_m: float = 0.0) -> Floats:
    """Returns how far a ray from the origin goes along each unit aim to a triangle beyond `start_m`, or infinity."""
    nearest = np.full(len(aims), np.inf)
    for first in range(0, len(triangles), _CHUNK_TRIANGLES):
        corners = _near_some_ray(triangles[first : first + _CHUNK_TRIANGLES], aims)
        # A triangle and the origin span a cone, and a ray hits the triangle if it is inside the cone's three sides.
        sides = np.cross(corners, np.roll(corners, -1, axis=1))
        volumes = np.einsum("ti,ti->t", sides[:, 0], corners[:, 2])
        sides *= np.sign(volumes)[:, None, None]
        inside = (volumes != 0)[:, None]
        for side in range(3):
            inside = inside & (_dot_products(sides[:, side], aims) >= 0)
        hit, ray = np.divmod(np.flatnonzero(inside), len(aims))
        with np.errstate(divide="ignore"):
            distances = np.abs(volumes[hit]) / np.einsum("hi,hi->h", sides[hit].sum(1), aims[ray])
        counts = distances > start_m
        np.minimum.at(nearest, ray[counts], distances[counts])
    return nearest


def spread_directions(count: int, half_angle_rad: float = np.pi) -> Floats:
    """Returns unit vectors that are spread evenly over a cone about +X, which by default is the whole sphere."""
    steps = np.arange(count) + 0.5
    forward = 1 - (1 - np.cos(half_angle_rad)) * steps / count
    turns = steps * np.pi * (3 - np.sqrt(5))
    aside = np.sqrt(1 - forward**2)
    return np.stack([forward, aside * np.cos(turns), aside * np.sin(turns)], 1)


def _near_some_ray(triangles: Floats, aims: Floats) -> Floats:
    """Drops the triangles whose bounding ball every ray misses, which in a fine mesh is nearly all of them."""
    centres = triangles[:, 0]
    edges = triangles[:, 1:] - centres[:, None]
    edge_squares = np.einsum("tei,tei->te", edges, edges)
    tangent_squares = np.einsum("ti,ti->t", centres, centres) - np.maximum(edge_squares[:, 0], edge_squares[:, 1])
    # A ray meets a ball if it gets as far toward the centre as a tangent does. The margin covers float32.
    farthest = _dot_products(aims, centres).max(0)
    is_near = (tangent_squares <= 0) | (farthest >= (1 - 1e-6) * np.sqrt(np.abs(tangent_squares)))
    near: Floats = triangles[is_near]
    return near


def _dot_products(rows: Floats, columns: Floats) -> NDArray[np.float32]:
    """Returns the dot product of every pair of vectors. On a busy machine, the threads of `@` make it far slower."""
    products: NDArray[np.float32] = np.einsum(
        "ri,ic->rc", rows.astype(np.float32), np.ascontiguousarray(columns.T, np.float32)
    )
    return products


def _in_all_axes(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return flags[:, 0] & flags[:, 1] & flags[:, 2]


def _world_matrices(parents: Rows, matrices: Floats) -> Floats:
    """Composes every node's transform with its ancestors', doubling the reach in each pass."""
    world, above = matrices.copy(), parents.copy()
    while (above != _NO_NODE).any():
        nodes = np.flatnonzero(above != _NO_NODE)
        world[nodes] = world[above[nodes]] @ world[nodes]
        above[nodes] = above[above[nodes]]
    return world
