"""The ultrasonic sensor: one firing sequence a capture, delivered as signal ways."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import Timing
from wpm_ros.sensors.acoustic.arrays import SAMPLES, TOO_CLOSE, VALID
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.acoustic.kernels import CLEARANCE_M
from wpm_ros.sensors.acoustic.propagation import Propagation
from wpm_ros.sensors.acoustic.proximity import Proximity
from wpm_ros.sensors.acoustic.signal_chain import Echoes, Pulse, SignalChain
from wpm_ros.sensors.acoustic.topology import Event, Topology
from wpm_ros.sensors.base.housing import View
from wpm_ros.sensors.base.housing_survey import spread_directions
from wpm_ros.sensors.base.model import Capture, Definition, Model
from wpm_ros.tracing.pipeline.tracer import Tracer
from wpm_ros.tracing.world.world import World

MAX_SEQUENCE_PAIRS = 2**28
"""The limit on the rays of a lobe times the receivers of an event, over all the events of one sequence."""


class AcousticModel(Model[AcousticConfig]):
    """An array of ultrasonic transducers, which traces each pulse of a sequence and forms the envelopes."""

    def __init__(self, config: AcousticConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        self.topology = Topology(config)
        self.errors += self.topology.corrections
        self.detector = config.detector()
        self._chain = SignalChain(config)
        self._cycles = [self._checked_pulses(cycle) for cycle in range(len(self.topology.sequences))]
        self.field_of_view_rad = min(self._chain.directivity.half_power_width_rad(), math.radians(config.azSpanDeg))
        self.tracer = self.make_tracer(config.ignore_prims, self._view())
        all_pulses = [pulse for pulses in self._cycles for pulse in pulses]
        self._propagation = Propagation(config, self._chain, all_pulses, world, self.tracer)
        obstacle_tracer = Tracer(world, self.nodes, self.axes, config.ignore_prims, self.own_rows)
        self._proximity = Proximity(config, self._chain, self._cycles, world.device, obstacle_tracer)

    def timing(self) -> Timing:
        return self.config.timing()

    def trace(self, capture: Capture) -> Frame:
        config, topology = self.config, self.topology
        cycle = capture.index % len(self._cycles)
        arrivals: Iterable[tuple[Pulse, Echoes]] = ()
        obstructed = np.empty(0, np.intp)
        if pulses := self._cycles[cycle]:
            offsets_ns = np.rint([pulse.event.time_ns for pulse in pulses]).astype(np.int64)
            times_ns = np.clip(capture.start_ns + offsets_ns, capture.start_ns, capture.end_ns)
            mounts = self.poses(times_ns)[0, :, None] @ topology.mounts
            obstructed = self._proximity.obstructed_ways(pulses, times_ns, mounts)
            arrivals = self._propagation.echoes(pulses, times_ns, mounts)
        amplitudes, events = self._chain.envelopes(topology.way_count, arrivals, capture.random_key)
        params = {
            "frameId": capture.index,
            "numSignalWays": topology.way_count,
            "numSamplesPerSignalWay": SAMPLES,
            "numElements": amplitudes.size,
            "cycleIndex": cycle,
            "centerFrequencyHz": config.centerFrequency,
            "sampleDurationUs": float(f"{config.sampleDuration * 1e6:.9g}"),
            "num_mounts": len(topology.mounts),
            "mount_names": topology.mount_names,
            "mount_poses": topology.mounts,
            "direct_ways": tuple(sorted(topology.direct_ways(cycle))),
            "speed_of_sound_mps": self._chain.speed_mps,
            "range_step_m": self._chain.bin_m / 2,
        }
        channels = {"Amplitudes": amplitudes.ravel(), **self._metadata(events, amplitudes.size)}
        channels["Flags"][obstructed] |= TOO_CLOSE
        return Frame(self.definition.path, capture.index, capture.start_ns, capture.end_ns, params, channels)

    def _view(self) -> View:
        aims = spread_directions(32, self.field_of_view_rad / 2)
        return View(aims=aims, mounts=self.topology.mounts, start_m=CLEARANCE_M)

    def _checked_pulses(self, cycle: int) -> list[Pulse]:
        pulses = self._chain.pulses(self.topology, cycle)
        pairs = math.prod(self.config.lobe_shape()) * sum(len(pulse.receivers) for pulse in pulses)
        if pairs > MAX_SEQUENCE_PAIRS:
            raise ConfigError(
                f"raysPerDeg and firingSeq: one sequence pairs {pairs:,} rays with a receiver, "
                f"and the most is {MAX_SEQUENCE_PAIRS:,}"
            )
        return pulses

    def _metadata(self, events: dict[int, Event], size: int) -> dict[str, NDArray[Any]]:
        """Builds channels as long as the amplitudes, of which only the valid ways' entries are set."""
        ways = np.array(list(events), np.intp)
        entries: dict[str, tuple[type, Any]] = {
            "TransmitterIds": (np.float32, [event.transmitter for event in events.values()]),
            "ReceiverIds": (np.float32, ways // self.topology.channel_count),
            "ChannelIds": (np.float32, ways % self.topology.channel_count),
            "TimeOffsetNs": (np.int32, [round(event.time_ns) for event in events.values()]),
            "Flags": (np.uint8, VALID),
        }
        channels: dict[str, NDArray[Any]] = {}
        for name, (dtype, values) in entries.items():
            channels[name] = np.zeros(size, dtype)
            channels[name][ways] = values
        return channels
