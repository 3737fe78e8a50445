"""Reads the `events` of a rig file, as far as is possible without a scene."""

import reprlib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S, exact
from wpm_ros.core.yaml_text import YamlMapping
from wpm_ros.rig.values import POSE_KEYS, blame, check_keys, flat_overrides, read_pose, read_text
from wpm_ros.spawning.orders import Event, MoveAlong, Order, Remove, SetPose, Spawn, Update, Vector

MAX_EVENTS = 10_000

_KEYS = {
    "spawn": ("source", *POSE_KEYS, "size", "material", "label", "dynamic"),
    "remove": (),
    "set_pose": POSE_KEYS,
    "move": ("points", "speed"),
    "update": ("values",),
}
_SYNONYMS = {"move_along": "move", "delete": "remove", "set": "update", "time": "at"}

Value = TypeVar("Value")


def read_events(path: Path, listed: Any) -> list[Event]:
    """Returns the events in time order, and those of one time as they are listed. Raises SceneError."""
    if not listed:
        return []
    if not isinstance(listed, list) or not all(isinstance(item, YamlMapping) for item in listed):
        raise SceneError(f"{path}: events: should be a list whose entries are like `- {{at: 2.5, remove: crate}}`")
    if len(listed) > MAX_EVENTS:
        raise SceneError(f"{path}: events: has {len(listed):,} entries, above the limit of {MAX_EVENTS:,}")
    return sorted((_event(path, item) for item in listed), key=lambda event: event.time_ns)


def _event(path: Path, item: YamlMapping) -> Event:
    label = f"{path}:{item.line}: event"
    with blame(label, SceneError):
        for key in item.keys() & _SYNONYMS.keys():
            raise ConfigError(f"{key}: no such key (did you mean {_SYNONYMS[key]}?)")
        verbs = [key for key in item if key in _KEYS]
        if len(verbs) != 1:
            raise ConfigError(f"should have exactly one of {', '.join(_KEYS)}")
        check_keys(item, ("at", verbs[0], *_KEYS[verbs[0]]))
        seconds = _value(item, "at", float, "a time in seconds")
        if not 0 <= seconds <= MAX_TIME_NS / NS_PER_S:
            raise ConfigError(f"at: should be from 0 to {MAX_TIME_NS / NS_PER_S:.2g} s, not {seconds:g}")
        return Event(round(exact(seconds) * NS_PER_S), _action(verbs[0], item, path.parent), label)


def _action(verb: str, item: YamlMapping, folder: Path) -> Order | Update:
    name = read_text(item, verb)
    if verb == "remove":
        return Remove(name)
    if verb == "move":
        points = _value(item, "points", tuple[Vector, ...], "a list of points such as [[4, 2, 0]]")
        return MoveAlong(name, points, _value(item, "speed", float, "a speed in m/s"))
    if verb == "update":
        values = _value(item, "values", dict[Any, Any], "a mapping such as {enabled: false}")
        return Update(name, flat_overrides(values), folder)
    if "xyz" not in item:
        raise ConfigError("xyz: is missing")
    pose = Pose.from_matrix(read_pose(item))
    if verb == "set_pose":
        return SetPose(name, *pose, axes="ros")
    source = _value(item, "source", str, "a shape, `person` or a file").strip()
    if Path(source).suffix and "://" not in source:
        source = str((folder / Path(source).expanduser()).absolute())
    size = None
    if "size" in item:
        lengths = item["size"].replace(",", " ").split() if isinstance(item["size"], str) else item["size"]
        size = _value({"size": lengths}, "size", Vector, "one length or several")
    dynamic = "dynamic" in item and _value(item, "dynamic", bool, "true or false")
    material, label = read_text(item, "material") or None, read_text(item, "label") or None
    return Spawn(name, source, pose.position, pose.rotation, size, material, label, dynamic)


def _value(item: dict[str, Any], key: str, kind: type[Value], expected: str) -> Value:
    if key not in item:
        raise ConfigError(f"{key}: is missing")
    try:
        return TypeAdapter(kind).validate_python(item[key])
    except ValidationError:
        raise ConfigError(f"{key}: should be {expected}, not {reprlib.repr(item[key])}") from None
