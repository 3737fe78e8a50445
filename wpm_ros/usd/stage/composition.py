"""Reports what USD could not compose, in words that say what may be missing and how to get it."""

import re

from pxr import Pcp, Usd

from wpm_ros.usd.stage.report import Report, plain

REMOTE_ADVICE = (
    "nothing is fetched from a server. Make a local copy with its dependencies (in Isaac Sim or Omniverse, "
    "with Collect Asset; otherwise download the files and point the references at them) and open that"
)

_SHADING_TYPES = ("Material", "Shader", "NodeGraph")
_LOSES_PRIMS = (
    Pcp.ErrorInvalidAssetPathBase,
    Pcp.ErrorInvalidSublayerPath,
    Pcp.ErrorUnresolvedPrimPath,
    Pcp.ErrorInvalidPrimPath,
    Pcp.ErrorArcCycle,
    Pcp.ErrorCapacityExceeded,
    Pcp.ErrorVariableExpressionError,
)


def is_remote(asset: str) -> bool:
    """Says whether an asset path names a file on a server."""
    # USD folds the two slashes after the scheme into one.
    return re.match(r"(https?|omniverse|s3):/", asset) is not None


def is_units_layer(asset: str) -> bool:
    """Says whether an asset path names the layer in which Omniverse converts units. It is never saved."""
    return asset.startswith("metrics:")


def report_composition(stage: Usd.Stage, report: Report) -> None:
    """Reports each of the stage's composition errors, as an error if prims may be missing because of it."""
    for error in sorted(stage.GetCompositionErrors(), key=lambda error: (error.rootSite.path, str(error))):
        if isinstance(error, Pcp.ErrorMutedAssetPath):
            continue
        text = plain(str(error)).rstrip(" .")
        path = error.rootSite.path.GetPrimPath()
        where = str(path) if path.IsPrimPath() else ""
        prim = stage.GetPrimAtPath(path) if where else None
        if prim and not prim.IsActive():
            continue
        if not isinstance(error, _LOSES_PRIMS):
            report.add("warning", where, text)
            continue
        asset = ""
        if isinstance(error, Pcp.ErrorInvalidAssetPath | Pcp.ErrorInvalidSublayerPath):
            asset = text.split("@")[1]
            if is_units_layer(asset):
                report.add("note", where, f"the sublayer {asset} is skipped: Omniverse lists it, but never saves it")
                continue
            text = _why_not_loaded(asset, cause=text.partition(" -- ")[2])
        if asset.endswith((".mtlx", ".mdl")) or (prim and prim.GetTypeName() in _SHADING_TYPES):
            report.add("warning", where, f"a material may lack its colour or labels: {text}")
        else:
            report.add("error", where, f"geometry or sensors may be missing: {text}")


def _why_not_loaded(asset: str, cause: str) -> str:
    if is_remote(asset):
        return f"{re.sub(':/+', '://', asset, count=1)} is not loaded: {REMOTE_ADVICE}"
    if re.match(r"(file:/*)?[A-Za-z]:[\\/]|\\\\", asset):
        return f"{asset} is a path on a Windows machine; make it relative to the file that names it"
    return f"{asset} cannot be read: {cause}" if cause else f"{asset} cannot be found or opened"
