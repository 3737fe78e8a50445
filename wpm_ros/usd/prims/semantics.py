"""Reads semantic classes, from UsdSemantics and from the Semantics API of older Isaac Sim releases."""

from collections.abc import Sequence
from typing import NamedTuple

from pxr import Usd

from wpm_ros.usd.stage.values import names_in

PREFIXES = ("semantics:labels:", "semantic:")


class Label(NamedTuple):
    """A label is a prim's semantic name in one taxonomy."""

    name: str
    is_class: bool
    """Whether it is in the taxonomy `class`, which beats any other however near that is."""


def read_label(prim: Usd.Prim, names: Sequence[str]) -> Label | None:
    """Reads the strongest label among the prim's properties `names`, if there is one."""
    labels = []
    # The current spelling comes first, so that it wins a tie.
    for name in sorted(names, reverse=True, key=lambda name: name.startswith("semantics:")):
        if name.startswith("semantics:"):
            taxonomy = name.removeprefix("semantics:labels:")
        elif name.endswith(":params:semanticData"):
            kind = prim.GetAttribute(name.removesuffix("Data") + "Type")
            taxonomy = kind.Get(0.0) if kind else ""
        else:
            continue
        if words := names_in(prim.GetAttribute(name)):
            labels.append(Label(",".join(words), taxonomy == "class"))
    return max(labels, key=lambda label: label.is_class, default=None)
