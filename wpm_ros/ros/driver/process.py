"""The life of the driver's process: ROS arguments, logging, signals and shutdown."""

import gc
import logging
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import rclpy
import yaml
from rclpy.node import Node

from wpm_ros.ros.driver.driver_node import DriverNode
from wpm_ros.ros.rviz.viewer import running_rviz, write_view
from wpm_ros.ros.transport.dds import bundled_profile
from wpm_ros.ros.transport.naming import DRIVER_NODE
from wpm_ros.ros.transport.owner import end_with_owner, stop_signals
from wpm_ros.ros.transport.rclpy_private import write_log
from wpm_ros.ros.transport.start import start_ros


def run_driver(
    command_line: Mapping[str, Any],
    ros_args: Sequence[str],
    *,
    only_list: bool = False,
    rviz: bool = False,
    rviz_config: Path | None = None,
) -> None:
    """Runs until it is told to stop. Raises if it cannot start, and with `strict` if a capture fails.

    With `only_list` it prints the topics instead, and with `rviz_config` it writes the rviz2 view to that file.
    """
    stop = _Stop()
    end_with_owner()
    with ExitStack() as cleanup:
        with bundled_profile(prompt_readers=True):
            # A bare `__node` remap, which is launch's `name`, would rename the sensors' nodes too.
            start_ros([re.sub(r"^(?=__(node|name):=)", f"{DRIVER_NODE}:", word) for word in ros_args])
            cleanup.callback(rclpy.shutdown)
            node = DriverNode(command_line)
        cleanup.callback(node.destroy_node)
        cleanup.enter_context(_logging_to(node))
        # Warp and USD take seconds to import, so bad arguments are refused first.
        with _kept_for_good():
            from wpm_ros.ros.driver.driver import Driver

        driver = Driver(node, ros_args, cleanup)
        if only_list:
            print(yaml.safe_dump(driver.topics(), sort_keys=False), end="")
            return
        if rviz_config:
            write_view(driver.rviz_view(), rviz_config)
            return
        driver.prepare()
        if rviz:
            cleanup.enter_context(running_rviz(driver.rviz_view(), node))
        stop.interrupts = False
        try:
            driver.run(lambda: stop.asked)
        finally:
            stop.asked = True


class _Stop:
    """The signal handler. It interrupts loading, and later asks the loop to end. Under launch, Ctrl-C comes twice."""

    def __init__(self) -> None:
        self.asked = False
        self.interrupts = True
        for number in stop_signals():
            signal.signal(number, self._handle)

    def _handle(self, *_: object) -> None:
        self.asked = True
        for number in stop_signals():
            signal.signal(number, signal.SIG_IGN)
        if self.interrupts:
            raise KeyboardInterrupt


class _RosHandler(logging.Handler):
    """Passes Python's log records to a node's logger."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # ROS numbers its severities as Python does.
        severity = min(max(record.levelno // 10 * 10, logging.INFO), logging.ERROR)
        write_log(self._logger.name, severity, self.format(record), record)


@contextmanager
def _kept_for_good() -> Iterator[None]:
    """Spares the garbage collector all that is made in this block, which it would otherwise search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _logging_to(node: Node) -> Iterator[None]:
    """Sends the package's log to the node's, and so to /rosout."""
    logger, handler = logging.getLogger("wpm_ros"), _RosHandler(node)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
