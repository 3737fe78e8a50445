"""The generic model's stages: emit rays, follow their chains, aim at the receivers, and fill the slots."""

from typing import Any

import warp as wp

from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.intersect.connections import connection_ray
from wpm_ros.tracing.materials.scatter import Response, continuation, scattered, split
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose, sensor_velocity
from wpm_ros.tracing.surface import Surface, departure, shading_normal, surface_at, surface_velocity, triangle_corners
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView

configure_module(__name__)

_DIFFUSE_ONWARD = wp.constant(0.1)
"""The part of a matte surface's diffuse share that the mirrored ray carries on, so that later bounces exist."""


@wp.struct
class Element:
    """The pose and the firing offset of one transmitter, receiver or ray."""

    pose: wp.transform
    offset_ns: wp.uint32


@wp.struct
class Setup:
    """The accepted configuration, as the kernels read it."""

    transmitters: wp.array[Element]
    bundle: wp.array[Element]
    receivers: wp.array[Element]
    groups: wp.array[int]
    """[groups, group_size], flat: one group for all transmitters, or one for each."""
    responses: wp.array[Response]
    material_ids: wp.array[wp.uint32]
    origin: wp.array[wp.vec3d]
    extinction: wp.array[float]
    """One value: what the air takes from the power, per metre."""
    bounces: int
    group_size: int
    primary_near: float
    near: float
    far: float
    clearance: float
    spread: float


@wp.struct
class Slots:
    """The channels, under their `Channel.field` names. One that was not requested is empty."""

    hit_pos_world: wp.array[wp.vec3]
    hit_pos_sensor_m: wp.array[wp.vec3]
    rx_relative_pos_m: wp.array[wp.vec3]
    round_trip_distance_m: wp.array[float]
    round_trip_velocity_mps: wp.array[float]
    num_bounces: wp.array[wp.uint32]
    material_id: wp.array[wp.uint32]
    cos_angle: wp.array[float]
    accum_beam_range_divergence_m: wp.array[float]
    delta_time_ns: wp.array[wp.uint64]
    power: wp.array[float]
    valid: wp.array[wp.uint32]
    hit_vertices_m: wp.array[wp.mat33]
    geometry_area_m2: wp.array[float]
    instance_id: wp.array[wp.uint32]


@wp.struct
class Chain:
    """One emitted ray, and how far it has come."""

    tile: int
    transmitter: int
    offset_ns: wp.uint64
    time: float
    sensor: wp.transform
    hits: int
    position: wp.vec3
    velocity: wp.vec3
    length: float
    lengthening: float
    share: float


@wp.struct
class Vertex:
    """One hit of a chain. `length`, `lengthening` and `share` are those of the path that arrives."""

    ray: Ray
    hit: Hit
    surface: Surface
    normal: wp.vec3
    velocity: wp.vec3
    length: float
    lengthening: float
    share: float


@wp.func
def _receiver(setup: Setup, chain: Chain, receiver_slot: int) -> int:
    first = wp.where(setup.groups.shape[0] > setup.group_size, chain.transmitter * setup.group_size, 0)
    return setup.groups[first + receiver_slot]


@wp.func
def _riding_velocity(poses: SensorPoses, chain: Chain, position: wp.vec3) -> wp.vec3:
    return sensor_velocity(poses, chain.tile, chain.time, position - wp.transform_get_translation(chain.sensor))


@wp.kernel
def emit(
    first: wp.array[int],
    count: wp.array[int],
    poses: SensorPoses,
    setup: Setup,
    rays: wp.array[Ray],
    chains: wp.array[Chain],
) -> None:
    """Starts a chain for each ray of each transmitter of each tile, at the ray's own time."""
    index = wp.tid()
    if index >= count[0]:
        return
    item = first[0] + index
    source = item // setup.bundle.shape[0]
    chain = Chain()
    chain.tile = source // setup.transmitters.shape[0]
    chain.transmitter = source % setup.transmitters.shape[0]
    transmitter, sample = setup.transmitters[chain.transmitter], setup.bundle[item % setup.bundle.shape[0]]
    chain.offset_ns = wp.uint64(transmitter.offset_ns) + wp.uint64(sample.offset_ns)
    chain.time = float(chain.offset_ns) * 1.0e-9
    chain.sensor = sensor_pose(poses, chain.tile, chain.time)
    pose = chain.sensor * (transmitter.pose * sample.pose)
    chain.position = wp.transform_get_translation(pose)
    chain.velocity = _riding_velocity(poses, chain, chain.position)
    chain.share = 1.0
    direction = wp.normalize(wp.transform_vector(pose, wp.vec3(1.0, 0.0, 0.0)))
    rays[index] = Ray(chain.position, direction, setup.primary_near, setup.far, chain.time)
    chains[index] = chain


@wp.kernel
def follow(
    count: wp.array[int],
    view: SceneView,
    setup: Setup,
    hits: wp.array[Hit],
    rays: wp.array[Ray],
    chains: wp.array[Chain],
    vertices: wp.array2d[Vertex],
    next_count: wp.array[int],
) -> None:
    """Adds a hit to each chain, and turns its ray into the onward one or ends it."""
    index = wp.tid()
    if index >= count[0]:
        return
    ray = rays[index]
    hit = hits[index]
    rays[index].far = 0.0
    if hit.placement == MISS:
        return
    chain = chains[index]
    surface = surface_at(view, ray, hit)
    normal = shading_normal(view, ray, hit, surface)
    velocity = surface_velocity(view, ray, hit, surface)
    chain.length += wp.length(surface.position - chain.position)
    chain.lengthening += wp.dot(ray.direction, velocity - chain.velocity)
    vertices[chain.hits, index] = Vertex(
        ray, hit, surface, normal, velocity, chain.length, chain.lengthening, chain.share
    )

    response = setup.responses[surface.material]
    direction, share, went_through = continuation(response, ray.direction, normal, surface.front_face)
    if went_through != (wp.dot(direction, surface.normal) < 0.0):
        # A smooth normal has sent the ray to the wrong side of its triangle.
        direction, share, went_through = continuation(response, ray.direction, surface.normal, surface.front_face)
    if not went_through:
        share = wp.max(share, _DIFFUSE_ONWARD * split(response, -wp.dot(ray.direction, normal))[0])
    chain.hits += 1
    chain.position = surface.position
    chain.velocity = velocity
    chain.share *= share
    chains[index] = chain
    if chain.share > 0.0:
        rays[index] = Ray(departure(surface, direction), wp.normalize(direction), setup.near, setup.far, ray.time)
        next_count[0] = count[0]


@wp.kernel
def aim(
    count: wp.array[int],
    setup: Setup,
    chains: wp.array[Chain],
    vertices: wp.array2d[Vertex],
    line_count: wp.array[int],
    lines: wp.array[Ray],
    powers: wp.array[float],
    places: wp.array[wp.vec3i],
) -> None:
    """Queues a line for each slot that has power. Chains vary fastest, so that neighbours share a receiver."""
    thread = wp.tid()
    index, layer = thread % chains.shape[0], thread // chains.shape[0]
    bounce, receiver_slot = layer // setup.group_size, layer % setup.group_size
    if index >= count[0] or bounce >= chains[index].hits:
        return
    chain = chains[index]
    receiver = _receiver(setup, chain, receiver_slot)
    if receiver < 0:
        return
    vertex = vertices[bounce, index]
    position = wp.transform_point(chain.sensor, wp.transform_get_translation(setup.receivers[receiver].pose))
    toward = wp.normalize(position - vertex.surface.position)
    response = setup.responses[vertex.surface.material]
    power = vertex.share * scattered(response, vertex.ray.direction, vertex.normal, toward)
    if power > 0.0 and wp.dot(toward, vertex.surface.normal) > 0.0:
        line = wp.atomic_add(line_count, 0, 1)
        lines[line] = connection_ray(position, vertex.surface, setup.clearance, chain.time)
        powers[line] = power
        places[line] = wp.vec3i(index, bounce, receiver_slot)


@wp.func
def _put(channel: wp.array[Any], slot: int, value: Any) -> None:
    if channel.shape[0] > 0:
        channel[slot] = value


@wp.kernel
def pack(
    first: wp.array[int],
    line_count: wp.array[int],
    view: SceneView,
    poses: SensorPoses,
    setup: Setup,
    chains: wp.array[Chain],
    vertices: wp.array2d[Vertex],
    powers: wp.array[float],
    places: wp.array[wp.vec3i],
    slots: Slots,
) -> None:
    """Fills the slot of each line that got through. The others stay zero."""
    line = wp.tid()
    if line >= line_count[0] or powers[line] <= 0.0:
        return
    index, bounce, receiver_slot = places[line][0], places[line][1], places[line][2]
    slot = ((first[0] + index) * setup.bounces + bounce) * setup.group_size + receiver_slot
    chain, vertex = chains[index], vertices[bounce, index]
    point = vertex.surface.position
    receiver = chain.sensor * setup.receivers[_receiver(setup, chain, receiver_slot)].pose
    position, into_receiver = wp.transform_get_translation(receiver), wp.transform_inverse(receiver)
    lengthening = wp.dot(wp.normalize(position - point), _riding_velocity(poses, chain, position) - vertex.velocity)
    round_trip = vertex.length + wp.length(position - point)
    power = powers[line]
    if setup.extinction[0] > 0.0:
        power *= wp.exp(-setup.extinction[0] * round_trip)

    slots.valid[slot] = wp.uint32(1)
    _put(slots.hit_pos_world, slot, wp.vec3(setup.origin[chain.tile] + wp.vec3d(point)))
    _put(slots.hit_pos_sensor_m, slot, wp.transform_point(wp.transform_inverse(chain.sensor), point))
    _put(slots.rx_relative_pos_m, slot, wp.transform_point(into_receiver, point))
    _put(slots.round_trip_distance_m, slot, round_trip)
    _put(slots.round_trip_velocity_mps, slot, vertex.lengthening + lengthening)
    _put(slots.num_bounces, slot, wp.uint32(bounce + 1))
    _put(slots.material_id, slot, setup.material_ids[vertex.surface.material])
    _put(slots.cos_angle, slot, wp.min(wp.abs(wp.dot(vertex.normal, vertex.ray.direction)), 1.0))
    _put(slots.accum_beam_range_divergence_m, slot, vertex.length * setup.spread)
    _put(slots.delta_time_ns, slot, chain.offset_ns)
    _put(slots.power, slot, power)
    _put(slots.instance_id, slot, wp.uint32(vertex.surface.instance + 1))
    if slots.hit_vertices_m.shape[0] > 0:
        corners = triangle_corners(view, vertex.ray, vertex.hit)
        slots.geometry_area_m2[slot] = 0.5 * wp.length(wp.cross(corners[1] - corners[0], corners[2] - corners[0]))
        for corner in range(3):
            corners[corner] = wp.transform_point(into_receiver, corners[corner])
        slots.hit_vertices_m[slot] = corners
