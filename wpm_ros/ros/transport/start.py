"""Starting ROS in a command."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.yaml_text import invisible_cause


def start_ros(ros_args: Sequence[str]) -> None:
    """`rclpy.init`, leaving signals to Python. Raises ConfigError for arguments or files that rcl refuses."""
    try:
        rclpy.init(args=["wpm", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        reason = re.sub(r",? at \S+:\d+", "", " ".join(str(error).split()))
        if "same type" in reason:
            reason += ". ROS needs a list's entries to be of one type: write [0.0, 1.5] for [0, 1.5], and quote text"
        for flag, name in pairwise(ros_args):
            if flag == "--params-file" and name in reason and Path(name).is_file():
                reason += invisible_cause(Path(name).read_bytes())
        raise ConfigError(reason) from None
