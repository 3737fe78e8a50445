"""Moving prims to the poses that a program gives them."""

from collections.abc import Mapping

from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.pose import Pose
from wpm_ros.scene.motion import Motion


class GivenPoses(MotionSource):
    """The poses of `Simulation.set_pose`. A prim stays at its last one, so nothing ever waits for this source."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self.time_ns = 0
        self._next_poses: dict[int, Pose] = {}

    def move(self, node: int, pose: Pose, time_ns: int | None, *, jump: bool) -> None:
        """Has the node reach `pose` at `time_ns`. With no time it moves during the next step, or jumps at once."""
        if time_ns is None and not jump:
            self._next_poses[node] = pose
            return
        if time_ns is None:
            self.cancel(node)
        elif not jump and time_ns > self.time_ns:
            self._motion.move_on(node, self.time_ns, time_ns, pose)
            return
        self._motion.hold(node, self.time_ns)
        self._motion.drive(node, self.time_ns if time_ns is None else time_ns, *pose, jump=jump)

    @property
    def next_poses(self) -> Mapping[int, Pose]:
        """The poses that nodes are to reach during the next step."""
        return self._next_poses

    def cancel(self, node: int) -> None:
        """Forgets the move that the node was to make during the next step."""
        self._next_poses.pop(node, None)

    def advance(self, until_ns: int) -> None:
        for node, pose in self._next_poses.items():
            self._motion.move_on(node, self.time_ns, until_ns, pose)
        self._next_poses.clear()
        self.time_ns = until_ns

    def reset(self, time_ns: int) -> None:
        self._next_poses.clear()
        self.time_ns = time_ns
