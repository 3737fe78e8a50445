"""The kernels of fog, rain and snow. docs/weather.md has the formulas."""

import warp as wp

from wpm_ros.core.noise import normal
from wpm_ros.sensors.lidar.signal.false_echoes import (
    PARTICLE_RANGE_DRAW,
    PARTICLE_SIZE_DRAW,
    Air,
    add_echo,
    insert_echo,
    is_detectable,
    two_way,
    uniform,
)
from wpm_ros.sensors.lidar.signal.firings import Selection
from wpm_ros.sensors.lidar.signal.optics import Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals, Emitted
from wpm_ros.sensors.lidar.signal.wet_ground import Grounds, wetted
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.materials.scatter import Response
from wpm_ros.tracing.weather.false_points import false_instance

configure_module(__name__)

_FOG, _RAIN, _SNOW = (wp.constant(false_instance(cause)) for cause in ("fog", "rain", "snow"))
_LOG_RANGE_MEAN, _LOG_RANGE_DEVIATION = wp.constant(1.362), wp.constant(0.784)
"""Linnhoff's fit of the logarithm of a false point's range in metres."""
_DROP_REFLECTANCE, _FLAKE_REFLECTANCE = wp.constant(0.0069), wp.constant(0.02)
"""The mean reflectances of the matte surfaces that are as bright as a drop and as a flake."""
_FOG_RANGE_SPREAD = wp.constant(0.15)
FOG_RANGES = wp.constant(2048)
_HIDDEN_SHARE = wp.constant(0.03)


@wp.struct
class Particle:
    """A particle is a drop or a flake that a firing meets, if it is nearer than the firing's first surface."""

    firing: int
    clear_m: float


@wp.struct
class Particles:
    """This is a queue of particles."""

    count: wp.array[int]
    items: wp.array[Particle]


@wp.kernel
def light_fog(optics: Optics, airs: wp.array[Air], fog_ranges: wp.array[float]) -> None:
    """Works out the fog's signal, and its echo's equally likely ranges. One that cannot be reported is infinite."""
    air = airs[0]
    signal = optics.gain * air.fog_reflectance * falloff(optics, air.fog_range_m)
    range_m = air.fog_range_m * wp.exp(_FOG_RANGE_SPREAD * optics.quantiles[wp.tid()])
    fog_ranges[wp.tid()] = wp.where(is_detectable(optics, range_m, signal), range_m, wp.inf)
    if wp.tid() == 0:
        airs[0].fog_signal = signal


@wp.func
def _first_signal(
    air: Air,
    responses: wp.array[Response],
    emitted: Emitted,
    arrivals: Arrivals,
    ray: int,
    is_mirrored: bool,
    grounds: Grounds,
) -> float:
    """Returns the signal of a ray's first arrival, less what the air and any water on its surface take."""
    left = two_way(air.extinction * arrivals.items[0, ray].range)
    if air.wetness > 0.0:
        left *= wetted(air, responses, emitted, ray, arrivals.items[0, ray], left, is_mirrored, grounds)
    return arrivals.items[0, ray].signal * left


@wp.func
def _fog_range(fog_ranges: wp.array[float], key: wp.uint32) -> float:
    return fog_ranges[int(key) & (FOG_RANGES - 1)]


@wp.func
def _list_particle(air: Air, key: wp.uint32, firing: int, clear_m: float, particles: Particles) -> None:
    # The fog takes the key's low bits, and this its high ones, which saves two hashes a firing.
    if key < air.particle_keys:
        particles.items[wp.atomic_add(particles.count, 0, 1)] = Particle(firing, clear_m)


@wp.kernel
def cross_air_usual(
    count: wp.array[int],
    optics: Optics,
    airs: wp.array[Air],
    fog_ranges: wp.array[float],
    responses: wp.array[Response],
    emitted: Emitted,
    arrivals: Arrivals,
    grounds: Grounds,
    particles: Particles,
    others: Selection,
) -> None:
    """Does what `cross_air` would for the thin rays with at most one arrival, and lists the rest in `others`."""
    ray, air = wp.tid(), airs[0]
    if ray >= count[0]:
        return
    surfaces = arrivals.counts[ray]
    if surfaces > 1 or optics.beam_shift > 0:
        others.items[wp.atomic_add(others.count, 0, 1)] = ray
        return
    signal, clear_m = float(0.0), float(optics.reach_m)
    if surfaces == 1:
        signal = _first_signal(air, responses, emitted, arrivals, ray, True, grounds)
        clear_m = arrivals.items[0, ray].range
        # Forgetting a surface that the air has hidden spares the detector its work.
        if signal < _HIDDEN_SHARE * optics.threshold and air.extinction * clear_m > 1.0:
            surfaces = 0
    _list_particle(air, emitted.keys[ray], ray, clear_m, particles)
    fog_m = _fog_range(fog_ranges, emitted.keys[ray])
    if fog_m + air.pulse_length_m < clear_m:
        arrivals.items[1, ray] = arrivals.items[0, ray]
        arrivals.items[1, ray].signal = signal
        arrivals.items[0, ray] = Arrival(fog_m, air.fog_signal, 0.0, 0, _FOG, wp.vec3())
        arrivals.counts[ray] = surfaces + 1
    else:
        arrivals.items[0, ray].signal = signal
        arrivals.counts[ray] = surfaces


@wp.kernel
def cross_air(
    listed: Selection,
    optics: Optics,
    airs: wp.array[Air],
    fog_ranges: wp.array[float],
    responses: wp.array[Response],
    emitted: Emitted,
    arrivals: Arrivals,
    grounds: Grounds,
    particles: Particles,
) -> None:
    """Dims each listed firing's arrivals, adds the fog's echo to its first ray, and lists its grounds and particle."""
    if wp.tid() >= listed.count[0]:
        return
    firing, air, clear_m = listed.items[wp.tid()], airs[0], float(optics.reach_m)
    first = firing << optics.beam_shift
    for ray in range(first, first + optics.beam.shape[0]):
        if arrivals.counts[ray] > 0:
            arrivals.items[0, ray].signal = _first_signal(air, responses, emitted, arrivals, ray, ray == first, grounds)
            clear_m = wp.min(clear_m, arrivals.items[0, ray].range)
        for number in range(1, arrivals.counts[ray]):
            later = arrivals.items[number, ray]
            arrivals.items[number, ray].signal = later.signal * two_way(air.extinction * later.range)
    _list_particle(air, emitted.keys[firing], firing, clear_m, particles)
    fog_m = _fog_range(fog_ranges, emitted.keys[firing])
    if fog_m + air.pulse_length_m < clear_m:
        insert_echo(arrivals, first, fog_m, air.fog_signal, _FOG)


@wp.kernel
def add_particles(
    optics: Optics, airs: wp.array[Air], emitted: Emitted, arrivals: Arrivals, particles: Particles
) -> None:
    """Adds the echo of each listed firing's drop or flake, unless that lies behind a surface."""
    if wp.tid() >= particles.count[0]:
        return
    particle, air = particles.items[wp.tid()], airs[0]
    key = emitted.keys[particle.firing]
    distance = wp.exp(_LOG_RANGE_MEAN + _LOG_RANGE_DEVIATION * normal(optics.quantiles, key, PARTICLE_RANGE_DRAW))
    if distance < particle.clear_m:
        is_drop = key < air.drop_keys
        signal = -wp.log(uniform(key, PARTICLE_SIZE_DRAW)) * two_way(air.extinction * distance)
        signal *= optics.gain * wp.where(is_drop, _DROP_REFLECTANCE, _FLAKE_REFLECTANCE) * falloff(optics, distance)
        add_echo(
            optics, arrivals, particle.firing << optics.beam_shift, distance, signal, wp.where(is_drop, _RAIN, _SNOW)
        )
