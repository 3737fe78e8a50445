"""Reads a Core lidar prim: Isaac Sim's older attribute names, and what is not carried over."""

from dataclasses import replace
from typing import Any

import numpy as np

from wpm_ros.scene.data import PrimData, Problem
from wpm_ros.sensors.base.prim_reader import is_positive, read_values
from wpm_ros.sensors.base.scheduling import TICK_RATE
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig

_PREFIX = CoreLidarConfig.usd_prefix

_ISAAC_NAMES = (
    *("scanRateBaseHz", "patternFiringRateHz", "reportRateBaseHz"),
    *("skipDroppingInvalidPoints", "accumulateOutputs", "avgPowerW", "auxOutputType"),
)
_DEFAULT_FIRING_RATE_HZ = 36_000
"""What the default rate and resolution, 10 Hz and 0.1 degrees, come to."""

_REDUNDANT = (
    *("numberOfEmitters", "numberOfChannels", "numLines", "numRaysPerLine", "rangeCount", "emitterStateCount"),
    *("rangeResolutionM", "focalDistM", "focalSlope", "emitterStatesFile", "intensityMappingDecoding"),
    *("reportRateDiv", "roi"),
)
"""These are implied by other attributes, or without effect in Core too."""

_NEUTRAL = {
    "distanceCorrectionM": 0,
    "emitterPeakPowerW": 0,
    "originErrorMean": 0,
    "originErrorStd": 0,
    "isROIState": 0,
    "minAzimuthROI": 400,
    "maxAzimuthROI": 400,
    "reflectionPowerFraction": 0.5,
    "transmissionPowerFraction": 1,
    "aspectRatio": 1,
    "avgPowerW": 0,
}
"""What we do not model, with the value at which nothing is lost."""

_REPLACED = (
    ("rayType", "UNIFORM_BEAM", "traced as GAUSSIAN_BEAM"),
    ("intensityProcessing", "CORRECTION", "given as RAW"),
)
"""The choices that run as another one."""

_CHANNELS = {
    **{name: name for name in ("Coordinates", "Intensity", "TimeOffsetNs", "Flags", "Counts")},
    **{name: name for name in ("ChannelId", "MaterialId", "EchoId", "FiringPatternIndex")},
    **{name: name for name in ("InstanceId", "ClassId", "Normal")},
    "TickState": "FiringPatternIndex",
}

ChannelLists = tuple[tuple[str, ...], ...]


def is_from_isaac_sim(prim: PrimData) -> bool:
    """Tells whether a prim has one of the attributes that only Isaac Sim writes."""
    return TICK_RATE in prim.attributes or any(_PREFIX + name in prim.attributes for name in _ISAAC_NAMES)


def read_core(prim: PrimData, requested: ChannelLists, problems: list[Problem]) -> tuple[dict[str, Any], ChannelLists]:
    """Returns the prim's values under Core's present names, and the channels that it can deliver."""
    aside = {
        name: value
        for name, value in prim.attributes.items()
        if name.startswith(_PREFIX) and name.rpartition(":")[2] in (*_ISAAC_NAMES, *_REDUNDANT, *_NEUTRAL)
    }
    isaac = {name: aside[_PREFIX + name] for name in _ISAAC_NAMES if _PREFIX + name in aside}
    # Beside a scan rate, tickRate is only how often Isaac Sim renders.
    unread = {*aside, TICK_RATE} if "scanRateBaseHz" in isaac else set(aside)
    rest = {name: value for name, value in prim.attributes.items() if name not in unread}
    values = read_values(replace(prim, attributes=rest), CoreLidarConfig, problems)

    lost = [name.removeprefix(_PREFIX) for name, value in aside.items() if _is_lost(name, value)]
    for name, value in _present_names(isaac, values).items():
        values.setdefault(name, value)
        if values[name] != value and not _same_number(values[name], value):
            lost.append(f"the older attributes' {name} of {value!r} (the authored {name} wins)")
    if is_from_isaac_sim(prim):
        values.setdefault("axes", "ros")

    lost += [f"{name} = {token} ({instead})" for name, token, instead in _REPLACED if values.get(name) == token]
    lost += sorted({f"the channel {name}" for names in requested for name in names if name not in _CHANNELS})
    if lost:
        message = f"not carried over from the Core lidar: {', '.join(lost)}"
        problems.append(Problem("warning", prim.path, message, prim.layer))
    return values, tuple(tuple(_CHANNELS[name] for name in names if name in _CHANNELS) for names in requested)


def _is_lost(name: str, value: Any) -> bool:
    """Tells whether an attribute asks for something that we do not model."""
    leaf = name.rpartition(":")[2]
    return leaf in _NEUTRAL and bool(np.any(np.array(value, object) != _NEUTRAL[leaf]))


def _present_names(isaac: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Translates the older attributes. A rate that is no positive number is passed on, for validation to refuse."""
    present = {}
    if "skipDroppingInvalidPoints" in isaac:
        present["includeInvalidPoints"] = bool(isaac["skipDroppingInvalidPoints"])
    if "scanRateBaseHz" in isaac:
        present["frameRate"] = isaac["scanRateBaseHz"]
    firing_hz = isaac.get("patternFiringRateHz", isaac.get("reportRateBaseHz"))
    if firing_hz is None and "scanRateBaseHz" in isaac and "rotPatternFiringResDeg" not in values:
        firing_hz = _DEFAULT_FIRING_RATE_HZ
    if firing_hz is not None and values.get("scanType") != "SOLID_STATE":
        scan_hz = as_number(isaac.get("scanRateBaseHz", values.get("frameRate", 10)))
        known = is_positive(scan_hz) and is_positive(firing_hz)
        present["rotPatternFiringResDeg"] = 360 * scan_hz / firing_hz if known else firing_hz
    return present


def as_number(value: Any) -> Any:
    """Returns a rate that is authored as a fraction as one number, and any other value as it is."""
    is_ratio = isinstance(value, list | tuple) and len(value) == 2 and all(map(is_positive, value))
    return value[0] / value[1] if is_ratio else value


def _same_number(authored: Any, older: Any) -> bool:
    authored = as_number(authored)
    return is_positive(authored) and is_positive(older) and abs(authored / older - 1) < 1e-6
