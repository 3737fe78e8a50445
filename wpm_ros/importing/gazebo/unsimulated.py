"""Names the plugins and sensors of a Gazebo file that we do not simulate, each kind once."""

from collections import defaultdict
from collections.abc import Iterable

from wpm_ros.importing.element import Element
from wpm_ros.importing.gazebo.plugins import plugin_kind
from wpm_ros.scene.data import Problem

_COVERED = {
    *("sensors", "imu", "magnetometer", "air_pressure", "navsat", "physics"),
    *("joint_state_publisher", "scene_broadcaster", "user_commands"),
}
"""These systems only make Gazebo run, or publish what the driver publishes anyway."""
_CONTROL_ADVICE = "; to drive the robot, give it a base's keys in a rig, such as cmd_vel_topic"


def unsimulated_problems(elements: Iterable[Element]) -> list[Problem]:
    """Returns a warning for each kind among these `<sensor>` and `<plugin>` elements, at the first of that kind."""
    kinds = defaultdict(list)
    for element in elements:
        if element.tag == "sensor":
            kinds[f"sensors of type {element.text('@type')!r} are not simulated"].append(element)
        elif plugin_kind(element) not in _COVERED:
            advice = _CONTROL_ADVICE if "ros2_control" in plugin_kind(element) else ""
            kinds[f"the plugin {element.text('@filename')} is not simulated{advice}"].append(element)
    return [
        first.problem("warning", message + (f" (and {len(others)} more like it)" if others else ""))
        for message, (first, *others) in kinds.items()
    ]
