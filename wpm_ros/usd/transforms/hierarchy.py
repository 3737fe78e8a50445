"""Builds the hierarchy of nodes, and says on which of them each gprim rides."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Hierarchy
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.usd.prims.inheritance import Expansion, Inherited, Site, expand
from wpm_ros.usd.prims.prim_tree import PrimEntry, PrimTree
from wpm_ros.usd.stage import limits
from wpm_ros.usd.stage.report import BAD_DATA, Report, reason
from wpm_ros.usd.stage.time_codes import ALWAYS, NEVER, TimeCodes, both_visible
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import Integers
from wpm_ros.usd.transforms.animation import bake
from wpm_ros.usd.transforms.instancers import InstancerRows

_THINNEST = 1e-6


@dataclass(frozen=True)
class Copies:
    """These are the places where point instancers put one prim, with a row for each copy."""

    nodes: Integers
    offset: Floats
    """The [4, 4] transform from the prim's node to each of `nodes`."""
    visibility: NDArray[np.object_] | None = None
    lineage: tuple[tuple[str, Integers], ...] = ()
    """Each enclosing instancer, outermost first, with the number of each copy's instance in it."""

    def take(self, rows: Integers) -> "Copies":
        """Returns the copies in `rows`."""
        visibility = None if self.visibility is None else self.visibility[rows]
        lineage = tuple((path, numbers[rows]) for path, numbers in self.lineage)
        return Copies(self.nodes[rows], self.offset, visibility, lineage)

    def name(self, copy: int, path: str) -> str:
        """Returns the name of one copy of the prim at `path`, such as /Forest[12]/Prototypes/Oak/Trunk."""
        name, outer = "", ""
        for instancer, numbers in self.lineage:
            name += f"{_relative(instancer, outer)}[{numbers[copy]}]"
            outer = instancer
        return name + _relative(path, outer)


def _relative(path: str, ancestor: str) -> str:
    return path.removeprefix(ancestor) if path.startswith(f"{ancestor}/") else path


def invertible(matrices: Floats) -> Floats:
    """Gives flattened [count, 4, 4] transforms a trace of thickness, in place: a box of no height is still a sheet."""
    x, y, z = (matrices[:, :3, axis] for axis in range(3))
    volumes = np.abs(np.einsum("ni,ni->n", np.cross(x, y), z))
    sizes = np.sqrt(np.einsum("nij,nij->n", matrices[:, :3, :3], matrices[:, :3, :3]))
    flat = np.flatnonzero(volumes <= 1e-15 * sizes**3)
    if len(flat):
        left, scales, right = np.linalg.svd(matrices[flat, :3, :3])
        floor = np.where(scales[:, :1] > 0, _THINNEST * np.minimum(scales[:, :1], 1), 1e-9)
        matrices[flat, :3, :3] = left * np.maximum(scales, floor)[:, None] @ right
    return matrices


class HierarchyBuilder:
    """This builder makes a node for each prim and point instance, and bakes the animation of those that move."""

    def __init__(self, prim_tree: PrimTree, time_codes: TimeCodes, units: Units, report: Report) -> None:
        self._prim_tree = prim_tree
        self._time_codes = time_codes
        self._units = units
        self._report = report
        self._keys = limits.Budget(limits.KEYS)
        self._parents: list[Integers] = []
        self._matrices: list[Floats] = []
        self._count = 0
        self._animations: dict[int, Trajectory] = {}
        self._baked: dict[tuple[PrimEntry, int], Trajectory | None] = {}
        self._instancer_rows: dict[PrimEntry, InstancerRows | None] = {}
        self._instance_counts: dict[PrimEntry, int] = {}

    def build(self, stage: Expansion) -> tuple[Hierarchy, list[tuple[Site, Copies]]]:
        """Returns the hierarchy, with the stage's prims first, and the gprims that point instancers place."""
        budget = limits.Budget(limits.INSTANCES)
        budget.spend(len(stage.gprims), "/")
        for site in stage.instancers:
            budget.spend(self._instance_count(site, ()), site.path)

        self._add_nodes(np.array(stage.parents, np.int32), self._local_matrices(stage))
        for node, entry in enumerate(stage.entries):
            if entry.is_animated and (trajectory := self._trajectory(stage, node)):
                self._animations[node] = trajectory
        placed: list[tuple[Site, Copies]] = []
        for site in stage.instancers:
            placed += self._scatter(site, Copies(np.array([site.node]), np.eye(4)))
        nodes = {path: node for node, path in enumerate(stage.paths)}
        parents = np.concatenate(self._parents).astype(np.int32)
        matrices = np.concatenate(self._matrices)
        self._matrices.clear()
        self._instancer_rows.clear()
        return Hierarchy(nodes, parents, invertible(matrices), self._animations), placed

    def _local_matrices(self, expansion: Expansion) -> Floats:
        return self._units.conjugate(np.array([entry.matrix for entry in expansion.entries]).reshape(-1, 4, 4))

    def _add_nodes(self, parents: Integers, matrices: Floats) -> Integers:
        self._parents.append(parents)
        self._matrices.append(matrices)
        self._count += len(parents)
        return np.arange(self._count - len(parents), self._count, dtype=np.int32)

    def _trajectory(self, expansion: Expansion, node: int) -> Trajectory | None:
        entry = expansion.entries[node]
        scale = np.linalg.norm(expansion.linears(node)[-2], axis=0).max() or 1.0
        doublings = int(np.clip(np.ceil(np.log2(scale) - 1e-3), -20, 20))  # Instances of like size share their keys.
        if (entry, doublings) not in self._baked:
            try:
                trajectory = bake(entry.prim, self._time_codes, self._units, 2.0**doublings, self._keys, self._report)
            except BAD_DATA as error:
                self._report.add("error", entry.path, f"it stays where it is at time zero: {reason(error)}")
                trajectory = None
            self._baked[entry, doublings] = trajectory
        return self._baked[entry, doublings]

    def _instance_count(self, site: Site, enclosing: tuple[PrimEntry, ...]) -> int:
        """Counts the instances that one copy of an instancer makes. A prototype without geometry takes a node too."""
        entry = site.entry
        if entry in enclosing or len(enclosing) >= limits.INSTANCER_DEPTH:
            self._refuse(entry, f"it is among its own prototypes, or nested more than {limits.INSTANCER_DEPTH} deep")
            return 0
        if entry not in self._instance_counts:
            count = 0
            if points := self._rows_of(entry):
                for rows, prototype in self._prototypes(site, points):
                    nested = sum(self._instance_count(inner, (*enclosing, entry)) for inner in prototype.instancers)
                    moving = sum(each.is_animated for each in prototype.entries)
                    count += len(rows) * max(len(prototype.gprims) + nested, moving, 1)
                    limits.INSTANCES.check(count, site.path)
            self._instance_counts[entry] = count
        return self._instance_counts[entry]

    def _rows_of(self, entry: PrimEntry) -> InstancerRows | None:
        if entry not in self._instancer_rows:
            try:
                self._instancer_rows[entry] = InstancerRows(entry.prim, self._time_codes, self._units, self._keys)
            except BAD_DATA as error:
                self._refuse(entry, reason(error))
        return self._instancer_rows[entry]

    def _refuse(self, entry: PrimEntry, why: str) -> None:
        self._report.add("error", entry.path, f"the PointInstancer is not traced: {why}")
        self._instancer_rows[entry] = None

    def _prototypes(self, site: Site, points: InstancerRows) -> Iterator[tuple[Integers, Expansion]]:
        """Yields each prototype that is in use, with the rows that use it."""
        stage, instancer = site.entry.prim.GetStage(), Sdf.Path(site.entry.path)
        order = points.prototypes.argsort(kind="stable")
        uses = np.bincount(points.prototypes, minlength=len(points.prototype_paths))
        groups = np.split(order, uses.cumsum())
        for path, rows in zip(points.prototype_paths, groups, strict=False):
            prim = stage.GetPrimAtPath(path)
            if not len(rows) or (prim and not prim.IsActive()):
                continue
            if not prim:
                self._report.add("error", site.path, f"its prototype {path} does not exist")
                continue
            # Prims above a prototype hand down materials and labels, but neither hide nor move it.
            inherited: Inherited = site.inherited
            for above in path.GetPrefixes()[:-1]:
                if not instancer.HasPrefix(above):
                    entry = self._prim_tree.entry(stage.GetPrimAtPath(above), str(above))
                    inherited = inherited.below(entry, str(above))
            inherited = inherited._replace(visibility=site.inherited.visibility, purpose=site.inherited.purpose)
            top = self._prim_tree.subtree(prim), str(path.ReplacePrefix(instancer, site.path))
            yield rows, expand([top], inherited, self._report)

    def _scatter(self, site: Site, carriers: Copies) -> Iterator[tuple[Site, Copies]]:
        """Yields the gprims that an instancer places, when it rides on each of `carriers`."""
        points = self._rows_of(site.entry)
        if points is None or not len(points.prototypes):
            return
        try:
            matrices, trajectories = points.motion
        except BAD_DATA as error:
            self._refuse(site.entry, reason(error))
            return
        if not np.array_equal(carriers.offset, np.eye(4)):
            carriers = self._on_new_nodes(carriers, carriers.offset)
        for rows, prototype in self._prototypes(site, points):
            copies = carriers.take(np.arange(len(carriers.nodes)).repeat(len(rows)))
            rows = np.tile(rows, len(carriers.nodes))
            nodes = self._add_nodes(copies.nodes, matrices[rows])
            if trajectories:
                pairs = zip(nodes.tolist(), rows.tolist(), strict=True)
                self._animations.update((node, trajectories[row]) for node, row in pairs if row in trajectories)
            visibility = copies.visibility
            if points.visibility is not None:
                outer = np.full(len(rows), ALWAYS) if visibility is None else visibility
                visibility = np.array(list(map(cache(both_visible), outer, points.visibility[rows])), object)
            copies = Copies(nodes, np.eye(4), visibility, (*copies.lineage, (site.path, points.numbers[rows])))
            if visibility is not None:
                copies = copies.take(np.flatnonzero(visibility != np.array(NEVER)))
            yield from self._place_prototype(prototype, copies)

    def _place_prototype(self, prototype: Expansion, instances: Copies) -> Iterator[tuple[Site, Copies]]:
        """Yields a prototype's gprims with their copies.

        Only prims that move get a node for each copy. The others are a fixed offset from one.
        """
        places: list[Copies] = []
        for node, (parent, matrix) in enumerate(zip(prototype.parents, self._local_matrices(prototype), strict=True)):
            above = places[parent] if parent >= 0 else instances
            if prototype.entries[node].is_animated and (trajectory := self._trajectory(prototype, node)):
                if not np.array_equal(above.offset, np.eye(4)):
                    above = self._on_new_nodes(above, above.offset)
                places.append(self._on_new_nodes(above, matrix))
                self._animations.update(dict.fromkeys(places[-1].nodes.tolist(), trajectory))
            else:
                places.append(replace(above, offset=above.offset @ matrix))
        for site in prototype.gprims:
            yield site, places[site.node]
        for site in prototype.instancers:
            yield from self._scatter(site, places[site.node])

    def _on_new_nodes(self, copies: Copies, matrix: Floats) -> Copies:
        nodes = self._add_nodes(copies.nodes, np.broadcast_to(matrix, (len(copies.nodes), 4, 4)))
        return replace(copies, nodes=nodes, offset=np.eye(4))
