"""The geometry of SDF's visuals and collisions."""

import math

from wpm_ros.core.pose import MAX_POSITION_M, Pose
from wpm_ros.importing.description import (
    ORIGIN,
    Box,
    Capsule,
    Cone,
    Cylinder,
    Ellipsoid,
    Geometry,
    HeightMap,
    MeshFile,
    Plane,
    Polyline,
    Sphere,
    Vector,
)
from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.frames import unit_vector
from wpm_ros.importing.sdf.reading import Reading

_ONES = (1.0, 1.0, 1.0)
_ROUND_SHAPES: dict[str, type[Cylinder | Capsule | Cone]] = {"cylinder": Cylinder, "capsule": Capsule, "cone": Cone}


def read_geometry(owner: Element, reading: Reading) -> tuple[Geometry, Pose] | None:
    """Returns the geometry of a visual or a collision and its pose in that, or None if there is none to show."""
    holder = owner.find("geometry")
    if holder is None:
        raise owner.refusal("needs <geometry>")
    shape = next((child for child in holder.children if child.tag != "empty" and ":" not in child.tag), None)
    if shape is None:
        return None
    if shape.tag == "plane":
        return Plane(_sizes(shape, "size", (1.0, 1.0))), _facing(shape)
    if shape.tag == "heightmap":
        path = reading.find(shape, "uri")
        offset = Pose(shape.numbers("pos", (0.0, 0.0, 0.0)))
        return (HeightMap(path, _sizes(shape, "size", _ONES)), offset) if path else None
    geometry = _centred_geometry(shape, holder, reading)
    return (geometry, ORIGIN) if geometry else None


def _centred_geometry(shape: Element, holder: Element, reading: Reading) -> Geometry | None:
    if shape.tag == "box":
        return Box(_sizes(shape, "size", _ONES))
    if shape.tag == "sphere":
        return Sphere(*_sizes(shape, "radius", (1.0,)))
    if shape.tag == "ellipsoid":
        return Ellipsoid(_sizes(shape, "radii", _ONES))
    if shape.tag in _ROUND_SHAPES:
        (radius,) = _sizes(shape, "radius", (1.0 if shape.tag == "cylinder" else 0.5,))
        (length,) = _sizes(shape, "length", (1.0,))
        return _ROUND_SHAPES[shape.tag](radius, length)
    if shape.tag == "polyline":
        return Polyline(tuple(map(_outline, holder.find_all("polyline"))), *_sizes(shape, "height", (1.0,)))
    if shape.tag == "mesh":
        path = reading.find(shape, "filename" if shape.text("filename") and not shape.text("uri") else "uri")
        submesh = shape.text("submesh/name").replace("__default__", "")
        scale = shape.numbers("scale", _ONES)
        return MeshFile(path, scale, submesh, shape.flag("submesh/center"), "sdf") if path else None
    reading.report("error", shape, "this kind of geometry is not read, so it is left out")
    return None


def _sizes(shape: Element, path: str, default: Vector) -> Vector:
    sizes = shape.numbers(path, default)
    if not all(0 <= size <= MAX_POSITION_M for size in sizes):
        raise shape.bad_value(path, f"from 0 to {MAX_POSITION_M:g} m")
    return sizes


def _outline(polyline: Element) -> tuple[Vector, ...]:
    points = [point.numbers("", (0.0, 0.0)) for point in polyline.find_all("point")]
    if len(set(points)) < 3:
        raise polyline.refusal("needs at least three different points")
    return tuple(points[:-1] if points[0] == points[-1] else points)


def _facing(plane: Element) -> Pose:
    """Returns the shortest turn from +Z to a plane's normal."""
    x, y, z = unit_vector(plane, "normal", plane.numbers("normal", (0.0, 0.0, 1.0)))
    length = math.hypot(x, y, 1 + z)
    return Pose(rotation=(-y / length, x / length, 0.0, (1 + z) / length) if length else (1.0, 0.0, 0.0, 0.0))
