"""A base's node, whose parameters are the errors of its odometry."""

from collections.abc import Mapping
from typing import Any

from rclpy.node import Node

from wpm_ros.bodies.odometer import Odometer
from wpm_ros.bodies.odometry_config import OdometryErrors
from wpm_ros.core.errors import ConfigError
from wpm_ros.ros.parameters.parameters import PartNode


class BaseNode(PartNode):
    """The node of one base."""

    def __init__(self, name: str, driver: Node, odometer: Odometer) -> None:
        super().__init__(name, driver)
        self.path = odometer.path
        self._odometer = odometer

    def configure(self, overrides: Mapping[str, Any]) -> None:
        """Applies the start-up overrides as one batch. If refused, `last_refusal` says why and nothing changes."""
        try:
            self.apply(overrides)
        except ConfigError as error:
            self.last_refusal = str(error)
            self.apply({})

    def apply(self, changes: Mapping[str, Any]) -> None:
        self._odometer.edit(changes)
        self.show(OdometryErrors, self._odometer.errors.flat())
