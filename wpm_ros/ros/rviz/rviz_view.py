"""Fits the saved rviz2 view, `config/view.rviz`, to a scene's robot and sensors."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from rclpy.node import Node

from wpm_ros.core.resources import config_path
from wpm_ros.core.yaml_text import read_yaml
from wpm_ros.engine.engine import Engine
from wpm_ros.ros.frames.frame_tree import FrameTree
from wpm_ros.ros.rviz.markers import SCENE_TOPIC
from wpm_ros.ros.rviz.window_state import window_state
from wpm_ros.sensors.lidar.profile.point_layouts import POINT_LAYOUTS

_PER_TOPIC = ("PointCloud2", "LaserScan", "Range", "Image")
"""The displays that are copied for each topic. rviz2 names them after their message types."""
_BRIGHT_REFLECTANCE = 0.6
"""The top of the colour scale. Automatic bounds would give most of the scale to one retroreflector."""
_FULL_REFLECTANCE = {"intensity": 1, "percent": 100, "percent8": 100, "reflectivity": 100}
"""The value of 100 % in each source that a point layout may give reflectance from."""
_WHITE_DEPTH_M = 40.0


def fitted_view(engine: Engine, tree: FrameTree, node: Node, sensor_nodes: Mapping[str, Node]) -> dict[str, Any]:
    """Returns the rviz2 configuration, with a display for each topic that rviz2 can draw.

    `node` is the driver's own, and `sensor_nodes` has each running sensor's by prim path. They resolve the topics'
    names, so the view follows namespaces and remaps.
    """
    view = read_yaml(config_path("view.rviz"))
    manager = view["Visualization Manager"]
    saved = {display["Class"].rpartition("/")[2]: display for display in manager["Displays"]}
    saved["MarkerArray"]["Topic"]["Value"] = node.resolve_topic_name(SCENE_TOPIC)
    manager["Displays"] = [display for kind, display in saved.items() if kind not in _PER_TOPIC]
    manager["Global Options"]["Fixed Frame"] = tree.world
    manager["Views"]["Current"]["Target Frame"] = _robot_frame(engine, tree)

    image_names = []
    for path, sensor in engine.sensors.items():
        if sensor.model is None:
            continue
        output = sensor.kind.output_type()(sensor.model, tree.sensor_names(path))
        for name, topic in output.topics().items():
            kind = topic.message_type.__name__
            if kind not in _PER_TOPIC:
                continue
            display = deepcopy(saved[kind])
            display["Name"] = display["Topic"]["Value"] = sensor_nodes[path].resolve_topic_name(
                output.topic_at_node(name)
            )
            if kind == "PointCloud2" and sensor.kind.name == "lidar":
                display |= _intensity_colors(sensor.model)
            elif kind == "Image":
                image_names.append(display["Name"])
                display |= _depth_range(sensor.model) if name == "depth" else {}
            manager["Displays"].append(display)

    window = view["Window Geometry"]
    window["QMainWindow State"] = window_state(image_names, window["Width"], window["Height"])
    return view


def _robot_frame(engine: Engine, tree: FrameTree) -> str:
    """Returns the frame for the view to follow: the first that carries a sensor and can move, or else a sensor's."""
    frames = [tree.frames[sensor.definition.tiles[0]] for sensor in engine.sensors.values()]
    for frame in frames:
        outermost = frame
        while outermost.parent:
            outermost = outermost.parent
        if outermost.moves or outermost.body:
            return outermost.name
    return frames[0].name if frames else tree.world


def _intensity_colors(lidar: Any) -> dict[str, Any]:
    """Returns the properties that colour a lidar's cloud by intensity, in the units of its point layout."""
    config = lidar.wpm_config
    is_mapped = config.intensityMappingType in ("nonlinear", "nonlinearEncodingOnly")
    is_reflectance = config.intensityProcessing == "rangeNormalized" and not is_mapped
    field = next(field for field in POINT_LAYOUTS[config.point_layout].fields if field.source in _FULL_REFLECTANCE)
    return {
        "Color Transformer": "Intensity",
        "Channel Name": field.name,
        "Use rainbow": True,
        "Autocompute Intensity Bounds": not is_reflectance,
        "Min Intensity": 0,
        "Max Intensity": _FULL_REFLECTANCE[field.source] * _BRIGHT_REFLECTANCE,
    }


def _depth_range(camera: Any) -> dict[str, Any]:
    """Returns a fixed grey scale for a depth image. The automatic one fails on the sky, which is infinitely far."""
    _, far_m = camera.optics.clipping_m
    return {"Normalize Range": False, "Min Value": 0, "Max Value": min(float(far_m), _WHITE_DEPTH_M)}
