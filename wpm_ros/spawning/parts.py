"""Making a small scene from shapes, with no USD, and changing its material or its label."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.core.suggest import suggest
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Hierarchy, Instances, Material, Mesh, Scene


class Piece(NamedTuple):
    """A piece is one mesh of an object, with its [4, 4] transform to the node that carries it."""

    mesh: Mesh
    node: int
    matrix: Floats
    material: Material


def assembled(name: str, hierarchy: Hierarchy, pieces: Sequence[Piece]) -> Scene:
    """Returns an unlabelled scene whose pieces all count as one instance."""
    meshes = list(dict.fromkeys(piece.mesh for piece in pieces))
    rows = np.arange(len(pieces), dtype=np.int32)
    instances = Instances(
        meshes=np.array([meshes.index(piece.mesh) for piece in pieces], np.int32),
        nodes=np.array([piece.node for piece in pieces], np.int32),
        matrices=np.array([piece.matrix for piece in pieces]),
        first_slots=rows,
        slot_materials=rows,
        classes=np.zeros_like(rows),
        name_of=lambda _: "",
        owners=np.zeros_like(rows),
    )
    return Scene(
        source=name,
        stage_axes=np.eye(3),
        meters_per_unit=1.0,
        hierarchy=hierarchy,
        meshes=tuple(meshes),
        instances=instances,
        materials=tuple(piece.material for piece in pieces),
        class_names=("",),
        prims={},
        products=(),
    )


def with_label(part: Scene, label: str) -> Scene:
    """Returns the part with one semantic class on all of it."""
    if not isinstance(label, str) or not label:
        raise ValueError(f"label should be the name of a class, not {label!r}")
    instances = replace(part.instances, classes=np.ones_like(part.instances.classes))
    return replace(part, instances=instances, class_names=("", label))


def with_material(part: Scene, labels: str) -> Scene:
    """Returns the part made of one material, such as `steel` or `steel paint retroreflective`. It keeps its colours."""
    material_id = _material_id(labels)
    return replace(
        part, materials=tuple(replace(each, material_id=material_id, settings={}) for each in part.materials)
    )


def _material_id(labels: str) -> int:
    words = re.findall(r"[^\s,+]+", labels) if isinstance(labels, str) else []
    bases = (*material_ids.BASES, *material_ids.BASE_ALIASES)
    if not words or words[0] not in bases:
        hint = (words and suggest(words[0], bases)) or f"; the bases are {', '.join(material_ids.BASES)}"
        raise ValueError(f"material should start with a base material, not {labels!r}{hint}")
    coatings = [word for word in words[1:] if word in material_ids.COATINGS]
    flags = [word for word in words[1:] if word not in coatings]
    if len(coatings) > 1 or not material_ids.FLAGS.keys() >= set(flags):
        raise ValueError(
            f"material: after its base, {labels!r} should have one of {', '.join(material_ids.COATINGS[1:])} at most, "
            f"and any of {', '.join(list(material_ids.FLAGS)[1:])}"
        )
    return material_ids.pack(words[0], coatings[0] if coatings else "none", flags)
