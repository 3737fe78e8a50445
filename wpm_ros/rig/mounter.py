"""Authors bases and sensors on a stage."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wpm_ros.attributes.config import Config
from wpm_ros.bodies import BodyConfig
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats, rigid_transform, split_stretch
from wpm_ros.core.suggest import suggest
from wpm_ros.rig.file import Entry, typed_values
from wpm_ros.rig.presets import find_preset, load_preset
from wpm_ros.rig.values import blame
from wpm_ros.sensors.base.prim_reader import instance_schema
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.usd.authoring.rig_layer import RigLayer

_TF = "tf:"


class Mounter:
    """A mounter authors a rig's entries, in order, on one layer. Paths in them are relative to `folder`."""

    def __init__(self, layer: RigLayer, folder: Path) -> None:
        self.layer = layer
        self.folder = folder
        self.parents: dict[str, str] = {}
        """The prims of the robots, links, bases and TF frames so far."""
        self.sensors: dict[str, tuple[str, Floats]] = {}
        """The parent prim and matrix of each sensor so far."""
        self.load_preset = cache(load_preset)

    def add_base(self, entry: Entry) -> str:
        """Authors a base, and gives the path of its prim."""
        if entry.source:
            with blame("prim"):
                path = self.parents.get(entry.source) or self._prim(entry.source)
            if entry.pose_keys:
                self._move(path, entry)
        else:
            parent, matrix = self._mount(entry)
            path = self.layer.add_xform(parent, entry.name, matrix)
        self.add_body_settings(path, entry, {"frame_id": entry.name})
        self.parents[entry.name] = path
        return path

    def add_body_settings(self, path: str, entry: Entry, defaults: Mapping[str, Any]) -> None:
        """Authors an entry's base keys on a prim, over `defaults`."""
        stated = typed_values(entry.settings, BodyConfig, self.folder)
        is_placed_from_outside = stated.get("trajectory") or stated.get("follow_frame")
        values = {**defaults, **({"cmd_vel_topic": ""} if is_placed_from_outside else {}), **stated}
        config = BodyConfig.from_flat(values)
        if config.trajectory and not Path(config.trajectory).is_file():
            raise ConfigError(f"trajectory: there is no file {config.trajectory}")
        if is_placed_from_outside and not np.array_equal(entry.pose, np.eye(4)):
            raise ConfigError("xyz and rpy have no effect on a base that a trajectory or a TF frame places")
        self.author(path, config, values)

    def add_sensor(self, entry: Entry, defaults: Mapping[str, Any] | None = None) -> str:
        """Authors a sensor, and gives the path of its prim. `defaults` come between its preset and its overrides."""
        with blame("preset"):
            if not entry.source:
                raise ConfigError(
                    f"is missing, and no robot has a sensor of this name{suggest(entry.name, self.sensors)}"
                )
            preset = self.load_preset(find_preset(entry.source, self.folder))
        config_type = preset.kind.config_type
        with blame("overrides" if entry.settings else f"preset: {preset.file}"):
            values = {"name": entry.name, **(defaults or {}), **typed_values(entry.settings, config_type, self.folder)}
            config = config_type.from_flat({**preset.sensor.values, **values})
            config.require_kept(values)
        self.sensors[entry.name] = parent, matrix = self._mount(entry)
        root = self.layer.add_reference(
            parent, entry.name, str(preset.file), matrix @ preset.to_sensor_frame(config.axes)
        )
        # With `axes` stated, a lidar that the rig points down draws no warning.
        self.author(preset.sensor_path(root), config, {*values, "axes"})
        return preset.sensor_path(root)

    def add_weather(self, values: Mapping[str, Any]) -> None:
        """Authors the rig's weather, in place of what the scene says of the same attributes."""
        config = WeatherConfig.from_flat(values)
        for name in values:
            for path in self.layer.prims_with(config.describe(name).usd_name) or [self.root]:
                self.author(path, config, [name])

    def author(self, path: str, config: Config, names: Iterable[str]) -> None:
        """Writes these attributes of a config on a prim."""
        accepted = config.flat()
        for name in names:
            declared = config.describe(name)
            if schema := instance_schema(name, type(config)):
                self.layer.apply_schema(path, schema)
            self.layer.author(path, declared.usd_name, declared.usd_type, accepted[name])

    def _move(self, path: str, entry: Entry) -> None:
        """Starts an existing prim at the entry's pose in the world. It keeps its scale, and what the entry omits."""
        matrix = self.layer.world_matrix(path)
        if not np.isfinite(matrix).all() or np.linalg.cond(matrix[:3, :3]) > 1e9:
            raise ConfigError(f"{path} is scaled flat, so it cannot be placed")
        if "xyz" in entry.pose_keys:
            matrix[:3, 3] = entry.pose[:3, 3]
        if entry.pose_keys != ("xyz",):
            matrix[:3, :3] = entry.pose[:3, :3] @ split_stretch(matrix[:3, :3])[1]
        self.layer.move(path, matrix)

    def _mount(self, entry: Entry) -> tuple[str, Floats]:
        """The parent prim, and the entry's pose with the parent's scale undone, so that metres stay metres."""
        if entry.parent in self.sensors:
            parent, matrix = self.sensors[entry.parent]
            return parent, matrix @ entry.pose
        with blame("parent"):
            parent = self._parent(entry.parent)
            linear = self.layer.world_matrix(parent)[:3, :3]
            if not np.isfinite(linear).all() or np.linalg.cond(linear) > 1e9:
                raise ConfigError(f"{parent} is scaled flat, so nothing can be placed on it")
        unscale: Any = np.linalg.inv(split_stretch(linear)[1])
        return parent, rigid_transform(0, unscale) @ entry.pose

    def _parent(self, text: str) -> str:
        if text in self.parents:
            return self.parents[text]
        if text in ("", "world", "/"):
            return self.root
        if not text.startswith(_TF):
            return self._prim(text, f"; for a TF frame, write {_TF}{text.rpartition('/')[2]}")
        frame = text.removeprefix(_TF).strip().lstrip("/")
        if not frame:
            raise ConfigError(f"a frame's name should follow {_TF}")
        if _TF + frame not in self.parents:
            self.parents[_TF + frame] = path = self.layer.add_xform(self.root, frame, np.eye(4))
            self.author(path, BodyConfig(follow_frame=frame), ["follow_frame"])
        return self.parents[_TF + frame]

    def _prim(self, text: str, advice: str = "") -> str:
        """A prim by its path, or by a name or `wpm:frame_id` that only it has."""
        for path in (text.rstrip("/"), f"/{text.strip('/')}"):
            if path.startswith("/") and self.layer.has(path):
                return path
        prims = list(self.layer.names())
        matches = [path for path, _, frame_id in prims if frame_id == text]
        matches = matches or [path for path, name, _ in prims if name == text]
        if len(matches) > 1:
            raise ConfigError(f"{text} could be {' or '.join(matches[:3])}; give the whole path")
        if not matches:
            known = [path if "/" in text else frame_id or name for path, name, frame_id in prims]
            known += [*self.parents, *self.sensors]
            raise ConfigError(f"there is no prim or earlier entry {text}{suggest(text, known)}{advice}")
        return matches[0]

    @cached_property
    def root(self) -> str:
        """This is the prim that holds what the rig puts in the world."""
        return self.layer.add_xform("/", "Rig", np.eye(4))
