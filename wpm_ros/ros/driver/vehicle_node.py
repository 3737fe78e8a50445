"""A vehicle in ROS: its attributes are parameters, and its commands come from topics."""

import logging
import math
import time
from collections.abc import Mapping
from typing import Any

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from wpm_ros.bodies.flight.pilot import Pilot
from wpm_ros.bodies.flight.vehicle import Vehicle
from wpm_ros.core.errors import ConfigError
from wpm_ros.engine.flight.fleet import Fleet
from wpm_ros.ros.parameters.parameters import PartNode
from wpm_ros.ros.transport.endpoints import Inlet
from wpm_ros.sensors.vehicle.flight_config import VehicleConfig

_log = logging.getLogger("wpm_ros")

_COMPLAINT_S = 10.0
"""How long a refused command stays in the diagnostics, and the next is not logged."""


class VehicleNode(PartNode):
    """The node of one vehicle, with the topics `~/controls`, `~/cmd_vel` and `~/setpoint`."""

    def __init__(self, name: str, driver: Node, fleet: Fleet, vehicle: Vehicle, world_frame: str) -> None:
        super().__init__(name, driver)
        self._fleet, self._vehicle, self._world_frame = fleet, vehicle, world_frame
        self._refused_s, self._refusal = -math.inf, ""
        self.paths = vehicle.definition.root, vehicle.definition.airframe

    def configure(self, overrides: Mapping[str, Any]) -> None:
        """Applies the start-up overrides as one batch, and subscribes. If refused, `last_refusal` says why."""
        vehicle = self._vehicle
        try:
            vehicle.edit(overrides)
        except ConfigError as error:
            self.last_refusal = str(error)
        self.show(VehicleConfig, vehicle.config.flat())
        self._cmd_vel = Inlet(self, TwistStamped if vehicle.config.cmd_vel_stamped else Twist, "~/cmd_vel", 10)
        self._commands = (
            (Inlet(self, Float64MultiArray, "~/controls", 10), self._hold),
            (self._cmd_vel, self._fly),
            (Inlet(self, PoseStamped, "~/setpoint", 10), self._fly_to),
        )

    def apply(self, changes: Mapping[str, Any]) -> None:
        stamped = self._vehicle.config.cmd_vel_stamped
        if changes.get("cmd_vel_stamped", stamped) != stamped:
            raise ConfigError("cmd_vel_stamped: can only be set at start-up")
        self._vehicle.edit(changes)
        self.show(VehicleConfig, self._vehicle.config.flat())

    def poll(self) -> None:
        """Passes on the commands that have arrived. Each counts from now, whatever its stamp."""
        for inlet, command in self._commands:
            for message in inlet.take():
                try:
                    command(self._fleet.pilot(self._vehicle.definition.airframe), message)
                except ValueError as error:
                    if time.monotonic() - self._refused_s > _COMPLAINT_S:
                        self._refused_s, self._refusal = time.monotonic(), f"{inlet.topic} is ignored: {error}"
                        _log.warning("%s", self._refusal)

    def complaints(self) -> list[str]:
        """Lists a command that was lately refused, and commands of the wrong type, which DDS drops without a word."""
        texts = [self._refusal] if time.monotonic() - self._refused_s <= _COMPLAINT_S else []
        stamped, topic = self._vehicle.config.cmd_vel_stamped, self._cmd_vel.topic
        other = f"geometry_msgs/msg/{'Twist' if stamped else 'TwistStamped'}"
        if any(info.topic_type == other for info in self.get_publishers_info_by_topic(topic)):
            texts.append(f"{topic} is published as {other}, which needs cmd_vel_stamped: {str(not stamped).lower()}")
        return texts

    def _hold(self, pilot: Pilot, message: Any) -> None:
        pilot.hold(list(message.data))

    def _fly(self, pilot: Pilot, message: Any) -> None:
        twist = message.twist if isinstance(message, TwistStamped) else message
        pilot.fly((twist.linear.x, twist.linear.y, twist.linear.z), twist.angular.z, times_out=True)

    def _fly_to(self, pilot: Pilot, message: Any) -> None:
        if message.header.frame_id not in ("", self._world_frame):
            raise ValueError(f"its frame should be {self._world_frame}, not {message.header.frame_id}")
        place, turn = message.pose.position, message.pose.orientation
        yaw = math.atan2(2 * (turn.w * turn.z + turn.x * turn.y), turn.w**2 + turn.x**2 - turn.y**2 - turn.z**2)
        pilot.fly_to((place.x, place.y, place.z), yaw)
