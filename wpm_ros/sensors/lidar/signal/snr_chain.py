"""The stages of a lidar with the `snr` detector: every beam's axis first, and then the beams at edges."""

import math

import warp as wp

from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable
from wpm_ros.sensors.lidar.signal.edges import allocate_edges, compile_fan_optics, record_fans
from wpm_ros.sensors.lidar.signal.firings import Firings, whole_chunk
from wpm_ros.sensors.lidar.signal.optics import Optics, trace_depth
from wpm_ros.sensors.lidar.signal.propagation import Medium, allocate_emitted, record_propagation, record_scattering
from wpm_ros.sensors.lidar.signal.receiver import compile_receiver, record_reception
from wpm_ros.sensors.lidar.signal.reflectance import Reflectance
from wpm_ros.sensors.lidar.signal.returns import Returns
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase

_STATED_SUN_ELEVATION_DEG = 50.0
"""The height of the sun at which `daylight_counts` holds."""


class SnrChain:
    """This chain's `phases` fill `returns` with what the `snr` detector finds. Each runs over all the firings."""

    def __init__(
        self,
        config: LidarConfig,
        table: ScheduleTable,
        firings: Firings,
        optics: Optics,
        reflectance: Reflectance,
        returns: Returns,
        *,
        tiles: int,
        most_firings: int,
        chunk_firings: int,
    ) -> None:
        device = returns.counts.device
        self._firings = firings
        self._optics = optics
        self._reflectance = reflectance
        self._returns = returns
        self._depth = trace_depth(config)
        self._stated_daylight_counts = config.daylight_counts
        self._daylight_counts = Mirror(device, float, 1)
        self._receiver = compile_receiver(config, table, optics, self._daylight_counts.array)
        if config.daylight_counts:
            returns.ambient = wp.zeros(len(returns.counts), float, device=device)
        self.phases = [Phase(most_firings, self._record_beams, chunk_firings)]
        self.medium: Medium | None = None
        """What the phases that are recorded from now on have between the surfaces and the detector."""
        self._nearness = None
        # A `gaussianBeam` is a bundle of rays everywhere, so it needs no second look at edges.
        if config.rayType == "idealized":
            self._edges = allocate_edges(device, config, table, tiles)
            self._nearness = self._edges.nearness
            self._fan_optics = compile_fan_optics(device, config, table)
            self.phases.append(Phase(most_firings, self._record_edges, chunk_firings))

    def set_sun(self, elevation_deg: float) -> None:
        """Sets the daylight of the next capture, in proportion to the sunlight on level ground."""
        share = math.sin(math.radians(elevation_deg)) / math.sin(math.radians(_STATED_SUN_ELEVATION_DEG))
        self._daylight_counts.host[0] = self._stated_daylight_counts * max(share, 0.0)
        self._daylight_counts.push()

    def _record_beams(self, batch: Batch) -> None:
        firings, optics = self._firings, self._optics
        arrivals = record_propagation(batch, firings, optics, self._reflectance, self._depth, self.medium)
        first_pass = None
        if self.medium:
            from wpm_ros.sensors.lidar.signal.echoes_apart import receive_apart

            first_pass = receive_apart
        inputs = firings, optics, self._receiver, arrivals, self._returns
        record_reception(batch, whole_chunk(batch), *inputs, self._nearness, first_pass)

    def _record_edges(self, batch: Batch) -> None:
        firings, optics = self._firings, self._fan_optics
        emitted = allocate_emitted(batch, optics)
        picked = record_fans(batch, firings, optics, self._edges, emitted)
        arrivals = record_scattering(
            batch, picked, firings, optics, self._reflectance, self._depth, emitted, self.medium
        )
        record_reception(batch, picked, firings, optics, self._receiver, arrivals, self._returns)
