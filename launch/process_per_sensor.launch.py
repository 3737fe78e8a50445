"""The sensors of a scene, each in a process of its own. The first owns the clock, and the others follow it."""

from launch import LaunchDescription
from wpm_ros.ros.clients.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(process_per_sensor=True)
