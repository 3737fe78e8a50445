"""The `snr` detector's short cut for weather, in which most thin rays have several arrivals that are well apart."""

import warp as wp

from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals
from wpm_ros.sensors.lidar.signal.receiver import (
    FARTHEST_FIRST,
    STRONGEST_FIRST,
    Echo,
    Receiver,
    daylight_on,
    inverse_white_signal,
    keep_return,
    measure_echo,
    nearness_of,
    return_of,
    sort_returns,
    store_ambient,
)
from wpm_ros.sensors.lidar.signal.returns import Returns, store_return
from wpm_ros.tracing.device import configure_module

configure_module(__name__)


@wp.func
def _first_surface(receiver: Receiver, arrivals: Arrivals, ray: int) -> int:
    """Returns which arrival is the first from a surface, or else their count. It is -1 unless each is an echo alone."""
    clear_m, surface = float(wp.inf), int(arrivals.counts[ray])
    for number in range(arrivals.counts[ray] - 1, -1, -1):
        range_m = arrivals.items[number, ray].range
        if not (range_m + receiver.resolution_m < clear_m and arrivals.items[number, ray].signal > 0.0):
            return -1
        clear_m = range_m
        if arrivals.items[number, ray].instance >= 0:
            surface = number
    return surface


@wp.func
def _measured(
    optics: Optics, receiver: Receiver, arrivals: Arrivals, ray: int, number: int, daylight: float
) -> wp.vec2:
    arrival = arrivals.items[number, ray]
    echo = Echo(arrival.range, arrival.signal, arrival.depth, wp.inf, wp.vec2i())
    return measure_echo(optics.quantiles, receiver, echo, daylight, arrivals.keys[ray], number)


@wp.func
def _store(optics: Optics, returns: Returns, slot: int, index: int, measured: wp.vec2, source: Arrival) -> None:
    store_return(returns, slot, index, return_of(optics, measured, source.range, source.material), source)


@wp.func
def _receive_pair(
    optics: Optics, receiver: Receiver, arrivals: Arrivals, ray: int, daylight: float, returns: Returns, index: int
) -> bool:
    """Does what `_receive_apart` would, without its loops, unless an echo is out of range."""
    near = _measured(optics, receiver, arrivals, ray, 0, daylight)
    far = _measured(optics, receiver, arrivals, ray, 1, daylight)
    if near[0] < optics.window_m[0] or far[0] > optics.window_m[1] or far[0] < near[0]:
        return False
    has_both = near[1] > 0.0 and far[1] > 0.0 and optics.max_returns > 1
    is_far_first = far[1] > near[1]
    if has_both and receiver.order != STRONGEST_FIRST:
        is_far_first = receiver.order == FARTHEST_FIRST
    if is_far_first:
        _store(optics, returns, 0, index, far, arrivals.items[1, ray])
        if has_both:
            _store(optics, returns, 1, index, near, arrivals.items[0, ray])
    elif near[1] > 0.0:
        _store(optics, returns, 0, index, near, arrivals.items[0, ray])
        if has_both:
            _store(optics, returns, 1, index, far, arrivals.items[1, ray])
    else:
        returns.items[0, index].range = wp.inf
    returns.counts[index] = int(near[1] > 0.0 or far[1] > 0.0) + int(has_both)
    return True


@wp.func
def _receive_apart(
    optics: Optics, receiver: Receiver, arrivals: Arrivals, ray: int, daylight: float, returns: Returns, index: int
) -> None:
    kept, miss = int(0), float(wp.inf)
    for number in range(arrivals.counts[ray]):
        measured = _measured(optics, receiver, arrivals, ray, number, daylight)
        if measured[1] > 0.0 and measured[0] < optics.window_m[0]:
            miss = -wp.inf
        elif measured[1] > 0.0 and measured[0] <= optics.window_m[1]:
            found = return_of(optics, measured, arrivals.items[number, ray].range, arrivals.items[number, ray].material)
            kept = keep_return(optics, receiver, returns, index, kept, found, arrivals.items[number, ray])
    sort_returns(receiver, returns, index, kept)
    returns.counts[index] = kept
    if kept == 0:
        returns.items[0, index].range = miss


@wp.kernel
def receive_apart(
    selection: Selection,
    firings: Firings,
    optics: Optics,
    receiver: Receiver,
    arrivals: Arrivals,
    returns: Returns,
    nearness: wp.array[float],
    others: Selection,
) -> None:
    """Handles the thin rays whose arrivals are apart, and lists the rest in `others`."""
    ray = wp.tid()
    if ray >= selection.count[0]:
        return
    item = selection.first[0] + ray
    place = tile_and_row(firings, item)
    if place[1] < 0:
        return
    surface = _first_surface(receiver, arrivals, ray)
    if surface < 0:
        others.items[wp.atomic_add(others.count, 0, 1)] = ray
        return
    index, daylight = place[0] * firings.rows.shape[0] + place[1], daylight_on(receiver, Arrival(), 0.0, 1.0)
    nearness[item] = 0.0
    if surface < arrivals.counts[ray]:
        seen = arrivals.items[surface, ray]
        nearness[item] = nearness_of(seen)
        if daylight > 0.0:
            daylight = daylight_on(receiver, seen, inverse_white_signal(optics, seen.range), 1.0)
    if arrivals.counts[ray] != 2 or not _receive_pair(optics, receiver, arrivals, ray, daylight, returns, index):
        _receive_apart(optics, receiver, arrivals, ray, daylight, returns, index)
    store_ambient(optics, daylight, arrivals.keys[ray], returns, index)
