"""What the links to PX4 and ArduPilot share."""

import logging
import math
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, NamedTuple

from wpm_ros.bodies.flight.vectors import Vector
from wpm_ros.core.errors import SceneError
from wpm_ros.sensors.vehicle.flight_config import MAX_CHANNELS

_log = logging.getLogger("wpm_ros")

_REPEAT_S = 10.0
"""How long a warning stays among the complaints, and is not logged again."""


class Fix(NamedTuple):
    """A GPS sample: degrees, metres over mean sea level, and m/s to the north, east and down."""

    fix_type: int
    latitude: float
    longitude: float
    altitude: float
    velocity: Vector


class Readings(NamedTuple):
    """What an autopilot may learn at one tick. A sensor's entry is None unless it has a new sample."""

    time_ns: int
    imu: tuple[Vector, Vector] | None
    """The specific force in m/s^2 and the rates in rad/s, in the IMU's axes."""
    field_gauss: Vector | None
    air: tuple[float, float] | None
    """The pressure in hPa, and the temperature in degrees Celsius."""
    fix: Fix | None
    position: Vector
    """The true position, in metres north, east and down from the world's origin."""
    velocity: Vector
    """The true velocity, in the same axes."""
    attitude: tuple[float, ...]
    """The true wxyz quaternion from forward, right and down to north, east and down."""
    rates: Vector
    """The true angular velocity about forward, right and down."""


class Link(ABC):
    """The simulator's end of a link. The autopilot is offered each tick's readings, and answers with controls.

    No call blocks for longer than it is told to, and nothing that arrives makes one raise.
    """

    autopilot: ClassVar[str]
    first_port: ClassVar[int]
    port_step: ClassVar[int]
    """How far apart the autopilot's own numbering puts the ports of two vehicles."""
    socket_kind: ClassVar[socket.SocketKind]

    def __init__(self, vehicle: str, address: str, port: int) -> None:
        """Starts listening. Raises SceneError if that is not possible."""
        self.vehicle = vehicle
        self.channels: Collection[int] = ()
        """The channels that drive a rotor."""
        self.controls = [0.0] * MAX_CHANNELS
        """The latest value from 0 to 1 on each of `channels`."""
        self.is_answered = False
        """Whether the next tick may go ahead."""
        is_stream = self.socket_kind == socket.SOCK_STREAM
        self.place = f"{'TCP' if is_stream else 'UDP'} {address}:{port}"
        self._warnings: dict[str, tuple[float, str]] = {}
        self._stamp_ns = self._stamp_offset_ns = 0
        self._socket = socket.socket(socket.AF_INET, self.socket_kind)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, is_stream)
            self._socket.bind((address, port))
            if is_stream:
                self._socket.listen()
        except (OSError, OverflowError) as error:
            self._socket.close()
            advice = "stop the simulator that has it, or change autopilot_address or autopilot_port"
            raise SceneError(f"{vehicle}: cannot await {self.autopilot} on {self.place}: {error}; {advice}") from None
        self._socket.setblocking(False)
        self.note(f"waiting for {self.autopilot} on {self.place}; time stands still until it is there")

    @abstractmethod
    def offer(self, readings: Readings) -> None:
        """Starts a tick by sending its readings, or by keeping them for an autopilot that has yet to come."""

    @abstractmethod
    def wait(self, timeout_s: float) -> bool:
        """Waits for the autopilot, and says whether the tick may now go ahead with `controls`."""

    @abstractmethod
    def waiting_for(self) -> str:
        """Says what `wait` is waiting for."""

    def complaints(self) -> list[str]:
        """Lists what has lately been wrong."""
        return [text for since_s, text in list(self._warnings.values()) if time.monotonic() - since_s < _REPEAT_S]

    def restart(self, time_ns: int) -> None:
        """Goes back to `time_ns` with the motors off. The stamps go on, since an autopilot's clock must not go back."""
        self.controls = [0.0] * MAX_CHANNELS
        self._stamp_offset_ns = self._stamp_ns - time_ns if self._stamp_ns else 0

    def close(self) -> None:
        self._socket.close()

    def note(self, message: str) -> None:
        _log.info("%s: %s", self.vehicle, message)

    def warn(self, subject: str, message: str) -> None:
        """Logs a warning, unless there has just been one on the same subject."""
        if subject not in self._warnings or time.monotonic() - self._warnings[subject][0] >= _REPEAT_S:
            self._warnings[subject] = time.monotonic(), f"{self.vehicle}: {message}"
            _log.warning("%s: %s", self.vehicle, message)

    def _stamp(self, readings: Readings) -> int:
        """Returns the autopilot's time of these readings, in nanoseconds."""
        self._stamp_ns = readings.time_ns + self._stamp_offset_ns
        return self._stamp_ns

    def _set_controls(self, values: Sequence[float]) -> None:
        """Takes the autopilot's controls. It may well send NaN on the channels that it does not use."""
        self.controls = [0.0] * MAX_CHANNELS
        for channel in self.channels:
            if channel >= len(values):
                self.warn("range", f"{self.autopilot} sends {len(values)} controls, so channel {channel} stays at 0")
            elif not math.isfinite(values[channel]):
                self.warn("nan", f"{self.autopilot} sent {values[channel]} on channel {channel}, which counts as 0")
            else:
                self.controls[channel] = min(max(values[channel], 0.0), 1.0)
