"""Opens files, or a user's stage, as a stage whose session layer is ours to write."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pxr import Ar, Gf, Sdf, Tf, Usd, UsdGeom, UsdUtils

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.usd.stage.composition import REMOTE_ADVICE, is_remote
from wpm_ros.usd.stage.foreign_paths import CorrectedLayers, lacks_foreign_asset, local_path, refresh
from wpm_ros.usd.stage.report import captured_diagnostics, reason
from wpm_ros.usd.stage.time_codes import LOOP_KEY
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import is_transformable

SceneSource: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Sdf.Layer] | Usd.Stage

_KNOWN_ENDINGS = (
    ".usd, .usda, .usdc or .usdz, or for a scene to import in .sdf, .world, .urdf, .xacro, .yaml, "
    ".dae, .stl, .obj, .gltf, .glb or .ply"
)
_CONVERSION_OP = "xformOp:transform:fileUnits"
_CAUSES_BY_START = {
    b"": "the file is empty",
    b"\xef\xbb\xbf": "it starts with a byte order mark; save it as UTF-8 without one",
    b"ver": "it looks like a Git LFS pointer; run `git lfs pull`",
}


def open_stage(source: SceneSource) -> Usd.Stage:
    """Opens a stage of our own over one file, several files or a user's stage. Later files override earlier ones."""
    with captured_diagnostics():  # What matters among them is read again from the stage's composition errors.
        try:
            if isinstance(source, Usd.Stage):
                return _mirror(source)
            paths = [source] if isinstance(source, str | os.PathLike) else source
            layers = [path if isinstance(path, Sdf.Layer) else _open_layer(path) for path in paths]
            if not layers:
                raise SceneError("no scene file was given")
            return _open_files(layers)
        except Tf.ErrorException as error:
            raise SceneError(f"{source}: {reason(error)}") from None


def has_other_formats(source: SceneSource) -> bool:
    """Says whether any of a scene's files has a name that USD does not open."""
    if isinstance(source, Usd.Stage):
        return False
    paths = [source] if isinstance(source, str | os.PathLike) else source
    return not all(Path(path).suffix.lower() in (".usd", ".usda", ".usdc", ".usdz") for path in paths)


def _open_layer(source: str | os.PathLike[str]) -> Sdf.Layer:
    """Opens one file, or raises SceneError with the likely reason why it cannot be read."""
    name = os.fspath(source)
    if is_remote(name):
        raise SceneError(f"{name}: {REMOTE_ADVICE}")
    path = Path(name).expanduser().absolute()
    if not os.path.lexists(path):
        path = Path(local_path(name)).expanduser().absolute()
    try:
        with path.open("rb") as file:
            start = file.read(3)
    except OSError as error:
        raise SceneError(f"{name}: {error.strerror}") from None
    if not Usd.Stage.IsSupportedFile(str(path)):
        raise SceneError(f"{name}: not a USD file; the name must end in {_KNOWN_ENDINGS}")
    cause = "it is damaged, or in another format"
    try:
        layer = Sdf.Layer.FindOrOpen(str(path))
    except Tf.ErrorException as error:
        layer, cause = None, reason(error)
        if "\N{NO-BREAK SPACE}" in error.args[0].commentary:
            cause += "; that line has a no-break space, where USD needs a plain one"
    if not layer:
        raise SceneError(f"{name}: cannot be read as USD: {_CAUSES_BY_START.get(start, cause)}")
    refresh(layer)
    return layer


def _open_files(layers: list[Sdf.Layer]) -> Usd.Stage:
    stage = _compose(layers)
    if not lacks_foreign_asset(stage):
        return stage
    corrected = CorrectedLayers(layers, reload=True)
    return _compose([corrected[layer] for layer in layers])


def _compose(layers: list[Sdf.Layer]) -> Usd.Stage:
    return _open_fresh(layers[0]) if len(layers) == 1 else _combine(layers)


def _open_fresh(root: Sdf.Layer) -> Usd.Stage:
    """Opens a stage whose layers are all as new as their files."""
    already_open = set(Sdf.Layer.GetLoadedLayers())
    stage = Usd.Stage.Open(root, Sdf.Layer.CreateAnonymous("session"))
    for layer in already_open.intersection(stage.GetUsedLayers()):
        if layer:
            refresh(layer)
    return stage


def _mirror(theirs: Usd.Stage) -> Usd.Stage:
    """Opens a stage that shows what the user's stage shows, with a copy of its session layer."""
    session = Sdf.Layer.CreateAnonymous("session")
    if original := theirs.GetSessionLayer():
        session.TransferContent(original)
        if not original.anonymous:
            UsdUtils.ModifyAssetPaths(session, original.ComputeAbsolutePath)
    root = theirs.GetRootLayer()
    if not lacks_foreign_asset(theirs):
        return _open_like(theirs, root, session)
    with Ar.ResolverContextBinder(theirs.GetPathResolverContext()):
        corrected = CorrectedLayers([root, session], muted=theirs.GetMutedLayers(), reload=False)
    return _open_like(theirs, corrected[root], corrected[session])


def _open_like(theirs: Usd.Stage, root: Sdf.Layer, session: Sdf.Layer) -> Usd.Stage:
    """Opens two layers with the settings of the user's stage."""
    stage = Usd.Stage.OpenMasked(
        root, session, theirs.GetPathResolverContext(), theirs.GetPopulationMask(), Usd.Stage.LoadNone
    )
    stage.MuteAndUnmuteLayers(theirs.GetMutedLayers(), [])
    stage.SetLoadRules(theirs.GetLoadRules())
    stage.SetInterpolationType(theirs.GetInterpolationType())
    return stage


def _combine(layers: list[Sdf.Layer]) -> Usd.Stage:
    """Opens several layers as one stage. The first that states a unit, axis, rate or default prim sets it for all."""
    root = Sdf.Layer.CreateAnonymous("files")
    for layer in reversed(layers):
        for key in ("metersPerUnit", "upAxis", "defaultPrim"):
            if layer.pseudoRoot.HasInfo(key):
                root.pseudoRoot.SetInfo(key, layer.pseudoRoot.GetInfo(key))
    root.timeCodesPerSecond = _codes_per_second(layers[0])
    for layer in layers:
        if LOOP_KEY in layer.customLayerData:
            root.customLayerData = {LOOP_KEY: layer.customLayerData[LOOP_KEY]}
        if layer.HasStartTimeCode() and abs(layer.startTimeCode) > abs(root.startTimeCode):
            root.startTimeCode = layer.startTimeCode / _codes_per_second(layer) * root.timeCodesPerSecond
        if layer.HasEndTimeCode() and (LOOP_KEY in layer.customLayerData or not root.HasEndTimeCode()):
            root.endTimeCode = layer.endTimeCode / _codes_per_second(layer) * root.timeCodesPerSecond
    root.subLayerPaths = list(dict.fromkeys(layer.identifier for layer in reversed(layers)))
    stage = _open_fresh(root)
    for index, layer in enumerate(layers):
        try:
            _convert_units(stage, layer, layers[:index])
        except SceneError as error:
            raise SceneError(f"{layer.identifier}: {error}") from None
    return stage


def _codes_per_second(layer: Sdf.Layer) -> float:
    rate: float = layer.timeCodesPerSecond if layer.HasTimeCodesPerSecond() else layer.framesPerSecond
    if not 0 < rate < np.inf:
        raise SceneError(f"{layer.identifier}: timeCodesPerSecond is {rate}; it must be positive")
    return rate


def _convert_units(stage: Usd.Stage, layer: Sdf.Layer, earlier: list[Sdf.Layer]) -> None:
    """Scales and turns the prims that `layer` adds, in the stage's in-memory root layer."""
    ours = Units.of_stage(stage)
    theirs = ours.overridden_by(layer)
    if theirs.matches(ours):
        return
    conversion = np.linalg.inv(ours.to_world) @ theirs.to_world
    own_stack = _layer_stack(layer)
    earlier_stack = [sublayer for other in earlier for sublayer in _layer_stack(other)]
    for top in list(_added_prims(stage.GetPseudoRoot(), own_stack, earlier_stack)):
        _convert_prim(top, conversion, is_top=True)


def _convert_prim(prim: Usd.Prim, conversion: Floats, *, is_top: bool) -> None:
    children = prim.GetChildren()
    if is_transformable(prim.GetTypeName()):
        order = UsdGeom.Xformable(prim).CreateXformOpOrderAttr()
        ops = list(order.Get() or ())
        start = ops.index("!resetXformStack!") + 1 if "!resetXformStack!" in ops else 0
        ops.insert(start, _CONVERSION_OP)
        # A vehicle's root stays unscaled and upright, since poses are set on it and rigs hang from it.
        if is_top and children and prim.GetTypeName() == "Xform":
            ops.append(f"!invert!{_CONVERSION_OP}")
        else:
            children = []
        prim.CreateAttribute(_CONVERSION_OP, Sdf.ValueTypeNames.Matrix4d).Set(Gf.Matrix4d(conversion.T.tolist()))
        order.Set(ops)
        is_top = False
    for child in children:
        _convert_prim(child, conversion, is_top=is_top)


def _added_prims(parent: Usd.Prim, own: list[Sdf.Layer], earlier: list[Sdf.Layer]) -> Iterator[Usd.Prim]:
    """Yields the topmost prims below `parent` that the layers in `own` define and those in `earlier` do not have."""
    for prim in parent.GetChildren():
        specs = [spec for layer in own if (spec := layer.GetPrimAtPath(prim.GetPath()))]
        is_new = not any(layer.GetPrimAtPath(prim.GetPath()) for layer in earlier)
        if is_new and any(spec.specifier == Sdf.SpecifierDef for spec in specs):
            yield prim
        elif specs:
            yield from _added_prims(prim, own, earlier)


def _layer_stack(layer: Sdf.Layer) -> list[Sdf.Layer]:
    stage = Usd.Stage.OpenMasked(layer, Usd.StagePopulationMask())
    return list(stage.GetLayerStack(includeSessionLayers=False))
