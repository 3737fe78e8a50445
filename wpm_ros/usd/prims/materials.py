"""This module reads what sensors see of a Material prim: its non-visual labels, constants and textures."""

import difflib
import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pxr import Sdf, Usd, UsdShade

from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material
from wpm_ros.usd.prims.textures import COLOR_INPUTS, OPACITY_INPUTS, color_source, cutout_source, driving_output
from wpm_ros.usd.stage.report import PrimError, Report
from wpm_ros.usd.stage.values import Color, mean_color, names_in, to_python

LABEL_PREFIXES = ("omni:simready:nonvisual:", "inputs:nonvisual:")
"""The prefixes of non-visual labels: the current spelling, which wins, and the older one."""

# UsdPreviewSurface, OmniPBR, and the MaterialX surfaces.
_ROUGHNESS_INPUTS = ("roughness", "reflection_roughness_constant", "specular_roughness")
_DISPLACEMENT_INPUTS = ("displacement",)


class MaterialTable:
    """The material table has one row for each pair of a bound material and a display colour that is in use."""

    def __init__(self, stage: Usd.Stage, report: Report) -> None:
        self.materials = [Material()]
        """Row 0 is for surfaces that have no material."""
        self._stage = stage
        self._report = report
        self._by_path: dict[Sdf.Path | None, Material] = {None: Material()}
        self._rows: dict[tuple[Sdf.Path | None, Color | None], int] = {(None, None): 0}

    def row(self, path: Sdf.Path | None, display_color: Color | None, surface_path: str) -> int:
        """Returns the row for the material at `path`, adding it if it is new. Problems name `surface_path`."""
        if (row := self._rows.get((path, display_color))) is not None:
            return row
        if path not in self._by_path:
            self._by_path[path] = self._read_material(path, surface_path)
        material = self._by_path[path]
        if display_color is not None and material.diffuse_color is not None:
            row = self.row(path, None, surface_path)  # The shader's colour wins.
        elif not material.path and path is not None:
            row = self.row(None, display_color, surface_path)  # The bound material does not exist.
        else:
            row = len(self.materials)
            self.materials.append(replace(material, display_color=display_color))
        self._rows[path, display_color] = row
        return row

    def _read_material(self, path: Sdf.Path, surface_path: str) -> Material:
        prim = self._stage.GetPrimAtPath(path)
        if not prim or not prim.IsActive():
            self._report.add("warning", surface_path, "its bound material does not exist, so it counts as unlabelled")
            return Material()
        shaders = _surface_shaders(prim)
        self._report_ignored_shading(prim, shaders)
        roughness = _constant(shaders, _ROUGHNESS_INPUTS)
        material = Material(
            str(path),
            self._material_id(prim),
            mean_color(_constant(shaders, COLOR_INPUTS)),
            float(roughness) if isinstance(roughness, int | float) and math.isfinite(roughness) else None,
            settings=_settings(prim),
        )
        return self._with_textures(material, shaders)

    def _with_textures(self, material: Material, shaders: list[UsdShade.Shader]) -> Material:
        try:
            color = color_source(shaders)
            if isinstance(color, str):
                material = replace(material, color_primvar=color)
            else:
                material = replace(material, color_texture=color)
        except PrimError as error:
            self._report.add("note", material.path, f"its colour's texture is ignored: {error}")
        try:
            return replace(material, cutout_texture=cutout_source(shaders))
        except PrimError as error:
            message = f"its opacity texture is ignored, so rays also hit what it cuts out: {error}"
            self._report.add("note", material.path, message)
            return material

    def _report_ignored_shading(self, prim: Usd.Prim, shaders: list[UsdShade.Shader]) -> None:
        """Reports the shader inputs that change a rendered surface's outline or depth, which rays do not follow."""
        path = prim.GetPath()
        opacity = _constant(shaders, OPACITY_INPUTS)
        is_labelled = any(names_in(prim.GetAttribute(f"{prefix}base")) for prefix in LABEL_PREFIXES)
        if isinstance(opacity, float) and opacity < 1 and not is_labelled:
            message = "its opacity is ignored, so it stops rays; for glass, give it a non-visual label"
            self._report.add("note", path, message)
        height = _constant(shaders, _DISPLACEMENT_INPUTS)
        if _is_textured(shaders, _DISPLACEMENT_INPUTS) or (isinstance(height, float) and height != 0):
            self._report.add("note", path, "its displacement is ignored, so rays hit the surface as it was modelled")

    def _material_id(self, prim: Usd.Prim) -> int:
        bases = self._labels(prim, "base", (*material_ids.BASES, *material_ids.BASE_ALIASES))
        coatings = self._labels(prim, "coating", material_ids.COATINGS)
        flags = self._labels(prim, "attributes", material_ids.FLAGS)
        return material_ids.pack(bases[0] if bases else "none", coatings[0] if coatings else "none", flags)

    def _labels(self, prim: Usd.Prim, field: str, known: Collection[str]) -> list[str]:
        """Returns the known labels that a material has in one field, and reports the unknown ones."""
        for prefix in LABEL_PREFIXES:
            labels = names_in(prim.GetAttribute(prefix + field))
            for label in labels:
                if label not in known:
                    close = difflib.get_close_matches(label.lower(), known, 1)
                    hint = f'did you mean "{close[0]}"?' if close else f"use one of {', '.join(known)}"
                    message = f'{prefix}{field}: "{label}" is unknown and counts as none; {hint}'
                    self._report.add("warning", prim.GetPath(), message)
            if labels:
                return [label for label in labels if label in known]
        return []


def _settings(prim: Usd.Prim) -> dict[str, Any]:
    """Returns the values of a material's `wpm:` attributes, by their names without that prefix."""
    settings = {}
    for attribute in prim.GetAuthoredAttributes():
        name = attribute.GetName()
        value = attribute.Get(0.0) if name.startswith("wpm:") else None
        if value is not None:
            settings[name.removeprefix("wpm:")] = to_python(value, attribute)
    return settings


def _surface_shaders(prim: Usd.Prim) -> list[UsdShade.Shader]:
    """Returns a material's surface shaders. Their inputs are plain attributes, so no MDL or MaterialX file is read."""
    material = UsdShade.Material(prim)
    if not material:
        return []
    sources = (material.ComputeSurfaceSource(context)[0] for context in ("", "mdl", "mtlx"))
    return [shader for shader in sources if shader]


def _is_textured(shaders: list[UsdShade.Shader], names: tuple[str, ...]) -> bool:
    """Tells whether another shader's output, such as a texture's, drives one of these inputs."""
    return driving_output(shaders, names) is not None


def _constant(shaders: list[UsdShade.Shader], names: tuple[str, ...]) -> Any:
    """Returns the value of the first of these inputs that is a constant and not a texture, or None."""
    for shader in shaders:
        for name in names:
            if shader_input := shader.GetInput(name):
                for source in shader_input.GetValueProducingAttributes():
                    if UsdShade.Input.IsInput(source):
                        return source.Get(0.0)
    return None
