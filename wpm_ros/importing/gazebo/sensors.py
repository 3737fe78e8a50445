"""Translates one of Gazebo's `<sensor>` elements into a preset of ours, with its settings, topics and frame."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from wpm_ros.importing.element import Element
from wpm_ros.importing.gazebo import sensor_values
from wpm_ros.importing.gazebo.plugins import classic_topic, first_text, is_classic, relative_topic
from wpm_ros.scene.data import Problem

_FASTEST_HZ = {"imu": 250.0}
_DEFAULT_RATE_HZ = 30.0
"""Gazebo runs a sensor that has no rate as fast as it can, which has no meaning in simulated time."""


class _Kind(NamedTuple):
    preset: str
    values: Callable[[Element], dict[str, Any]]
    topics: dict[str, str]
    """Our topics, each with what current Gazebo puts after the sensor's `<topic>`."""
    classic_topics: dict[str, str]
    """Our topics, each with its name in the Classic plugin."""


_IMAGE = {"image": "image_raw", "camera_info": "camera_info"}
_IMAGE_AND_DEPTH = _IMAGE | {"depth": "depth/image_raw", "points": "points"}
_LIDAR = _Kind("ideal_lidar", sensor_values.lidar_values, {"scan": "", "points": "/points"}, {"points": "~/out"})
_SCANNER = _LIDAR._replace(classic_topics={"scan": "~/out"})
_RANGER = _Kind("ultrasonic_ranger", sensor_values.ranger_values, {"m001/range": ""}, {"m001/range": "~/out"})
_GPS = _Kind("gps", sensor_values.gps_values, {"fix": ""}, {"fix": "~/out"})
_CAMERA = _Kind("camera", sensor_values.camera_values, {"image": ""}, _IMAGE)
_DEPTH = _Kind("camera", sensor_values.depth_values, {"depth": "", "points": "/points"}, _IMAGE_AND_DEPTH)
_RGBD = _DEPTH._replace(
    topics={"image": "/image", "depth": "/depth_image", "camera_info": "/camera_info", "points": "/points"}
)
_THERMAL = _Kind("thermal_camera", sensor_values.thermal_values, {"image": ""}, _IMAGE)
_KINDS = {
    **dict.fromkeys(("ray", "gpu_ray", "lidar", "gpu_lidar"), _LIDAR),
    **dict.fromkeys(("gps", "navsat"), _GPS),
    **dict.fromkeys(("depth", "depth_camera"), _DEPTH),
    **dict.fromkeys(("rgbd", "rgbd_camera"), _RGBD),
    **dict.fromkeys(("thermal", "thermal_camera"), _THERMAL),
    **dict.fromkeys(("camera", "wideanglecamera", "wide_angle_camera"), _CAMERA),
    "sonar": _RANGER,
    "imu": _Kind("imu", sensor_values.imu_values, {"imu": ""}, {"imu": "~/out"}),
    "magnetometer": _Kind("magnetometer", sensor_values.magnetometer_values, {"mag": ""}, {"mag": "~/out"}),
    "air_pressure": _Kind("barometer", sensor_values.barometer_values, {"pressure": ""}, {"pressure": "~/out"}),
}
_ROS1_TAGS = {
    "~/out": "topicName",
    "image_raw": "imageTopicName",
    "camera_info": "cameraInfoTopicName",
    "depth/image_raw": "depthImageTopicName",
    "points": "pointCloudTopicName",
}


@dataclass(frozen=True, eq=False)
class GazeboSensor:
    """A Gazebo sensor in our terms. It looks along its own +X, with +Z up."""

    preset: str
    values: dict[str, Any]
    """The attributes that differ from the preset's."""
    topics: dict[str, str]
    """The name that the file gives to each of our topics."""
    frame: str
    """The frame that its messages name. Empty where the file does not say."""
    clipping_m: tuple[float, float] | None
    """The depths that a camera sees. Other sensors have None."""
    plugin: Element | None
    """The Classic plugin that publishes it."""


def read_sensor(sensor: Element, problems: list[Problem]) -> GazeboSensor | None:
    """Translates a sensor, or gives None if we do not simulate its type. Raises SceneError for a bad value."""
    plugin = next(filter(is_classic, sensor.find_all("plugin")), None)
    kind = _kind_of(sensor, plugin)
    if kind is None:
        return None
    problems += sensor_values.dropped_details(sensor)
    rate_hz = sensor.number("update_rate", 0.0) or _FASTEST_HZ.get(kind.preset, _DEFAULT_RATE_HZ)
    rate = {"frameRate": [rate_hz, 1.0]} if kind in (_LIDAR, _SCANNER, _RANGER) else {"rate": rate_hz}
    is_camera = kind.preset.endswith("camera")
    frame = first_text(sensor, "camera/optical_frame_id", "frame_id", "gz_frame_id", "ignition_frame_id")
    if plugin:
        frame = first_text(plugin, "frame_name", "frameName", default=frame)
    return GazeboSensor(
        kind.preset,
        kind.values(sensor) | rate,
        _classic_topics(sensor, plugin, kind) if plugin else _current_topics(sensor, kind, is_camera=is_camera),
        frame.lstrip("/"),
        sensor_values.clipping_range(sensor) if is_camera else None,
        plugin,
    )


def _kind_of(sensor: Element, plugin: Element | None) -> _Kind | None:
    """Returns the kind of a sensor. Classic's plugin decides whether rays are a cloud, a scan or one range."""
    kind = _KINDS.get(sensor.text("@type"))
    if kind is not _LIDAR or plugin is None:
        return kind
    output = plugin.text("output_type", plugin.text("@filename")).lower()
    if "range" in output:
        return _RANGER
    return _SCANNER if "laser" in output and "velodyne" not in output and "block" not in output else _LIDAR


def _current_topics(sensor: Element, kind: _Kind, *, is_camera: bool) -> dict[str, str]:
    topic = relative_topic(sensor.text("topic"))
    topics = {ours: topic + suffix for ours, suffix in kind.topics.items() if topic}
    if is_camera and topic:
        topics.setdefault("camera_info", posixpath.join(posixpath.dirname(topic), "camera_info"))
    if info_topic := relative_topic(sensor.text("camera/camera_info_topic")):
        topics["camera_info"] = info_topic
    return topics


def _classic_topics(sensor: Element, plugin: Element, kind: _Kind) -> dict[str, str]:
    camera = first_text(plugin, "camera_name", "cameraName", default=sensor.text("@name"))
    topics = {}
    for ours, theirs in kind.classic_topics.items():
        name = plugin.text(_ROS1_TAGS[theirs], theirs)
        topics[ours] = classic_topic(plugin, name if theirs == "~/out" else posixpath.join(camera, name))
    return topics
