"""The histogram's returns without its bins, for thin rays in weather, most of which have several arrivals.

It gives what the histogram would, where `Optics.has_plain_lobes` holds.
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
def _make_room(optics: Optics, returns: Returns, receiver: int, echoes: int, signal: float) -> int:
    """Moves down the returns that a farther echo outshines, and returns its slot, which may be past the last."""
    slot = int(echoes)
    while slot > 0:
        response = returns.items[slot - 1, receiver].response
        if response >= 1.0 or response >= signal * optics.per_full_scale:
            break
        if slot < optics.max_returns:
            returns.items[slot, receiver] = returns.items[slot - 1, receiver]
            if returns.labels.shape[0] > 0:
                returns.labels[slot, receiver] = returns.labels[slot - 1, receiver]
        slot -= 1
    return slot


@wp.func
def _report_lobes(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> bool:
    """Reports the strongest lobes of a ray's arrivals, or returns false if only the histogram can."""
    count, width_m = arrivals.counts[ray], _width_m(optics)
    if float(count) * width_m > float(optics.bin_capacity) * optics.bin_m:
        return False
    echoes, too_near, lobes, number, clear_m = int(0), int(0), int(0), int(0), float(-wp.inf)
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
                continue
            if measured_m < clear_m:
                return False
            clear_m = measured_m + optics.separation_m
            slot = _make_room(optics, returns, receiver.index, echoes, noisy)
            if slot < optics.max_returns:
                report(
                    optics,
                    returns,
                    receiver.index,
                    slot,
                    wp.vec2(measured_m, noisy),
                    range_m,
                    arrivals.items[source, ray],
                )
                echoes = wp.min(echoes + 1, optics.max_returns)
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
def detect_thin_pulses(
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
    if not _report_lobes(optics, arrivals, index, receiver, returns):
        others.items[wp.atomic_add(others.count, 0, 1)] = index
