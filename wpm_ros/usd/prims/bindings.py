"""UsdShade's rules for which material is bound to a prim."""

from collections.abc import Sequence
from typing import NamedTuple

from pxr import Sdf, Usd, UsdShade

_PURPOSES = ("full", "")


class Binding(NamedTuple):
    purpose: str
    material: Sdf.Path
    beats_descendants: bool
    members: Usd.UsdCollectionMembershipQuery | None
    """None for a direct binding."""


Bindings = tuple[Binding, ...]


def read_bindings(prim: Usd.Prim, names: Sequence[str]) -> Bindings:
    """The bindings among a prim's `material:binding` properties, strongest first."""
    by_collection, direct = [], []
    for name in names:
        relationship = prim.GetRelationship(name)
        if not relationship:
            continue
        parts, targets = name.split(":")[2:], relationship.GetForwardedTargets()
        materials = [target for target in targets if target.IsPrimPath()]
        if not materials:
            continue
        is_strong = relationship.GetMetadata("bindMaterialAs") == UsdShade.Tokens.strongerThanDescendants
        if parts[:1] != ["collection"]:
            direct.append(Binding(":".join(parts), materials[0], is_strong, None))
        elif collection := UsdShade.MaterialBindingAPI.CollectionBinding(relationship).GetCollection():
            members = collection.ComputeMembershipQuery()
            by_collection.append(Binding(parts[1] if len(parts) > 2 else "", materials[0], is_strong, members))
    return tuple(binding for binding in (*by_collection, *direct) if binding.purpose in _PURPOSES)


def bound_material(levels: Sequence[Bindings], path: str) -> Sdf.Path | None:
    """`levels` has the bindings of the prim and then of each ancestor."""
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
