"""How much of the sky an antenna sees."""

import math

import numpy as np

from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer
from wpm_ros.tracing.types import MISS, Hit, Ray
from wpm_ros.tracing.world.world import World

_RAYS = 128
_MASK_RAD = math.radians(15)
"""Receivers ignore satellites that are lower than this."""
_NEAR_M, _FAR_M = 1e-3, 1e5

_HEIGHTS = 1 - (1 - math.sin(_MASK_RAD)) * (np.arange(_RAYS) + 0.5) / _RAYS
_LEVEL_PARTS = np.sqrt(1 - _HEIGHTS**2) * np.exp(1j * np.arange(_RAYS) * math.pi * (3 - math.sqrt(5)))
SKY_DIRECTIONS = np.column_stack([_LEVEL_PARTS.real, _LEVEL_PARTS.imag, _HEIGHTS])
"""[rays, 3] unit vectors in the world, each of which stands for an equal part of the sky above the mask."""


class SkyProbe:
    """A sky probe casts rays from an antenna to the whole sky. Every surface stops them."""

    def __init__(self, world: World, tracer: Tracer) -> None:
        self._tracer = tracer
        self._rays, self._hits = Mirror(world.device, Ray, _RAYS), Mirror(world.device, Hit, _RAYS)
        self._rays.host["direction"] = SKY_DIRECTIONS
        self._rays.host["near"], self._rays.host["far"] = _NEAR_M, _FAR_M
        self._phase = Phase(_RAYS, self._record, _RAYS)

    def open_share(self, time_ns: int) -> float:
        """Returns the share of the sky that nothing hides."""
        self._tracer.prepare(time_ns, time_ns)
        self._rays.host["origin"] = self._tracer.end_poses[0, 0, :3, 3] - self._tracer.origin
        self._rays.push()
        self._tracer.run(self._phase)
        return float(np.mean(self._hits.pull(_RAYS)["placement"] == MISS))

    def _record(self, batch: Batch) -> None:
        batch.intersect(self._rays.array, self._hits.array)
