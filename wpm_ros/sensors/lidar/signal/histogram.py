"""The time-of-flight histogram of the `waveform` mode, which merges a firing's arrivals into lobes."""

import math

import warp as wp

from wpm_ros.sensors.lidar.signal.optics import Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals

_GAUSSIAN_PEAK = wp.constant(1 / math.sqrt(2 * math.pi))
_MOST_BINS_EACH_WAY = wp.constant(1024.0)
LAST_BIN = wp.constant(2.0e9)
_TAIL_VOTE = wp.constant(1.0e-7)


@wp.struct
class Bin:
    """This is a bin of the histogram, or a lobe of adjacent bins."""

    first: int
    index: int
    """A lobe has the bins from `first` to this."""
    signal: float
    weight: float
    moment: float
    """Over `weight`, the mean range."""
    strongest: float
    source: wp.vec2i
    """The arrival that gave the most."""


@wp.func
def added(total: Bin, part: Bin) -> Bin:
    """Returns the sum of two bins or lobes."""
    source = wp.where(part.strongest > total.strongest, part.source, total.source)
    strongest = wp.max(total.strongest, part.strongest)
    return Bin(
        wp.min(total.first, part.first),
        wp.max(total.index, part.index),
        total.signal + part.signal,
        total.weight + part.weight,
        total.moment + part.moment,
        strongest,
        source,
    )


@wp.func
def weight_of(optics: Optics, arrival: Arrival, vote: float) -> float:
    """Returns an arrival's say in a lobe's range.

    Weighted without the fall with range, the mean over a slanted plane is exactly the range of the beam's axis.
    """
    return vote * arrival.signal / optics.gain * wp.max(arrival.range * arrival.range, 1.0e-6)


@wp.func
def _portion(optics: Optics, arrival: Arrival, source: wp.vec2i, index: int, share: float, vote: float) -> Bin:
    """Returns a bin with `share` of an arrival's signal, and `vote` of its say in the range."""
    signal, weight = arrival.signal * share, weight_of(optics, arrival, vote)
    return Bin(index, index, signal, weight, weight * arrival.range, signal, source)


@wp.func
def _insert(bins: wp.array[Bin], used: int, part: Bin) -> int:
    """Keeps the bins in order, and drops the weakest when they run out. Returns how many are used."""
    place = used
    while place > 0 and bins[wp.max(place - 1, 0)].index >= part.index:
        place -= 1
    if place < used and bins[place].index == part.index:
        bins[place] = added(bins[place], part)
        return used
    kept = used
    if used == bins.shape[0]:
        weakest = int(0)
        for other in range(1, used):
            if bins[other].signal < bins[weakest].signal:
                weakest = other
        if bins[weakest].signal >= part.signal:
            return used
        kept -= 1
        for other in range(weakest, kept):
            bins[other] = bins[other + 1]
        if weakest < place:
            place -= 1
    for other in range(kept, place, -1):
        bins[other] = bins[other - 1]
    bins[place] = part
    return kept + 1


@wp.func
def _bin_share(optics: Optics, arrival: Arrival, deviation: float, own: int, index: int) -> float:
    """Returns a pulse's share of a bin, before the shares are scaled to sum to one. Its centre's bin always opens."""
    offset = ((float(index) + 0.5) * optics.bin_m - arrival.range) / deviation
    share = _GAUSSIAN_PEAK * optics.bin_m / deviation * wp.exp(-0.5 * offset * offset)
    if index == own:
        return wp.max(share, 1.0e-20)
    return wp.where(share >= optics.least_weight, share, 0.0)


@wp.func
def _deposit(optics: Optics, arrival: Arrival, source: wp.vec2i, bins: wp.array[Bin], used: int) -> int:
    deviation = wp.sqrt(optics.pulse_m * optics.pulse_m + arrival.depth * arrival.depth)
    centre = wp.min(arrival.range / optics.bin_m, LAST_BIN)
    reach = wp.min(optics.support * deviation / optics.bin_m, _MOST_BINS_EACH_WAY)
    own, first, last = int(centre), int(wp.floor(centre - reach)), int(centre + reach)
    total = float(0.0)
    for index in range(first, last + 1):
        total += _bin_share(optics, arrival, deviation, own, index)
    filled = used
    for index in range(first, last + 1):
        share = _bin_share(optics, arrival, deviation, own, index)
        if share > 0.0:
            # A pulse's range counts where its centre falls, so that losing a tail's bin biases nothing.
            vote = wp.where(index == own, 1.0, _TAIL_VOTE * share)
            filled = _insert(bins, filled, _portion(optics, arrival, source, index, share / total, vote))
    return filled


@wp.func
def find_lobes(optics: Optics, arrivals: Arrivals, first_ray: int, bins: wp.array[Bin]) -> int:
    """Fills the histogram, and then replaces it with its runs of bins above the floor. Returns how many."""
    used = int(0)
    for ray in range(first_ray, first_ray + optics.beam.shape[0]):
        for number in range(arrivals.counts[ray]):
            if arrivals.items[number, ray].signal > 0.0:
                used = _deposit(optics, arrivals.items[number, ray], wp.vec2i(number, ray), bins, used)
    lobes = int(0)
    for place in range(used):
        part = bins[place]
        if part.signal > optics.floor and part.weight > 0.0:
            if lobes > 0 and bins[wp.max(lobes - 1, 0)].index + 1 == part.index:
                bins[lobes - 1] = added(bins[lobes - 1], part)
            else:
                bins[lobes] = part
                lobes += 1
    return lobes


@wp.func
def one_lobe(optics: Optics, arrivals: Arrivals, first_ray: int) -> Bin:
    """Sums the arrivals as one lobe. Its index is -1 unless the histogram would surely make them one."""
    signal, weight, moment, strongest = float(0.0), float(0.0), float(0.0), float(0.0)
    nearest, farthest, deepest = float(wp.inf), float(0.0), float(0.0)
    source = wp.vec2i()
    # Summing whole bins here would keep them in memory, and take twice as long.
    for ray in range(first_ray, first_ray + optics.beam.shape[0]):
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            if arrival.signal > 0.0:
                vote = weight_of(optics, arrival, 1.0)
                signal, weight, moment = signal + arrival.signal, weight + vote, moment + vote * arrival.range
                if arrival.signal > strongest:
                    strongest = arrival.signal
                    source = wp.vec2i(number, ray)
                nearest, farthest = wp.min(nearest, arrival.range), wp.max(farthest, arrival.range)
                deepest = wp.max(deepest, arrival.depth)
    index = wp.where(is_one_lobe(optics, farthest - nearest, deepest), 0, -1)
    return Bin(index, index, signal, weight, moment, strongest, source)


@wp.func
def is_one_lobe(optics: Optics, spread: float, depth: float) -> bool:
    """Tells whether arrivals that are `spread` apart and `depth` deep would surely make one whole lobe."""
    width = spread + 2.0 * optics.support * (optics.pulse_m + depth)
    return spread <= optics.merge_m and width <= float(optics.bin_capacity - 2) * optics.bin_m
