"""A short cut past the histogram, for weather, in which most firings have several arrivals.

It gives what the histogram would, where `Optics.has_plain_lobes` holds and at most two returns are kept.
"""

import warp as wp

from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, empty_selection, tile_and_row
from wpm_ros.sensors.lidar.signal.measuring import Receiver, finish, measure, receiver_at, report
from wpm_ros.sensors.lidar.signal.optics import Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrivals
from wpm_ros.sensors.lidar.signal.returns import Returns
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.batch import Batch

configure_module(__name__)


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
def _report_lobes(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> bool:
    """Reports the strongest lobes of a ray's arrivals, or returns false if only the histogram can."""
    count = arrivals.counts[ray]
    width_m = _width_m(optics)
    if float(count) * width_m > float(optics.bin_capacity) * optics.bin_m:
        return False
    best, second, too_near, lobes, number = int(-1), int(-1), int(0), int(0), int(0)
    best_measured, second_measured = wp.vec2(), wp.vec2()
    best_m, second_m = float(0.0), float(0.0)
    while number < count:
        source = int(number)
        range_m = float(arrivals.items[number, ray].range)
        signal = float(arrivals.items[number, ray].signal)
        number += 1
        if number < count and arrivals.items[number, ray].range < range_m + width_m:
            last_m, weight = float(range_m), float(signal * range_m * range_m)
            moment = float(weight * range_m)
            while number < count:
                arrival = arrivals.items[number, ray]
                if arrival.range < last_m or not (arrival.signal > 0.0 and weight > 0.0):
                    return False
                if not _touch(optics, last_m, arrival.range):
                    break
                if arrival.signal > arrivals.items[source, ray].signal:
                    source = number
                last_m = arrival.range
                vote = arrival.signal * last_m * last_m
                signal, weight, moment = signal + arrival.signal, weight + vote, moment + vote * last_m
                number += 1
            range_m = moment / weight
        if signal > 0.0:
            measured = measure(optics, receiver, lobes, range_m, signal)
            lobes += 1
            if measured[1] < 0.0:
                too_near = 1
            # The nearer of two that both saturate stays the better.
            if measured[1] > best_measured[1] and best_measured[1] * optics.per_full_scale < 1.0:
                second, second_measured, second_m = best, best_measured, best_m
                best, best_measured, best_m = source, measured, range_m
            elif measured[1] > second_measured[1] and second_measured[1] * optics.per_full_scale < 1.0:
                second, second_measured, second_m = source, measured, range_m
    echoes = int(0)
    if best >= 0:
        report(optics, returns, receiver.index, 0, best_measured, best_m, arrivals.items[best, ray])
        echoes = 1
    if second >= 0 and optics.max_returns == 2:
        if wp.abs(second_measured[0] - best_measured[0]) < optics.separation_m:
            return False
        report(optics, returns, receiver.index, 1, second_measured, second_m, arrivals.items[second, ray])
        echoes = 2
    finish(returns, receiver, wp.vec2i(echoes, too_near))
    return True


@wp.func
def _report_pair(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> bool:
    """Does what `_report_lobes` would, without its loops, if two arrivals are well apart and both are reported."""
    near_m, far_m = arrivals.items[0, ray].range, arrivals.items[1, ray].range
    if far_m < near_m + _width_m(optics) or not (
        arrivals.items[0, ray].signal > 0.0 and arrivals.items[1, ray].signal > 0.0
    ):
        return False
    near = measure(optics, receiver, 0, near_m, arrivals.items[0, ray].signal)
    far = measure(optics, receiver, 1, far_m, arrivals.items[1, ray].signal)
    if not (near[1] > 0.0 and far[1] > 0.0 and far[0] - near[0] >= optics.separation_m and optics.max_returns == 2):
        return False
    # A CPU runs ahead past a branch, but waits for a store whose place has to be computed.
    if far[1] > near[1] and near[1] * optics.per_full_scale < 1.0:
        report(optics, returns, receiver.index, 0, far, far_m, arrivals.items[1, ray])
        report(optics, returns, receiver.index, 1, near, near_m, arrivals.items[0, ray])
    else:
        report(optics, returns, receiver.index, 0, near, near_m, arrivals.items[0, ray])
        report(optics, returns, receiver.index, 1, far, far_m, arrivals.items[1, ray])
    returns.counts[receiver.index] = 2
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
def _detect_usual(
    count: wp.array[int], firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns, others: Selection
) -> None:
    """Handles the firings with a lone arrival or a plain pair, and lists the rest. It is small, to be fast."""
    index = wp.tid()
    if index >= count[0]:
        return
    place = tile_and_row(firings, others.first[0] + index)
    if place[1] < 0:
        return
    receiver = receiver_at(firings, optics, place, arrivals.keys[index])
    if arrivals.counts[index] < 2:
        _report_lone(optics, arrivals, index, receiver, returns)
    elif arrivals.counts[index] > 2 or not _report_pair(optics, arrivals, index, receiver, returns):
        others.items[wp.atomic_add(others.count, 0, 1)] = index


@wp.kernel
def _detect_lobes(
    listed: Selection, firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns, others: Selection
) -> None:
    if wp.tid() >= listed.count[0]:
        return
    index = listed.items[wp.tid()]
    receiver = receiver_at(firings, optics, tile_and_row(firings, listed.first[0] + index), arrivals.keys[index])
    if not _report_lobes(optics, arrivals, index, receiver, returns):
        others.items[wp.atomic_add(others.count, 0, 1)] = index


def record_two_strongest(
    batch: Batch, firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns, others: Selection
) -> None:
    """Records the launches that fill `returns` for a chunk, but for the firings that they list in `others`."""
    listed, inputs = empty_selection(batch), (firings, optics, arrivals, returns)
    batch.launch("detect", _detect_usual, batch.count, *inputs, listed)
    batch.launch("detect", _detect_lobes, listed, *inputs, others, count=listed.count)
