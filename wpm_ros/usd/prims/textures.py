"""This module reads which textures give a material its colour and its holes, from UsdPreviewSurface or OmniPBR."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pxr import Ar, Sdf, Tf, Usd, UsdShade

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.texture import WRAPS, Texture
from wpm_ros.usd.stage.report import PrimError

COLOR_INPUTS = ("diffuseColor", "diffuse_color_constant", "base_color")
OPACITY_INPUTS = ("opacity", "geometry_opacity")

_MAX_FILE_BYTES = 2**29
_MAX_TRANSFORMS = 16
_NEARLY_CLEAR = 0.05
"""The opacity below which a surface has a hole, where its material states no threshold."""
_OMNI_OPACITY_WEIGHTS = {0: (0, 0, 0, 1), 1: (1 / 3, 1 / 3, 1 / 3, 0), 2: (0.2126, 0.7152, 0.0722, 0)}
"""What red, green, blue and alpha count for in each `opacity_mode`."""


def color_source(shaders: list[UsdShade.Shader]) -> Texture | str | None:
    """Returns the texture, or the name of the primvar, that gives the diffuse colour. Raises PrimError for others."""
    if output := driving_output(shaders, COLOR_INPUTS):
        return _primvar_name(UsdShade.Shader(output.GetPrim())) or _image_node(output)
    for shader in shaders:
        if texture := _omni_texture(shader, "diffuse_texture"):
            return replace(texture, mix=texture.mix * _numbers(shader, "diffuse_tint", (1, 1, 1))[:, None])
    return None


def cutout_source(shaders: list[UsdShade.Shader]) -> Texture | None:
    """Returns a texture whose first value is negative where the surface has holes, if it has any. Raises PrimError."""
    if output := driving_output(shaders, OPACITY_INPUTS):
        return _less_threshold(_image_node(output), shaders[0], "opacityThreshold")
    for shader in shaders:
        is_on = _value(shader, "enable_opacity", False) and _value(shader, "enable_opacity_texture", False)
        if is_on and (texture := _omni_texture(shader, "opacity_texture")):
            weights = _OMNI_OPACITY_WEIGHTS.get(_value(shader, "opacity_mode", 1), _OMNI_OPACITY_WEIGHTS[1])
            texture = replace(texture, mix=np.tile(weights, (3, 1)), color_space="raw")
            return _less_threshold(texture, shader, "opacity_threshold")
    return None


def _less_threshold(opacity: Texture, shader: UsdShade.Shader, name: str) -> Texture:
    threshold = _numbers(shader, name, (0,))[0] or _NEARLY_CLEAR
    return replace(opacity, bias=opacity.bias - threshold)


def _image_node(output: Usd.Attribute) -> Texture:
    """Reads the UsdUVTexture, or MaterialX's image node, that has this output."""
    node = UsdShade.Shader(output.GetPrim())
    is_preview = _kind(node).endswith("UsdUVTexture")
    if not (is_preview or _kind(node).startswith(("ND_image_", "ND_tiledimage_"))):
        raise PrimError(f"{node.GetPath()} is a {_kind(node) or 'shader'}, which is not evaluated")
    channel = output.GetName().removeprefix("outputs:")
    channels = ["rgba".index(channel)] * 3 if channel in ("r", "g", "b", "a") else [0, 1, 2]
    primvar, placement = _coordinates(node)
    across, up = (_value(node, name, "black" if is_preview else "repeat") for name in ("wrapS", "wrapT"))
    color_space = _value(node, "sourceColorSpace", "auto")
    return Texture(
        *_file(_value(node, "file", None), node),
        primvar,
        placement * _numbers(node, "uvtiling", (1, 1))[:, None],
        (across if across in WRAPS else "black", up if up in WRAPS else "black"),
        color_space if color_space in ("sRGB", "raw") else "auto",
        np.diag(_numbers(node, "scale", (1, 1, 1, 1)))[channels],
        _numbers(node, "bias", (0, 0, 0, 0))[channels],
    )


def _coordinates(texture: UsdShade.Shader) -> tuple[str, Floats]:
    """Returns the primvar that a texture node reads, and the [2, 3] product of the transforms on the way."""
    node, placement = texture, np.eye(3)
    for _ in range(_MAX_TRANSFORMS):
        output = driving_output([node], ("st", "texcoord", "in"))
        if output is None:
            return "", placement[:2]
        node = UsdShade.Shader(output.GetPrim())
        if _kind(node).endswith("UsdTransform2d"):
            placement = placement @ _transform(node, "scale", "rotation", "translation")
        elif (primvar := _primvar_name(node)) is not None or _kind(node).startswith("ND_texcoord"):
            return primvar or "", placement[:2]
        else:
            break
    raise PrimError(f"its coordinates come from {node.GetPath()}, which is not evaluated")


def _omni_texture(shader: UsdShade.Shader, name: str) -> Texture | None:
    asset = _value(shader, name, None)
    if not getattr(asset, "path", ""):
        return None
    if _value(shader, "project_uvw", False):
        raise PrimError("project_uvw is not followed")
    placement = _transform(shader, "texture_scale", "texture_rotate", "texture_translate")[:2]
    return Texture(*_file(asset, shader), "", placement, ("repeat", "repeat"), "sRGB", np.eye(3, 4), np.zeros(3))


def _transform(node: UsdShade.Shader, scale: str, rotation: str, translation: str) -> Floats:
    """Returns the [3, 3] transform that scales, turns counter-clockwise and then moves, by the named inputs."""
    angle = math.radians(_numbers(node, rotation, (0,))[0])
    matrix = np.eye(3)
    matrix[:2, :2] = (math.cos(angle), -math.sin(angle)), (math.sin(angle), math.cos(angle))
    matrix[:2, :2] *= _numbers(node, scale, (1, 1))
    matrix[:2, 2] = _numbers(node, translation, (0, 0))
    return matrix


def _primvar_name(node: UsdShade.Shader) -> str | None:
    """Returns the name that a node reads, or None if it is no reader of primvars."""
    if "UsdPrimvarReader" in _kind(node) or _kind(node).startswith("ND_geompropvalue"):
        return str(_value(node, "varname", "") or _value(node, "geomprop", ""))
    return None


def _file(asset: object, node: UsdShade.Shader) -> tuple[str, Callable[[], bytes]]:
    if not (isinstance(asset, Sdf.AssetPath) and asset.path):
        raise PrimError(f"{node.GetPath()} names no file")
    return asset.resolvedPath or asset.path, partial(_read_asset, asset.resolvedPath, asset.path)


def _read_asset(resolved_path: str, authored_path: str) -> bytes:
    if "<UDIM>" in authored_path:
        raise OSError("UDIM tiles are not supported")
    try:
        asset = resolved_path and Ar.GetResolver().OpenAsset(Ar.ResolvedPath(resolved_path))
    except Tf.ErrorException:
        asset = None
    if not asset:
        raise OSError("the file was not found")
    if asset.GetSize() > _MAX_FILE_BYTES:
        raise OSError(f"the file is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
    return bytes(asset.Read(asset.GetSize(), 0)) if asset.GetSize() else b""


def _kind(node: UsdShade.Shader) -> str:
    return str(node.GetIdAttr().Get() or "") if node else ""


def driving_output(shaders: list[UsdShade.Shader], names: tuple[str, ...]) -> Usd.Attribute | None:
    """Returns the output of another shader that drives one of these inputs, if one does."""
    inputs = [shader.GetInput(name) for shader in shaders for name in names]
    sources = [source for each in inputs if each for source in each.GetValueProducingAttributes()]
    return next(filter(UsdShade.Output.IsOutput, sources), None)


def _value(node: UsdShade.Shader, name: str, default: Any) -> Any:
    """Returns an input's constant, which may come from its material's interface."""
    node_input = node.GetInput(name)
    values = [source.Get(0.0) for source in node_input.GetValueProducingAttributes()] if node_input else []
    return next((value for value in values if value is not None), default)


def _numbers(node: UsdShade.Shader, name: str, default: tuple[float, ...]) -> Floats:
    """Returns an input's numbers. Those that it leaves out are the default's, unless it is one number for all."""
    try:
        stated = np.array(_value(node, name, default), np.float64)
    except (TypeError, ValueError):
        stated = np.array(np.nan)
    if not (np.abs(stated) < 1e15).all():
        raise PrimError(f"inputs:{name} of {node.GetPath()} should be finite numbers")
    if stated.ndim == 0:
        return np.full(len(default), stated)
    return np.append(stated, default[stated.size :])[: len(default)]
