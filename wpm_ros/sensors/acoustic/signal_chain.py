"""From the power that paths deliver to the envelopes of the signal ways. docs/ultrasonic.md has the formulas."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from wpm_ros.core.noise import capture_uniforms
from wpm_ros.sensors.acoustic.arrays import SAMPLES, sample_ranges
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.acoustic.lobe import Directivity
from wpm_ros.sensors.acoustic.topology import Event, Topology
from wpm_ros.tracing.weather import air

AMPLITUDE_SCALE = 2.755e8
"""Makes the default pulse peak near 4593 on a concrete wall at 3 m, in a lobe of 90 by 60 degrees."""
MAX_TRAVEL_M = 20.0
"""How far a pulse is followed, not counting its last leg to a receiver."""
AM_BOOST = 1.5
AM_FAR_BAND_M = (3.0, 4.5)
_RINGING_FLOOR = 1e-6

_FIXED_IN_INTERFERENCE = (
    *("pulsePower", "sampleDuration", "gainCoeffs", "directivityCoeffs", "closeRange", "closeRangeDecay"),
    *("closeDirectAmpl", "closeDirectAmplBase", "closeIndirectAmpl", "closeIndirectAmplBase"),
)


@dataclass(frozen=True, eq=False)
class Pulse:
    """One event, and the ways that record it."""

    event: Event
    receivers: NDArray[np.intp]
    """The mounts that it is traced to."""
    bin_count: int
    """Bin b of its echoes holds the paths that take from b to b + 1 sample durations."""
    ways: NDArray[np.intp]
    slots: NDArray[np.intp]
    """[ways] each way's place in `receivers`."""
    own: NDArray[np.bool_]
    """[ways] whether the event is filed under the way, which otherwise only overhears it."""
    first_bins: NDArray[np.intp]
    """[ways] the bin that the way's first sample records."""


@dataclass(frozen=True, eq=False)
class Echoes:
    """What one pulse delivers, before the air absorbs any of it. Arrays are [receivers, bins]."""

    intensities: NDArray[np.float64]
    """Share of the pulse per square metre, with the directivity relative to its peak."""
    lengths: NDArray[np.float64]
    """The power-weighted mean length of the bin's paths, in bins."""


class SignalChain:
    """The electronics of an ultrasonic sensor, which turn the power of echoes into amplitudes."""

    def __init__(self, config: AcousticConfig) -> None:
        if config.enableInterference:
            defaults = {name: AcousticConfig.model_fields[name].default for name in _FIXED_IN_INTERFERENCE}
            config = config.model_copy(update=defaults)
        self._config = config
        weather = config.air_temperature_c, config.air_humidity_percent
        self.speed_mps = air.speed_of_sound(*weather)
        self.bin_m = self.speed_mps * config.sampleDuration
        """The length of path that one sample covers."""
        self.directivity = Directivity(config.directivityCoeffs)
        self._loss_per_bin = air.absorption_db_per_m(config.centerFrequency, *weather) * self.bin_m * math.log(10) / 10

        ranges = sample_ranges(self.bin_m / 2)
        self._boosts = np.stack(
            [
                _close_boost(ranges, config, config.closeIndirectAmplBase, config.closeIndirectAmpl),
                _close_boost(ranges, config, config.closeDirectAmplBase, config.closeDirectAmpl),
            ]
        )
        self._ringing = _ringing(config.bandwidth * config.sampleDuration)
        area = math.pi * config.membraneDiameter**2 / 4
        scale = AMPLITUDE_SCALE * config.pulsePower * config.pulseDuration * area * self.directivity.peak**2
        self._gains = np.maximum(polyval(ranges, config.gainCoeffs), 0)
        if config.signalMode == "AM":
            in_far_band = (ranges >= AM_FAR_BAND_M[0]) & (ranges <= AM_FAR_BAND_M[1])
            self._gains[(ranges < config.closeRange) | in_far_band] *= AM_BOOST
        with np.errstate(over="ignore"):
            self._gains = np.nan_to_num(self._gains * scale)

    def pulses(self, topology: Topology, cycle: int) -> list[Pulse]:
        """Plans the events of one sequence. In interference mode every way that is listening overhears them all."""
        events = topology.sequences[cycle]
        own_ways = [[topology.way(receiver, event.channel) for receiver in event.receivers] for event in events]
        opened_ns: dict[int, float] = {}
        for event, ways in zip(events, own_ways, strict=True):
            for way in ways:
                opened_ns.setdefault(way, event.time_ns)
        longest = max(math.ceil(2 * MAX_TRAVEL_M / self.bin_m), SAMPLES + 1)

        pulses = []
        for event, own in zip(events, own_ways, strict=True):
            heard, first_bins = np.array(own), np.ones(len(own), np.intp)
            if self._config.enableInterference:
                # Envelopes move by whole samples, and the phase carries the exact delay. Binning the delayed paths
                # instead would split two pulses differently, and they could no longer cancel.
                heard, starts_ns = np.array(list(opened_ns)), np.array(list(opened_ns.values()))
                head_starts = (starts_ns - event.time_ns) * 1e-9 / self._config.sampleDuration
                first_bins = 1 + np.rint(head_starts).astype(np.intp)
                overlaps = np.isin(heard, own) | ((first_bins > -SAMPLES) & (first_bins < longest))
                heard, first_bins = heard[overlaps], first_bins[overlaps]
            receivers, slots = np.unique(heard // topology.channel_count, return_inverse=True)
            bin_count = int(np.clip(first_bins.max() + SAMPLES, 1, longest))
            pulses.append(Pulse(event, receivers, bin_count, heard, slots, np.isin(heard, own), first_bins))
        return pulses

    def envelopes(
        self, way_count: int, arrivals: Iterable[tuple[Pulse, Echoes]], random_key: int
    ) -> tuple[NDArray[np.float32], dict[int, Event]]:
        """Returns the [ways, samples] amplitudes, and the event that each way with an echo is filed under."""
        coherent = self._config.enableInterference
        total = np.zeros((way_count, SAMPLES), np.complex128 if coherent else np.float64)
        received = np.zeros(way_count, np.bool_)
        first_event: dict[int, Event] = {}
        first_echo: dict[int, Event] = {}
        for pulse, echoes in arrivals:
            bins = pulse.first_bins[:, None] + np.arange(SAMPLES)
            places = pulse.slots[:, None], bins.clip(0, pulse.bin_count - 1)
            intensities = np.where(bins == places[1], echoes.intensities[places], 0)
            lengths = echoes.lengths[places]
            direct = pulse.receivers[pulse.slots] == pulse.event.transmitter
            powers = intensities * np.exp(-self._loss_per_bin * lengths) * self._boosts[direct.astype(np.intp)]
            if coherent:
                arrival_s = lengths * self._config.sampleDuration + pulse.event.time_ns * 1e-9
                total[pulse.ways] += np.sqrt(powers) * np.exp(2j * np.pi * self._config.centerFrequency * arrival_s)
            else:
                total[pulse.ways] += powers

            echoed = intensities.any(axis=1)
            received[pulse.ways] |= echoed
            first_event = dict.fromkeys(pulse.ways[pulse.own].tolist(), pulse.event) | first_event
            first_echo = dict.fromkeys(pulse.ways[pulse.own & echoed].tolist(), pulse.event) | first_echo

        events = {way: event for way, event in (first_event | first_echo).items() if received[way]}
        return self._amplified(np.abs(total) ** 2 if coherent else total.real, random_key), events

    def _amplified(self, powers: NDArray[np.float64], random_key: int) -> NDArray[np.float32]:
        config = self._config
        rung = np.zeros_like(powers)
        for delay, share in enumerate(self._ringing):
            rung[:, delay:] += share * powers[:, : SAMPLES - delay]
        with np.errstate(over="ignore"):
            amplitudes = rung * self._gains
        if not config.enableInterference:
            uniform = capture_uniforms(random_key, powers.shape)
            amplitudes += config.noiseMin + (config.noiseMax - config.noiseMin) * uniform
        return np.minimum(amplitudes, np.finfo(np.float32).max).astype(np.float32)


def _close_boost(ranges: NDArray[np.float64], config: AcousticConfig, base: float, peak: float) -> NDArray[np.float64]:
    end, fade_start = config.closeRange, config.closeRangeDecay
    if end <= 0:
        return np.ones_like(ranges)
    fade = np.clip((end - ranges) / (end - fade_start), 0, 1) if fade_start < end else ranges < end
    return np.maximum(1 + fade * (base - 1 + peak * (1 - ranges / end) ** 2), 0)


def _ringing(cycles_per_sample: float) -> NDArray[np.float64]:
    """Returns the shares of an echo's energy that a resonator gives out in this sample and the next ones.

    `cycles_per_sample` is its half-power bandwidth times the sample duration.
    """
    decay = 2 * math.pi * cycles_per_sample
    remaining = np.exp(-decay * np.arange(SAMPLES))
    return -math.expm1(-decay) * remaining[remaining > _RINGING_FLOOR]
