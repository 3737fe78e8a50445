"""The four MAVLink messages of PX4's simulator link, as bytes."""

import binascii
import re
import struct
from typing import NamedTuple

_VERSION_1, _VERSION_2 = 0xFE, 0xFD
_SIGNATURE_BYTES = 13
_SYSTEM, _COMPONENT = 1, 200
_REVERSED_BITS = bytes(int(f"{value:08b}"[::-1], 2) for value in range(256))


class Message(NamedTuple):
    """A kind of message. `layout` has the fields in the order in which they are sent, which is by size."""

    number: int
    checksum_seed: int
    layout: struct.Struct


HIL_ACTUATOR_CONTROLS = Message(93, 47, struct.Struct("<QQ16fB"))
HIL_SENSOR = Message(107, 108, struct.Struct("<Q13fIB"))
HIL_GPS = Message(113, 124, struct.Struct("<Q3i3H3hH3BH"))
HIL_STATE_QUATERNION = Message(115, 4, struct.Struct("<Q7f3i3h2H3h"))

_ANY_START = re.compile(rb"[\xfd\xfe]")
_CONTROLS_START = re.compile(rb"(?=\xfd.{6}\x5d\x00\x00|\xfe.{4}\x5d)", re.DOTALL)


def encode(message: Message, sequence: int, *fields: float) -> bytes:
    """Returns one MAVLink 2 frame."""
    payload = message.layout.pack(*fields).rstrip(b"\0") or b"\0"
    body = struct.pack("<6BHx", len(payload), 0, 0, sequence % 256, _SYSTEM, _COMPONENT, message.number) + payload
    return bytes([_VERSION_2]) + body + _checksum(body, message)


class ControlsReader:
    """A reader that picks the HIL_ACTUATOR_CONTROLS out of a stream, and passes over all other messages.

    Nothing that comes before an intact message can hide it, not even the start of a frame that never ends.
    """

    def __init__(self) -> None:
        self.garbage_bytes = 0
        """How many bytes have belonged to no message."""
        self.pending = b""
        """The start of a frame whose end has not come."""

    def feed(self, received: bytes) -> list[tuple[float, ...]]:
        """Returns the 16 controls of each message that these bytes complete."""
        stream, position, found = self.pending + received, 0, []
        for match in _CONTROLS_START.finditer(stream):
            if match.start() >= position and (controls := _controls_at(stream, match.start())):
                unfinished = self._pass_over(stream[position : match.start()])
                self.garbage_bytes += len(unfinished)
                position = _frame_end(stream, match.start())
                found.append(controls)
        self.pending = self._pass_over(stream[position:])
        return found

    def _pass_over(self, stream: bytes) -> bytes:
        """Skips whole frames and garbage, and returns the unfinished frame at the end, if there is one."""
        position = 0
        while match := _ANY_START.search(stream, position):
            start = match.start()
            self.garbage_bytes += start - position
            position = _frame_end(stream, start)
            if position > len(stream):
                return stream[start:]
            if _CONTROLS_START.match(stream, start):
                # Its checksum is wrong, so its length may be too.
                self.garbage_bytes += 1
                position = start + 1
        self.garbage_bytes += len(stream) - position
        return b""


def _header_bytes(stream: bytes, start: int) -> int:
    return 6 if stream[start] == _VERSION_1 else 10


def _frame_end(stream: bytes, start: int) -> int:
    """Returns where the frame that starts at `start` ends, which may be beyond what has come."""
    magic, length, flags = stream[start : start + 3].ljust(3, b"\0")
    is_signed = magic == _VERSION_2 and flags & 1
    return start + _header_bytes(stream, start) + length + 2 + _SIGNATURE_BYTES * is_signed


def _controls_at(stream: bytes, start: int) -> tuple[float, ...] | None:
    payload_start = start + _header_bytes(stream, start)
    payload_end = payload_start + stream[start + 1]
    checksum = _checksum(stream[start + 1 : payload_end], HIL_ACTUATOR_CONTROLS)
    if _frame_end(stream, start) > len(stream) or stream[payload_end : payload_end + 2] != checksum:
        return None
    layout = HIL_ACTUATOR_CONTROLS.layout
    return layout.unpack_from(stream[payload_start:payload_end].ljust(layout.size, b"\0"))[2:18]


def _checksum(body: bytes, message: Message) -> bytes:
    """Returns the CRC-16/MCRF4XX, which is the library's CRC with the bits of every byte reversed."""
    crc = binascii.crc_hqx((body + bytes([message.checksum_seed])).translate(_REVERSED_BITS), 0xFFFF)
    return crc.to_bytes(2, "big").translate(_REVERSED_BITS)
