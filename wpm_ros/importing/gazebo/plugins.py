"""What Gazebo's plugins have in common: their names, and how those of Classic name ROS topics."""

import posixpath
import re

from wpm_ros.importing.element import Element

_DECORATION = re.compile(r"^(lib)?(gazebo_ros_|gz-sim\d*-|ignition-gazebo\d*-)?|(-system)?(\.so)?$")


def plugin_kind(plugin: Element) -> str:
    """Returns what a plugin is, spelt alike for every Gazebo: `libgazebo_ros_diff_drive.so` is `diff_drive`."""
    return _DECORATION.sub("", posixpath.basename(plugin.text("@filename"))).replace("-", "_")


def is_classic(plugin: Element) -> bool:
    """Says whether this is one of the plugins that connect Gazebo Classic to ROS."""
    return "gazebo_ros" in plugin.text("@filename")


def first_text(element: Element, *paths: str, default: str = "") -> str:
    """Returns the text at the first of several spellings that the element has."""
    return next((text for path in paths if (text := element.text(path))), default)


def classic_topic(plugin: Element, topic: str) -> str:
    """Returns the ROS name of a Classic plugin's topic, after the plugin's remappings and in its namespace."""
    namespace = first_text(plugin, "ros/namespace", "robotNamespace")

    def resolved(name: str) -> str:
        name = re.sub("^~", lambda _: plugin.text("@name"), name.strip())
        return posixpath.join("/", namespace, name)

    rules = [
        rule.content.partition(":=") for tag in ("remapping", "argument") for rule in plugin.find_all(f"ros/{tag}")
    ]
    renamed = (new for old, _, new in rules if new and resolved(old) == resolved(topic))
    return relative_topic(resolved(next(renamed, topic)))


def relative_topic(topic: str) -> str:
    """Returns a topic without its leading slash, so that it moves into a namespace as a bridged topic does."""
    return "/".join(filter(None, topic.split("/")))
