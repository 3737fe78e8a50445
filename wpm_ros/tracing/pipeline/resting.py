"""Finds the tiles of a sensor that lie exactly in a surface, such as a scanner at height zero on a floor.

The level rays of such a sensor run along the surface, and rounding would decide which of them it stops. So the sensor
is traced from just above it, where a real one would be.
"""

import numpy as np
import warp as wp

from wpm_ros.core.rotations import Floats
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import MISS, Hit, Ray

_TOUCHING_M = 2e-5
_MOST_TOUCHING_M = 1.5e-4
_ROUNDING = 2e-7
"""The distance that counts as touching grows by this share of the distance from the capture's origin."""


class RestingProbe:
    """A resting probe casts a very short ray down each tile's own z axis, at the start and the end of a window."""

    def __init__(self, device: wp.Device, tiles: int) -> None:
        self.most_rays = 2 * tiles
        self._rays = Mirror(device, Ray, self.most_rays)
        self._hits = Mirror(device, Hit, self.most_rays)

    def record(self, batch: Batch) -> None:
        """Records the cast. The phase must run as one chunk."""
        batch.intersect(self._rays.array, self._hits.array)

    def aim(self, end_poses: Floats, origin: Floats, duration_s: float) -> int:
        """Sets the rays for the [tiles, 2, 4, 4] poses at both ends of a window, and returns their number."""
        positions = end_poses[..., :3, 3].reshape(-1, 3) - origin
        ups = end_poses[..., :3, 2].reshape(-1, 3)
        reaches_m = np.minimum(_TOUCHING_M + _ROUNDING * np.abs(positions).max(1), _MOST_TOUCHING_M)
        rays = self._rays.host[: len(positions)]
        rays["origin"] = positions + reaches_m[:, None] * ups
        rays["direction"] = -ups
        rays["far"] = 2 * reaches_m
        rays["time"][1::2] = duration_s
        self._rays.push(0, len(rays))
        return len(rays)

    def lifts_m(self, ray_count: int) -> Floats:
        """Waits for the cast, and returns how far to raise each tile to clear the surface that it lies in, if any."""
        touches = self._hits.pull(ray_count)["placement"] != MISS
        lifts_m = np.where(touches, self._rays.host["far"][:ray_count], 0.0)
        return lifts_m.reshape(-1, 2).max(1)
