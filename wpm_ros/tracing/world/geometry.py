"""The scene's distinct meshes on a device, each with its tree. Rigid motion never changes them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Mesh, Scene
from wpm_ros.scene.playback import Playback
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.types import Node
from wpm_ros.tracing.world import bvh
from wpm_ros.tracing.world.precision import PrecisionWarnings, common_limit
from wpm_ros.tracing.world.shapes import Shapes, rebased

MAX_SHAPES = 256
"""The most shapes that a deforming mesh takes within one capture. It morphs linearly between them."""
TRIANGLE_BUDGET = 2**22
"""The most triangles that all shapes of a capture have together, beyond `_GUARANTEED_SHAPES` of each mesh."""

_GUARANTEED_SHAPES = 6
_SPARE_ROWS = 256
"""Each array has room for this many more rows, so that spawning a box copies none of them."""
_MESH_COLUMNS = (
    *("origins", "rest_bounds", "bounds", "deforms", "sizes"),
    *("first_triangles", "first_faces", "first_normals"),
)
_TOO_MANY_SHAPES = (
    "its mesh takes more shapes in one capture than there is room for. "
    "Give it fewer time samples or triangles, or shorten the capture"
)


@dataclass(frozen=True, eq=False)
class _Tree:
    """A tree is one mesh's nodes, with its points relative to `origin` and its triangles' order in the leaves."""

    origin: NDArray[np.float64]
    points: NDArray[np.float32]
    nodes: NDArray[np.void]
    order: NDArray[np.int32]


@dataclass(frozen=True)
class _Entry:
    """An entry is a mesh to be held. A deforming one plays for one spawned object, or for the loaded scene."""

    mesh: Mesh
    spawned: Spawned | None = None


class Geometry:
    """Geometry holds the arrays of all meshes, end to end, and tables that say where each mesh starts.

    The loaded meshes come first, and then those of spawned objects. In `triangles` the rigid meshes come first. The
    rest is laid out anew for each window, with the deforming meshes' shapes. A mirror is replaced when it is too small.
    """

    def __init__(self, scene: Scene, device: wp.Device, workers: Executor, warnings: PrecisionWarnings) -> None:
        self._scene, self.device, self._warnings = scene, device, warnings
        self.origins = np.empty((0, 3))
        """The offset that was subtracted from each mesh's points."""
        self.rest_bounds = np.empty((0, 2, 3))
        """The lowest and the highest corner of each mesh as it was loaded."""
        self.bounds = np.empty((0, 2, 3))
        """The same during the window of the last `deform`."""
        self.deforms = np.empty(0, bool)
        self.sizes, self.roots, self.first_triangles, self.first_faces, self.first_normals = np.empty((5, 0), np.int32)
        self.nodes, self.triangles = Mirror(device, Node, 0), Mirror(device, wp.vec4, (0, 3))
        self.face_slots, self.normals = Mirror(device, int, 0), Mirror(device, wp.mat33, 0)
        self._node_count = self._rigid_count = self._face_count = self._normal_count = 0
        self.triangle_orders: WeakKeyDictionary[Mesh, NDArray[np.int32]] = WeakKeyDictionary()
        """The order in which each painted mesh's triangles lie in its tree."""
        self._shapes: dict[int, Shapes] = {}
        self._window_ns: tuple[int, int] | None = None
        self._shape_times_ns: dict[int, NDArray[np.int64]] = {}

        meshes = scene.meshes
        trees = [_build_tree(mesh) for mesh in meshes[:1]]  # This one compiles the kernels, which threads must not.
        trees += workers.map(_build_tree, meshes[1:])
        self._append([_Entry(mesh) for mesh in meshes], trees)
        self._loaded_counts = self._node_count, self._rigid_count, self._face_count, self._normal_count
        self._added: dict[_Entry, int] = {}
        self._added_trees: WeakKeyDictionary[Mesh, _Tree] = WeakKeyDictionary()
        slots = scene.instances.slot_materials
        self.slot_materials = _written(Mirror(device, int, 0), 0, slots)

    def hold(self, objects: Sequence[Spawned]) -> None:
        """Holds the meshes of these spawned objects. Those of others are dropped when a new mesh comes."""
        wanted = dict.fromkeys(entry for spawned in objects for entry in _entries(spawned))
        new = [entry for entry in wanted if entry not in self._added]
        unwanted = self._added.keys() - wanted.keys()
        if (new and unwanted) or any(entry.spawned for entry in unwanted):
            self._drop_added()
            new = list(wanted)
        for entry in new:
            if entry.mesh not in self._added_trees:
                self._added_trees[entry.mesh] = _build_tree(entry.mesh)
        if new:
            first_row = len(self.sizes)
            self._append(new, [self._added_trees[entry.mesh] for entry in new])
            self._added |= {entry: row for row, entry in enumerate(new, first_row)}

    def mesh_rows(self, spawned: Spawned) -> list[int]:
        """Returns the row of each mesh of an object that is held."""
        return [self._added[entry] for entry in _entries(spawned)]

    def set_added_slots(self, materials: NDArray[np.int32]) -> None:
        """Writes the materials of the spawned objects' slots, after the loaded ones."""
        self.slot_materials = _written(self.slot_materials, len(self._scene.instances.slot_materials), materials)

    def deform(self, start_ns: int, end_ns: int) -> dict[int, NDArray[np.int64]]:
        """Writes each deforming mesh's shapes during a window, and returns their times by mesh."""
        if not self._shapes or self._window_ns == (start_ns, end_ns):
            return self._shape_times_ns
        self._window_ns = None
        self._shape_times_ns = self._choose_times(start_ns, end_ns)
        counts = np.array([len(times_ns) for times_ns in self._shape_times_ns.values()])
        starts = self._rigid_count + _starts(counts * self.sizes[self.deforms])
        self._reserve(int(starts[-1]))
        self.first_triangles[self.deforms] = starts[:-1]
        for row, times_ns in self._shape_times_ns.items():
            self._write_shapes(row, times_ns)
        self.triangles.push(self._rigid_count, int(starts[-1]))
        self._window_ns = start_ns, end_ns
        return self._shape_times_ns

    def _choose_times(self, start_ns: int, end_ns: int) -> dict[int, NDArray[np.int64]]:
        """Returns the times of each deforming mesh's shapes: all its keys, or with a warning as many as fit."""
        times_ns = {row: shapes.key_times(start_ns, end_ns) for row, shapes in self._shapes.items()}
        wanted = np.array([len(times) for times in times_ns.values()])
        limit = common_limit(wanted, self.sizes[self.deforms], _GUARANTEED_SHAPES, MAX_SHAPES, TRIANGLE_BUDGET)
        cut = np.flatnonzero(self.deforms)[wanted > limit]
        for row in cut.tolist():
            times_ns[row] = times_ns[row][np.arange(limit) * (len(times_ns[row]) - 1) // (limit - 1)]
        if len(cut):
            instances = self._scene.instances
            roots = [entry.spawned.node for entry, row in self._added.items() if entry.spawned and row in cut]
            nodes = np.append(instances.nodes[np.isin(instances.meshes, cut)], np.array(roots, np.int32))
            self._warnings.warn(nodes, _TOO_MANY_SHAPES)
        return times_ns

    def _reserve(self, triangles: int) -> None:
        if triangles > len(self.triangles.host):
            spare = (triangles - self._rigid_count) // 4
            self.triangles = self.triangles.grown(self._rigid_count, triangles + spare)

    def _write_shapes(self, row: int, times_ns: NDArray[np.int64]) -> None:
        """Writes one mesh's shapes, and refits its tree around all of them."""
        shapes = self._shapes[row]
        points = shapes.points(times_ns)
        root, end = self.roots[row : row + 2].tolist()
        bvh.gather_triangles(points, shapes.corners, self.triangles.host_array[int(self.first_triangles[row]) :])
        bvh.fit_mesh_tree(bvh.bound_triangles(points, shapes.corners), self.nodes.host_array[root:end])
        self.nodes.push(root, end)
        root_bounds = self.nodes.host["bounds"][root]
        self.bounds[row] = root_bounds[:3].min(1), root_bounds[3:].max(1)

    def _append(self, entries: Sequence[_Entry], trees: Sequence[_Tree]) -> None:
        """Adds meshes after those that are held. It allocates first, so running out of memory changes nothing."""
        meshes = [entry.mesh for entry in entries]
        self.triangle_orders |= {mesh: tree.order for mesh, tree in zip(meshes, trees, strict=True) if mesh.is_painted}
        deforms = np.array([mesh.deformation is not None for mesh in meshes], bool)
        sizes = np.array([len(mesh.triangles) for mesh in meshes], np.int32)
        roots = self._node_count + _starts([len(tree.nodes) for tree in trees])
        starts = self._rigid_count + _starts(sizes * ~deforms)
        shape_room = _GUARANTEED_SHAPES * int(sizes[deforms].sum())
        self.nodes = _with_room(self.nodes, self._node_count, int(roots[-1]))
        self.triangles = _with_room(self.triangles, self._rigid_count, int(starts[-1]) + shape_room)
        slots = [mesh.slots for mesh in meshes]
        normals = [None if mesh.deformation else mesh.normals for mesh in meshes]
        self.face_slots, first_faces, face_count = _per_triangle(self.face_slots, self._face_count, slots, trees)
        self.normals, first_normals, normal_count = _per_triangle(self.normals, self._normal_count, normals, trees)

        for index, (entry, tree) in enumerate(zip(entries, trees, strict=True)):
            self.nodes.host[roots[index] : roots[index + 1]] = tree.nodes
            corners = entry.mesh.triangles[tree.order]
            if deformation := entry.mesh.deformation:
                playback = entry.spawned.playback if entry.spawned else Playback(0, self._scene.loop_ns)
                self._shapes[len(self.sizes) + index] = Shapes(deformation, playback, tree.origin, corners)
            else:
                bvh.gather_triangles(tree.points[None], corners, self.triangles.host_array[int(starts[index]) :])
        self.nodes.push(self._node_count, int(roots[-1]))
        self.triangles.push(self._rigid_count, int(starts[-1]))
        wp.synchronize_device(self.device)  # `deform` rewrites rows that may still be on their way.

        bounds = np.array([_bounds(tree.points) for tree in trees]).reshape(-1, 2, 3)
        self.origins = np.concatenate([self.origins, np.array([tree.origin for tree in trees]).reshape(-1, 3)])
        self.rest_bounds = np.concatenate([self.rest_bounds, bounds])
        self.bounds = np.concatenate([self.bounds, bounds])
        self.deforms = np.concatenate([self.deforms, deforms])
        self.sizes = np.concatenate([self.sizes, sizes])
        self.roots = np.concatenate([self.roots[:-1], roots])
        self.first_triangles = np.concatenate([self.first_triangles, starts[:-1]])
        self.first_faces = np.concatenate([self.first_faces, first_faces])
        self.first_normals = np.concatenate([self.first_normals, first_normals])
        self._node_count, self._rigid_count = int(roots[-1]), int(starts[-1])
        self._face_count, self._normal_count = face_count, normal_count
        self._window_ns = None

    def _drop_added(self) -> None:
        count = len(self._scene.meshes)
        for column in _MESH_COLUMNS:
            setattr(self, column, getattr(self, column)[:count])
        self.roots = self.roots[: count + 1]
        self._node_count, self._rigid_count, self._face_count, self._normal_count = self._loaded_counts
        self._shapes = {row: shapes for row, shapes in self._shapes.items() if row < count}
        self._added, self._shape_times_ns, self._window_ns = {}, {}, None


def _entries(spawned: Spawned) -> Iterable[_Entry]:
    return (_Entry(mesh, spawned if mesh.deformation else None) for mesh in spawned.part.meshes)


def _with_room(mirror: Mirror, kept: int, needed: int) -> Mirror:
    """Returns `mirror` if it has `needed` rows, or else a larger copy of its first `kept`."""
    return mirror if max(needed, 1) <= len(mirror.host) else mirror.grown(kept, needed + kept // 8 + _SPARE_ROWS)


def _written(mirror: Mirror, start: int, rows: NDArray[Any]) -> Mirror:
    """Returns `mirror`, or a larger copy if it needs one, with `rows` from `start` on."""
    mirror = _with_room(mirror, start, start + len(rows))
    mirror.write(start, rows)
    return mirror


def _per_triangle(
    mirror: Mirror, used: int, values: Sequence[NDArray[Any] | None], trees: Sequence[_Tree]
) -> tuple[Mirror, NDArray[np.int32], int]:
    """Writes the meshes' values in their trees' order, after the mirror's `used` rows.

    Returns the mirror, where each mesh's values start or -1 for none, and where the last ones end.
    """
    has_values = np.array([part is not None for part in values], bool)
    starts = used + _starts([0 if part is None else len(part) for part in values])
    mirror = _with_room(mirror, used, int(starts[-1]))
    for part, tree, start in zip(values, trees, starts[:-1], strict=True):
        if part is not None:
            mirror.host[start : start + len(part)] = part[tree.order]
    mirror.push(used, int(starts[-1]))
    return mirror, np.where(has_values, starts[:-1], -1), int(starts[-1])


def _build_tree(mesh: Mesh) -> _Tree:
    low, high = _bounds(mesh.points)
    # A mesh far from its own origin is moved there, or rays in its frame would lose their precision.
    is_far = np.abs(low + high).max() > 4 * (high - low).max()
    origin = (low + high) / 2 if is_far else np.zeros(3)
    points = rebased(mesh.points, origin)
    return _Tree(origin, points, *bvh.build_mesh_tree(bvh.bound_triangles(points[None], mesh.triangles)))


def _bounds(points: NDArray[np.float32]) -> NDArray[np.float64]:
    columns = np.ascontiguousarray(points.T)
    return np.array([columns.min(1), columns.max(1)], np.float64)


def _starts(sizes: ArrayLike) -> NDArray[np.int32]:
    """Returns where each of some consecutive parts starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
