"""The detect stage, which turns each firing's arrivals into its returns."""

import math

import warp as wp

from wpm_ros.core.noise import normal
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, empty_selection, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals, firing_key
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.batch import Batch

configure_module(__name__)

_GAUSSIAN_PEAK = wp.constant(1 / math.sqrt(2 * math.pi))
_MOST_BINS_EACH_WAY = wp.constant(1024.0)
_LAST_BIN = wp.constant(2.0e9)
_TAIL_VOTE = wp.constant(1.0e-7)
_MOST_HISTOGRAMS = 32768
_FIRST_DRAW = wp.constant(2)
"""The number of a firing's first random draw here. The two before it are the angular noise."""


@wp.struct
class Return:
    """A return is one echo that the detector reports."""

    range: float
    """In a firing's first slot when it has no return: -inf if something was too near, else +inf."""
    response: float
    """The signal as a share of full scale, not yet clipped."""
    reflectivity: float
    material: int


@wp.struct
class Label:
    """A label says which instance a return came from, and that surface's normal in world axes."""

    instance: int
    normal: wp.vec3


@wp.struct
class Returns:
    """Returns hold the echoes of a capture for every receiver. A receiver is a row in a tile: tile * rows + row."""

    counts: wp.array[int]
    items: wp.array2d[Return]
    """[echo, receiver]."""
    labels: wp.array2d[Label]
    """[echo, receiver], or empty if no consumer wants labels."""
    ambient: wp.array[float]
    """Each receiver's counts of daylight, or empty if the detector sees none."""


@wp.struct
class _Bin:
    """This is a bin of the histogram, or a lobe of adjacent bins."""

    index: int
    signal: float
    weight: float
    moment: float
    """Over `weight`, the mean range."""
    strongest: float
    source: wp.vec2i
    """The arrival that gave the most."""


@wp.func
def _added(total: _Bin, part: _Bin) -> _Bin:
    source = wp.where(part.strongest > total.strongest, part.source, total.source)
    strongest = wp.max(total.strongest, part.strongest)
    return _Bin(
        part.index,
        total.signal + part.signal,
        total.weight + part.weight,
        total.moment + part.moment,
        strongest,
        source,
    )


@wp.func
def _weight_of(optics: Optics, arrival: Arrival, vote: float) -> float:
    # Weighted without the fall with range, the mean over a slanted plane is exactly the range of the beam's axis.
    return vote * arrival.signal / optics.gain * wp.max(arrival.range * arrival.range, 1.0e-6)


@wp.func
def _portion(optics: Optics, arrival: Arrival, source: wp.vec2i, index: int, share: float, vote: float) -> _Bin:
    """Returns a bin with `share` of an arrival's signal, and `vote` of its say in the range."""
    signal, weight = arrival.signal * share, _weight_of(optics, arrival, vote)
    return _Bin(index, signal, weight, weight * arrival.range, signal, source)


@wp.func
def _insert(bins: wp.array[_Bin], used: int, part: _Bin) -> int:
    """Keeps the bins in order, and drops the weakest when they run out. Returns how many are used."""
    place = used
    while place > 0 and bins[wp.max(place - 1, 0)].index >= part.index:
        place -= 1
    if place < used and bins[place].index == part.index:
        bins[place] = _added(bins[place], part)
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
def _deposit(optics: Optics, arrival: Arrival, source: wp.vec2i, bins: wp.array[_Bin], used: int) -> int:
    deviation = wp.sqrt(optics.pulse_m * optics.pulse_m + arrival.depth * arrival.depth)
    centre = wp.min(arrival.range / optics.bin_m, _LAST_BIN)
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
def _find_lobes(optics: Optics, arrivals: Arrivals, first_ray: int, bins: wp.array[_Bin]) -> int:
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
                bins[lobes - 1] = _added(bins[lobes - 1], part)
            else:
                bins[lobes] = part
                lobes += 1
    return lobes


@wp.func
def _one_lobe(optics: Optics, arrivals: Arrivals, first_ray: int) -> _Bin:
    """Sums the arrivals as one lobe. Its index is -1 unless the histogram would surely make them one."""
    signal, weight, moment, strongest = float(0.0), float(0.0), float(0.0), float(0.0)
    nearest, farthest, deepest = float(wp.inf), float(0.0), float(0.0)
    source = wp.vec2i()
    # Summing whole bins here would keep them in memory, and take twice as long.
    for ray in range(first_ray, first_ray + optics.beam.shape[0]):
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            if arrival.signal > 0.0:
                vote = _weight_of(optics, arrival, 1.0)
                signal, weight, moment = signal + arrival.signal, weight + vote, moment + vote * arrival.range
                if arrival.signal > strongest:
                    strongest = arrival.signal
                    source = wp.vec2i(number, ray)
                nearest, farthest = wp.min(nearest, arrival.range), wp.max(farthest, arrival.range)
                deepest = wp.max(deepest, arrival.depth)
    index = wp.where(_is_one_lobe(optics, farthest - nearest, deepest), 0, -1)
    return _Bin(index, signal, weight, moment, strongest, source)


@wp.func
def _is_one_lobe(optics: Optics, spread: float, depth: float) -> bool:
    width = spread + 2.0 * optics.support * (optics.pulse_m + depth)
    return spread <= optics.merge_m and width <= float(optics.bin_capacity - 2) * optics.bin_m


@wp.func
def _are_separate(optics: Optics, arrivals: Arrivals, ray: int) -> bool:
    """Tells whether the weather has added echoes to a lone ray's, and the histogram would make a lobe of each."""
    count = arrivals.counts[ray]
    width = 2.0 * (optics.support * optics.pulse_m + optics.bin_m)
    if (
        optics.beam_shift > 0
        or optics.merge_m < 0.0
        or float(count) * width > float(optics.bin_capacity) * optics.bin_m
    ):
        return False
    has_weather, clear_from = bool(False), float(0.0)
    for number in range(count):
        if arrivals.items[number, ray].range < clear_from:
            return False
        has_weather = has_weather or arrivals.items[number, ray].instance < 0
        clear_from = arrivals.items[number, ray].range + wp.max(width, 1.5 * optics.separation_m)
    return has_weather


@wp.struct
class _Receiver:
    """A receiver is one row of one tile, with its random key and the ranges that it reports."""

    index: int
    key: wp.uint32
    window_m: wp.vec2


@wp.func
def _measure(optics: Optics, receiver: _Receiver, number: int, distance: float, signal: float) -> wp.vec2:
    """Returns the noisy range and signal. The signal is 0 for no return, and -1 for one that is too near."""
    noisy, measured = signal, distance
    if optics.noise_variance > 0.0:
        noisy += wp.sqrt(optics.noise_variance * signal) * normal(
            optics.quantiles, receiver.key, _FIRST_DRAW + 2 * number
        )
    if optics.range_noise_m > 0.0:
        measured += optics.range_noise_m * normal(optics.quantiles, receiver.key, _FIRST_DRAW + 2 * number + 1)
    floor = wp.where(optics.mode == WAVEFORM, 0.0, optics.floor)
    if noisy <= floor or noisy < optics.threshold or measured > receiver.window_m[1]:
        return wp.vec2(measured, 0.0)
    return wp.vec2(measured, wp.where(measured < receiver.window_m[0], -1.0, noisy))


@wp.func
def _report(
    optics: Optics, returns: Returns, receiver: int, echo: int, measured: wp.vec2, distance: float, source: Arrival
) -> None:
    """Stores one return. `distance` is its range before noise, which is what the signal fell with."""
    reflectivity = measured[1] / wp.max(optics.gain * falloff(optics, distance), 1.0e-30)
    returns.items[echo, receiver] = Return(
        measured[0], measured[1] * optics.per_full_scale, reflectivity, source.material
    )
    if returns.labels.shape[0] > 0:
        returns.labels[echo, receiver] = Label(source.instance, source.normal)


@wp.func
def _is_apart(optics: Optics, returns: Returns, receiver: int, echoes: int, distance: float) -> bool:
    is_apart = bool(True)
    for echo in range(echoes):
        if wp.abs(returns.items[echo, receiver].range - distance) < optics.separation_m:
            is_apart = False
    return is_apart


@wp.func
def _in_path_order(optics: Optics, arrivals: Arrivals, ray: int, receiver: _Receiver, returns: Returns) -> wp.vec2i:
    """Reports a ray's arrivals in order. Returns the number of echoes, and whether something was too near."""
    echoes, too_near = int(0), int(0)
    for number in range(arrivals.counts[ray]):
        arrival = arrivals.items[number, ray]
        measured = _measure(optics, receiver, number, arrival.range, arrival.signal)
        if measured[1] < 0.0:
            too_near = 1
        is_wanted = measured[1] > 0.0 and echoes < optics.max_returns
        if is_wanted and _is_apart(optics, returns, receiver.index, echoes, measured[0]):
            _report(optics, returns, receiver.index, echoes, measured, arrival.range, arrival)
            echoes += 1
    return wp.vec2i(echoes, too_near)


@wp.func
def _strongest_first(
    optics: Optics, arrivals: Arrivals, lobes: wp.array[_Bin], count: int, receiver: _Receiver, returns: Returns
) -> wp.vec2i:
    echoes, too_near = int(0), int(0)
    for _pick in range(count):
        best, best_measured, best_response = int(-1), wp.vec2(), float(0.0)
        for number in range(count):
            if lobes[number].signal > 0.0:
                measured = _measure(
                    optics, receiver, number, lobes[number].moment / lobes[number].weight, lobes[number].signal
                )
                if measured[1] < 0.0:
                    too_near = 1
                # Lobes are in order of range, so the nearer of two that both saturate stays the best.
                response = wp.min(measured[1] * optics.per_full_scale, 1.0)
                if measured[1] > 0.0 and (best < 0 or response > best_response):
                    best, best_measured, best_response = number, measured, response
        if best < 0 or echoes == optics.max_returns:
            break
        lobe = lobes[best]
        lobes[best].signal = 0.0
        if _is_apart(optics, returns, receiver.index, echoes, best_measured[0]):
            source = arrivals.items[lobe.source[0], lobe.source[1]]
            _report(optics, returns, receiver.index, echoes, best_measured, lobe.moment / lobe.weight, source)
            echoes += 1
    return wp.vec2i(echoes, too_near)


@wp.func
def _two_strongest(optics: Optics, arrivals: Arrivals, ray: int, receiver: _Receiver, returns: Returns) -> wp.vec2i:
    """Does what `_strongest_first` would for separate arrivals, and for a detector that keeps at most two."""
    best, second, too_near = int(-1), int(-1), int(0)
    best_measured, second_measured = wp.vec2(), wp.vec2()
    full_scale = 1.0 / optics.per_full_scale
    for number in range(arrivals.counts[ray]):
        arrival = arrivals.items[number, ray]
        measured = _measure(optics, receiver, number, arrival.range, arrival.signal)
        if measured[1] < 0.0:
            too_near = 1
        if wp.min(measured[1], full_scale) > best_measured[1]:
            second, second_measured = best, best_measured
            best, best_measured = number, measured
        elif wp.min(measured[1], full_scale) > second_measured[1]:
            second, second_measured = number, measured
    if best < 0:
        return wp.vec2i(0, too_near)
    arrival = arrivals.items[best, ray]
    _report(optics, returns, receiver.index, 0, best_measured, arrival.range, arrival)
    if second < 0 or optics.max_returns == 1 or wp.abs(second_measured[0] - best_measured[0]) < optics.separation_m:
        return wp.vec2i(1, too_near)
    arrival = arrivals.items[second, ray]
    _report(optics, returns, receiver.index, 1, second_measured, arrival.range, arrival)
    return wp.vec2i(2, too_near)


@wp.func
def _from_waveform(
    optics: Optics,
    arrivals: Arrivals,
    first_ray: int,
    bins: wp.array[_Bin],
    receiver: _Receiver,
    returns: Returns,
) -> wp.vec2i:
    lobe = _one_lobe(optics, arrivals, first_ray)
    count = int(lobe.weight > 0.0)
    if lobe.index < 0:
        count = _find_lobes(optics, arrivals, first_ray, bins)
    else:
        bins[0] = lobe
    return _strongest_first(optics, arrivals, bins, count, receiver, returns)


@wp.func
def _receiver_at(firings: Firings, optics: Optics, place: wp.vec2i) -> _Receiver:
    window_m = optics.window_m
    if optics.row_windows_m.shape[0] > 0:
        window_m = optics.row_windows_m[place[1]]
    return _Receiver(place[0] * firings.rows.shape[0] + place[1], firing_key(firings, place[0], place[1]), window_m)


@wp.func
def _finish(returns: Returns, receiver: _Receiver, found: wp.vec2i) -> None:
    returns.counts[receiver.index] = found[0]
    if found[0] == 0:
        returns.items[0, receiver.index].range = wp.where(found[1] == 1, -wp.inf, wp.inf)


@wp.kernel
def _detect_plain(
    count: wp.array[int], firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns, others: Selection
) -> None:
    """Handles the firings that need no histogram, which are nearly all, and lists the rest in `others`."""
    index = wp.tid()
    if index >= count[0]:
        return
    place = tile_and_row(firings, others.first[0] + index)
    if place[1] < 0:
        return
    # A lone pulse comes out of the histogram as it went in.
    is_lone = optics.beam_shift == 0 and arrivals.counts[index] <= 1 and _is_one_lobe(optics, 0.0, 0.0)
    if optics.mode != WAVEFORM or is_lone:
        receiver = _receiver_at(firings, optics, place)
        _finish(returns, receiver, _in_path_order(optics, arrivals, index, receiver, returns))
    elif optics.max_returns <= 2 and _are_separate(optics, arrivals, index):
        receiver = _receiver_at(firings, optics, place)
        _finish(returns, receiver, _two_strongest(optics, arrivals, index, receiver, returns))
    else:
        others.items[wp.atomic_add(others.count, 0, 1)] = index


@wp.kernel
def _detect_waveforms(
    listed: Selection, firings: Firings, optics: Optics, arrivals: Arrivals, bins: wp.array2d[_Bin], returns: Returns
) -> None:
    """Handles the listed firings. Each thread has one histogram, and takes its share of them in turn."""
    for entry in range(wp.tid(), listed.count[0], bins.shape[0]):
        index = listed.items[entry]
        receiver = _receiver_at(firings, optics, tile_and_row(firings, listed.first[0] + index))
        found = _from_waveform(optics, arrivals, index << optics.beam_shift, bins[wp.tid()], receiver, returns)
        _finish(returns, receiver, found)


def allocate_returns(device: wp.Device, receivers: int, echoes: int, *, has_labels: bool) -> Returns:
    """Allocates room for every return of a scan."""
    returns = Returns()
    returns.counts = wp.zeros(receivers, int, device=device)
    returns.items = wp.empty((echoes, receivers), Return, device=device)
    if has_labels:
        returns.labels = wp.empty((echoes, receivers), Label, device=device)
    return returns


def record_detection(batch: Batch, firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns) -> None:
    """Records the stage that fills `returns` for one chunk of firings."""
    others = empty_selection(batch)
    batch.launch("detect", _detect_plain, batch.count, firings, optics, arrivals, returns, others)
    if optics.mode == WAVEFORM:
        threads = min(batch.size, _MOST_HISTOGRAMS) if batch.device.is_cuda else 1
        bins = batch.array(_Bin, (threads, optics.bin_capacity))
        batch.launch_fixed("detect", _detect_waveforms, threads, others, firings, optics, arrivals, bins, returns)
