"""A sensor's own motion during a capture, for kernels."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats, quaternion_from_matrix, without_scale
from wpm_ros.scene.motion import WORLD, Anchoring, Motion
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.world import keyframes

_LEVER_M = 10.0
"""Rotation is followed well enough for points this far out. Kernels blend quaternions, which does far better."""
_ORIGIN_GRID_M = 256.0


@wp.struct
class PoseKey:
    """A pose key is a sensor's pose at one time, and its velocity from there to the next key."""

    time: float
    rate: float
    """1 / the time to the next key; 0 at the last key and across a jump."""
    position: wp.vec3
    rotation: wp.quat
    velocity: wp.vec3
    angular_velocity: wp.vec3


@wp.struct
class SensorPoses:
    """These are the keys of all a sensor's tiles during one capture."""

    spans: wp.array[wp.vec2i]
    """Each tile's first key and number of keys."""
    keys: wp.array[PoseKey]


@wp.func
def _key_at(poses: SensorPoses, tile: int, time: float) -> int:
    key = poses.spans[tile][0]
    count = poses.spans[tile][1]
    while count > 1:
        half = count >> 1
        if poses.keys[key + half].time <= time:
            key += half
        count -= half
    return key


@wp.func
def sensor_pose(poses: SensorPoses, tile: int, time: float) -> wp.transform:
    """Returns the transform from the sensor's frame (x forward, z up) to the world.

    Outside the capture's window it is the pose at the nearer end.
    """
    key = _key_at(poses, tile, time)
    position = poses.keys[key].position
    rotation = poses.keys[key].rotation
    if poses.keys[key].rate > 0.0:
        share = wp.clamp((time - poses.keys[key].time) * poses.keys[key].rate, 0.0, 1.0)
        position += (poses.keys[key + 1].position - position) * share
        rotation += (poses.keys[key + 1].rotation - rotation) * share
        rotation *= 1.0 / wp.length(rotation)
    return wp.transform(position, rotation)


@wp.func
def sensor_velocity(poses: SensorPoses, tile: int, time: float, lever: wp.vec3) -> wp.vec3:
    """Returns the velocity of the point that rides at `lever` (in world axes) from the sensor's origin."""
    key = _key_at(poses, tile, time)
    return poses.keys[key].velocity + wp.cross(poses.keys[key].angular_velocity, lever)


class PoseTable:
    """A pose table keeps a sensor's `SensorPoses` up to date on the device.

    `poses` is replaced only when its keys have to grow, so launches that hold it can be replayed.
    """

    def __init__(self, motion: Motion, device: wp.Device, nodes: Sequence[int], axes: Floats) -> None:
        self._motion, self._nodes, self._axes = motion, np.array(nodes, np.int32), axes
        self._spans = Mirror(device, wp.vec2i, len(nodes))
        self._reserve(32 * len(nodes))
        self._still_in: Anchoring | None = None
        """The anchoring under which the sensor was found to stand still, so that its keys need no update."""
        self.origin = np.zeros(3)
        """The point that kernels' positions are relative to. It depends only on tile zero, so that output repeats."""
        self.ends = np.empty((len(nodes), 2, 4, 4))
        """Each tile's world pose at the start and the end of the window."""

    def update(self, start_ns: int, end_ns: int) -> None:
        """Samples the sensor's motion during a window. Raises ValueError if its pose is not finite."""
        anchoring = self._motion.anchoring
        if self._still_in is anchoring:
            return
        scales = np.linalg.norm(anchoring.offsets[self._nodes, :3, :3], axis=(1, 2))
        radii = _LEVER_M / scales.clip(1e-9)
        frames = keyframes.sample(self._motion, self._nodes, radii, (start_ns, end_ns), np.zeros(3))
        matrices = without_scale(frames.matrices, self._axes)
        if not np.isfinite(matrices).all():
            raise ValueError("the sensor's pose is not finite")
        self.ends = matrices[np.stack([frames.firsts, frames.lasts], 1)]
        # Adding zero turns -0.0 into 0.0, so that equal origins have equal bytes.
        self.origin = np.round(self.ends[0, 0, :3, 3] / _ORIGIN_GRID_M) * _ORIGIN_GRID_M + 0.0

        if len(matrices) > len(self._keys.host):
            self._reserve(2 * len(matrices))
        _fill_keys(self._keys.host[: len(matrices)], frames, matrices[:, :3, 3] - self.origin, matrices[:, :3, :3])
        self._spans.host[:] = np.stack([frames.firsts, frames.counts], 1)
        self._keys.push(0, len(matrices))
        self._spans.push()
        is_still = (anchoring.anchors[self._nodes] == WORLD).all()
        self._still_in = anchoring if is_still else None

    def _reserve(self, keys: int) -> None:
        self._keys = Mirror(self._spans.array.device, PoseKey, keys)
        self.poses = SensorPoses()
        self.poses.spans, self.poses.keys = self._spans.array, self._keys.array


def _fill_keys(keys: NDArray[np.void], frames: keyframes.Keyframes, positions: Floats, rotations: Floats) -> None:
    """Writes `PoseKey` records from the positions and [3, 3] rotations at the times of `frames`."""
    durations_s = np.diff(frames.times_s, append=0)
    durations_s[frames.lasts] = 0
    rates = np.where(durations_s > keyframes.LONGEST_JUMP_S, 1 / np.maximum(durations_s, 1e-9), 0)

    turns = quaternion_from_matrix(np.roll(rotations, -1, 0) @ rotations.transpose(0, 2, 1))
    half_angles = np.arccos(turns[:, 3:].clip(max=1))
    angular = 2 * turns[:, :3] / np.sinc(half_angles / np.pi) * rates[:, None]
    linear = (np.roll(positions, -1, 0) - positions) * rates[:, None]
    # A tile's last key has no next one, so it keeps the velocity that it arrived with.
    before_lasts = np.maximum(frames.lasts - 1, frames.firsts)
    linear[frames.lasts] = linear[before_lasts]
    angular[frames.lasts] = angular[before_lasts]

    keys["time"] = frames.times_s
    keys["rate"] = rates
    keys["position"] = positions
    keys["rotation"] = _with_continuous_signs(quaternion_from_matrix(rotations))
    keys["velocity"] = linear
    keys["angular_velocity"] = angular


def _with_continuous_signs(quaternions: Floats) -> Floats:
    """Negates quaternions where needed, so that blending each with the next takes the short way round."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1)
    return quaternions * np.cumprod(np.append(1, flips))[:, None]
