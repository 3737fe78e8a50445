"""Keeping the bodies abreast of the clock: poses in from TF and `cmd_vel`, TF and odometry out."""

from collections import deque

from nav_msgs.msg import Odometry
from rclpy.node import Node

from wpm_ros.bodies.pose import Pose
from wpm_ros.engine import Engine
from wpm_ros.ros.base_drive import BaseDrive
from wpm_ros.ros.endpoints import Outlet
from wpm_ros.ros.following import Follower
from wpm_ros.ros.frame_tree import TF_PERIOD_NS, FrameTree, PrimFrame, transform_message
from wpm_ros.ros.odometry import ODOMETRY_PERIOD_NS, ground_truth, ground_truth_topics
from wpm_ros.ros.outputs.base import StaticFrame
from wpm_ros.ros.settings import DriverSettings
from wpm_ros.ros.tf import Tf
from wpm_ros.sensors.timing import MAX_TIME_NS


class MovingBodies:
    """Times are the scene's. A base reaches its prim as a TF frame does, so other processes get the very same keys."""

    def __init__(self, node: Node, engine: Engine, tree: FrameTree, settings: DriverSettings) -> None:
        self.origin_ns = 0
        self.followers: list[Follower] = []
        self.drives: list[BaseDrive] = []
        self._engine, self._tree, self._primary = engine, tree, settings.primary
        self._odom_origins = {tree.world: Pose()}
        for frame in tree.frames.values():
            self._add(node, frame)
        follows = len(self.followers) > len(self.drives)
        self.tf = Tf(node, tree.world, publish=settings.publish_tf, follows=follows)
        self._truths = [
            (Outlet(node, Odometry, topic, 100), frame) for topic, frame in ground_truth_topics(tree) if self._primary
        ]
        for drive in self.drives:
            self.tf.claim(drive.config.odom_frame, drive.frame)
        self._moving: list[PrimFrame] = []
        self._tick_ns: int | None = None
        """The last multiple of the TF period that was reached."""
        self._truth_ns = 0
        self._odometry: deque[tuple[int, Outlet, Odometry]] = deque()

    @property
    def outlets(self) -> list[Outlet]:
        outlets = [self.tf.outlet, *(drive.outlet for drive in self.drives), *(outlet for outlet, _ in self._truths)]
        return [outlet for outlet in outlets if outlet]

    def publish_frames(self, extras: list[StaticFrame]) -> None:
        """Publishes the static frames, with the sensors' `extras`. To be called again after an edit."""
        frames = self._tree.owned(self._engine.sensors, bodies=self._primary)
        self._moving = [frame for frame in frames if frame.moves]
        for frame in self._moving:
            self.tf.claim(self._tree.parent_name(frame), frame.name)
        mounts = self._tree.static_frames(frames)
        if self._primary and len(self._odom_origins) > 1:
            # `map` is to be the parent of `odom`, so the world hangs below it.
            odom_frame, origin = list(self._odom_origins.items())[1]
            if not any(drive.config.odom_frame == self._tree.world for drive in self.drives):
                extras = [*extras, StaticFrame(odom_frame, self._tree.world, origin.inverse().matrix())]
        self.tf.set_static(mounts, extras)

    def poll(self) -> None:
        self.tf.poll()
        for drive in self.drives:
            drive.poll()

    def restart(self, now_ns: int, previous_ns: int | None) -> None:
        """Puts the bases back at their start. `previous_ns` is where the clock was before it went back."""
        self._engine.motion.reset()
        if previous_ns is not None:
            self.tf.buffer.forget_later_than((now_ns + previous_ns) // 2 + self.origin_ns)
            for drive in self.drives:
                drive.restart()
        for follower in self.followers:
            follower.restart()
        self._tick_ns, self._truth_ns = None, now_ns
        self._odometry.clear()

    def skip_to(self, time_ns: int) -> None:
        """For a jump forward, which the bases sit out."""
        if self._tick_ns is not None and time_ns > self._tick_ns:
            self._tick_ns, self._truth_ns = time_ns - time_ns % TF_PERIOD_NS, time_ns
            for drive in self.drives:
                drive.base.stop()

    def advance(self, now_ns: int, *, lossless: bool) -> tuple[int, int] | None:
        """The times from which and until which every pose is known, or None if some pose never was."""
        self._tick_through(now_ns, lossless=lossless)
        known_from_ns, known_until_ns = -MAX_TIME_NS, MAX_TIME_NS
        for follower in self.followers:
            carriers = [other.span_ns for other in self.followers if _carries(other.frame, follower.frame)]
            if None not in carriers:
                limit_ns = min((span[1] for span in carriers if span), default=MAX_TIME_NS)
                follower.feed(self.tf.buffer, now_ns, self.origin_ns, limit_ns)
        for follower in self.followers:
            if follower.span_ns is None:
                return None
            known_from_ns, known_until_ns = (
                max(known_from_ns, follower.span_ns[0]),
                min(known_until_ns, follower.span_ns[1]),
            )
        self._truth_ns = max(self._truth_ns, known_from_ns)
        self._publish_truth(min(now_ns, known_until_ns), lossless=lossless)
        return known_from_ns, known_until_ns

    def waiting_for(self, now_ns: int) -> str:
        """About the frame that is furthest behind."""
        latest = min(self.followers, key=lambda follower: follower.span_ns[1] if follower.span_ns else -MAX_TIME_NS)
        return latest.waiting_for(self.tf.buffer, now_ns, self.origin_ns)

    def _add(self, node: Node, frame: PrimFrame) -> None:
        if frame.body and frame.body.config.cmd_vel_topic:
            config, start = frame.body.config, Pose.from_matrix(self._tree.poses(frame, 0)[0])
            origin = self._odom_origins.setdefault(config.odom_frame, start)
            self.followers.append(Follower(self._engine, self._tree, frame, config.odom_frame, offset=origin))
            if self._primary:
                self.drives.append(
                    BaseDrive(node, config, frame.name, Pose() if origin is start else origin.inverse() @ start)
                )
        elif frame.body and frame.body.config.follow_frame:
            carrier = frame.parent
            while carrier and not carrier.body:
                carrier = carrier.parent
            reference = carrier.name if carrier else self._tree.world
            self.followers.append(Follower(self._engine, self._tree, frame, reference, carrier))

    def _tick_through(self, now_ns: int, *, lossless: bool) -> None:
        """Goes on to the first tick at or after `now_ns`, so that TF covers every stamp that is published."""
        first_ns = now_ns - now_ns % TF_PERIOD_NS if self._tick_ns is None else self._tick_ns + TF_PERIOD_NS
        ticks_ns = range(first_ns, now_ns + TF_PERIOD_NS, TF_PERIOD_NS)
        for tick_ns, transforms in zip(
            ticks_ns, self._tree.transforms(self._moving, ticks_ns, self.origin_ns), strict=True
        ):
            stamp_ns = tick_ns + self.origin_ns
            for drive in self.drives:
                if self._tick_ns is not None:
                    drive.base.advance(TF_PERIOD_NS)
                link = drive.pose()
                self.tf.buffer.add(drive.config.odom_frame, drive.frame, stamp_ns, link)
                transforms.append(transform_message(stamp_ns, drive.config.odom_frame, drive.frame, *link))
                if drive.outlet and tick_ns % ODOMETRY_PERIOD_NS == 0:
                    self._odometry.append((tick_ns, drive.outlet, drive.odometry(stamp_ns)))
            self.tf.publish(transforms, lossless=lossless)
            self._tick_ns = tick_ns
        while self._odometry and self._odometry[0][0] <= now_ns:
            _, outlet, message = self._odometry.popleft()
            outlet.publish(message, lossless=lossless)

    def _publish_truth(self, until_ns: int, *, lossless: bool) -> None:
        times_ns = range(self._truth_ns + -self._truth_ns % ODOMETRY_PERIOD_NS, until_ns + 1, ODOMETRY_PERIOD_NS)
        self._truth_ns = max(self._truth_ns, until_ns + 1)
        for outlet, frame in self._truths:
            if times_ns and outlet.subscribers():
                for message in ground_truth(self._tree, frame, times_ns, self.origin_ns):
                    outlet.publish(message, lossless=lossless)


def _carries(carrier: PrimFrame, frame: PrimFrame) -> bool:
    return frame.parent is not None and (frame.parent is carrier or _carries(carrier, frame.parent))
