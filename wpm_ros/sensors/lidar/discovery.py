"""Finds the lidars of a scene, and decides which schema each is written in."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wpm_ros.scene.data import PrimData, Problem
from wpm_ros.sensors.base.kind import Search
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.base.prim_reader import (
    applied_schemas,
    is_positive,
    read_values,
    selects,
)
from wpm_ros.sensors.base.scheduling import MODEL_NAME
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.core_config import CoreLidarConfig
from wpm_ros.sensors.lidar.profile.core_import import ChannelLists, as_number, is_from_isaac_sim, read_core
from wpm_ros.sensors.vehicle.lidar_rate import lidar_rate


def wpm_lidars(search: Search) -> Iterator[Definition]:
    """Finds the lidars that are written in the WPM schema."""
    problems = search.problems
    for prim, tiles, channel_lists in _lidars(search):
        if _is_wpm(prim):
            values = read_values(prim, LidarConfig, problems)
            yield Definition(prim.path, tiles, _with_vehicle_rate(prim, values, problems), channel_lists)


def core_lidars(search: Search) -> Iterator[Definition]:
    """Finds all other lidars, which are read as Core lidars."""
    problems = search.problems
    for prim, tiles, channel_lists in _lidars(search):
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
        yield Definition(prim.path, tiles, _with_vehicle_rate(prim, values, problems), channel_lists)


def _lidars(search: Search) -> Iterator[tuple[PrimData, tuple[str, ...], ChannelLists]]:
    for prim in search.scene.prims.values():
        if prim.type_name == "OmniLidar" and (request := search.products.request(prim.path)):
            yield prim, *request


def _is_wpm(prim: PrimData) -> bool:
    """Decides by `modelName`, or else by the first of the two API schemas, or else by the attributes."""
    schemas = [
        name for name, _ in applied_schemas(prim) if name in (LidarConfig.api_schema, CoreLidarConfig.api_schema)
    ]
    if schemas and not prim.attributes.get(MODEL_NAME):
        return schemas[0] == LidarConfig.api_schema
    return selects(prim, LidarConfig) and not selects(prim, CoreLidarConfig)


def _with_vehicle_rate(prim: PrimData, values: dict[str, Any], problems: list[Problem]) -> dict[str, Any]:
    """Returns the values, with the rate of `NexusLidarAPI` in place of the lidar's own if it has one."""
    own_hz = as_number(values.get("frameRate"))
    if rate_hz := lidar_rate(prim, own_hz if is_positive(own_hz) else None, problems):
        values["frameRate"] = rate_hz
    return values
