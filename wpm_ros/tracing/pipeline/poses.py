"""A sensor's own motion during a capture, for kernels."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats, quaternion_from_matrix, without_scale
from wpm_ros.scene.motion import WORLD, Anchoring
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.world import keyframes
from wpm_ros.tracing.world.world import World

_LEVER_M = 10.0
"""Rotation is followed well enough for points this far out. Kernels blend quaternions, which does far better."""
_ORIGIN_GRID_M = 256.0
_SHARED_ORIGIN_M = 512.0
"""A tile that starts within this distance of the origin of the tile before it, on each axis, shares that origin."""
_FARTHEST_M = 1024.0
"""Beyond this distance from the origin, float32 positions are more than the tolerance apart."""
_MOVES_TOO_FAR = "it moves or jumps about a kilometre or more within one capture"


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

    def __init__(self, world: World, nodes: Sequence[int], axes: Floats) -> None:
        self._motion, self._warnings = world.motion, world.warnings
        self._nodes, self._axes = np.array(nodes, np.int32), axes
        self._sampler = keyframes.Sampler(world.motion, self._nodes, np.ones(len(nodes), np.intp), world.warnings)
        self._spans = Mirror(world.device, wp.vec2i, len(nodes))
        self._reserve(32 * len(nodes))
        self._still_in: Anchoring | None = None
        """The anchoring under which the sensor was found to stand still, so that its keys need no update."""
        self.origins = np.zeros((len(nodes), 3))
        """The point that each tile's positions are relative to. Only the tiles' poses decide it, so output repeats."""
        self.groups = [range(len(nodes))]
        """The runs of tiles that share an origin."""
        self.ends = np.empty((len(nodes), 2, 4, 4))
        """Each tile's world pose at the start and the end of the window."""
        self.needs_lift = True
        """Whether the keys have changed since the last `lift`."""

    def update(self, start_ns: int, end_ns: int) -> None:
        """Samples the sensor's motion during a window. Raises ValueError if its pose is not finite."""
        anchoring = self._motion.anchoring
        if self._still_in is anchoring:
            return
        scales = np.linalg.norm(anchoring.offsets[self._nodes, :3, :3], axis=(1, 2))
        frames = self._sampler.sample(_LEVER_M / scales.clip(1e-9), start_ns, end_ns)
        matrices = without_scale(frames.matrices, self._axes)
        if not np.isfinite(matrices).all():
            raise ValueError("the sensor's pose is not finite")
        self.ends = matrices[np.stack([frames.firsts, frames.lasts], 1)]
        self.origins, self.groups = _choose_origins(self.ends[:, 0, :3, 3])

        by_first_key = np.argsort(frames.firsts)
        self._key_tiles = np.repeat(by_first_key, frames.counts[by_first_key])
        self._positions = matrices[:, :3, 3] - self.origins[self._key_tiles]
        self._ups = matrices[:, :3, 2]
        self._lifts_m = np.zeros(len(self._nodes))
        self.needs_lift = True
        if len(matrices) > len(self._keys.host):
            self._reserve(2 * len(matrices))
        keys = self._keys.host[: len(matrices)]
        _fill_keys(keys, frames, self._positions, matrices[:, :3, :3])
        self._spans.host[:] = np.stack([frames.firsts, frames.counts], 1)
        self._keys.push(0, len(matrices))
        self._spans.push()

        is_far = np.abs(self._positions).max(1) > _FARTHEST_M
        if is_far.any():
            # The landing of a jump at the window's very end is on no segment, and nothing is cast from it.
            is_on_segment = (keys["rate"] > 0) | (np.roll(keys["rate"], 1) > 0)
            self._warnings.warn(self._nodes[self._key_tiles[is_on_segment & is_far]], _MOVES_TOO_FAR)
        is_still = (anchoring.anchors[self._nodes] == WORLD).all()
        self._still_in = anchoring if is_still else None

    def lift(self, lifts_m: Floats) -> None:
        """Raises each tile along its own z axis from where `update` put it. The device must have been waited for."""
        if (lifts_m != self._lifts_m).any():
            self._lifts_m = lifts_m
            count = len(self._positions)
            self._keys.host["position"][:count] = self._positions + lifts_m[self._key_tiles, None] * self._ups
            self._keys.push(0, count)
        self.needs_lift = False

    def _reserve(self, keys: int) -> None:
        self._keys = Mirror(self._spans.array.device, PoseKey, keys)
        self.poses = SensorPoses()
        self.poses.spans, self.poses.keys = self._spans.array, self._keys.array


def _choose_origins(positions: Floats) -> tuple[Floats, list[range]]:
    """Returns an origin near each tile's position, and the runs of tiles that have the same one."""
    origins = np.empty_like(positions)
    groups = []
    first = 0
    while first < len(positions):
        # Adding zero turns -0.0 into 0.0, so that equal origins have equal bytes.
        origin = np.round(positions[first] / _ORIGIN_GRID_M) * _ORIGIN_GRID_M + 0.0
        too_far = np.flatnonzero(np.abs(positions[first + 1 :] - origin).max(1) > _SHARED_ORIGIN_M)
        end = first + 1 + int(too_far[0]) if len(too_far) else len(positions)
        origins[first:end] = origin
        groups.append(range(first, end))
        first = end
    return origins, groups


def _fill_keys(keys: NDArray[np.void], frames: keyframes.Keyframes, positions: Floats, rotations: Floats) -> None:
    """Writes `PoseKey` records from the positions and [3, 3] rotations at the times of `frames`."""
    durations_s = np.diff(frames.times_s, append=0)
    durations_s[frames.lasts] = 0
    rates = np.where(durations_s > keyframes.LONGEST_JUMP_S, 1 / np.maximum(durations_s, 1e-9), 0)

    to_next = np.roll(rotations, -1, 0) @ rotations.transpose(0, 2, 1)
    quaternions, turns = quaternion_from_matrix(np.array([rotations, to_next]))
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
    keys["rotation"] = _with_continuous_signs(quaternions)
    keys["velocity"] = linear
    keys["angular_velocity"] = angular


def _with_continuous_signs(quaternions: Floats) -> Floats:
    """Negates quaternions where needed, so that blending each with the next takes the short way round."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1)
    return quaternions * np.cumprod(np.append(1, flips))[:, None]
