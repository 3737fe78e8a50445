"""Finds the firings whose beam may straddle an edge, and traces a fan of rays across each of those beams alone."""

import math

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.noise import mix
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.sensors.lidar.signal.firings import (
    END_OF_SCAN_NS,
    Firings,
    Selection,
    is_in_window,
    left_of,
    tile_and_row,
    time_of,
    tracing_order,
)
from wpm_ros.sensors.lidar.signal.optics import WIDEST_BEAM_RAD, BeamRay, Optics, compile_optics
from wpm_ros.sensors.lidar.signal.propagation import Emitted, aim_of, axis_ray, firing_key
from wpm_ros.tracing.device import Mirror, configure_module, struct_rows
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose
from wpm_ros.tracing.types import Ray

configure_module(__name__)

_FAN_RAYS = wp.constant(4)
_FAN_STEP = wp.constant(1.25)
"""The angle between a fan's rays, in standard deviations of the beam."""
_FAN_DRAW = wp.constant(-1)
_DEVIATION_PER_APERTURE = 0.1
_LEAST_STEP_M = wp.constant(0.2)
"""A smaller step in range than this is not taken for an edge."""


@wp.struct
class Edges:
    """Edges hold what is needed to find the steps in range along a lidar's rings, and to trace the beams on them."""

    neighbours: wp.array[wp.vec2i]
    """For each place in the tracing order, those of its two neighbours in its ring, or its own at an end."""
    nearness: wp.array[float]
    """For each of a capture's firings, 1 over the range at which its beam's axis met a surface, or 0."""
    deviation_rad: float
    """One standard deviation of the beam's horizontal profile, which grows from `deviation_m` at the emitter."""
    deviation_m: float


@wp.func
def _is_at_edge(firings: Firings, edges: Edges, item: int) -> bool:
    """Tells whether a firing and its two neighbours fail to lie on one plane, along which nearness is linear."""
    window = firings.window[0]
    is_slice = window.earliest_ns > 0 or window.latest_ns < END_OF_SCAN_NS
    place = window.first + item
    if item >= window.count:
        place = window.first + item % window.count
    if is_slice and not is_in_window(firings, firings.order[place]):
        return False
    own = edges.nearness[item]
    bend, nearest = float(0.0), float(own)
    for side in range(2):
        neighbour = edges.neighbours[place][side]
        if not is_slice or is_in_window(firings, firings.order[neighbour]):
            nearness = edges.nearness[item + neighbour - place]
            bend += nearness - own
            nearest = wp.where(nearness > nearest, nearness, nearest)
    return wp.abs(bend) > _LEAST_STEP_M * nearest * wp.max(own, 0.5 * nearest)


@wp.kernel
def _pick(count: wp.array[int], firings: Firings, edges: Edges, picked: Selection) -> None:
    item = picked.first[0] + wp.tid()
    if wp.tid() < count[0] and _is_at_edge(firings, edges, item):
        picked.items[wp.atomic_add(picked.count, 0, 1)] = item


@wp.kernel
def _emit_fans(
    picked: Selection, firings: Firings, optics: Optics, edges: Edges, poses: SensorPoses, emitted: Emitted
) -> None:
    index = wp.tid()
    if index >= picked.count[0]:
        return
    if index == 0:
        emitted.count[0] = picked.count[0] * _FAN_RAYS
    place = tile_and_row(firings, picked.items[index])
    aim = aim_of(firings, optics, place[0], place[1])
    pose = sensor_pose(poses, place[0], time_of(aim.row))
    axis = axis_ray(firings, optics, pose, aim.row, place[1])
    left = wp.transform_vector(pose, left_of(aim.row))

    # The fan is shifted at random by up to half a step, so that an edge can cut off any share of the beam.
    shift = float(mix(firing_key(firings, place[0], place[1]), _FAN_DRAW)) / 4294967296.0
    offsets, weights = wp.vec4(), wp.vec4()
    for part in range(_FAN_RAYS):
        offsets[part] = (float(part) + shift - 0.5 * float(_FAN_RAYS)) * _FAN_STEP
        weights[part] = wp.exp(-0.5 * offsets[part] * offsets[part])
    weights /= wp.dot(weights, wp.vec4(1.0))
    for part in range(_FAN_RAYS):
        direction = wp.normalize(axis.direction + left * (offsets[part] * edges.deviation_rad))
        origin = axis.origin + left * (offsets[part] * edges.deviation_m)
        emitted.rays[index * _FAN_RAYS + part] = Ray(origin, direction, axis.near, axis.far, axis.time)
        emitted.sensitivities[index * _FAN_RAYS + part] = aim.sensitivity * weights[part]


def allocate_edges(device: wp.Device, config: LidarConfig, table: ScheduleTable, tiles: int) -> Edges:
    """Allocates a lidar's `Edges`."""
    edges = Edges()
    edges.neighbours = Mirror.of(device, wp.vec2i, _ring_neighbours(table)).array
    edges.nearness = wp.zeros(tiles * len(table.rings), float, device=device)
    edges.deviation_rad = min(math.radians(config.beamDivergenceHorDeg), WIDEST_BEAM_RAD) / 2
    edges.deviation_m = _DEVIATION_PER_APERTURE * min(config.effectiveApertureSizeM, 1.0)
    return edges


def compile_fan_optics(device: wp.Device, config: LidarConfig, table: ScheduleTable) -> Optics:
    """Returns a lidar's optics with a fan for its beam. Each firing has its own weights, so these are all 1."""
    optics = compile_optics(device, config, table)
    beam = struct_rows(BeamRay, _FAN_RAYS)
    beam["weight"] = 1
    optics.beam = Mirror.of(device, BeamRay, beam).array
    optics.beam_shift = _FAN_RAYS.bit_length() - 1
    return optics


def record_fans(batch: Batch, firings: Firings, optics: Optics, edges: Edges, emitted: Emitted) -> Selection:
    """Records the stages that pick a chunk's firings at edges and emit their fans. Returns those firings."""
    picked = Selection()
    picked.first = batch.first
    picked.count = batch.counter()
    picked.items = batch.array(int)
    batch.launch("emit", _pick, batch.count, firings, edges, picked)
    batch.launch("emit", _emit_fans, picked, firings, optics, edges, batch.poses, emitted, count=picked.count)
    return picked


def _ring_neighbours(table: ScheduleTable) -> NDArray[np.intp]:
    rows = np.arange(len(table.rings))
    neighbours = np.stack([rows, rows], 1)
    for scan in table.scans:
        by_ring = scan.start + np.argsort(table.rings[scan], kind="stable")
        in_one_ring = table.rings[by_ring[:-1]] == table.rings[by_ring[1:]]
        earlier, later = by_ring[:-1][in_one_ring], by_ring[1:][in_one_ring]
        neighbours[later, 0] = earlier
        neighbours[earlier, 1] = later
    order = tracing_order(table)
    return np.argsort(order)[neighbours[order]]
