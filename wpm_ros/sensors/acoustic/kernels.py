"""Follows one pulse from surface to surface, and adds what each bounce sends to each receiver into bins of path length.

The sums are integers, so they do not depend on the order of the rays.
"""

import math

import warp as wp

from wpm_ros.sensors.acoustic.lobe import DIRECTIVITY_STEPS
from wpm_ros.sensors.acoustic.signal_chain import MAX_TRAVEL_M
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.intersect.connections import connection_ray
from wpm_ros.tracing.materials.scatter import Response, scattered, split
from wpm_ros.tracing.surface import Surface, departure, shading_normal, surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView

configure_module(__name__)

CLEARANCE_M = 0.10
"""Nothing this near a mount reflects to it or blocks it, which lets it sit in a housing."""
MIN_LEG_M = 0.005
_CONTACT_M = 0.002
"""Probe rays start this far behind their mount, so that they still find a surface which touches it."""
_PAST_MOUNT_M = _CONTACT_M + 1e-4
_AHEAD_COSINE = math.cos(math.radians(10))
_FACING_COSINE = math.cos(math.radians(25))
COUNTS_PER_UNIT = 2.0**46
_MAX_SPREAD = 4096.0
"""A cap per square metre: above what any shipped material gives, and too low for 16 bounces to overflow a sum."""


@wp.struct
class Firing:
    """The pulse that is being traced: where it starts, and how its echoes are binned."""

    origin: wp.vec3
    rotation: wp.mat33
    time: float
    receiver_count: int
    bin_count: int
    bins_per_m: float
    centre: wp.vec3
    """The mean position of the receivers."""
    reach: float
    """The longest path to `centre` that could still end in a bin of some receiver."""


@wp.struct
class Receiver:
    """A listening mount, with the direction in which it faces."""

    position: wp.vec3
    axis: wp.vec3


@wp.struct
class Leg:
    """The share of the pulse that a ray carries, and the length of the path before it."""

    share: float
    travelled: float


@wp.struct
class Bounce:
    """A hit, with the share of the pulse that arrives there and the length of its path."""

    surface: Surface
    smooth_normal: wp.vec3
    incoming: wp.vec3
    share: float
    travelled: float


@wp.struct
class Arrival:
    """What one bounce adds to one bin of one receiver, unless something blocks it."""

    cell: int
    """receiver * bin_count + bin."""
    counts: float
    fraction: float
    """How far into the bin the path ends."""


@wp.struct
class Probe:
    """The pose of a mount whose dead zone is checked, and the time at which it has it."""

    position: wp.vec3
    rotation: wp.mat33
    time: float


@wp.func
def _useful_length(firing: Firing, origin: wp.vec3, direction: wp.vec3, travelled: float) -> float:
    """Returns how far the ray goes before it leaves the ellipsoid from which an echo is back in time."""
    left = firing.reach - travelled
    home = firing.centre - origin
    slack = left * left - wp.length_sq(home)
    if left <= 0.0 or slack <= 0.0:
        return 0.0
    return wp.min(0.5 * slack / wp.max(left - wp.dot(home, direction), 1.0e-9), MAX_TRAVEL_M - travelled)


@wp.func
def _sensitivity(directivity: wp.array[float], cosine: float) -> float:
    place = wp.sqrt(wp.max(1.0 - cosine, 0.0)) * float(DIRECTIVITY_STEPS)
    step = wp.min(int(place), DIRECTIVITY_STEPS - 1)
    return wp.lerp(directivity[step], directivity[step + 1], place - float(step))


@wp.func
def _add(sums: wp.array2d[wp.int64], arrival: Arrival) -> None:
    wp.atomic_add(sums, arrival.cell, 0, wp.int64(arrival.counts + 0.5))
    wp.atomic_add(sums, arrival.cell, 1, wp.int64(arrival.counts * arrival.fraction + 0.5))


@wp.kernel
def emit(
    first: wp.array[int],
    count: wp.array[int],
    firings: wp.array[Firing],
    lobe: wp.array[wp.vec4],
    rays: wp.array[Ray],
    legs: wp.array[Leg],
) -> None:
    """Casts a ray for each entry of the lobe."""
    index = wp.tid()
    if index >= count[0]:
        return
    firing = firings[0]
    entry = lobe[first[0] + index]
    direction = firing.rotation @ wp.vec3(entry[0], entry[1], entry[2])
    far = _useful_length(firing, firing.origin, direction, 0.0)
    rays[index] = Ray(firing.origin, direction, CLEARANCE_M, far, firing.time)
    legs[index] = Leg(entry[3], 0.0)


@wp.kernel
def scatter(
    view: SceneView,
    responses: wp.array[Response],
    firings: wp.array[Firing],
    goes_on: bool,
    count: wp.array[int],
    rays: wp.array[Ray],
    legs: wp.array[Leg],
    hits: wp.array[Hit],
    bounce_count: wp.array[int],
    pair_count: wp.array[int],
    bounces: wp.array[Bounce],
    next_count: wp.array[int],
    next_rays: wp.array[Ray],
    next_legs: wp.array[Leg],
) -> None:
    """Queues each hit as a bounce, and its mirrored ray if that can still be heard."""
    index = wp.tid()
    if index >= count[0]:
        return
    hit = hits[index]
    if hit.placement == MISS:
        return
    ray = rays[index]
    leg = legs[index]
    surface = surface_at(view, ray, hit)
    normal = shading_normal(view, ray, hit, surface)
    travelled = leg.travelled + hit.distance
    bounces[wp.atomic_add(bounce_count, 0, 1)] = Bounce(surface, normal, ray.direction, leg.share, travelled)
    wp.atomic_add(pair_count, 0, firings[0].receiver_count)
    if not goes_on:
        return

    cosine = -wp.dot(ray.direction, normal)
    mirrored = ray.direction + 2.0 * cosine * normal
    far = _useful_length(firings[0], surface.position, mirrored, travelled)
    share = leg.share * split(responses[surface.material], cosine)[1]
    audible = share * _MAX_SPREAD * COUNTS_PER_UNIT >= 0.5
    if audible and far > MIN_LEG_M and wp.dot(mirrored, surface.normal) > 0.0:
        slot = wp.atomic_add(next_count, 0, 1)
        next_rays[slot] = Ray(departure(surface, mirrored), mirrored, MIN_LEG_M, far, ray.time)
        next_legs[slot] = Leg(share, travelled)


@wp.kernel
def connect(
    responses: wp.array[Response],
    directivity: wp.array[float],
    firings: wp.array[Firing],
    receivers: wp.array[Receiver],
    is_first_bounce: bool,
    bounce_count: wp.array[int],
    pair_count: wp.array[int],
    bounces: wp.array[Bounce],
    sums: wp.array2d[wp.int64],
    line_count: wp.array[int],
    lines: wp.array[Ray],
    arrivals: wp.array[Arrival],
) -> None:
    """Queues a line of sight for each pair of a bounce and a receiver that would add to a bin, receiver by receiver."""
    index = wp.tid()
    if index >= pair_count[0]:
        return
    slot = index // bounce_count[0]
    bounce = bounces[index - slot * bounce_count[0]]
    receiver = receivers[slot]
    offset = receiver.position - bounce.surface.position
    distance = wp.length(offset)
    place = (bounce.travelled + distance) * firings[0].bins_per_m
    if distance < CLEARANCE_M or place >= float(firings[0].bin_count):
        return
    toward = offset * (1.0 / distance)
    cosine = -wp.dot(toward, receiver.axis)
    if cosine <= 0.0 or wp.dot(toward, bounce.surface.normal) <= 0.0:
        return
    per_steradian = scattered(responses[bounce.surface.material], bounce.incoming, bounce.smooth_normal, toward)
    spread = wp.min(per_steradian / (distance * distance), _MAX_SPREAD)
    counts = bounce.share * spread * _sensitivity(directivity, cosine) * COUNTS_PER_UNIT
    if counts < 0.5:
        return

    arrival = Arrival(slot * firings[0].bin_count + int(place), counts, place - float(int(place)))
    if is_first_bounce and receiver.position == firings[0].origin:
        # The pulse came along this very line.
        _add(sums, arrival)
        return
    line = wp.atomic_add(line_count, 0, 1)
    lines[line] = connection_ray(receiver.position, bounce.surface, CLEARANCE_M, firings[0].time)
    arrivals[line] = arrival


@wp.kernel
def detect(
    count: wp.array[int],
    hits: wp.array[Hit],
    arrivals: wp.array[Arrival],
    sums: wp.array2d[wp.int64],
) -> None:
    """Adds each arrival whose line of sight is clear to its bin."""
    index = wp.tid()
    if index >= count[0]:
        return
    if hits[index].placement == MISS:
        _add(sums, arrivals[index])


@wp.kernel
def emit_probes(
    first: wp.array[int],
    count: wp.array[int],
    directions: wp.array[wp.vec3],
    probes: wp.array[Probe],
    reach: float,
    rays: wp.array[Ray],
) -> None:
    """Casts a short ray in each direction from each probe."""
    index = wp.tid()
    if index >= count[0]:
        return
    item = first[0] + index
    probe = probes[item // directions.shape[0]]
    direction = probe.rotation @ directions[item % directions.shape[0]]
    rays[index] = Ray(probe.position - direction * _CONTACT_M, direction, 0.0, reach + _CONTACT_M, probe.time)


@wp.kernel
def find_obstacles(
    first: wp.array[int],
    count: wp.array[int],
    directions: wp.array[wp.vec3],
    view: SceneView,
    rays: wp.array[Ray],
    hits: wp.array[Hit],
    found: wp.array[int],
    next_count: wp.array[int],
) -> None:
    """Marks each probe that has a surface straight ahead or facing it. A floor or a wall alongside is neither."""
    index = wp.tid()
    if index >= count[0] or hits[index].placement == MISS:
        return
    item = first[0] + index
    surface = surface_at(view, rays[index], hits[index])
    if not surface.front_face and hits[index].distance < _PAST_MOUNT_M:
        # The mount sits flush on this surface and looks away from it, so the ray is cast again from beyond.
        rays[index].near = _PAST_MOUNT_M
        next_count[0] = count[0]
        return
    is_ahead = directions[item % directions.shape[0]][0] > _AHEAD_COSINE
    if is_ahead or surface.cos_incidence > _FACING_COSINE:
        found[item // directions.shape[0]] = 1
