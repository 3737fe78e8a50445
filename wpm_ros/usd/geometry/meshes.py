"""This module turns Mesh prims into triangles. Prims with the same content share one mesh, instanced or not."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from wpm_ros.scene.data import Deformation, Mesh
from wpm_ros.usd.geometry import normals as shading
from wpm_ros.usd.geometry.polygons import triangulate
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, captured_diagnostics, reason
from wpm_ros.usd.stage.time_codes import NEVER, TimeCodes, sample_codes, visibility_from
from wpm_ros.usd.stage.values import Integers, integers, value_of, vectors

Points = NDArray[np.floating[Any]]

_TOPOLOGY = ("faceVertexCounts", "faceVertexIndices", "holeIndices")
_LARGEST_COORDINATE = 1e15
_NO_INDICES = np.empty(0, np.int32)
_NO_NORMALS: tuple[Points, str] = np.empty((0, 3), np.float32), ""


@dataclass(frozen=True)
class Poses:
    """Poses are the points of a mesh at some time codes."""

    codes: Sequence[float]
    points_at: Callable[[float], Points]


@dataclass(frozen=True)
class _Polygons:
    """This is all that a mesh authors for one set of faces."""

    points: Points
    counts: Integers
    indices: Integers
    holes: Integers
    face_slots: Integers
    normals: Points
    interpolation: str
    is_left_handed: bool
    is_smooth: bool

    def digest(self) -> bytes:
        """Returns a hash that is equal for meshes with equal content."""
        digest = hashlib.blake2b()
        for part in vars(self).values():
            if isinstance(part, np.ndarray):
                digest.update(f"{part.dtype.char}{len(part)};".encode())
                digest.update(np.ascontiguousarray(part).data)
            else:
                digest.update(f"{part};".encode())
        return digest.digest()


def material_subsets(entry: PrimEntry) -> list[PrimEntry]:
    """Returns the subsets that have a material slot each. Slot 0 comes before them, for the remaining faces."""
    return [
        child
        for child in entry.children
        if child.type_name == "GeomSubset"
        and (child.bindings or value_of(child.prim, "familyName") == "materialBind")
        and value_of(child.prim, "elementType") == "face"
    ]


def topology_codes(entry: PrimEntry) -> list[float]:
    """Returns the time codes at which the faces change. Exporters often write the same faces on every frame."""
    attributes = [entry.prim.GetAttribute(name) for name in _TOPOLOGY if name in entry.properties]
    codes = []
    last = None
    for code in sample_codes(attributes):
        faces = [attribute.Get(code) for attribute in attributes]
        if faces != last:
            codes.append(code)
            last = faces
    return codes if len(codes) > 1 else [0.0]


def triangle_count(entry: PrimEntry, code: float) -> int:
    """Returns how many triangles a mesh has at a time code, without building them."""
    counts = integers(entry.prim, "faceVertexCounts", code)
    total = int(counts.sum(dtype=np.int64))
    if total > 1 << 20 and total != len(integers(entry.prim, "faceVertexIndices", code)):
        return 0  # A corrupt count breaks this mesh, not the whole scene.
    return max(total - 2 * len(counts), 0)


class MeshReader:
    """The mesh reader turns Mesh prims into shapes."""

    def __init__(self, time_codes: TimeCodes, report: Report) -> None:
        self._time_codes = time_codes
        self._report = report
        self._shapes: dict[bytes, Shape | None] = {}

    def read(self, entry: PrimEntry, starts: list[float], skinned: Poses | None) -> list[Shape]:
        """Returns one shape for each set of faces. `starts` comes from `topology_codes`."""
        poses = skinned or self._authored_poses(entry.prim)
        shapes = []
        for turn, start in enumerate(starts):
            first = start if turn else -np.inf
            last = starts[turn + 1] if turn + 1 < len(starts) else np.inf
            during = replace(poses, codes=[code for code in poses.codes if first <= code < last])
            shape = self._read_shape(entry, start, during, is_skinned=skinned is not None)
            if shape and len(starts) > 1:
                visibility = visibility_from(self._time_codes.to_ns(starts), np.arange(len(starts)) == turn)
                shape = None if visibility is NEVER else replace(shape, visibility=visibility)
            if shape:
                shapes.append(shape)
        if not shapes:
            self._report.add("note", entry.path, "the mesh has no face with any area")
        return shapes

    def _authored_poses(self, prim: Usd.Prim) -> Poses:
        attribute, stage = prim.GetAttribute("points"), prim.GetStage()
        codes = sample_codes([attribute])
        if codes and self._time_codes.may_jump([attribute]):
            codes = self._time_codes.with_left_limits(codes)
        # Going through the stage keeps it alive for as long as a deformation may ask.
        path = attribute.GetPath()
        return Poses(codes, lambda code: vectors(stage.GetAttributeAtPath(path).Get(code), "points"))

    def _read_shape(self, entry: PrimEntry, code: float, poses: Poses, is_skinned: bool) -> Shape | None:
        prim = entry.prim
        deforms = len(poses.codes) > 1
        scheme = value_of(prim, "subdivisionScheme")
        counts = integers(prim, "faceVertexCounts", code)
        normals, interpolation = _NO_NORMALS
        try:
            if not (deforms or is_skinned):
                normals, interpolation = _authored_normals(entry, code)
        except BAD_DATA as error:
            self._report.add("warning", entry.path, f"its normals are ignored: {reason(error)}")
        polygons = _Polygons(
            poses.points_at(code),
            counts,
            integers(prim, "faceVertexIndices", code),
            integers(prim, "holeIndices", code) if "holeIndices" in entry.properties else _NO_INDICES,
            self._face_slots(entry, code, len(counts)),
            normals,
            interpolation,
            "orientation" in entry.properties and value_of(prim, "orientation") == "leftHanded",
            scheme in ("catmullClark", "loop") and not deforms,
        )
        if scheme in ("catmullClark", "loop") and len(counts) > 1:
            message = 'a subdivision surface is traced as its control mesh; subdivisionScheme = "none" says it is one'
            self._report.add("note", entry.path, message)
        if deforms:
            shape = self._build(polygons, entry.path, keep_flat=True)
            return shape and self.deform(shape, poses)
        digest = polygons.digest()
        if digest not in self._shapes:
            self._shapes[digest] = self._build(polygons, entry.path, keep_flat=False)
        return self._shapes[digest]

    def _face_slots(self, entry: PrimEntry, code: float, face_count: int) -> Integers:
        """Returns each face's material slot, or an empty array if the mesh has no subsets."""
        subsets = material_subsets(entry)
        slots = np.zeros(face_count if subsets else 0, np.int32)
        for slot, subset in enumerate(subsets, 1):
            try:
                faces = integers(subset.prim, "indices", code)
            except BAD_DATA as error:
                self._report.add("warning", subset.path, f"the subset is ignored: {reason(error)}")
                continue
            exists = (faces >= 0) & (faces < face_count)
            if not exists.all():
                self._report.add("warning", subset.path, "indices names faces that the mesh does not have")
            slots[faces[exists]] = slot
        return slots

    def _build(self, polygons: _Polygons, path: str, keep_flat: bool) -> Shape | None:
        """Triangulates polygons. `keep_flat` keeps the triangles without area, which a deformation may open."""
        if not len(polygons.counts) and not len(polygons.indices):
            return None
        points, matrix = _centred(_checked_points(polygons))
        corners, faces = triangulate(points, polygons.counts, polygons.indices)
        if polygons.is_left_handed:
            corners = corners[:, [0, 2, 1]]
        triangles = polygons.indices.take(corners).astype(np.int32, copy=False)
        kept = (triangles != np.roll(triangles, 1, 1)).all(1) if keep_flat else shading.have_area(points, triangles)
        if len(polygons.holes):
            kept &= ~np.isin(faces, polygons.holes)
        if not kept.all():
            corners, faces, triangles = corners[kept], faces[kept], triangles[kept]
        if not len(triangles):
            return None

        normals = None
        if len(polygons.normals):
            authored = _corner_normals(polygons, corners, faces, triangles)
            if authored is None:
                message = "its normals are ignored: their number does not fit the interpolation"
                self._report.add("warning", path, message)
            else:
                normals = shading.outward_normals(authored, shading.face_normals(points, triangles))
        elif polygons.is_smooth:
            flat = shading.face_normals(points, triangles)
            normals = shading.outward_normals(shading.smooth_normals(points, triangles, flat), flat)
        slots = polygons.face_slots[faces].astype(np.int32) if polygons.face_slots.any() else None
        return Shape(Mesh(points, np.ascontiguousarray(triangles), slots, normals), matrix)

    def deform(self, shape: Shape, poses: Poses) -> Shape:
        """Returns `shape` with a mesh that moves through `poses`."""
        rest, centre = shape.mesh.points, shape.matrix[:3, 3]
        times_ns, distinct = np.unique(self._time_codes.to_ns(poses.codes), return_index=True)

        def points_at(key: int) -> NDArray[np.float32]:
            """A broken key leaves the mesh as it was loaded."""
            with captured_diagnostics():
                try:
                    points = poses.points_at(poses.codes[distinct[key]])
                except BAD_DATA:
                    return rest
            if points.shape != rest.shape:
                return rest
            return np.where(np.abs(points) < _LARGEST_COORDINATE, points - centre, rest).astype(np.float32)

        return replace(shape, mesh=replace(shape.mesh, deformation=Deformation(times_ns, points_at)))


def _authored_normals(entry: PrimEntry, code: float) -> tuple[Points, str]:
    """Returns a mesh's normals and their interpolation. The primvar wins over the attribute."""
    if "primvars:normals" in entry.properties:
        primvar = UsdGeom.Primvar(entry.prim.GetAttribute("primvars:normals"))
        if primvar.HasAuthoredValue():
            return vectors(primvar.ComputeFlattened(code), "primvars:normals"), primvar.GetInterpolation()
    if "normals" in entry.properties:
        normals = vectors(value_of(entry.prim, "normals", code), "normals")
        return normals, UsdGeom.Mesh(entry.prim).GetNormalsInterpolation()
    return _NO_NORMALS


def _corner_normals(
    polygons: _Polygons, corners: Integers, faces: Integers, triangles: Integers
) -> NDArray[np.float32] | None:
    """Returns the authored normal at each corner of each triangle, or None if there are too many or too few."""
    if polygons.interpolation == "constant":
        rows, expected = np.zeros_like(corners), 1
    elif polygons.interpolation == "uniform":
        rows, expected = np.broadcast_to(faces[:, None], corners.shape), len(polygons.counts)
    elif polygons.interpolation == "faceVarying":
        rows, expected = corners, len(polygons.indices)
    else:
        rows, expected = triangles, len(polygons.points)
    if len(polygons.normals) != expected:
        return None
    return polygons.normals.astype(np.float32, copy=False)[rows]


def _checked_points(polygons: _Polygons) -> Points:
    """Returns the points, all finite, or raises PrimError if the faces do not fit them."""
    points, counts, indices = polygons.points, polygons.counts, polygons.indices
    if (counts < 0).any():
        raise PrimError("faceVertexCounts has a negative count")
    total = counts.sum(dtype=np.int64)
    if total != len(indices):
        raise PrimError(f"faceVertexCounts adds up to {total}, but faceVertexIndices has {len(indices)} entries")
    if not len(points):
        raise PrimError("it has faces but no points")
    if len(indices) and not (indices.min() >= 0 and indices.max() < len(points)):
        span = f"{indices.min()} to {indices.max()}"
        raise PrimError(f"faceVertexIndices runs from {span}, but there are {len(points)} points")
    if np.abs(points).max() < _LARGEST_COORDINATE:
        return points
    is_finite = np.abs(points).max(1) < _LARGEST_COORDINATE
    if not is_finite[indices].all():
        raise PrimError("points has a value that is not finite")
    # No face uses the other points, but they would spoil the mesh's bounds.
    stand_in = points[is_finite.argmax()] if is_finite.any() else 0
    return np.where(is_finite[:, None], points, stand_in)


def _centred(points: Points) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Returns a float32 copy of the points, and its transform to the prim.

    Points that lie far from the origin, where float32 rays would be coarse, are moved to it.
    """
    columns = np.ascontiguousarray(points.T)
    low, high = columns.min(1).astype(np.float64), columns.max(1).astype(np.float64)
    matrix = np.eye(4)
    # Along these axes all values are within a factor of two, so the subtraction is exact.
    is_far = np.minimum(np.abs(low), np.abs(high)) > np.maximum(2 * (high - low), 100)
    matrix[:3, 3] = np.where(is_far, ((low + high) / 2).astype(np.float32), 0)
    return (points - matrix[:3, 3].astype(points.dtype)).astype(np.float32, copy=False), matrix
