"""Contributions in their shaped form, and the waves that they stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.frame import Frame
from wpm_ros.sensors.generic.channels import AXES, CHANNELS, PATTERN_POSES

_TABLES = ("receivers", "ray_weights", *PATTERN_POSES)


@dataclass(frozen=True, eq=False)
class Paths:
    """The waves that reach the receivers, as arrays with one entry for each valid slot, in slot order."""

    amplitudes: NDArray[np.complex128]
    """The squared magnitude is received over transmitted power. The phase is -2 pi length / wavelength."""
    delays_s: NDArray[np.float64]
    dopplers_hz: NDArray[np.float64] | None
    """Positive where the path shortens. None without the channel `RoundTripVelocityMps`."""
    tiles: NDArray[np.intp]
    transmitters: NDArray[np.intp]
    rays: NDArray[np.intp]
    bounces: NDArray[np.intp]
    """The number of hits on the path, from 1."""
    receivers: NDArray[np.intp]
    """Elements of the receiver pattern, which need not be the slots."""


@dataclass(frozen=True, eq=False)
class ContributionArrays:
    """The contributions of one capture, as shaped arrays.

    `arrays[name]` is a channel, indexed by tile, transmitter, ray, bounce and receiver slot.
    """

    channels: Mapping[str, NDArray[Any]] = field(repr=False)
    receivers: NDArray[np.int32] = field(repr=False)
    """[transmitters, receiver slots] the receiver in each slot; -1 where bloom leaves the grid."""
    ray_weights: NDArray[np.float32] = field(repr=False)
    """[rays] each ray's share of its transmitter's power."""
    tx_poses: NDArray[np.float32] = field(repr=False)
    """[transmitters, 7] position and xyzw quaternion in the tile's frame.

    From a message, this and the next two are empty unless the sensor sets `pattern_poses`.
    """
    rx_poses: NDArray[np.float32] = field(repr=False)
    """[receivers, 7] position and xyzw quaternion in the tile's frame."""
    ray_poses: NDArray[np.float32] = field(repr=False)
    """[rays, 7] position and xyzw quaternion in the transmitter's frame."""
    wavelength_m: float
    wave_speed_mps: float

    def __getitem__(self, channel: str) -> NDArray[Any]:
        if channel not in self.channels:
            raise KeyError(f"the capture has no channel {channel!r}; it has {', '.join(self.channels)}")
        return self.channels[channel]

    @property
    def valid(self) -> NDArray[np.bool_]:
        """The mask that selects a channel's valid slots."""
        return self["Valid"].astype(bool)

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        """Shapes a generic sensor's frame from `Simulation.step`. The channels are views of the frame's."""
        params, shape = frame.params, tuple(frame.params[axis] for axis in AXES)
        channels = {name: frame[name].reshape(shape + CHANNELS[name].shape) for name in frame.channels}
        tables = {name: params.get(name, ()) for name in _TABLES}
        return cls._shaped(channels, tables, params.get("wavelength_m", 0.0), params.get("wave_speed_mps", 0.0))

    @classmethod
    def from_message(cls, message: Any) -> Self:
        """Shapes a `wpm_ros/Contributions` message, dense or not, whether rclpy or a bag reader made it."""
        shape = message.num_tiles, message.num_tx, message.rays_per_tx, message.max_bounces, message.group_size
        slots = slice(None) if message.dense else np.asarray(message.slot_indices, np.intp)
        channels = {}
        for name in message.channels:
            channel = CHANNELS[name]
            values = channel.zeros(math.prod(shape))
            values[slots] = np.asarray(getattr(message, channel.field), channel.dtype).reshape(-1, *channel.shape)
            channels[name] = values.reshape(shape + channel.shape)
        tables = {name: getattr(message, name) for name in _TABLES}
        return cls._shaped(channels, tables, message.wavelength_m, message.wave_speed_mps)

    def paths(self, *, aperture_m2: float | None = None, speckle: bool = False) -> Paths:
        """Gives each valid slot its ray's weight, the spreading of its last leg and its phase.

        `aperture_m2` is each receiver's effective area, by default an isotropic antenna's. `speckle` adds a
        random phase to each ray, the same for every transmitter, receiver and capture, as a rough surface
        would; the expected power of a coherent sum then does not depend on the number of rays.
        It needs the channels `Power`, `RoundTripDistanceM` and `RxRelativePosM`.
        """
        if aperture_m2 is None:
            aperture_m2 = self.wavelength_m**2 / (4 * math.pi)
        elif not 0 < aperture_m2 < math.inf:
            raise ValueError(f"aperture_m2 should be positive and finite, not {aperture_m2}")
        slots = np.nonzero(self["Valid"])
        tiles, transmitters, rays, bounces, receiver_slots = slots
        lengths_m = self["RoundTripDistanceM"][slots].astype(np.float64)
        last_legs_m2 = np.square(self["RxRelativePosM"][slots], dtype=np.float64).sum(axis=1)
        # The ray's own spreading is in how few rays find a distant target. No aperture takes more than a hemisphere.
        solid_angles = aperture_m2 / np.maximum(last_legs_m2, aperture_m2 / (2 * math.pi))
        turns = -lengths_m / self.wavelength_m
        if speckle:
            # The noise module imports Warp, which a program that only reads messages should not wait for.
            from wpm_ros.core.noise import pattern_uniforms

            turns += pattern_uniforms(0, len(self.ray_weights))[rays]
        velocities = self.channels.get("RoundTripVelocityMps")
        return Paths(
            np.sqrt(solid_angles * self.ray_weights[rays] * self["Power"][slots]) * np.exp(2j * np.pi * turns),
            lengths_m / self.wave_speed_mps,
            None if velocities is None else -velocities[slots].astype(np.float64) / self.wavelength_m,
            tiles,
            transmitters,
            rays,
            bounces + 1,
            self.receivers[transmitters, receiver_slots].astype(np.intp),
        )

    @classmethod
    def _shaped(
        cls, channels: dict[str, NDArray[Any]], tables: dict[str, Any], wavelength_m: float, wave_speed_mps: float
    ) -> Self:
        _, transmitters, _, _, group_size = channels["Valid"].shape
        receivers = np.resize(np.asarray(tables["receivers"], np.int32), (transmitters, group_size))
        weights = np.asarray(tables["ray_weights"], np.float32)
        tx, rx, rays = (np.asarray(tables[name], np.float32).reshape(-1, 7) for name in PATTERN_POSES)
        return cls(channels, receivers, weights, tx, rx, rays, wavelength_m, wave_speed_mps)
