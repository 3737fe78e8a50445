"""Noticing an obstacle that is too close to a mount for its echo to be timed."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.acoustic import kernels
from wpm_ros.sensors.acoustic.arrays import DEAD_ZONE_M
from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.acoustic.lobe import lobe_rays
from wpm_ros.sensors.acoustic.signal_chain import Pulse, SignalChain
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer
from wpm_ros.tracing.types import Hit, Ray

_MOST_RAYS_ACROSS = 20
_FAINTEST = 0.1
"""Directions in which the directivity is below this share of its peak are not checked."""


class Proximity:
    """A few short rays from each mount that takes part in a pulse, which look for a surface in its dead zone.

    Echoes cannot tell: the gain is close to zero there, and the first 0.1 m neither reflects nor blocks.
    `tracer` should ignore the sensor's own robot. `cycles` are all the sequences that it will be asked to check.
    """

    def __init__(
        self,
        config: AcousticConfig,
        chain: SignalChain,
        cycles: Sequence[Sequence[Pulse]],
        device: wp.Device,
        tracer: Tracer,
    ) -> None:
        self._tracer = tracer
        range_step_m = chain.bin_m / 2
        # The first step is not recorded, and the detector skips a whole sample if its middle is in the dead zone.
        self._reach_m = max(DEAD_ZONE_M + range_step_m / 2, range_step_m)
        columns, rows = (min(count, _MOST_RAYS_ACROSS) for count in config.lobe_shape())
        lobe = lobe_rays((columns, rows), (config.azSpanDeg, config.elSpanDeg), chain.directivity)
        is_strong = chain.directivity.relative(lobe[:, 0].astype(np.float64)) >= _FAINTEST
        directions = np.vstack([(1, 0, 0), lobe[is_strong, :3]]).astype(np.float32)
        self._directions = Mirror.of(device, wp.vec3, directions)
        most_probes = max(sum(len(_taking_part(pulse)) for pulse in pulses) for pulses in cycles)
        self._probes = Mirror(device, kernels.Probe, most_probes)
        self._found = Mirror(device, int, most_probes)
        self._phase = Phase(most_probes * len(directions), self._record)

    def obstructed_ways(
        self, pulses: Sequence[Pulse], times_ns: NDArray[np.int64], mounts: NDArray[np.float64]
    ) -> NDArray[np.intp]:
        """Returns the ways whose transmitter or receiver has an obstacle in its dead zone when the pulse fires.

        `mounts` is [pulses, mounts, 4, 4]: the transforms from mount to world at each pulse's time.
        """
        taking_part = [_taking_part(pulse) for pulse in pulses]
        counts = [len(indices) for indices in taking_part]
        rows = np.repeat(np.arange(len(pulses)), counts)
        found = self._probe(mounts[rows, np.concatenate(taking_part)], times_ns[rows])
        ways = [np.empty(0, np.intp)]
        if found.any():
            for row, pulse in enumerate(pulses):
                obstructed = taking_part[row][found[rows == row]]
                is_lost = np.isin(pulse.receivers[pulse.slots], obstructed) | (pulse.event.transmitter in obstructed)
                ways.append(pulse.ways[pulse.own & is_lost])
        return np.concatenate(ways)

    def _probe(self, poses: NDArray[np.float64], times_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Says for each pose of a mount whether it has an obstacle in its dead zone at its time."""
        start_ns = int(times_ns.min())
        self._tracer.prepare(start_ns, int(times_ns.max()))
        probes = self._probes.host[: len(poses)]
        probes["position"] = poses[:, :3, 3] - self._tracer.origin
        probes["rotation"] = poses[:, :3, :3]
        probes["time"] = (times_ns - start_ns) / NS_PER_S
        self._probes.push()
        self._found.array.zero_()
        self._tracer.run(self._phase, range(len(poses) * len(self._directions.host)))
        found: NDArray[np.bool_] = self._found.pull(len(poses)) != 0
        return found

    def _record(self, batch: Batch) -> None:
        rays, hits = batch.array(Ray), batch.array(Hit)
        first, count, directions = batch.first, batch.count, self._directions.array
        batch.launch("emit", kernels.emit_probes, first, count, directions, self._probes.array, self._reach_m, rays)
        # The second pass runs only for a mount that sits flush on a surface.
        for _ in range(2):
            next_count = batch.counter()
            batch.intersect(rays, hits, count)
            inputs = first, count, directions, batch.view, rays, hits
            batch.launch("detect", kernels.find_obstacles, *inputs, self._found.array, next_count, count=count)
            count = next_count


def _taking_part(pulse: Pulse) -> NDArray[np.intp]:
    return np.array(sorted({pulse.event.transmitter, *pulse.event.receivers}), np.intp)
