"""Publishing a robot's description, or leaving it and the links' TF to a robot_state_publisher."""

import logging
from collections.abc import Iterable
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from wpm_ros.core.topic_names import in_namespace
from wpm_ros.ros.frames.robot_messages import RobotMessages
from wpm_ros.ros.frames.tf import Tf
from wpm_ros.ros.frames.urdf_text import jointed_links
from wpm_ros.ros.transport.endpoints import Inlet, Outlet, latched, node_of

_log = logging.getLogger("wpm_ros")


class Description:
    """A robot's `robot_description`, which the driver publishes only while no other node does.

    If that node also publishes TF, the links in its URDF are left to it. The driver takes them back when it ends.
    """

    def __init__(self, node: Node, messages: RobotMessages, tf: Tf, joint_topics: Iterable[str]) -> None:
        self._node, self._messages, self._tf = node, messages, tf
        self._robot = messages.robot
        self._joint_topics = list(joint_topics)
        self._topic = node.resolve_topic_name(self._robot.description_topic)
        self._outlet: Outlet | None = None
        self._inlet: Inlet | None = None
        self._their_links: dict[str, bool] = {}
        self._warned = False
        self.review()

    def review(self) -> None:
        """Looks at who publishes what, and gives way or takes over."""
        others = self._other_nodes(self._node.get_publishers_info_by_topic(self._topic))
        if others:
            self._listen()
        elif not self._outlet:
            self._outlet = Outlet(self._node, String, self._robot.description_topic, latched())
            self._outlet.publish(self._messages.description())
        self._tf.leave(self._robot.path, self._frames_of(others))

    def _listen(self) -> None:
        if self._outlet:
            self._outlet.close()
            self._outlet = None
        self._inlet = self._inlet or Inlet(self._node, String, self._robot.description_topic, latched())
        for message in self._inlet.take():
            self._their_links = jointed_links(message.data)

    def _frames_of(self, describers: set[str]) -> set[str]:
        """Returns those of the robot's frames that the nodes which describe it publish."""
        node, namespace = self._node, self._robot.namespace
        if not (describers and self._tf.outlet):
            return set()
        publishers = describers & self._other_nodes(node.get_publishers_info_by_topic(self._tf.outlet.topic))
        if not publishers:
            return set()
        if namespace and any(map(self._tf.is_foreign, self._their_links)):
            if not self._warned:
                advice = f"give it frame_prefix:={namespace}/"
                _log.warning("%s publishes links that lack their robot's namespace; %s", min(publishers), advice)
            self._warned = True
            return set()
        listeners = [info for topic in self._joint_topics for info in node.get_subscriptions_info_by_topic(topic)]
        hears_joints = bool(publishers & self._other_nodes(listeners))
        theirs = {
            in_namespace(namespace, link) for link, moves in self._their_links.items() if hears_joints or not moves
        }
        # A base's own link stays ours, so that another parent for it is still reported.
        return theirs - {link.name for link in self._messages.links if link.body and link.body.config.cmd_vel_topic}

    def _other_nodes(self, endpoints: Iterable[Any]) -> set[str]:
        names = set(map(node_of, endpoints))
        # An endpoint can be discovered before its node, and may then be one of our own.
        return {name for name in names if "_UNKNOWN_" not in name} - {self._node.get_fully_qualified_name()}
