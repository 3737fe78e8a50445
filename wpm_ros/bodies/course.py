"""Turning a stream of poses into the keys of a node's motion."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats, rigid_transform
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory

_AT_REST = (0.0,) * 6


class Course:
    """The path of a frame that `axes` takes to a node. A move faster than `teleport_speed_mps` is a jump.

    A base and a TF follower both go through this, so a process that follows another's base gets the very same keys.
    """

    def __init__(self, motion: Motion, node: int, axes: Floats, teleport_speed_mps: float) -> None:
        self.motion = motion
        self.node = node
        self.node_in_frame = Pose.from_matrix(rigid_transform((0, 0, 0), axes.T))
        self._teleport_speed_mps = teleport_speed_mps
        self._recent: list[tuple[int, Pose]] = []
        """The last two keys since the last jump."""

    def restart(self) -> None:
        """Makes the next pose a jump, since it need not be anywhere near the last."""
        self._recent = []

    def extend(self, poses: Iterable[tuple[int, Pose]]) -> None:
        """Adds the frame's world poses, whose times follow all earlier ones."""
        batch: list[tuple[int, Pose]] = []
        for time_ns, frame_pose in poses:
            pose = frame_pose @ self.node_in_frame
            if self._is_jump(time_ns, pose):
                self._add(batch + self._coasted(time_ns))
                self._jump(time_ns, pose)
                batch, self._recent = [], [(time_ns, pose)]
            else:
                batch.append((time_ns, pose))
                self._recent = [self._recent[-1], (time_ns, pose)]
        self._add(batch)

    def _is_jump(self, time_ns: int, pose: Pose) -> bool:
        if not self._recent:
            return True
        last_ns, last = self._recent[-1]
        return math.dist(pose.position, last.position) * NS_PER_S > self._teleport_speed_mps * (time_ns - last_ns)

    def _coasted(self, time_ns: int) -> list[tuple[int, Pose]]:
        """The key before a jump: the node repeats its last move in its own axes, so that an IMU feels no change."""
        if len(self._recent) < 2:
            return []
        (before_ns, before), (last_ns, last) = self._recent
        move = Pose().toward(before.inverse() @ last, (time_ns - last_ns) / (last_ns - before_ns))
        return [(time_ns, last @ move)]

    def _jump(self, time_ns: int, pose: Pose) -> None:
        self.motion.drive(self.node, time_ns, *pose, jump=True)

    def _add(self, keys: list[tuple[int, Pose]]) -> None:
        if keys:
            self.motion.drive_along(self.node, _trajectory(keys))


class BaseCourse(Course):
    """The course of a planar base, whose keys carry its velocity so that an IMU on it needs no later poses.

    A key's velocity is that of the arc which leads to it, and so is half a tick old. It is found from the keys
    because a process that follows the base through TF has nothing else, and has to get the same bytes.
    """

    def __init__(self, motion: Motion, node: int, axes: Floats, config: BodyConfig) -> None:
        super().__init__(motion, node, axes, config.teleport_speed)
        self._config = config
        self._last_key = 0, Pose()
        self._has_jumped = False

    def _jump(self, time_ns: int, pose: Pose) -> None:
        super()._jump(time_ns, pose)
        self._last_key = time_ns, pose
        self._has_jumped = True
        self._add_with_velocities([self._last_key], [_AT_REST])

    def _add(self, keys: list[tuple[int, Pose]]) -> None:
        if not keys:
            return
        before = self._last_key
        velocities = [
            _arc_velocity(start.inverse() @ end, (end_ns - start_ns) / NS_PER_S)
            for (start_ns, start), (end_ns, end) in pairwise([before, *keys])
        ]
        if self._has_jumped and not self._reachable_from_rest(velocities[0], (keys[0][0] - before[0]) / NS_PER_S):
            # The base was already under way, as a process that starts late finds it.
            self._add_with_velocities([before], velocities[:1])
        self._add_with_velocities(keys, velocities)
        self._last_key = keys[-1]
        self._has_jumped = False

    def _reachable_from_rest(self, velocity: tuple[float, ...], duration_s: float) -> bool:
        return (
            math.hypot(*velocity[:3]) <= self._config.max_linear_acceleration * duration_s
            and math.hypot(*velocity[3:]) <= self._config.max_angular_acceleration * duration_s
        )

    def _add_with_velocities(self, keys: list[tuple[int, Pose]], velocities: list[tuple[float, ...]]) -> None:
        self.motion.drive_along(self.node, replace(_trajectory(keys), velocities=np.array(velocities)))


def _trajectory(keys: list[tuple[int, Pose]]) -> Trajectory:
    return Trajectory.from_keys([(time_ns, *pose) for time_ns, pose in keys])


def _arc_velocity(move: Pose, duration_s: float) -> tuple[float, ...]:
    """Returns the steady linear and angular velocity, in a body's own axes, that make a move within a plane."""
    *axis, cosine = move.rotation
    sine = math.hypot(*axis)
    arc_over_chord = math.atan2(sine, abs(cosine)) / sine if sine else 1.0
    # Halfway along an arc, the body's velocity is parallel to the chord.
    half_chord = (Pose().toward(move, 0.5).inverse() @ move).position
    scale = 2 * arc_over_chord / duration_s
    return *(scale * value for value in half_chord), *(math.copysign(scale, cosine) * value for value in axis)
