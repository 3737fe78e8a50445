"""Where the world's axes point on Earth."""

from dataclasses import replace
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import fold
from wpm_ros.scene.data import Problem, Scene

WORLD_AXES = ("nwu", "enu")
"""North, west and up, which is the default; or east, north and up."""
WORLD_AXES_ATTRIBUTE = "wpm:world_axes"


def with_world_axes(scene: Scene, chosen: str | None, problems: list[Problem]) -> Scene:
    """The scene with the `chosen` axes, or else with those of the first prim that authors any."""
    if chosen and chosen not in WORLD_AXES:
        raise ConfigError(f"world_axes: should be {' or '.join(WORLD_AXES)}, not {chosen!r}")
    authored: Any = None
    for prim in scene.prims.values():
        if (value := prim.attributes.get(WORLD_AXES_ATTRIBUTE)) is None:
            continue
        if fold(value) not in WORLD_AXES:
            message = f"{WORLD_AXES_ATTRIBUTE}: should be {' or '.join(WORLD_AXES)}, not {value!r}"
            problems.append(Problem("error", prim.path, message, prim.layer))
        elif authored is None:
            authored = fold(value)
        elif fold(value) != authored and not chosen:
            message = f"{WORLD_AXES_ATTRIBUTE} is {value!r}, but an earlier prim's {authored!r} is used"
            problems.append(Problem("error", prim.path, message, prim.layer))
    axes: Any = chosen or authored or scene.world_axes
    return replace(scene, world_axes=axes)
