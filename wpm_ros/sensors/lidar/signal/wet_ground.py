"""The kernels of wet ground, which is darker than dry ground, and mirrors. docs/weather.md has the formulas."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.sensors.lidar.signal.false_echoes import FAINTEST_SHARE, Air, add_echo, two_way
from wpm_ros.sensors.lidar.signal.optics import Optics, falloff, spreading
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals, Emitted
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.materials.scatter import Response, returned_share
from wpm_ros.tracing.surface import surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView
from wpm_ros.tracing.weather.fading import LN_2
from wpm_ros.tracing.weather.false_points import false_instance

configure_module(__name__)

_REFLECTION = wp.constant(false_instance("reflection"))
_LEVEL_NORMAL_Z = wp.constant(0.9)
_WATER_INDEX = wp.constant(1.33)
_COSINE_STEPS = wp.constant(512)
_TRAPPED_SHARE = wp.constant(0.47)
"""The share of diffuse light that the top of a water film sends back down."""
_STEEPEST_MIRROR_COS = wp.constant(0.198)
"""At 79 degrees, water reflects 0.3. Following the weaker reflections too would double a scan's time."""
BANDS = wp.constant(64)
"""Each is a metre wide, but for the last."""
_LIFT_M = wp.constant(2.0e-3)


@wp.struct
class Ground:
    """A ground is the place where wet ground mirrors an emitted ray."""

    ray: int
    share: float
    """What is left of the beam after going out and back, through the air and by the mirror."""
    range: float
    normal: wp.vec3
    rank: int
    """How many places were listed in its band before it."""


@wp.struct
class Grounds:
    """This is a queue of the places where wet ground mirrors, counted in bands of range."""

    count: wp.array[int]
    items: wp.array[Ground]
    bands: wp.array[int]
    reflectances: wp.array[float]
    """Those of `water_reflectances`."""


@wp.struct
class Source:
    """A source is what a mirrored ray has been through."""

    ray: int
    share: float
    """What the detector would take of an echo from its start."""
    range: float
    faintest: float
    """A weaker reflection would not be reported."""


@wp.struct
class Mirrored:
    """These are the rays that wet ground has mirrored, each with its source.

    They are in order of their bands, since a CPU traces rays that start close together faster. Every other band is
    backward, so that it begins where the one before ends.
    """

    rays: wp.array[Ray]
    sources: wp.array[Source]


@wp.func
def _band_of(range_m: float) -> int:
    return int(wp.where(range_m < float(BANDS), range_m, float(BANDS - 1)))


def water_reflectances() -> NDArray[np.float64]:
    """Returns Fresnel's reflectance of water for unpolarised light, at even steps of the cosine from 0 to past 1."""
    cosines = np.arange(_COSINE_STEPS + 2) / _COSINE_STEPS
    refracted = np.sqrt(1 - (1 - cosines**2) / _WATER_INDEX**2)
    across = (cosines - _WATER_INDEX * refracted) / (cosines + _WATER_INDEX * refracted)
    along = (_WATER_INDEX * cosines - refracted) / (_WATER_INDEX * cosines + refracted)
    return (across**2 + along**2) / 2


@wp.func
def _water_reflectance(table: wp.array[float], cosine: float) -> float:
    steps = cosine * float(_COSINE_STEPS)
    step = int(steps)
    return table[step] + (table[step + 1] - table[step]) * (steps - float(step))


@wp.func
def _wet_share(wetness: float, mirrored: float, diffuse: float) -> float:
    """Returns wet ground's echo over dry ground's. Light crosses the film twice, and spreads as it leaves."""
    escaping = wetness / (_WATER_INDEX * _WATER_INDEX * (1.0 - _TRAPPED_SHARE * diffuse))
    return 1.0 - wetness + escaping * (1.0 - mirrored) * (1.0 - mirrored)


@wp.func
def _faintest_signal(optics: Optics, air: Air, arrivals: Arrivals, ray: int) -> float:
    """Returns the signal below which a reflection on this ray would not be reported."""
    strongest, second = float(0.0), float(0.0)
    if arrivals.counts[ray] >= air.strongest_kept and air.strongest_kept > 0:
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            if arrival.range > optics.window_m[0] and arrival.range < optics.window_m[1]:
                if arrival.signal > strongest:
                    second = strongest
                    strongest = arrival.signal
                elif arrival.signal > second:
                    second = arrival.signal
    rival = wp.where(air.strongest_kept == 1, strongest, second)
    return FAINTEST_SHARE * wp.where(rival > optics.threshold, rival, optics.threshold)


@wp.func
def _at_least_log(number: float) -> float:
    """Returns a number's logarithm, or up to 0.06 more, from its bits."""
    return (float(wp.cast(number, wp.int32)) * (1.0 / 8388608.0) - 126.913) * LN_2


@wp.func
def _mirror_reach(margin: float, start_m: float, extinction: float) -> float:
    """Returns a distance past `start_m` beyond which spreading and the air together weaken an echo by `margin`."""
    far_m = start_m * (wp.sqrt(margin) - 1.0)
    if extinction > 0.0:
        # Over any `far_m`, spreading takes at least as much as an extinction of 2 / `span_m` would.
        depth = 0.5 * _at_least_log(margin)
        if extinction * far_m > depth:
            far_m = depth / extinction
        span_m = 2.0 * start_m + far_m
        far_m = wp.min(far_m, depth * span_m / (extinction * span_m + 2.0))
    return far_m


@wp.func
def wetted(
    air: Air,
    responses: wp.array[Response],
    emitted: Emitted,
    ray: int,
    first: Arrival,
    left: float,
    is_mirrored: bool,
    grounds: Grounds,
) -> float:
    """Returns the share of a ray's first echo that the water on its surface leaves, and lists it if that mirrors.

    `left` is what the air has left of the echo. One ray of a beam `is_mirrored`, and stands for them all.
    """
    if not first.normal[2] > _LEVEL_NORMAL_Z:
        return 1.0
    cosine = wp.abs(wp.dot(emitted.rays[ray].direction, first.normal))
    if not cosine < 1.0:
        cosine = 1.0
    reflectance = _water_reflectance(grounds.reflectances, cosine)
    if is_mirrored and cosine <= _STEEPEST_MIRROR_COS:
        share = left * air.wetness * reflectance * reflectance
        rank = wp.atomic_add(grounds.bands, _band_of(first.range), 1)
        grounds.items[wp.atomic_add(grounds.count, 0, 1)] = Ground(ray, share, first.range, first.normal, rank)
    return _wet_share(air.wetness, reflectance, responses[first.material].diffuse)


@wp.kernel
def start_bands(grounds: Grounds) -> None:
    """Replaces each band's count with the place of its first ray, in one thread."""
    start = int(0)
    for band in range(BANDS):
        count = grounds.bands[band]
        grounds.bands[band] = wp.where((band & 1) == 0, start, start + count - 1)
        start += count


@wp.kernel
def mirror_rays(
    optics: Optics, airs: wp.array[Air], emitted: Emitted, arrivals: Arrivals, grounds: Grounds, mirrored: Mirrored
) -> None:
    """Makes the rays that wet ground mirrors. Each goes only as far as the brightest surface would be seen along it."""
    if wp.tid() >= grounds.count[0]:
        return
    ground, air = grounds.items[wp.tid()], airs[0]
    share = float(0.0)
    for part in range(optics.beam.shape[0]):
        share += ground.share * emitted.sensitivities[ground.ray + part] * optics.beam[part].weight
    faintest = _faintest_signal(optics, air, arrivals, ground.ray) + 1.0e-30
    # Nearer than the focus, blur falls with distance, and so cannot be counted on.
    is_past_focus = ground.range * optics.inverse_focus >= 1.0
    spread = wp.where(is_past_focus, spreading(optics, ground.range), ground.range * ground.range)
    margin = optics.gain * air.brightest * share / (spread * faintest)
    far_m = 0.0
    if margin > 1.0:
        far_m = wp.min(_mirror_reach(margin, ground.range, air.extinction), optics.reach_m - ground.range)
    ray, band = emitted.rays[ground.ray], _band_of(ground.range)
    place = grounds.bands[band] + wp.where((band & 1) == 0, ground.rank, -ground.rank)
    start = ray.origin + ray.direction * ground.range + ground.normal * _LIFT_M
    direction = ray.direction - ground.normal * (2.0 * wp.dot(ray.direction, ground.normal))
    mirrored.rays[place] = Ray(start, direction, 0.0, far_m, ray.time)
    mirrored.sources[place] = Source(ground.ray, share, ground.range, faintest)


@wp.kernel
def add_reflections(
    view: SceneView,
    optics: Optics,
    airs: wp.array[Air],
    responses: wp.array[Response],
    count: wp.array[int],
    mirrored: Mirrored,
    hits: wp.array[Hit],
    arrivals: Arrivals,
) -> None:
    """Adds the echo of what each mirrored ray has hit, which comes back by way of the ground again."""
    index = wp.tid()
    if index >= count[0] or hits[index].placement == MISS:
        return
    hit, source = hits[index], mirrored.sources[index]
    surface = surface_at(view, mirrored.rays[index], hit)
    distance = source.range + hit.distance
    share = source.share * two_way(airs[0].extinction * hit.distance)
    returned = wp.pi * returned_share(responses[surface.material], surface.cos_incidence) * share
    signal = optics.gain * returned * falloff(optics, distance)
    if signal > source.faintest:
        add_echo(optics, arrivals, source.ray, distance, signal, _REFLECTION)
