"""Turning a stream of poses into the keys of a node's motion."""

import math
from collections.abc import Iterable

from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats, rigid_transform
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory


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
                self.motion.drive(self.node, time_ns, *pose, jump=True)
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

    def _add(self, keys: list[tuple[int, Pose]]) -> None:
        if keys:
            self.motion.drive_along(self.node, Trajectory.from_keys([(time_ns, *pose) for time_ns, pose in keys]))
