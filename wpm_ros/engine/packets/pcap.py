"""Writes UDP packets to a classic pcap file, as Ethernet frames."""

import ipaddress
import struct
from typing import BinaryIO

from wpm_ros.engine.packets.stream import Datagram, Destination

_MAGIC, _VERSION, _SNAPSHOT_BYTES, _ETHERNET = 0xA1B2C3D4, (2, 4), 65535, 1
_ETHERNET_HEADER = bytes(12) + b"\x08\x00"
_SOURCE = ipaddress.IPv4Address("127.0.0.1").packed
_IPV4, _TIME_TO_LIVE, _UDP = 0x45, 64, 17


class PcapWriter:
    """A pcap writer stores each packet whole, where a network would split the large ones."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.write(struct.pack("<IHHiIII", _MAGIC, *_VERSION, 0, 0, _SNAPSHOT_BYTES, _ETHERNET))

    def write(self, datagram: Datagram, destination: Destination) -> None:
        port = destination.port_of(datagram)
        udp = struct.pack(">HHHH", port, port, 8 + len(datagram.payload), 0) + datagram.payload
        frame = _ETHERNET_HEADER + _ip_header(len(udp), destination.host) + udp
        seconds, microseconds = divmod(datagram.time_ns // 1000, 10**6)
        self._file.write(struct.pack("<IIII", seconds, microseconds, len(frame), len(frame)) + frame)


def _ip_header(payload_bytes: int, host: str) -> bytes:
    start = struct.pack(">BxH4xBB", _IPV4, 20 + payload_bytes, _TIME_TO_LIVE, _UDP)
    addresses = _SOURCE + ipaddress.IPv4Address(host).packed
    # The sum of 16-bit words in ones' complement is the remainder of the whole by 0xFFFF.
    checksum = -int.from_bytes(start + addresses) % 0xFFFF
    return start + checksum.to_bytes(2) + addresses
