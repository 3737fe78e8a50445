"""Saves a stage as one file that depends on no other layer, with copies of the textures and tables that it names."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from pxr import Ar, Sdf, Tf, Usd, UsdUtils

from wpm_ros.core.errors import SceneError
from wpm_ros.scene.world_axes import WORLD_AXES_ATTRIBUTE
from wpm_ros.usd.stage.report import captured_diagnostics, defining_layer, reason

_PLAIN_FILES = ("wpm:body:trajectory", "wpm:material_table", "wpm:calibration")
"""These attributes name files that are not read through USD, and so cannot be read from inside a USDZ."""


def export_stage(stage: Usd.Stage, output: Path, world_axes: str = "") -> Path | None:
    """Writes `output`, which appears only once it is whole. Raises SceneError if the stage is read from that file.

    A USDZ holds the files that the stage names. Any other format has them in a folder beside it, which is returned.
    `world_axes`, if given, replaces the stage's own.
    """
    _refuse_input(stage, output)
    is_package = output.suffix.lower() == ".usdz"
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".wpm_") as scratch, captured_diagnostics():
        assets = Path(scratch, f"{output.stem}_assets")
        written = Path(scratch, output.name)
        try:
            layer = stage.Flatten(addSourceFileComment=False)
            _anchor_plain_files(stage, layer, is_package)
            if world_axes:
                _set_world_axes(stage, layer, world_axes)
            UsdUtils.ModifyAssetPaths(layer, lambda asset: _copy_asset(asset, assets))
            if is_package:
                inner = written.with_suffix(".usdc")
                is_saved = layer.Export(str(inner)) and _pack(written, [inner, *sorted(assets.glob("*"))])
            else:
                is_saved = layer.Export(str(written))
        except Tf.ErrorException as error:
            raise SceneError(f"{output}: {reason(error)}") from None
        if not is_saved:
            raise SceneError(f"{output}: USD could not write it")
        folder = output.with_name(assets.name) if assets.exists() and not is_package else None
        if folder:
            shutil.copytree(assets, folder, dirs_exist_ok=True)
        written.replace(output)
    return folder


def _refuse_input(stage: Usd.Stage, output: Path) -> None:
    files = (Path(layer.realPath.partition("[")[0]) for layer in stage.GetUsedLayers() if not layer.anonymous)
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise SceneError(f"{output} is one of the scene's own files; choose another name")


def _anchor_plain_files(stage: Usd.Stage, layer: Sdf.Layer, is_package: bool) -> None:
    """Makes whole asset paths of the trajectories and material tables, which may have been authored as strings."""
    for prim in stage.Traverse():
        for name in filter(prim.HasAttribute, _PLAIN_FILES):
            value = prim.GetAttribute(name).Get()
            if not value:
                continue
            if is_package:
                raise SceneError(f"{prim.GetPath()}: {name} cannot be read from inside a .usdz; convert to .usdc")
            if isinstance(value, str):
                file = Path(defining_layer(prim)).parent / Path(value).expanduser()
                _replace(layer.GetPrimAtPath(prim.GetPath()), name, Sdf.ValueTypeNames.Asset, str(file.absolute()))


def _set_world_axes(stage: Usd.Stage, layer: Sdf.Layer, world_axes: str) -> None:
    holders = [prim.GetPath() for prim in stage.Traverse() if prim.HasAttribute(WORLD_AXES_ATTRIBUTE)]
    for path in holders or [prim.GetPath() for prim in stage.GetPseudoRoot().GetChildren()[:1]]:
        _replace(layer.GetPrimAtPath(path), WORLD_AXES_ATTRIBUTE, Sdf.ValueTypeNames.Token, world_axes)


def _replace(prim: Sdf.PrimSpec, name: str, value_type: Sdf.ValueTypeName, value: str) -> None:
    if name in prim.properties:
        prim.RemoveProperty(prim.properties[name])
    Sdf.AttributeSpec(prim, name, value_type).default = value


def _copy_asset(asset: str, folder: Path) -> str:
    """Copies a file into `folder` under a name that its content makes unique, and returns its new asset path.

    A path that names no file, such as that of a renderer's own shader, stays as it is.
    """
    resolver = Ar.GetResolver()
    resolved = resolver.Resolve(asset) if asset else None
    opened = resolver.OpenAsset(resolved) if resolved else None
    if not opened:
        return asset
    with opened:
        content = bytes(opened.GetBuffer()) if opened.GetSize() else b""
    original = Path(asset.rstrip("]").rpartition("[")[2])
    digest = hashlib.sha256(content).hexdigest()[:8]
    name = f"{original.stem.removesuffix(f'_{digest}')}_{digest}{original.suffix}"
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    return f"./{folder.name}/{name}"


def _pack(package: Path, files: list[Path]) -> bool:
    writer = Sdf.ZipFileWriter.CreateNew(str(package))
    added = [writer.AddFile(str(file), file.relative_to(package.parent).as_posix()) for file in files]
    return writer.Save() and all(added)
