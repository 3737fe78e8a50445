"""Saves an rviz2 view, and runs rviz2 on it. This module is quick to import."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from rclpy.node import Node

from wpm_ros.core.errors import ConfigError

_SHARED_TOPICS = ("/clock", "/tf", "/tf_static")
"""The topics that rviz2 reads but a view cannot name."""
_EXIT_TIMEOUT_S = 3.0


def find_rviz() -> str:
    """Returns the path of rviz2. Raises ConfigError if it is not installed."""
    path = shutil.which("rviz2")
    if path is None:
        raise ConfigError(
            "rviz2 is not on the PATH. It comes with a ROS install (apt install ros-jazzy-rviz2), and not with the "
            "ROS wheels. To open it from another shell or machine, write the view with --rviz-config FILE.rviz"
        )
    return path


def write_view(view: Mapping[str, Any], path: Path) -> None:
    """Saves a view as a file that `rviz2 -d` opens."""
    path.write_text(yaml.safe_dump(view, sort_keys=False), encoding="utf-8")


@contextmanager
def running_rviz(view: Mapping[str, Any], node: Node) -> Iterator[None]:
    """Runs rviz2 on `view` for the length of the block, with the clock and the TF topics of the driver's `node`."""
    ros_args = ["--ros-args", "-p", "use_sim_time:=true"]
    for topic in _SHARED_TOPICS:
        ros_args += ["-r", f"{topic}:={node.resolve_topic_name(topic)}"]
    with tempfile.TemporaryDirectory(prefix="wpm_") as folder:
        path = Path(folder, "view.rviz")
        write_view(view, path)
        # With util-linux's setpriv, the kernel ends rviz2 even if the driver is killed.
        process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", find_rviz(), "-d", str(path), *ros_args])
        try:
            yield
        finally:
            process.terminate()
            try:
                process.wait(_EXIT_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
