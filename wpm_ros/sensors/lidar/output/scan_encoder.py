"""Encodes a lidar's returns as the ranges and intensities of a planar scan."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.sensors.lidar.output.kernels import pack_scan
from wpm_ros.sensors.lidar.output.packing import CPU_CHUNK, Detected
from wpm_ros.sensors.lidar.output.planar_scan import PlanarScan
from wpm_ros.tracing.buffers import OutputBuffer
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase

_BYTES_PER_BEAM = 8


class ScanEncoder:
    """A scan encoder makes, for each tile, a [beams, 2] array of each beam's range and intensity."""

    def __init__(self, detected: Detected, scan: PlanarScan) -> None:
        self._detected = detected
        self._beams = wp.array(scan.beams, dtype=int, device=detected.device)
        count = detected.tiles * scan.beams.shape[1]
        self._buffer = OutputBuffer(detected.device, _BYTES_PER_BEAM * count)
        self._phase = Phase(count, self._record, CPU_CHUNK)

    def encode(self) -> dict[str, NDArray[np.float32]]:
        """Returns the scans of the last capture by tile, as in `scan/0`."""
        self._buffer.begin(on_device=False)
        self._detected.tracer.run(self._phase)
        scans = self._buffer.finish(0).view(np.float32).reshape(self._detected.tiles, -1, 2)
        return {f"scan/{tile}": beams for tile, beams in enumerate(scans)}

    def _record(self, batch: Batch) -> None:
        inputs = self._detected.firings, self._detected.encoding, self._detected.returns, self._beams
        batch.launch("pack", pack_scan, batch.first, batch.count, *inputs, self._buffer.address)
