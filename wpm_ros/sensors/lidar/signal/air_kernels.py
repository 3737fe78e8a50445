"""The kernels of fog, rain and snow. docs/weather.md has the formulas."""

import warp as wp

from wpm_ros.core.noise import normal
from wpm_ros.sensors.lidar.signal.false_echoes import (
    FAINTEST_SHARE,
    FOG_DRAW,
    PARTICLE_DRAW,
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
def add_air_echoes(
    count: wp.array[int], optics: Optics, airs: wp.array[Air], emitted: Emitted, arrivals: Arrivals
) -> None:
    """Adds the echoes of fog, drops and flakes to each firing's first ray."""
    firing, air = wp.tid(), airs[0]
    if firing >= count[0] or air.extinction == 0.0:
        return
    key, first = emitted.keys[firing], firing << optics.beam_shift
    chance = uniform(key, PARTICLE_DRAW)
    is_thin = air.fog_reflectance == 0.0 and air.extinction * optics.reach_m <= 1.0
    if is_thin and chance >= air.particle_chance:
        return
    clear_m = float(optics.reach_m)
    for index in range(first, first + optics.beam.shape[0]):
        if arrivals.counts[index] > 0 and arrivals.items[0, index].range < clear_m:
            clear_m = arrivals.items[0, index].range

    # Forgetting a surface that the air has hidden spares the detector its work.
    is_lone = optics.beam_shift == 0 and arrivals.counts[first] == 1
    if (
        is_lone
        and arrivals.items[0, first].signal < _HIDDEN_SHARE * optics.threshold
        and air.extinction * clear_m > 1.0
    ):
        arrivals.counts[first] = 0

    signal = optics.gain * air.fog_reflectance * falloff(optics, air.fog_range_m)
    if signal > FAINTEST_SHARE * optics.threshold:
        fog_m = air.fog_range_m * _spread(_FOG_RANGE_SPREAD * normal(optics.quantiles, key, FOG_DRAW))
        if fog_m + air.pulse_length_m < clear_m:
            add_echo(optics, air, arrivals, first, fog_m, signal, _FOG)
    if chance < air.particle_chance:
        distance = wp.exp(_LOG_RANGE_MEAN + _LOG_RANGE_DEVIATION * normal(optics.quantiles, key, PARTICLE_RANGE_DRAW))
        if distance < clear_m:
            is_drop = chance < air.drop_chance
            signal = -wp.log(uniform(key, PARTICLE_SIZE_DRAW)) * two_way(air.extinction * distance)
            signal *= optics.gain * wp.where(is_drop, _DROP_REFLECTANCE, _FLAKE_REFLECTANCE) * falloff(optics, distance)
            add_echo(optics, air, arrivals, first, distance, signal, wp.where(is_drop, _RAIN, _SNOW))
