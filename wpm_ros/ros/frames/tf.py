"""The process's traffic on /tf and /tf_static."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Sequence

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from wpm_ros.bodies.transform_buffer import TransformBuffer
from wpm_ros.core.pose import MAX_POSITION_M, Pose
from wpm_ros.ros.frames.frame_tree import static_transform
from wpm_ros.ros.transport.endpoints import Inlet, Outlet, latched
from wpm_ros.sensors.base.ros.messages import nanoseconds
from wpm_ros.sensors.base.ros.output import StaticFrame

_log = logging.getLogger("wpm_ros")

_POLLS_PER_READ = 20
"""How seldom /tf is read when no prim follows a frame."""
_REPEAT_S = 0.5
EXACT_SUFFIX = "_exact"
"""Beside a base whose odometry has errors, a frame with this suffix is where it would be without them."""


class Tf:
    """Publishes this process's frames and listens for those of others. It gives up any that another publishes."""

    def __init__(self, node: Node, world: str, *, publish: bool, follows: bool) -> None:
        """Unless a prim `follows` a frame, /tf is read only now and then, to find frames with another parent."""
        self.buffer = TransformBuffer()
        self.outlet = Outlet(node, TFMessage, "/tf", 1000) if publish else None
        self._static_outlet = Outlet(node, TFMessage, "/tf_static", latched()) if publish else None
        self._inlet = Inlet(node, TFMessage, "/tf", 2000 if follows else 10)
        self._static_inlet = Inlet(node, TFMessage, "/tf_static", latched(100))
        self._world = world
        self._follows = follows
        self._polls = 0
        self._lock = threading.RLock()
        self._parents: dict[str, str] = {}
        """The parent of each frame that this process computes."""
        self._foreign_parents: dict[str, str] = {}
        self._statics: list[StaticFrame] = []
        self._mounts: dict[str, StaticFrame] = {}
        self._ceded: set[str] = set()
        self._left: dict[str, set[str]] = {}
        """The links of each robot that a robot_state_publisher publishes for now."""
        self._robot_links: set[str] = set()
        self._followed_bases: set[str] = set()
        self._malformed: set[str] = set()
        self._latest: list[TransformStamped] = []
        self._listeners = 0
        self._repeated_s = 0.0

    def claim(self, parent: str, child: str) -> None:
        """Declares a moving frame as this process's, so that its echo is not taken for another's."""
        self._parents[child] = parent

    def leave(self, robot: str, frames: set[str]) -> None:
        """Leaves these of a robot's frames to another node, and takes back the others."""
        with self._lock:
            if frames != self._left.get(robot, set()):
                self._left = self._left | {robot: frames}
                self._publish_static()

    def add_robot_links(self, frames: Iterable[str]) -> None:
        """Declares a robot's links. It is normal for another node to place the frames below them."""
        self._robot_links.update(frames)

    def follow_exactly(self, frame: str) -> None:
        """Has the buffer hold another process's base without the errors of its odometry."""
        self._followed_bases.add(frame)

    def is_foreign(self, frame: str) -> bool:
        """Whether another node has given a parent to a frame that is none of ours."""
        return frame in self._foreign_parents

    def set_static(self, mounts: Sequence[StaticFrame], extras: Iterable[StaticFrame]) -> None:
        """Replaces all static frames. Unlike `extras`, `mounts` keep their poses for good."""
        with self._lock:
            self._statics = [*mounts, *extras]
            self._mounts = {frame.child: frame for frame in mounts}
            self._parents |= {frame.child: frame.parent for frame in self._statics}
            if not self._polls:
                # Listeners keep a static frame for good, so one that is known to be another's is never sent.
                self._hear_static()
            self.remember(map(static_transform, self._statics), static=True)
            self._publish_static()

    def publish(self, transforms: Iterable[TransformStamped], *, latest: bool = True, lossless: bool = False) -> None:
        kept = [item for item in transforms if self._is_ours(item.child_frame_id)]
        if self.outlet and kept:
            self.outlet.publish(TFMessage(transforms=kept), lossless=lossless)
            if latest:
                self._latest = kept

    def remember(self, transforms: Iterable[TransformStamped], *, static: bool = False) -> None:
        """Puts this process's own links in the buffer, since a followed frame may hang below one of them."""
        for transform in transforms if self._follows else ():
            if transform.child_frame_id not in self._ceded:
                self._buffer_transform(transform, static=static)

    def repeat_latest(self, *, regularly: bool) -> None:
        """While time stands still, repeats the latest transforms for a new listener, or `regularly` for all."""
        listeners = self.outlet.subscribers() if self.outlet else 0
        if listeners > self._listeners or (regularly and time.monotonic() - self._repeated_s > _REPEAT_S):
            self.publish(self._latest)
            self._repeated_s = time.monotonic()
        self._listeners = listeners

    def poll(self) -> None:
        self._polls += 1
        if self._follows or self._polls % _POLLS_PER_READ == 0:
            with self._lock:
                ceded = len(self._ceded)
                self._hear_static()
                for message in self._inlet.take():
                    for transform in self._without_errors(message.transforms):
                        self._hear(transform, static=False)
                if len(self._ceded) > ceded:
                    self._publish_static()

    def _is_ours(self, frame: str) -> bool:
        return frame not in self._ceded and not any(frame in left for left in self._left.values())

    def _without_errors(self, transforms: Sequence[TransformStamped]) -> Sequence[TransformStamped]:
        for base in self._followed_bases:
            links = {transform.child_frame_id: transform for transform in transforms}
            if base in links and base + EXACT_SUFFIX in links:
                links[base].transform = links[base + EXACT_SUFFIX].transform
        return transforms

    def _publish_static(self) -> None:
        if self._static_outlet and self._statics:
            kept = [static_transform(frame) for frame in self._statics if self._is_ours(frame.child)]
            self._static_outlet.publish(TFMessage(transforms=kept))

    def _hear_static(self) -> None:
        for message in self._static_inlet.take():
            for transform in message.transforms:
                self._hear(transform, static=True)

    def _buffer_transform(self, transform: TransformStamped, *, static: bool) -> None:
        if pose := self._pose(transform):
            parent, child = transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")
            self.buffer.add(parent, child, nanoseconds(transform.header.stamp), pose, static=static)

    def _hear(self, transform: TransformStamped, *, static: bool) -> None:
        parent, child = transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")
        is_moved_mount = child in self._mounts and self._differs(transform, self._mounts[child])
        if parent == self._parents.get(child) and not is_moved_mount:
            return  # It is our own echo.
        if child not in self._parents:
            if self._foreign_parents.get(child) != parent:
                self._foreign_parents[child] = parent
                self._break_loop()
        elif self._is_below_a_link(child):
            # A robot's SDF and its URDF often differ by centimetres, which is no reason for a warning.
            reason = f"another node places {child} otherwise than the robot's file, so the driver leaves its TF to it"
            self._cede(child, f"{reason}. Sensors still measure from where the file puts them", logging.INFO)
        else:
            self._cede(
                child,
                f"another node publishes {parent} -> {child}, so the driver no longer publishes that frame. The prim "
                f'stays where the scene puts it, unless it has wpm:body:follow_frame = "{child}"',
            )
        if self._follows and (child not in self._parents or child in self._ceded):
            self._buffer_transform(transform, static=static)

    def _break_loop(self) -> None:
        """Stops hanging the world below a base's `odom`, once other nodes put it above."""
        frame = odom = self._parents.get(self._world)
        for _ in self._foreign_parents:
            frame = self._foreign_parents.get(frame or "")
            if frame == self._world:
                self._cede(frame, f"other nodes put {odom} below {frame}, so the driver no longer links the two")

    def _is_below_a_link(self, frame: str) -> bool:
        for _ in self._parents:
            frame = self._parents.get(frame, "")
            if not frame or frame in self._robot_links:
                break
        return frame in self._robot_links

    def _cede(self, child: str, reason: str, level: int = logging.WARNING) -> None:
        if child not in self._ceded:
            self._ceded.add(child)
            self.buffer.remove(child)
            if self.outlet:
                _log.log(level, "%s", reason)

    def _differs(self, transform: TransformStamped, frame: StaticFrame) -> bool:
        pose = self._pose(transform)
        return pose is not None and not np.allclose(pose.matrix(), frame.transform, rtol=0, atol=1e-3)

    def _pose(self, transform: TransformStamped) -> Pose | None:
        shift, turn = transform.transform.translation, transform.transform.rotation
        position, rotation = (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
        length = math.hypot(*rotation)
        if math.hypot(*position) <= MAX_POSITION_M and abs(length - 1) < 0.01:
            # A base must reach another process bit for bit, which dividing by a length of almost one would spoil.
            return Pose(position, rotation if abs(length - 1) < 1e-12 else tuple(value / length for value in rotation))
        if transform.child_frame_id not in self._malformed:
            self._malformed.add(transform.child_frame_id)
            _log.warning("a transform to %s is ignored: it is not a finite, rigid pose", transform.child_frame_id)
        return None
