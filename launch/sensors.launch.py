"""The sensors of a scene, in one process: ros2 launch wpm_ros sensors.launch.py scene:=site.usda strict:=true"""

from launch import LaunchDescription
from wpm_ros.ros.clients.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe()
