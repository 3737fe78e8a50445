"""Collects the prims of one layer, and gives each a valid name of its own."""

import re
import unicodedata
from collections import Counter

import numpy as np

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Vector
from wpm_ros.usd.authoring.new_layer import Prim

_TRANSFORM = "xformOp:transform"
_UNSCALED = (1.0, 1.0, 1.0)


def prim_name(name: str) -> str:
    """Returns a name in ASCII letters, digits and underscores. A letter of another alphabet becomes its code."""
    letters = [letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter)]
    spelt = "".join(
        f"u{ord(letter):04x}" if letter.isalnum() and not letter.isascii() else letter for letter in letters
    )
    return re.sub(r"^(?=\d|$)|\W", "_", spelt, flags=re.ASCII)


class Tree:
    """A tree holds prims in the order in which they were added. All lie below one root."""

    def __init__(self, name: str) -> None:
        self.prims: list[Prim] = []
        self._paths: set[str] = set()
        self._clashes: Counter[str] = Counter()
        self._scopes: dict[tuple[str, str], Prim] = {}
        self.root = self.add(Prim(""), name, "Xform")

    def add(self, parent: Prim, name: str, type_name: str) -> Prim:
        """Adds a prim. It gets a number if its name is taken, and shows its true name as its display name."""
        stem = path = f"{parent.path}/{prim_name(name)}"
        while path in self._paths:
            self._clashes[stem] += 1
            path = f"{stem}_{self._clashes[stem] + 1}"
        self._paths.add(path)
        prim = Prim(path, type_name, display_name="" if path == f"{parent.path}/{name}" else name)
        self.prims.append(prim)
        return prim

    def scope(self, parent: Prim, name: str) -> Prim:
        """Returns the Scope of this name below `parent`, adding it the first time."""
        if (parent.path, name) not in self._scopes:
            self._scopes[parent.path, name] = self.add(parent, name, "Scope")
        return self._scopes[parent.path, name]

    def add_prototype(self, name: str) -> Prim:
        """Adds an Xform that is only seen through its instances."""
        prototypes = self.scope(self.root, "Prototypes")
        prototypes.is_class = True
        return self.add(prototypes, name, "Xform")


def place(prim: Prim, pose: Pose, scale: Vector = _UNSCALED) -> None:
    """Sets a prim's transform to its parent."""
    if pose != Pose() or scale != _UNSCALED:
        prim.set(_TRANSFORM, "matrix4d", pose.matrix() @ np.diag([*scale, 1.0]))
        prim.set("xformOpOrder", "token[]", [_TRANSFORM], uniform=True)


def label(prim: Prim, semantic_class: str) -> None:
    """Gives a prim, and all below it, a semantic class. An empty one changes nothing."""
    if semantic_class:
        prim.schemas.append("SemanticsLabelsAPI:class")
        prim.set("semantics:labels:class", "token[]", [semantic_class])
