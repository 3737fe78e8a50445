"""The scene's distinct meshes on a device, each with its tree. Rigid motion never changes them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from wpm_ros.scene.data import Mesh, Scene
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


class Geometry:
    """Geometry holds the arrays of all meshes, end to end, and tables that say where each mesh starts.

    In `triangles` the rigid meshes come first. The rest is laid out anew for each window, with the deforming meshes'
    shapes, and the mirror is replaced when those need more room.
    """

    def __init__(self, scene: Scene, device: wp.Device, workers: Executor, warnings: PrecisionWarnings) -> None:
        self._scene, self._device, self._warnings = scene, device, warnings
        meshes = scene.meshes
        trees = [_build_tree(mesh) for mesh in meshes[:1]]  # This one compiles the kernels, which threads must not.
        trees += workers.map(_build_tree, meshes[1:])

        self.origins = np.array([tree.origin for tree in trees]).reshape(-1, 3)
        """The offset that was subtracted from each mesh's points."""
        self.rest_bounds = np.array([_bounds(tree.points) for tree in trees]).reshape(-1, 2, 3)
        """The lowest and the highest corner of each mesh as it was loaded."""
        self.bounds = self.rest_bounds.copy()
        """The same during the window of the last `deform`."""
        self.deforms = np.array([mesh.deformation is not None for mesh in meshes], bool)
        self.sizes = np.array([len(mesh.triangles) for mesh in meshes], np.int32)
        self.roots = _starts([len(tree.nodes) for tree in trees])
        starts = _starts(self.sizes * ~self.deforms)
        self.first_triangles, self._rigid_count = starts[:-1], int(starts[-1])

        self.nodes = Mirror(device, Node, int(self.roots[-1]))
        shape_room = _GUARANTEED_SHAPES * int(self.sizes[self.deforms].sum())
        self.triangles = Mirror(device, wp.vec4, (self._rigid_count + shape_room, 3))
        self._shapes: dict[int, Shapes] = {}
        for row, (mesh, tree) in enumerate(zip(meshes, trees, strict=True)):
            self.nodes.host[self.roots[row] : self.roots[row + 1]] = tree.nodes
            corners = mesh.triangles[tree.order]
            if mesh.deformation:
                self._shapes[row] = Shapes(mesh.deformation, scene.loop_ns, tree.origin, corners)
            else:
                bvh.gather_triangles(tree.points[None], corners, self.triangles.host_array[int(starts[row]) :])
        self.nodes.push()
        self.triangles.push(0, self._rigid_count)

        self.face_slots, self.first_faces = self._per_triangle(int, [mesh.slots for mesh in meshes], trees)
        normals = [None if mesh.deformation else mesh.normals for mesh in meshes]
        self.normals, self.first_normals = self._per_triangle(wp.mat33, normals, trees)
        self.slot_materials = Mirror.of(device, int, scene.instances.slot_materials)
        self._window_ns: tuple[int, int] | None = None
        self._shape_times_ns: dict[int, NDArray[np.int64]] = {}
        wp.synchronize_device(device)  # `deform` rewrites rows that may still be on their way.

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
            self._warnings.warn(instances.nodes[np.isin(instances.meshes, cut)], _TOO_MANY_SHAPES)
        return times_ns

    def _reserve(self, triangles: int) -> None:
        if triangles > len(self.triangles.host):
            spare = (triangles - self._rigid_count) // 4
            grown = Mirror(self._device, wp.vec4, (triangles + spare, 3))
            grown.host[: self._rigid_count] = self.triangles.host[: self._rigid_count]
            grown.push(0, self._rigid_count)
            self.triangles = grown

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

    def _per_triangle(
        self, dtype: type, values: Sequence[NDArray[Any] | None], trees: Sequence[_Tree]
    ) -> tuple[Mirror, NDArray[np.int32]]:
        """Joins the meshes' values in their trees' order. Returns them, and where each mesh's start, or -1 for none."""
        has_values = np.array([part is not None for part in values], bool)
        starts = _starts(self.sizes * has_values)
        mirror = Mirror(self._device, dtype, int(starts[-1]))
        for part, tree, start in zip(values, trees, starts[:-1], strict=True):
            if part is not None:
                mirror.host[start : start + len(part)] = part[tree.order]
        mirror.push()
        return mirror, np.where(has_values, starts[:-1], -1)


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
