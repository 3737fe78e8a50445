"""The `snr` detector, in which one signal-to-noise ratio decides an echo's noise and whether it is found.

It takes any list of arrivals, in any order. docs/lidar-realism.md has the formulas.
"""

import math

import warp as wp

from wpm_ros.core.noise import normal
from wpm_ros.sensors.lidar.profile.config import FWHM_PER_SIGMA, LidarConfig
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.sensors.lidar.signal.detection import Label, Return, Returns
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, selected_item, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals, firing_key
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.batch import Batch

configure_module(__name__)

_STRONGEST_FIRST, _NEAREST_FIRST, _FARTHEST_FIRST = wp.constant(0), wp.constant(1), wp.constant(2)
_ORDERS = {"strongest_first": _STRONGEST_FIRST, "nearest_first": _NEAREST_FIRST, "farthest_first": _FARTHEST_FIRST}
_AMBIENT_DRAW = wp.constant(2)
"""The number of a firing's first random draw here. The two before it are the angular noise."""
_FIRST_ECHO_DRAW = wp.constant(3)
_SKY_ALBEDO = wp.constant(0.3)
"""The sky is as bright as level ground of this reflectance."""
_DAYLIGHT_IN_ECHO = wp.constant(5.0e-4)
"""The share of the ambient counts that arrives while one echo does."""
_RETRO_SLOPE = wp.constant(1.55 / math.log(2.0e4))
"""Reflectivities from 1 to 20,000 are reported from 1 to 2.55, on a logarithmic scale."""


@wp.struct
class Receiver:
    """A receiver holds the constants of the `snr` detector that `Optics` lacks."""

    resolution_m: float
    """Arrivals nearer to each other than this make one echo."""
    speckle_variance: float
    dark_counts: float
    daylight_counts: float
    step_m: float
    offset_m: float
    """The device counts its steps from this far behind the start of the beam."""
    order: int


@wp.struct
class _Echo:
    """An echo is the arrivals that the detector cannot tell apart."""

    range: float
    signal: float
    depth: float
    end_m: float
    """The echo holds every arrival up to this range that no earlier echo holds."""
    source: wp.vec2i
    """The arrival that gave the most."""


@wp.func
def _nearest_beyond(arrivals: Arrivals, rays: wp.vec2i, beyond_m: float) -> float:
    nearest = float(wp.inf)
    for ray in range(rays[0], rays[1]):
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            if arrival.signal > 0.0 and arrival.range > beyond_m:
                nearest = wp.min(nearest, arrival.range)
    return nearest


@wp.func
def _next_echo(receiver: Receiver, arrivals: Arrivals, rays: wp.vec2i, beyond_m: float) -> _Echo:
    """Merges the nearest arrival beyond a range with those close behind it. The signal is 0 if there is none."""
    echo = _Echo()
    nearest = _nearest_beyond(arrivals, rays, beyond_m)
    if nearest == wp.inf:
        return echo
    taken_m, end_m = float(beyond_m), float(nearest + receiver.resolution_m)
    signal, delay, depth, strongest = float(0.0), float(0.0), float(0.0), float(0.0)
    while end_m > taken_m:
        for ray in range(rays[0], rays[1]):
            for number in range(arrivals.counts[ray]):
                arrival = arrivals.items[number, ray]
                if arrival.signal > 0.0 and arrival.range > taken_m and arrival.range <= end_m:
                    signal += arrival.signal
                    delay += arrival.signal * (arrival.range - nearest)
                    depth += arrival.signal * arrival.depth
                    if arrival.signal > strongest:
                        strongest = arrival.signal
                        echo.source = wp.vec2i(number, ray)
        taken_m = end_m
        end_m = nearest + delay / signal + receiver.resolution_m
    return _Echo(nearest + delay / signal, signal, depth / signal, taken_m, echo.source)


@wp.func
def _seen_arrival(arrivals: Arrivals, ray: int) -> Arrival:
    """Returns a ray's first arrival with any light in it, which passes over clean glass. Its signal is 0 if none."""
    seen = Arrival()
    for number in range(arrivals.counts[ray]):
        if seen.signal == 0.0:
            seen = arrivals.items[number, ray]
    return seen


@wp.func
def _daylight(optics: Optics, receiver: Receiver, arrivals: Arrivals, ray: int) -> float:
    """Returns the mean counts of daylight along one ray of a beam, from a surface or the sky. There are no shadows."""
    surface = _seen_arrival(arrivals, ray)
    if surface.signal == 0.0:
        # A surface's signal already holds the ray's share of the beam.
        return receiver.daylight_counts * _SKY_ALBEDO / float(optics.beam.shape[0])
    albedo = wp.min(surface.signal / wp.max(optics.gain * falloff(optics, surface.range), 1.0e-30), 1.0)
    return receiver.daylight_counts * albedo * (0.6 + 0.4 * surface.normal[2])


@wp.func
def _measure(optics: Optics, receiver: Receiver, echo: _Echo, daylight: float, key: wp.uint32, number: int) -> wp.vec2:
    """Returns an echo's measured range and signal. The signal is 0 if the echo is missed."""
    background = receiver.dark_counts + _DAYLIGHT_IN_ECHO * daylight
    inverse_snr_squared = optics.noise_variance * (1.0 + background / echo.signal) / echo.signal
    width_squared = optics.pulse_m * optics.pulse_m + echo.depth * echo.depth
    draw = _FIRST_ECHO_DRAW + 2 * number

    # Wilson and Hilferty's cube makes a gamma variate, which is how speckled light is distributed.
    ninth = (receiver.speckle_variance + inverse_snr_squared) * (1.0 / 9.0)
    root = 1.0 - ninth + wp.sqrt(ninth) * normal(optics.quantiles, key, draw)
    signal = echo.signal * root * root * root

    # A slanted surface stretches the pulse, which lowers its peak. Daylight raises the noise that the peak must clear.
    peak = signal * optics.pulse_m
    needed = optics.threshold * wp.sqrt(width_squared * background / receiver.dark_counts)
    if not (signal > optics.floor and peak >= needed):
        return wp.vec2(echo.range, 0.0)

    measured = echo.range
    if optics.range_noise_m > 0.0:
        variance = optics.range_noise_m * optics.range_noise_m + width_squared * inverse_snr_squared
        measured += wp.sqrt(variance) * normal(optics.quantiles, key, draw + 1)
    if receiver.step_m > 0.0:
        measured = (
            wp.floor((measured + receiver.offset_m) / receiver.step_m + 0.5) * receiver.step_m - receiver.offset_m
        )
    return wp.vec2(measured, signal)


@wp.func
def _reported_reflectivity(optics: Optics, signal: float, distance: float) -> float:
    """Returns the reflectivity as a device gives it: in whole percent, and compressed above that of a white wall."""
    reflectivity = signal / wp.max(optics.gain * falloff(optics, distance), 1.0e-30)
    if reflectivity > 1.0:
        reflectivity = 1.0 + _RETRO_SLOPE * wp.log(reflectivity)
    return wp.floor(100.0 * reflectivity + 0.5) / 100.0


@wp.func
def _keep(
    optics: Optics, receiver: Receiver, returns: Returns, index: int, kept: int, found: Return, source: Arrival
) -> int:
    """Stores a return, if need be in place of the weakest. Returns how many are stored."""
    slot = kept
    if kept == optics.max_returns:
        slot = int(0)
        for other in range(1, kept):
            if returns.items[other, index].response < returns.items[slot, index].response:
                slot = other
        # Echoes come by range, so a device that pairs the strongest with the last always takes the new one.
        keeps_last = receiver.order != _STRONGEST_FIRST and kept > 1
        if not keeps_last and found.response <= returns.items[slot, index].response:
            return kept
    returns.items[slot, index] = found
    if returns.labels.shape[0] > 0:
        returns.labels[slot, index] = Label(source.instance, source.normal)
    return wp.max(kept, slot + 1)


@wp.func
def _rank(receiver: Receiver, found: Return) -> float:
    if receiver.order == _STRONGEST_FIRST:
        return -found.response
    return wp.where(receiver.order == _NEAREST_FIRST, found.range, -found.range)


@wp.func
def _sort(receiver: Receiver, returns: Returns, index: int, kept: int) -> None:
    for first in range(kept - 1):
        for second in range(first + 1, kept):
            if _rank(receiver, returns.items[second, index]) < _rank(receiver, returns.items[first, index]):
                found = returns.items[first, index]
                returns.items[first, index] = returns.items[second, index]
                returns.items[second, index] = found
                if returns.labels.shape[0] > 0:
                    label = returns.labels[first, index]
                    returns.labels[first, index] = returns.labels[second, index]
                    returns.labels[second, index] = label


@wp.func
def _receive_firing(
    optics: Optics,
    receiver: Receiver,
    arrivals: Arrivals,
    rays: wp.vec2i,
    key: wp.uint32,
    daylight: float,
    returns: Returns,
    index: int,
) -> None:
    """Turns the arrivals of a range of rays into the returns of the receiver numbered `index`."""
    is_lone = rays[1] - rays[0] == 1 and arrivals.counts[rays[0]] == 1
    echo = _Echo()
    if is_lone:
        lone = arrivals.items[0, rays[0]]
        echo = _Echo(lone.range, lone.signal, lone.depth, wp.inf, wp.vec2i(0, rays[0]))
    else:
        echo = _next_echo(receiver, arrivals, rays, -1.0)
    kept, number, miss = int(0), int(0), float(wp.inf)
    while echo.signal > 0.0:
        measured = _measure(optics, receiver, echo, daylight, key, number)
        if measured[1] > 0.0 and measured[0] < optics.window_m[0]:
            miss = -wp.inf
        elif measured[1] > 0.0 and measured[0] <= optics.window_m[1]:
            source = arrivals.items[echo.source[0], echo.source[1]]
            reflectivity = _reported_reflectivity(optics, measured[1], echo.range)
            found = Return(measured[0], measured[1] * optics.per_full_scale, reflectivity, source.material)
            kept = _keep(optics, receiver, returns, index, kept, found, source)
        number += 1
        if is_lone:
            break
        echo = _next_echo(receiver, arrivals, rays, echo.end_m)
    _sort(receiver, returns, index, kept)
    returns.counts[index] = kept
    if kept == 0:
        returns.items[0, index].range = miss


@wp.kernel
def _receive(
    selection: Selection,
    firings: Firings,
    optics: Optics,
    receiver: Receiver,
    arrivals: Arrivals,
    returns: Returns,
    nearness: wp.array[float],
) -> None:
    thread = wp.tid()
    if thread >= selection.count[0]:
        return
    place = tile_and_row(firings, selected_item(selection, thread))
    if place[1] < 0:
        return
    index = place[0] * firings.rows.shape[0] + place[1]
    key = firing_key(firings, place[0], place[1])
    rays = wp.vec2i(thread << optics.beam_shift, (thread + 1) << optics.beam_shift)
    if nearness.shape[0] > 0:
        seen = _seen_arrival(arrivals, rays[0])
        nearness[index] = wp.where(seen.signal > 0.0, 1.0 / wp.max(seen.range, 1.0e-3), 0.0)

    daylight = float(0.0)
    if receiver.daylight_counts > 0.0:
        for ray in range(rays[0], rays[1]):
            daylight += _daylight(optics, receiver, arrivals, ray)
        noise = wp.sqrt(optics.noise_variance * daylight) * normal(optics.quantiles, key, _AMBIENT_DRAW)
        returns.ambient[index] = daylight + noise
    _receive_firing(optics, receiver, arrivals, rays, key, daylight, returns, index)


def compile_receiver(config: LidarConfig, table: ScheduleTable, optics: Optics) -> Receiver:
    """Works out the constants of a lidar's `snr` detector."""
    receiver = Receiver()
    receiver.resolution_m = max(config.minDistBetweenReturnsM, FWHM_PER_SIGMA * optics.pulse_m)
    receiver.speckle_variance = config.speckle_contrast**2 if config.detectorNoiseVariance else 0.0
    receiver.dark_counts = config.dark_counts
    receiver.daylight_counts = config.daylight_counts
    # A step below a micrometre is finer than a float32 range.
    receiver.step_m = config.range_step_m if config.range_step_m >= 1e-6 else 0.0
    receiver.offset_m = table.range_offset_m
    receiver.order = _ORDERS[config.return_order]
    return receiver


def record_reception(
    batch: Batch,
    selection: Selection,
    firings: Firings,
    optics: Optics,
    receiver: Receiver,
    arrivals: Arrivals,
    returns: Returns,
    nearness: wp.array[float] | None = None,
) -> None:
    """Records the stage that fills `returns` for the selected firings.

    `nearness` gets, for each receiver, 1 over the range of the first surface that it sees, or 0.
    """
    inputs = selection, firings, optics, receiver, arrivals
    batch.launch("detect", _receive, *inputs, returns, nearness, count=selection.count)
