"""A rig file's YAML, checked as far as is possible without a scene."""

import os
import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wpm_ros.attributes.config import Config
from wpm_ros.bodies import BodyConfig
from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.rotations import Floats, matrix_from_rpy, rigid_transform
from wpm_ros.core.suggest import fold
from wpm_ros.core.yaml_text import YamlMapping, read_yaml
from wpm_ros.rig.events import read_events
from wpm_ros.rig.values import (
    FULL_TURN,
    MAX_OFFSET_M,
    POSE_KEYS,
    blame,
    check_keys,
    flat_overrides,
    read_pose,
    read_text,
)
from wpm_ros.scene.world_axes import WORLD_AXES
from wpm_ros.spawning.orders import Event
from wpm_ros.tracing.weather.config import WeatherConfig

MAX_ENTRIES = 4096

ROBOT_KEYS = ("namespace", "joint_states_topic", "follow_joint_states")
_BASE_KEYS = tuple(key for key in BodyConfig.declarations() if key != "frame_id")
_KEYS = {
    "robots": ("name", "file", *POSE_KEYS, "args", *ROBOT_KEYS, *_BASE_KEYS),
    "bases": ("name", "prim", "parent", *POSE_KEYS, *_BASE_KEYS),
    "sensors": ("name", "preset", "parent", *POSE_KEYS, "calibration", "overrides"),
}
_NUMBER, _BOOL = TypeAdapter(float), TypeAdapter(bool)


@dataclass(frozen=True, eq=False)
class Entry:
    """One robot, base or sensor of a rig."""

    label: str
    """The file, line and name, for messages."""
    name: str
    parent: str
    source: str
    """A sensor's preset, a robot's file, or the existing prim that a base stands for."""
    pose: Floats
    """[4, 4] entry to parent, in metres and ROS axes."""
    settings: dict[str, Any]
    """A sensor's overrides or a base's settings, by flat name and still as text."""
    pose_keys: tuple[str, ...] = ()
    """Those of `xyz`, `rpy` and `rpy_deg` that the entry states."""
    args: dict[str, str] = field(default_factory=dict)
    """A robot's xacro arguments."""
    robot_settings: dict[str, str] = field(default_factory=dict)
    """Those of `ROBOT_KEYS` that a robot's entry states."""


@dataclass(frozen=True, eq=False)
class Rig:
    """What a rig file lists."""

    robots: Sequence[Entry] = ()
    bases: Sequence[Entry] = ()
    sensors: Sequence[Entry] = ()
    world_axes: str = ""
    """Empty where the rig leaves that to the scene."""
    weather: dict[str, Any] = field(default_factory=dict)
    """The validated values under `weather`."""
    events: Sequence[Event] = ()


def read_rig(path: Path) -> Rig:
    """Reads a rig file. Raises SceneError."""
    try:
        document = read_yaml(path, as_text=True, unique_keys=True)
    except ConfigError as error:
        raise SceneError(str(error)) from None
    with blame(str(path), SceneError):
        if not isinstance(document, dict):
            raise ConfigError("a rig is a mapping with the lists `sensors` and, if needed, `bases` and `robots`")
        check_keys(document, (*_KEYS, "world_axes", "weather", "events"))
        world_axes = fold(document.get("world_axes", ""))
        if world_axes not in ("", *WORLD_AXES):
            raise ConfigError(f"world_axes: should be {' or '.join(WORLD_AXES)}, not {world_axes[:40]!r}")
        weather = _weather(document.get("weather") or {}, path.parent)
        items = {section: _items(section, document.get(section)) for section in _KEYS}
    robots, bases, sensors = ([_entry(path, section, item) for item in items[section]] for section in _KEYS)
    return Rig(robots, bases, sensors, world_axes, weather, read_events(path, document.get("events")))


def lone_robot(file: str | os.PathLike[str], pose: Sequence[float] | None) -> Entry:
    """Returns the entry for a robot that is given beside the scene, at x, y, z and yaw. Its file will name it."""
    try:
        x, y, z, yaw = TypeAdapter(tuple[float, float, float, float]).validate_python(
            (0,) * 4 if pose is None else pose
        )
    except ValidationError:
        raise SceneError(f"robot_pose: should be x, y, z and yaw, not {reprlib.repr(pose)}") from None
    if not all(abs(value) <= MAX_OFFSET_M for value in (x, y, z)):
        raise SceneError(f"robot_pose: the position should be within {MAX_OFFSET_M:g} m")
    if not abs(yaw) <= FULL_TURN:
        raise SceneError(f"robot_pose: the yaw is in radians, and {yaw:g} is more than a turn")
    matrix = rigid_transform((x, y, z), matrix_from_rpy((0, 0, yaw)))
    return Entry("robot", "", "", str(Path(file).expanduser().absolute()), matrix, {})


def typed_values(settings: dict[str, Any], config_type: type[Config], folder: Path) -> dict[str, Any]:
    """Reads each text as its attribute's type. What does not fit is left for the config to refuse."""
    values = {}
    for name, value in settings.items():
        for prefix in (config_type.usd_prefix, "omni:sensor:", "wpm:"):
            name = name.removeprefix(prefix)
        declared = config_type.describe(name.replace(":", "."))
        if declared.name in values:
            raise ConfigError(f"{declared.name}: is given twice")
        if isinstance(value, str):
            value = next((token for token in declared.choices if fold(token) == fold(value)), value)
        if isinstance(value, str) and declared.usd_type.endswith("[]"):
            value = [value]
        values[declared.name] = _typed(value, declared.usd_type.removesuffix("[]"), folder)
    return values


def _typed(value: Any, usd_type: str, folder: Path, depth: int = 0) -> Any:
    if isinstance(value, list):
        if depth > 1:
            raise ConfigError("lists are nested too deeply")
        return [_typed(item, usd_type, folder, depth + 1) for item in value]
    if not isinstance(value, str) or usd_type in ("string", "token"):
        return value
    if usd_type == "asset":
        return value and str((folder / Path(value).expanduser()).absolute())
    with suppress(ValidationError):
        return (_BOOL if usd_type == "bool" else _NUMBER).validate_python(value)
    return value


def _weather(settings: Any, folder: Path) -> dict[str, Any]:
    with blame("weather"):
        if not isinstance(settings, dict):
            raise ConfigError("should be a mapping, such as {visibility_m: 80, rain_mm_h: 5}")
        values = typed_values({str(name): value for name, value in settings.items()}, WeatherConfig, folder)
        return WeatherConfig.from_flat(values).stated()


def _items(section: str, listed: Any) -> list[YamlMapping]:
    """A section is a list of entries, or a mapping from their names."""
    named = listed.items() if isinstance(listed, dict) else [(None, item) for item in listed or ()]
    if not all(isinstance(item, YamlMapping) for _, item in named):
        raise ConfigError(f"{section}: should be a list whose entries start like `- name: front`")
    if len(named) > MAX_ENTRIES:
        raise ConfigError(f"{section}: has {len(named):,} entries, above the limit of {MAX_ENTRIES:,}")
    items = []
    for name, item in named:
        items.append(YamlMapping(item if name is None else {"name": name} | item))
        items[-1].line = item.line
    return items


def _entry(path: Path, section: str, item: YamlMapping) -> Entry:
    with blame(f"{path}:{item.line}", SceneError):
        name = read_text(item, "name")
    label = f"{path}:{item.line}: {section.removesuffix('s')} {name}".rstrip()
    with blame(label, SceneError):
        check_keys(item, _KEYS[section])
        source = read_text(item, {"sensors": "preset", "bases": "prim", "robots": "file"}[section])
        if section == "sensors":
            if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
                raise ConfigError("name: should be a node name such as front_lidar: letters, digits and single _")
            overrides = item.get("overrides") or {}
            if not isinstance(overrides, dict):
                raise ConfigError("overrides: should be a mapping, such as {farRangeM: 50}")
            if "calibration" in item and "calibration" in overrides:
                raise ConfigError("calibration: is given twice")
            if "calibration" in item and not read_text(item, "calibration"):
                raise ConfigError("calibration: should name a file")
            settings = flat_overrides(overrides) | {key: read_text(item, key) for key in item.keys() & {"calibration"}}
        else:
            if not name:
                raise ConfigError("name: is missing")
            settings = {key: value for key, value in item.items() if key in _BASE_KEYS}
        if section == "bases" and source and "parent" in item:
            raise ConfigError("parent: has no effect with `prim`, which keeps the parent that the scene gives it")
        if section == "robots" and not source:
            raise ConfigError("file: is missing")
        pose_keys = tuple(key for key in POSE_KEYS if key in item)
        parent, pose = read_text(item, "parent"), read_pose(item)
        return Entry(label, name, parent, source, pose, settings, pose_keys, _args(item), _robot_settings(item))


def _args(item: YamlMapping) -> dict[str, str]:
    args = item.get("args") or {}
    if not isinstance(args, dict) or not all(isinstance(value, str) for value in args.values()):
        raise ConfigError("args: should be a mapping of xacro arguments to single values, such as {use_camera: true}")
    return dict(args)


def _robot_settings(item: YamlMapping) -> dict[str, str]:
    return {key: read_text(item, key) for key in ROBOT_KEYS if key in item}
