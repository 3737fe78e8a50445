"""The data packet of the VLP-16, the HDL-32E and the VLP-32C."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.sensors.lidar.output.packets.blocks import CHANNELS, DUAL, STRONGEST, BlockFormat
from wpm_ros.sensors.lidar.output.packets.sequences import Sequences

_CHANNEL = np.dtype([("range", "<u2"), ("reflectivity", "u1")])
_BLOCK = np.dtype([("flag", ">u2"), ("azimuth", "<u2"), ("channels", _CHANNEL, CHANNELS)])
_PACKET = np.dtype([("blocks", _BLOCK, 12), ("microseconds", "<u4"), ("mode", "u1"), ("product", "u1")])
_PRODUCT_IDS = {"HDL-32E": 0x21, "VLP-16": 0x22, "VLP-32C": 0x28}
_US_PER_HOUR = 3600 * 10**6


class VelodyneFormat(BlockFormat):
    """A Velodyne packet is stamped with its first firing, in microseconds past the hour."""

    blocks = 12

    def payloads(self, sequences: Sequences) -> NDArray[np.void]:
        first_ns = sequences.times_ns[:: self.per_packet]
        packets = np.zeros(len(first_ns), _PACKET)
        packets["blocks"]["flag"] = 0xFFEE
        self.fill(packets["blocks"], sequences, zero_deg=0, farther_first=True)
        packets["microseconds"] = (first_ns + 500) // 1000 % _US_PER_HOUR
        packets["mode"] = DUAL if self.echoes == 2 else STRONGEST
        packets["product"] = _PRODUCT_IDS[self.name]
        return packets
