"""This module reads the faces of a Mesh or a TetMesh, and the subsets that give them materials."""

from typing import NamedTuple

import numpy as np
from pxr import UsdGeom

from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.report import PrimError
from wpm_ros.usd.stage.time_codes import sample_codes
from wpm_ros.usd.stage.values import Integers, integers, value_of

TOPOLOGY = {
    "Mesh": ("faceVertexCounts", "faceVertexIndices", "holeIndices"),
    "TetMesh": ("surfaceFaceVertexIndices", "tetVertexIndices"),
}
"""The attributes that decide the faces of each type of mesh."""


class Faces(NamedTuple):
    """Faces are polygons over a mesh's points, as they were authored and not yet checked."""

    counts: Integers
    indices: Integers
    indices_name: str
    """The attribute to name in a message about `indices`."""

    def triangle_count(self) -> int:
        """Returns how many triangles the faces make, without making them."""
        total = int(self.counts.sum(dtype=np.int64))
        if total != len(self.indices):
            return 0  # A corrupt count breaks this mesh, not the whole scene.
        return max(total - 2 * len(self.counts), 0)


def read_faces(entry: PrimEntry, code: float) -> Faces:
    """Returns the faces at a time code. Those of a TetMesh are its surface."""
    prim = entry.prim
    if entry.type_name == "Mesh":
        counts = integers(prim, "faceVertexCounts", code)
        return Faces(counts, integers(prim, "faceVertexIndices", code), "faceVertexIndices")
    name = "surfaceFaceVertexIndices"
    surface = value_of(prim, name, code)
    if not surface:
        name = "tetVertexIndices"
        surface = UsdGeom.TetMesh.ComputeSurfaceFaces(UsdGeom.TetMesh(prim), code)
    triangles = np.asarray(surface) if surface else np.empty((0, 3), np.int32)
    if triangles.shape[1:] != (3,) or triangles.dtype.kind != "i":
        raise PrimError(f"{name} is not an array of int3")
    return Faces(np.full(len(triangles), 3, np.int32), triangles.ravel(), name)


def topology_codes(entry: PrimEntry) -> list[float]:
    """Returns the time codes at which the faces change. Exporters often write the same faces on every frame."""
    attributes = [entry.prim.GetAttribute(name) for name in TOPOLOGY[entry.type_name] if name in entry.properties]
    codes = []
    last = None
    for code in sample_codes(attributes):
        faces = [attribute.Get(code) for attribute in attributes]
        if faces != last:
            codes.append(code)
            last = faces
    return codes if len(codes) > 1 else [0.0]


def material_subsets(entry: PrimEntry) -> list[PrimEntry]:
    """Returns the subsets that have a material slot each. Slot 0 comes before them, for the remaining faces."""
    return [
        child
        for child in entry.children
        if child.type_name == "GeomSubset"
        and (child.bindings or child.collection_bindings or value_of(child.prim, "familyName") == "materialBind")
        and value_of(child.prim, "elementType") == "face"
    ]
