"""Reads the weather and the clouds that a scene's prims state."""

from dataclasses import dataclass
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.tracing.weather.config import CloudConfig, WeatherConfig

MAX_CLOUDS = 16


@dataclass(frozen=True)
class Cloud:
    """A cloud is a prim with `wpm:cloud:` settings."""

    path: str
    config: CloudConfig


def read_weather(scene: Scene, problems: list[Problem]) -> WeatherConfig:
    """Returns the weather that the prims state between them. A prim with an invalid setting is left out whole."""
    stated: dict[str, Any] = {}
    for prim in scene.prims.values():
        values = prim.settings(WeatherConfig.usd_prefix)
        if not values:
            continue
        try:
            accepted = WeatherConfig.from_flat(values).stated()
        except ConfigError as error:
            message = f"its {WeatherConfig.usd_prefix} settings are not used: {error}"
            problems.append(Problem("error", prim.path, message, prim.layer))
            continue
        for name, value in accepted.items():
            if stated.setdefault(name, value) != value:
                message = f"{WeatherConfig.usd_prefix}{name} is {value}, but an earlier prim's {stated[name]} is used"
                problems.append(Problem("error", prim.path, message, prim.layer))
    return WeatherConfig.from_flat(stated) if stated else WeatherConfig()


def read_clouds(scene: Scene, problems: list[Problem]) -> list[Cloud]:
    """Returns the scene's valid clouds, in stage order."""
    clouds: list[Cloud] = []
    for prim in scene.prims.values():
        values = prim.settings(CloudConfig.usd_prefix)
        if not values:
            continue
        try:
            if len(clouds) == MAX_CLOUDS:
                raise ConfigError(f"a scene can have {MAX_CLOUDS} clouds at most")
            if prim.type_name != "Xform":
                raise ConfigError(
                    f"a cloud is an Xform, with no surface of its own, and not {prim.type_name or 'untyped'}"
                )
            clouds.append(Cloud(prim.path, CloudConfig.from_flat(values)))
        except ConfigError as error:
            message = f"its {CloudConfig.usd_prefix} settings are not used: {error}"
            problems.append(Problem("error", prim.path, message, prim.layer))
    return clouds
