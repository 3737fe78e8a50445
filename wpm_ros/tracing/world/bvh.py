"""Host kernels that make the acceleration structure: trees, triangle records and placed boxes."""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.tracing.device import configure_module, launch_on_host, on_host
from wpm_ros.tracing.types import LEAF_TRIANGLES, WIDTH, Key, Node
from wpm_ros.tracing.world.keyframes import LONGEST_JUMP_S

configure_module(__name__, cpu_header="bvh.h")

HOST_ONLY = True

Box: Any = wp.types.matrix((2, 4), float)
"""A box is its lowest and its highest corner, padded for vector loads."""

_MESH_MARGIN = 4e-6
"""The share of its coordinates by which a box is padded, for the edge tolerance of the triangle test."""
_INSTANCE_MARGIN = 3e-7
"""The same for an instance far from the scene's middle. It covers only the rounding of the box and of the ray."""
_THINNEST = wp.constant(wp.float64(1e-7))
_LONGEST_JUMP_S = wp.constant(wp.float64(LONGEST_JUMP_S))


@wp.func_native("return wpm::build_tree((wpm::Box*)boxes.data, order.data, order.shape[0], leaf_size, nodes.data);")
def _native_build(  # type: ignore[empty-body]
    boxes: wp.array[Box], order: wp.array[int], leaf_size: int, nodes: wp.array[Node]
) -> int: ...


@wp.func_native("wpm::fit_tree((const wpm::Box*)boxes.data, nodes.data, count, far_margin);")
def _native_fit(boxes: wp.array[Box], nodes: wp.array[Node], count: int, far_margin: float) -> None: ...


@wp.kernel
def _build(
    boxes: wp.array[Box],
    order: wp.array[int],
    leaf_size: int,
    far_margin: float,
    nodes: wp.array[Node],
    node_count: wp.array[int],
) -> None:
    node_count[0] = _native_build(boxes, order, leaf_size, nodes)
    _native_fit(boxes, nodes, node_count[0], far_margin)


@wp.kernel
def _fit(boxes: wp.array[Box], nodes: wp.array[Node]) -> None:
    _native_fit(boxes, nodes, nodes.shape[0], _MESH_MARGIN)


@wp.func
def _box(low: wp.vec3, high: wp.vec3) -> Box:
    return Box(low[0], low[1], low[2], 0.0, high[0], high[1], high[2], 0.0)


@wp.kernel
def _bound_triangles(points: wp.array2d[wp.vec3], corners: wp.array[wp.vec3i], boxes: wp.array[Box]) -> None:
    triangle = wp.tid()
    low = points[0, corners[triangle][0]]
    high = low
    for shape in range(points.shape[0]):
        for corner in range(3):
            point = points[shape, corners[triangle][corner]]
            low = wp.min(low, point)
            high = wp.max(high, point)
    boxes[triangle] = _box(low, high)


@wp.kernel
def _gather_triangles(points: wp.array2d[wp.vec3], corners: wp.array[wp.vec3i], triangles: wp.array2d[wp.vec4]) -> None:
    triangle = wp.tid()
    for shape in range(points.shape[0]):
        a = points[shape, corners[triangle][0]]
        b = points[shape, corners[triangle][1]]
        c = points[shape, corners[triangle][2]]
        # In float32 the normal of a long, thin triangle is off by enough to move its far end by centimetres.
        normal = wp.vec3(wp.normalize(wp.cross(wp.vec3d(b) - wp.vec3d(a), wp.vec3d(c) - wp.vec3d(a))))
        for axis in range(3):
            triangles[shape * corners.shape[0] + triangle, axis] = wp.vec4(a[axis], b[axis], c[axis], normal[axis])


@wp.func
def _linear(matrix: wp.mat44d) -> wp.mat33d:
    return wp.mat33d(
        matrix[0, 0], matrix[0, 1], matrix[0, 2],
        matrix[1, 0], matrix[1, 1], matrix[1, 2],
        matrix[2, 0], matrix[2, 1], matrix[2, 2],
    )  # fmt: skip


@wp.func
def _translation(matrix: wp.mat44d) -> wp.vec3d:
    return wp.vec3d(matrix[0, 3], matrix[1, 3], matrix[2, 3])


@wp.func
def _cofactors(linear: wp.mat33d) -> wp.mat33d:
    return wp.matrix_from_rows(
        wp.cross(linear[1], linear[2]), wp.cross(linear[2], linear[0]), wp.cross(linear[0], linear[1])
    )


@wp.func
def _invert(linear: wp.mat33d) -> wp.mat33:
    """Inverts a linear map. A shape scaled flat keeps a sliver of thickness, and a line or a point gives zero."""
    cofactors = _cofactors(linear)
    area = wp.sqrt(wp.ddot(cofactors, cofactors))
    if area < wp.float64(1e-24):
        return wp.mat33(0.0)
    thinnest = _THINNEST * wp.sqrt(area)
    solid = linear
    if wp.abs(wp.determinant(linear)) < wp.float64(0.5) * thinnest * area:
        solid = linear + cofactors * (thinnest / area)
    return wp.mat33(wp.transpose(_cofactors(solid)) / wp.determinant(solid))


@wp.func
def _reach(linear: wp.mat33d, half_size: wp.vec3d) -> wp.vec3d:
    """Returns the half size of the axis-aligned box around a transformed box."""
    return wp.vec3d(
        wp.dot(wp.abs(linear[0]), half_size), wp.dot(wp.abs(linear[1]), half_size), wp.dot(wp.abs(linear[2]), half_size)
    )


@wp.kernel
def _place(
    anchor_times: wp.array[wp.float64],
    anchor_matrices: wp.array[wp.mat44d],
    spans: wp.array[wp.vec3i],
    to_anchor: wp.array[wp.mat44d],
    mesh_bounds: wp.array2d[wp.vec3d],
    scene_centre: wp.vec3d,
    keys: wp.array[Key],
    boxes: wp.array[Box],
) -> None:
    instance = wp.tid()
    first_source, count, first_key = spans[instance][0], spans[instance][1], spans[instance][2]
    centre = (mesh_bounds[instance, 1] + mesh_bounds[instance, 0]) / wp.float64(2.0)
    half_size = mesh_bounds[instance, 1] - centre
    low = wp.vec3d(wp.float64(1e30))
    high = -low
    for step in range(count):
        source = first_source + step
        matrix = anchor_matrices[source] @ to_anchor[instance]
        linear = _linear(matrix)
        key = Key()
        key.time = float(anchor_times[source])
        key.position = _translation(matrix)
        key.inverse = _invert(linear)
        reach = _reach(linear, half_size)
        if step + 1 < count:
            duration = anchor_times[source + 1] - anchor_times[source]
            if duration > _LONGEST_JUMP_S:
                change = anchor_matrices[source + 1] @ to_anchor[instance] - matrix
                key.rate = float(wp.float64(1.0) / duration)
                key.velocity = wp.vec3(_translation(change) / duration)
                key.velocity_gradient = wp.mat33(_linear(change) / duration)
                # Between keys a turning shape bulges out of the boxes at both ends.
                reach += _reach(_linear(change), half_size + wp.abs(centre))
        keys[first_key + step] = key
        middle = linear @ centre + _translation(matrix) - scene_centre
        reach += wp.vec3d(wp.float64(4e-6) * wp.max(reach))
        low = wp.min(low, middle - reach)
        high = wp.max(high, middle + reach)
    boxes[instance] = _box(wp.vec3(low), wp.vec3(high))


def most_nodes(items: int, leaf_size: int) -> int:
    """Returns the most nodes that a tree over `items` can have.

    Each node either has eight children, or has only leaves and more items than one leaf holds.
    """
    return items // (leaf_size + 1) + items // (WIDTH - 1) + 1


def build_mesh_tree(boxes: wp.array[Box]) -> tuple[NDArray[np.void], NDArray[np.int32]]:
    """Builds the tree over a mesh's triangles. Returns its nodes, root first, and the triangles in its order."""
    return _build_tree(boxes, LEAF_TRIANGLES, _MESH_MARGIN)


def build_instance_tree(boxes: wp.array[Box]) -> tuple[NDArray[np.void], NDArray[np.int32]]:
    """Builds a tree over placed instances. Returns its nodes, root first, and the instances in its order."""
    return _build_tree(boxes, 1, _INSTANCE_MARGIN)


def _build_tree(boxes: wp.array[Box], leaf_size: int, far_margin: float) -> tuple[NDArray[np.void], NDArray[np.int32]]:
    """Builds a tree over `boxes`, which it reorders so that each leaf is a run of them.

    Returns the nodes, root first, and the former index of each box.
    """
    order, count = np.arange(len(boxes), dtype=np.int32), np.zeros(1, np.int32)
    nodes = wp.empty(most_nodes(len(boxes), leaf_size), Node, device="cpu")
    launch_on_host(_build, 1, boxes, order, leaf_size, far_margin, nodes, count)
    return nodes.numpy()[: count[0]].copy(), order


def fit_mesh_tree(boxes: wp.array[Box], nodes: wp.array[Node]) -> None:
    """Sets the bounds of a mesh's tree from its triangles' boxes, which are in the tree's order."""
    launch_on_host(_fit, 1, boxes, nodes)


def bound_triangles(points: NDArray[np.float32], corners: NDArray[np.int32]) -> wp.array[Box]:
    """Returns each triangle's box over all the shapes in `points`, which is [shapes, vertices, 3]."""
    boxes = wp.empty(len(corners), Box, device="cpu")
    launch_on_host(_bound_triangles, len(corners), on_host(points, wp.vec3), on_host(corners, wp.vec3i), boxes)
    return boxes


def gather_triangles(points: NDArray[np.float32], corners: NDArray[np.int32], triangles: wp.array2d[wp.vec4]) -> None:
    """Writes the rows of `SceneView.triangles` for each shape in `points`, one shape after another."""
    launch_on_host(_gather_triangles, len(corners), on_host(points, wp.vec3), on_host(corners, wp.vec3i), triangles)


def place(
    anchor_times_s: NDArray[np.float64],
    anchor_matrices: NDArray[np.float64],
    spans: NDArray[np.int32],
    to_anchor: NDArray[np.float64],
    mesh_bounds: NDArray[np.float64],
    scene_centre: NDArray[np.float64],
    keys: wp.array[Key],
) -> wp.array[Box]:
    """Writes each instance's keys, and returns the box that it sweeps, relative to `scene_centre`.

    A row of `spans` is where the instance's anchor starts in the first two arrays, how many entries it has
    there, and where the keys go.
    """
    boxes = wp.empty(len(spans), Box, device="cpu")
    if len(spans):
        inputs = map(np.ascontiguousarray, (anchor_times_s, anchor_matrices, spans, to_anchor, mesh_bounds))
        launch_on_host(_place, len(spans), *inputs, wp.vec3d(*scene_centre.tolist()), keys, boxes)
    return boxes
