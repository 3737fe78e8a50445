"""Traces pulses, one after another, in buffers that are sized once."""

from collections.abc import Iterator, Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.acoustic import kernels
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.acoustic.lobe import lobe_rays
from wpm_ros.sensors.acoustic.signal_chain import Echoes, Pulse, SignalChain
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.materials.responses import Wave
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer
from wpm_ros.tracing.types import PACKET, Hit, Ray
from wpm_ros.tracing.world.world import World

_CHUNK_RAYS = 8192
_CHUNK_PAIRS = 32768
"""The most pairs of a ray and a receiver in a chunk. Many receivers shorten the chunk, so memory stays the same."""


class Propagation:
    """The tracer of an ultrasonic sensor's pulses, which bins what reaches each receiver by length of path."""

    def __init__(
        self, config: AcousticConfig, chain: SignalChain, pulses: Sequence[Pulse], world: World, tracer: Tracer
    ) -> None:
        """Sizes the buffers for `pulses`, which are all that it will be asked to trace."""
        device = world.device
        self._tracer = tracer
        self._depth = config.traceTreeDepth
        self._bin_m = chain.bin_m
        wave = Wave("ultrasonic", chain.speed_mps / config.centerFrequency)
        self._responses = world.tables.responses(wave, table_path=config.material_table)
        self._directivity = Mirror.of(device, float, chain.directivity.table)
        lobe = lobe_rays(config.lobe_shape(), (config.azSpanDeg, config.elSpanDeg), chain.directivity)
        self._lobe = Mirror.of(device, wp.vec4, lobe)

        self._most_receivers = max(len(pulse.receivers) for pulse in pulses)
        self._firing = Mirror(device, kernels.Firing, 1)
        self._receivers = Mirror(device, kernels.Receiver, self._most_receivers)
        chunk = min(_CHUNK_RAYS, _CHUNK_PAIRS // self._most_receivers // PACKET * PACKET)
        self._phase = Phase(len(lobe), self._record, chunk)
        # The CPU's atomics are not atomic between threads, so each worker has its own sums.
        workers = min(world.worker_count, len(lobe) // chunk + 1)
        cells = max(len(pulse.receivers) * pulse.bin_count for pulse in pulses)
        self._sums = [Mirror(device, wp.int64, (cells, 2)) for _ in range(workers)]

    def echoes(
        self, pulses: Sequence[Pulse], times_ns: NDArray[np.int64], mounts: NDArray[np.float64]
    ) -> Iterator[tuple[Pulse, Echoes]]:
        """Traces each pulse at its time, and yields it with its echoes.

        `mounts` is [pulses, mounts, 4, 4]: the transforms from mount to world at each pulse's time.
        """
        start_ns = int(times_ns.min())
        self._tracer.prepare(start_ns, int(times_ns.max()))
        for pulse, time_ns, poses in zip(pulses, times_ns, mounts, strict=True):
            self._aim(pulse, (time_ns - start_ns) / NS_PER_S, poses)
            cells = len(pulse.receivers) * pulse.bin_count
            for sums in self._sums:
                sums.host[:cells] = 0
                sums.push(0, cells)
            self._tracer.run(self._phase)
            total = np.sum([sums.pull(cells) for sums in self._sums], axis=0)
            counts, moments = total.T.reshape(2, -1, pulse.bin_count)
            lengths = np.arange(pulse.bin_count) + moments / np.maximum(counts, 1)
            yield pulse, Echoes(counts / kernels.COUNTS_PER_UNIT, lengths)

    def _aim(self, pulse: Pulse, time_s: float, poses: NDArray[np.float64]) -> None:
        positions = poses[:, :3, 3] - self._tracer.origin
        listening = positions[pulse.receivers]
        receivers = self._receivers.host[: len(listening)]
        receivers["position"], receivers["axis"] = listening, poses[pulse.receivers, :3, 0]
        centre = listening.mean(axis=0)
        fields = {
            "origin": positions[pulse.event.transmitter],
            "rotation": poses[pulse.event.transmitter, :3, :3],
            "time": time_s,
            "receiver_count": len(listening),
            "bin_count": pulse.bin_count,
            "bins_per_m": 1 / self._bin_m,
            "centre": centre,
            "reach": pulse.bin_count * self._bin_m + np.linalg.norm(listening - centre, axis=1).max(),
        }
        for name, value in fields.items():
            self._firing.host[name] = value
        self._firing.push()
        self._receivers.push()

    def _record(self, batch: Batch) -> None:
        firing, materials, sums = self._firing.array, self._responses.array, self._sums[batch.worker].array
        pairs = batch.size * self._most_receivers
        current, following = ((batch.array(Ray), batch.array(kernels.Leg)) for _ in range(2))
        bounces, hits = batch.array(kernels.Bounce), batch.array(Hit, pairs)
        lines, arrivals = batch.array(Ray, pairs), batch.array(kernels.Arrival, pairs)

        count = batch.count
        batch.launch("emit", kernels.emit, batch.first, count, firing, self._lobe.array, *current)
        for depth in range(1, self._depth + 1):
            bounce_count, pair_count, line_count, next_count = (batch.counter() for _ in range(4))
            queued = bounce_count, pair_count, bounces
            batch.intersect(current[0], hits, count)
            inputs = batch.view, materials, firing, depth < self._depth, count, *current, hits
            batch.launch("scatter", kernels.scatter, *inputs, *queued, next_count, *following, count=count)
            hearing = materials, self._directivity.array, firing, self._receivers.array, depth == 1, *queued
            outputs = sums, line_count, lines, arrivals
            batch.launch("connect", kernels.connect, *hearing, *outputs, count=pair_count, threads=pairs)
            batch.intersect(lines, hits, line_count)
            batch.launch("detect", kernels.detect, line_count, hits, arrivals, sums, count=line_count, threads=pairs)
            current, following, count = following, current, next_count
