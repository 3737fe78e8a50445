"""The scene's distinct meshes on a device, each with its tree. Rigid motion never changes them."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from wpm_ros.scene.data import Deformation, Mesh, Scene
from wpm_ros.scene.motion import looped_times
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.types import LEAF_TRIANGLES, Node
from wpm_ros.tracing.world import bvh

MAX_SHAPES = 6
"""How many shapes a deforming mesh takes within one capture. It morphs linearly between them."""


@dataclass(frozen=True, eq=False)
class _Tree:
    """A tree is one mesh's nodes, with its points relative to `origin` and its triangles' order in the leaves."""

    origin: NDArray[np.float64]
    points: NDArray[np.float32]
    nodes: NDArray[np.void]
    order: NDArray[np.int32]


class Geometry:
    """Geometry holds the arrays of all meshes, end to end, and tables that say where each mesh starts."""

    def __init__(self, scene: Scene, device: wp.Device, workers: Executor) -> None:
        self._scene = scene
        meshes = scene.meshes
        trees = [
            _build_tree(mesh) for mesh in meshes[:1]
        ]  # This one also compiles the kernels, which threads must not.
        trees += workers.map(_build_tree, meshes[1:])

        self.origins = np.array([tree.origin for tree in trees]).reshape(-1, 3)
        """The offset that was subtracted from each mesh's points."""
        self.bounds = np.array([_bounds(tree.points) for tree in trees]).reshape(-1, 2, 3)
        self.deforms = np.array([mesh.deformation is not None for mesh in meshes], bool)
        self.sizes = np.array([len(mesh.triangles) for mesh in meshes], np.int32)
        self.roots = _starts([len(tree.nodes) for tree in trees])
        self.first_triangles = _starts(self.sizes * np.where(self.deforms, MAX_SHAPES, 1))

        self.nodes = Mirror(device, Node, int(self.roots[-1]))
        self.triangles = Mirror(device, wp.vec4, (int(self.first_triangles[-1]), 3))
        self._corners: dict[int, NDArray[np.int32]] = {}
        self._shapes: dict[int, dict[int, NDArray[np.float32]]] = {}
        self._windows: dict[int, tuple[tuple[int, int], NDArray[np.int64]]] = {}
        for row, (mesh, tree) in enumerate(zip(meshes, trees, strict=True)):
            self.nodes.host[self.roots[row] : self.roots[row + 1]] = tree.nodes
            corners = mesh.triangles[tree.order]
            bvh.gather_triangles(
                tree.points[None], corners, self.triangles.host_array[int(self.first_triangles[row]) :]
            )
            if mesh.deformation:
                self._corners[row] = corners
        self.nodes.push()
        self.triangles.push()

        def per_triangle(
            dtype: type, values_of: Callable[[Mesh], NDArray[Any] | None]
        ) -> tuple[Mirror, NDArray[np.int32]]:
            has_values = np.array([values_of(mesh) is not None for mesh in meshes], bool)
            starts = _starts(self.sizes * has_values)
            mirror = Mirror(device, dtype, int(starts[-1]))
            for mesh, tree, start in zip(meshes, trees, starts, strict=False):
                if (values := values_of(mesh)) is not None:
                    mirror.host[start : start + len(values)] = values[tree.order]
            mirror.push()
            return mirror, np.where(has_values, starts[:-1], -1)

        self.face_slots, self.first_faces = per_triangle(int, lambda mesh: mesh.slots)
        self.normals, self.first_normals = per_triangle(
            wp.mat33, lambda mesh: None if mesh.deformation else mesh.normals
        )
        self.slot_materials = Mirror.of(device, int, scene.instances.slot_materials)
        wp.synchronize_device(device)  # `deform` rewrites rows that may still be on their way.

    def deform(self, row: int, start_ns: int, end_ns: int) -> NDArray[np.int64]:
        """Writes a deforming mesh's shapes during a window, refits its tree to all of them, and gives their times."""
        if row in self._windows and self._windows[row][0] == (start_ns, end_ns):
            return self._windows[row][1]
        deformation, loop_ns = self._scene.meshes[row].deformation, self._scene.loop_ns
        assert deformation is not None
        keys_ns = looped_times(deformation.times_ns, loop_ns, start_ns, end_ns)
        jumps_ns = keys_ns[1:][keys_ns[1:] == keys_ns[:-1]][:1]
        fixed_ns = np.unique([start_ns, end_ns, *jumps_ns, *(jumps_ns - 1)])
        spare, keys_ns = MAX_SHAPES - len(fixed_ns), np.setdiff1d(keys_ns, fixed_ns)
        if len(keys_ns) > spare:
            keys_ns = keys_ns[np.arange(1, spare + 1) * len(keys_ns) // (spare + 1)]
        times_ns = np.union1d(fixed_ns, keys_ns)

        earlier, self._shapes[row] = self._shapes.get(row, {}), {}
        points = np.array(
            [
                self._shape(row, deformation, time_ns, earlier)
                for time_ns in (times_ns % loop_ns if loop_ns else times_ns)
            ]
        )
        first, (root, end) = int(self.first_triangles[row]), self.roots[row : row + 2].tolist()
        bvh.gather_triangles(points, self._corners[row], self.triangles.host_array[first:])
        bvh.fit_tree(bvh.bound_triangles(points, self._corners[row]), self.nodes.host_array[root:end])
        self.triangles.push(first, first + len(points) * int(self.sizes[row]))
        self.nodes.push(root, end)
        root_bounds = self.nodes.host["bounds"][root]
        self.bounds[row] = root_bounds[:3].min(1), root_bounds[3:].max(1)
        self._windows[row] = (start_ns, end_ns), times_ns
        return times_ns

    def _shape(
        self, row: int, deformation: Deformation, time_ns: int, earlier: dict[int, NDArray[np.float32]]
    ) -> NDArray[np.float32]:
        """Returns a mesh's points at a stage time. Skinning is slow, so it reuses the last window's, in `earlier`."""
        shapes, keys_ns = self._shapes[row], deformation.times_ns
        before, after = np.clip(keys_ns.searchsorted(time_ns, "right") - np.array([1, 0]), 0, len(keys_ns) - 1).tolist()
        for key in (before, after):
            if key not in shapes:
                shapes[key] = (
                    earlier[key] if key in earlier else _rebased(deformation.points_at(key), self.origins[row])
                )
        share = np.float32((time_ns - keys_ns[before]) / (keys_ns[after] - keys_ns[before]) if after > before else 0)
        return shapes[before] + share * (shapes[after] - shapes[before])


def _build_tree(mesh: Mesh) -> _Tree:
    low, high = _bounds(mesh.points)
    # A mesh far from its own origin is moved there, or rays in its frame would lose their precision.
    is_far = np.abs(low + high).max() > 4 * (high - low).max()
    origin = (low + high) / 2 if is_far else np.zeros(3)
    points = _rebased(mesh.points, origin)
    return _Tree(origin, points, *bvh.build_tree(bvh.bound_triangles(points[None], mesh.triangles), LEAF_TRIANGLES))


def _rebased(points: NDArray[np.float32], origin: NDArray[np.float64]) -> NDArray[np.float32]:
    return (points - origin).astype(np.float32) if origin.any() else points


def _bounds(points: NDArray[np.float32]) -> NDArray[np.float64]:
    columns = np.ascontiguousarray(points.T)
    return np.array([columns.min(1), columns.max(1)], np.float64)


def _starts(sizes: ArrayLike) -> NDArray[np.int32]:
    """Returns where each of some consecutive parts starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
