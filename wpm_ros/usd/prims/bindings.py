"""This module finds the material that is bound to a prim, by UsdShade's rules.

USD's own `ComputeBoundMaterials` gives the same materials, and a test compares the two. It is not used because:
- It works through every instance, where this module reads a prototype's bindings once. For 1,000 instances of 50
  bound meshes it took 0.88 s of process CPU time against 0.025 s, which would double that scene's load (USD 26.11).
- It gives no material for a binding whose target is missing, just as for an unbound prim. Users need to hear of those.
- It prints a warning for each prim that has a binding without `MaterialBindingAPI`, as older exports have.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pxr import Sdf, Usd, UsdShade

_PURPOSES = ("full", "")
"""The binding purposes that count, strongest first. The empty one stands for all purposes."""


class Binding(NamedTuple):
    """A binding is one `material:binding` relationship of a prim."""

    purpose: str
    material: Sdf.Path
    beats_descendants: bool
    members: Usd.UsdCollectionMembershipQuery | None
    """The prims that a collection binding covers; None for a direct binding."""


Bindings = tuple[Binding, ...]


def read_bindings(prim: Usd.Prim, names: Sequence[str]) -> Bindings:
    """Reads the bindings among the properties `names` of a prim, and returns them strongest first."""
    by_collection = []
    direct = []
    for name in names:
        relationship = prim.GetRelationship(name)
        if not relationship:
            continue
        # The name is material:binding[:purpose], or material:binding:collection[:purpose]:name.
        parts = name.split(":")[2:]
        materials = [target for target in relationship.GetForwardedTargets() if target.IsPrimPath()]
        if not materials:
            continue
        is_strong = relationship.GetMetadata("bindMaterialAs") == UsdShade.Tokens.strongerThanDescendants
        if parts[:1] != ["collection"]:
            direct.append(Binding(":".join(parts), materials[0], is_strong, None))
        elif collection := UsdShade.MaterialBindingAPI.CollectionBinding(relationship).GetCollection():
            members = collection.ComputeMembershipQuery()
            purpose = parts[1] if len(parts) > 2 else ""
            by_collection.append(Binding(purpose, materials[0], is_strong, members))
    return tuple(binding for binding in (*by_collection, *direct) if binding.purpose in _PURPOSES)


def bound_material(levels: Sequence[Bindings], path: str) -> Sdf.Path | None:
    """Returns the path of the material that is bound to the prim at `path`, or None.

    `levels` has the bindings of the prim itself, and then those of each ancestor.
    """
    for purpose in _PURPOSES:
        winner = None
        for level in levels:
            for binding in level:
                can_win = binding.purpose == purpose and (winner is None or binding.beats_descendants)
                if can_win and (binding.members is None or binding.members.IsPathIncluded(path)):
                    winner = binding.material
                    break
        if winner is not None:
            return winner
    return None
