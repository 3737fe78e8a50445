"""This module builds the table of instances: every placed shape, with its materials, class and visibility."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.data import Instances, Mesh, Visibility
from wpm_ros.usd.geometry.faces import material_subsets
from wpm_ros.usd.geometry.gprims import GprimReader
from wpm_ros.usd.geometry.painting import Painter
from wpm_ros.usd.geometry.shape import Shape
from wpm_ros.usd.prims.bindings import bound_material
from wpm_ros.usd.prims.inheritance import Site
from wpm_ros.usd.prims.materials import MaterialTable
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.time_codes import ALWAYS, NEVER, both_visible
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.transforms.hierarchy import Copies, invertible


class Run(NamedTuple):
    """A run is a series of rows that differ only in their node: one row for a prim, or many for a prototype."""

    site: Site
    copies: Copies | None
    """Where point instancers put the prim; None for a prim that stands by itself."""
    shape: Shape
    materials: tuple[int, ...]
    """The material table's row for each of the shape's slots."""


class InstanceTable:
    """The instance table gathers placed gprims, and the meshes and classes that they use, into `Instances`."""

    def __init__(self, gprims: GprimReader, materials: MaterialTable, report: Report) -> None:
        self._gprims = gprims
        self._materials = materials
        self._painter = Painter(report)
        self._subsets = cache(material_subsets)
        self._both_visible = cache(both_visible)
        self.meshes: dict[Mesh, int] = {}
        self.classes = {"": 0}
        self.runs: list[Run] = []
        self._starts = [0]
        """The first row of each run, and then the number of rows."""
        self._slots: dict[tuple[int, ...], int] = {}
        self._slot_materials: list[int] = []
        self._columns: list[tuple[int, int, int, int]] = []
        self._visibility: dict[int, Visibility] = {}

    def add(self, site: Site, copies: Copies | None = None) -> None:
        """Adds the rows of a gprim, or those of all its `copies` where point instancers place it."""
        for shape in self._gprims.shapes(site):
            visibility = self._both_visible(site.inherited.visibility, shape.visibility)
            if visibility is NEVER or (copies is not None and not len(copies.nodes)):
                continue
            rows = self._materials_of(site)
            painted = self._painter.painted(shape, site.entry, [self._materials.materials[row] for row in rows])
            run = Run(site, copies, painted, rows)
            self.runs.append(run)
            self._add_rows(run, visibility)
            for part in shape.parts:
                self.meshes.setdefault(part.mesh, len(self.meshes))

    def _add_rows(self, run: Run, visibility: Visibility) -> None:
        site, copies, shape, materials = run
        start = self._starts[-1]
        count = 1 if copies is None else len(copies.nodes)
        limits.INSTANCES.check(start + count, site.path)
        if copies is not None and copies.visibility is not None:
            combined = (self._both_visible(visibility, each) for each in copies.visibility)
            self._visibility.update((row, each) for row, each in enumerate(combined, start) if each is not ALWAYS)
        elif visibility is not ALWAYS:
            self._visibility.update(dict.fromkeys(range(start, start + count), visibility))

        if materials not in self._slots:
            self._slots[materials] = len(self._slot_materials)
            self._slot_materials += materials
        mesh = self.meshes.setdefault(shape.mesh, len(self.meshes))
        label = site.inherited.label
        class_row = self.classes.setdefault(label.name, len(self.classes)) if label else 0
        self._columns.append((mesh, site.node, self._slots[materials], class_row))
        self._starts.append(start + count)

    def _add_parts(self) -> tuple[list[Run], NDArray[np.int32] | None]:
        """Adds the rows of shapes' further parts, last so that they shift no id. Returns their runs, and all owners."""
        runs = []
        owners = [np.arange(self._starts[-1], dtype=np.int32)]
        for index, run in enumerate(self.runs):
            for part in run.shape.parts:
                runs.append(run._replace(shape=part))
                self._add_rows(runs[-1], run.site.inherited.visibility)
                owners.append(owners[0][self._starts[index] : self._starts[index + 1]])
        return runs, np.concatenate(owners) if runs else None

    def _materials_of(self, site: Site) -> tuple[int, ...]:
        """Returns the material table's row for the gprim itself, and then for each of its subsets."""
        surfaces = [(site.inherited, site.path)]
        for subset in self._subsets(site.entry) if site.entry.children else ():
            path = f"{site.path}/{subset.name}"
            surfaces.append((site.inherited.below(subset, path), path))
        return tuple(
            self._materials.row(bound_material(inherited.bindings, path), inherited.color, path)
            for inherited, path in surfaces
        )

    def finish(self, units: Units) -> Instances:
        """Returns all the rows as arrays, in metres with Z up. Call it once, after the last `add`."""
        part_runs, owners = self._add_parts()
        runs = self.runs + part_runs
        counts = np.diff(self._starts)
        columns = np.array(self._columns, np.int32).reshape(-1, 4).T
        meshes, nodes, first_slots, classes = columns.repeat(counts, 1)
        matrices = units.to_world @ np.array([run.shape.matrix for run in runs]).reshape(-1, 4, 4)
        for index, run in enumerate(runs):
            if run.copies is not None:
                nodes[self._starts[index] : self._starts[index + 1]] = run.copies.nodes
                matrices[index] = run.copies.offset @ matrices[index]
        return Instances(
            meshes,
            nodes,
            invertible(matrices).repeat(counts, 0),
            first_slots,
            np.array(self._slot_materials, np.int32),
            classes,
            _name_lookup(self._starts, [(run.site.path, run.copies) for run in runs]),
            self._visibility,
            owners=owners,
        )


def _name_lookup(starts: list[int], runs: list[tuple[str, Copies | None]]) -> Callable[[int], str]:
    """Returns a function that names a row. Names are made on demand, since there may be millions."""

    def name_of(row: int) -> str:
        run = bisect_right(starts, row) - 1
        path, copies = runs[run]
        return path if copies is None else copies.name(row - starts[run], path)

    return name_of
