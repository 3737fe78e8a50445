"""Fits a point layout to one lidar. This is arithmetic alone, so a cloud can be refused before it is allocated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.output.channels import CHANNELS, SPHERICAL_SOURCES
from wpm_ros.sensors.lidar.profile.config import LidarConfig
from wpm_ros.sensors.lidar.profile.limits import MAX_CLOUD_BYTES
from wpm_ros.sensors.lidar.profile.point_layouts import POINT_LAYOUTS, SOURCE_TYPES, Field, PointLayout
from wpm_ros.sensors.lidar.profile.schedule_table import ScheduleTable

_APPENDED_FIELDS = {
    "TimeOffsetNs": ("time_offset_ns",),
    "ChannelId": ("channel_id",),
    "MaterialId": ("material_id",),
    "InstanceId": ("instance",),
    "ClassId": ("class",),
    "Normal": ("normal_x", "normal_y", "normal_z"),
    "Flags": ("flags",),
    "FiringPatternIndex": ("firing_pattern_index",),
}
"""The field names of each channel that a layout may append. The one-byte fields are last, so that all are aligned."""


@dataclass(frozen=True)
class CloudFormat:
    """A cloud format gives the records and the dimensions of the clouds that one tile makes in one scan."""

    layout: PointLayout
    """The chosen layout, with the fields and topics that this lidar has."""
    shape: tuple[int, ...]
    """The shape of each cloud when every slot is filled."""
    echoes: int
    """How many returns of a firing the clouds hold between them."""
    is_compact: bool
    """Whether slots with no return are left out."""

    @property
    def slots(self) -> int:
        """How many records the tile's clouds can hold."""
        return len(self.layout.topics) * math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """The value of the message's `is_dense`."""
        return self.is_compact and self.layout.claims_dense


def cloud_format(config: LidarConfig, table: ScheduleTable, channels: Sequence[str], tiles: int) -> CloudFormat:
    """Returns the format of a lidar's clouds. Raises ConfigError if a scan's clouds would pass the size limit."""
    layout = _with_fields(POINT_LAYOUTS[config.point_layout], config, channels)
    echoes = config.maxReturns
    shape: tuple[int, ...]
    if layout.shape == "ring_rows":
        layout = replace(layout, topics=layout.topics[:echoes])
        echoes = len(layout.topics)
        shape = table.ring_count, table.column_count
    elif layout.shape == "firing_rows":
        shape = table.column_count * echoes, table.ring_count
    else:
        shape = (len(table.rings) * echoes,)
    drops_invalid = layout.shape == "as_configured" and not config.includeInvalidPoints
    cloud = CloudFormat(layout, shape, echoes, is_compact=drops_invalid or layout.shape == "compact")

    size = tiles * cloud.slots * layout.step
    if size > MAX_CLOUD_BYTES:
        raise ConfigError(
            f"point_layout: {config.point_layout} would take {size:,} bytes a scan, "
            f"above the limit of {MAX_CLOUD_BYTES:,}"
        )
    return cloud


def _with_fields(layout: PointLayout, config: LidarConfig, channels: Sequence[str]) -> PointLayout:
    """Returns the layout with the fields that depend on the configuration dropped or appended."""
    fields = list(layout.fields)
    if config.instantLidar and not layout.has_time_when_instant:
        fields = [field for field in fields if field.name != "time"]
    if not layout.appends_channels:
        return replace(layout, fields=tuple(fields))

    appended: list[tuple[str, str]] = []
    if config.elementsCoordsType == "SPHERICAL":
        appended += zip(("azimuth", "elevation", "range"), SPHERICAL_SOURCES, strict=True)
    for channel, names in _APPENDED_FIELDS.items():
        if channel in channels:
            appended += zip(names, CHANNELS[channel].sources, strict=True)
    end = layout.step
    for name, source in appended:
        fields.append(Field(name, source, end))
        end += np.dtype(SOURCE_TYPES[source]).itemsize
    return replace(layout, step=4 * math.ceil(end / 4), fields=tuple(fields))
