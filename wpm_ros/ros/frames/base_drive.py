"""A planar base's topics."""

import logging

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from wpm_ros.bodies.driven_base import DrivenBase
from wpm_ros.bodies.odometer import Reading
from wpm_ros.ros.frames.odometry import odometry
from wpm_ros.ros.transport.endpoints import Inlet, Outlet
from wpm_ros.sensors.base.ros.messages import header, pose

_log = logging.getLogger("wpm_ros")


class BaseDrive:
    """A base in ROS: its commands come from `cmd_vel`, and its states go out as odometry. `frame` is its TF frame."""

    def __init__(self, node: Node, base: DrivenBase, frame: str) -> None:
        self.base = base
        self.config = config = base.config
        self.frame = frame
        self.outlet = Outlet(node, Odometry, config.odom_topic, 100) if config.odom_topic else None
        self._node = node
        self._inlet = Inlet(node, TwistStamped if config.cmd_vel_stamped else Twist, config.cmd_vel_topic, 10)
        self._warned = False

    def poll(self) -> None:
        """Passes on the commands that have arrived. Each counts from now, whatever its stamp."""
        for message in self._inlet.take():
            twist = message.twist if self.config.cmd_vel_stamped else message
            command = twist.linear.x, twist.linear.y, twist.angular.z
            try:
                self.base.command(*command, times_out=True)
            except ValueError:
                if not self._warned:
                    _log.warning("%s: commands such as %s are ignored", self._inlet.topic, command)
                self._warned = True

    def odometry(self, reading: Reading, stamp_ns: int) -> Odometry:
        linear, angular = (reading.velocity.real, reading.velocity.imag, 0), (0, 0, reading.yaw_rate)
        message = odometry(header(stamp_ns, self.config.odom_frame), self.frame, pose(*reading.pose), linear, angular)
        message.pose.covariance = reading.pose_covariance.flatten()
        message.twist.covariance = reading.twist_covariance.flatten()
        return message

    def complaint(self) -> str:
        """A warning if commands are published with the other type, which DDS drops without a word. Else empty."""
        other = f"geometry_msgs/msg/{'Twist' if self.config.cmd_vel_stamped else 'TwistStamped'}"
        if any(info.topic_type == other for info in self._node.get_publishers_info_by_topic(self._inlet.topic)):
            setting = str(not self.config.cmd_vel_stamped).lower()
            return f"{self._inlet.topic} is published as {other}, which needs cmd_vel_stamped: {setting} on the base"
        return ""
