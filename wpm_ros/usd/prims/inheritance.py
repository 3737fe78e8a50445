"""Expands the instances of a prim tree, handing down what prims inherit."""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Visibility
from wpm_ros.usd.prims.bindings import Bindings, read_bindings
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.prims.semantics import Label
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.time_codes import ALWAYS, NEVER, both_visible
from wpm_ros.usd.stage.values import Color


class Inherited(NamedTuple):
    """This is what holds for a prim once its ancestors have had their say."""

    visibility: Visibility = ALWAYS
    purpose: str = "default"
    bindings: tuple[Bindings, ...] = ()
    """The material bindings of the prim and its ancestors, nearest first."""
    label: Label | None = None
    color: Color | None = None
    skel_root: str = ""
    in_instancer: bool = False

    def below(self, entry: PrimEntry, path: str) -> "Inherited":
        """Returns what holds for a child, which is `entry` at `path`."""
        bindings, label = entry.bindings, entry.label
        if entry.collection_bindings:
            bindings = read_bindings(entry.prim.GetStage().GetPrimAtPath(path), entry.collection_bindings)
        is_skel_root = entry.type_name == "SkelRoot"
        if entry.visibility is ALWAYS and not (bindings or label or entry.purpose or entry.color or is_skel_root):
            return self
        if label is None or (self.label and self.label.is_class and not label.is_class):
            label = self.label
        return Inherited(
            both_visible(self.visibility, entry.visibility),
            entry.purpose or self.purpose,
            (bindings, *self.bindings) if bindings else self.bindings,
            label,
            entry.color or self.color,
            path if is_skel_root else self.skel_root,
            self.in_instancer,
        )


class Site(NamedTuple):
    """A site is a prim at one place in the expanded tree. Instances have sites of their own, but share an entry."""

    entry: PrimEntry
    path: str
    node: int
    """Its row in the expansion."""
    inherited: Inherited


@dataclass
class Expansion:
    """An expansion lists prims in stage order, with instances written out, and picks those that need more reading."""

    entries: list[PrimEntry] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    """The row of each prim's parent, which is -1 at the top and where the transform stack is reset."""
    gprims: list[Site] = field(default_factory=list)
    instancers: list[Site] = field(default_factory=list)
    with_settings: list[Site] = field(default_factory=list)
    """The prims that belong in `Scene.prims`."""
    products: list[Site] = field(default_factory=list)
    joints: list[Site] = field(default_factory=list)
    proxies: list[Site] = field(default_factory=list)
    """The gprims and instancers that are left out because their purpose is `proxy`."""

    def linears(self, node: int) -> Floats:
        """Returns the [depth, 3, 3] linear maps to the top, at time zero.

        The identity comes first, then the map of each ancestor from the top down, and the node's own is last.
        """
        chain = []
        while node >= 0:
            chain.append(self.entries[node].matrix[:3, :3])
            node = self.parents[node]
        return np.array(list(accumulate(reversed(chain), np.matmul, initial=np.eye(3))))


def expand(tops: list[tuple[PrimEntry, str]], inherited: Inherited, report: Report) -> Expansion:
    """Lists every prim at or below `tops`, which are entries with their paths, starting from `inherited`."""
    found = Expansion()
    stack = [(entry, path, -1, inherited) for entry, path in reversed(tops)]
    while stack:
        entry, path, parent, inherited = stack.pop()
        index = len(found.entries)
        found.entries.append(entry)
        found.paths.append(path)
        found.parents.append(-1 if entry.resets_transform else parent)
        inherited = inherited.below(entry, path)
        is_instancer = entry.type_name == "PointInstancer"
        if (entry.is_gprim or is_instancer) and inherited.visibility is not NEVER and not inherited.in_instancer:
            if inherited.purpose in ("proxy", "guide"):
                if inherited.purpose == "proxy" or "PhysicsCollisionAPI" not in entry.schemas:
                    report.add("note", path, f"not traced, since its purpose is {inherited.purpose}")
                if inherited.purpose == "proxy":
                    found.proxies.append(Site(entry, path, index, inherited))
            else:
                (found.instancers if is_instancer else found.gprims).append(Site(entry, path, index, inherited))
        if entry.has_settings:
            found.with_settings.append(Site(entry, path, index, inherited))
        if entry.type_name == "RenderProduct":
            found.products.append(Site(entry, path, index, inherited))
        if entry.is_joint and not inherited.in_instancer:
            found.joints.append(Site(entry, path, index, inherited))
        if is_instancer:
            inherited = inherited._replace(in_instancer=True)
        stack += [(child, f"{path}/{child.name}", index, inherited) for child in reversed(entry.children)]
    return found
