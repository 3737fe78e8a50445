"""The GPU's intersect stage: one ray a thread, over the same trees and with the same test as packets.h."""

import warp as wp

from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.surface import key_at, mesh_triangle
from wpm_ros.tracing.types import MISS, WIDTH, Hit, Node, Placement, Ray, SceneView

# A fused edge function is not exactly antisymmetric, and would let rays through between triangles.
# Unrolled, the loop over a node's children would hold the whole node in registers, and few threads could run at once.
configure_module(__name__, fuse_fp=False, max_unroll=4)

_BOX_SLACK = wp.constant(1.000001)
_EDGE_SLACK = wp.constant(1.0e-6)
_EDGE_ON_SLOPE = wp.constant(4.0e-7)
_MAX_DEPTH = wp.constant(32)
_DONE = wp.constant(0x7FFFFFFF)

_Stack = wp.types.vector(_MAX_DEPTH, wp.uint32)
_Slots = wp.types.vector(_MAX_DEPTH, wp.uint8)

_MULTIPLY_ADD = """
#ifdef __CUDA_ARCH__
return fmaf(a, b, c);
#else
{
#pragma clang fp contract(on)
    return a * b + c;
}
#endif
"""


@wp.func_native(_MULTIPLY_ADD)
def _multiply_add(a: float, b: float, c: float) -> float:  # type: ignore[empty-body]
    """Returns a * b + c, rounded once. It is used wherever packets.h fuses, so that both devices round alike."""


@wp.func
def _scale_add(vector: wp.vec3, scale: float, added: wp.vec3) -> wp.vec3:
    result = wp.vec3()
    for axis in range(3):
        result[axis] = _multiply_add(vector[axis], scale, added[axis])
    return result


@wp.func
def _dot(a: wp.vec3, b: wp.vec3) -> float:
    return _multiply_add(a[0], b[0], _multiply_add(a[1], b[1], a[2] * b[2]))


@wp.func
def _reciprocal(direction: wp.vec3) -> wp.vec3:
    inverse = wp.vec3()
    for axis in range(3):
        inverse[axis] = 1.0 / wp.where(wp.abs(direction[axis]) < 1.0e-20, 1.0e-20, direction[axis])
    return inverse


@wp.func
def _nearest_child(
    nodes: wp.array[Node], node: int, slots: int, origin: wp.vec3, inverse: wp.vec3, near: float, far: float
) -> wp.vec2i:
    """Tests a node's children in the bit set `slots` against a ray. The node is read in place, to spare registers.

    Returns the nearest child that the ray reaches (0 if there is none), and the bit set of the others that it reaches.
    """
    nearest = far * 2.0
    child, child_bit, reached = int(0), int(0), int(0)
    for slot in range(WIDTH):
        if (slots >> slot) & 1 != 0 and nodes[node].children[slot] != 0:
            low, high = wp.vec3(), wp.vec3()
            for axis in range(3):
                low[axis] = (nodes[node].bounds[axis, slot] - origin[axis]) * inverse[axis]
                high[axis] = (nodes[node].bounds[axis + 3, slot] - origin[axis]) * inverse[axis]
            enter = wp.max(wp.max(wp.min(low, high)), near)
            if enter <= wp.min(wp.min(wp.max(low, high)), far) * _BOX_SLACK:
                reached |= 1 << slot
                if enter <= nearest:
                    nearest, child, child_bit = enter, nodes[node].children[slot], 1 << slot
    return wp.vec2i(child, reached ^ child_bit)


@wp.func
def _rotated(vector: wp.vec3, z: int) -> wp.vec3:
    """Cycles a vector's components so that axis `z` comes last."""
    return wp.where(
        z == 2,
        vector,
        wp.where(z == 0, wp.vec3(vector[1], vector[2], vector[0]), wp.vec3(vector[2], vector[0], vector[1])),
    )


@wp.func
def _triangle_distance(
    corners: wp.mat33, normal: wp.vec3, origin: wp.vec3, direction: wp.vec3, z: int, shear: wp.vec3
) -> float:
    """Returns the distance to a triangle, or infinity if the ray misses it."""
    a, b, c = _rotated(corners[0] - origin, z), _rotated(corners[1] - origin, z), _rotated(corners[2] - origin, z)
    depths = wp.vec3(a[2], b[2], c[2])
    x = _scale_add(depths, shear[0], wp.vec3(a[0], b[0], c[0]))
    y = _scale_add(depths, shear[1], wp.vec3(a[1], b[1], c[1]))
    edges = wp.cross(x, y)
    area = edges[0] + edges[1] + edges[2]
    slack = wp.abs(area) * _EDGE_SLACK
    if area == 0.0 or (wp.min(edges) < -slack and wp.max(edges) > slack):
        return wp.inf
    descent = _dot(_rotated(normal, z), _rotated(direction, z))
    # A ray in the triangle's plane passes it by.
    if wp.abs(descent * shear[2]) < _EDGE_ON_SLOPE:
        return wp.inf
    depths *= shear[2]
    return wp.clamp(_dot(_rotated(normal, z), a) / descent, wp.min(depths), wp.max(depths))


@wp.func
def _into_mesh(view: SceneView, placement: Placement, ray: Ray) -> tuple[wp.vec3, wp.vec3]:
    """Returns a ray's origin and direction in a placed mesh's frame."""
    key = key_at(view, placement, ray.time)
    columns = wp.transpose(view.keys[key].inverse)
    position = wp.vec3(view.keys[key].position - view.origin[0].position)
    if view.keys[key].rate > 0.0:
        share = wp.clamp((ray.time - view.keys[key].time) * view.keys[key].rate, 0.0, 1.0)
        next_columns = wp.transpose(view.keys[key + 1].inverse)
        next_position = wp.vec3(view.keys[key + 1].position - view.origin[0].position)
        position = _scale_add(next_position - position, share, position)
        for axis in range(3):
            columns[axis] = _scale_add(next_columns[axis] - columns[axis], share, columns[axis])
    origin, direction = wp.vec3(), wp.vec3()
    for axis in range(3):
        origin = _scale_add(columns[axis], ray.origin[axis] - position[axis], origin)
        direction = _scale_add(columns[axis], ray.direction[axis], direction)
    return origin, direction


@wp.func
def _cast_at_placement(view: SceneView, placed: int, placement: Placement, ray: Ray, best: Hit) -> Hit:
    """Returns the nearer of `best` and the ray's hit on one placed mesh."""
    origin, direction = _into_mesh(view, placement, ray)
    hit = best
    if wp.length_sq(direction) == 0.0:
        return hit
    inverse = _reciprocal(direction)
    z = int(wp.argmax(wp.abs(direction)))
    along = _rotated(direction, z)
    shear = wp.vec3(-along[0], -along[1], 1.0) * (1.0 / along[2])

    # One entry a level: a node, and the children of it that are still to be visited.
    nodes, slots = _Stack(), _Slots()
    depth, node, remaining = int(0), int(0), int(0xFF)
    while node != _DONE:
        found = _nearest_child(view.nodes, placement.root + node, remaining, origin, inverse, ray.near, hit.distance)
        child, remaining = found[0], found[1]
        if child > 0:
            if remaining != 0:
                nodes[depth] = wp.uint32(node)
                slots[depth] = wp.uint8(remaining)
                depth += 1
            node, remaining = child, 0xFF
        else:
            if child < 0:
                for triangle in range(~child >> 2, (~child >> 2) + (~child & 3) + 1):
                    corners, normal = mesh_triangle(view, placement, triangle, ray.time)
                    distance = _triangle_distance(corners, normal, origin, direction, z, shear)
                    if distance >= ray.near and distance < hit.distance:
                        hit = Hit(distance, placed, triangle)
            if remaining == 0:
                depth -= 1
                node = _DONE
                if depth >= 0:
                    node, remaining = int(nodes[depth]), int(slots[depth])
    return hit


@wp.func
def _cast_at_tree(view: SceneView, hidden: wp.array[wp.uint8], root: int, first: int, ray: Ray, best: Hit) -> Hit:
    """Returns the nearer of `best` and the ray's hit in one tree of placements."""
    hit = best
    origin, inverse = ray.origin + view.origin[0].in_top_nodes, _reciprocal(ray.direction)
    nodes, slots = _Stack(), _Slots()
    depth, node, remaining = int(0), int(0), int(0xFF)
    while node != _DONE:
        found = _nearest_child(view.top_nodes, root + node, remaining, origin, inverse, ray.near, hit.distance)
        child, remaining = found[0], found[1]
        if child > 0:
            if remaining != 0:
                nodes[depth] = wp.uint32(node)
                slots[depth] = wp.uint8(remaining)
                depth += 1
            node, remaining = child, 0xFF
        else:
            if child < 0:
                placed = first + (~child >> 2)
                placement = view.placements[placed]
                seen = ray.time >= placement.start and ray.time < placement.end
                if hidden.shape[0] > 0:
                    seen = seen and int(hidden[placement.instance]) == 0
                if seen:
                    hit = _cast_at_placement(view, placed, placement, ray, hit)
            if remaining == 0:
                depth -= 1
                node = _DONE
                if depth >= 0:
                    node, remaining = int(nodes[depth]), int(slots[depth])
    return hit


@wp.kernel
def intersect_rays(
    view: SceneView,
    hidden: wp.array[wp.uint8],
    count: wp.array[int],
    rays: wp.array[Ray],
    hits: wp.array[Hit],
) -> None:
    """Finds the nearest hit of each of the first `count[0]` rays, skipping the instances flagged in `hidden`."""
    index = wp.tid()
    if index >= count[0]:
        return
    ray = rays[index]
    hit = Hit(wp.min(ray.far, 1.0e30), MISS, 0)
    if ray.far > ray.near:
        for tree in range(wp.where(view.moving_root > 0, 2, 1)):
            hit = _cast_at_tree(view, hidden, tree * view.moving_root, tree * view.first_moving_placement, ray, hit)
    hits[index] = hit
