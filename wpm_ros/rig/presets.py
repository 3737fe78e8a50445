"""Presets: USD files that hold one sensor, of any kind."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wpm_ros import usd
from wpm_ros.errors import ConfigError
from wpm_ros.resources import resource_path
from wpm_ros.rotations import CAMERA_FROM_SENSOR, Floats, nearest_rotation, rigid_transform
from wpm_ros.scene import Scene
from wpm_ros.sensors.config import suggest
from wpm_ros.sensors.kinds import MODELS
from wpm_ros.sensors.model import Definition
from wpm_ros.sensors.omni import fold, world_matrix

_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")


@dataclass(frozen=True, eq=False)
class Preset:
    file: Path
    scene: Scene
    sensor: Definition

    def sensor_path(self, root: str) -> str:
        """Where the sensor is once the file is referenced at `root`."""
        return root + self.sensor.path.removeprefix(self.scene.default_prim)

    def to_sensor_frame(self, axes: str) -> Floats:
        """From the default prim's own units and axes to the sensor's frame, when the sensor has these `axes`."""
        scene = self.scene
        sensor = world_matrix(scene, self.sensor.path)
        frame_to_node = scene.stage_axes @ (CAMERA_FROM_SENSOR if axes == "camera" else np.eye(3))
        frame = rigid_transform(sensor[:3, 3], nearest_rotation(sensor[:3, :3]) @ frame_to_node)
        units = rigid_transform(0, scene.stage_axes * scene.meters_per_unit)
        return np.linalg.inv(frame) @ world_matrix(scene, scene.default_prim) @ units


def find_preset(text: str, folder: Path) -> Path:
    """A bundled preset by name, or a USD file relative to `folder`."""
    bundled = {path.stem: path for path in sorted(resource_path("presets").glob("*.usda"))}
    own = (folder / Path(text).expanduser()).absolute()
    is_file_name = text.lower().endswith(_SUFFIXES)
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
    scene = usd.read_scene(usd.open_stage(file), str(file))
    if scene.default_prim not in scene.hierarchy.nodes:
        raise ConfigError(f"{file} has no defaultPrim; name the sensor, or a prim above it, in the file's header")
    found = (sensor for model in MODELS for sensor in model.discover(scene, []))
    sensors = [sensor for sensor in found if f"{sensor.path}/".startswith(f"{scene.default_prim}/")]
    if len(sensors) != 1:
        raise ConfigError(f"{file} should hold one sensor at or below {scene.default_prim}, not {len(sensors)}")
    return Preset(file, scene, sensors[0])
