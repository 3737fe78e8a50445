"""The bodies in ROS: poses come in from TF and `cmd_vel`, and TF and odometry go out."""

import math
from collections import defaultdict
from functools import partial

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from wpm_ros.bodies import Body, BodyConfig
from wpm_ros.bodies.course import BaseCourse, Course
from wpm_ros.bodies.driven_base import BaseState, DrivenBase
from wpm_ros.bodies.follower import Follower, Reference
from wpm_ros.bodies.odometer import Odometer
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.pose import Pose
from wpm_ros.core.timing import MAX_TIME_NS
from wpm_ros.engine.engine import Engine
from wpm_ros.ros.frames.base_drive import BaseDrive
from wpm_ros.ros.frames.following import missing_transform
from wpm_ros.ros.frames.frame_tree import TF_PERIOD_NS, FrameTree, PrimFrame, transform_message
from wpm_ros.ros.frames.odometry import ODOMETRY_PERIOD_NS, ground_truth, ground_truth_topics
from wpm_ros.ros.frames.physics_topics import PhysicsInput, PhysicsOutput
from wpm_ros.ros.frames.robot_topics import RobotTopics
from wpm_ros.ros.frames.tf import EXACT_SUFFIX, Tf
from wpm_ros.ros.parameters.settings import DriverSettings
from wpm_ros.ros.transport.endpoints import Outlet
from wpm_ros.sensors.base.ros.output import StaticFrame


class MovingBodies:
    """Gives the engine a motion source for each base and each followed frame, and publishes how the bodies move.

    Only the primary process drives the bases; the others follow their TF frames. Times are the scene's.
    """

    def __init__(self, node: Node, engine: Engine, tree: FrameTree, settings: DriverSettings) -> None:
        self.followers: list[Follower] = []
        self.drives: list[BaseDrive] = []
        self.sources: dict[PrimFrame, MotionSource] = {}
        self._engine, self._tree, self._primary = engine, tree, settings.primary
        configs = {frame: frame.body.config for frame in tree.frames.values() if frame.body}
        follows = any(item.follow_frame or (item.cmd_vel_topic and not self._primary) for item in configs.values())
        self.tf = Tf(node, tree.world, publish=settings.publish_tf, follows=follows)
        has_physics = engine.physics.world is not None
        self._physics_output = PhysicsOutput(node, engine, tree.world) if has_physics and self._primary else None
        self._physics_input = PhysicsInput(node, engine) if has_physics and not self._primary else None
        self._odom_origins = {tree.world: Pose()}
        for frame, config in configs.items():
            if frame.body and config.cmd_vel_topic:
                self.sources[frame] = self._base(node, frame, frame.body)
            elif config.follow_frame:
                self.sources[frame] = self._follower(frame, config, self._nearest_body(frame))
        # The bases go first, since any followed frame may hang below one.
        engine.sources += [*(drive.base for drive in self.drives), *self.followers]
        self._robots = [
            RobotTopics(node, robot, tree, self.tf, primary=self._primary) for robot in engine.robots.running.values()
        ]
        for robot in self._robots:
            if robot.follower:
                engine.sources.insert(engine.sources.index(robot.running.articulation) + 1, robot.follower)
                robot.running.articulation.loosen()
        self._truths = [
            (Outlet(node, Odometry, topic, 100), frame) for topic, frame in ground_truth_topics(tree) if self._primary
        ]
        self._moving: list[PrimFrame] = []
        self._simulated: list[PrimFrame] = []
        self._next_tick_ns = self._next_truth_ns = self._next_simulated_ns = 0
        self._transforms: defaultdict[int, list[TransformStamped]] = defaultdict(list)
        """The links that `publish` has yet to send, by tick."""
        self._odometry: list[tuple[int, Outlet, Odometry]] = []

    @property
    def origin_ns(self) -> int:
        """The ROS time of the scene's time zero."""
        return self.tf.buffer.origin_ns

    @property
    def outlets(self) -> list[Outlet]:
        outlets = [self.tf.outlet, *(drive.outlet for drive in self.drives), *(outlet for outlet, _ in self._truths)]
        outlets += [robot.outlet for robot in self._robots]
        outlets += [self._physics_output.outlet] if self._physics_output else []
        return [outlet for outlet in outlets if outlet]

    def publish_frames(self, extras: list[StaticFrame]) -> None:
        """Publishes the static frames, with the sensors' `extras`. To be called again after an edit."""
        frames = self._tree.owned(self._engine.sensors, bodies=self._primary)
        self._simulated = [frame for frame in frames if self._tree.is_simulated(frame)]
        self._moving = [frame for frame in frames if frame.moves and frame not in self._simulated]
        for frame in (*self._moving, *self._simulated):
            self.tf.claim(self._tree.parent_name(frame), frame.name)
        mounts, extras = self._tree.static_frames(frames), self._tree.extra_frames(extras)
        if self._primary and len(self._odom_origins) > 1:
            # `map` is to be the parent of `odom`, so the world hangs below it.
            odom_frame, origin = list(self._odom_origins.items())[1]
            if not any(drive.config.odom_frame == self._tree.world for drive in self.drives):
                extras = [*extras, StaticFrame(odom_frame, self._tree.world, origin.inverse().matrix())]
        self.tf.set_static(mounts, extras)

    def poll(self) -> None:
        """Takes in the transforms and the commands that have arrived."""
        self.tf.poll()
        if self._physics_input:
            self._physics_input.poll()
        for drive in self.drives:
            drive.poll()
        for robot in self._robots:
            robot.poll()

    def restart(self, now_ns: int, previous_ns: int | None) -> None:
        """Forgets what belongs to the time before. `previous_ns` is where the clock was before it went back."""
        if previous_ns is not None:
            self.tf.buffer.forget_later_than((now_ns + previous_ns) // 2 + self.origin_ns)
        self._next_tick_ns, self._next_truth_ns = now_ns - now_ns % TF_PERIOD_NS, now_ns
        self._next_simulated_ns = self._next_tick_ns
        if self._physics_output:
            self._physics_output.restart()
        self._transforms.clear()
        self._odometry.clear()
        for robot in self._robots:
            robot.restart(now_ns, went_back=previous_ns is not None)

    def forget_moving_links(self) -> None:
        """Forgets all that was heard on /tf. Before we reset our own clock, none of it can be from the new run."""
        self.tf.buffer.forget_later_than(-MAX_TIME_NS)

    def skip_to(self, time_ns: int) -> None:
        """Leaves out everything up to `time_ns`, when the clock jumps forward. The bases stop."""
        if time_ns > self._next_tick_ns - TF_PERIOD_NS:
            self._next_tick_ns, self._next_truth_ns = time_ns - time_ns % TF_PERIOD_NS + TF_PERIOD_NS, time_ns
            self._next_simulated_ns = self._next_tick_ns
            if self._physics_output:
                self._engine.physics.skip_to(time_ns)
            for drive in self.drives:
                drive.base.skip_to(time_ns)
            for robot in self._robots:
                robot.skip_to(time_ns)

    def sample_frames(self, now_ns: int) -> None:
        """Notes the links of the frames that the scene itself moves. It comes before the engine advances.

        It goes on to the first tick at or after `now_ns`, so that TF covers every stamp that is published.
        """
        ticks_ns = range(self._next_tick_ns, now_ns + TF_PERIOD_NS, TF_PERIOD_NS)
        self._next_tick_ns += len(ticks_ns) * TF_PERIOD_NS
        rows = self._tree.transforms(self._moving, ticks_ns, self.origin_ns)
        for tick_ns, transforms in zip(ticks_ns, rows, strict=True):
            self._transforms[tick_ns] += transforms
            self.tf.remember(transforms)

    def publish(self, now_ns: int, *, lossless: bool) -> None:
        """Publishes TF, odometry and ground truth, once the engine has advanced to `now_ns`."""
        if self._physics_output:
            self._physics_output.publish(self.origin_ns, lossless=lossless)
        self._sample_simulated_frames(now_ns)
        for robot in self._robots:
            for tick_ns, transforms in robot.sample(now_ns).items():
                self._transforms[tick_ns] += transforms
        for tick_ns in sorted(self._transforms):
            self.tf.publish(self._transforms.pop(tick_ns), lossless=lossless)
        for robot in self._robots:
            robot.publish(now_ns, lossless=lossless)
        for time_ns, outlet, message in self._odometry:
            if time_ns <= now_ns:
                outlet.publish(message, lossless=lossless)
        self._odometry = [item for item in self._odometry if item[0] > now_ns]
        if known := self._engine.known_span_ns():
            self._publish_truth(max(self._next_truth_ns, known[0]), min(now_ns, known[1]), lossless=lossless)

    def waiting_for(self, now_ns: int) -> str:
        """Why the followed frame that is furthest behind has no later pose. Empty if none is followed."""
        for robot in self._robots:
            if reason := robot.waiting_for(now_ns):
                return reason
        if self._physics_input and (reason := self._physics_input.waiting_for(now_ns)):
            return reason
        if not self.followers:
            return ""
        last = min(self.followers, key=lambda item: -math.inf if item.known_until_ns is None else item.known_until_ns)
        return missing_transform(last, self.tf.buffer, now_ns, self._tree.world)

    def _sample_simulated_frames(self, now_ns: int) -> None:
        """Notes the links of the frames that physics moves, as far as their poses are known."""
        if not self._simulated:
            return
        known_ns = max(self._engine.motion.last_pose_ns(frame.node) or 0 for frame in self._simulated)
        ticks_ns = range(self._next_simulated_ns, min(now_ns + TF_PERIOD_NS, known_ns + 1), TF_PERIOD_NS)
        self._next_simulated_ns += len(ticks_ns) * TF_PERIOD_NS
        rows = self._tree.transforms(self._simulated, ticks_ns, self.origin_ns)
        for tick_ns, transforms in zip(ticks_ns, rows, strict=True):
            self._transforms[tick_ns] += transforms
            self.tf.remember(transforms)

    def _base(self, node: Node, frame: PrimFrame, body: Body) -> MotionSource:
        config = body.config
        start = Pose.from_matrix(self._tree.poses(frame, 0)[0])
        origin = self._odom_origins.setdefault(config.odom_frame, start)
        if self._physics_input and config.is_solid:
            return self._physics_input.relay
        if not self._primary:
            self.tf.follow_exactly(frame.name)
            return self._follower(frame, config, Reference(config.odom_frame, offset=origin))
        in_odom = Pose() if origin is start else origin.inverse() @ start
        base = DrivenBase(config, self._course(frame, config), origin, in_odom)
        if config.is_solid:
            self._engine.physics.connect(frame.node, base)
        drive = BaseDrive(node, base, frame.name)
        base.on_tick = partial(self._note_state, drive, self._engine.robots.odometer(body.path))
        self.drives.append(drive)
        self.tf.claim(config.odom_frame, frame.name)
        self.tf.claim(config.odom_frame, frame.name + EXACT_SUFFIX)
        return base

    def _follower(self, frame: PrimFrame, config: BodyConfig, reference: Reference) -> Follower:
        carriers = [source for other, source in self.sources.items() if _carries(other, frame)]
        follower = Follower(self._course(frame, config), self.tf.buffer, frame.name, reference, carriers)
        self.followers.append(follower)
        return follower

    def _course(self, frame: PrimFrame, config: BodyConfig) -> Course:
        if config.cmd_vel_topic:
            return BaseCourse(self._engine.motion, frame.node, frame.axes, config)
        return Course(self._engine.motion, frame.node, frame.axes, config.teleport_speed)

    def _nearest_body(self, frame: PrimFrame) -> Reference:
        """The frame of the nearest body above `frame`, or else the world's."""
        above = frame.parent
        while above and not above.body:
            above = above.parent
        return Reference(above.name, above.node, above.axes) if above else Reference(self._tree.world)

    def _note_state(self, drive: BaseDrive, odometer: Odometer, state: BaseState) -> None:
        reading = odometer.update(state)
        stamp_ns, odom_frame = state.time_ns + self.origin_ns, drive.config.odom_frame
        transform = transform_message(stamp_ns, odom_frame, drive.frame, *state.pose)
        self.tf.remember([transform])
        if reading.pose != state.pose:
            self._transforms[state.time_ns].append(transform_message(stamp_ns, odom_frame, drive.frame, *reading.pose))
            transform.child_frame_id += EXACT_SUFFIX
        self._transforms[state.time_ns].append(transform)
        for robot in self._robots:
            if robot.running.base == odometer.path:
                robot.readings.append(reading)
        if drive.outlet and state.time_ns % ODOMETRY_PERIOD_NS == 0:
            self._odometry.append((state.time_ns, drive.outlet, drive.odometry(reading, stamp_ns)))

    def _publish_truth(self, from_ns: int, until_ns: int, *, lossless: bool) -> None:
        times_ns = range(from_ns + -from_ns % ODOMETRY_PERIOD_NS, until_ns + 1, ODOMETRY_PERIOD_NS)
        self._next_truth_ns = max(from_ns, until_ns + 1)
        for outlet, frame in self._truths:
            if times_ns and outlet.subscribers():
                for message in ground_truth(self._tree, frame, times_ns, self.origin_ns):
                    outlet.publish(message, lossless=lossless)


def _carries(carrier: PrimFrame, frame: PrimFrame) -> bool:
    return frame.parent is not None and (frame.parent is carrier or _carries(carrier, frame.parent))
