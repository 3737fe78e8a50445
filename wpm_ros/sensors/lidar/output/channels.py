"""The point channels of a lidar's frames, and which of them a lidar delivers."""

from collections.abc import Sequence
from typing import NamedTuple

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest
from wpm_ros.sensors.lidar.profile.point_layouts import PointLayout


class Channel(NamedTuple):
    """A channel is an array with one row a point. Each of its columns is a source of the pack kernel."""

    sources: tuple[str, ...]
    dtype: str


DEFAULT_CHANNELS = {
    "Coordinates": Channel(("x", "y", "z"), "<f4"),
    "Intensity": Channel(("intensity",), "<f4"),
    "TimeOffsetNs": Channel(("time_ns",), "<i4"),
    "Flags": Channel(("flags",), "u1"),
    "ChannelId": Channel(("channel",), "<u4"),
    "MaterialId": Channel(("material",), "<u4"),
    "EchoId": Channel(("echo",), "u1"),
    "FiringPatternIndex": Channel(("pattern",), "u1"),
}
LABEL_CHANNELS = {
    "InstanceId": Channel(("instance",), "<u4"),
    "ClassId": Channel(("semantic_class",), "<u4"),
    "Normal": Channel(("normal_x", "normal_y", "normal_z"), "<f4"),
}
"""The channels that cost extra work, and so are delivered only on request."""
CHANNELS = DEFAULT_CHANNELS | LABEL_CHANNELS

SPHERICAL_SOURCES = ("azimuth_deg", "elevation_deg", "range")
"""The columns of `Coordinates` when `elementsCoordsType` is `SPHERICAL`."""

_COUNT_CHANNELS = ("Counts", "TilePointCounts", "TilePointOffsets")


def select_channels(
    channel_lists: Sequence[Sequence[str]], layout: PointLayout, warnings: list[str]
) -> tuple[str, ...]:
    """Returns every point channel that a RenderVar or the point layout asks for, and always `Flags`."""
    asked: set[str] = set()
    for names in channel_lists or [()]:
        asked.update(names or DEFAULT_CHANNELS)
    unknown = sorted(asked - {*CHANNELS, *_COUNT_CHANNELS})
    listed = ", ".join(f"{name}{suggest(name, CHANNELS)}" for name in unknown)
    if asked.isdisjoint(CHANNELS):
        besides = f", and {listed} is none of them" if unknown else ""
        raise ConfigError(f"channels: the RenderVar should name one of {', '.join(CHANNELS)}{besides}")
    if unknown:
        warnings.append(f"channels: a lidar has no channel {listed}")
    asked.add("Flags")
    if layout.has_labels:
        asked.update(LABEL_CHANNELS, ["MaterialId"])
    return tuple(name for name in CHANNELS if name in asked)
