"""Moving a prim as a TF frame moves."""

import math

import numpy as np

from wpm_ros.bodies.pose import Pose
from wpm_ros.bodies.transform_buffer import Chain, TransformBuffer
from wpm_ros.engine import Engine
from wpm_ros.motion import WORLD
from wpm_ros.ros.frame_tree import FrameTree, PrimFrame
from wpm_ros.rotations import rigid_transform, split_stretch
from wpm_ros.sensors.timing import MAX_TIME_NS, NS_PER_S

_WINDOW_NS = 10 * NS_PER_S
"""Stamps farther than this from the clock are of no use to it."""


class Follower:
    """Gives a prim a key at every stamp of its TF chain, so that its motion does not depend on when they arrive.

    `reference` is the frame that it is looked up in. That lies at `offset` from `carrier`, or else from the world.
    """

    def __init__(
        self,
        engine: Engine,
        tree: FrameTree,
        frame: PrimFrame,
        reference: str,
        carrier: PrimFrame | None = None,
        offset: Pose | None = None,
    ) -> None:
        self.frame = frame
        self.reference = reference
        self._motion = engine.motion
        self._tree = tree
        self._carrier = carrier
        self._offset = offset or Pose()
        self._node_in_frame = Pose.from_matrix(rigid_transform((0, 0, 0), frame.axes.T))
        self._parent = int(engine.scene.hierarchy.parents[frame.node])
        self._scale = np.eye(4)
        self._scale[:3, :3] = split_stretch(self._motion.matrices([frame.node], 0)[0, 0, :3, :3])[1]
        self._placed: Pose | None = None
        self._teleport_speed_mps = frame.body.config.teleport_speed if frame.body else math.inf
        self._course: list[tuple[int, Pose]] = []
        """The last two keys since the last jump."""
        self.span_ns: tuple[int, int] | None = None
        """The scene times from which and until which the prim's pose is known."""

    def restart(self) -> None:
        self.span_ns = None

    def feed(self, buffer: TransformBuffer, now_ns: int, origin_ns: int, carrier_known_ns: int) -> None:
        """Passes on what is new in `buffer`, up to the scene time until which the carrier's own pose is known."""
        chain = buffer.chain(self.frame.name, self.reference)
        if chain is None:
            return
        if not chain.moving:
            self._place(chain.pose(0))
            return
        if self.span_ns and self.span_ns[1] == MAX_TIME_NS:
            self.span_ns = None
        first_ns, last_ns = (time_ns - origin_ns for time_ns in chain.span_ns())
        after_ns = max(first_ns - 1, now_ns - _WINDOW_NS, self.span_ns[1] if self.span_ns else -MAX_TIME_NS)
        until_ns = min(last_ns, now_ns + _WINDOW_NS, carrier_known_ns)
        if until_ns > after_ns:
            self._drive(chain, after_ns, until_ns, origin_ns)

    def waiting_for(self, buffer: TransformBuffer, now_ns: int, origin_ns: int) -> str:
        name, chain = self.frame.name, buffer.chain(self.frame.name, self.reference)
        wanted = f"waiting for the transform from {self.reference} to {name}"
        if chain and chain.moving:
            latest_s, now_s = chain.span_ns()[1] / NS_PER_S, (now_ns + origin_ns) / NS_PER_S
            hint = "; does its publisher have use_sim_time set?" if abs(latest_s - now_s) > 1e6 else ""
            return f"{wanted}: the latest is stamped {latest_s:.3f} s, and the clock is at {now_s:.3f} s{hint}"
        root = buffer.ancestry(name)[-1]
        if root == name:
            return f"{wanted}: nothing on /tf or /tf_static gives {name} a parent"
        hint = f"; if that is the scene's origin, set world_frame:={root}" if self.reference == self._tree.world else ""
        return f"{wanted}: the root of its tree is {root}{hint}"

    def _drive(self, chain: Chain, after_ns: int, until_ns: int, origin_ns: int) -> None:
        stamps = {stamp - origin_ns for stamp in chain.stamps_ns(after_ns + origin_ns, until_ns + origin_ns)}
        if self._carrier:
            stamps.update(self._motion.key_times([self._carrier.node], after_ns, until_ns).tolist())
        for time_ns in sorted(stamps):
            pose = self._world_pose(chain.pose(time_ns + origin_ns), time_ns)
            self._add_key(time_ns, pose)
            self.span_ns = (self.span_ns[0] if self.span_ns else time_ns, time_ns)

    def _add_key(self, time_ns: int, pose: Pose) -> None:
        jump = self.span_ns is None
        if not jump:
            (before_ns, before), (last_ns, last) = self._course[0], self._course[-1]
            jump = math.dist(pose.position, last.position) * NS_PER_S > self._teleport_speed_mps * (time_ns - last_ns)
            if jump and before_ns < last_ns:
                # Until the jump it repeats its last move, in its own axes, so that an IMU feels no change.
                move = Pose().toward(before.inverse() @ last, (time_ns - last_ns) / (last_ns - before_ns))
                self._motion.drive(self.frame.node, time_ns, *(last @ move))
        self._motion.drive(self.frame.node, time_ns, *pose, jump=jump)
        self._course = [(time_ns, pose)] if jump else [self._course[-1], (time_ns, pose)]

    def _place(self, pose: Pose) -> None:
        """A fixed mount becomes part of the hierarchy, and so rides exactly on whatever carries it."""
        if pose != self._placed:
            parent = np.eye(4) if self._parent == WORLD else self._motion.matrices([self._parent], 0)[0, 0]
            self._motion.place(
                self.frame.node, np.linalg.pinv(parent) @ self._world_pose(pose, 0).matrix() @ self._scale
            )
            self._placed = pose
        self.span_ns = (-MAX_TIME_NS, MAX_TIME_NS)

    def _world_pose(self, pose: Pose, time_ns: int) -> Pose:
        reference = Pose.from_matrix(self._tree.poses(self._carrier, time_ns)[0]) if self._carrier else self._offset
        return reference @ pose @ self._node_in_frame
