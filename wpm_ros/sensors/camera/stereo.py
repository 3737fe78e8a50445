"""The rectification and the projection that a camera publishes, alone or as the right one of a stereo pair."""

from os.path import commonpath

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats, sensor_axes
from wpm_ros.core.suggest import suggest
from wpm_ros.scene.data import PrimData, Scene
from wpm_ros.sensors.base.prim_reader import read_values
from wpm_ros.sensors.camera.config import CameraConfig
from wpm_ros.sensors.camera.lens import Lens
from wpm_ros.sensors.camera.optics import SENSOR_FROM_OPTICAL, read_optics

_ALIGNMENT = 1e-3
"""How far two angles, in radians, or two lengths, as a ratio, may differ and still count as the same."""


def own_matrices(lens: Lens) -> tuple[Floats, Floats]:
    """Returns the R and the P of a lens: its file's, or else those of a single camera."""
    rectification = np.reshape(lens.rectification, (3, 3)) if lens.rectification else np.eye(3)
    projection = np.reshape(lens.projection, (3, 4)) if lens.projection else lens.matrix @ np.eye(3, 4)
    return rectification, projection


def left_camera(scene: Scene, path: str, name: str) -> PrimData | None:
    """Returns the left camera of the pair whose right one is at `path`, if it is one. `name` is its `stereo_left`."""
    cameras = [prim for prim in scene.prims.values() if CameraConfig.api_schema in prim.schemas and prim.path != path]
    if name:
        found = [prim for prim in cameras if name in _names(prim)]
        if not found:
            known = [each for prim in cameras for each in _names(prim)]
            raise ConfigError(f"stereo_left: there is no other camera {name}{suggest(name, known)}")
    elif scene.prims[path].attributes.get("stereoRole") == "right":
        found = [prim for prim in cameras if prim.attributes.get("stereoRole") == "left"]
    else:
        return None
    # Each robot of a fleet has a camera of that name, and the nearest in the hierarchy is this one's.
    return max(found, key=lambda prim: len(commonpath([prim.path, path])), default=None)


def paired_matrices(
    scene: Scene, path: str, config: CameraConfig, lens: Lens, left: PrimData, warnings: list[str]
) -> tuple[Floats, Floats]:
    """Returns the R and the P that rectify the camera at `path` to the left one, as they stand at the start.

    Raises ConfigError if it is not straight to the right of that camera.
    """
    left_config = CameraConfig.from_flat(read_values(left, CameraConfig, []))
    left_size = left_config.width, left_config.height
    left_lens = read_optics(left, scene.meters_per_unit, left_config, left_size, []).lens
    left_rectification, left_projection = own_matrices(left_lens.resized(lens.width, lens.height))
    if left_size != (lens.width, lens.height) or left_config.rate != config.rate:
        warnings.append(f"{left.path} starts with another size or rate, which a stereo matcher cannot pair")

    left_turn, left_position = _optical_pose(scene, left.path, left_config)
    turn, position = _optical_pose(scene, path, config)
    rectified_from_world = left_rectification @ left_turn.T
    baseline, below, ahead = rectified_from_world @ (position - left_position)
    if baseline <= 0 or np.hypot(below, ahead) > _ALIGNMENT * baseline:
        raise ConfigError(
            f"stereo_left: this camera should be straight to the right of {left.path}, and is "
            f"{baseline:.4g} m to the right of it, {below:.4g} m below and {ahead:.4g} m ahead"
        )
    projection = left_projection.copy()
    projection[0, 3] = -projection[0, 0] * baseline
    stated = own_matrices(lens)[1][0]
    if stated[3] and abs(-stated[3] / stated[0] / baseline - 1) > _ALIGNMENT:
        message = f"the calibration's baseline is {-stated[3] / stated[0]:.4g} m, but P has the {baseline:.4g} m"
        warnings.append(f"{message} that the cameras are apart")
    return rectified_from_world @ turn, projection


def _names(prim: PrimData) -> tuple[str, ...]:
    name = prim.path.rpartition("/")[2]
    return prim.path, name, str(prim.attributes.get("wpm:name", name)).rpartition("/")[2]


def _optical_pose(scene: Scene, path: str, config: CameraConfig) -> tuple[Floats, Floats]:
    """Returns the rotation from a camera's optical frame to the world, and its position, as authored."""
    matrix = scene.hierarchy.world_matrix(path)
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return left @ right @ sensor_axes(scene.stage_axes, config.axes) @ SENSOR_FROM_OPTICAL, matrix[:3, 3]
