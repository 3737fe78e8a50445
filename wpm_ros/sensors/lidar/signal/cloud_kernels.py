"""The kernels of the clouds of dust, steam and spray, which run only in a scene that has some."""

import warp as wp

from wpm_ros.sensors.lidar.signal.false_echoes import CLOUD_DRAW, Air, add_echo, two_way, uniform
from wpm_ros.sensors.lidar.signal.firings import Firings, Selection, selected_item, tile_and_row
from wpm_ros.sensors.lidar.signal.optics import Optics, falloff
from wpm_ros.sensors.lidar.signal.propagation import Arrival, Arrivals, Emitted
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.types import Ray
from wpm_ros.tracing.weather.clouds import PlacedCloud, cloud_depth, crossing, passes_near

configure_module(__name__)


@wp.struct
class Clouded:
    """This is a queue of the firings that pass near a cloud."""

    count: wp.array[int]
    places: wp.array[wp.vec2i]
    """Each one's place in the selection, and its tile."""
    echoes: wp.array[Arrival]


@wp.func
def _cloud_echo(
    optics: Optics, air: Air, clouds: wp.array2d[PlacedCloud], tile: int, ray: Ray, clear_m: float, key: wp.uint32
) -> Arrival:
    """Returns the strongest echo of any cloud. It is as bright as the cloud's front, and comes from a little inside."""
    strongest, range_m, instance = float(0.0), float(0.0), int(0)
    # Nearer than the overlap's best distance, the detector sees the inside of a cloud better than its front.
    best_m = wp.min(2.0 * air.overlap_m[0], air.overlap_m[1])
    for number in range(clouds.shape[1]):
        span, extinction = crossing(clouds[tile, number], ray, clear_m), clouds[tile, number].extinction
        front_m = wp.max(span[0], wp.min(best_m, 0.5 * (span[0] + span[1])))
        if span[1] > front_m and extinction > 0.0:
            fading_m = 0.5 / extinction
            lit_m = (1.0 - two_way(extinction * wp.min(air.pulse_length_m, span[1] - front_m))) * fading_m
            overlap = wp.clamp((front_m - air.overlap_m[0]) / (air.overlap_m[1] - air.overlap_m[0]), 0.0, 1.0)
            depth = air.extinction * front_m + extinction * (front_m - span[0])
            for other in range(clouds.shape[1]):
                if other != number:
                    before = crossing(clouds[tile, other], ray, front_m)
                    depth += clouds[tile, other].extinction * wp.max(before[1] - before[0], 0.0)
            reflectance = wp.pi * clouds[tile, number].backscatter * lit_m * overlap * two_way(depth)
            signal = optics.gain * reflectance * falloff(optics, front_m)
            if signal > strongest:
                reached = uniform(key, CLOUD_DRAW) * (1.0 - two_way(extinction * (span[1] - front_m)))
                strongest, range_m = signal, front_m - wp.log(1.0 - reached) * fading_m
                instance = clouds[tile, number].instance
    return Arrival(range_m, strongest, 0.0, 0, instance, wp.vec3())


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
    airs: wp.array[Air],
    optics: Optics,
    clouds: wp.array2d[PlacedCloud],
    emitted: Emitted,
    arrivals: Arrivals,
    clouded: Clouded,
) -> None:
    """Dims the echoes of a firing's surfaces by the clouds before them, and finds the clouds' own echo."""
    if wp.tid() >= clouded.count[0]:
        return
    firing, tile = clouded.places[wp.tid()][0], clouded.places[wp.tid()][1]
    first, clear_m = firing << optics.beam_shift, float(optics.reach_m)
    for ray in range(first, first + optics.beam.shape[0]):
        for number in range(arrivals.counts[ray]):
            arrival = arrivals.items[number, ray]
            left = two_way(cloud_depth(clouds, tile, emitted.rays[ray], arrival.range))
            arrivals.items[number, ray].signal = arrival.signal * left
            if number == 0:
                clear_m = wp.min(clear_m, arrival.range)
                # What wet ground mirrors comes back through the same clouds.
                emitted.sensitivities[ray] = emitted.sensitivities[ray] * left
    clouded.echoes[wp.tid()] = _cloud_echo(
        optics, airs[0], clouds, tile, emitted.rays[first], clear_m, emitted.keys[firing]
    )


@wp.kernel
def add_cloud_echoes(
    optics: Optics, clouds: wp.array2d[PlacedCloud], emitted: Emitted, arrivals: Arrivals, clouded: Clouded
) -> None:
    """Dims the echoes of fog, drops and flakes by the clouds before them, and adds what `cross_clouds` found."""
    if wp.tid() >= clouded.count[0]:
        return
    first, tile = clouded.places[wp.tid()][0] << optics.beam_shift, clouded.places[wp.tid()][1]
    for number in range(arrivals.counts[first]):
        arrival = arrivals.items[number, first]
        if arrival.instance < 0:
            left = two_way(cloud_depth(clouds, tile, emitted.rays[first], arrival.range))
            arrivals.items[number, first].signal = arrival.signal * left
    echo = clouded.echoes[wp.tid()]
    add_echo(optics, arrivals, first, echo.range, echo.signal, echo.instance)
