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
    direction_of,
    empty_selection,
    is_in_window,
    left_of,
    tile_and_row,
    time_of,
    tracing_order,
    up_of,
)
from wpm_ros.sensors.lidar.signal.optics import WIDEST_BEAM_RAD, BeamRay, Optics, compile_optics
from wpm_ros.sensors.lidar.signal.propagation import Emitted, aim_of, axis_ray
from wpm_ros.tracing.device import Mirror, configure_module, struct_rows
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose
from wpm_ros.tracing.types import MISS, Hit, Ray

configure_module(__name__)

_FAN_RAYS = wp.constant(4)
_FAN_STEP = wp.constant(1.25)
"""The angle between a fan's rays, in standard deviations of the beam."""
_FAN_DRAW = wp.constant(-1)
_DEVIATION_PER_APERTURE = 0.1
_LEAST_STEP_M = wp.constant(0.2)
"""A smaller step in range than this is not taken for an edge."""
_FOLD_GAPS = 3.0
"""Nor is one of less than this many gaps between neighbouring beams. A square corner makes a step of two."""
_WIDEST_GAP_RAD = 0.007
_AGREEING_M = wp.constant(0.1)
_PROBE_START_SHARE = wp.constant(0.9)
_LESSER_STEP_SHARE = wp.constant(0.33)
"""A step to one neighbour that is less than this share of the step to the other is taken for a slope."""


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
    fold_share: float
    """A step of less than this share of the range is taken for a fold in one surface, such as a corner."""


@wp.func
def _place_of(firings: Firings, item: int) -> int:
    """Returns a firing's place in the tracing order."""
    window = firings.window[0]
    if item >= window.count:
        return window.first + item % window.count
    return window.first + item


@wp.func
def _steps_beside(firings: Firings, edges: Edges, item: int) -> wp.vec2:
    """Returns how much nearness grows toward each of a firing's neighbours. It is 0 for one outside the capture."""
    window, place, steps = firings.window[0], _place_of(firings, item), wp.vec2()
    is_slice = window.earliest_ns > 0 or window.latest_ns < END_OF_SCAN_NS
    if is_slice and not is_in_window(firings, firings.order[place]):
        return steps
    for side in range(2):
        neighbour = edges.neighbours[place][side]
        if not is_slice or is_in_window(firings, firings.order[neighbour]):
            steps[side] = edges.nearness[item + neighbour - place] - edges.nearness[item]
    return steps


@wp.func
def _is_at_edge(firings: Firings, edges: Edges, item: int) -> bool:
    """Tells whether a firing and its two neighbours fail to lie on one plane, along which nearness is linear."""
    own, steps = edges.nearness[item], _steps_beside(firings, edges, item)
    nearest = own + wp.max(wp.max(steps), 0.0)
    least = wp.max(_LEAST_STEP_M * nearest, edges.fold_share) * wp.max(own, 0.5 * nearest)
    return wp.abs(steps[0] + steps[1]) > least


@wp.func
def _side_of_edge(firings: Firings, edges: Edges, item: int, steps: wp.vec2) -> float:
    """Returns 1 if a firing's edge is to its left, -1 if to its right, and 0 if there may be one on either side."""
    place = _place_of(firings, item)
    own = firings.rows[firings.order[place]]
    beyond = direction_of(firings.rows[firings.order[edges.neighbours[place][int(steps[1] > steps[0])]]])
    leftward = wp.dot(beyond, left_of(own))
    if wp.min(steps) > _LESSER_STEP_SHARE * wp.max(steps) or wp.abs(leftward) < wp.abs(wp.dot(beyond, up_of(own))):
        return 0.0
    return wp.sign(leftward)


@wp.kernel
def _pick(count: wp.array[int], firings: Firings, edges: Edges, picked: Selection) -> None:
    item = picked.first[0] + wp.tid()
    if wp.tid() < count[0] and _is_at_edge(firings, edges, item):
        picked.items[wp.atomic_add(picked.count, 0, 1)] = item


@wp.struct
class _Fan:
    """A fan is a row of rays across one beam."""

    axis: Ray
    left: wp.vec3
    shift: float
    """The rays are shifted at random by up to half a step, so that an edge can cut off any share of the beam."""
    sensitivity: float
    key: wp.uint32


@wp.func
def _fan_of(firings: Firings, optics: Optics, poses: SensorPoses, item: int) -> _Fan:
    place = tile_and_row(firings, item)
    aim = aim_of(firings, optics, place[0], place[1])
    pose = sensor_pose(poses, place[0], time_of(aim.row))
    shift = float(mix(aim.key, _FAN_DRAW)) / 4294967296.0
    axis = axis_ray(firings, optics, pose, aim.row, place[1])
    return _Fan(axis, wp.transform_vector(pose, left_of(aim.row)), shift, aim.sensitivity, aim.key)


@wp.func
def _offset(fan: _Fan, part: int) -> float:
    """Returns how far to the left of the axis one of a fan's rays is, in standard deviations of the beam."""
    return (float(part) + fan.shift - 0.5 * float(_FAN_RAYS)) * _FAN_STEP


@wp.func
def _fan_ray(edges: Edges, fan: _Fan, part: int) -> Ray:
    ray = fan.axis
    ray.direction = wp.normalize(ray.direction + fan.left * (_offset(fan, part) * edges.deviation_rad))
    ray.origin += fan.left * (_offset(fan, part) * edges.deviation_m)
    return ray


@wp.kernel
def _emit_probes(
    suspects: Selection, firings: Firings, optics: Optics, edges: Edges, poses: SensorPoses, probes: Emitted
) -> None:
    """Emits the outermost ray of each suspect's fan, on the sides where an edge may be."""
    index = wp.tid()
    if index >= suspects.count[0]:
        return
    if index == 0:
        probes.count[0] = 2 * suspects.count[0]
    item = suspects.items[index]
    own, steps = edges.nearness[item], _steps_beside(firings, edges, item)
    fan, side = _fan_of(firings, optics, poses, item), _side_of_edge(firings, edges, item, wp.abs(steps))
    # Short rays are cheap, and only what this firing or a neighbour has seen can make an edge.
    fan.axis.near = wp.max(fan.axis.near, _PROBE_START_SHARE / (own + wp.max(wp.max(steps), 0.0)))
    if own > 0.0:
        fan.axis.far = wp.min(fan.axis.far, 1.0 / own + _AGREEING_M)
    probes.rays[2 * index] = wp.where(side <= 0.0, _fan_ray(edges, fan, 0), Ray())
    probes.rays[2 * index + 1] = wp.where(side >= 0.0, _fan_ray(edges, fan, _FAN_RAYS - 1), Ray())


@wp.func
def _differs(probe: Ray, hit: Hit, nearness: float) -> bool:
    """Tells whether a probe was cast, and ended elsewhere than its beam's axis."""
    if hit.placement == MISS:
        return probe.far > 0.0 and nearness > 0.0
    return wp.abs(hit.distance * nearness - 1.0) >= _AGREEING_M * nearness


@wp.kernel
def _confirm(suspects: Selection, edges: Edges, probes: wp.array[Ray], hits: wp.array[Hit], picked: Selection) -> None:
    index = wp.tid()
    if index >= suspects.count[0]:
        return
    item, right, left = suspects.items[index], 2 * index, 2 * index + 1
    nearness = edges.nearness[item]
    if _differs(probes[right], hits[right], nearness) or _differs(probes[left], hits[left], nearness):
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
    fan = _fan_of(firings, optics, poses, picked.items[index])
    emitted.keys[index] = fan.key
    weights = wp.vec4()
    for part in range(_FAN_RAYS):
        weights[part] = wp.exp(-0.5 * _offset(fan, part) * _offset(fan, part))
    weights /= wp.dot(weights, wp.vec4(1.0))
    for part in range(_FAN_RAYS):
        emitted.rays[index * _FAN_RAYS + part] = _fan_ray(edges, fan, part)
        emitted.sensitivities[index * _FAN_RAYS + part] = fan.sensitivity * weights[part]


def allocate_edges(device: wp.Device, config: LidarConfig, table: ScheduleTable, tiles: int) -> Edges:
    """Allocates a lidar's `Edges`."""
    edges = Edges()
    edges.neighbours = Mirror.of(device, wp.vec2i, _ring_neighbours(table)).array
    edges.fold_share = _FOLD_GAPS * min(_gap_rad(table), _WIDEST_GAP_RAD)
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
    """Records the stages that find a chunk's beams on edges and emit their fans. Returns those firings.

    Most beams beside a step in range are too narrow to reach it, so a probe finds out before a whole fan is traced.
    """
    suspects, picked = empty_selection(batch), empty_selection(batch)
    probes, hits = Emitted(), batch.array(Hit, 2 * batch.size)
    probes.count = batch.counter()
    probes.rays = emitted.rays[: len(hits)]
    batch.launch("emit", _pick, batch.count, firings, edges, suspects)
    batch.launch("emit", _emit_probes, suspects, firings, optics, edges, batch.poses, probes, count=suspects.count)
    batch.intersect(probes.rays, hits, probes.count)
    batch.launch("emit", _confirm, suspects, edges, probes.rays, hits, picked, count=suspects.count)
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


def _gap_rad(table: ScheduleTable) -> float:
    """Returns the usual angle between one firing of a ring and the next."""
    directions = table.directions(np.flatnonzero(table.rings == table.rings[0]))
    gaps = np.linalg.norm(np.diff(directions, axis=0), axis=1)
    return float(np.median(gaps)) if len(gaps) else 0.0
