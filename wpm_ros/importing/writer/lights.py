"""Writes lights as UsdLux."""

from wpm_ros.importing.description import Light
from wpm_ros.importing.writer.physics import turn_between
from wpm_ros.importing.writer.tree import Tree, place
from wpm_ros.usd.authoring.new_layer import Prim


def write_light(tree: Tree, parent: Prim, light: Light) -> None:
    """Adds a light, turned so that it shines along its -Z as USD's lights do."""
    prim = tree.add(parent, light.name, "DistantLight" if light.kind == "directional" else "SphereLight")
    place(prim, light.pose @ turn_between((0.0, 0.0, -1.0), light.direction))
    prim.set("inputs:color", "color3f", light.color)
    prim.set("inputs:intensity", "float", light.intensity)
    prim.set("inputs:normalize", "bool", True)
    if light.kind != "directional":
        prim.set("treatAsPoint", "bool", True)
    if light.kind == "spot":
        prim.schemas.append("ShapingAPI")
