"""The byte layouts of a scan: the channels of a frame, and the clouds of ROS drivers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest
from wpm_ros.sensors.lidar.profile.config import LidarConfig

SOURCE_TYPES = {
    **dict.fromkeys(("x", "y", "z", "azimuth_deg", "elevation_deg", "range", "azimuth_rad", "elevation_rad"), "<f4"),
    **dict.fromkeys(("intensity", "percent", "counts", "time_s", "normal_x", "normal_y", "normal_z"), "<f4"),
    **dict.fromkeys(("range_mm", "time_ns", "channel", "material", "instance", "semantic_class"), "<u4"),
    **dict.fromkeys(("ring", "ring_from_top", "reflectivity", "zero16"), "<u2"),
    **dict.fromkeys(("echo", "flags", "pattern", "line", "tag", "percent8", "return_type"), "u1"),
    **dict.fromkeys(("long_time_s", "long_time_ns"), "<f8"),
}
"""What the pack kernel can write for a point."""

CHANNELS = {
    "Coordinates": ("x", "<f4"),
    "Intensity": ("intensity", "<f4"),
    "TimeOffsetNs": ("time_ns", "<i4"),
    "Flags": ("flags", "u1"),
    "ChannelId": ("channel", "<u4"),
    "MaterialId": ("material", "<u4"),
    "EchoId": ("echo", "u1"),
    "FiringPatternIndex": ("pattern", "u1"),
}
SPHERICAL_SOURCES = ("azimuth_deg", "elevation_deg", "range")

_COUNT_CHANNELS = ("Counts", "TilePointCounts", "TilePointOffsets")

Shape = Literal["as_configured", "compact", "firing_rows", "ring_rows"]
"""The last two are organised: a row of the cloud is one firing of every ring, or every firing of one ring."""


@dataclass(frozen=True)
class CloudLayout:
    step: int
    fields: tuple[tuple[str, str, int], ...]
    """Name, source and offset."""
    shape: Shape = "as_configured"
    claims_dense: bool = True
    """Whether `is_dense` is set when the cloud has no invalid point."""

    @property
    def dtype(self) -> np.dtype[Any]:
        names, sources, offsets = zip(*self.fields, strict=True)
        formats = [SOURCE_TYPES[source] for source in sources]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": self.step})


_XYZ = ("x", "x", 0), ("y", "y", 4), ("z", "z", 8)
_DEFAULT = (*_XYZ, ("intensity", "intensity", 12), ("time", "time_s", 16), ("ring", "ring", 20), ("echo", "echo", 22))
_LABELS = {"instance": "instance", "class": "semantic_class", "material": "material"}
_LABELS |= {name: name for name in ("normal_x", "normal_y", "normal_z")}
_FULL = {"TimeOffsetNs": "time_offset_ns", "ChannelId": "channel_id", "MaterialId": "material_id"}
_FULL |= {"Flags": "flags", "FiringPatternIndex": "firing_pattern_index"}

_DRIVERS = {
    "velodyne": CloudLayout(
        22, (*_XYZ, ("intensity", "percent", 12), ("ring", "ring", 16), ("time", "time_s", 18)), "firing_rows"
    ),
    "ouster": CloudLayout(
        48,
        (
            *(*_XYZ, ("intensity", "counts", 16), ("t", "time_ns", 20), ("reflectivity", "reflectivity", 24)),
            *(("ring", "ring_from_top", 26), ("ambient", "zero16", 28), ("range", "range_mm", 32)),
        ),
        "ring_rows",
    ),
    "hesai": CloudLayout(
        26,
        (*_XYZ, ("intensity", "percent", 12), ("ring", "ring", 16), ("timestamp", "long_time_s", 18)),
        claims_dense=False,
    ),
    "livox": CloudLayout(
        26,
        (
            *_XYZ,
            ("intensity", "percent", 12),
            ("tag", "tag", 16),
            ("line", "line", 17),
            ("timestamp", "long_time_ns", 18),
        ),
        "compact",
    ),
    "autoware": CloudLayout(
        32,
        (
            *(*_XYZ, ("intensity", "percent8", 12), ("return_type", "return_type", 13), ("channel", "ring", 14)),
            *(("azimuth", "azimuth_rad", 16), ("elevation", "elevation_rad", 20), ("distance", "range", 24)),
            ("time_stamp", "time_ns", 28),
        ),
        "compact",
    ),
}


def cloud_layout(config: LidarConfig, channels: Sequence[str]) -> CloudLayout:
    if config.point_layout in _DRIVERS:
        return _DRIVERS[config.point_layout]
    extra = _LABELS if config.point_layout == "labels" else {}
    if config.point_layout == "full":
        if config.elementsCoordsType == "SPHERICAL":
            extra = dict(zip(("azimuth", "elevation", "range"), SPHERICAL_SOURCES, strict=True))
        extra |= {name: CHANNELS[channel][0] for channel, name in _FULL.items() if channel in channels}
    # Equal times make deskewing code divide by zero, so a snapshot has no such field.
    fields = [field for field in _DEFAULT if not (config.instantLidar and field[0] == "time")]
    end = 24
    for name, source in extra.items():
        fields.append((name, source, end))
        end += np.dtype(SOURCE_TYPES[source]).itemsize
    return CloudLayout(-(-end // 4) * 4, tuple(fields))


def select_channels(channel_lists: Sequence[Sequence[str]], warnings: list[str]) -> tuple[str, ...]:
    """Every point channel that one of the RenderVars asks for."""
    asked = {name for names in channel_lists or [()] for name in names or CHANNELS}
    unknown = sorted(asked - {*CHANNELS, *_COUNT_CHANNELS})
    listed = ", ".join(f"{name}{suggest(name, CHANNELS)}" for name in unknown)
    if asked.isdisjoint(CHANNELS):
        besides = f", and {listed} is none of them" if unknown else ""
        raise ConfigError(f"channels: the RenderVar should name one of {', '.join(CHANNELS)}{besides}")
    if unknown:
        warnings.append(f"channels: a lidar has no channel {listed}")
    return tuple(name for name in CHANNELS if name in asked or name == "Flags")
