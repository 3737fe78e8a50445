"""A sensor's own motion during a capture, for kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.rotations import quaternion_from_matrix, without_scale
from wpm_ros.scene.motion import Motion
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.world import keyframes

_LEVER_M = 10.0
"""Rotation is followed well enough for points this far out. Kernels blend quaternions, which does far better."""
_ORIGIN_GRID_M = 256.0


@wp.struct
class PoseKey:
    time: float
    rate: float
    """1 / the time to the next key; 0 at the last key and across a jump."""
    position: wp.vec3
    rotation: wp.quat
    velocity: wp.vec3
    angular_velocity: wp.vec3


@wp.struct
class SensorPoses:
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
    """Sensor frame (x forward, z up) to world. Outside the window it is the pose at the nearer end."""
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
    """Of the point that rides at `lever` (world axes) from the sensor's origin."""
    key = _key_at(poses, tile, time)
    return poses.keys[key].velocity + wp.cross(poses.keys[key].angular_velocity, lever)


class PoseTable:
    """`poses` is replaced only when its keys have to grow."""

    def __init__(self, motion: Motion, device: Any, nodes: Sequence[int], axes: NDArray[np.float64]) -> None:
        self._motion, self._nodes, self._axes = motion, np.array(nodes, np.int32), axes
        self._spans = Mirror(device, wp.vec2i, len(nodes))
        self._reserve(32 * len(nodes))
        self._still_since: object = None
        self.origin = np.zeros(3)
        """What kernels' positions are relative to. It depends on tile zero's position alone, so output repeats."""
        self.ends = np.empty((len(nodes), 2, 4, 4))
        """Each tile's world pose at the start and the end of the window."""

    def update(self, start_ns: int, end_ns: int) -> None:
        anchoring = self._motion.anchoring
        if self._still_since is anchoring:
            return
        radii = np.full(len(self._nodes), _LEVER_M) / np.linalg.norm(
            anchoring.offsets[self._nodes, :3, :3], axis=(1, 2)
        ).clip(1e-9)
        frames = keyframes.sample(self._motion, self._nodes, radii, (start_ns, end_ns), np.zeros(3))
        matrices, lasts = without_scale(frames.matrices, self._axes), frames.firsts + frames.counts - 1
        if not np.isfinite(matrices).all():
            raise ValueError("the sensor's pose is not finite")
        self.ends = matrices[np.stack([frames.firsts, lasts], 1)]
        self.origin = np.round(self.ends[0, 0, :3, 3] / _ORIGIN_GRID_M) * _ORIGIN_GRID_M + 0.0

        positions, rotations = matrices[:, :3, 3] - self.origin, quaternion_from_matrix(matrices[:, :3, :3])
        rotations[1:] *= np.cumprod(np.where((rotations[1:] * rotations[:-1]).sum(1) < 0, -1, 1))[:, None]
        durations_s = np.diff(frames.times_s, append=0)
        durations_s[lasts] = 0
        rates = np.where(durations_s > 1.5e-9, 1 / np.maximum(durations_s, 1e-9), 0)[:, None]
        turns = quaternion_from_matrix(np.roll(matrices[:, :3, :3], -1, 0) @ matrices[:, :3, :3].transpose(0, 2, 1))
        angular = 2 * turns[:, :3] / np.sinc(np.arccos(turns[:, 3:].clip(max=1)) / np.pi) * rates
        linear = (np.roll(positions, -1, 0) - positions) * rates
        before_lasts = np.maximum(lasts - 1, frames.firsts)
        linear[lasts], angular[lasts] = linear[before_lasts], angular[before_lasts]

        if len(positions) > len(self._keys.host):
            self._reserve(2 * len(positions))
        keys = self._keys.host[: len(positions)]
        keys["time"], keys["rate"], keys["position"], keys["rotation"] = (
            frames.times_s,
            rates[:, 0],
            positions,
            rotations,
        )
        keys["velocity"], keys["angular_velocity"] = linear, angular
        self._spans.host[:] = np.stack([frames.firsts, frames.counts], 1)
        self._keys.push(0, len(positions))
        self._spans.push()
        self._still_since = anchoring if (anchoring.anchors[self._nodes] < 0).all() else None

    def _reserve(self, keys: int) -> None:
        self._keys = Mirror(self._spans.array.device, PoseKey, keys)
        self.poses = SensorPoses()
        self.poses.spans, self.poses.keys = self._spans.array, self._keys.array
