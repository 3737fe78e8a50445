"""Finds assets whose units or up axis are not the stage's. USD converts neither across a reference."""

import numpy as np
from pxr import Sdf, Usd

from wpm_ros.core.errors import SceneError
from wpm_ros.usd.prims.inheritance import Expansion
from wpm_ros.usd.stage.report import Report
from wpm_ros.usd.stage.units import Units


def report_mixed_units(stage: Usd.Stage, prims: Expansion, units: Units, report: Report) -> None:
    """Warns of gprims from a layer in other units or axes, unless a transform above them makes up for it."""
    foreign = _foreign_layers(stage, units)
    if not foreign:
        return
    first_sites = {site.entry: site for site in reversed(prims.gprims)}
    for site in first_sites.values():
        layer = next((spec.layer for spec in site.entry.prim.GetPrimStack() if spec.typeName), None)
        if layer is None or layer not in foreign:
            continue
        theirs, linears = foreign[layer], prims.linears(site.node)
        name = layer.realPath or layer.identifier
        ratio = theirs.meters_per_unit / units.meters_per_unit
        # Any prim on the way down may be the one that converts it.
        scales = np.maximum(np.linalg.norm(linears, axis=1).max(1), 1e-30)
        mismatch = abs(np.log(ratio))
        is_converted = (np.abs(np.log(scales / ratio)) < mismatch / 2).any()
        if mismatch > 0.1 and not is_converted:
            size = f"{1 / ratio:g} times too big" if ratio < 1 else f"{ratio:g} times too small"
            message = f"{name} has metersPerUnit = {theirs.meters_per_unit:g}, which USD does not convert"
            report.add("warning", site.path, f"it may be {size}: {message}; scale the referencing prim by {ratio:g}")
        ups = linears[:, :, "XYZ".index(theirs.up_axis)]
        stands = ups[:, "XYZ".index(units.up_axis)] > 0.7 * np.linalg.norm(ups, axis=1)
        if theirs.up_axis != units.up_axis and not stands.any():
            message = f"{name} has {theirs.up_axis} up, which USD does not convert"
            turn = f"turn the referencing prim by {90 if units.up_axis == 'Z' else -90} degrees about X"
            report.add("warning", site.path, f"it may lie on its side: {message}; {turn}")


def _foreign_layers(stage: Usd.Stage, units: Units) -> dict[Sdf.Layer, Units]:
    """Returns the layers whose units are not the stage's, with their own."""
    foreign = {}
    for layer in stage.GetUsedLayers():
        try:
            theirs = units.overridden_by(layer)
        except SceneError:
            continue  # Only the stage's own units have to make sense.
        if not theirs.matches(units):
            foreign[layer] = theirs
    return foreign
