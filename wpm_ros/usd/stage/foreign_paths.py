"""Follows asset paths as other tools write them: with backslashes, or as `file:` URIs.

USD's resolver takes neither. A layer that has such a path is therefore replaced by a corrected copy in memory, and so
is each layer that leads to one. The originals, which a user's stage may share, never change.
"""

import re
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import unquote

from pxr import Pcp, Sdf, Tf, Usd

from wpm_ros.usd.stage.composition import is_remote, is_units_layer
from wpm_ros.usd.stage.report import COPY_ARGUMENT

_FILE_URI = re.compile(r"file:(//(localhost)?(?=/)|(?!//))", re.IGNORECASE)


def local_path(asset: str) -> str:
    """Returns an asset path as a plain path with forward slashes. A path on a server is left as it is."""
    if is_remote(asset):
        return asset
    path = asset.replace("\\", "/")
    scheme = _FILE_URI.match(path)
    return unquote(path[scheme.end() :]) if scheme else path


def lacks_foreign_asset(stage: Usd.Stage) -> bool:
    """Says whether USD failed to open a layer whose path may only need correcting."""
    return any(
        isinstance(error, Pcp.ErrorInvalidAssetPath | Pcp.ErrorInvalidSublayerPath)
        and re.search(r"\\|file:", str(error), re.IGNORECASE)
        for error in stage.GetCompositionErrors()
    )


class CorrectedLayers:
    """These are corrected copies of the layers that some roots depend on. Keep them until the stage is composed.

    With `reload`, a layer that was already open is first read again from its file, unless it has unsaved edits.
    """

    def __init__(self, roots: Sequence[Sdf.Layer], *, muted: Collection[str] = (), reload: bool) -> None:
        self._muted = muted
        self._reload = reload
        self._dependencies: dict[Sdf.Layer, dict[str, Sdf.Layer]] = {}
        """The layer that each asset path in each layer means."""
        self._foreign: dict[Sdf.Layer, set[str]] = {}
        """The paths in each layer that only open once corrected."""
        unread = list(roots)
        while unread:
            layer = unread.pop()
            if layer not in self._dependencies:
                self._read_dependencies(layer)
                unread += self._dependencies[layer].values()

        self._copies = {layer: _private_copy(layer) for layer in self._layers_to_copy()}
        for layer, copy in self._copies.items():
            for asset, target in self._dependencies[layer].items():
                if target in self._copies or asset in self._foreign[layer] or copy.anonymous:
                    _redirect(copy, asset, self[target].identifier)

    def __getitem__(self, layer: Sdf.Layer) -> Sdf.Layer:
        """Returns the layer to use in place of `layer`, which is the same one if it needs no correction."""
        return self._copies.get(layer, layer)

    def _read_dependencies(self, layer: Sdf.Layer) -> None:
        self._dependencies[layer] = {}
        self._foreign[layer] = set()
        for asset in layer.GetCompositionAssetDependencies():
            if not asset or is_remote(asset) or is_units_layer(asset):
                continue
            target = self._open(layer, asset)
            if not target and local_path(asset) != asset:
                target = self._open(layer, local_path(asset))
                if target:
                    self._foreign[layer].add(asset)
            if target:
                self._dependencies[layer][asset] = target

    def _open(self, anchor: Sdf.Layer, asset: str) -> Sdf.Layer | None:
        """Opens a dependency if it can. Composition reports one that is missing or damaged, if the stage needs it."""
        try:
            identifier = Sdf.ComputeAssetPathRelativeToLayer(anchor, asset)
            if identifier in self._muted:
                return None
            layer = Sdf.Layer.FindOrOpen(identifier)
            if layer and self._reload:
                refresh(layer)
        except Tf.ErrorException:
            return None
        return layer

    def _layers_to_copy(self) -> set[Sdf.Layer]:
        users: dict[Sdf.Layer, list[Sdf.Layer]] = {layer: [] for layer in self._dependencies}
        for layer, targets in self._dependencies.items():
            for target in targets.values():
                users[target].append(layer)
        found: set[Sdf.Layer] = set()
        waiting = [layer for layer, assets in self._foreign.items() if assets]
        while waiting:
            layer = waiting.pop()
            if layer not in found:
                found.add(layer)
                waiting += users[layer]
        return found


def refresh(layer: Sdf.Layer) -> None:
    """Reads a layer's file again, unless the layer has unsaved edits.

    USD shares open layers within a process, so a layer may be older than its file.
    """
    if not layer.anonymous and not layer.dirty:
        layer.Reload()


def _private_copy(layer: Sdf.Layer) -> Sdf.Layer:
    """Copies a layer. An argument of our own makes USD open its file a second time, so relative paths still hold."""
    copy = None
    if not layer.anonymous and Path(layer.realPath.partition("[")[0]).exists():
        path, arguments = Sdf.Layer.SplitIdentifier(layer.identifier)
        copy = Sdf.Layer.FindOrOpen(path, {**arguments, COPY_ARGUMENT: uuid.uuid4().hex})
    copy = copy or Sdf.Layer.CreateAnonymous("corrected")
    copy.TransferContent(layer)
    return copy


def _redirect(layer: Sdf.Layer, asset: str, identifier: str) -> None:
    """Points a layer's sublayers, references and payloads from `asset` to `identifier`."""
    # USD drops the time offset of a sublayer that it renames, and refuses to list one twice.
    offsets: dict[str, Sdf.LayerOffset] = {}
    for path, offset in zip(layer.subLayerPaths, layer.subLayerOffsets, strict=True):
        offsets.setdefault(identifier if path == asset else path, Sdf.LayerOffset(offset.offset, offset.scale))
    layer.subLayerPaths = []
    layer.UpdateCompositionAssetDependency(asset, identifier)
    layer.subLayerPaths = list(offsets)
    for index, offset in enumerate(offsets.values()):
        layer.subLayerOffsets[index] = offset
