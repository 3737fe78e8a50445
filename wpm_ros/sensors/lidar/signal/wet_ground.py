"""The kernels of wet ground, which is darker than dry ground, and mirrors. docs/weather.md has the formulas."""

import warp as wp

from wpm_ros.sensors.lidar.signal.false_echoes import Air, add_echo, faintest_signal, two_way
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrivals, Emitted
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.materials.scatter import Response, returned_share
from wpm_ros.tracing.surface import surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView
from wpm_ros.tracing.weather.false_points import false_instance

configure_module(__name__)

_REFLECTION = wp.constant(false_instance("reflection"))
_LEVEL_NORMAL_Z = wp.constant(0.9)
_WATER_INDEX = wp.constant(1.33)
_TRAPPED_SHARE = wp.constant(0.47)
"""The share of diffuse light that the top of a water film sends back down."""
_FAINTEST_MIRROR = wp.constant(0.3)
"""Water reflects this much at 79 degrees. Following the weaker reflections too would double a scan's time."""
_LIFT_M = wp.constant(2.0e-3)


@wp.struct
class Ground:
    """A ground is the place where wet ground mirrors an emitted ray."""

    ray: int
    share: float
    """What the mirror leaves of the beam, out and back. In `Mirrored`, the way there has taken its part too."""
    range: float
    normal: wp.vec3


@wp.struct
class Grounds:
    """This is a queue of the places where wet ground mirrors."""

    count: wp.array[int]
    items: wp.array[Ground]


@wp.struct
class Mirrored:
    """This is a queue of the rays that wet ground has mirrored, each with the place where it starts."""

    count: wp.array[int]
    rays: wp.array[Ray]
    sources: wp.array[Ground]


@wp.func
def _water_reflectance(cosine: float) -> float:
    """Returns Fresnel's reflectance of water for unpolarised light."""
    refracted = wp.sqrt(1.0 - (1.0 - cosine * cosine) * (1.0 / (_WATER_INDEX * _WATER_INDEX)))
    across = (cosine - _WATER_INDEX * refracted) / (cosine + _WATER_INDEX * refracted)
    along = (_WATER_INDEX * cosine - refracted) / (_WATER_INDEX * cosine + refracted)
    return 0.5 * (across * across + along * along)


@wp.func
def _wet_share(wetness: float, mirrored: float, diffuse: float) -> float:
    """Returns wet ground's echo over dry ground's. Light crosses the film twice, and spreads as it leaves."""
    film = (1.0 - mirrored) * (1.0 - mirrored) / (_WATER_INDEX * _WATER_INDEX * (1.0 - _TRAPPED_SHARE * diffuse))
    return 1.0 + wetness * (film - 1.0)


@wp.func
def _mirror_reach(margin: float, start_m: float, extinction: float) -> float:
    """Returns a distance past `start_m` beyond which spreading and the air together weaken an echo by `margin`."""
    far_m = start_m * (wp.sqrt(margin) - 1.0)
    if extinction > 0.0:
        # Up to any `far_m`, spreading takes at least as much as an extinction of 2 / (2 start_m + far_m) would.
        depth = 0.5 * wp.log(margin)
        far_m = wp.min(far_m, depth / extinction)
        far_m = wp.min(far_m, depth / (extinction + 2.0 / (2.0 * start_m + far_m)))
    return far_m


@wp.kernel
def wet_grounds(
    airs: wp.array[Air], responses: wp.array[Response], emitted: Emitted, arrivals: Arrivals, grounds: Grounds
) -> None:
    """Darkens the echoes of wet ground, and lists the places where its water mirrors."""
    ray, wetness = wp.tid(), airs[0].wetness
    if ray >= emitted.count[0] or wetness == 0.0 or arrivals.counts[ray] == 0:
        return
    arrival = arrivals.items[0, ray]
    if not arrival.normal[2] > _LEVEL_NORMAL_Z:
        return
    reflectance = _water_reflectance(wp.abs(wp.dot(emitted.rays[ray].direction, arrival.normal)))
    arrivals.items[0, ray].signal = arrival.signal * _wet_share(
        wetness, reflectance, responses[arrival.material].diffuse
    )
    if reflectance >= _FAINTEST_MIRROR:
        ground = Ground(ray, wetness * reflectance * reflectance, arrival.range, arrival.normal)
        grounds.items[wp.atomic_add(grounds.count, 0, 1)] = ground


@wp.kernel
def mirror_rays(
    optics: Optics, airs: wp.array[Air], emitted: Emitted, arrivals: Arrivals, grounds: Grounds, mirrored: Mirrored
) -> None:
    """Queues the rays that wet ground mirrors. Each goes only as far as a white wall would still be seen along it."""
    index = wp.tid()
    if index >= grounds.count[0] or optics.mode != WAVEFORM:
        return
    ground, air = grounds.items[index], airs[0]
    share = ground.share * two_way(air.extinction * ground.range) * emitted.sensitivities[ground.ray]
    share *= optics.beam[ground.ray & (optics.beam.shape[0] - 1)].weight
    faintest = wp.max(faintest_signal(optics, air, arrivals, ground.ray), 1.0e-30)
    margin = optics.gain * share * falloff(optics, ground.range) / faintest
    if not margin > 1.0:
        return
    far_m = wp.min(_mirror_reach(margin, ground.range, air.extinction), optics.reach_m - ground.range)
    ray, entry = emitted.rays[ground.ray], wp.atomic_add(mirrored.count, 0, 1)
    start = ray.origin + ray.direction * ground.range + ground.normal * _LIFT_M
    direction = ray.direction - ground.normal * (2.0 * wp.dot(ray.direction, ground.normal))
    mirrored.rays[entry] = Ray(start, direction, 0.0, far_m, ray.time)
    mirrored.sources[entry] = Ground(ground.ray, share, ground.range, ground.normal)


@wp.kernel
def add_reflections(
    view: SceneView,
    optics: Optics,
    airs: wp.array[Air],
    responses: wp.array[Response],
    mirrored: Mirrored,
    hits: wp.array[Hit],
    arrivals: Arrivals,
) -> None:
    """Adds the echo of what each mirrored ray has hit, which comes back by way of the ground again."""
    index = wp.tid()
    if index >= mirrored.count[0] or hits[index].placement == MISS:
        return
    hit, ground = hits[index], mirrored.sources[index]
    surface = surface_at(view, mirrored.rays[index], hit)
    distance = ground.range + hit.distance
    share = ground.share * two_way(airs[0].extinction * hit.distance)
    returned = wp.pi * returned_share(responses[surface.material], surface.cos_incidence) * share
    signal = optics.gain * returned * falloff(optics, distance)
    add_echo(optics, airs[0], arrivals, ground.ray, distance, signal, _REFLECTION)
