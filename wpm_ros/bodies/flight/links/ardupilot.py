"""The simulator's side of ArduPilot's JSON interface, which runs over UDP."""

import json
import select
import socket
import struct
import time

from wpm_ros.bodies.flight.links.link import Link, Readings
from wpm_ros.bodies.flight.vectors import ZERO
from wpm_ros.core.timing import NS_PER_S

_PACKETS = {18458: struct.Struct("<HHI16H"), 29569: struct.Struct("<HHI32H")}
"""The layouts by their magic numbers: magic, frame rate, frame count and pulse widths in microseconds."""
_SHORTEST_PULSE_US, _PULSE_RANGE_US = 1000, 1000
_HANDOVER_S = 1.0
"""Another sender takes over once the present one has been silent for this long, as after a restart."""


class ArduPilotLink(Link):
    """A listener for one ArduPilot, which sends its pulse widths and then waits for the state one tick later."""

    autopilot = "ArduPilot"
    first_port = 9002
    port_step = 10
    socket_kind = socket.SOCK_DGRAM

    def __init__(self, vehicle: str, address: str, port: int) -> None:
        super().__init__(vehicle, address, port)
        self._sender: tuple[str, int] | None = None
        self._frame_count = -1
        self._heard_s = 0.0
        self._imu = ZERO, ZERO
        self._reply = b""

    def offer(self, readings: Readings) -> None:
        self._imu = force, rates = readings.imu or self._imu
        state = {
            "timestamp": self._stamp(readings) / NS_PER_S,
            "imu": {"gyro": rates, "accel_body": force},
            "position": readings.position,
            "velocity": readings.velocity,
            "quaternion": readings.attitude,
        }
        self._reply = f"\n{json.dumps(state, separators=(',', ':'))}\n".encode()
        if self.is_answered:
            self._send()
        self.is_answered = False

    def wait(self, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not self.is_answered:
            if select.select([self._socket], [], [], max(deadline_s - time.monotonic(), 0))[0]:
                self._receive()
            if time.monotonic() >= deadline_s:
                break
        return self.is_answered

    def waiting_for(self) -> str:
        if self._sender is None:
            return f"waiting for ArduPilot to send to {self.place}"
        return f"waiting for pulse widths: ArduPilot has been silent for {time.monotonic() - self._heard_s:.1f} s"

    def restart(self, time_ns: int) -> None:
        super().restart(time_ns)
        if self._sender:
            self.warn("reset", "the vehicle is back at its start, and ArduPilot still holds its old estimate")

    def _send(self) -> None:
        try:
            if self._sender:
                self._socket.sendto(self._reply, self._sender)
        except OSError as error:
            self.warn("send", f"cannot answer ArduPilot: {error}")

    def _receive(self) -> None:
        try:
            packet, sender = self._socket.recvfrom(2048)
        except OSError:
            return
        layout = _PACKETS.get(int.from_bytes(packet[:2], "little"))
        if layout is None or len(packet) != layout.size:
            self.warn("garbage", f"skipped {len(packet)} bytes on {self.place} that are not a whole servo packet")
            return
        if sender != self._sender and not self._adopt(sender):
            return
        _, _, frame_count, *pulses_us = layout.unpack(packet)
        self._heard_s = time.monotonic()
        if frame_count == self._frame_count:
            self._send()
            return
        if frame_count < self._frame_count:
            self.warn("restart", "ArduPilot has restarted; the vehicle stays where it is")
        self._frame_count = frame_count
        self._set_controls([(pulse - _SHORTEST_PULSE_US) / _PULSE_RANGE_US for pulse in pulses_us])
        self.is_answered = True

    def _adopt(self, sender: tuple[str, int]) -> bool:
        """Makes a new sender the autopilot, unless the present one is alive."""
        name = f"{sender[0]}:{sender[1]}"
        if self._sender and time.monotonic() - self._heard_s < _HANDOVER_S:
            self.warn("second", f"ignored a second client, from {name}; each vehicle has a port of its own")
            return False
        self.note(f"ArduPilot {'reconnected' if self._sender else 'connected'} from {name}")
        self._sender, self._frame_count = sender, -1
        return True
