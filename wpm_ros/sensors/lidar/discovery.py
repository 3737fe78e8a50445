"""Finds the lidars of a scene, and decides which schema each is written in."""

from collections.abc import Iterator
from typing import Any

from wpm_ros.scene import PrimData, Problem, Scene
from wpm_ros.sensors.lidar.config import LidarConfig
from wpm_ros.sensors.omni import read_values, requests

Found = tuple[str, tuple[str, ...], dict[str, Any], tuple[tuple[str, ...], ...]]
"""A lidar's path, tiles, authored values and channel lists."""


def wpm_lidars(scene: Scene, problems: list[Problem]) -> Iterator[Found]:
    for prim in scene.prims.values():
        if prim.type_name == "OmniLidar" and _is_wpm(prim) and (request := requests(scene, prim.path)):
            yield prim.path, request[0], read_values(prim, LidarConfig, problems), request[1]


def _is_wpm(prim: PrimData) -> bool:
    default = "LidarWpm" if LidarConfig.api_schema in prim.schemas else ""
    return bool(prim.attributes.get("omni:sensor:modelName", default) == "LidarWpm")
