"""How an SDF visual looks: its colours, its PBR workflow, or the Ogre script that Gazebo Classic uses."""

import re
from dataclasses import replace
from pathlib import Path

from wpm_ros.importing.description import Material, Vector
from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.reading import Reading
from wpm_ros.importing.stock_colors import script_color

_MAX_SCRIPT_BYTES = 2**20


def read_color(element: Element, path: str) -> Vector | None:
    """Returns the red, green, blue and alpha at `path`."""
    values = element.numbers(path, ())
    if not values:
        return None
    if len(values) not in (3, 4) or not all(0 <= value <= 255 for value in values):
        raise element.bad_value(path, "three or four numbers from 0 to 1")
    red, green, blue, alpha = (value / 255 if value > 1 else value for value in (*values, 1.0)[:4])  # As Gazebo does.
    return red, green, blue, alpha


def read_material(visual: Element, reading: Reading, collision_retro: float | None) -> Material | None:
    """Returns a visual's material, or None if it says nothing of one."""
    material = Material()
    if (script := visual.find("material/script")) and script.text("name", "__default__") != "__default__":
        material = _from_script(script, reading)
    if color := read_color(visual, "material/diffuse") or (
        not material.color and read_color(visual, "material/ambient")
    ):
        material = replace(material, color=color[:3], opacity=color[3])
    if (emissive := read_color(visual, "material/emissive")) and any(emissive[:3]):
        material = replace(material, emissive=emissive[:3])
    if metal := visual.find("material/pbr/metal"):
        material = replace(material, metalness=metal.number("metalness", 0.5), roughness=metal.number("roughness", 0.5))
    for path in (
        "material/pbr/metal/albedo_map",
        "material/pbr/specular/albedo_map",
        "geometry/heightmap/texture/diffuse",
    ):
        if visual.text(path):
            material = replace(material, texture=reading.find(visual, path, "warning"))
    transparency = min(max(visual.number("transparency", 0.0), 0.0), 1.0)
    retro = visual.number("laser_retro", 0.0) or collision_retro
    material = replace(material, opacity=material.opacity * (1 - transparency), laser_retro=retro)
    return None if material == Material() else material


def _from_script(script: Element, reading: Reading) -> Material:
    """Returns the first diffuse colour and the first texture of an Ogre material."""
    name = script.text("name")
    if name.startswith("Gazebo/"):
        return Material(name, script_color(name))
    found = [reading.find(uri, "", "warning") for uri in script.find_all("uri") if uri.content]
    places = [place for place in found if place]
    body = _script_body(name, places)
    if body is None:
        reading.report("warning", script, f"cannot find the material {name} in its scripts")
        return Material(name)
    material = Material(name)
    if diffuse := re.search(r"^\s*diffuse((?:[ \t]+\d*\.?\d+){3})", body, re.MULTILINE):
        material = replace(material, color=tuple(min(float(word), 1.0) for word in diffuse[1].split()))
    if texture := re.search(r"^\s*texture[ \t]+(\S+)", body, re.MULTILINE):
        folders = [place if place.is_dir() else place.parent for place in places]
        files = [folder / beside / texture[1] for beside in ("", "../textures") for folder in folders]
        material = replace(material, texture=next((file.resolve() for file in files if file.is_file()), None))
        if material.texture is None:
            reading.report("warning", script, f"cannot find {texture[1]}. Searched {', '.join(map(str, files))}")
    return material


def _script_body(name: str, places: list[Path]) -> str | None:
    for place in places:
        for file in sorted(place.glob("*.material")) if place.is_dir() else [place]:
            if file.is_file() and file.stat().st_size <= _MAX_SCRIPT_BYTES:
                for body in re.split(r"(?m)^[ \t]*material[ \t]+", file.read_text("utf-8-sig", "replace"))[1:]:
                    if re.match(rf"{re.escape(name)}[\s:{{]", body):
                        return body
    return None
