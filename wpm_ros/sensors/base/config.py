"""The settings that every sensor has."""

from typing import Literal

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import String, StringArray, setting


class SensorConfig(Config):
    """All that configures one sensor."""

    name: String = setting("", "Name of the ROS node and its TF frame. Empty takes the prim's.", read_only=True)
    frame_id: String = setting("", "Name of the TF frame. Empty takes the node's.", read_only=True)
    topics: StringArray = setting(
        (), "Other names for its topics, each as `points:=cloud`. They are not under the node.", read_only=True
    )
    axes: Literal["camera", "ros"] = setting(
        "camera",
        "Where the prim looks: `camera` is along -Z with +Y up, `ros` along +X with +Z up.",
        read_only=True,
    )
