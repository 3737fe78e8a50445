"""Encodes a lidar's returns as the channels of a Python frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wpm_ros.sensors.lidar.output.channels import CHANNELS, SPHERICAL_SOURCES
from wpm_ros.sensors.lidar.output.kernels import Layout
from wpm_ros.sensors.lidar.output.packing import Detected, Place, PointPacker, aligned, header_size
from wpm_ros.sensors.lidar.profile.config import LidarConfig


class ChannelEncoder:
    """A channel encoder makes one array for each channel. The arrays of a scan share one buffer."""

    def __init__(self, detected: Detected, config: LidarConfig, channels: Sequence[str]) -> None:
        self._slots = detected.receivers * config.maxReturns
        self._offsets: dict[str, int] = {}
        places: dict[str, Place] = {}
        size = header_size(detected.tiles)
        for name in channels:
            sources, dtype = CHANNELS[name]
            if name == "Coordinates" and config.elementsCoordsType == "SPHERICAL":
                sources = SPHERICAL_SOURCES
            width = np.dtype(dtype).itemsize
            stride = width * len(sources)
            for column, source in enumerate(sources):
                places[source] = Place(size + width * column, stride)
            self._offsets[name] = size
            size += aligned(self._slots * stride)
        layout = Layout()
        layout.is_compact = not config.includeInvalidPoints
        layout.echoes = config.maxReturns
        self._packer = PointPacker(detected, layout, places, size)

    def encode(self, *, on_device: bool) -> dict[str, Any]:
        """Returns the channels of the last capture by name. With `on_device`, the point channels are Warp arrays."""
        data, starts = self._packer.pack(on_device=on_device)
        count = self._slots if starts is None else int(starts[-1])
        arrays: dict[str, Any] = {}
        for name, offset in self._offsets.items():
            sources, dtype = CHANNELS[name]
            shape = (count, len(sources)) if len(sources) > 1 else (count,)
            if on_device:
                arrays[name] = self._packer.buffer.device_array(offset, dtype, shape)
            else:
                arrays[name] = np.ndarray(shape, dtype, data, offset)
        arrays["Counts"] = np.array([count], np.int32)
        if starts is not None:
            arrays["TilePointCounts"] = np.diff(starts)
            arrays["TilePointOffsets"] = starts
        return arrays
