"""Puts a rig's bases and sensors on a stage."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wpm_ros.attributes.config import Config
from wpm_ros.bodies import BodyConfig
from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.rotations import Floats, rigid_transform, split_stretch
from wpm_ros.core.suggest import suggest
from wpm_ros.rig.file import Entry, blame, read_rig, typed_values
from wpm_ros.rig.presets import find_preset, load_preset
from wpm_ros.sensors.base.prim_reader import instance_schema
from wpm_ros.usd.authoring.rig_layer import RigLayer

_TF = "tf:"


@dataclass(frozen=True)
class MountedRig:
    """What a rig added to a stage."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """The file, line and name of each entry, by the path of its prim."""
    world_axes: str = ""


def apply_rig(stage: Any, rig_path: str | os.PathLike[str]) -> MountedRig:
    """Adds the rig to a stage from `usd.open_stage`, in memory. Raises SceneError, naming file, entry and key."""
    path = Path(rig_path).expanduser()
    rig = read_rig(path)
    if not (rig.bases or rig.sensors or rig.world_axes):
        raise SceneError(f"{path}: the rig lists no sensors")
    mounter = _Mounter(RigLayer(stage), path.parent)
    names, labels = set(), {}
    for entries, add in ((rig.bases, mounter.add_base), (rig.sensors, mounter.add_sensor)):
        for entry in entries:
            with blame(entry.label, SceneError):
                if entry.name in names:
                    raise ConfigError("name: is taken by an earlier entry")
                names.add(entry.name)
                labels[add(entry)] = entry.label
    return MountedRig(labels, rig.world_axes)


class _Mounter:
    """Authors a rig's entries, in order, on one layer. Paths in them are relative to `folder`."""

    def __init__(self, layer: RigLayer, folder: Path) -> None:
        self._layer = layer
        self._folder = folder
        self._parents: dict[str, str] = {}
        """The prims of the bases and TF frames so far."""
        self._sensors: dict[str, tuple[str, Floats]] = {}
        """The parent prim and matrix of each sensor so far."""
        self._load_preset = cache(load_preset)

    def add_base(self, entry: Entry) -> str:
        """Authors a base, and gives the path of its prim."""
        values = typed_values(entry.settings, BodyConfig, self._folder) | {"frame_id": entry.name}
        config = BodyConfig.from_flat(values)
        if config.trajectory and not Path(config.trajectory).is_file():
            raise ConfigError(f"trajectory: there is no file {config.trajectory}")
        if (config.trajectory or config.follow_frame) and not np.array_equal(entry.pose, np.eye(4)):
            raise ConfigError("xyz and rpy have no effect on a base that a trajectory or a TF frame places")
        if entry.source:
            with blame("prim"):
                path = self._prim(entry.source)
        else:
            parent, matrix = self._mount(entry)
            path = self._layer.add_xform(parent, entry.name, matrix)
        self._author(path, config, values)
        self._parents[entry.name] = path
        return path

    def add_sensor(self, entry: Entry) -> str:
        """Authors a sensor, and gives the path of its prim."""
        with blame("preset"):
            preset = self._load_preset(find_preset(entry.source, self._folder))
        config_type = preset.kind.config_type
        with blame("overrides" if entry.settings else f"preset: {preset.file}"):
            values = {"name": entry.name} | typed_values(entry.settings, config_type, self._folder)
            config = config_type.from_flat({**preset.sensor.values, **values})
        self._sensors[entry.name] = parent, matrix = self._mount(entry)
        root = self._layer.add_reference(
            parent, entry.name, str(preset.file), matrix @ preset.to_sensor_frame(config.axes)
        )
        # With `axes` stated, a lidar that the rig points down draws no warning.
        self._author(preset.sensor_path(root), config, {*values, "axes"})
        return preset.sensor_path(root)

    def _author(self, path: str, config: Config, names: Iterable[str]) -> None:
        accepted = config.flat()
        for name in names:
            declared = config.describe(name)
            if schema := instance_schema(name, type(config)):
                self._layer.apply_schema(path, schema)
            self._layer.author(path, declared.usd_name, declared.usd_type, accepted[name])

    def _mount(self, entry: Entry) -> tuple[str, Floats]:
        """The parent prim, and the entry's pose with the parent's scale undone, so that metres stay metres."""
        if entry.parent in self._sensors:
            parent, matrix = self._sensors[entry.parent]
            return parent, matrix @ entry.pose
        with blame("parent"):
            parent = self._parent(entry.parent)
            linear = self._layer.world_matrix(parent)[:3, :3]
            if not np.isfinite(linear).all() or np.linalg.cond(linear) > 1e9:
                raise ConfigError(f"{parent} is scaled flat, so nothing can be placed on it")
        unscale: Any = np.linalg.inv(split_stretch(linear)[1])
        return parent, rigid_transform(0, unscale) @ entry.pose

    def _parent(self, text: str) -> str:
        if text in self._parents:
            return self._parents[text]
        if text in ("", "world", "/"):
            return self._root
        if not text.startswith(_TF):
            return self._prim(text, f"; for a TF frame, write {_TF}{text.rpartition('/')[2]}")
        frame = text.removeprefix(_TF).strip().lstrip("/")
        if not frame:
            raise ConfigError(f"a frame's name should follow {_TF}")
        if _TF + frame not in self._parents:
            self._parents[_TF + frame] = path = self._layer.add_xform(self._root, frame, np.eye(4))
            self._author(path, BodyConfig(follow_frame=frame), ["follow_frame"])
        return self._parents[_TF + frame]

    def _prim(self, text: str, advice: str = "") -> str:
        """A prim by its path, or by a name or `wpm:frame_id` that only it has."""
        for path in (text.rstrip("/"), f"/{text.strip('/')}"):
            if path.startswith("/") and self._layer.has(path):
                return path
        prims = list(self._layer.names())
        matches = [path for path, _, frame_id in prims if frame_id == text]
        matches = matches or [path for path, name, _ in prims if name == text]
        if len(matches) > 1:
            raise ConfigError(f"{text} could be {' or '.join(matches[:3])}; give the whole path")
        if not matches:
            known = [path if "/" in text else frame_id or name for path, name, frame_id in prims]
            known += [*self._parents, *self._sensors]
            raise ConfigError(f"there is no prim or earlier entry {text}{suggest(text, known)}{advice}")
        return matches[0]

    @cached_property
    def _root(self) -> str:
        return self._layer.add_xform("/", "Rig", np.eye(4))
