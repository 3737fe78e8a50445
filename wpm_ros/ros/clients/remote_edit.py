"""One atomic update of a running node, from a process of its own."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor

from wpm_ros.core.errors import ConfigError
from wpm_ros.ros.clients.client import Caller
from wpm_ros.ros.parameters.parameter_files import read_sections, values_for
from wpm_ros.ros.transport.start import start_ros

_EDIT_TIMEOUT_S = 300.0
"""An edit may compile a kernel."""


def edit(target: str, file: Path | None, typed: Mapping[str, str], timeout_s: float, ros_args: Sequence[str]) -> int:
    """Sets the file's values for the node, and over them the `typed` ones. Gives their number."""
    sections = read_sections(file) if file else {}
    start_ros(ros_args)
    try:
        node = rclpy.create_node(f"_wpm_set_{os.getpid()}", start_parameter_services=False, enable_rosout=False)
        try:
            target = node.resolve_service_name(target.rstrip("/"))
        except (RuntimeError, ValueError):
            raise ConfigError(f"{target!r} is not a node name; `ros2 node list` shows them") from None
        values = values_for(sections, target)
        if file and not values:
            raise ConfigError(f"{file} has no parameters for {target}; its sections are {', '.join(sections)}")
        values |= typed
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        caller = Caller(node, executor.spin_once, timeout_s)
        caller.set(target, caller.interpret(target, values), _EDIT_TIMEOUT_S)
        return len(values)
    finally:
        rclpy.shutdown()
