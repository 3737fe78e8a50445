"""Presets: USD files that hold one sensor, of any kind."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wpm_ros import usd
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.resources import resource_path
from wpm_ros.core.rotations import Floats, nearest_rotation, rigid_transform, sensor_axes
from wpm_ros.core.suggest import fold, suggest
from wpm_ros.scene.data import Scene
from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.discovery import find_sensors
from wpm_ros.sensors.kinds import SENSOR_PATTERNS

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")


@dataclass(frozen=True, eq=False)
class Preset:
    """A USD file with one sensor, as it was read."""

    file: Path
    scene: Scene
    kind: SensorKind
    sensor: Definition

    def sensor_path(self, root: str) -> str:
        """Where the sensor is once the file is referenced at `root`."""
        return root + self.sensor.path.removeprefix(self.scene.default_prim)

    def to_sensor_frame(self, axes: str) -> Floats:
        """The transform from the default prim's units and axes to the frame of a sensor that has these `axes`."""
        scene = self.scene
        sensor = scene.hierarchy.world_matrix(self.sensor.path)
        rotation = nearest_rotation(sensor[:3, :3]) @ sensor_axes(scene.stage_axes, axes)
        frame = rigid_transform(sensor[:3, 3], rotation)
        units = rigid_transform(0, scene.stage_axes * scene.meters_per_unit)
        return np.linalg.inv(frame) @ scene.hierarchy.world_matrix(scene.default_prim) @ units


def find_preset(text: str, folder: Path) -> Path:
    """A bundled preset by name, or a USD file relative to `folder`."""
    bundled = {path.stem: path for path in sorted(resource_path("presets").glob("*.usda"))}
    own = (folder / Path(text).expanduser()).absolute()
    is_file_name = text.lower().endswith(USD_SUFFIXES)
    for name, path in bundled.items():
        if fold(text) == fold(name) or (fold(text) == fold(path.name) and not own.exists()):
            return path
    if not is_file_name:
        hint = next(
            (f" (did you mean {name}?)" for name in bundled if fold(text) in fold(name)), suggest(text, bundled)
        )
        raise ConfigError(f"there is no {text}{hint}; give a USD file, or one of {', '.join(bundled)}")
    return own


def load_preset(file: Path) -> Preset:
    scene = usd.read_scene(usd.open_stage(file), str(file), SENSOR_PATTERNS)
    if scene.default_prim not in scene.hierarchy.nodes:
        raise ConfigError(f"{file} has no defaultPrim; name the sensor, or a prim above it, in the file's header")
    root = f"{scene.default_prim}/"
    sensors = [found for found in find_sensors(scene, []) if f"{found.definition.path}/".startswith(root)]
    if len(sensors) != 1:
        raise ConfigError(f"{file} should hold one sensor at or below {scene.default_prim}, not {len(sensors)}")
    return Preset(file, scene, *sensors[0])
