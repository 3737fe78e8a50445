"""The kernels of the clouds of dust, steam and spray, which run only in a scene that has some."""

import warp as wp

from wpm_ros.sensors.lidar.signal.false_echoes import CLOUD_DRAW, Air, add_echo, two_way, uniform
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, selected_item, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrivals, Emitted
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.weather.clouds import PlacedCloud, cloud_depth, crossing, passes_near

configure_module(__name__)


@wp.struct
class Clouded:
    """This is a queue of the firings that pass near a cloud."""

    count: wp.array[int]
    places: wp.array[wp.vec2i]
    """Each one's place in the selection, and its tile."""
    spans: wp.array2d[wp.vec2]
    """[cloud, entry]: where the firing's first ray enters and leaves each cloud, short of its first surface."""


@wp.func
def _depth_before(clouds: wp.array2d[PlacedCloud], clouded: Clouded, entry: int, distance: float) -> float:
    """Returns the clouds' optical depth along a listed firing, up to a distance that is not past its first surface."""
    depth = float(0.0)
    for number in range(clouds.shape[1]):
        span = clouded.spans[number, entry]
        inside_m = wp.where(span[1] < distance, span[1], distance) - span[0]
        if inside_m > 0.0:
            depth += clouds[clouded.places[entry][1], number].extinction * inside_m
    return depth


@wp.kernel
def list_clouded(
    selection: Selection,
    firings: Firings,
    optics: Optics,
    clouds: wp.array2d[PlacedCloud],
    emitted: Emitted,
    clouded: Clouded,
) -> None:
    """Lists the firings that have a ray near a cloud."""
    firing, tile = wp.tid(), int(0)
    if firing >= selection.count[0]:
        return
    if clouds.shape[0] > 1:
        tile = tile_and_row(firings, selected_item(selection, firing))[0]
    for ray in range(firing << optics.beam_shift, (firing + 1) << optics.beam_shift):
        for number in range(clouds.shape[1]):
            if passes_near(clouds[tile, number], emitted.rays[ray]):
                clouded.places[wp.atomic_add(clouded.count, 0, 1)] = wp.vec2i(firing, tile)
                return


@wp.kernel
def cross_clouds(
    optics: Optics, clouds: wp.array2d[PlacedCloud], emitted: Emitted, arrivals: Arrivals, clouded: Clouded
) -> None:
    """Finds each listed firing's spans, and dims the echoes of its surfaces by the clouds before them."""
    entry = wp.tid()
    if entry >= clouded.count[0]:
        return
    first, tile = clouded.places[entry][0] << optics.beam_shift, clouded.places[entry][1]
    clear_m = float(optics.reach_m)
    for ray in range(first, first + optics.beam.shape[0]):
        if arrivals.counts[ray] > 0 and arrivals.items[0, ray].range < clear_m:
            clear_m = arrivals.items[0, ray].range
    for cloud in range(clouds.shape[1]):
        clouded.spans[cloud, entry] = crossing(clouds[tile, cloud], emitted.rays[first], clear_m)
    for ray in range(first, first + optics.beam.shape[0]):
        for number in range(arrivals.counts[ray]):
            range_m = arrivals.items[number, ray].range
            if ray == first and range_m == clear_m:
                left = two_way(_depth_before(clouds, clouded, entry, range_m))
            else:
                left = two_way(cloud_depth(clouds, tile, emitted.rays[ray], range_m))
            arrivals.items[number, ray].signal = arrivals.items[number, ray].signal * left
            if number == 0:
                # What wet ground mirrors comes back through the same clouds.
                emitted.sensitivities[ray] = emitted.sensitivities[ray] * left


@wp.kernel
def add_cloud_echoes(
    airs: wp.array[Air],
    optics: Optics,
    clouds: wp.array2d[PlacedCloud],
    emitted: Emitted,
    arrivals: Arrivals,
    clouded: Clouded,
) -> None:
    """Dims the echoes of fog, drops and flakes by the clouds before them, and adds the strongest of any cloud.

    That is as bright as the cloud's front, and comes from a little inside.
    """
    entry, air = wp.tid(), airs[0]
    if entry >= clouded.count[0]:
        return
    firing, tile = clouded.places[entry][0], clouded.places[entry][1]
    first = firing << optics.beam_shift
    for number in range(arrivals.counts[first]):
        if arrivals.items[number, first].instance < 0:
            left = two_way(_depth_before(clouds, clouded, entry, arrivals.items[number, first].range))
            arrivals.items[number, first].signal = arrivals.items[number, first].signal * left

    strongest, range_m, instance = float(0.0), float(0.0), int(0)
    # Nearer than the overlap's best distance, the detector sees the inside of a cloud better than its front.
    best_m = wp.min(2.0 * air.overlap_m[0], air.overlap_m[1])
    for cloud in range(clouds.shape[1]):
        span, extinction = clouded.spans[cloud, entry], clouds[tile, cloud].extinction
        front_m = wp.max(span[0], wp.min(best_m, 0.5 * (span[0] + span[1])))
        if span[1] > front_m and extinction > 0.0:
            fading_m = 0.5 / extinction
            lit_m = (1.0 - two_way(extinction * wp.min(air.pulse_length_m, span[1] - front_m))) * fading_m
            overlap = wp.clamp((front_m - air.overlap_m[0]) / (air.overlap_m[1] - air.overlap_m[0]), 0.0, 1.0)
            left = two_way(air.extinction * front_m + _depth_before(clouds, clouded, entry, front_m))
            signal = (
                optics.gain
                * wp.pi
                * clouds[tile, cloud].backscatter
                * lit_m
                * overlap
                * left
                * falloff(optics, front_m)
            )
            if signal > strongest:
                reached = uniform(emitted.keys[firing], CLOUD_DRAW) * (1.0 - two_way(extinction * (span[1] - front_m)))
                strongest, range_m = signal, front_m - wp.log(1.0 - reached) * fading_m
                instance = clouds[tile, cloud].instance
    add_echo(optics, arrivals, first, range_m, strongest, instance)
