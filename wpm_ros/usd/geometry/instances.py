"""The table of instances: every placed shape, with its materials, class and visibility."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache

import numpy as np

from wpm_ros.scene.data import Instances, Mesh, Visibility
from wpm_ros.usd.geometry.gprims import Geometry
from wpm_ros.usd.geometry.meshes import material_subsets
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.prims.bindings import bound_material
from wpm_ros.usd.prims.inheritance import Site
from wpm_ros.usd.prims.materials import MaterialTable
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.time_codes import ALWAYS, NEVER, both_visible
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.transforms.hierarchy import Copies, invertible


class InstanceTable:
    """Rows come in runs that differ only in their node: one row for a prim, many for a prototype."""

    def __init__(self, geometry: Geometry, materials: MaterialTable) -> None:
        self._geometry, self._materials = geometry, materials
        self._subsets = cache(material_subsets)
        self._both_visible = cache(both_visible)
        self.meshes: dict[Mesh, int] = {}
        self.classes = {"": 0}
        self.runs: list[tuple[Site, Copies | None, Shape, tuple[int, ...]]] = []
        """With the material of each slot."""
        self._starts = [0]
        self._slots: dict[tuple[int, ...], int] = {}
        self._slot_materials: list[int] = []
        self._columns: list[tuple[int, int, int, int]] = []
        self._visibility: dict[int, Visibility] = {}

    def add(self, site: Site, copies: Copies | None = None) -> None:
        for shape in self._geometry.shapes(site):
            visibility = self._both_visible(site.inherited.visibility, shape.visibility)
            if visibility is NEVER or (copies is not None and not len(copies.nodes)):
                continue
            start, count = self._starts[-1], 1 if copies is None else len(copies.nodes)
            limits.INSTANCES.check(start + count, site.path)
            if copies is not None and copies.visibility is not None:
                combined = (self._both_visible(visibility, each) for each in copies.visibility)
                self._visibility.update((row, each) for row, each in enumerate(combined, start) if each is not ALWAYS)
            elif visibility is not ALWAYS:
                self._visibility.update(dict.fromkeys(range(start, start + count), visibility))

            materials = self._materials_of(site)
            if materials not in self._slots:
                self._slots[materials] = len(self._slot_materials)
                self._slot_materials += materials
            mesh = self.meshes.setdefault(shape.mesh, len(self.meshes))
            label = site.inherited.label
            class_row = self.classes.setdefault(label.name, len(self.classes)) if label else 0
            self._columns.append((mesh, site.node, self._slots[materials], class_row))
            self._starts.append(start + count)
            self.runs.append((site, copies, shape, materials))

    def _materials_of(self, site: Site) -> tuple[int, ...]:
        surfaces = [(site.inherited, site.path)]
        for subset in self._subsets(site.entry) if site.entry.children else ():
            path = f"{site.path}/{subset.name}"
            surfaces.append((site.inherited.below(subset, path), path))
        return tuple(
            self._materials.row(bound_material(inherited.bindings, path), inherited.color, path)
            for inherited, path in surfaces
        )

    def finish(self, units: Units) -> Instances:
        counts = np.diff(self._starts)
        meshes, nodes, first_slots, classes = np.array(self._columns, np.int32).reshape(-1, 4).T.repeat(counts, 1)
        matrices = units.to_world @ np.array([shape.matrix for _, _, shape, _ in self.runs]).reshape(-1, 4, 4)
        for run, (_, copies, _, _) in enumerate(self.runs):
            if copies is not None:
                nodes[self._starts[run] : self._starts[run + 1]] = copies.nodes
                matrices[run] = copies.offset @ matrices[run]
        return Instances(
            meshes,
            nodes,
            invertible(matrices).repeat(counts, 0),
            first_slots,
            np.array(self._slot_materials, np.int32),
            classes,
            _namer(self._starts, [(site.path, copies) for site, copies, _, _ in self.runs]),
            self._visibility,
        )


def _namer(starts: list[int], runs: list[tuple[str, Copies | None]]) -> Callable[[int], str]:
    def name_of(row: int) -> str:
        run = bisect_right(starts, row) - 1
        path, copies = runs[run]
        return path if copies is None else copies.name(row - starts[run], path)

    return name_of
