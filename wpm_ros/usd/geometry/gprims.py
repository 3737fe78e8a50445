"""This module reads each gprim once, with the reader for its type."""

from dataclasses import replace

import numpy as np
from pxr import Usd

from wpm_ros.usd.geometry.meshes import MeshReader, topology_codes, triangle_count
from wpm_ros.usd.geometry.primitives import DIMENSIONS, PrimitiveReader
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.geometry.skinning import Skin, SkinFinder
from wpm_ros.usd.prims.inheritance import Site
from wpm_ros.usd.prims.materials import LABEL_PREFIXES
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.report import BAD_DATA, Report, reason
from wpm_ros.usd.stage.time_codes import TimeCodes

_BASE_LABELS = frozenset(f"{prefix}base" for prefix in LABEL_PREFIXES)


class GprimReader:
    """The gprim reader gives the shapes of a stage's gprims, and reports those that it cannot read."""

    def __init__(self, stage: Usd.Stage, sites: list[Site], time_codes: TimeCodes, report: Report) -> None:
        """Counts the triangles of `sites`, and raises SceneError at once if there are too many."""
        self._report = report
        self._triangles = limits.Budget(limits.TRIANGLES)
        self._meshes = MeshReader(time_codes, report)
        self._primitives = PrimitiveReader(time_codes, self._triangles)
        self._skins = SkinFinder(stage, time_codes)
        self._shapes: dict[PrimEntry | str, list[Shape]] = {}
        self._topology_codes: dict[PrimEntry, list[float]] = {}
        distinct_meshes = {self._key(site): site for site in sites if site.entry.type_name == "Mesh"}
        for site in distinct_meshes.values():
            try:
                codes = topology_codes(site.entry)
                self._topology_codes[site.entry] = codes
                for code in codes:
                    self._triangles.spend(triangle_count(site.entry, code), site.path)
            except BAD_DATA as error:
                self._skip(site, error)

    @staticmethod
    def _key(site: Site) -> PrimEntry | str:
        # Instances of one character may each play an animation of their own.
        return site.path if site.inherited.skel_root else site.entry

    def shapes(self, site: Site) -> list[Shape]:
        """Returns the shapes of one of the gprims. There are none if it is empty, broken or of a type not traced."""
        key = self._key(site)
        if key not in self._shapes:
            try:
                self._shapes[key] = self._read(site)
            except BAD_DATA as error:
                self._skip(site, error)
        return self._shapes[key]

    def _skip(self, site: Site, error: Exception) -> None:
        self._report.add("error", site.path, f"the {site.entry.type_name} is not traced: {reason(error)}")
        self._shapes[self._key(site)] = []

    def _read(self, site: Site) -> list[Shape]:
        entry = site.entry
        root = site.inherited.skel_root
        if not _BASE_LABELS.isdisjoint(entry.properties):
            self._report.add(
                "warning", site.path, "non-visual labels have no effect here; put them on a bound Material"
            )
        skin = self._skins.find(root, site.path) if root else None
        if skin is None and "primvars:skel:jointIndices" in entry.properties:
            message = "it has joint weights, but is not skinned: that needs a SkelRoot above it and a bound skeleton"
            self._report.add("warning", site.path, message)
        if entry.type_name == "Mesh":
            return self._meshes.read(entry, self._topology_codes[entry], skin.poses() if skin else None)
        if entry.type_name in DIMENSIONS:
            shapes = self._primitives.read(entry)
            return [self._skinned(shape, skin) for shape in shapes] if skin else shapes
        self._report.add("warning", site.path, f"{entry.type_name} prims are not traced; convert them to meshes")
        return []

    def _skinned(self, shape: Shape, skin: Skin) -> Shape:
        poses = skin.poses(shape.mesh.points @ shape.matrix[:3, :3].T)
        mesh = replace(shape.mesh, points=poses.points_at(0.0).astype(np.float32), normals=None, deformation=None)
        return self._meshes.deform(Shape(mesh), poses) if len(poses.codes) > 1 else Shape(mesh)


Geometry = GprimReader
