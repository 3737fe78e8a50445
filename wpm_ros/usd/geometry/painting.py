"""This module gives a mesh the texture coordinates and the vertex colours that its materials use."""

import hashlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pxr import UsdGeom

from wpm_ros.scene.data import Material, Mesh
from wpm_ros.usd.geometry.normals import face_normals
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, reason
from wpm_ros.usd.stage.values import Integers

_USUAL_COORDINATES = ("st", "st0", "st_0", "uv", "UVMap")
_Corners = NDArray[np.float32]


class Painter:
    """The painter adds primvars to shapes. Shapes that were one, and have the same primvars, stay one."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._by_prim: dict[tuple[PrimEntry, Shape, tuple[tuple[str | None, str | None], ...]], Shape] = {}
        self._by_content: dict[tuple[Mesh, bytes], Mesh] = {}

    def painted(self, shape: Shape, entry: PrimEntry, materials: list[Material]) -> Shape:
        """Returns the shape with what `materials`, one for each of its slots, read of its prim."""
        names = tuple((_coordinates_name(material), _colors_name(material, entry)) for material in materials)
        if shape.parts or all(pair == (None, None) for pair in names):
            return shape
        if (entry, shape, names) not in self._by_prim:
            uvs = self._per_slot(shape, entry, [name for name, _ in names], 2)
            colors = self._per_slot(shape, entry, [name for _, name in names], 3)
            mesh = shape.mesh
            if uvs is not None or colors is not None:
                digest = hashlib.blake2b(b";".join(b"" if each is None else each.data for each in (uvs, colors)))
                mesh = self._by_content.setdefault((mesh, digest.digest()), replace(mesh, uvs=uvs, colors=colors))
            self._by_prim[entry, shape, names] = replace(shape, mesh=mesh)
        return self._by_prim[entry, shape, names]

    def _per_slot(self, shape: Shape, entry: PrimEntry, names: list[str | None], width: int) -> _Corners | None:
        """Returns [triangles, 3, width] values, from the primvar that each triangle's slot names."""
        mesh, joined = shape.mesh, None
        slots = np.zeros(len(mesh.triangles), np.int32) if mesh.slots is None else mesh.slots
        for name in dict.fromkeys(names):
            triangles = np.array([each == name for each in names])[slots]
            if name is None or not triangles.any():
                continue
            try:
                values = _coordinates(shape, entry, name) if width == 2 else _colors(shape, entry, name)
            except BAD_DATA as error:
                lost = "texture" if width == 2 else "vertex colours"
                self._report.add("note", entry.path, f"cameras cannot show its {lost}: {reason(error)}")
                continue
            if values is not None:
                joined = np.full(values.shape, np.nan, np.float32) if joined is None else joined
                np.copyto(joined, values, where=triangles[:, None, None])
        return joined


def _coordinates_name(material: Material) -> str | None:
    texture = material.color_texture or material.cutout_texture
    return texture.primvar if texture else None


def _colors_name(material: Material, entry: PrimEntry) -> str | None:
    if material.color_primvar:
        return material.color_primvar
    has_color = material.diffuse_color or material.color_texture
    return "displayColor" if not has_color and "primvars:displayColor" in entry.properties else None


def _coordinates(shape: Shape, entry: PrimEntry, name: str) -> _Corners:
    if entry.type_name != "Mesh":
        return _box_projection(shape.mesh)
    usual = (each for each in _USUAL_COORDINATES if f"primvars:{each}" in entry.properties)
    return _at_corners(shape, entry, name or next(usual, "st"), 2)


def _colors(shape: Shape, entry: PrimEntry, name: str) -> _Corners | None:
    """Returns a colour primvar, or None for a display colour that the material's row holds already."""
    if name == "displayColor":
        primvar = UsdGeom.Primvar(entry.prim.GetAttribute("primvars:displayColor"))
        if entry.type_name != "Mesh" or not primvar or primvar.GetInterpolation() == "constant":
            return None
    colors = _at_corners(shape, entry, name, 3)
    return None if name == "displayColor" and (colors == colors[0, 0]).all() else colors.clip(0, 1)


def _at_corners(shape: Shape, entry: PrimEntry, name: str, width: int) -> _Corners:
    """Returns the first `width` components of a primvar at each corner of each triangle."""
    primvar = UsdGeom.PrimvarsAPI(entry.prim).FindPrimvarWithInheritance(name)
    flattened = primvar.ComputeFlattened(0.0) if primvar else None
    if flattened is None:
        raise PrimError(f"it has no primvars:{name}")
    values = np.atleast_2d(np.asarray(flattened, np.float32))
    if values.shape[1] < width:
        raise PrimError(f"primvars:{name} should have {width} components")
    triangles, interpolation = shape.mesh.triangles, primvar.GetInterpolation()
    if interpolation == "constant":
        rows: Integers = np.zeros_like(triangles)
    elif shape.origins is None:
        raise PrimError(f"primvars:{name} varies, which only a Mesh follows")
    else:
        corners, faces = shape.origins
        rows = {"faceVarying": corners, "uniform": faces[:, None].repeat(3, 1)}.get(interpolation, triangles)
    if rows.max() >= len(values):
        raise PrimError(f"primvars:{name} has too few values for {interpolation} interpolation")
    return values[:, :width][rows]


def _box_projection(mesh: Mesh) -> _Corners:
    """Returns coordinates that put the whole image on each side of a shape's box, with +Z up, or on top with +Y up."""
    low, high = mesh.points.min(0), mesh.points.max(0)
    corners = (mesh.points[mesh.triangles] - (low + high) / 2) / np.maximum(high - low, 1e-30)
    normals = face_normals(mesh.points, mesh.triangles)
    axes = np.abs(normals).argmax(1)
    outward = np.eye(3)[axes] * np.sign(normals)
    up = np.eye(3)[np.where(axes == 2, 1, 2)]
    uvs: _Corners = (corners @ np.stack([np.cross(up, outward), up], -1) + 0.5).astype(np.float32)
    return uvs
