"""This module reports what a gprim authors that its author would expect to change a reading, and that does not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import UsdGeom

from wpm_ros.usd.geometry.faces import TOPOLOGY
from wpm_ros.usd.geometry.primitives import DIMENSIONS
from wpm_ros.usd.prims.materials import LABEL_PREFIXES
from wpm_ros.usd.prims.prim_tree import PrimEntry
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.values import value_of

_BASE_LABELS = frozenset(f"{prefix}base" for prefix in LABEL_PREFIXES)
_SKINNING = frozenset(["primvars:skel:jointIndices", "skel:blendShapeTargets"])
_SIZE_NAMES = frozenset(["depth", "diameter"]).union(*DIMENSIONS.values())
_ADVICE_BY_TYPE = {
    "Points": "place a small shape at each point with a PointInstancer",
    "Volume": "rays pass through them",
}


def report_untraced_type(entry: PrimEntry, path: str, report: Report) -> None:
    """Reports a gprim of a type that is not traced."""
    advice = _ADVICE_BY_TYPE.get(entry.type_name, "convert them to meshes")
    report.add("warning", path, f"{entry.type_name} prims are not traced; {advice}")


def report_ignored_attributes(entry: PrimEntry, path: str, is_skinned: bool, report: Report) -> None:
    """Reports the attributes and subsets of a traced gprim that have no effect."""
    authored = entry.properties
    if not _BASE_LABELS.isdisjoint(authored):
        report.add("warning", path, "non-visual labels have no effect here; put them on a bound Material")
    if not is_skinned and not _SKINNING.isdisjoint(authored):
        message = "it has joint weights or blend shapes, but is not skinned"
        report.add("warning", path, f"{message}: that needs a SkelRoot above it and a bound skeleton")
    if "primvars:displayOpacity" in authored and (_numbers(entry, "primvars:displayOpacity") < 1).any():
        report.add("note", path, "primvars:displayOpacity is ignored; only a non-visual label lets rays through")
    if "velocities" in authored and _numbers(entry, "velocities").any():
        report.add("note", path, "velocities is ignored; points move only from one time sample to the next")
    if entry.type_name in DIMENSIONS:
        _report_sizes(entry, path, report)
    _report_subsets(entry, path, report)


def _numbers(entry: PrimEntry, name: str) -> NDArray[np.floating[Any]]:
    """Returns an attribute's floating-point values at time zero, which are none if it holds anything else."""
    values = np.asarray(value_of(entry.prim, name))
    return values if values.dtype.kind == "f" else np.empty(0)


def _report_sizes(entry: PrimEntry, path: str, report: Report) -> None:
    """Reports a primitive that is sized by another type's attributes, or by its extent alone."""
    own = dict.fromkeys(DIMENSIONS[entry.type_name])
    advice = f"a {entry.type_name} is sized by {', '.join(own)} and its transform"
    for name in sorted(_SIZE_NAMES.intersection(entry.properties).difference(own)):
        report.add("warning", path, f"{name} has no effect; {advice}")
    if "extent" in entry.properties and entry.properties.isdisjoint(own):
        stated = _numbers(entry, "extent")
        actual = np.asarray(UsdGeom.Boundable.ComputeExtentFromPlugins(UsdGeom.Boundable(entry.prim), 0.0))
        if stated.shape == actual.shape == (2, 3) and not np.allclose(stated, actual, atol=1e-3):
            report.add("warning", path, f"extent does not change its size, which is the default; {advice}")


def _report_subsets(entry: PrimEntry, path: str, report: Report) -> None:
    for child in entry.children:
        if child.type_name != "GeomSubset" or not child.bindings:
            continue
        subset_path = f"{path}/{child.name}"
        if entry.type_name not in TOPOLOGY or value_of(child.prim, "elementType") != "face":
            report.add("warning", subset_path, "its material has no effect; only subsets of a mesh's faces count")
        elif child.prim.GetAttribute("indices").ValueMightBeTimeVarying():
            report.add("warning", subset_path, "indices is animated, but is read only once for each set of faces")
