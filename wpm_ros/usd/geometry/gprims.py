"""This module reads each gprim once, with the reader for its type."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from pxr import Usd

from wpm_ros.usd.geometry.deformation import BYTES_PER_TRIANGLE, AuthoredPoints, deformed
from wpm_ros.usd.geometry.faces import TOPOLOGY
from wpm_ros.usd.geometry.ignored import report_ignored_attributes, report_untraced_type
from wpm_ros.usd.geometry.meshes import MeshReader
from wpm_ros.usd.geometry.primitives import DIMENSIONS, Primitive, PrimitiveReader
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.geometry.skinning import Skin, SkinFinder
from wpm_ros.usd.geometry.tessellation import most_triangles
from wpm_ros.usd.prims.inheritance import Site
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.report import BAD_DATA, Report, reason
from wpm_ros.usd.stage.time_codes import TimeCodes

_Builder = Callable[[], list[Shape]]


class GprimReader:
    """The gprim reader gives the shapes of a stage's gprims, and reports those that it cannot read."""

    def __init__(self, stage: Usd.Stage, sites: list[Site], time_codes: TimeCodes, report: Report) -> None:
        """Counts what all of `sites` need before any is built, and raises SceneError if that passes a limit."""
        self._time_codes = time_codes
        self._report = report
        self._triangles = limits.Budget(limits.TRIANGLES)
        self._deforming_bytes = limits.Budget(limits.DEFORMING_BYTES)
        self._meshes = MeshReader(time_codes, report, self._triangles, self._deforming_bytes)
        self._primitives = PrimitiveReader(time_codes, self._triangles, self._deforming_bytes)
        self._skins = SkinFinder(stage, time_codes)
        self._builders: dict[PrimEntry | str, _Builder | None] = {}
        self._shapes: dict[PrimEntry | str, list[Shape]] = {}
        for site in sites:
            key = _key(site)
            if key not in self._builders:
                try:
                    self._builders[key] = self._count(site)
                except BAD_DATA as error:
                    self._builders[key] = None
                    self._report_broken(site, error)

    def shapes(self, site: Site) -> list[Shape]:
        """Returns the shapes of one of the gprims. There are none if it is empty, broken or of a type not traced."""
        key = _key(site)
        if key not in self._shapes:
            build = self._builders.pop(key)
            try:
                self._shapes[key] = build() if build else []
            except BAD_DATA as error:
                self._shapes[key] = []
                self._report_broken(site, error)
        return self._shapes[key]

    def _report_broken(self, site: Site, error: Exception) -> None:
        self._report.add("error", site.path, f"the {site.entry.type_name} is not traced: {reason(error)}")

    def _count(self, site: Site) -> _Builder | None:
        """Counts a gprim against the limits. Returns the function that builds it, or None if it gives nothing."""
        entry = site.entry
        if entry.type_name not in TOPOLOGY and entry.type_name not in DIMENSIONS:
            report_untraced_type(entry, site.path, self._report)
            return None
        root = site.inherited.skel_root
        skin = self._skins.find(root, site.path) if root else None
        report_ignored_attributes(entry, site.path, skin is not None, self._report)
        if skin and (missing := skin.missing_joints()):
            message = f'skel:joints has "{missing[0]}", which its skeleton lacks, so that joint moves no points'
            self._report.add("warning", site.path, message)
        if entry.type_name in DIMENSIONS:
            return self._count_primitive(site, skin)
        source = skin or AuthoredPoints(entry.prim, self._time_codes)
        periods = self._meshes.count(entry, source, site.path)
        return partial(self._meshes.build, entry, source, periods)

    def _count_primitive(self, site: Site, skin: Skin | None) -> _Builder | None:
        primitive = self._primitives.read(site.entry)
        if primitive is None:
            self._report.add("warning", site.path, f"the {site.entry.type_name} gives no surface: its size is zero")
            return None
        if skin is None:
            self._primitives.count(primitive, site.path)
            return lambda: [self._primitives.shape(primitive)]
        if primitive.codes:
            self._report.add("warning", site.path, "its size is animated, which a skinned shape does not follow")
        form, _ = primitive.form_at(primitive.fullest_size())
        triangles = most_triangles(form)
        self._triangles.spend(triangles, site.path)
        if len(skin.codes) > 1:
            self._deforming_bytes.spend(triangles * BYTES_PER_TRIANGLE + skin.bytes_needed(skin.codes), site.path)
        return partial(self._build_skinned_primitive, primitive, skin, site.path)

    def _build_skinned_primitive(self, primitive: Primitive, skin: Skin, path: str) -> list[Shape]:
        mesh = self._primitives.whole_mesh(primitive)
        skin.use_points(mesh.points)
        shape = Shape(replace(mesh, points=skin.pose_at(0.0).compute().astype(np.float32)))
        if len(skin.codes) > 1:
            shape = deformed(shape, skin, skin.codes, self._time_codes, self._report, path)
        return [shape]


def _key(site: Site) -> PrimEntry | str:
    """Returns what sites with the same shapes share. Instances of a character may each play their own animation."""
    return site.path if site.inherited.skel_root else site.entry
