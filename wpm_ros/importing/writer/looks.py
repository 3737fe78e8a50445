"""Writes materials as UsdPreviewSurface, with the attributes that lidars and thermal cameras read."""

from dataclasses import fields, replace

from wpm_ros.core.constants import ZERO_CELSIUS_K
from wpm_ros.importing.description import Material
from wpm_ros.importing.writer.tree import Tree
from wpm_ros.usd.authoring.new_layer import Prim

_UNLABELLED_ALBEDO = 0.15
_BRIGHTEST_RETRO = 2000.0
"""The highest `laser_retro` that Gazebo's lidars report."""


def overlaid(own: Material, stated: Material | None) -> Material:
    """Returns a mesh file's own material with what a visual states laid over it."""
    if stated is None:
        return own
    plain = Material()
    names = [each.name for each in fields(Material) if getattr(stated, each.name) != getattr(plain, each.name)]
    changes = {name: getattr(stated, name) for name in names}
    if stated.color or stated.texture:
        changes |= {"color": stated.color, "texture": stated.texture, "has_vertex_colors": False}
    return replace(own, **changes)


class Looks:
    """Looks writes each different material once, and binds it to surfaces."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._paths: dict[tuple[Material, float | None], str] = {}

    def bind(self, surface: Prim, material: Material | None, temperature_k: float | None) -> None:
        key = (material or Material(), temperature_k)
        if key == (Material(), None):
            return
        if key not in self._paths:
            self._paths[key] = self._write(*key).path
        surface.schemas.append("MaterialBindingAPI")
        surface.relationships["material:binding"] = self._paths[key]

    def _write(self, material: Material, temperature_k: float | None) -> Prim:
        prim = self._tree.add(self._tree.scope(self._tree.root, "Looks"), material.name or "material", "Material")
        if temperature_k is not None:
            prim.set("wpm:temperature", "double", temperature_k - ZERO_CELSIUS_K)
        if material.laser_retro and material.laser_retro > 0:
            share = min(material.laser_retro / _BRIGHTEST_RETRO, 1.0)
            prim.set("wpm:optical:diffuse", "double", _UNLABELLED_ALBEDO + share * (1 - _UNLABELLED_ALBEDO))

        shader = self._shader(prim, "surface", "UsdPreviewSurface")
        shader.set("outputs:surface", "token")
        prim.set("outputs:surface", "token", connection=f"{shader.path}.outputs:surface")
        inputs = (
            ("diffuseColor", "color3f", material.color),
            ("emissiveColor", "color3f", material.emissive),
            ("metallic", "float", material.metalness),
            ("roughness", "float", material.roughness),
            ("opacity", "float", material.opacity if material.opacity < 1 else None),
        )
        for name, usd_type, value in inputs:
            if value is not None:
                shader.set(f"inputs:{name}", usd_type, value)
        if material.texture:
            texture = self._texture(prim, material)
            shader.set("inputs:diffuseColor", "color3f", material.color, connection=f"{texture}.outputs:rgb")
            if material.alpha_cutoff:
                shader.set("inputs:opacity", "float", connection=f"{texture}.outputs:a")
                shader.set("inputs:opacityThreshold", "float", material.alpha_cutoff)
        elif material.has_vertex_colors:
            reader = self._shader(prim, "colors", "UsdPrimvarReader_float3")
            reader.set("inputs:varname", "string", "displayColor")
            reader.set("outputs:result", "float3")
            shader.set("inputs:diffuseColor", "color3f", material.color, connection=f"{reader.path}.outputs:result")
        return prim

    def _texture(self, prim: Prim, material: Material) -> str:
        """Writes the shaders that look a texture up, and returns the texture's path."""
        reader = self._shader(prim, "st", "UsdPrimvarReader_float2")
        reader.set("inputs:varname", "string", "st")
        reader.set("outputs:result", "float2")
        texture = self._shader(prim, "texture", "UsdUVTexture")
        texture.set("inputs:file", "asset", str(material.texture and material.texture.absolute()))
        texture.set("inputs:st", "float2", connection=f"{reader.path}.outputs:result")
        texture.set("inputs:wrapS", "token", "repeat")
        texture.set("inputs:wrapT", "token", "repeat")
        texture.set("inputs:sourceColorSpace", "token", "sRGB")
        if material.color:
            texture.set("inputs:scale", "float4", (*material.color, 1.0))
        texture.set("outputs:rgb", "float3")
        texture.set("outputs:a", "float")
        return texture.path

    def _shader(self, material: Prim, name: str, shader_id: str) -> Prim:
        shader = self._tree.add(material, name, "Shader")
        shader.set("info:id", "token", shader_id, uniform=True)
        return shader
