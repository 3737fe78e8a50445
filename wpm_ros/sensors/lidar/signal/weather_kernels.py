"""The kernels that put weather between a lidar's scatter and detect stages. docs/weather.md has the formulas."""

import warp as wp

from wpm_ros.core.noise import mix, normal
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, selected_item, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals, Emitted, firing_key
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.materials.scatter import Response, returned_share
from wpm_ros.tracing.surface import surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView
from wpm_ros.tracing.weather.clouds import PlacedCloud, cloud_depth, crossing
from wpm_ros.tracing.weather.false_points import false_instance

configure_module(__name__)

_FOG, _RAIN, _SNOW, _REFLECTION = (
    wp.constant(false_instance(cause)) for cause in ("fog", "rain", "snow", "reflection")
)
_PARTICLE_DRAW, _PARTICLE_RANGE_DRAW, _PARTICLE_SIZE_DRAW, _FOG_DRAW, _CLOUD_DRAW = map(wp.constant, range(-16, -11))
_LOG_RANGE_MEAN, _LOG_RANGE_DEVIATION = wp.constant(1.362), wp.constant(0.784)
"""Linnhoff's fit of the logarithm of a false point's range in metres."""
_DROP_REFLECTANCE, _FLAKE_REFLECTANCE = wp.constant(0.0069), wp.constant(0.02)
"""The mean reflectances of the matte surfaces that are as bright as a drop and as a flake."""
_FOG_RANGE_SPREAD = wp.constant(0.15)
_FAINTEST_SHARE = wp.constant(0.3)
"""An echo below this share of what it has to beat is left out, since noise would hardly lift it that far."""
_HIDDEN_SHARE = wp.constant(0.03)

_LEVEL_NORMAL_Z = wp.constant(0.9)
_WATER_INDEX = wp.constant(1.33)
_TRAPPED_SHARE = wp.constant(0.47)
"""The share of diffuse light that the top of a water film sends back down."""
_FAINTEST_MIRROR = wp.constant(0.3)
"""Water reflects this much at 79 degrees. Following the weaker reflections too would double a scan's time."""
_LIFT_M = wp.constant(2.0e-3)


@wp.struct
class Air:
    """The air is the weather of one capture, at a lidar's wavelength."""

    extinction: float
    fog_range_m: float
    fog_reflectance: float
    drop_chance: float
    flake_chance: float
    wetness: float
    overlap_m: wp.vec2
    pulse_length_m: float
    strongest_kept: int
    """How many echoes the detector keeps, if it chooses one or two by their strength alone. Otherwise 0."""


@wp.struct
class Ground:
    """A ground is the place where an emitted ray meets wet ground."""

    ray: int
    share: float
    """What is left of the beam after going out and back: through the air at first, and then by the mirror too."""
    range: float
    normal: wp.vec3


@wp.struct
class Grounds:
    """This is a queue of the rays that end on wet ground."""

    count: wp.array[int]
    items: wp.array[Ground]


@wp.struct
class Mirrored:
    """This is a queue of the rays that wet ground has mirrored, each with the place where it starts."""

    count: wp.array[int]
    rays: wp.array[Ray]
    sources: wp.array[Ground]


@wp.func
def _spread(exponent: float) -> float:
    """Returns the exponential of a number within 0.75 of zero, to within 0.4 %, at a fraction of the cost."""
    return 1.0 + exponent * (1.0 + exponent * (0.5 + exponent * (1.0 / 6.0 + exponent * (1.0 / 24.0))))


@wp.func
def _uniform(key: wp.uint32, draw: int) -> float:
    return (float(mix(key, draw) >> wp.uint32(9)) + 0.5) * (1.0 / 8388608.0)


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
def _faintest_signal(optics: Optics, air: Air, arrivals: Arrivals, ray: int) -> float:
    """Returns the signal below which another echo on this ray would not be reported."""
    strongest, second = float(0.0), float(0.0)
    if arrivals.counts[ray] >= air.strongest_kept and air.strongest_kept > 0:
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            if arrival.range > optics.window_m[0] and arrival.range < optics.window_m[1]:
                second = wp.max(second, wp.min(strongest, arrival.signal))
                strongest = wp.max(strongest, arrival.signal)
    return _FAINTEST_SHARE * wp.max(optics.threshold, wp.where(air.strongest_kept == 1, strongest, second))


@wp.func
def _add_echo(
    optics: Optics, air: Air, arrivals: Arrivals, ray: int, distance: float, signal: float, cause: int
) -> None:
    """Puts an echo of the air among a ray's arrivals, before those that are farther."""
    if signal <= _faintest_signal(optics, air, arrivals, ray) or distance < wp.max(optics.window_m[0], optics.start_m):
        return
    place = int(arrivals.counts[ray])
    arrivals.counts[ray] = place + 1
    while place > 0 and arrivals.items[wp.max(place - 1, 0), ray].range > distance:
        arrivals.items[place, ray] = arrivals.items[place - 1, ray]
        place -= 1
    arrivals.items[place, ray] = Arrival(distance, signal, 0.0, 0, cause, wp.vec3())


@wp.func
def _two_way(air: Air, clouds: wp.array2d[PlacedCloud], tile: int, ray: Ray, distance: float) -> float:
    return wp.exp(-2.0 * (air.extinction * distance + cloud_depth(clouds, tile, ray, distance)))


@wp.func
def _cloud_echo(
    optics: Optics, air: Air, clouds: wp.array2d[PlacedCloud], tile: int, ray: Ray, clear_m: float, key: wp.uint32
) -> Arrival:
    """Returns the strongest echo of any cloud. It is as bright as the cloud's front, and comes from a little inside."""
    strongest = Arrival()
    for number in range(clouds.shape[1]):
        cloud = clouds[tile, number]
        span = crossing(cloud, ray, clear_m)
        # Nearer than the overlap's best distance, the detector sees the inside of a cloud better than its front.
        best_m = wp.min(2.0 * air.overlap_m[0], air.overlap_m[1])
        front_m = wp.max(span[0], wp.min(best_m, 0.5 * (span[0] + span[1])))
        if span[1] > front_m and cloud.extinction > 0.0:
            fading = 2.0 * cloud.extinction
            lit_m = (1.0 - wp.exp(-fading * wp.min(air.pulse_length_m, span[1] - front_m))) / fading
            overlap = wp.clamp((front_m - air.overlap_m[0]) / (air.overlap_m[1] - air.overlap_m[0]), 0.0, 1.0)
            reflectance = wp.pi * cloud.backscatter * lit_m * overlap * _two_way(air, clouds, tile, ray, front_m)
            signal = optics.gain * reflectance * falloff(optics, front_m)
            if signal > strongest.signal:
                reached = _uniform(key, _CLOUD_DRAW) * (1.0 - wp.exp(-fading * (span[1] - front_m)))
                strongest = Arrival(front_m - wp.log(1.0 - reached) / fading, signal, 0.0, 0, cloud.instance, wp.vec3())
    return strongest


@wp.kernel
def dim_arrivals(
    selection: Selection,
    firings: Firings,
    optics: Optics,
    airs: wp.array[Air],
    clouds: wp.array2d[PlacedCloud],
    emitted: Emitted,
    arrivals: Arrivals,
    grounds: Grounds,
) -> None:
    """Dims each ray's arrivals by the air on their way, and lists the rays that end on wet ground."""
    index = wp.tid()
    if index >= emitted.count[0] or arrivals.counts[index] == 0:
        return
    air, left = airs[0], float(1.0)
    if air.extinction > 0.0 or clouds.shape[1] > 0:
        tile = int(0)
        if clouds.shape[1] > 0:
            tile = tile_and_row(firings, selected_item(selection, index >> optics.beam_shift))[0]
        for number in range(arrivals.counts[index] - 1, -1, -1):
            left = _two_way(air, clouds, tile, emitted.rays[index], arrivals.items[number, index].range)
            arrivals.items[number, index].signal = arrivals.items[number, index].signal * left
    if air.wetness > 0.0 and arrivals.items[0, index].normal[2] > _LEVEL_NORMAL_Z:
        grounds.items[wp.atomic_add(grounds.count, 0, 1)] = Ground(index, left, 0.0, wp.vec3())


@wp.kernel
def wet_grounds(
    airs: wp.array[Air], responses: wp.array[Response], emitted: Emitted, arrivals: Arrivals, grounds: Grounds
) -> None:
    """Darkens the echoes of wet ground, and notes how much of the beam its water mirrors."""
    index = wp.tid()
    if index >= grounds.count[0]:
        return
    ray = grounds.items[index].ray
    arrival = arrivals.items[0, ray]
    reflectance = _water_reflectance(wp.min(wp.abs(wp.dot(emitted.rays[ray].direction, arrival.normal)), 1.0))
    wet_share = _wet_share(airs[0].wetness, reflectance, responses[arrival.material].diffuse)
    arrivals.items[0, ray].signal = arrival.signal * wet_share
    mirrored = wp.where(reflectance >= _FAINTEST_MIRROR, airs[0].wetness * reflectance * reflectance, 0.0)
    grounds.items[index] = Ground(ray, grounds.items[index].share * mirrored, arrival.range, arrival.normal)


@wp.kernel
def add_air_echoes(
    selection: Selection,
    firings: Firings,
    optics: Optics,
    airs: wp.array[Air],
    clouds: wp.array2d[PlacedCloud],
    emitted: Emitted,
    arrivals: Arrivals,
) -> None:
    """Adds the echoes of fog, drops, flakes and clouds to each firing's first ray."""
    thread, air = wp.tid(), airs[0]
    if thread >= selection.count[0] or (air.extinction == 0.0 and clouds.shape[1] == 0):
        return
    place = tile_and_row(firings, selected_item(selection, thread))
    if place[1] < 0:
        return
    tile, first = place[0], thread << optics.beam_shift
    key = firing_key(firings, tile, place[1])
    chance = _uniform(key, _PARTICLE_DRAW)
    is_thin = air.fog_reflectance == 0.0 and clouds.shape[1] == 0 and air.extinction * optics.reach_m <= 1.0
    if is_thin and chance >= air.drop_chance + air.flake_chance:
        return
    clear_m = float(optics.reach_m)
    for index in range(first, first + optics.beam.shape[0]):
        if arrivals.counts[index] > 0:
            clear_m = wp.min(clear_m, arrivals.items[0, index].range)

    # Forgetting a surface that the air has hidden spares the detector its work.
    is_lone = optics.beam_shift == 0 and arrivals.counts[first] == 1
    if (
        is_lone
        and arrivals.items[0, first].signal < _HIDDEN_SHARE * optics.threshold
        and air.extinction * clear_m > 1.0
    ):
        arrivals.counts[first] = 0

    signal = optics.gain * air.fog_reflectance * falloff(optics, air.fog_range_m)
    if signal > _FAINTEST_SHARE * optics.threshold:
        fog_m = air.fog_range_m * _spread(_FOG_RANGE_SPREAD * normal(optics.quantiles, key, _FOG_DRAW))
        if fog_m + air.pulse_length_m < clear_m:
            if clouds.shape[1] > 0:
                signal *= wp.exp(-2.0 * cloud_depth(clouds, tile, emitted.rays[first], fog_m))
            _add_echo(optics, air, arrivals, first, fog_m, signal, _FOG)
    if chance < air.drop_chance + air.flake_chance:
        distance = wp.exp(_LOG_RANGE_MEAN + _LOG_RANGE_DEVIATION * normal(optics.quantiles, key, _PARTICLE_RANGE_DRAW))
        if distance < clear_m:
            is_drop = chance < air.drop_chance
            signal = -wp.log(_uniform(key, _PARTICLE_SIZE_DRAW)) * _two_way(
                air, clouds, tile, emitted.rays[first], distance
            )
            signal *= optics.gain * wp.where(is_drop, _DROP_REFLECTANCE, _FLAKE_REFLECTANCE) * falloff(optics, distance)
            _add_echo(optics, air, arrivals, first, distance, signal, wp.where(is_drop, _RAIN, _SNOW))
    if clouds.shape[1] > 0:
        echo = _cloud_echo(optics, air, clouds, tile, emitted.rays[first], clear_m, key)
        _add_echo(optics, air, arrivals, first, echo.range, echo.signal, echo.instance)


@wp.kernel
def mirror_rays(
    optics: Optics, airs: wp.array[Air], emitted: Emitted, arrivals: Arrivals, grounds: Grounds, mirrored: Mirrored
) -> None:
    """Queues the rays that wet ground mirrors. Each goes only as far as a white wall would still be seen along it."""
    index = wp.tid()
    if index >= grounds.count[0] or grounds.items[index].share == 0.0 or optics.mode != WAVEFORM:
        return
    ground, air = grounds.items[index], airs[0]
    share = ground.share * emitted.sensitivities[ground.ray]
    share *= optics.beam[ground.ray & (optics.beam.shape[0] - 1)].weight
    faintest = wp.max(_faintest_signal(optics, air, arrivals, ground.ray), 1.0e-30)
    margin = optics.gain * share * falloff(optics, ground.range) / faintest
    far_m = wp.min(ground.range * wp.sqrt(margin), optics.reach_m) - ground.range
    if not far_m > 0.0:
        return
    if air.extinction > 0.0:
        far_m = wp.min(far_m, 0.5 * wp.log(margin) / air.extinction)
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
    share = ground.share * wp.exp(-2.0 * airs[0].extinction * hit.distance)
    returned = wp.pi * returned_share(responses[surface.material], surface.cos_incidence) * share
    signal = optics.gain * returned * falloff(optics, distance)
    _add_echo(optics, airs[0], arrivals, ground.ray, distance, signal, _REFLECTION)
