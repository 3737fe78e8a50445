"""The `snr` detector, in which one signal-to-noise ratio decides an echo's noise and whether it is found.

It takes any list of arrivals, in any order. docs/lidar-realism.md has the formulas.
"""

import math

import warp as wp

from wpm_ros.core.noise import normal
from wpm_ros.sensors.lidar.profile.config import FWHM_PER_SIGMA, LidarConfig
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, selected_item, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import Optics, spreading
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals
from wpm_ros.sensors.lidar.signal.returns import Return, Returns, store_return
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.batch import Batch

configure_module(__name__)

STRONGEST_FIRST, NEAREST_FIRST, FARTHEST_FIRST = wp.constant(0), wp.constant(1), wp.constant(2)
_ORDERS = {"strongest_first": STRONGEST_FIRST, "nearest_first": NEAREST_FIRST, "farthest_first": FARTHEST_FIRST}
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
    daylight_counts: wp.array[float]
    """Its one entry follows the sun."""
    step_m: float
    offset_m: float
    """The device counts its steps from this far behind the start of the beam."""
    order: int
    pulse_m: float
    """This and the next four repeat those of `Optics`, which is too large to hand to a function for each echo."""
    noise_variance: float
    threshold: float
    floor: float
    range_noise_m: float


@wp.struct
class Echo:
    """An echo is the arrivals that the detector cannot tell apart."""

    range: float
    signal: float
    depth: float
    next_m: float
    """The range of the nearest arrival behind the echo, or infinity."""
    source: wp.vec2i
    """The arrival that gave the most."""


@wp.func
def _nearest_range(arrivals: Arrivals, rays: wp.vec2i) -> float:
    nearest = float(wp.inf)
    for ray in range(rays[0], rays[1]):
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            if arrival.signal > 0.0 and arrival.range < nearest:
                nearest = arrival.range
    return nearest


@wp.func
def _echo_from(receiver: Receiver, arrivals: Arrivals, rays: wp.vec2i, nearest: float) -> Echo:
    """Merges the arrival at the range `nearest` with those close behind it."""
    source = wp.vec2i()
    next_m, end_m = float(nearest), float(nearest + receiver.resolution_m)
    signal, delay, depth, strongest = float(0.0), float(0.0), float(0.0), float(0.0)
    while next_m <= end_m and next_m < wp.inf:
        start_m = float(next_m)
        next_m = float(wp.inf)
        for ray in range(rays[0], rays[1]):
            for number in range(arrivals.counts[ray]):
                arrival = arrivals.items[number, ray]
                if arrival.signal > 0.0 and arrival.range >= start_m:
                    if arrival.range > end_m:
                        next_m = wp.min(next_m, arrival.range)
                    else:
                        signal += arrival.signal
                        delay += arrival.signal * (arrival.range - nearest)
                        depth += arrival.signal * arrival.depth
                        if arrival.signal > strongest:
                            strongest = arrival.signal
                            source = wp.vec2i(number, ray)
        end_m = nearest + delay / signal + receiver.resolution_m
    return Echo(nearest + delay / signal, signal, depth / signal, next_m, source)


@wp.func
def _seen_arrival(arrivals: Arrivals, ray: int) -> Arrival:
    """Returns a ray's first arrival with light from a surface, not clean glass or the air. It may be empty."""
    seen = Arrival()
    for number in range(arrivals.counts[ray]):
        if seen.signal == 0.0 and arrivals.items[number, ray].instance >= 0:
            seen = arrivals.items[number, ray]
    return seen


@wp.func
def daylight_on(receiver: Receiver, surface: Arrival, per_white_signal: float, share: float) -> float:
    """Returns the mean counts of daylight along a ray, from the surface that it sees or the sky. There are no shadows.

    `share` is the ray's share of the beam, which a surface's signal already holds.
    """
    if surface.signal == 0.0:
        return receiver.daylight_counts[0] * _SKY_ALBEDO * share
    albedo = wp.min(surface.signal * per_white_signal, 1.0)
    return receiver.daylight_counts[0] * albedo * (0.6 + 0.4 * surface.normal[2])


@wp.func
def inverse_white_signal(optics: Optics, distance: float) -> float:
    """Returns 1 over the signal of a white wall."""
    return wp.min(spreading(optics, distance) * (1.0 / optics.gain), 1.0e30)


@wp.func
def measure_echo(
    quantiles: wp.array[float], receiver: Receiver, echo: Echo, daylight: float, key: wp.uint32, number: int
) -> wp.vec2:
    """Returns an echo's measured range and signal. The signal is 0 if the echo is missed."""
    background = receiver.dark_counts + _DAYLIGHT_IN_ECHO * daylight
    inverse_signal = 1.0 / echo.signal
    inverse_snr_squared = receiver.noise_variance * inverse_signal * (1.0 + background * inverse_signal)
    width_squared = receiver.pulse_m * receiver.pulse_m + echo.depth * echo.depth
    draw = _FIRST_ECHO_DRAW + 2 * number

    # Wilson and Hilferty's cube makes a gamma variate, which is how speckled light is distributed.
    ninth = (receiver.speckle_variance + inverse_snr_squared) * (1.0 / 9.0)
    root = 1.0 - ninth + wp.sqrt(ninth) * normal(quantiles, key, draw)
    signal = echo.signal * root * root * root

    # A slanted surface stretches the pulse, which lowers its peak. Daylight raises the noise that the peak must clear.
    peak = signal * receiver.pulse_m
    needed = receiver.threshold * wp.sqrt(width_squared * background * (1.0 / receiver.dark_counts))
    if not (signal > receiver.floor and peak >= needed):
        return wp.vec2(echo.range, 0.0)

    measured = echo.range
    if receiver.range_noise_m > 0.0:
        variance = receiver.range_noise_m * receiver.range_noise_m + width_squared * inverse_snr_squared
        measured += wp.sqrt(variance) * normal(quantiles, key, draw + 1)
    if receiver.step_m > 0.0:
        steps = wp.floor((measured + receiver.offset_m) * (1.0 / receiver.step_m) + 0.5)
        measured = steps * receiver.step_m - receiver.offset_m
    return wp.vec2(measured, signal)


@wp.func
def _reported_reflectivity(apparent: float) -> float:
    """Returns the reflectivity as a device gives it: in whole percent, and compressed above that of a white wall."""
    reflectivity = apparent
    if reflectivity > 1.0:
        reflectivity = 1.0 + _RETRO_SLOPE * wp.log(reflectivity)
    return wp.floor(100.0 * reflectivity + 0.5) / 100.0


@wp.func
def return_of(optics: Optics, measured: wp.vec2, distance: float, material: int) -> Return:
    """Makes a return of an echo's measured range and signal. `distance` is its range before noise."""
    reflectivity = _reported_reflectivity(measured[1] * inverse_white_signal(optics, distance))
    return Return(measured[0], measured[1] * optics.per_full_scale, reflectivity, material)


@wp.func
def keep_return(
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
        keeps_last = receiver.order != STRONGEST_FIRST and kept > 1
        if not keeps_last and found.response <= returns.items[slot, index].response:
            return kept
    store_return(returns, slot, index, found, source)
    return wp.max(kept, slot + 1)


@wp.func
def _rank(receiver: Receiver, found: Return) -> float:
    if receiver.order == STRONGEST_FIRST:
        return -found.response
    return wp.where(receiver.order == NEAREST_FIRST, found.range, -found.range)


@wp.func
def sort_returns(receiver: Receiver, returns: Returns, index: int, kept: int) -> None:
    """Puts a firing's returns in the device's order."""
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
def _receive_lone(
    optics: Optics, receiver: Receiver, arrival: Arrival, key: wp.uint32, returns: Returns, index: int
) -> float:
    """Handles the usual firing, with one arrival from a surface or none. Returns its mean counts of daylight."""
    daylight = daylight_on(receiver, arrival, inverse_white_signal(optics, arrival.range), 1.0)
    measured = wp.vec2()
    if arrival.signal > 0.0:
        echo = Echo(arrival.range, arrival.signal, arrival.depth, wp.inf, wp.vec2i())
        measured = measure_echo(optics.quantiles, receiver, echo, daylight, key, 0)
    is_too_near = measured[1] > 0.0 and measured[0] < optics.window_m[0]
    if measured[1] == 0.0 or is_too_near or measured[0] > optics.window_m[1]:
        returns.counts[index] = 0
        returns.items[0, index].range = wp.where(is_too_near, -wp.inf, wp.inf)
        return daylight
    returns.counts[index] = 1
    store_return(returns, 0, index, return_of(optics, measured, arrival.range, arrival.material), arrival)
    return daylight


@wp.func
def _receive_many(
    optics: Optics, receiver: Receiver, arrivals: Arrivals, rays: wp.vec2i, key: wp.uint32, returns: Returns, index: int
) -> float:
    """Handles a firing with any arrivals, on a range of rays. Returns its mean counts of daylight."""
    daylight = float(0.0)
    for ray in range(rays[0], rays[1]):
        seen = _seen_arrival(arrivals, ray)
        daylight += daylight_on(
            receiver, seen, inverse_white_signal(optics, seen.range), 1.0 / float(rays[1] - rays[0])
        )
    kept, number, miss = int(0), int(0), float(wp.inf)
    next_m = _nearest_range(arrivals, rays)
    while next_m < wp.inf:
        echo = _echo_from(receiver, arrivals, rays, next_m)
        measured = measure_echo(optics.quantiles, receiver, echo, daylight, key, number)
        if measured[1] > 0.0 and measured[0] < optics.window_m[0]:
            miss = -wp.inf
        elif measured[1] > 0.0 and measured[0] <= optics.window_m[1]:
            source = arrivals.items[echo.source[0], echo.source[1]]
            found = return_of(optics, measured, echo.range, source.material)
            kept = keep_return(optics, receiver, returns, index, kept, found, source)
        number += 1
        next_m = echo.next_m
    sort_returns(receiver, returns, index, kept)
    returns.counts[index] = kept
    if kept == 0:
        returns.items[0, index].range = miss
    return daylight


@wp.func
def store_ambient(optics: Optics, daylight: float, key: wp.uint32, returns: Returns, index: int) -> None:
    """Stores a firing's daylight with its noise, if any consumer wants it."""
    if returns.ambient.shape[0] > 0:
        noise = wp.sqrt(optics.noise_variance * daylight) * normal(optics.quantiles, key, _AMBIENT_DRAW)
        returns.ambient[index] = daylight + noise


@wp.func
def nearness_of(seen: Arrival) -> float:
    """Returns 1 over the range of a surface that is seen, or 0."""
    return wp.where(seen.signal > 0.0, 1.0 / wp.max(seen.range, 1.0e-3), 0.0)


@wp.kernel
def _receive_usual(
    selection: Selection,
    firings: Firings,
    optics: Optics,
    receiver: Receiver,
    arrivals: Arrivals,
    returns: Returns,
    nearness: wp.array[float],
    others: Selection,
) -> None:
    """Handles the thin rays with at most one arrival, and lists the rest in `others`. It is small, to be fast."""
    thread = wp.tid()
    if thread >= selection.count[0]:
        return
    item = selection.first[0] + thread
    place = tile_and_row(firings, item)
    if place[1] < 0:
        return
    seen = Arrival()
    count = arrivals.counts[thread]
    if count > 0:
        seen = arrivals.items[0, thread]
    if count > 1 or seen.instance < 0:
        others.items[wp.atomic_add(others.count, 0, 1)] = thread
        return
    nearness[item] = nearness_of(seen)
    index = place[0] * firings.rows.shape[0] + place[1]
    key = arrivals.keys[thread]
    store_ambient(optics, _receive_lone(optics, receiver, seen, key, returns, index), key, returns, index)


@wp.kernel
def _receive_any(
    selection: Selection,
    among: Selection,
    firings: Firings,
    optics: Optics,
    receiver: Receiver,
    arrivals: Arrivals,
    returns: Returns,
    nearness: wp.array[float],
) -> None:
    """Handles the firings whose places in `selection` are listed in `among`, or all of them if it lists none."""
    thread = wp.tid()
    if thread >= among.count[0]:
        return
    if among.items.shape[0] > 0:
        thread = among.items[thread]
    item = selected_item(selection, thread)
    place = tile_and_row(firings, item)
    if place[1] < 0:
        return
    index = place[0] * firings.rows.shape[0] + place[1]
    key = arrivals.keys[thread]
    rays = wp.vec2i(thread << optics.beam_shift, (thread + 1) << optics.beam_shift)
    if nearness.shape[0] > 0:
        nearness[item] = nearness_of(_seen_arrival(arrivals, rays[0]))
    store_ambient(optics, _receive_many(optics, receiver, arrivals, rays, key, returns, index), key, returns, index)


def compile_receiver(
    config: LidarConfig, table: ScheduleTable, optics: Optics, daylight_counts: wp.array[float]
) -> Receiver:
    """Works out the constants of a lidar's `snr` detector."""
    receiver = Receiver()
    receiver.resolution_m = max(config.minDistBetweenReturnsM, FWHM_PER_SIGMA * optics.pulse_m)
    receiver.speckle_variance = config.speckle_contrast**2 if config.detectorNoiseVariance else 0.0
    receiver.dark_counts = config.dark_counts
    receiver.daylight_counts = daylight_counts
    # A step below a micrometre is finer than a float32 range.
    receiver.step_m = config.range_step_m if config.range_step_m >= 1e-6 else 0.0
    receiver.offset_m = table.range_offset_m
    receiver.order = _ORDERS[config.return_order]
    for name in ("pulse_m", "noise_variance", "threshold", "floor", "range_noise_m"):
        setattr(receiver, name, getattr(optics, name))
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
    first_pass: wp.Kernel | None = None,
) -> None:
    """Records the stage that fills `returns` for the selected firings.

    `nearness` is given for a whole chunk of thin rays. It gets, for each firing, 1 over the range of the first surface
    that it sees, or 0. `first_pass` takes the place of the kernel that handles the usual ones of those rays.
    """
    inputs = firings, optics, receiver, arrivals, returns, nearness
    among = Selection()
    among.count = selection.count
    if nearness is not None:
        among.count, among.items = batch.counter(), batch.array(int)
        batch.launch("detect", first_pass or _receive_usual, selection, *inputs, among, count=selection.count)
    batch.launch("detect", _receive_any, selection, among, *inputs, count=among.count)
