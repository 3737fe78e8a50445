"""The point cloud packet of the Hesai XT32."""

import time

import numpy as np
from numpy.typing import NDArray

from wpm_ros.sensors.lidar.output.packets.blocks import CHANNELS, DUAL, STRONGEST, BlockFormat
from wpm_ros.sensors.lidar.output.packets.sequences import Sequences

_CHANNEL = np.dtype([("range", "<u2"), ("reflectivity", "u1"), ("reserved", "u1")])
_BLOCK = np.dtype([("azimuth", "<u2"), ("channels", _CHANNEL, CHANNELS)])
_PACKET = np.dtype(
    [
        ("header", "u1", 12),
        ("blocks", _BLOCK, 8),
        ("reserved", "u1", 10),
        ("mode", "u1"),
        ("rpm", "<u2"),
        ("date", "u1", 6),
        ("microseconds", "<u4"),
        ("factory", "u1"),
        ("number", "<u4"),
    ]
)
_START = (0xEE, 0xFF, 6, 1, 0, 0)
"""The start of every packet, which includes the protocol's version."""
_HAS_NUMBER = 1
_FIRST_FIRING_NS = 6000
"""How long after a packet's stamp the top beam of its last sequence fires."""


class HesaiFormat(BlockFormat):
    """A Hesai packet is stamped with its last firing sequence, as a date in UTC."""

    blocks = 8
    _sent = 0

    def payloads(self, sequences: Sequences) -> NDArray[np.void]:
        last_ns = sequences.times_ns[self.per_packet - 1 :: self.per_packet]
        stamps_ns = last_ns + self.sweep.pattern.fireTimeNs[0] - _FIRST_FIRING_NS
        seconds, microseconds = np.divmod((stamps_ns + 500) // 1000, 10**6)
        is_dual = self.echoes == 2

        packets = np.zeros(len(stamps_ns), _PACKET)
        step_mm = self.product.range_step_mm
        packets["header"] = (*_START, CHANNELS, self.blocks, is_dual, step_mm, self.echoes, _HAS_NUMBER)
        self.fill(packets["blocks"], sequences, zero_deg=90, farther_first=False)
        packets["blocks"]["channels"]["reserved"] = 0xFF
        packets["mode"] = DUAL if is_dual else STRONGEST
        packets["rpm"] = round(60 * self.sweep.rate_hz)
        for second in np.unique(seconds):
            date = time.gmtime(int(second))
            packets["date"][seconds == second] = (date.tm_year - 1900, *date[1:6])
        packets["microseconds"] = microseconds
        packets["factory"] = 0x42
        packets["number"] = self._sent + np.arange(len(packets))
        self._sent += len(packets)
        return packets
