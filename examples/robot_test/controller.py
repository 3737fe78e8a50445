"""A node that drives straight ahead, and stops for an obstacle or a silent lidar. It stands in for your stack."""

import numpy as np
import rclpy
from geometry_msgs.msg import Twist, Vector3
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import LaserScan

PERIOD_S = 0.1
SPEED_MPS = 1.0
SCAN_TIMEOUT_S = 0.35
HALF_WIDTH_M = 1.3
"""How far to each side the lane reaches that has to be clear."""


class Controller(Node):
    """The controller sends a command every period, from the latest scan."""

    def __init__(self) -> None:
        super().__init__("controller")
        self.stop_distance_m = self.declare_parameter("stop_distance", 1.2).value
        self.scan: LaserScan | None = None
        self.commands = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(LaserScan, "scan", self.keep_scan, qos_profile_sensor_data)
        self.create_timer(PERIOD_S, self.command)

    def keep_scan(self, scan: LaserScan) -> None:
        """Keeps the latest scan."""
        self.scan = scan

    def command(self) -> None:
        """Drives on if the lane is known to be clear, and otherwise stops."""
        self.commands.publish(Twist(linear=Vector3(x=SPEED_MPS if self.is_clear() else 0.0)))

    def is_clear(self) -> bool:
        """Says whether a recent scan shows nothing in the lane ahead."""
        scan = self.scan
        if scan is None:
            return False
        age = self.get_clock().now() - Time.from_msg(scan.header.stamp)
        if age.nanoseconds / 1e9 > SCAN_TIMEOUT_S:
            return False
        ranges = np.array(scan.ranges).clip(0, scan.range_max)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        ahead, aside = ranges * np.cos(angles), ranges * np.sin(angles)
        return not np.any((ahead < self.stop_distance_m) & (np.abs(aside) < HALF_WIDTH_M))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Controller())
