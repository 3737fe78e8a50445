"""This module makes meshes for USD's primitive shapes. Those of the same proportions share one."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pxr import Usd

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Deformation, Mesh
from wpm_ros.usd.geometry.normals import normalized
from wpm_ros.usd.geometry.shape import Shape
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

SEGMENTS = 128
"""How many facets a round shape has around its axis."""

_FROM_Z = {"X": np.eye(3)[:, [1, 2, 0]], "Y": np.eye(3)[:, [2, 0, 1]], "Z": np.eye(3)}
_CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]], np.int32)
_HALVES = [[0, 1, 2], [0, 2, 3]]

Form = tuple[str, tuple[float, ...]]
"""A form is a family of shapes, with the proportions that scaling cannot give."""


class PrimitiveReader:
    """The primitive reader turns cubes, planes, spheres, cones, cylinders and capsules into shapes."""

    def __init__(self, time_codes: TimeCodes, triangles: Budget) -> None:
        self._time_codes = time_codes
        self._triangles = triangles
        self._meshes: dict[Form, Mesh] = {}
        self._still: dict[tuple[object, ...], list[Shape]] = {}

    def read(self, entry: PrimEntry) -> list[Shape]:
        """Returns the shape of a primitive, or none if it has no area."""
        authored = [name for name in (*DIMENSIONS[entry.type_name], "axis") if name in entry.properties]
        attributes = [entry.prim.GetAttribute(name) for name in authored]
        if any(attribute.ValueMightBeTimeVarying() for attribute in attributes):
            return self._read(entry.prim, entry.type_name)
        key = (entry.type_name, *authored, *(attribute.Get(0.0) for attribute in attributes))
        if key not in self._still:
            self._still[key] = self._read(entry.prim, entry.type_name)
        return self._still[key]

    def _read(self, prim: Usd.Prim, type_name: str) -> list[Shape]:
        names = DIMENSIONS[type_name]
        axis = "Z" if type_name in ("Cube", "Sphere") else str(value_of(prim, "axis")).upper()
        if axis not in _FROM_Z:
            raise PrimError(f'axis is "{axis}", not X, Y or Z')
        attributes = [prim.GetAttribute(name) for name in names]
        codes = sample_codes(attributes)
        if codes and self._time_codes.may_jump(attributes):
            codes = self._time_codes.with_left_limits(codes)
        sizes = [[float(attribute.Get(code)) for attribute in attributes] for code in codes or [0.0]]
        for name, *values in zip(names, *sizes, strict=True):
            if not all(0 <= value < 1e15 for value in values):
                raise PrimError(f"{name} is negative or not finite")
        if type_name == "Plane" and axis != "Z":
            sizes = [size[::-1] for size in sizes]  # Its width lies along X, or along Z where X is the normal.

        form, scales = _form(type_name, max(sizes, key=min))
        if sum(scale > 0 for scale in scales) < 2 or 0 in scales[:2]:
            return []
        if form not in self._meshes:
            self._meshes[form] = _tessellate(form)
            self._triangles.spend(len(self._meshes[form].triangles), str(prim.GetPath()))
        mesh, matrix = self._meshes[form], np.eye(4)
        if all(size == sizes[0] for size in sizes):
            matrix[:3, :3] = _FROM_Z[axis] * scales
            return [Shape(mesh, matrix)]

        def points_at(key: int) -> NDArray[np.float32]:
            form, scales = _form(type_name, sizes[key])
            return (_tessellate(form).points * scales).astype(np.float32)

        matrix[:3, :3] = _FROM_Z[axis]
        normals = (
            None if mesh.normals is None else normalized((mesh.normals / np.maximum(scales, 1e-9)).astype(np.float32))
        )
        deformation = Deformation(self._time_codes.to_ns(codes), points_at)
        points = (mesh.points * scales).astype(np.float32)
        return [Shape(replace(mesh, points=points, normals=normals, deformation=deformation), matrix)]


def _form(type_name: str, size: list[float]) -> tuple[Form, tuple[float, float, float]]:
    """Returns the form at unit size around Z, and the scale along each axis that makes it this size."""
    if type_name in ("Cube", "Sphere"):
        return (type_name, ()), (size[0], size[0], size[0])
    if type_name == "Plane":
        return (type_name, ()), (size[0], size[1], min(size))
    bottom, top, height = (size[0], 0.0, size[1]) if type_name == "Cone" else size
    radius = max(bottom, top)
    radii = (round(bottom / radius, 7), round(top / radius, 7)) if radius else (1.0, float(type_name != "Cone"))
    if type_name.startswith("Capsule"):
        return ("Capsule", (*radii, round(height / radius, 7) if radius else 0.0)), (radius, radius, radius)
    return ("Frustum", radii), (radius, radius, height)


def _tessellate(form: Form) -> Mesh:
    family, proportions = form
    if family == "Cube":
        corners = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)], np.float32)
        return Mesh(corners, np.ascontiguousarray(_CUBE_QUADS[:, _HALVES].reshape(-1, 3)))
    if family == "Plane":
        corners = np.array([[-0.5, -0.5, 0], [0.5, -0.5, 0], [0.5, 0.5, 0], [-0.5, 0.5, 0]], np.float32)
        return Mesh(corners, np.array(_HALVES, np.int32))
    if family == "Sphere":
        arc = _arc(-np.pi / 2, np.pi / 2, SEGMENTS // 2)
        return _revolve(arc, np.stack([arc[:-1], arc[1:]], 1))
    if family == "Frustum":
        bottom, top = proportions
        profile = np.array([[0, -0.5], [bottom, -0.5], [top, 0.5], [0, 0.5]])
        normals = np.array([[0, -1], [1, bottom - top], [0, 1]], np.float64)
        return _revolve(profile, np.stack([normals, normals], 1))
    bottom, top, height = proportions
    # The side touches both spheres, at the latitude where their tangents agree.
    seam = np.arcsin(np.clip((bottom - top) / max(height, 1e-12), -1, 1))
    lower, upper = _arc(-np.pi / 2, seam, SEGMENTS // 4), _arc(seam, np.pi / 2, SEGMENTS // 4)
    profile = np.concatenate([lower * bottom - [0, height / 2], upper * top + [0, height / 2]])
    if abs(bottom - top) >= height:  # One sphere swallows the other.
        lower, upper = _arc(-np.pi / 2, 0, SEGMENTS // 4), _arc(0, np.pi / 2, SEGMENTS // 4)
        profile = np.concatenate([lower, upper]) + np.array([0, np.copysign(height / 2, top - bottom)])
    normals = np.concatenate([lower, upper])
    return _revolve(profile, np.stack([normals[:-1], normals[1:]], 1))


def _arc(start_rad: float, end_rad: float, steps: int) -> Floats:
    """Returns [steps + 1, 2] points of (radius, z) on the unit circle, between two latitudes."""
    latitudes = np.linspace(start_rad, end_rad, steps + 1)
    return np.stack([np.cos(latitudes), np.sin(latitudes)], 1).round(15)


def _revolve(profile: Floats, edge_normals: Floats) -> Mesh:
    """Turns a line of (radius, z), from the bottom of the axis to its top, about Z.

    `edge_normals` is [edges, 2, 2]: the (radial, z) normal at both ends of each of the line's edges.
    """
    angles = np.arange(SEGMENTS) * (2 * np.pi / SEGMENTS)

    def turned(pairs: Floats, steps: NDArray[np.intp]) -> NDArray[np.float32]:
        radii, heights, azimuths = np.broadcast_arrays(pairs[..., 0], pairs[..., 1], angles[steps])
        return np.stack([radii * np.cos(azimuths), radii * np.sin(azimuths), heights], -1).astype(np.float32)

    points = turned(profile[:, None], np.arange(SEGMENTS)).reshape(-1, 3)
    ends, sides = np.array([[0, 0, 1], [0, 1, 1]]), np.array([[0, 1, 1], [0, 1, 0]])
    edges = np.arange(len(profile) - 1)[:, None, None, None]
    steps = (np.arange(SEGMENTS)[:, None, None] + sides) % SEGMENTS
    triangles = ((edges + ends) * SEGMENTS + steps).reshape(-1, 3).astype(np.int32)
    normals = normalized(turned(edge_normals[edges, ends], steps).reshape(-1, 3, 3))
    corners = points[triangles]
    has_area = (corners != np.roll(corners, 1, 1)).any(2).all(1)
    return Mesh(points, triangles[has_area], normals=normals[has_area])
