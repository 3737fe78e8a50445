"""What the weather's kernels share: the air of a capture, and the adding of an echo that no surface gave directly."""

import warp as wp

from wpm_ros.core.noise import mix
from wpm_ros.sensors.lidar.signal.optics import Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals
from wpm_ros.tracing.weather.fading import left_by

PARTICLE_RANGE_DRAW, PARTICLE_SIZE_DRAW, CLOUD_DRAW = map(wp.constant, (-15, -14, -12))
FAINTEST_SHARE = wp.constant(0.3)
"""An echo below this share of what it has to beat is left out, since noise would hardly lift it that far."""


@wp.struct
class Air:
    """The air is the weather of one capture, at a lidar's wavelength."""

    extinction: float
    fog_range_m: float
    fog_reflectance: float
    fog_signal: float
    drop_keys: wp.uint32
    """A firing whose key is below this meets a drop."""
    particle_keys: wp.uint32
    """One whose key is below this meets a drop or a flake."""
    wetness: float
    brightest: float
    """No material of the scene echoes more than this many times as much as a white wall."""
    overlap_m: wp.vec2
    pulse_length_m: float
    strongest_kept: int
    """How many echoes the detector keeps, if it chooses one or two by their strength alone. Otherwise 0."""


@wp.func
def uniform(key: wp.uint32, draw: int) -> float:
    """Draws a value between 0 and 1, which is neither."""
    return (float(int(mix(key, draw) >> wp.uint32(9))) + 0.5) * (1.0 / 8388608.0)


@wp.func
def two_way(optical_depth: float) -> float:
    """Returns the share of light that is left after going out and back."""
    return left_by(2.0 * optical_depth)


@wp.func
def is_detectable(optics: Optics, distance: float, signal: float) -> bool:
    """Tells whether a false echo could be reported. One that is too near does not blind the detector."""
    return signal > FAINTEST_SHARE * optics.threshold and distance >= wp.max(optics.window_m[0], optics.start_m)


@wp.func
def insert_echo(arrivals: Arrivals, ray: int, distance: float, signal: float, cause: int) -> None:
    """Puts a false echo among a ray's arrivals, before those that are farther."""
    place = int(arrivals.counts[ray])
    arrivals.counts[ray] = place + 1
    while place > 0:
        if arrivals.items[place - 1, ray].range <= distance:
            break
        arrivals.items[place, ray] = arrivals.items[place - 1, ray]
        place -= 1
    arrivals.items[place, ray] = Arrival(distance, signal, 0.0, 0, cause, wp.vec3())


@wp.func
def add_echo(optics: Optics, arrivals: Arrivals, ray: int, distance: float, signal: float, cause: int) -> None:
    """Inserts a false echo, unless it is too faint or too near to be reported."""
    if is_detectable(optics, distance, signal):
        insert_echo(arrivals, ray, distance, signal, cause)
