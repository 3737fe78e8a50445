"""The bundled quadrotor over the plaza: ros2 launch wpm_ros drone.launch.py strict:=true rviz:=true"""

from launch import LaunchDescription
from wpm_ros.core.resources import resource_path
from wpm_ros.ros.clients.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(scene=resource_path("demo", "drone.usda"), defaults={"physics": "true"})
