"""This module reads USD's primitive shapes. They share meshes, which each prim scales to its size."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Usd

from wpm_ros.scene.data import Deformation, Mesh
from wpm_ros.usd.geometry.capsules import Part, capsule_parts
from wpm_ros.usd.geometry.deformation import BYTES_PER_KEY, BYTES_PER_TRIANGLE, LARGEST_COORDINATE
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.geometry.tessellation import SEGMENTS, Form, most_triangles, tessellate
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.limits import Budget
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.time_codes import TimeCodes, sample_codes
from wpm_ros.usd.stage.values import value_of

DIMENSIONS = {
    "Cube": ("size",),
    "Plane": ("width", "length"),
    "Sphere": ("radius",),
    "Cone": ("radius", "height"),
    "Cylinder": ("radius", "radius", "height"),
    "Cylinder_1": ("radiusBottom", "radiusTop", "height"),
    "Capsule": ("radius", "radius", "height"),
    "Capsule_1": ("radiusBottom", "radiusTop", "height"),
}
"""The attributes that give each type's size. Cylinders and capsules have a bottom radius, a top radius and a height."""

WHOLE_CAPSULES = 16
"""How many proportions of capsule get a mesh of their own, which is one instance to trace instead of three."""

_FROM_Z = {"X": np.eye(3)[:, [1, 2, 0]], "Y": np.eye(3)[:, [2, 0, 1]], "Z": np.eye(3)}
_SPLINE_TOLERANCE = 1e-5
"""How closely straight lines follow a dimension's spline, as a share of its largest knot."""

Size = tuple[float, ...]
"""The values of a type's `DIMENSIONS` at one time."""

Scales = tuple[float, float, float]


class Primitive(NamedTuple):
    """A primitive is all that decides the shape of a cube, plane, sphere, cone, cylinder or capsule."""

    type_name: str
    axis: str
    sizes: tuple[Size, ...]
    """The size at each of `codes`, or only one if it never changes."""
    codes: tuple[float, ...]

    def fullest_size(self) -> Size:
        """Returns the size that is furthest from flat, whose mesh therefore lacks no triangle."""
        return max(self.sizes, key=min)

    def form_at(self, size: Size) -> tuple[Form, Scales]:
        """Returns the form of one of the sizes, and the scale along each axis that makes it that size."""
        if self.type_name in ("Cube", "Sphere"):
            return Form(self.type_name), (size[0], size[0], size[0])
        if self.type_name == "Plane":
            return Form("Plane"), (size[0], size[1], min(size))
        bottom, top, height = (size[0], 0.0, size[1]) if self.type_name == "Cone" else size
        radius = max(bottom, top)
        if radius:
            radii = round(bottom / radius, 7), round(top / radius, 7)
        else:
            radii = 1.0, 0.0 if self.type_name == "Cone" else 1.0
        if not self.type_name.startswith("Capsule"):
            return Form("Frustum", radii), (radius, radius, height)
        # An end of a tapered capsule may be nearly a whole sphere, and so needs twice the rings.
        is_tapered = any(each[0] != each[1] for each in self.sizes)
        rings = SEGMENTS // 2 if is_tapered else SEGMENTS // 4
        length = round(height / radius, 7) if radius else 0.0
        return Form("Capsule", (*radii, length, rings)), (radius, radius, radius)


class PrimitiveReader:
    """The primitive reader turns primitives into shapes in two passes, so that all are counted before any is built."""

    def __init__(self, time_codes: TimeCodes, triangles: Budget, deforming_bytes: Budget) -> None:
        self._time_codes = time_codes
        self._triangles = triangles
        self._deforming_bytes = deforming_bytes
        self._by_values: dict[tuple[object, ...], Primitive] = {}
        self._parts: dict[Primitive, list[Part]] = {}
        self._counted: set[Form] = set()
        self._whole_capsules: set[Form] = set()
        self._meshes: dict[Form, Mesh] = {}
        self._shapes: dict[Primitive, Shape] = {}

    def read(self, entry: PrimEntry) -> Primitive | None:
        """Returns a prim's primitive, or None if it never has any area."""
        authored = [name for name in (*DIMENSIONS[entry.type_name], "axis") if name in entry.properties]
        attributes = [entry.prim.GetAttribute(name) for name in authored]
        if any(attribute.ValueMightBeTimeVarying() for attribute in attributes):
            primitive = self._read(entry.prim, entry.type_name)
        else:
            values = (entry.type_name, *authored, *(attribute.Get(0.0) for attribute in attributes))
            if values not in self._by_values:
                self._by_values[values] = self._read(entry.prim, entry.type_name)
            primitive = self._by_values[values]
        _, scales = primitive.form_at(primitive.fullest_size())
        return primitive if scales[0] and scales[1] else None

    def count(self, primitive: Primitive, path: str) -> None:
        """Chooses the meshes of a primitive, and raises SceneError if they take the scene past a limit."""
        if primitive in self._parts:
            return
        form, scales = primitive.form_at(primitive.fullest_size())
        if primitive.codes:
            self._parts[primitive] = []
            self._triangles.spend(most_triangles(form), path)
            size = most_triangles(form) * BYTES_PER_TRIANGLE + len(primitive.codes) * BYTES_PER_KEY
            self._deforming_bytes.spend(size, path)
            return
        to_prim = np.eye(4)
        to_prim[:3, :3] = _FROM_Z[primitive.axis] * scales
        parts = [Part(form, to_prim)]
        if form.family == "Capsule" and form not in self._whole_capsules:
            if len(self._whole_capsules) < WHOLE_CAPSULES:
                self._whole_capsules.add(form)
            else:
                parts = [Part(part.form, to_prim @ part.matrix) for part in capsule_parts(*form.proportions[:3])]
        self._parts[primitive] = parts
        for part in parts:
            if part.form not in self._counted:
                self._counted.add(part.form)
                self._triangles.spend(most_triangles(part.form), path)

    def shape(self, primitive: Primitive) -> Shape:
        """Returns the shape of a primitive that has been counted."""
        if primitive not in self._shapes:
            if primitive.codes:
                self._shapes[primitive] = self._animated_shape(primitive)
            else:
                first, *others = (Shape(self._mesh(part.form), part.matrix) for part in self._parts[primitive])
                self._shapes[primitive] = replace(first, parts=tuple(others)) if others else first
        return self._shapes[primitive]

    def whole_mesh(self, primitive: Primitive) -> Mesh:
        """Returns one mesh in the prim's own space, at the primitive's fullest size and without normals."""
        form, scales = primitive.form_at(primitive.fullest_size())
        mesh = self._mesh(form)
        points = mesh.points @ (_FROM_Z[primitive.axis] * scales).T
        return Mesh(points.astype(np.float32), mesh.triangles)

    def _mesh(self, form: Form) -> Mesh:
        if form not in self._meshes:
            self._meshes[form] = tessellate(form)
        return self._meshes[form]

    def _animated_shape(self, primitive: Primitive) -> Shape:
        form, scales = primitive.form_at(primitive.fullest_size())
        unit_mesh = self._mesh(form)
        points_at = partial(_points_at, primitive, form, unit_mesh.points)
        deformation = Deformation(self._time_codes.to_ns(primitive.codes), points_at)
        points = (unit_mesh.points * scales).astype(np.float32)
        matrix = np.eye(4)
        matrix[:3, :3] = _FROM_Z[primitive.axis]
        return Shape(Mesh(points, unit_mesh.triangles, deformation=deformation), matrix)

    def _read(self, prim: Usd.Prim, type_name: str) -> Primitive:
        names = DIMENSIONS[type_name]
        axis = "Z" if type_name in ("Cube", "Sphere") else str(value_of(prim, "axis")).upper()
        if axis not in _FROM_Z:
            raise PrimError(f'axis is "{axis}", not X, Y or Z')
        attributes = [prim.GetAttribute(name) for name in names]
        codes = self._key_codes(attributes)
        sizes = [tuple(map(_dimension, attributes, [code] * len(names))) for code in codes or [0.0]]
        if type_name == "Plane" and axis != "Z":
            sizes = [size[::-1] for size in sizes]  # Its width lies along X, or along Z where X is the normal.
        if len(set(sizes)) == 1:
            return Primitive(type_name, axis, (sizes[0],), ())
        return Primitive(type_name, axis, tuple(sizes), tuple(codes))

    def _key_codes(self, attributes: list[Usd.Attribute]) -> list[float]:
        """Returns the time codes between which all these attributes change in straight lines."""
        varying = [attribute for attribute in attributes if attribute.ValueMightBeTimeVarying()]
        codes = sample_codes(varying)
        splines = [attribute for attribute in varying if attribute.HasSpline()]
        for attribute in splines:
            codes = sorted({*codes, *_spline_codes(attribute, self._time_codes.end_code)})
        if codes and (splines or self._time_codes.may_jump(attributes)):
            return self._time_codes.with_left_limits(codes)
        return codes


def _dimension(attribute: Usd.Attribute, code: float) -> float:
    value = float(attribute.Get(code))
    if not 0 <= value < LARGEST_COORDINATE:
        raise PrimError(f"{attribute.GetName()} is negative or not finite")
    return value if value > 1 / LARGEST_COORDINATE else 0.0  # Ratios of dimensions have to fit in float32.


def _spline_codes(attribute: Usd.Attribute, end_code: float) -> list[float]:
    """Returns the corners of a line that follows a spline over its knots, and from time zero to the stage's end."""
    spline = attribute.GetSpline()
    knots = list(spline.GetKnots().values())
    if len(knots) < 2:
        return []
    first, last = knots[0].GetTime(), knots[-1].GetTime()
    span = Gf.Interval(min(first, 0.0), max(last, end_code))
    if spline.HasExtrapolatingLoops() and span.GetSize() / (last - first) * len(knots) > 10_000:
        raise PrimError(f"the spline of {attribute.GetName()} repeats over more than 10,000 knots")
    largest = max(abs(knot.GetValue()) for knot in knots) or 1.0
    # USD measures the tolerance across the curve. With time stretched this far, that is along the value.
    samples = spline.Sample(span, 1e3 * len(knots) / (last - first), 1 / largest, _SPLINE_TOLERANCE)
    return [vertex[0] for line in samples.polylines for vertex in line]


def _points_at(
    primitive: Primitive, known_form: Form, known_points: NDArray[np.float32], key: int
) -> NDArray[np.float32]:
    """Returns the points of an animated primitive at one of its keys."""
    form, scales = primitive.form_at(primitive.sizes[key])
    points = known_points if form == known_form else tessellate(form).points
    return (points * scales).astype(np.float32)
