"""The table of point layouts: how each choice of `point_layout` arranges a cloud's bytes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from wpm_ros.core.timing import NS_PER_S

SOURCE_TYPES = {
    **dict.fromkeys(("x", "y", "z", "azimuth_deg", "elevation_deg", "range", "azimuth_rad", "elevation_rad"), "<f4"),
    **dict.fromkeys(("intensity", "percent", "counts", "time_s", "normal_x", "normal_y", "normal_z"), "<f4"),
    **dict.fromkeys(("range_mm", "time_ns", "channel", "material", "instance", "semantic_class"), "<u4"),
    **dict.fromkeys(("ring", "ring_from_top", "reflectivity", "ambient"), "<u2"),
    **dict.fromkeys(("echo", "flags", "pattern", "line", "tag", "percent8", "return_type"), "u1"),
    **dict.fromkeys(("long_time_s", "long_time_ns"), "<f8"),
}
"""The values that the pack kernel can write for a point, which are called sources, and the type of each."""

Shape = Literal["as_configured", "compact", "firing_rows", "ring_rows"]
"""The last two are organised: a row of the cloud is one firing of every ring, or every firing of one ring."""


class Field(NamedTuple):
    """A field of a point record: its name, the source that fills it, and its offset in bytes."""

    name: str
    source: str
    offset: int


@dataclass(frozen=True)
class PointLayout:
    """A point layout says what a cloud's records hold, how they are arranged, and on which topics they go out."""

    step: int
    """The size of a record in bytes."""
    fields: tuple[Field, ...]
    shape: Shape = "as_configured"
    topics: tuple[str, ...] = ("points",)
    """With `ring_rows`, each return of a firing has a topic of its own, and returns beyond these are left out."""
    stamp_unit_ns: int | None = None
    """The unit of the field `timestamp`, if the points carry absolute times."""
    claims_dense: bool = True
    """Whether `is_dense` is set when the cloud has no invalid point."""
    has_time_when_instant: bool = True
    """Whether an instant scan keeps the field `time`. Equal times make some deskewing code divide by zero."""
    appends_channels: bool = False
    """Whether each requested channel that `fields` lacks is added to the record."""

    @property
    def has_labels(self) -> bool:
        """Whether the points say which object they lie on."""
        return any(field.source == "instance" for field in self.fields)

    @property
    def dtype(self) -> np.dtype[np.void]:
        """The NumPy type of one record."""
        names, sources, offsets = zip(*self.fields, strict=True)
        formats = [SOURCE_TYPES[source] for source in sources]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": self.step})


_XYZ = Field("x", "x", 0), Field("y", "y", 4), Field("z", "z", 8)
_DEFAULT = (
    *_XYZ,
    Field("intensity", "intensity", 12),
    Field("time", "time_s", 16),
    Field("ring", "ring", 20),
    Field("echo", "echo", 22),
)

POINT_LAYOUTS = {
    "default": PointLayout(24, _DEFAULT, has_time_when_instant=False),
    "full": PointLayout(24, _DEFAULT, has_time_when_instant=False, appends_channels=True),
    "labels": PointLayout(
        48,
        (
            *_DEFAULT,
            Field("instance", "instance", 24),
            Field("class", "semantic_class", 28),
            Field("material", "material", 32),
            Field("normal_x", "normal_x", 36),
            Field("normal_y", "normal_y", 40),
            Field("normal_z", "normal_z", 44),
        ),
        has_time_when_instant=False,
    ),
    "velodyne": PointLayout(
        22,
        (*_XYZ, Field("intensity", "percent", 12), Field("ring", "ring", 16), Field("time", "time_s", 18)),
        shape="firing_rows",
    ),
    "ouster": PointLayout(
        48,
        (
            *_XYZ,
            Field("intensity", "counts", 16),
            Field("t", "time_ns", 20),
            Field("reflectivity", "reflectivity", 24),
            Field("ring", "ring_from_top", 26),
            Field("ambient", "ambient", 28),
            Field("range", "range_mm", 32),
        ),
        shape="ring_rows",
        topics=("points", "points2"),
    ),
    "hesai": PointLayout(
        26,
        (
            *_XYZ,
            Field("intensity", "percent", 12),
            Field("ring", "ring_from_top", 16),
            Field("timestamp", "long_time_s", 18),
        ),
        stamp_unit_ns=NS_PER_S,
        claims_dense=False,
    ),
    "livox": PointLayout(
        26,
        (
            *_XYZ,
            Field("intensity", "percent", 12),
            Field("tag", "tag", 16),
            Field("line", "line", 17),
            Field("timestamp", "long_time_ns", 18),
        ),
        shape="compact",
        stamp_unit_ns=1,
    ),
    "autoware": PointLayout(
        32,
        (
            *_XYZ,
            Field("intensity", "percent8", 12),
            Field("return_type", "return_type", 13),
            Field("channel", "ring", 14),
            Field("azimuth", "azimuth_rad", 16),
            Field("elevation", "elevation_rad", 20),
            Field("distance", "range", 24),
            Field("time_stamp", "time_ns", 28),
        ),
        shape="compact",
    ),
}

if TYPE_CHECKING:
    PointLayoutName = str
else:
    PointLayoutName = Literal[*POINT_LAYOUTS]
