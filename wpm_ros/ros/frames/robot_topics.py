"""A robot in the driver: joint states come in and go out, with the TF of its movable joints."""

import logging
import time
from collections import deque

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from wpm_ros.bodies.joint_follower import JointFollower
from wpm_ros.bodies.odometer import Reading
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.robots import RunningRobot
from wpm_ros.ros.frames.frame_tree import TF_PERIOD_NS, FrameTree
from wpm_ros.ros.frames.odometry import ODOMETRY_PERIOD_NS
from wpm_ros.ros.frames.robot_description import Description
from wpm_ros.ros.frames.robot_messages import OWN_JOINT_STATES, RobotMessages
from wpm_ros.ros.frames.tf import Tf
from wpm_ros.ros.transport.endpoints import Inlet, Outlet
from wpm_ros.sensors.base.ros.messages import nanoseconds

_log = logging.getLogger("wpm_ros")

_REVIEW_S = 0.25
_MOST_LAG_NS = 10 * NS_PER_S
"""How far back the joints are still published once the states that they follow catch up."""
_SAME_POSITION = 1e-3
_FROM_ANY_PUBLISHER = QoSProfile(depth=2000, reliability=ReliabilityPolicy.BEST_EFFORT)


class RobotTopics:
    """The topics of one robot. Every process follows its joint states, and only the primary one publishes."""

    def __init__(self, node: Node, running: RunningRobot, tree: FrameTree, tf: Tf, *, primary: bool) -> None:
        self.running = running
        self.readings: deque[Reading] = deque(maxlen=2 * _MOST_LAG_NS // TF_PERIOD_NS)
        """The base's odometry at the ticks that are yet to be published, which its owner adds."""
        robot = running.robot
        self._node, self._tf, self._primary = node, tf, primary
        self._messages = RobotMessages(tree, running)
        self._followed = Inlet(node, JointState, robot.followed_topic, 2000) if robot.followed_topic else None
        self.follower = JointFollower(running.articulation) if self._followed else None
        publishes = primary and robot.joints and robot.joint_states_topic
        self.outlet = Outlet(node, JointState, robot.joint_states_topic, 100) if publishes else None
        self._rivals: Inlet | None = None
        """What other nodes publish on our own topic, unless that is the followed one."""
        self._their_joints: set[str] = set()
        self._unsent: deque[tuple[int, JointState]] = deque()
        self._next_tick_ns = 0
        self._reviewed_s = 0.0
        self._warnings: set[str] = set()
        self._description = None
        if primary:
            for frame in self._messages.jointed.values():
                tf.claim(tree.parent_name(frame), frame.name)
            tf.add_robot_links(frame.name for frame in self._messages.links)
            topics = [endpoint.topic for endpoint in (self.outlet, self._followed) if endpoint]
            self._description = Description(node, self._messages, tf, topics)

    def poll(self) -> None:
        """Takes in the joint states that have arrived, and now and then looks for other publishers."""
        for message in self._followed.take() if self._followed else ():
            if message.header.frame_id != OWN_JOINT_STATES:
                self._follow(message)
        for message in self._rivals.take() if self._rivals else ():
            if message.header.frame_id != OWN_JOINT_STATES:
                self._give_way(message)
        if self._description and time.monotonic() - self._reviewed_s > _REVIEW_S:
            self._reviewed_s = time.monotonic()
            self._description.review()
            self._review_rivals()

    def restart(self, now_ns: int, *, went_back: bool) -> None:
        self._next_tick_ns = now_ns - now_ns % TF_PERIOD_NS
        self.readings.clear()
        self._unsent.clear()
        if went_back and self._followed and self.follower:
            list(self._followed.take())
            self.follower.forget()

    def skip_to(self, time_ns: int) -> None:
        self._next_tick_ns = max(self._next_tick_ns, time_ns - time_ns % TF_PERIOD_NS + TF_PERIOD_NS)

    def sample(self, now_ns: int) -> dict[int, list[TransformStamped]]:
        """Returns the joints' TF by tick, on to the first at or after `now_ns`, as far as the joints are known."""
        last_ns: int | None = now_ns + TF_PERIOD_NS - 1
        if self.follower:
            self.skip_to(max(now_ns - _MOST_LAG_NS, self.follower.known_from_ns - 1))
            known_ns = self.follower.known_until_ns
            last_ns = None if known_ns is None else min(known_ns, now_ns + TF_PERIOD_NS - 1)
        if last_ns is None or not (self._primary and self.running.robot.joints):
            return {}
        rows = {}
        for tick_ns in range(self._next_tick_ns, last_ns + 1, TF_PERIOD_NS):
            while len(self.readings) > 1 and self.readings[1].time_ns <= tick_ns:
                self.readings.popleft()
            states = self.running.joint_states(tick_ns, self.readings[0] if self.readings else None)
            stamp_ns = tick_ns + self._tf.buffer.origin_ns
            rows[tick_ns] = self._messages.transforms(states, stamp_ns)
            own = {name: state for name, state in states.items() if name not in self._their_joints}
            if own and self.outlet and tick_ns % ODOMETRY_PERIOD_NS == 0:
                self._unsent.append((tick_ns, self._messages.joint_state(own, stamp_ns)))
            self._next_tick_ns = tick_ns + TF_PERIOD_NS
        return rows

    def publish(self, now_ns: int, *, lossless: bool) -> None:
        """Publishes the sampled joint states that the clock has reached."""
        while self.outlet and self._unsent and self._unsent[0][0] <= now_ns:
            self.outlet.publish(self._unsent.popleft()[1], lossless=lossless)

    def waiting_for(self, now_ns: int) -> str:
        """Says why the joints are not known up to `now_ns`. It is empty if they are."""
        follower, origin_ns = self.follower, self._tf.buffer.origin_ns
        if not (follower and self._followed):
            return ""
        if follower.known_until_ns is not None and follower.known_until_ns >= now_ns:
            return ""
        wanted, clock = (
            f"waiting for {self._followed.topic}",
            f"the clock is at {(now_ns + origin_ns) / NS_PER_S:.3f} s",
        )
        if follower.stray_ns is not None:
            latest = f"the latest is stamped {(follower.stray_ns + origin_ns) / NS_PER_S:.3f} s"
            return f"{wanted}: {latest}, and {clock}; does its publisher have use_sim_time set?"
        if follower.known_until_ns is None:
            return f"{wanted}: no message has given a position to any of {', '.join(self.running.articulation.joints)}"
        latest = f"{follower.slowest_joint()} was last stamped {(follower.known_until_ns + origin_ns) / NS_PER_S:.3f} s"
        return f"{wanted}: {latest}, and {clock}"

    def _follow(self, message: JointState) -> None:
        if not (self.follower and self._followed):
            return
        stamp_ns = nanoseconds(message.header.stamp)
        try:
            positions = dict(zip(message.name, message.position, strict=True)) if message.position else {}
            self.follower.hear(stamp_ns - self._tf.buffer.origin_ns if stamp_ns else None, positions)
        except ValueError:
            self._warn_once(f"{self._followed.topic}: messages without one finite position for each name are ignored")
        if self.outlet and self.outlet.topic == self._followed.topic:
            self._their_joints.update(message.name)

    def _give_way(self, message: JointState) -> None:
        """Stops publishing the joints that another node does, and warns if it moves one that is not followed."""
        self._their_joints.update(message.name)
        for name, position in zip(message.name, message.position, strict=False):
            joint = self.running.articulation.joints.get(name)
            is_still = joint and not (self.follower or joint.leader or joint.config.wheel_radius)
            if is_still and self.outlet and abs(position) > _SAME_POSITION:
                self._warn_once(
                    f"another node moves {name} on {self.outlet.topic}, but its link stays where it is in the scene; "
                    "set the robot's follow_joint_states to that topic"
                )

    def _review_rivals(self) -> None:
        if not self.outlet:
            return
        if self._node.count_publishers(self.outlet.topic) < 2:
            self._their_joints.clear()
        elif not (self._rivals or (self._followed and self._followed.topic == self.outlet.topic)):
            self._rivals = Inlet(self._node, JointState, self.running.robot.joint_states_topic, _FROM_ANY_PUBLISHER)

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            _log.warning("%s", message)
