"""What Velodyne's and Hesai's packets share: a fixed number of blocks, each of one azimuth and one echo."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.output.packets.sequences import Packets, Sequences, Sweep
from wpm_ros.sensors.lidar.profile.products import PRODUCTS

CHANNELS = 32
"""The number of ranges in a block."""
STRONGEST, DUAL = 0x37, 0x39
_TIMING_TOLERANCE = 0.01


class BlockFormat(ABC):
    """A block format fills packets with sequences. Those left over from one turn open the next one's first packet."""

    blocks: int
    """The number of blocks in a packet."""

    def __init__(self, name: str, sweep: Sweep, echoes: int) -> None:
        """Raises ConfigError for a lidar that the product's decoders would misread."""
        self.name, self.product, self.sweep, self.echoes = name, PRODUCTS[name], sweep, echoes
        if sweep.beams != self.product.beams:
            raise ConfigError(f"firingPattern: should have the {name}'s {self.product.beams} rows, not {sweep.beams}")
        if abs(sweep.step_ns / self.product.sequence_ns - 1) > _TIMING_TOLERANCE:
            step_deg = 360 * sweep.rate_hz * self.product.sequence_ns / 1e9
            raise ConfigError(
                f"rotPatternFiringResDeg: should be {step_deg:.3g} at {sweep.rate_hz:g} Hz, "
                f"since the {name} fires every {self.product.sequence_ns / 1000:g} us"
            )
        self.per_block = CHANNELS // sweep.beams
        self.per_packet = self.blocks // echoes * self.per_block
        """The number of sequences in a packet."""
        self._left_over: Sequences | None = None

    def packets(self, sequences: Sequences, scan: int) -> Packets:
        """Returns the packets that a scan completes."""
        earlier = self._left_over
        if self.sweep.count < self.sweep.in_turn:
            sequences = sequences.followed_by(self._silence(sequences))
        elif earlier and len(earlier.times_ns):
            gap_ns = sequences.times_ns[0] - earlier.times_ns[-1]
            sequences = earlier.followed_by(sequences) if 0 < gap_ns < 2 * self.sweep.step_ns else sequences
        whole = len(sequences.times_ns) // self.per_packet * self.per_packet
        self._left_over = sequences.part(slice(whole, None))
        sequences = sequences.part(slice(whole))
        last_ns = sequences.times_ns[self.per_packet - 1 :: self.per_packet]
        return Packets(last_ns + round(self.sweep.step_ns), self.payloads(sequences))

    @abstractmethod
    def payloads(self, sequences: Sequences) -> NDArray[np.void]:
        """Returns the packets of sequences that fill them exactly."""

    def fill(self, blocks: NDArray[Any], sequences: Sequences, *, zero_deg: float, farther_first: bool) -> None:
        """Writes [packets, blocks] azimuths, ranges and reflectivities. Azimuths run clockwise from `zero_deg`."""
        azimuths = np.rint((zero_deg - sequences.headings_deg[:: self.per_block]) * 100) % 36000
        blocks["azimuth"] = np.repeat(azimuths, self.echoes).reshape(blocks.shape)
        steps = np.rint(sequences.range_mm / self.product.range_step_mm)
        steps[steps > 0xFFFF] = 0
        fields = {"range": steps, "reflectivity": np.where(steps > 0, sequences.reflectivity, 0)}
        if self.echoes == 2:
            order = _pair_order(steps, farther_first=farther_first)
            fields = {name: np.take_along_axis(values, order, -1) for name, values in fields.items()}
        for name, values in fields.items():
            by_block = values.reshape(-1, CHANNELS, self.echoes).transpose(0, 2, 1)
            blocks["channels"][name] = by_block.reshape(*blocks.shape, CHANNELS)

    def _silence(self, sequences: Sequences) -> Sequences:
        """Returns the empty sequences that complete the last packet of an azimuth window."""
        count = self.sweep.count
        numbers = count + np.arange(-count % self.per_packet)
        nothing = np.zeros((len(numbers), self.sweep.beams, self.echoes), np.uint16)
        times_ns = sequences.times_ns[0] + self.sweep.times_ns(numbers)
        return Sequences(times_ns, self.sweep.headings_deg(numbers), nothing, nothing, nothing, nothing)


def _pair_order(ranges: NDArray[Any], *, farther_first: bool) -> NDArray[np.intp]:
    """Returns which echo goes in each block of a pair. A lone echo goes in both."""
    farther = ranges.argmax(-1)
    nearer = np.where(ranges.all(-1), 1 - farther, farther)
    return np.stack([farther, nearer] if farther_first else [nearer, farther], -1)
