"""Finds the lidars of a scene, and decides which schema each is written in."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wpm_ros.scene import PrimData, Problem, Scene
from wpm_ros.sensors.lidar.config import LidarConfig
from wpm_ros.sensors.lidar.core_config import CoreLidarConfig
from wpm_ros.sensors.lidar.core_import import ChannelLists, as_number, is_from_isaac_sim, read_core
from wpm_ros.sensors.nexus.lidar_rate import lidar_rate
from wpm_ros.sensors.omni import (
    LOOKS_DOWN,
    MODEL_NAME,
    applied_schemas,
    is_positive,
    read_values,
    requests,
    selects,
    world_matrix,
)

Found = tuple[str, tuple[str, ...], dict[str, Any], ChannelLists]
"""A lidar's path, tiles, authored values and channel lists."""


def wpm_lidars(scene: Scene, problems: list[Problem]) -> Iterator[Found]:
    for prim, tiles, channel_lists in _lidars(scene):
        if _is_wpm(prim):
            values = read_values(prim, LidarConfig, problems)
            yield prim.path, tiles, _finish(scene, prim, values, problems), channel_lists


def core_lidars(scene: Scene, problems: list[Problem]) -> Iterator[Found]:
    for prim, tiles, channel_lists in _lidars(scene):
        if _is_wpm(prim):
            continue
        rest = {name: value for name, value in prim.attributes.items() if not name.startswith(LidarConfig.usd_prefix)}
        if len(rest) < len(prim.attributes):
            message = (
                f"runs as a Core lidar, so its {LidarConfig.usd_prefix}* attributes have no effect; "
                f'for them, set {MODEL_NAME} = "LidarWpm"'
            )
            problems.append(Problem("warning", prim.path, message, prim.layer))
        elif prim.attributes.get(MODEL_NAME) and not selects(prim, CoreLidarConfig) and not is_from_isaac_sim(prim):
            message = f'runs as a Core lidar, since {MODEL_NAME} is neither "LidarWpm" nor "LidarCore"'
            problems.append(Problem("warning", prim.path, message, prim.layer))
        values, channel_lists = read_core(replace(prim, attributes=rest), channel_lists, problems)
        yield prim.path, tiles, _finish(scene, prim, values, problems), channel_lists


def _lidars(scene: Scene) -> Iterator[tuple[PrimData, tuple[str, ...], ChannelLists]]:
    for prim in scene.prims.values():
        if prim.type_name == "OmniLidar" and (request := requests(scene, prim.path)):
            yield prim, *request


def _is_wpm(prim: PrimData) -> bool:
    """By `modelName`, or else by the first of the two API schemas, or else by the attributes."""
    schemas = [
        name for name, _ in applied_schemas(prim) if name in (LidarConfig.api_schema, CoreLidarConfig.api_schema)
    ]
    if schemas and not prim.attributes.get(MODEL_NAME):
        return schemas[0] == LidarConfig.api_schema
    return selects(prim, LidarConfig) and not selects(prim, CoreLidarConfig)


def _finish(scene: Scene, prim: PrimData, values: dict[str, Any], problems: list[Problem]) -> dict[str, Any]:
    """What holds for both schemas."""
    own_hz = as_number(values.get("frameRate"))
    if rate_hz := lidar_rate(prim, own_hz if is_positive(own_hz) else None, problems):
        values["frameRate"] = rate_hz
    if "axes" not in values and values.get("scanType", "rotary") in ("rotary", "ROTARY") and _looks_down(scene, prim):
        problems.append(Problem("warning", prim.path, LOOKS_DOWN, prim.layer))
    return values


def _looks_down(scene: Scene, prim: PrimData) -> bool:
    forward = world_matrix(scene, prim.path)[:3, :3] @ scene.stage_axes @ (0, 0, -1)
    return bool(forward[2] < -0.999 * np.linalg.norm(forward))
