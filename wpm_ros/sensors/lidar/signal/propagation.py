"""The emit and scatter stages, which take a capture's firings to the arrivals at each one's detector."""

import itertools
import math
from typing import Protocol

import warp as wp

from wpm_ros.core.noise import mix, normal
from wpm_ros.sensors.lidar.signal.firings import (
    Firings,
    Row,
    Selection,
    direction_of,
    left_of,
    origin_of,
    selected_item,
    tile_and_row,
    time_of,
    up_of,
    whole_chunk,
)
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics, falloff
from wpm_ros.sensors.lidar.signal.reflectance import Reflectance
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.intersect.connections import connection_ray
from wpm_ros.tracing.materials.scatter import Response, continuation, returned_share, scattered
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose
from wpm_ros.tracing.surface import Surface, departure, shading_normal, surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView

configure_module(__name__)

_HALF_PI = wp.constant(math.pi / 2)


@wp.struct
class Arrival:
    """An arrival is light that reaches the detector from one surface, by one way."""

    range: float
    """Half the path out and back."""
    signal: float
    depth: float
    """How far the patch that a beam's ray stands for spreads in range: one standard deviation."""
    material: int
    instance: int
    normal: wp.vec3


@wp.struct
class Arrivals:
    """Arrivals hold what reaches the detector from each emitted ray of a chunk, in the order of the ray's hits."""

    counts: wp.array[int]
    items: wp.array2d[Arrival]
    """[arrival, ray], so that the first arrivals, which are nearly all, lie together."""
    keys: wp.array[wp.uint32]
    """Each firing's random key."""


@wp.struct
class Emitted:
    """These are the rays that a chunk's firings send out, and the share of each one's echo that the detector takes."""

    count: wp.array[int]
    rays: wp.array[Ray]
    sensitivities: wp.array[float]
    keys: wp.array[wp.uint32]
    """Each firing's random key."""


@wp.struct
class Aim:
    """An aim is where one firing really points, once its angular errors are added."""

    row: Row
    error: wp.vec2
    """Radians to the left of the detector's boresight, and above it."""
    sensitivity: float
    key: wp.uint32
    """The firing's random key."""


@wp.struct
class _Path:
    """A path is what has happened to an emitted ray so far."""

    ray: int
    """The emitted ray that it comes from."""
    length: float
    share: float
    """The share of the emitted ray's power that is left."""
    crossings: int
    mirrored: bool
    refracted: bool


@wp.struct
class _Paths:
    """This is a queue of the rays that go on from one bounce."""

    count: wp.array[int]
    rays: wp.array[Ray]
    paths: wp.array[_Path]


@wp.struct
class _Connections:
    """This is a queue of the straight ways back to the detector, each of which weakens one arrival if blocked."""

    count: wp.array[int]
    rays: wp.array[Ray]
    shares: wp.array[float]
    arrivals: wp.array[wp.vec2i]


@wp.func
def _cos_sin(angle: float) -> wp.vec2:
    """Returns an angle's cosine and sine. Small angles, as noise has, use a series that is several times faster."""
    if wp.abs(angle) > 0.25:
        return wp.vec2(wp.cos(angle), wp.sin(angle))
    square = angle * angle
    cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0 - square * (1.0 / 720.0)))
    return wp.vec2(cosine, angle * (1.0 + square * (-1.0 / 6.0 + square * (1.0 / 120.0))))


@wp.func
def _sensitivity(optics: Optics, horizontal: float, vertical: float) -> float:
    """Returns the detector's sensitivity at angles from its boresight."""
    across, upward = wp.abs(horizontal) * optics.taper_scales[0], wp.abs(vertical) * optics.taper_scales[1]
    if across >= _HALF_PI or upward >= _HALF_PI:
        return 0.0
    amplitude = _cos_sin(across)[0] * _cos_sin(upward)[0]
    return amplitude * amplitude


@wp.func
def _turned(row: Row, azimuth: float, elevation: float) -> Row:
    turn, tilt = _cos_sin(azimuth), _cos_sin(elevation)
    return Row(
        row.cos_azimuth * turn[0] - row.sin_azimuth * turn[1],
        row.sin_azimuth * turn[0] + row.cos_azimuth * turn[1],
        row.cos_elevation * tilt[0] - row.sin_elevation * tilt[1],
        row.sin_elevation * tilt[0] + row.cos_elevation * tilt[1],
        row.time_ns,
    )


@wp.func
def aim_of(firings: Firings, optics: Optics, tile: int, row: int) -> Aim:
    """Draws a firing's angular errors."""
    nominal = firings.rows[row]
    key = mix(firings.window[0].random_key, tile * firings.rows.shape[0] + row)
    azimuth = optics.angle_means[0]
    elevation = optics.angle_means[1]
    if optics.angle_deviations[0] > 0.0:
        azimuth += optics.angle_deviations[0] * normal(optics.quantiles, key, 0)
    if optics.angle_deviations[1] > 0.0:
        elevation += optics.angle_deviations[1] * normal(optics.quantiles, key, 1)
    across = azimuth * nominal.cos_elevation
    return Aim(
        _turned(nominal, azimuth, elevation), wp.vec2(across, elevation), _sensitivity(optics, across, elevation), key
    )


@wp.func
def axis_ray(firings: Firings, optics: Optics, pose: wp.transform, aimed: Row, row: int) -> Ray:
    """Returns the ray along the axis of a row's beam, from a sensor at `pose`."""
    origin = wp.transform_get_translation(pose)
    if firings.origins.shape[0] > 0:
        origin = wp.transform_point(pose, origin_of(firings, row))
    return Ray(origin, wp.transform_vector(pose, direction_of(aimed)), optics.start_m, optics.reach_m, time_of(aimed))


@wp.kernel
def _emit(
    first: wp.array[int], count: wp.array[int], firings: Firings, optics: Optics, poses: SensorPoses, emitted: Emitted
) -> None:
    index = wp.tid()
    if index >= count[0]:
        return
    if index == 0:
        emitted.count[0] = count[0] << optics.beam_shift
    place = tile_and_row(firings, first[0] + index)
    if place[1] < 0:
        for part in range(optics.beam.shape[0]):
            emitted.rays[(index << optics.beam_shift) + part] = Ray()
        return
    aim = aim_of(firings, optics, place[0], place[1])
    emitted.keys[index] = aim.key
    pose = sensor_pose(poses, place[0], time_of(aim.row))
    axis = axis_ray(firings, optics, pose, aim.row, place[1])
    if optics.beam_shift == 0:
        emitted.rays[index] = axis
        emitted.sensitivities[index] = aim.sensitivity
        return
    left, up = wp.transform_vector(pose, left_of(aim.row)), wp.transform_vector(pose, up_of(aim.row))
    for part in range(optics.beam.shape[0]):
        beam = optics.beam[part]
        start = axis.origin + left * beam.offset[0] + up * beam.offset[1]
        along = axis.direction + left * beam.slope[0] + up * beam.slope[1]
        ray = (index << optics.beam_shift) + part
        emitted.rays[ray] = Ray(start, along * (1.0 / wp.length(along)), axis.near, axis.far, axis.time)
    for part in range(optics.beam.shape[0]):  # Two short loops overlap better on a CPU than one long one.
        error = aim.error + optics.beam[part].slope
        emitted.sensitivities[(index << optics.beam_shift) + part] = _sensitivity(optics, error[0], error[1])


@wp.func
def _shaded(view: SceneView, optics: Optics, ray: Ray, hit: Hit) -> Surface:
    surface = surface_at(view, ray, hit)
    if optics.smooth_normals:
        surface.normal = shading_normal(view, ray, hit, surface)
        surface.cos_incidence = -wp.dot(surface.normal, ray.direction)
    return surface


@wp.func
def _painted(response: Response, diffuses: wp.array[float], index: int) -> Response:
    """Returns a material's response with the diffuse share of a hit's own colour, if it has one."""
    painted = response
    if diffuses.shape[0] > 0 and diffuses[index] >= 0.0:
        painted.diffuse = diffuses[index]
    return painted


@wp.func
def _arrival(optics: Optics, surface: Surface, ray: int, out: float, back: float, per_steradian: float) -> Arrival:
    """Makes an arrival. `back` is how far the light spreads, and `per_steradian` its share toward the detector."""
    signal = optics.gain * wp.pi * per_steradian * falloff(optics, back)
    depth = 0.0
    if optics.beam_shift > 0:
        signal *= optics.beam[ray & (optics.beam.shape[0] - 1)].weight
    if optics.footprint > 0.0:
        cosine = wp.max(surface.cos_incidence, 1.0e-3)
        depth = optics.footprint * out * wp.sqrt(wp.max(1.0 - cosine * cosine, 0.0)) / cosine
    return Arrival(0.5 * (out + back), signal, depth, surface.material, surface.instance, surface.normal)


@wp.func
def _go_on(optics: Optics, response: Response, ray: Ray, surface: Surface, path: _Path, onward: _Paths) -> None:
    if response.grazing_reflectance == 0.0 and response.transmission == 0.0:
        return
    direction, share, through = continuation(response, ray.direction, surface.normal, surface.front_face)
    remaining = 2.0 * optics.reach_m - path.length
    if path.share * share < optics.faintest_share or remaining <= 0.0:
        return
    entry = wp.atomic_add(onward.count, 0, 1)
    start = departure(surface, direction)
    length = path.length + wp.dot(start - surface.position, direction)
    onward.rays[entry] = Ray(start, wp.normalize(direction), 0.0, remaining, ray.time)
    refracted = path.refracted or (through and response.refractive_index != 1.0)
    crossings = path.crossings + wp.where(through, 1, 0)
    onward.paths[entry] = _Path(
        path.ray, length, path.share * share, crossings, path.mirrored or not through, refracted
    )


@wp.kernel
def _scatter_first(
    count: wp.array[int],
    view: SceneView,
    optics: Optics,
    responses: wp.array[Response],
    diffuses: wp.array[float],
    rays: wp.array[Ray],
    hits: wp.array[Hit],
    sensitivities: wp.array[float],
    arrivals: Arrivals,
    onward: _Paths,
) -> None:
    """Shades first hits. Emitter and detector are coaxial, so the way back is clear and needs no ray."""
    index = wp.tid()
    if index >= count[0]:
        return
    hit = hits[index]
    if hit.placement == MISS:
        arrivals.counts[index] = 0
        return
    ray = rays[index]
    surface = _shaded(view, optics, ray, hit)
    response = _painted(responses[surface.material], diffuses, index)
    returned = returned_share(response, surface.cos_incidence) * sensitivities[index]
    arrivals.items[0, index] = _arrival(optics, surface, index, hit.distance, hit.distance, returned)
    arrivals.counts[index] = 1
    if onward.rays.shape[0] > 0:
        _go_on(optics, response, ray, surface, _Path(index, hit.distance, 1.0, 0, False, False), onward)


@wp.kernel
def _scatter_later(
    selection: Selection,
    view: SceneView,
    optics: Optics,
    firings: Firings,
    poses: SensorPoses,
    responses: wp.array[Response],
    diffuses: wp.array[float],
    sensitivities: wp.array[float],
    incoming: _Paths,
    hits: wp.array[Hit],
    arrivals: Arrivals,
    connections: _Connections,
    onward: _Paths,
) -> None:
    index = wp.tid()
    if index >= incoming.count[0]:
        return
    ray = incoming.rays[index]
    hit = hits[index]
    path = incoming.paths[index]
    if hit.placement == MISS:
        return
    path.length += hit.distance
    surface = _shaded(view, optics, ray, hit)
    response = _painted(responses[surface.material], diffuses, index)
    count = arrivals.counts[path.ray]

    # Back the way it came: through one pane, or by the mirrors that give a ghost at the summed distance.
    if optics.mode == WAVEFORM and path.crossings <= 1 and (path.mirrored or not path.refracted):
        returned = returned_share(response, surface.cos_incidence) * sensitivities[path.ray]
        returned *= path.share * path.share
        arrivals.items[count, path.ray] = _arrival(optics, surface, path.ray, path.length, path.length, returned)
        count += 1

    # Straight back, where that is another way and the detector looks there.
    if path.mirrored or path.refracted:
        place = tile_and_row(firings, selected_item(selection, path.ray >> optics.beam_shift))
        row = firings.rows[place[1]]
        pose = sensor_pose(poses, place[0], ray.time)
        line = connection_ray(wp.transform_point(pose, origin_of(firings, place[1])), surface, optics.start_m, ray.time)
        seen = wp.quat_rotate_inv(wp.transform_get_rotation(pose), line.direction)
        horizontal = wp.atan2(wp.dot(seen, left_of(row)), wp.dot(seen, direction_of(row)))
        sensitivity = _sensitivity(optics, horizontal, wp.asin(wp.dot(seen, up_of(row))))
        if selection.items.shape[0] > 0:
            # A fan's rays carry their shares of the beam as their sensitivities.
            sensitivity *= sensitivities[path.ray]
        if sensitivity > 0.0:
            returned = scattered(response, ray.direction, surface.normal, -line.direction) * sensitivity * path.share
            if returned > 0.0:
                distance = wp.length(surface.position - line.origin)
                arrivals.items[count, path.ray] = _arrival(optics, surface, path.ray, path.length, distance, returned)
                entry = wp.atomic_add(connections.count, 0, 1)
                connections.rays[entry] = line
                connections.shares[entry] = 1.0
                connections.arrivals[entry] = wp.vec2i(count, path.ray)
                count += 1

    arrivals.counts[path.ray] = count
    if onward.rays.shape[0] > 0:
        _go_on(optics, response, ray, surface, path, onward)


@wp.kernel
def _weaken(connections: _Connections, arrivals: Arrivals) -> None:
    index = wp.tid()
    if index < connections.count[0]:
        place = connections.arrivals[index]
        arrivals.items[place[0], place[1]].signal = (
            arrivals.items[place[0], place[1]].signal * connections.shares[index]
        )


class Medium(Protocol):
    """A medium changes the arrivals once every surface has given its own."""

    added_arrivals: int
    """The most arrivals that it adds to one ray."""

    def record(
        self,
        batch: Batch,
        selection: Selection,
        firings: Firings,
        optics: Optics,
        responses: wp.array[Response],
        emitted: Emitted,
        arrivals: Arrivals,
    ) -> None:
        """Records the launches that change the `arrivals` of the selected firings."""


def allocate_emitted(batch: Batch, optics: Optics) -> Emitted:
    """Takes a batch's scratch for the rays of one chunk."""
    emitted = Emitted()
    emitted.count = batch.counter()
    emitted.rays = batch.array(Ray, batch.size * len(optics.beam))
    emitted.sensitivities = batch.array(float, batch.size * len(optics.beam))
    emitted.keys = batch.array(wp.uint32)
    return emitted


def record_propagation(
    batch: Batch, firings: Firings, optics: Optics, reflectance: Reflectance, depth: int, medium: Medium | None = None
) -> Arrivals:
    """Records the stages up to the detector, for chains of up to `depth` hits, and returns the `Arrivals`."""
    emitted = allocate_emitted(batch, optics)
    batch.launch("emit", _emit, batch.first, batch.count, firings, optics, batch.poses, emitted)
    return record_scattering(batch, whole_chunk(batch), firings, optics, reflectance, depth, emitted, medium)


def record_scattering(
    batch: Batch,
    selection: Selection,
    firings: Firings,
    optics: Optics,
    reflectance: Reflectance,
    depth: int,
    emitted: Emitted,
    medium: Medium | None = None,
) -> Arrivals:
    """Records the stages that follow the rays of the selected firings to the detector, and returns the `Arrivals`."""
    size, depth = len(emitted.rays), depth if reflectance.sends_rays_on else 1
    arrivals = Arrivals()
    arrivals.counts, arrivals.keys = batch.array(int, size), emitted.keys
    arrivals.items = batch.array(Arrival, (2 * depth - 1 + (medium.added_arrivals if medium else 0), size))
    _record_surfaces(batch, selection, firings, optics, reflectance, depth, emitted, arrivals)
    if medium:
        medium.record(batch, selection, firings, optics, reflectance.responses.array, emitted, arrivals)
    return arrivals


def _record_surfaces(
    batch: Batch,
    selection: Selection,
    firings: Firings,
    optics: Optics,
    reflectance: Reflectance,
    depth: int,
    emitted: Emitted,
    arrivals: Arrivals,
) -> None:
    rays, sensitivities, ray_count = emitted.rays, emitted.sensitivities, emitted.count
    size = len(rays)
    hits = batch.array(Hit, size)
    # Each bounce reads one queue and fills the next, so two sets of arrays take turns. The last queue stays empty.
    storage = [(batch.array(Ray, size), batch.array(_Path, size)) for _ in range(min(depth - 1, 2))]
    queues = [_Paths() for _ in range(depth)]
    for bounce, queue in enumerate(queues[:-1]):
        queue.count = batch.counter()
        queue.rays, queue.paths = storage[bounce % 2]

    batch.intersect(rays, hits, ray_count)
    responses, diffuses = reflectance.responses.array, reflectance.record_paint(batch, rays, hits, ray_count)
    first_inputs = ray_count, batch.view, optics, responses, diffuses, rays, hits, sensitivities
    batch.launch("scatter", _scatter_first, *first_inputs, arrivals, queues[0], count=ray_count, threads=size)
    if depth == 1:
        return

    most = size * (depth - 1)
    connections = _Connections()
    connections.count = batch.counter()
    connections.rays = batch.array(Ray, most)
    connections.shares = batch.array(float, most)
    connections.arrivals = batch.array(wp.vec2i, most)
    for incoming, onward in itertools.pairwise(queues):
        batch.intersect(incoming.rays, hits, incoming.count)
        diffuses = reflectance.record_paint(batch, incoming.rays, hits, incoming.count)
        inputs = selection, batch.view, optics, firings, batch.poses, responses, diffuses, sensitivities, incoming, hits
        outputs = arrivals, connections, onward
        batch.launch("scatter", _scatter_later, *inputs, *outputs, count=incoming.count, threads=size)
    crossings = int(optics.mode == WAVEFORM)
    batch.connect(connections.rays, batch.array(Hit, most), connections.shares, responses, crossings, connections.count)
    batch.launch("connect", _weaken, connections, arrivals, count=connections.count, threads=most)
