"""The histogram's lobes without its bins, for weather, in which nearly every firing has several.

Where `Optics.has_plain_lobes` holds and no bin is dropped, a lobe is just the pulses whose bins touch.
"""

import warp as wp

from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, tile_and_row
from wpm_ros.sensors.lidar.signal.histogram import LAST_BIN, Bin, added, find_lobes, weight_of
from wpm_ros.sensors.lidar.signal.measuring import finish, receiver_at, strongest_first
from wpm_ros.sensors.lidar.signal.optics import Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrivals
from wpm_ros.sensors.lidar.signal.returns import Returns
from wpm_ros.tracing.device import configure_module

configure_module(__name__)


@wp.func
def _with_run(lobes: wp.array[Bin], count: int, run: Bin) -> int:
    """Adds a run of bins to the lobes, which stay in order and apart. Returns how many there are, or -1 if too many."""
    place = int(0)
    while place < count:
        if lobes[place].index + 1 >= run.first:
            break
        place += 1
    merged, end = Bin(run.first, run.index, run.signal, run.weight, run.moment, run.strongest, run.source), int(place)
    while end < count:
        if lobes[end].first > run.index + 1:
            break
        merged = added(lobes[end], merged)
        end += 1
    if end == place:
        if count == lobes.shape[0]:
            return -1
        for other in range(count, place, -1):
            lobes[other] = lobes[other - 1]
    elif end > place + 1:
        for other in range(end, count):
            lobes[other - end + place + 1] = lobes[other]
    lobes[place] = merged
    return count + place + 1 - end


@wp.func
def _merged_lobes(optics: Optics, arrivals: Arrivals, first_ray: int, lobes: wp.array[Bin]) -> int:
    """Fills `lobes` as `find_lobes` would, and returns how many there are, or -1 if the histogram would drop bins."""
    count, per_m = int(0), 1.0 / optics.bin_m
    # The pulses of a beam's rays mostly touch, so a run of them is summed before it joins the lobes.
    first, last, source = int(0), int(-2), wp.vec2i()
    signal, weight, moment, strongest = float(0.0), float(0.0), float(0.0), float(0.0)
    for ray in range(first_ray, first_ray + optics.beam.shape[0]):
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            vote = weight_of(optics, arrival, 1.0)
            if not vote > 0.0:
                continue
            centre = arrival.range * per_m
            reach = optics.support * per_m * wp.sqrt(optics.pulse_m * optics.pulse_m + arrival.depth * arrival.depth)
            if not centre + reach < LAST_BIN:
                return -1
            low, high = int(wp.floor(centre - reach)), int(centre + reach)
            if low > last + 1 or high < first - 1 or weight == 0.0:
                if weight > 0.0:
                    count = _with_run(lobes, count, Bin(first, last, signal, weight, moment, strongest, source))
                    if count < 0:
                        return -1
                first, last = low, high
                signal, weight, moment, strongest = 0.0, 0.0, 0.0, 0.0
            first, last = wp.min(first, low), wp.max(last, high)
            signal, weight, moment = signal + arrival.signal, weight + vote, moment + vote * arrival.range
            if arrival.signal > strongest:
                strongest = arrival.signal
                source = wp.vec2i(number, ray)
    if weight > 0.0:
        count = _with_run(lobes, count, Bin(first, last, signal, weight, moment, strongest, source))
    room = int(optics.bin_capacity)
    for lobe in range(count):
        room -= lobes[lobe].index - lobes[lobe].first + 1
    return wp.where(room < 0, -1, count)


@wp.kernel
def detect_merged_pulses(
    listed: Selection, firings: Firings, optics: Optics, arrivals: Arrivals, bins: wp.array2d[Bin], returns: Returns
) -> None:
    """Handles the listed firings. Each thread has one row of `bins`, and takes its share of them in turn."""
    for entry in range(wp.tid(), listed.count[0], bins.shape[0]):
        index, lobes = listed.items[entry], bins[wp.tid()]
        receiver = receiver_at(firings, optics, tile_and_row(firings, listed.first[0] + index), arrivals.keys[index])
        count = _merged_lobes(optics, arrivals, index << optics.beam_shift, lobes)
        if count < 0:
            count = find_lobes(optics, arrivals, index << optics.beam_shift, lobes)
        finish(returns, receiver, strongest_first(optics, arrivals, lobes, count, receiver, returns))
