"""Moving a prim as a TF frame moves. It needs no ROS: the transforms come from a buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wpm_ros.bodies.course import Course
from wpm_ros.bodies.source import MotionSource
from wpm_ros.bodies.transform_buffer import Chain, TransformBuffer
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats, split_stretch
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S
from wpm_ros.scene.motion import WORLD

_WINDOW_NS = 10 * NS_PER_S
"""Stamps farther than this from the clock are of no use to it."""


@dataclass(frozen=True, eq=False)
class Reference:
    """The TF frame in which a follower is looked up. It rides on `node`, or else lies at `offset` in the world."""

    name: str
    node: int | None = None
    axes: Floats | None = None
    """The [3, 3] rotation from the frame to its node."""
    offset: Pose = field(default_factory=Pose)


class Follower(MotionSource):
    """Gives a prim a key at every stamp of its TF chain, so that its motion does not depend on when they arrive.

    `carriers` are the sources that move the prims above it. It never gets ahead of them.
    """

    order = 2

    def __init__(
        self,
        course: Course,
        buffer: TransformBuffer,
        frame: str,
        reference: Reference,
        carriers: Sequence[MotionSource] = (),
    ) -> None:
        self.frame = frame
        self.reference = reference
        self.node = course.node
        self.known_until_ns = None
        self._course = course
        self._motion = course.motion
        self._buffer = buffer
        self._carriers = carriers
        self._scale = np.eye(4)
        self._scale[:3, :3] = split_stretch(self._motion.matrices([self.node], 0)[0, 0, :3, :3])[1]
        self._placed: Pose | None = None

    def reset(self, time_ns: int) -> None:
        self.known_until_ns = None
        self._course.restart()

    def advance(self, until_ns: int) -> None:
        limits_ns = [carrier.known_until_ns for carrier in self._carriers if carrier.known_until_ns is not None]
        chain = self._buffer.chain(self.frame, self.reference.name)
        if chain is None or len(limits_ns) < len(self._carriers):
            return
        if not chain.moving:
            self._place(chain.pose(0))
            return
        if self.known_until_ns == MAX_TIME_NS:  # The chain was static until now.
            self.reset(until_ns)
        first_ns, last_ns = (stamp_ns - self._buffer.origin_ns for stamp_ns in chain.span_ns())
        known_ns = -MAX_TIME_NS if self.known_until_ns is None else self.known_until_ns
        after_ns = max(first_ns - 1, until_ns - _WINDOW_NS, known_ns)
        last_ns = min(last_ns, until_ns + _WINDOW_NS, *limits_ns)
        if last_ns > after_ns:
            self._follow(chain, after_ns, last_ns)

    def _follow(self, chain: Chain, after_ns: int, until_ns: int) -> None:
        origin_ns = self._buffer.origin_ns
        stamps = {stamp - origin_ns for stamp in chain.stamps_ns(after_ns + origin_ns, until_ns + origin_ns)}
        if self.reference.node is not None:
            stamps.update(self._motion.key_times([self.reference.node], after_ns, until_ns).tolist())
        if not stamps:
            return
        times_ns = sorted(stamps)
        references = zip(times_ns, self._reference_poses(times_ns), strict=True)
        self._course.extend((time_ns, reference @ chain.pose(time_ns + origin_ns)) for time_ns, reference in references)
        if self.known_until_ns is None:
            self.known_from_ns = times_ns[0]
        self.known_until_ns = times_ns[-1]

    def _place(self, pose: Pose) -> None:
        """Makes a fixed mount part of the hierarchy, so that it rides exactly on whatever carries it."""
        if pose != self._placed:
            parent = self._motion.parent(self.node)
            parent_matrix = np.eye(4) if parent == WORLD else self._motion.matrices([parent], 0)[0, 0]
            in_world = self._reference_poses([0])[0] @ pose @ self._course.node_in_frame
            self._motion.place(self.node, np.linalg.pinv(parent_matrix) @ in_world.matrix() @ self._scale)
            self._placed = pose
        self.known_from_ns, self.known_until_ns = -MAX_TIME_NS, MAX_TIME_NS

    def _reference_poses(self, times_ns: Sequence[int]) -> list[Pose]:
        reference = self.reference
        if reference.node is None:
            return [reference.offset] * len(times_ns)
        return list(map(Pose.from_matrix, self._motion.poses([reference.node], times_ns, reference.axes)[0]))
