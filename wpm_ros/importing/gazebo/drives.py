"""Translates a model's drive plugin into the settings of a base."""

import math
from dataclasses import dataclass
from typing import Any

from wpm_ros.importing.description import Model
from wpm_ros.importing.element import Element
from wpm_ros.importing.gazebo.plugins import classic_topic, first_text, is_classic, plugin_kind, relative_topic
from wpm_ros.scene.data import Problem

_KINDS = {
    "diff_drive": "differential",
    "skid_steer_drive": "differential",
    "mecanum_drive": "omnidirectional",
    "planar_move": "omnidirectional",
    "velocity_control": "omnidirectional",
    "ackermann_steering": "ackermann",
    "ackermann_drive": "ackermann",
}
_ODOMETRY = "odometry_publisher"
_NO_TIMEOUT_S = 1e6
"""Gazebo's drives keep to their last command."""
_LIMITS = {"velocity": "speed", "acceleration": "acceleration"}


@dataclass(frozen=True, eq=False)
class Drive:
    """A drive is what a model's plugins say of its base."""

    plugins: list[Element]
    """The drive plugin, and any that reports its odometry."""
    frame: str
    """The child frame of its odometry. Empty where the plugin leaves that to the model."""
    settings: dict[str, Any]
    """The values of a `BodyConfig`."""


def wheel_radii(plugin: Element) -> dict[str, float]:
    """Returns the radius in metres of the wheel on each joint that a drive plugin turns."""
    radius = plugin.number("wheel_radius", plugin.number("wheel_diameter", plugin.number("wheelDiameter", 0.0)) / 2)
    joints = [child.content for child in plugin.children if child.tag.lower().endswith("joint")]
    steered = [child.content for child in plugin.children if "steering" in child.tag]
    return {joint: radius for joint in joints if radius > 0 and joint not in steered}


def read_drive(model: Model, problems: list[Problem]) -> Drive | None:
    """Returns the base that the model's first drive plugin makes, if it has one."""
    plugin = next((plugin for plugin in model.plugins if plugin_kind(plugin) in _KINDS), None)
    if plugin is None:
        return None
    settings: dict[str, Any] = {"kind": _KINDS[plugin_kind(plugin)], "cmd_vel_timeout": _NO_TIMEOUT_S}
    if any(link.collisions for link in model.links):
        settings["solid"] = True
    if is_classic(plugin):
        settings |= _classic_settings(plugin, model, problems)
        return Drive([plugin], first_text(plugin, "robot_base_frame", "robotBaseFrame"), settings)
    settings |= _current_settings(plugin, model, problems)
    odometry = next((other for other in model.plugins if plugin_kind(other) == _ODOMETRY), None)
    if odometry is None or plugin.text("odom_topic"):
        return Drive([plugin], plugin.text("child_frame_id"), settings)
    settings["odom_topic"] = relative_topic(odometry.text("odom_topic", f"model/{model.name}/odometry"))
    settings["odom_frame"] = odometry.text("odom_frame", settings["odom_frame"])
    return Drive([plugin, odometry], odometry.text("robot_base_frame"), settings)


def _current_settings(plugin: Element, model: Model, problems: list[Problem]) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "cmd_vel_topic": relative_topic(plugin.text("topic", f"model/{model.name}/cmd_vel")),
        "odom_topic": relative_topic(plugin.text("odom_topic", f"model/{model.name}/odometry")),
        "odom_frame": plugin.text("frame_id", f"{model.name}/odom").lstrip("/"),
    }
    for theirs, ours in _LIMITS.items():
        for motion in ("linear", "angular"):
            upper, lower = (_limit(plugin, bound, motion, theirs) for bound in ("max", "min"))
            if not math.isfinite(upper):
                continue
            settings[f"max_{motion}_{ours}"] = upper
            if math.isfinite(lower) and not math.isclose(lower, -upper):
                message = f"its least {motion} {theirs} is taken as {-upper:g}, not {lower:g}: limits act both ways"
                problems.append(plugin.problem("warning", message))
    if plugin_kind(plugin) == "ackermann_steering":
        steering = _steering_limit(plugin, "steering_limit", 0.5)
        settings["min_turning_radius"] = plugin.number("wheel_base", 1.0) / math.sin(steering)
    return settings


def _limit(plugin: Element, bound: str, motion: str, quantity: str) -> float:
    """Returns a limit such as `max_linear_velocity`, which `max_velocity` sets for both motions, or else infinity."""
    shared = plugin.number(f"{bound}_{quantity}", math.inf, infinite=True)
    return plugin.number(f"{bound}_{motion}_{quantity}", shared, infinite=True)


def _classic_settings(plugin: Element, model: Model, problems: list[Problem]) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "cmd_vel_topic": classic_topic(plugin, plugin.text("commandTopic", "cmd_vel")),
        "odom_topic": classic_topic(plugin, plugin.text("odometryTopic", "odom")),
        "odom_frame": first_text(plugin, "odometry_frame", "odometryFrame", default="odom").lstrip("/"),
    }
    if not plugin.flag("publish_odom", True):
        settings["odom_topic"] = ""
    # The plugin limits the speed of each wheel's rim, so opposite wheels give the angular limit.
    if (rim := plugin.number("max_wheel_acceleration", plugin.number("wheelAcceleration", 0.0))) > 0:
        settings["max_linear_acceleration"] = rim
        if (track := plugin.number("wheel_separation", plugin.number("wheelSeparation", 0.0))) > 0:
            settings["max_angular_acceleration"] = 2 * rim / track
    if plugin_kind(plugin) == "ackermann_drive":
        front, rear = (_axle_position(plugin, model, f"{axle}_left_joint") for axle in ("front", "rear"))
        settings["max_linear_speed"] = plugin.number("max_speed", 20.0)
        settings["min_turning_radius"] = abs(front - rear) / math.tan(_steering_limit(plugin, "max_steer", 0.6))
        problems.append(plugin.problem("warning", "angular.z is taken as a yaw rate, not as a steering angle"))
    return settings


def _steering_limit(plugin: Element, path: str, default: float) -> float:
    angle = plugin.number(path, default)
    if not 0 < angle < math.pi:
        raise plugin.bad_value(path, "a positive angle in radians")
    return angle


def _axle_position(plugin: Element, model: Model, path: str) -> float:
    """Returns how far forward in the model lies the joint that the plugin names at `path`."""
    joint = next((joint for joint in model.joints if joint.name == plugin.text(path, path)), None)
    if joint is None:
        raise plugin.bad_value(path, "one of the model's joints")
    link = next(link for link in model.links if link.name == joint.child)
    return (link.pose @ joint.pose).position[0]
