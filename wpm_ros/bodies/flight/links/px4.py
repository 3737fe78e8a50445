"""The simulator's side of PX4's lockstep link, which is MAVLink over TCP."""

import select
import socket
import time

from wpm_ros.bodies.flight.links.link import Link, Readings
from wpm_ros.bodies.flight.links.mavlink import ControlsReader
from wpm_ros.bodies.flight.links.px4_messages import Px4Messages

_FIRST_ANSWER_S = 0.5
"""How long the first readings wait for an answer, so that an autopilot that needs no time to boot misses no tick."""
_BOOT_TICK_S = 0.004
"""PX4 boots on the simulated clock and answers nothing meanwhile, so time then runs at about its real pace."""
_BOOT_WARNING_TICKS = 1250
_BOOT_LIMIT_TICKS = 7500
_RECEIVE_BYTES = 65536


class Px4Link(Link):
    """A listener for one PX4. Once that has answered, each tick waits for its HIL_ACTUATOR_CONTROLS."""

    autopilot = "PX4"
    first_port = 4560
    port_step = 1
    socket_kind = socket.SOCK_STREAM

    def __init__(self, vehicle: str, address: str, port: int) -> None:
        super().__init__(vehicle, address, port)
        self._messages = Px4Messages()
        self._client: socket.socket | None = None
        self._reader = ControlsReader()
        self._tick = b""
        """This tick's messages, which a PX4 that connects is sent first."""
        self._has_booted = False
        self._boot_ticks = 0
        self._connected_s = self._sent_s = 0.0

    def offer(self, readings: Readings) -> None:
        self._tick = self._messages.encode(self._stamp(readings) // 1000, readings)
        self.is_answered = False
        self._send()

    def wait(self, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not self.is_answered:
            is_booting = self._client is not None and not self._has_booted
            until_s = min(deadline_s, self._boot_tick_end_s()) if is_booting else deadline_s
            sockets = [self._client, self._socket] if self._client else [self._socket]
            readable = select.select(sockets, [], [], max(until_s - time.monotonic(), 0))[0]
            if self._client in readable:
                self._receive()
            elif readable:
                self._accept()
            if self._client and not self._has_booted and time.monotonic() >= self._boot_tick_end_s():
                self._go_on_unanswered()
            if time.monotonic() >= deadline_s:
                break
        return self.is_answered

    def waiting_for(self) -> str:
        if self._client is None:
            return f"waiting for PX4 to connect to {self.place}"
        half = f", and stopped after {len(self._reader.pending)} bytes of a message" if self._reader.pending else ""
        return (
            f"waiting for HIL_ACTUATOR_CONTROLS: PX4 has been silent for {time.monotonic() - self._sent_s:.1f} s{half}"
        )

    def restart(self, time_ns: int) -> None:
        super().restart(time_ns)
        self._messages.was_reset = self._client is not None and bool(self._tick)
        if self._client is None:
            self._tick = b""
        elif self._tick:
            self.warn("reset", "the vehicle is back at its start, and PX4 still holds its old estimate; restart PX4")

    def hang_up(self) -> None:
        """Closes the connection without a word."""
        if self._client:
            self._client.close()
        self._client, self.is_answered = None, False

    def close(self) -> None:
        self.hang_up()
        super().close()

    def _boot_tick_end_s(self) -> float:
        return max(self._connected_s + _FIRST_ANSWER_S, self._sent_s + _BOOT_TICK_S)

    def _go_on_unanswered(self) -> None:
        self._boot_ticks += 1
        if self._boot_ticks > _BOOT_LIMIT_TICKS:
            self._drop(f"the client sent no controls in its first {_BOOT_LIMIT_TICKS} ticks, and was disconnected")
            return
        if self._boot_ticks > _BOOT_WARNING_TICKS:
            self.warn("boot", "PX4 is connected but has sent no controls yet, so time runs with the motors off")
        self.is_answered = True

    def _accept(self) -> None:
        try:
            client, (host, port) = self._socket.accept()
        except OSError as error:
            self.warn("accept", f"a connection to {self.place} failed: {error}")
            return
        if self._client:
            client.close()
            advice = "each vehicle has a port of its own"
            self.warn("second", f"refused a second client, from {host}:{port}, since PX4 is connected; {advice}")
            return
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.note(f"PX4 {'reconnected' if self._connected_s else 'connected'} from {host}:{port}")
        self._client, self._reader, self._has_booted = client, ControlsReader(), False
        self._connected_s, self._boot_ticks = time.monotonic(), 0
        self._send()
        # Before the first tick there are no readings to answer.
        self.is_answered = not self._tick

    def _send(self) -> None:
        if self._client is None:
            return
        self._sent_s = time.monotonic()
        try:
            self._client.sendall(self._tick)
        except BlockingIOError:
            self._drop("the client does not read what it is sent, and was disconnected")
        except OSError as error:
            self._drop(f"PX4 disconnected ({error.strerror})")

    def _receive(self) -> None:
        try:
            received = self._client.recv(_RECEIVE_BYTES) if self._client else b""
        except OSError:
            received = b""
        if not received:
            self._drop(f"PX4 disconnected{' in the middle of a message' if self._reader.pending else ''}")
            return
        garbage_before = self._reader.garbage_bytes
        answers = self._reader.feed(received)
        if skipped := self._reader.garbage_bytes - garbage_before:
            self.warn("garbage", f"skipped {skipped} bytes on {self.place} that are not intact MAVLink")
        if answers:
            if not self._has_booted:
                self.note("PX4 has answered, and now runs in lockstep")
            self._set_controls(answers[-1])
            self.is_answered = self._has_booted = True

    def _drop(self, reason: str) -> None:
        self.hang_up()
        self._set_controls([0.0] * len(self.controls))
        self.warn(reason, f"{reason}; time stands still until PX4 connects to {self.place} again")
