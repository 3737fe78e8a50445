"""How a rotary lidar's head moves and where its beams leave it, which turns a plan's rows into rays."""

from dataclasses import dataclass

import numpy as np

from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.lidar.profile.rows import Indices

_LEVEL_FAN_SHARE = 0.74
"""A level fan's width in azimuth over its length when upright, as in the Mid-360's pattern table."""


@dataclass(frozen=True)
class Head:
    """A head carries the emitters. With the defaults it stands still in each tick, and beams start at the origin."""

    scan_rate_hz: float
    turns_in_tick: bool = False
    spin_rate_hz: float = 0.0
    """Revolutions a second, or 0 where the ticks give the heading."""
    nod_amplitude_deg: float = 0.0
    nod_rate_hz: float = 0.0
    fan_deg: tuple[float, ...] = (0.0, 0.0)
    """The length of the fan of rows at the bottom and at the top of the nod."""
    radius_m: float = 0.0
    height_m: float = 0.0
    focal_m: float = 0.0
    row_heights_m: tuple[float, ...] = ()
    """What each authored row adds to `height_m`, if any does."""

    def nod(self, seconds: Floats) -> Floats:
        """Returns how far the rows are raised at these times, from -1 to 1."""
        return np.sin(2 * np.pi * self.nod_rate_hz * seconds)

    def fan(self, places: Floats, headings_deg: Floats, nods: Floats) -> tuple[Floats, Floats]:
        """Returns the azimuths and elevations of rows within a fan, whose ends are at the places -0.5 and 0.5.

        The fan rolls once for each turn of the head, as it does behind a spinning mirror.
        """
        offsets_deg = places * np.interp(nods, (-1, 1), self.fan_deg)
        headings = np.radians(headings_deg)
        return _LEVEL_FAN_SHARE * offsets_deg * np.cos(headings), offsets_deg * np.sin(headings)

    def origins_m(self, headings_deg: Floats, elevations_deg: Floats, authored: Indices) -> Floats | None:
        """Returns the [rows, 3] points at which beams start, or None if all start at the origin."""
        if not (self.radius_m or self.height_m or self.focal_m or self.row_heights_m):
            return None
        headings = np.radians(headings_deg)
        # Past 80 degrees the beam would leave through the lid, and the tangent has no bound.
        slopes = np.tan(np.radians(elevations_deg.clip(-80, 80)))
        heights_m = self.height_m - self.focal_m * slopes
        if self.row_heights_m:
            heights_m += np.array(self.row_heights_m)[authored]
        return np.stack([self.radius_m * np.cos(headings), self.radius_m * np.sin(headings), heights_m], 1)
