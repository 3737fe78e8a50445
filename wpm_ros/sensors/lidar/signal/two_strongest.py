"""A short cut past the histogram, for weather, in which most firings have several arrivals.

It gives what the histogram would, where `Optics.has_plain_lobes` holds and at most two returns are kept.
"""

import warp as wp

from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, tile_and_row
from wpm_ros.sensors.lidar.signal.measuring import (
    Receiver,
    finish,
    measure,
    noisy_range,
    noisy_signal,
    receiver_at,
    report,
)
from wpm_ros.sensors.lidar.signal.optics import Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrivals
from wpm_ros.sensors.lidar.signal.returns import Returns
from wpm_ros.tracing.device import configure_module

configure_module(__name__)


@wp.struct
class _Lobe:
    """A lobe is a run of arrivals whose pulses touch."""

    range: float
    signal: float
    source: int
    """The strongest of them."""
    end: int
    """The arrival after the last of them."""


@wp.func
def _width_m(optics: Optics) -> float:
    """Returns the most that one pulse takes of the histogram."""
    return 2.0 * (optics.support * optics.pulse_m + optics.bin_m)


@wp.func
def _touch(optics: Optics, nearer_m: float, farther_m: float) -> bool:
    """Tells whether no closed bin lies between two pulses."""
    reach = optics.support * optics.pulse_m / optics.bin_m
    return wp.floor(nearer_m / optics.bin_m + reach) + 1.0 >= wp.floor(farther_m / optics.bin_m - reach)


@wp.func
def _lobe_from(optics: Optics, arrivals: Arrivals, ray: int, first: int) -> _Lobe:
    """Merges an arrival with those that touch it in turn. It has no signal if one is dark, or out of order."""
    source, end, last_m = int(first), int(first), float(arrivals.items[first, ray].range)
    signal, weight, moment = float(0.0), float(0.0), float(0.0)
    while end < arrivals.counts[ray]:
        arrival = arrivals.items[end, ray]
        vote = arrival.signal * arrival.range * arrival.range
        if arrival.range < last_m or not vote > 0.0:
            return _Lobe()
        if end > first and not _touch(optics, last_m, arrival.range):
            break
        if arrival.signal > arrivals.items[source, ray].signal:
            source = end
        signal, weight, moment = signal + arrival.signal, weight + vote, moment + vote * arrival.range
        last_m = arrival.range
        end += 1
    return _Lobe(moment / weight, signal, source, end)


@wp.func
def _outshines(optics: Optics, signal: float, nearer_signal: float) -> bool:
    """Tells whether an echo ranks above a nearer one. Of two that both saturate, the nearer is the better."""
    return signal > nearer_signal and nearer_signal * optics.per_full_scale < 1.0


@wp.func
def _report_lobes(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> bool:
    """Reports the strongest lobes of a ray's arrivals, or returns false if only the histogram can."""
    count, width_m = arrivals.counts[ray], _width_m(optics)
    if float(count) * width_m > float(optics.bin_capacity) * optics.bin_m:
        return False
    best, second, too_near, lobes, number = int(-1), int(-1), int(0), int(0), int(0)
    # Each is a lobe's measured range, its measured signal and its true range.
    best_lobe, second_lobe = wp.vec3(), wp.vec3()
    while number < count:
        source = int(number)
        range_m, signal = float(arrivals.items[number, ray].range), float(arrivals.items[number, ray].signal)
        number += 1
        if number < count and arrivals.items[number, ray].range < range_m + width_m:
            lobe = _lobe_from(optics, arrivals, ray, source)
            if not lobe.signal > 0.0:
                return False
            range_m, signal, source, number = float(lobe.range), float(lobe.signal), int(lobe.source), int(lobe.end)
        if signal > 0.0:
            noisy = noisy_signal(optics, receiver.key, lobes, signal)
            measured_m = noisy_range(optics, receiver.key, lobes, range_m)
            lobes += 1
            if noisy <= 0.0 or noisy < optics.threshold or measured_m > receiver.window_m[1]:
                continue
            if measured_m < receiver.window_m[0]:
                too_near = 1
            elif _outshines(optics, noisy, best_lobe[1]):
                second, second_lobe = best, best_lobe
                best, best_lobe = source, wp.vec3(measured_m, noisy, range_m)
            elif _outshines(optics, noisy, second_lobe[1]):
                second, second_lobe = source, wp.vec3(measured_m, noisy, range_m)
    echoes = int(0)
    if best >= 0:
        report(optics, returns, receiver.index, 0, best_lobe[:2], best_lobe[2], arrivals.items[best, ray])
        echoes = 1
    if second >= 0 and optics.max_returns == 2:
        if wp.abs(second_lobe[0] - best_lobe[0]) < optics.separation_m:
            return False
        report(optics, returns, receiver.index, 1, second_lobe[:2], second_lobe[2], arrivals.items[second, ray])
        echoes = 2
    finish(returns, receiver, wp.vec2i(echoes, too_near))
    return True


@wp.func
def _report_pair(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> bool:
    """Does what `_report_lobes` would, without its loops, if two arrivals are well apart and both are detected."""
    near_m, far_m, key = arrivals.items[0, ray].range, arrivals.items[1, ray].range, receiver.key
    near = wp.vec2(noisy_range(optics, key, 0, near_m), noisy_signal(optics, key, 0, arrivals.items[0, ray].signal))
    far = wp.vec2(noisy_range(optics, key, 1, far_m), noisy_signal(optics, key, 1, arrivals.items[1, ray].signal))
    if far_m < near_m + _width_m(optics) or far[0] < near[0] + optics.separation_m:
        return False
    if near[0] < receiver.window_m[0] or far[0] > receiver.window_m[1]:
        return False
    if not (near[1] > optics.threshold and far[1] > optics.threshold):
        return False
    # A CPU runs ahead past a branch, but waits for a store whose place has to be computed.
    if _outshines(optics, far[1], near[1]):
        report(optics, returns, receiver.index, 0, far, far_m, arrivals.items[1, ray])
        if optics.max_returns > 1:
            report(optics, returns, receiver.index, 1, near, near_m, arrivals.items[0, ray])
    else:
        report(optics, returns, receiver.index, 0, near, near_m, arrivals.items[0, ray])
        if optics.max_returns > 1:
            report(optics, returns, receiver.index, 1, far, far_m, arrivals.items[1, ray])
    returns.counts[receiver.index] = wp.min(optics.max_returns, 2)
    return True


@wp.func
def _report_lone(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> None:
    measured = wp.vec2()
    if arrivals.counts[ray] == 1:
        measured = measure(optics, receiver, 0, arrivals.items[0, ray].range, arrivals.items[0, ray].signal)
    if measured[1] > 0.0:
        report(optics, returns, receiver.index, 0, measured, arrivals.items[0, ray].range, arrivals.items[0, ray])
    finish(returns, receiver, wp.vec2i(int(measured[1] > 0.0), int(measured[1] < 0.0)))


@wp.kernel
def detect_two_strongest(
    count: wp.array[int], firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns, others: Selection
) -> None:
    """Handles the firings whose arrivals are in order of range, which are nearly all, and lists the rest."""
    index = wp.tid()
    if index >= count[0]:
        return
    place = tile_and_row(firings, others.first[0] + index)
    if place[1] < 0:
        return
    receiver = receiver_at(firings, optics, place, arrivals.keys[index])
    if arrivals.counts[index] < 2:
        _report_lone(optics, arrivals, index, receiver, returns)
        return
    if arrivals.counts[index] == 2 and _report_pair(optics, arrivals, index, receiver, returns):
        return
    if optics.max_returns > 2 or not _report_lobes(optics, arrivals, index, receiver, returns):
        others.items[wp.atomic_add(others.count, 0, 1)] = index
