"""Writes lights as UsdLux."""

import math

from wpm_ros.importing.description import Light
from wpm_ros.importing.writer.physics import turn_between
from wpm_ros.importing.writer.tree import Tree, place
from wpm_ros.usd.authoring.new_layer import Prim

_FITTING_M = 1.0
"""Worlds put their lights inside closed models of lamps, so nothing this near to one may cast a shadow."""


def write_light(tree: Tree, parent: Prim, light: Light) -> None:
    """Adds a light, turned so that it shines along its -Z as USD's lights do."""
    prim = tree.add(parent, light.name, "DistantLight" if light.kind == "directional" else "SphereLight")
    place(prim, light.pose @ turn_between((0.0, 0.0, -1.0), light.direction))
    prim.set("inputs:color", "color3f", light.color)
    prim.set("inputs:intensity", "float", light.intensity)
    prim.set("inputs:normalize", "bool", True)
    if light.kind != "directional":
        prim.set("treatAsPoint", "bool", True)
        prim.set("inputs:radius", "float", _FITTING_M)
    if light.kind == "spot":
        prim.schemas.append("ShapingAPI")
        inner, outer = light.cone_rad
        if outer > 0:
            prim.set("inputs:shaping:cone:angle", "float", math.degrees(outer / 2))
            prim.set("inputs:shaping:cone:softness", "float", max(1 - inner / outer, 0.0))
    if not light.casts_shadows:
        prim.schemas.append("ShadowAPI")
        prim.set("inputs:shadow:enable", "bool", False)
