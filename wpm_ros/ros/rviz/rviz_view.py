"""Fits the saved rviz2 view to a scene's topics. This module needs no ROS."""

from collections.abc import Mapping
from typing import Any

from wpm_ros.core.resources import config_path
from wpm_ros.core.yaml_text import read_yaml

_PER_TOPIC = ("PointCloud2", "LaserScan", "Range", "Image")
"""rviz2 names these displays after their message types."""


def fitted_view(topics: Mapping[str, str], namespace: str, world_frame: str) -> dict[str, Any]:
    """Returns the view, with a display for each topic that it can draw. `topics` has message types by full name."""
    view = read_yaml(config_path("view.rviz"))
    manager = view["Visualization Manager"]
    saved = {display["Class"].rpartition("/")[2]: display for display in manager["Displays"]}
    saved["MarkerArray"]["Topic"]["Value"] = f"{namespace}/wpm/scene"
    manager["Global Options"]["Fixed Frame"] = world_frame
    manager["Displays"] = [display for kind, display in saved.items() if kind not in _PER_TOPIC]
    for topic, message_type in topics.items():
        if (kind := message_type.rpartition("/")[2]) in _PER_TOPIC:
            manager["Displays"].append(saved[kind] | {"Name": topic, "Topic": saved[kind]["Topic"] | {"Value": topic}})
    return view
