"""This module turns Mesh and TetMesh prims into triangles. Prims with the same content share one mesh."""

import hashlib
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import UsdGeom

from wpm_ros.scene.data import Mesh
from wpm_ros.usd.geometry import normals as shading
from wpm_ros.usd.geometry.deformation import (
    BYTES_PER_TRIANGLE,
    LARGEST_COORDINATE,
    AuthoredPoints,
    Points,
    PoseSource,
    deformed,
)
from wpm_ros.usd.geometry.faces import material_subsets, read_faces, topology_codes
from wpm_ros.usd.geometry.polygons import triangulate
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.limits import Budget
from wpm_ros.usd.stage.report import BAD_DATA, PrimError, Report, reason
from wpm_ros.usd.stage.time_codes import NEVER, TimeCodes, visibility_from
from wpm_ros.usd.stage.values import Integers, integers, value_of, vectors

_NO_INDICES = np.empty(0, np.int32)
_NO_NORMALS: tuple[Points, str] = np.empty((0, 3), np.float32), ""


class Period(NamedTuple):
    """A period is a stretch of time in which a mesh keeps the same faces."""

    start_code: float
    pose_codes: list[float]
    """The time codes of the mesh's poses within it. The mesh deforms if there are several."""


@dataclass(frozen=True)
class _Polygons:
    """This is all that a mesh authors for one set of faces."""

    points: Points
    counts: Integers
    indices: Integers
    indices_name: str
    holes: Integers
    face_slots: Integers
    normals: Points
    interpolation: str
    is_left_handed: bool
    is_smooth: bool
    has_primvars: bool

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


class MeshReader:
    """The mesh reader turns meshes into shapes in two passes, so that all are counted before any is built."""

    def __init__(self, time_codes: TimeCodes, report: Report, triangles: Budget, deforming_bytes: Budget) -> None:
        self._time_codes = time_codes
        self._report = report
        self._triangles = triangles
        self._deforming_bytes = deforming_bytes
        self._shapes: dict[bytes, Shape | None] = {}

    def count(self, entry: PrimEntry, source: PoseSource, path: str) -> list[Period]:
        """Returns the periods of a mesh, and raises SceneError if they take the scene past a limit."""
        starts = topology_codes(entry)
        cuts = [0, *(bisect_left(source.codes, start) for start in starts[1:]), len(source.codes)]
        periods = []
        for index, start in enumerate(starts):
            codes = source.codes[cuts[index] : cuts[index + 1]]
            triangles = read_faces(entry, start).triangle_count()
            self._triangles.spend(triangles, path)
            if len(codes) > 1 and triangles:
                self._deforming_bytes.spend(triangles * BYTES_PER_TRIANGLE + source.bytes_needed(codes), path)
            periods.append(Period(start, codes))
        return periods

    def build(self, entry: PrimEntry, source: PoseSource, periods: list[Period]) -> list[Shape]:
        """Returns one shape for each period, which is visible only then."""
        starts_ns = self._time_codes.to_ns([period.start_code for period in periods]) if len(periods) > 1 else None
        shapes = []
        for index, period in enumerate(periods):
            shape = self._read_shape(entry, source, period)
            if shape and starts_ns is not None:
                visibility = visibility_from(starts_ns, np.arange(len(periods)) == index)
                shape = None if visibility is NEVER else replace(shape, visibility=visibility)
            if shape:
                shapes.append(shape)
        if not shapes:
            has_faces = any(len(read_faces(entry, period.start_code).counts) for period in periods)
            why = "each of its faces is a hole or has no area" if has_faces else "it has no faces"
            self._report.add("warning", entry.path, f"the {entry.type_name} gives no surface: {why}")
        return shapes

    def _read_shape(self, entry: PrimEntry, source: PoseSource, period: Period) -> Shape | None:
        prim = entry.prim
        code = period.start_code
        deforms = len(period.pose_codes) > 1
        scheme = value_of(prim, "subdivisionScheme")
        counts, indices, indices_name = read_faces(entry, code)
        holes = integers(prim, "holeIndices", code) if "holeIndices" in entry.properties else _NO_INDICES
        if len(holes) and not (holes.min() >= 0 and holes.max() < len(counts)):
            self._report.add("warning", entry.path, "holeIndices names faces that the mesh does not have")
        normals, interpolation = _NO_NORMALS
        try:
            if isinstance(source, AuthoredPoints) and not deforms:
                normals, interpolation = _authored_normals(entry, code)
        except BAD_DATA as error:
            self._report.add("warning", entry.path, f"its normals are ignored: {reason(error)}")
        polygons = _Polygons(
            source.pose_at(code).compute(),
            counts,
            indices,
            indices_name,
            holes,
            self._face_slots(entry, code, len(counts)),
            normals,
            interpolation,
            "orientation" in entry.properties and value_of(prim, "orientation") == "leftHanded",
            scheme in ("catmullClark", "loop") and not deforms,
            any(name.startswith("primvars:") and name != "primvars:normals" for name in entry.properties),
        )
        if scheme in ("catmullClark", "loop") and len(counts) > 1:
            message = 'a subdivision surface is traced as its control mesh; subdivisionScheme = "none" says it is one'
            self._report.add("note", entry.path, message)
        if deforms:
            shape = self._triangulated(polygons, entry.path, keep_flat=True)
            return shape and deformed(shape, source, period.pose_codes, self._time_codes, self._report, entry.path)
        digest = polygons.digest()
        if digest not in self._shapes:
            self._shapes[digest] = self._triangulated(polygons, entry.path, keep_flat=False)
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

    def _triangulated(self, polygons: _Polygons, path: str, keep_flat: bool) -> Shape | None:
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
        origins = (corners, faces) if polygons.has_primvars else None
        return Shape(Mesh(points, np.ascontiguousarray(triangles), slots, normals), matrix, origins=origins)


def _authored_normals(entry: PrimEntry, code: float) -> tuple[Points, str]:
    """Returns a mesh's normals and their interpolation. The primvar wins over the attribute."""
    if "primvars:normals" in entry.properties:
        primvar = UsdGeom.Primvar(entry.prim.GetAttribute("primvars:normals"))
        if primvar.HasAuthoredValue():
            return vectors(primvar.ComputeFlattened(code), "primvars:normals"), primvar.GetInterpolation()
    if "normals" in entry.properties:
        normals = vectors(value_of(entry.prim, "normals", code), "normals")
        return normals, UsdGeom.PointBased(entry.prim).GetNormalsInterpolation()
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
        raise PrimError(f"{polygons.indices_name} runs from {span}, but there are {len(points)} points")
    if np.abs(points).max() < LARGEST_COORDINATE:
        return points
    is_finite = np.abs(points).max(1) < LARGEST_COORDINATE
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
