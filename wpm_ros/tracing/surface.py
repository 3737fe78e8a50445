"""Functions with which kernels describe a hit. None of them may be given a miss."""

import warp as wp

from wpm_ros.tracing.types import Hit, Placement, Ray, SceneView


@wp.struct
class Surface:
    """A surface is the point that a ray hit, with its orientation and material."""

    position: wp.vec3
    normal: wp.vec3
    """The triangle's own unit normal, turned against the ray."""
    cos_incidence: float
    front_face: bool
    """Whether the ray came from outside."""
    material: int
    """A row of `Scene.materials`."""
    instance: int
    """A row of `Scene.instances`."""


@wp.func
def key_at(view: SceneView, placement: Placement, time: float) -> int:
    """Returns the placement's last key at or before `time`, or else its first."""
    key = placement.first_key
    count = placement.key_count
    while count > 1:
        half = count >> 1
        if view.keys[key + half].time <= time:
            key += half
        count -= half
    return key


@wp.func
def mesh_frame(view: SceneView, placement: Placement, time: float) -> tuple[wp.mat33, wp.vec3]:
    """Returns the inverse and the position that take a world point into the mesh's frame."""
    key = key_at(view, placement, time)
    inverse = view.keys[key].inverse
    origin = view.origin[0].position
    position = wp.vec3(view.keys[key].position - origin)
    if view.keys[key].rate > 0.0:
        share = wp.clamp((time - view.keys[key].time) * view.keys[key].rate, 0.0, 1.0)
        inverse += (view.keys[key + 1].inverse - inverse) * share
        position += (wp.vec3(view.keys[key + 1].position - origin) - position) * share
    return inverse, position


@wp.func
def _stored_corners(view: SceneView, triangle: int) -> wp.mat33:
    x, y, z = view.triangles[triangle, 0], view.triangles[triangle, 1], view.triangles[triangle, 2]
    return wp.mat33(x[0], y[0], z[0], x[1], y[1], z[1], x[2], y[2], z[2])


@wp.func
def mesh_triangle(view: SceneView, placement: Placement, triangle: int, time: float) -> tuple[wp.mat33, wp.vec3]:
    """Returns a triangle's corners, one a row, and its outward normal, in the mesh's frame."""
    row = placement.first_triangle + triangle
    corners = _stored_corners(view, row)
    normal = wp.vec3(view.triangles[row, 0][3], view.triangles[row, 1][3], view.triangles[row, 2][3])
    if placement.morph_rate > 0.0:
        share = wp.clamp((time - placement.morph_start) * placement.morph_rate, 0.0, 1.0)
        corners += (_stored_corners(view, placement.first_next_triangle + triangle) - corners) * share
        normal = wp.normalize(wp.cross(corners[1] - corners[0], corners[2] - corners[0]))
    return corners, normal


@wp.func
def material_at(view: SceneView, hit: Hit) -> int:
    """Returns the row of the material that was hit."""
    slot = view.placements[hit.placement].first_slot
    first_face = view.placements[hit.placement].first_face
    if first_face >= 0:
        slot += view.face_slots[first_face + hit.triangle]
    return view.slot_materials[slot]


@wp.func
def surface_at(view: SceneView, ray: Ray, hit: Hit) -> Surface:
    """Describes the point where `ray` made `hit`."""
    placement = view.placements[hit.placement]
    inverse, _position = mesh_frame(view, placement, ray.time)
    _corners, mesh_normal = mesh_triangle(view, placement, hit.triangle, ray.time)
    normal = mesh_normal @ inverse
    normal *= 1.0 / wp.max(wp.length(normal), 1.0e-30)
    facing = wp.dot(normal, ray.direction)
    surface = Surface()
    surface.position = ray.origin + ray.direction * hit.distance
    surface.front_face = facing < 0.0
    surface.normal = normal * wp.where(facing < 0.0, 1.0, -1.0)
    surface.cos_incidence = wp.min(wp.abs(facing), 1.0)
    surface.material = material_at(view, hit)
    surface.instance = placement.instance
    return surface


@wp.func
def _barycentric(corners: wp.mat33, point: wp.vec3) -> wp.vec3:
    """Returns the barycentric coordinates of a point in a triangle."""
    first, second, offset = corners[1] - corners[0], corners[2] - corners[0], point - corners[0]
    normal = wp.cross(first, second)
    scale = 1.0 / wp.max(wp.length_sq(normal), 1.0e-37)
    u = wp.clamp(wp.dot(wp.cross(offset, second), normal) * scale, 0.0, 1.0)
    v = wp.clamp(wp.dot(wp.cross(first, offset), normal) * scale, 0.0, 1.0 - u)
    return wp.vec3(1.0 - u - v, u, v)


@wp.func
def corner_weights(view: SceneView, ray: Ray, hit: Hit) -> wp.vec3:
    """Returns how much each corner of the triangle counts at the point that was hit."""
    placement = view.placements[hit.placement]
    inverse, position = mesh_frame(view, placement, ray.time)
    corners, _normal = mesh_triangle(view, placement, hit.triangle, ray.time)
    return _barycentric(corners, inverse @ (ray.origin + ray.direction * hit.distance - position))


@wp.func
def shading_normal(view: SceneView, ray: Ray, hit: Hit, surface: Surface) -> wp.vec3:
    """Returns the mesh's smooth normal, or the triangle's if it has none or that one faces away from the ray."""
    placement = view.placements[hit.placement]
    if placement.first_normal < 0:
        return surface.normal
    inverse, position = mesh_frame(view, placement, ray.time)
    weights = _barycentric(
        _stored_corners(view, placement.first_triangle + hit.triangle), inverse @ (surface.position - position)
    )
    normal = wp.normalize((weights @ view.normals[placement.first_normal + hit.triangle]) @ inverse)
    normal *= wp.sign(wp.dot(normal, surface.normal))
    return wp.where(wp.dot(normal, ray.direction) < 0.0, normal, surface.normal)


@wp.func
def _into_world(inverse: wp.mat33) -> wp.mat33:
    # In float64, since the determinant of a tiny or a flattened instance leaves float32's range.
    return wp.mat33(wp.inverse(wp.mat33d(inverse)))


@wp.func
def triangle_corners(view: SceneView, ray: Ray, hit: Hit) -> wp.mat33:
    """Returns the world positions of the corners of the triangle that was hit, one a row."""
    placement = view.placements[hit.placement]
    inverse, position = mesh_frame(view, placement, ray.time)
    corners, _normal = mesh_triangle(view, placement, hit.triangle, ray.time)
    return corners @ wp.transpose(_into_world(inverse)) + wp.outer(wp.vec3(1.0), position)


@wp.func
def surface_velocity(view: SceneView, ray: Ray, hit: Hit, surface: Surface) -> wp.vec3:
    """Returns the velocity of the point that was hit, in metres a second, from both motion and deformation."""
    placement = view.placements[hit.placement]
    key = key_at(view, placement, ray.time)
    if placement.key_count > 1 and key == placement.first_key + placement.key_count - 1:
        key -= 1
    inverse, position = mesh_frame(view, placement, ray.time)
    point = inverse @ (surface.position - position)
    velocity = view.keys[key].velocity + view.keys[key].velocity_gradient @ point
    if placement.morph_rate > 0.0:
        corners, _normal = mesh_triangle(view, placement, hit.triangle, ray.time)
        change = _stored_corners(view, placement.first_next_triangle + hit.triangle)
        change -= _stored_corners(view, placement.first_triangle + hit.triangle)
        velocity += _into_world(inverse) @ (_barycentric(corners, point) @ change) * placement.morph_rate
    return velocity


@wp.func
def departure(surface: Surface, direction: wp.vec3) -> wp.vec3:
    """Returns the start of a ray that leaves along `direction`, lifted so that it cannot hit the same surface."""
    lift = 2.0e-5 + 1.0e-6 * wp.max(wp.abs(surface.position))
    return surface.position + surface.normal * (lift * wp.sign(wp.dot(surface.normal, direction)))
