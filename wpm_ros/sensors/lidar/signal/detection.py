"""The detect stage, which turns each firing's arrivals into its returns."""

import warp as wp

from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, empty_selection, tile_and_row
from wpm_ros.sensors.lidar.signal.histogram import Bin, find_lobes, is_one_lobe, one_lobe
from wpm_ros.sensors.lidar.signal.measuring import (
    Receiver,
    finish,
    is_apart,
    measure,
    receiver_at,
    report,
    strongest_first,
)
from wpm_ros.sensors.lidar.signal.optics import WAVEFORM, Optics
from wpm_ros.sensors.lidar.signal.propagation import Arrivals
from wpm_ros.sensors.lidar.signal.returns import Returns
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.batch import Batch

configure_module(__name__)

_MOST_HISTOGRAMS = 32768


@wp.func
def _in_path_order(optics: Optics, arrivals: Arrivals, ray: int, receiver: Receiver, returns: Returns) -> wp.vec2i:
    """Reports a ray's arrivals in order. Returns the number of echoes, and whether something was too near."""
    echoes, too_near = int(0), int(0)
    for number in range(arrivals.counts[ray]):
        arrival = arrivals.items[number, ray]
        measured = measure(optics, receiver, number, arrival.range, arrival.signal)
        if measured[1] < 0.0:
            too_near = 1
        is_wanted = measured[1] > 0.0 and echoes < optics.max_returns
        if is_wanted and is_apart(optics, returns, receiver.index, echoes, measured[0]):
            report(optics, returns, receiver.index, echoes, measured, arrival.range, arrival)
            echoes += 1
    return wp.vec2i(echoes, too_near)


@wp.func
def _from_waveform(
    optics: Optics,
    arrivals: Arrivals,
    first_ray: int,
    bins: wp.array[Bin],
    receiver: Receiver,
    returns: Returns,
) -> wp.vec2i:
    lobe = one_lobe(optics, arrivals, first_ray)
    count = int(lobe.weight > 0.0)
    if lobe.index < 0:
        count = find_lobes(optics, arrivals, first_ray, bins)
    else:
        bins[0] = lobe
    return strongest_first(optics, arrivals, bins, count, receiver, returns)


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
    is_lone = optics.beam_shift == 0 and arrivals.counts[index] <= 1 and is_one_lobe(optics, 0.0, 0.0)
    if optics.mode != WAVEFORM or is_lone:
        receiver = receiver_at(firings, optics, place, arrivals.keys[index])
        finish(returns, receiver, _in_path_order(optics, arrivals, index, receiver, returns))
    else:
        others.items[wp.atomic_add(others.count, 0, 1)] = index


@wp.kernel
def _detect_waveforms(
    listed: Selection, firings: Firings, optics: Optics, arrivals: Arrivals, bins: wp.array2d[Bin], returns: Returns
) -> None:
    """Handles the listed firings. Each thread has one histogram, and takes its share of them in turn."""
    for entry in range(wp.tid(), listed.count[0], bins.shape[0]):
        index = listed.items[entry]
        receiver = receiver_at(firings, optics, tile_and_row(firings, listed.first[0] + index), arrivals.keys[index])
        found = _from_waveform(optics, arrivals, index << optics.beam_shift, bins[wp.tid()], receiver, returns)
        finish(returns, receiver, found)


def record_detection(
    batch: Batch, firings: Firings, optics: Optics, arrivals: Arrivals, returns: Returns, *, in_weather: bool
) -> None:
    """Records the stage that fills `returns` for one chunk of firings."""
    others, first_pass, second_pass = empty_selection(batch), _detect_plain, _detect_waveforms
    if in_weather and optics.has_plain_lobes:
        from wpm_ros.sensors.lidar.signal.merged_pulses import detect_merged_pulses
        from wpm_ros.sensors.lidar.signal.thin_pulses import detect_thin_pulses

        first_pass, second_pass = detect_thin_pulses if optics.beam_shift == 0 else first_pass, detect_merged_pulses
    batch.launch("detect", first_pass, batch.count, firings, optics, arrivals, returns, others)
    if optics.mode == WAVEFORM:
        threads = min(batch.size, _MOST_HISTOGRAMS) if batch.device.is_cuda else 1
        bins = batch.array(Bin, (threads, optics.bin_capacity))
        batch.launch_fixed("detect", second_pass, threads, others, firings, optics, arrivals, bins, returns)
