"""The kernels of the pack stage, which turn returns into bytes in any layout."""

import math
from enum import IntEnum
from typing import Any, cast

import warp as wp

from wpm_ros.sensors.lidar.profile.point_layouts import SOURCE_TYPES
from wpm_ros.sensors.lidar.signal.firings import Firings, Row, direction_of, is_in_window, origin_of, time_of
from wpm_ros.sensors.lidar.signal.returns import Label, Return, Returns
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose

configure_module(__name__)

VALID = wp.constant(0x40)
_DEGREES = wp.constant(180 / math.pi)

Source = cast(Any, IntEnum)("Source", list(SOURCE_TYPES), start=0)
_STORE = """
const unsigned long long place = address + offset;
#ifdef __CUDA_ARCH__
if (place % sizeof(value) == 0) {
    *(decltype(value)*)place = value;
    return;
}
#endif
for (unsigned i = 0; i < sizeof(value); ++i) ((unsigned char*)place)[i] = ((const unsigned char*)&value)[i];
"""


@wp.struct
class RowFacts:
    """These are the facts about a row that only packing needs."""

    azimuth_deg: float
    elevation_deg: float
    channel: wp.uint32
    ring: wp.uint16
    pattern: wp.uint8


@wp.struct
class Encoding:
    """An encoding says how returns become coordinates, intensities and labels."""

    facts: wp.array[RowFacts]
    material_ids: wp.array[wp.uint32]
    classes: wp.array[int]
    transforms: wp.array[wp.transform]
    """For each tile, into the output frame: from the world if `compensates`, else from the sensor."""
    compensates: bool
    is_polar: bool
    """Whether a point's angles and range are simply its row's and its return's."""
    top_ring: int
    is_raw: bool
    scale: float
    full_scale_counts: float
    lookup: wp.array[float]
    lookup_replaces: bool
    is_whole: bool
    """Whether the drivers' layouts get whole numbers for intensities."""
    range_offset_m: float


@wp.struct
class Layout:
    """A layout says where values go: at a source's offset + slot * its stride, or nowhere if the offset is 0."""

    places: wp.array[wp.vec2i]
    """Each source's offset and stride."""
    has_angles: bool
    has_extras: bool
    is_compact: bool
    marks_misses: bool
    """Whether an empty slot has NaN coordinates and its row's time and ring, rather than zeros."""
    echoes: int
    cells: wp.array[int]
    """Each row's slot in an organised cloud, or empty."""
    echo_stride: int
    tile_stride: int


@wp.func_native(_STORE)
def _store(address: wp.uint64, offset: int, value: Any) -> None: ...


@wp.func
def _put(layout: Layout, address: wp.uint64, slot: int, source: int, value: Any) -> None:
    place = layout.places[source]
    if place[0] > 0:
        _store(address, place[0] + slot * place[1], value)


@wp.func
def _put_position(layout: Layout, address: wp.uint64, slot: int, position: wp.vec3) -> None:
    """Writes x, y and z, which every layout has side by side, or not at all."""
    place = layout.places[Source.x]
    if place[0] > 0:
        for axis in range(3):
            _store(address, place[0] + slot * place[1] + 4 * axis, position[axis])


@wp.func
def _intensity(encoding: Encoding, found: Return) -> float:
    if encoding.scale == 0.0:
        return 0.0
    if encoding.lookup.shape[0] == 0:
        return wp.where(
            encoding.is_raw, wp.min(found.response, 1.0) * encoding.scale, wp.min(found.reflectivity, encoding.scale)
        )
    base = wp.min(wp.where(encoding.is_raw, found.response, found.reflectivity / encoding.scale), 1.0)
    entry = encoding.lookup[int(base * float(encoding.lookup.shape[0] - 1))]
    return wp.clamp(encoding.scale * wp.where(encoding.lookup_replaces, entry, base + entry), -3.0e36, 3.0e36)


@wp.func
def _ambient(firings: Firings, returns: Returns, row: int, receiver: int) -> wp.uint16:
    if returns.ambient.shape[0] == 0 or not is_in_window(firings, row):
        return wp.uint16(0)
    return wp.uint16(wp.clamp(returns.ambient[receiver] + 0.5, 0.0, 65535.0))


@wp.func
def _in_output_frame(
    firings: Firings, poses: SensorPoses, encoding: Encoding, tile: int, row: int, along: wp.vec3
) -> wp.vec3:
    """Returns the position of the point that lies at `along` from a row's emitter."""
    position = along + origin_of(firings, row)
    if encoding.compensates:
        position = wp.transform_point(sensor_pose(poses, tile, time_of(firings.rows[row])), position)
    return wp.transform_point(encoding.transforms[tile], position)


@wp.func
def _polar(position: wp.vec3) -> wp.vec3:
    level = wp.length(wp.vec2(position[0], position[1]))
    azimuth, elevation = wp.atan2(position[1], position[0]), wp.atan2(position[2], level)
    return wp.vec3(azimuth * _DEGREES, elevation * _DEGREES, wp.length(position))


@wp.func
def _put_polar(layout: Layout, address: wp.uint64, slot: int, polar: wp.vec3) -> None:
    _put(layout, address, slot, Source.azimuth_deg, polar[0])
    _put(layout, address, slot, Source.elevation_deg, polar[1])
    _put(layout, address, slot, Source.range, polar[2])
    _put(layout, address, slot, Source.azimuth_rad, polar[0] / _DEGREES)
    _put(layout, address, slot, Source.elevation_rad, polar[1] / _DEGREES)


@wp.func
def _put_label(
    poses: SensorPoses,
    encoding: Encoding,
    layout: Layout,
    address: wp.uint64,
    slot: int,
    label: Label,
    tile: int,
    fired: Row,
    is_valid: bool,
) -> None:
    normal, instance, semantic_class = wp.vec3(), int(0), int(0)
    if is_valid:
        normal = label.normal
        if not encoding.compensates:
            normal = wp.quat_rotate_inv(wp.transform_get_rotation(sensor_pose(poses, tile, time_of(fired))), normal)
        normal = wp.transform_vector(encoding.transforms[tile], normal)
        instance = label.instance + 1
        semantic_class = instance  # A false point of the weather has one id for both.
        if label.instance >= 0:
            semantic_class = encoding.classes[label.instance]
    _put(layout, address, slot, Source.instance, wp.uint32(instance))
    _put(layout, address, slot, Source.semantic_class, wp.uint32(semantic_class))
    _put(layout, address, slot, Source.normal_x, normal[0])
    _put(layout, address, slot, Source.normal_y, normal[1])
    _put(layout, address, slot, Source.normal_z, normal[2])


@wp.func
def _put_extras(
    encoding: Encoding,
    layout: Layout,
    address: wp.uint64,
    slot: int,
    intensity: float,
    found: Return,
    ring: int,
    time_ns: int,
    echo: int,
) -> None:
    """Writes the sources that only the layouts of other drivers have."""
    percent = intensity * 100.0
    counts = wp.min(found.response, 1.0) * encoding.full_scale_counts
    if encoding.is_whole:
        percent, counts = wp.floor(percent + 0.5), wp.floor(counts + 0.5)
    device_range = wp.where(found.range > 0.0, found.range + encoding.range_offset_m, 0.0)
    _put(layout, address, slot, Source.percent, percent)
    _put(layout, address, slot, Source.percent8, wp.uint8(wp.clamp(percent + 0.5, 0.0, 255.0)))
    _put(layout, address, slot, Source.reflectivity, wp.uint16(wp.clamp(percent + 0.5, 0.0, 255.0)))
    _put(layout, address, slot, Source.counts, counts)
    _put(layout, address, slot, Source.range_mm, wp.uint32(wp.clamp(device_range * 1000.0 + 0.5, 0.0, 4.0e9)))
    _put(layout, address, slot, Source.ring_from_top, wp.uint16(encoding.top_ring - ring))
    _put(layout, address, slot, Source.line, wp.uint8(wp.min(ring, 255)))
    _put(layout, address, slot, Source.tag, wp.uint8(0))
    _put(layout, address, slot, Source.return_type, wp.uint8(wp.where(echo == 0, 1, 2)))
    _put(layout, address, slot, Source.long_time_ns, wp.float64(time_ns))
    _put(layout, address, slot, Source.long_time_s, wp.float64(time_ns) * wp.float64(1.0e-9))


@wp.kernel
def pack_points(
    first: wp.array[int],
    count: wp.array[int],
    firings: Firings,
    poses: SensorPoses,
    encoding: Encoding,
    layout: Layout,
    returns: Returns,
    starts: wp.array[int],
    buffer: wp.array[wp.uint64],
) -> None:
    """Writes one receiver's points in each thread. A compact buffer begins with each tile's end, as uint32."""
    if wp.tid() >= count[0]:
        return
    receiver = first[0] + wp.tid()
    rows = firings.rows.shape[0]
    address = buffer[0]
    tile = int(0)
    if receiver >= rows:
        tile = receiver // rows
    row = receiver - tile * rows
    echoes = returns.counts[receiver]
    slot = receiver * layout.echoes
    slots = layout.echoes
    stride = 1
    if layout.is_compact:
        slot = starts[receiver]
        slots = echoes
        if row == rows - 1:
            _store(address, 4 * tile, wp.uint32(slot + slots))
    elif layout.cells.shape[0] > 0:
        if row < firings.window[0].first_row or row >= firings.window[0].end_row:
            return
        slot = tile * layout.tile_stride + layout.cells[row]
        stride = layout.echo_stride

    fired, facts = firings.rows[row], encoding.facts[row]
    for echo in range(slots):
        channel, time_ns = wp.uint32(facts.channel), int(fired.time_ns)
        found, intensity, material, flags, shown_echo = Return(), float(0.0), wp.uint32(0), int(0), int(echo)
        if echo < echoes:
            found = returns.items[echo, receiver]
            intensity = _intensity(encoding, found)
            material = encoding.material_ids[found.material]
            flags = VALID
            if encoding.is_polar:
                _put_position(layout, address, slot, direction_of(fired) * found.range)
                if layout.has_angles:
                    _put_polar(layout, address, slot, wp.vec3(facts.azimuth_deg, facts.elevation_deg, found.range))
            else:
                position = _in_output_frame(firings, poses, encoding, tile, row, direction_of(fired) * found.range)
                _put_position(layout, address, slot, position)
                if layout.has_angles:
                    _put_polar(layout, address, slot, _polar(position))
        else:
            blank = wp.vec3(wp.where(layout.marks_misses, wp.nan, 0.0))
            _put_position(layout, address, slot, blank)
            _put_polar(layout, address, slot, blank)
            if not layout.marks_misses:
                channel = wp.uint32(0)
                time_ns = 0
                shown_echo = 0
        _put(layout, address, slot, Source.intensity, intensity)
        _put(layout, address, slot, Source.time_ns, wp.uint32(time_ns))
        _put(layout, address, slot, Source.time_s, float(time_ns) * 1.0e-9)
        _put(layout, address, slot, Source.channel, channel)
        _put(layout, address, slot, Source.material, material)
        _put(layout, address, slot, Source.ring, facts.ring)
        _put(layout, address, slot, Source.echo, wp.uint8(shown_echo))
        _put(layout, address, slot, Source.flags, wp.uint8(flags))
        _put(layout, address, slot, Source.pattern, facts.pattern)
        if layout.has_extras:
            _put_extras(encoding, layout, address, slot, intensity, found, int(facts.ring), time_ns, echo)
            if returns.labels.shape[0] > 0:
                label = returns.labels[wp.min(echo, returns.labels.shape[0] - 1), receiver]
                _put_label(poses, encoding, layout, address, slot, label, tile, fired, echo < echoes)
            _put(layout, address, slot, Source.ambient, _ambient(firings, returns, row, receiver))
        slot += stride


@wp.kernel
def blank_cells(first: wp.array[int], count: wp.array[int], layout: Layout, buffer: wp.array[wp.uint64]) -> None:
    """Marks every cell of an organised cloud as invalid, for a cloud with cells that no row fills."""
    if wp.tid() < count[0]:
        slot = first[0] + wp.tid()
        step = layout.places[Source.x][1]
        for half in range(step // 2):
            _store(buffer[0], layout.places[Source.x][0] + slot * step + 2 * half, wp.uint16(0))
        _put_position(layout, buffer[0], slot, wp.vec3(wp.nan))


@wp.kernel
def pack_scan(
    first: wp.array[int],
    count: wp.array[int],
    firings: Firings,
    encoding: Encoding,
    returns: Returns,
    beams: wp.array2d[int],
    buffer: wp.array[wp.uint64],
) -> None:
    """Writes each beam's range in the sensor's plane, with REP-117's special values, and its intensity."""
    if wp.tid() >= count[0]:
        return
    index = first[0] + wp.tid()
    row = beams[firings.window[0].scan, index % beams.shape[1]]
    distance, intensity = float(wp.nan), float(0.0)
    if row >= 0 and is_in_window(firings, row):
        receiver = index // beams.shape[1] * firings.rows.shape[0] + row
        distance = returns.items[0, receiver].range
        if returns.counts[receiver] > 0:
            level = origin_of(firings, row) + direction_of(firings.rows[row]) * distance
            distance = wp.length(wp.vec2(level[0], level[1]))
            intensity = _intensity(encoding, returns.items[0, receiver])
    _store(buffer[0], 8 * index, distance)
    _store(buffer[0], 8 * index + 4, intensity)
