"""A planar base's topics."""

import logging
import math

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from wpm_ros.bodies import BodyConfig
from wpm_ros.bodies.planar_base import PlanarBase
from wpm_ros.bodies.pose import Pose
from wpm_ros.ros.endpoints import Inlet, Outlet
from wpm_ros.ros.messages import header, pose
from wpm_ros.ros.odometry import odometry

_log = logging.getLogger("wpm_ros")

_MAX_SPEED = 1e4
"""In m/s and rad/s."""


class BaseDrive:
    """`start` is where the base begins in its odometry frame."""

    def __init__(self, node: Node, config: BodyConfig, frame: str, start: Pose) -> None:
        self.config = config
        self.frame = frame
        self.base = PlanarBase(config)
        self.outlet = Outlet(node, Odometry, config.odom_topic, 100) if config.odom_topic else None
        self._node = node
        self._inlet = Inlet(node, TwistStamped if config.cmd_vel_stamped else Twist, config.cmd_vel_topic, 10)
        self._start = start
        self._warned = False

    def restart(self) -> None:
        self.base = PlanarBase(self.config)

    def poll(self) -> None:
        """A command counts from when it arrives, whatever its stamp."""
        for message in self._inlet.take():
            twist = message.twist if self.config.cmd_vel_stamped else message
            command = twist.linear.x, twist.linear.y, twist.angular.z
            if math.hypot(*command) <= _MAX_SPEED:
                self.base.command(*command)
            elif not self._warned:
                self._warned = True
                _log.warning("%s: commands such as %s are ignored", self._inlet.topic, command)

    def pose(self) -> Pose:
        return self._start @ self.base.pose()

    def odometry(self, time_ns: int) -> Odometry:
        linear, angular = (self.base.velocity.real, self.base.velocity.imag, 0), (0, 0, self.base.yaw_rate)
        return odometry(header(time_ns, self.config.odom_frame), self.frame, pose(*self.pose()), linear, angular)

    def complaint(self) -> str:
        """DDS never delivers commands of the other type, and says nothing."""
        other = f"geometry_msgs/msg/{'Twist' if self.config.cmd_vel_stamped else 'TwistStamped'}"
        if any(info.topic_type == other for info in self._node.get_publishers_info_by_topic(self._inlet.topic)):
            setting = str(not self.config.cmd_vel_stamped).lower()
            return f"{self._inlet.topic} is published as {other}, which needs cmd_vel_stamped: {setting} on the base"
        return ""
