"""How the threshold detector measures one echo, and stores it as a return."""

import warp as wp

from wpm_ros.core.noise import normal
from wpm_ros.sensors.lidar.signal.firings import Firings
from wpm_ros.sensors.lidar.signal.histogram import Bin
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals
from wpm_ros.sensors.lidar.signal.returns import Return, Returns, store_return

_FIRST_DRAW = wp.constant(2)
"""The number of a firing's first random draw here. The two before it are the angular noise."""


@wp.struct
class Receiver:
    """A receiver is one row of one tile, with its random key and the ranges that it reports."""

    index: int
    key: wp.uint32
    window_m: wp.vec2


@wp.func
def noisy_signal(optics: Optics, key: wp.uint32, number: int, signal: float) -> float:
    """Returns the signal of a firing's echo, with its shot noise."""
    if optics.noise_variance > 0.0:
        return signal + wp.sqrt(optics.noise_variance * signal) * normal(
            optics.quantiles, key, _FIRST_DRAW + 2 * number
        )
    return signal


@wp.func
def noisy_range(optics: Optics, key: wp.uint32, number: int, distance: float) -> float:
    """Returns the range of a firing's echo, with its noise."""
    if optics.range_noise_m > 0.0:
        return distance + optics.range_noise_m * normal(optics.quantiles, key, _FIRST_DRAW + 2 * number + 1)
    return distance


@wp.func
def measure(optics: Optics, receiver: Receiver, number: int, distance: float, signal: float) -> wp.vec2:
    """Returns the noisy range and signal. The signal is 0 for no return, and -1 for one that is too near."""
    noisy = noisy_signal(optics, receiver.key, number, signal)
    measured = noisy_range(optics, receiver.key, number, distance)
    floor = wp.where(optics.mode == WAVEFORM, 0.0, optics.floor)
    if noisy <= floor or noisy < optics.threshold or measured > receiver.window_m[1]:
        return wp.vec2(measured, 0.0)
    return wp.vec2(measured, wp.where(measured < receiver.window_m[0], -1.0, noisy))


@wp.func
def report(
    optics: Optics, returns: Returns, receiver: int, echo: int, measured: wp.vec2, distance: float, source: Arrival
) -> None:
    """Stores one return. `distance` is its range before noise, which is what the signal fell with."""
    reflectivity = measured[1] / wp.max(optics.gain * falloff(optics, distance), 1.0e-30)
    found = Return(measured[0], measured[1] * optics.per_full_scale, reflectivity, source.material)
    store_return(returns, echo, receiver, found, source)


@wp.func
def is_apart(optics: Optics, returns: Returns, receiver: int, echoes: int, distance: float) -> bool:
    """Tells whether a range is far enough from those of the `echoes` returns that a receiver already has."""
    is_far = bool(True)
    for echo in range(echoes):
        if wp.abs(returns.items[echo, receiver].range - distance) < optics.separation_m:
            is_far = False
    return is_far


@wp.func
def strongest_first(
    optics: Optics, arrivals: Arrivals, lobes: wp.array[Bin], count: int, receiver: Receiver, returns: Returns
) -> wp.vec2i:
    """Reports the strongest lobes, and overwrites them. Returns how many, and whether something was too near."""
    echoes, too_near = int(0), int(0)
    for number in range(count):
        distance = lobes[number].moment / lobes[number].weight
        measured = wp.vec2()
        if lobes[number].signal > 0.0:
            measured = measure(optics, receiver, number, distance, lobes[number].signal)
        if measured[1] < 0.0:
            too_near = 1
        # From here on, a lobe's weight is its true range and its moment the measured one.
        lobes[number].weight = distance
        lobes[number].moment = measured[0]
        lobes[number].signal = measured[1]
    while echoes < optics.max_returns:
        best, best_response = int(-1), float(0.0)
        for number in range(count):
            # Lobes are in order of range, so the nearer of two that both saturate stays the best.
            response = wp.min(lobes[number].signal * optics.per_full_scale, 1.0)
            if lobes[number].signal > 0.0 and (best < 0 or response > best_response):
                best, best_response = number, response
        if best < 0:
            break
        lobe = lobes[best]
        lobes[best].signal = 0.0
        if is_apart(optics, returns, receiver.index, echoes, lobe.moment):
            source = arrivals.items[lobe.source[0], lobe.source[1]]
            report(optics, returns, receiver.index, echoes, wp.vec2(lobe.moment, lobe.signal), lobe.weight, source)
            echoes += 1
    return wp.vec2i(echoes, too_near)


@wp.func
def receiver_at(firings: Firings, optics: Optics, place: wp.vec2i, key: wp.uint32) -> Receiver:
    """Returns the receiver of a tile and a row."""
    window_m = optics.window_m
    if optics.row_windows_m.shape[0] > 0:
        window_m = optics.row_windows_m[place[1]]
    return Receiver(place[0] * firings.rows.shape[0] + place[1], key, window_m)


@wp.func
def finish(returns: Returns, receiver: Receiver, found: wp.vec2i) -> None:
    """Closes a firing. `found` is its number of returns, and whether something was too near."""
    returns.counts[receiver.index] = found[0]
    if found[0] == 0:
        returns.items[0, receiver.index].range = wp.where(found[1] == 1, -wp.inf, wp.inf)
