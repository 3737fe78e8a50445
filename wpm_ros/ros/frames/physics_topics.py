"""Physics in ROS. The primary process simulates and publishes, and the others take the bodies' keys from it."""

import logging
import secrets

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from wpm_ros.bodies.physics.relay import COLUMNS, Relay, rows_of
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.rotations import Floats
from wpm_ros.engine.engine import Engine
from wpm_ros.msg import Contact
from wpm_ros.ros.frames.contacts import CONTACTS_TOPIC, contact_message
from wpm_ros.ros.transport.endpoints import Inlet, Outlet, latched
from wpm_ros.sensors.base.ros.messages import fill

_log = logging.getLogger("wpm_ros")

_KEYS_TOPIC = "wpm/body_keys"
"""Each message has the number of the run, and then the rows of some keys."""
_DEPTH = 200


class PhysicsOutput:
    """The primary's side: it publishes contacts, and the keys of the simulated bodies."""

    def __init__(self, node: Node, engine: Engine, world_frame: str) -> None:
        self.outlet = Outlet(node, Contact, f"~/{CONTACTS_TOPIC}", 100)
        self._keys_outlet = Outlet(node, Float64MultiArray, _KEYS_TOPIC, latched(_DEPTH))
        self._physics, self._world_frame = engine.physics, world_frame
        self.restart()
        if engine.physics.world:
            engine.physics.world.on_keys = lambda body, keys: self._rows.append(rows_of(body, keys).ravel())

    def restart(self) -> None:
        self._run = np.array([secrets.randbits(48)], np.float64)
        self._rows: list[Floats] = []
        self._published = 0

    def publish(self, origin_ns: int, *, lossless: bool) -> None:
        rows, self._rows = self._rows, []
        if rows:
            message = Float64MultiArray()
            fill(message.data, np.concatenate([self._run, *rows]))
            self._keys_outlet.publish(message, lossless=lossless)
        for contact in self._physics.contacts_from(self._published):
            self._published += 1
            _log.warning("collision: %s", contact)
            self.outlet.publish(contact_message(contact, self._world_frame, origin_ns), lossless=lossless)


class PhysicsInput:
    """Another process's side: its relay takes the place of the engine's physics."""

    def __init__(self, node: Node, engine: Engine) -> None:
        self.relay = Relay(engine.motion, engine.physics.simulates)
        self._inlet = Inlet(node, Float64MultiArray, _KEYS_TOPIC, latched(_DEPTH))
        kept: list[MotionSource] = [source for source in engine.sources if source.order != self.relay.order]
        engine.sources[:] = [*kept, self.relay]

    def poll(self) -> None:
        for message in self._inlet.take():
            values = np.array(message.data)
            if len(values) > 1 and len(values) % COLUMNS == 1 and np.isfinite(values).all():
                self.relay.hear(int(values[0]), values[1:].reshape(-1, COLUMNS))

    def waiting_for(self, now_ns: int) -> str:
        known_ns = self.relay.known_until_ns
        if known_ns is not None and known_ns >= now_ns:
            return ""
        return f"waiting for the primary process to publish the simulated bodies on {self._inlet.topic}"
