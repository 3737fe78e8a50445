"""The kernels of fog, rain and snow. docs/weather.md has the formulas."""

import warp as wp

from wpm_ros.core.noise import coarse_normal, normal
from wpm_ros.sensors.lidar.signal.false_echoes import (
    FAINTEST_SHARE,
    PARTICLE_RANGE_DRAW,
    PARTICLE_SIZE_DRAW,
    Air,
    add_echo,
    two_way,
    uniform,
)
from wpm_ros.sensors.lidar.signal.optics import Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrivals, Emitted
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.weather.false_points import false_instance

configure_module(__name__)

_FOG, _RAIN, _SNOW = (wp.constant(false_instance(cause)) for cause in ("fog", "rain", "snow"))
_LOG_RANGE_MEAN, _LOG_RANGE_DEVIATION = wp.constant(1.362), wp.constant(0.784)
"""Linnhoff's fit of the logarithm of a false point's range in metres."""
_DROP_REFLECTANCE, _FLAKE_REFLECTANCE = wp.constant(0.0069), wp.constant(0.02)
"""The mean reflectances of the matte surfaces that are as bright as a drop and as a flake."""
_FOG_RANGE_SPREAD = wp.constant(0.15)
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


@wp.func
def _spread(exponent: float) -> float:
    """Returns the exponential of a number within 0.75 of zero, to within 0.4 %, at a fraction of the cost."""
    return 1.0 + exponent * (1.0 + exponent * (0.5 + exponent * (1.0 / 6.0 + exponent * (1.0 / 24.0))))


@wp.kernel
def dim_arrivals(airs: wp.array[Air], emitted: Emitted, arrivals: Arrivals) -> None:
    """Dims each ray's arrivals by the air on their way."""
    ray, extinction = wp.tid(), airs[0].extinction
    if ray >= emitted.count[0]:
        return
    for number in range(arrivals.counts[ray]):
        left = two_way(extinction * arrivals.items[number, ray].range)
        arrivals.items[number, ray].signal = arrivals.items[number, ray].signal * left


@wp.kernel
def light_fog(optics: Optics, airs: wp.array[Air]) -> None:
    """Works out the signal of the fog's echo, which is the same for every firing."""
    airs[0].fog_signal = optics.gain * airs[0].fog_reflectance * falloff(optics, airs[0].fog_range_m)


@wp.kernel
def add_fog(
    count: wp.array[int],
    optics: Optics,
    airs: wp.array[Air],
    emitted: Emitted,
    arrivals: Arrivals,
    particles: Particles,
) -> None:
    """Adds the fog's echo to each firing's first ray, and lists the firings that meet a drop or a flake.

    Both are drawn straight from a firing's key, which saves two hashes: the fog from its low bits, and the other from
    its high ones.
    """
    firing, air = wp.tid(), airs[0]
    if firing >= count[0] or air.extinction == 0.0:
        return
    key, first, clear_m = emitted.keys[firing], firing << optics.beam_shift, float(optics.reach_m)
    if arrivals.counts[first] > 0:
        clear_m = arrivals.items[0, first].range
    if optics.beam_shift > 0:
        for ray in range(first + 1, first + optics.beam.shape[0]):
            if arrivals.counts[ray] > 0:
                clear_m = wp.min(clear_m, arrivals.items[0, ray].range)
    elif (
        arrivals.items[0, first].signal < _HIDDEN_SHARE * optics.threshold
        and arrivals.counts[first] == 1
        and air.extinction * clear_m > 1.0
    ):
        # Forgetting a surface that the air has hidden spares the detector its work.
        arrivals.counts[first] = 0

    if key < air.particle_keys:
        particles.items[wp.atomic_add(particles.count, 0, 1)] = Particle(firing, clear_m)
    if air.fog_signal > FAINTEST_SHARE * optics.threshold:
        fog_m = air.fog_range_m * _spread(_FOG_RANGE_SPREAD * coarse_normal(optics.quantiles, key))
        if fog_m + air.pulse_length_m < clear_m:
            add_echo(optics, air, arrivals, first, fog_m, air.fog_signal, _FOG)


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
        first = particle.firing << optics.beam_shift
        add_echo(optics, air, arrivals, first, distance, signal, wp.where(is_drop, _RAIN, _SNOW))
