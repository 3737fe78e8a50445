"""The sectors in which a lidar sees nothing, as behind mud or a strip of tape."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase

_EDGE_DEG = 1e-4
"""A beam on a sector's edge is in it, although both angles have been rounded."""


@wp.kernel(enable_backward=False)
def _clear(first: wp.array[int], count: wp.array[int], receivers: wp.array[int], counts: wp.array[int]) -> None:
    item = wp.tid()
    if item < count[0]:
        counts[receivers[first[0] + item]] = 0


def blocked_receivers(azimuths_rad: NDArray[np.float64], sectors_deg: Sequence[float], tiles: int) -> NDArray[np.intp]:
    """Returns the receivers whose rows fire into a sector. Each is a pair of azimuths, and runs counterclockwise."""
    is_blocked = np.zeros(len(azimuths_rad), bool)
    for start, end in zip(sectors_deg[::2], sectors_deg[1::2], strict=True):
        width = end - start if end >= start else (end - start) % 360
        is_blocked |= (np.degrees(azimuths_rad) - start + _EDGE_DEG) % 360 <= width + 2 * _EDGE_DEG
    return np.flatnonzero(np.tile(is_blocked, tiles))


class Blocking:
    """A blocking has the phase that takes the returns from some receivers, given every receiver's `counts`."""

    def __init__(self, device: wp.Device, receivers: NDArray[np.intp], counts: wp.array[int]) -> None:
        self._receivers, self._counts = Mirror.of(device, int, receivers), counts
        self.phase = Phase(len(receivers), self._record, cpu_chunk=1 << 20)

    def _record(self, batch: Batch) -> None:
        batch.launch("detect", _clear, batch.first, batch.count, self._receivers.array, self._counts)
