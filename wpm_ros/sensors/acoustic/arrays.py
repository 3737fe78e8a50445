"""The layout of signal ways, and their shaped form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.frame import Frame

SAMPLES = 320
"""The number of samples in every signal way."""
VALID = 0x40
"""The bit of `Flags` that says a way received an echo."""
TOO_CLOSE = 0x01
"""The bit of `Flags` that says a way's transmitter or receiver has an obstacle in its dead zone."""
DEAD_ZONE_M = 0.15
"""The range within which an obstacle's echo cannot be relied on, so that its presence is flagged instead."""


def sample_ranges(range_step_m: float) -> NDArray[np.float64]:
    """Returns the one-way range at which each sample begins. The first step after the firing is not recorded."""
    return np.arange(1.0, SAMPLES + 1) * range_step_m


@dataclass(frozen=True, eq=False)
class SignalWayArrays:
    """The signal ways of one firing cycle, as arrays indexed by receiving mount and channel."""

    amplitudes: NDArray[np.float32]
    """[mounts, channels, samples] echo envelopes."""
    valid: NDArray[np.bool_]
    """[mounts, channels] whether the way received an echo."""
    direct: NDArray[np.bool_]
    """[mounts, channels] whether the mount listened there to its own pulse, with or without an echo."""
    transmitter_ids: NDArray[np.int32]
    """[mounts, channels] the mount that fired; zero where the way is not valid."""
    time_offsets_ns: NDArray[np.int32]
    """[mounts, channels] when it fired, after the start of the capture; zero where the way is not valid."""
    range_step_m: float
    """One-way range between samples."""
    too_close: NDArray[np.bool_] | None = None
    """[mounts, channels] whether the way's transmitter or receiver has an obstacle too close for an echo."""

    @property
    def ranges_m(self) -> NDArray[np.float64]:
        """[samples] the one-way range, half the length of the path, at which each sample begins."""
        return sample_ranges(self.range_step_m)

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        """Shapes an ultrasonic sensor's frame from `Simulation.step`."""
        params, ways = frame.params, frame.params["numSignalWays"]
        metadata = (frame[name][:ways] for name in ("Flags", "TransmitterIds", "TimeOffsetNs"))
        return cls._shaped(
            params["num_mounts"], params["range_step_m"], params["direct_ways"], frame["Amplitudes"], *metadata
        )

    @classmethod
    def from_message(cls, message: Any) -> Self:
        """Shapes a `wpm_ros/SignalWays` message, whether rclpy or a bag reader made it."""
        metadata = (message.flags, message.transmitter_ids, message.time_offsets_ns)
        return cls._shaped(message.num_mounts, message.range_step_m, message.direct_ways, message.amplitudes, *metadata)

    @classmethod
    def _shaped(
        cls,
        mounts: int,
        range_step_m: float,
        direct_ways: ArrayLike,
        amplitudes: ArrayLike,
        flags: ArrayLike,
        transmitter_ids: ArrayLike,
        time_offsets_ns: ArrayLike,
    ) -> Self:
        bits = np.asarray(flags).reshape(mounts, -1)
        valid = (bits & VALID) != 0
        direct = np.zeros_like(valid)
        direct.flat[np.asarray(direct_ways, np.intp)] = True
        return cls(
            np.asarray(amplitudes, np.float32).reshape(*valid.shape, SAMPLES),
            valid,
            direct,
            np.asarray(transmitter_ids, np.int32).reshape(valid.shape),
            np.asarray(time_offsets_ns, np.int32).reshape(valid.shape),
            range_step_m,
            (bits & TOO_CLOSE) != 0,
        )
