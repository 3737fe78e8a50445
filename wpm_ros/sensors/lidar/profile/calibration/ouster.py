"""Reads an Ouster's metadata JSON, in the flat form of old SDKs or the nested one of today."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Len
from pydantic import Field

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.profile.calibration.reading import (
    PATTERN,
    AzimuthDeg,
    ElevationDeg,
    Record,
    read_text,
    validated,
)
from wpm_ros.sensors.lidar.profile.products import OUSTER_BEAMS, OUSTER_MODES, PRODUCTS

_SECTIONS = (
    "config_params",
    "sensor_info",
    "beam_intrinsics",
    "lidar_intrinsics",
    "imu_intrinsics",
    "data_format",
    "lidar_data_format",
)
_Millimetres = Annotated[float, Field(ge=-250, le=250)]
_Transform = Annotated[tuple[_Millimetres, ...], Len(16)]
"""A 4 x 4 matrix by rows. Some SDKs wrote its last row twice."""


def lidar_to_sensor(height_mm: float) -> list[float]:
    """Returns the transform from `os_lidar` to `os_sensor`, by rows: half a turn, and a lift."""
    return [-1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, height_mm, 0, 0, 0, 1]


class OusterIdentity(Record):
    """An identity is what an Ouster says of itself beyond its beams. The defaults are for one with no file."""

    prod_line: str = ""
    prod_pn: str = "860-105000-07"
    prod_sn: int = Field(default=1, ge=0, lt=2**40)
    initialization_id: int = Field(default=1, ge=0, lt=2**24)
    imu_to_sensor_transform: _Transform = (1, 0, 0, -2.441, 0, 1, 0, -9.725, 0, 0, 1, 7.533, 0, 0, 0, 1)
    pixel_shift_by_row: tuple[int, ...] = ()
    udp_profile_lidar: str = ""
    udp_profile_imu: str = "LEGACY"
    columns_per_packet: int = 16


class OusterUnit(OusterIdentity):
    """A unit is all that is read from a metadata file."""

    prod_line: str
    lidar_mode: str
    beam_altitude_angles: tuple[ElevationDeg, ...]
    beam_azimuth_angles: tuple[AzimuthDeg, ...]
    """Clockwise."""
    lidar_origin_to_beam_origin_mm: float = Field(ge=0, le=250)
    lidar_to_sensor_transform: _Transform
    pixels_per_column: int | None = None
    columns_per_frame: int | None = None
    column_window: tuple[int, int] | None = None
    udp_profile_lidar: str = "LEGACY"

    @property
    def product(self) -> str:
        return "-".join(self.prod_line.split("-")[:2])

    @property
    def columns(self) -> int:
        return int(self.lidar_mode.partition("x")[0])

    def fault(self) -> str:
        """Returns the first key that is not simulated or contradicts another, with the reason."""
        beams = len(self.beam_altitude_angles)
        if self.product not in PRODUCTS or PRODUCTS[self.product].vendor != "Ouster":
            return f"prod_line: should be an OS-0, OS-1 or OS-2, not {self.prod_line[:60]!r}"
        if self.lidar_mode not in OUSTER_MODES:
            return f"lidar_mode: should be one of {', '.join(OUSTER_MODES)}, not {self.lidar_mode[:60]!r}"
        if beams not in OUSTER_BEAMS:
            return f"beam_altitude_angles: has {beams} entries, and should have one of {OUSTER_BEAMS}"
        counts = {
            "beam_azimuth_angles": len(self.beam_azimuth_angles),
            "pixel_shift_by_row": len(self.pixel_shift_by_row) or beams,
            "pixels_per_column": self.pixels_per_column or beams,
        }
        for key, count in counts.items():
            if count != beams:
                return f"{key}: is for {count} beams, and beam_altitude_angles for {beams}"
        if self.columns_per_frame not in (None, self.columns):
            return f"columns_per_frame: is {self.columns_per_frame}, but lidar_mode is {self.lidar_mode}"
        if not all(0 <= column < self.columns for column in self.column_window or ()):
            return f"column_window: should be from 0 to {self.columns - 1}, not {self.column_window}"
        transform = self.lidar_to_sensor_transform[:16]
        if not np.allclose(transform, lidar_to_sensor(transform[11]), atol=1e-6):
            return "lidar_to_sensor_transform: should be half a turn about z, and a lift along it"
        return ""


def read_ouster_unit(path: Path) -> OusterUnit:
    """Returns what a metadata file says. Raises ConfigError."""
    try:
        document = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: is not valid JSON: {error}") from None
    if isinstance(document, dict):
        for name in _SECTIONS:
            document |= document[name] if isinstance(document.get(name), dict) else {}
    unit = validated(OusterUnit, document, path)
    if fault := unit.fault():
        raise ConfigError(f"{path}: {fault}")
    return unit


def read_ouster(path: Path) -> tuple[str, dict[str, Any]]:
    """Returns the product that the file describes, and the attributes that it sets."""
    unit = read_ouster_unit(path)
    beams, step_deg = len(unit.beam_altitude_angles), 360 / unit.columns
    first, last = unit.column_window or (0, unit.columns - 1)
    count = (last - first) % unit.columns + 1
    # Column 0 looks backwards, and a clockwise sweep starts at the window's end.
    end_deg = 180 - first * step_deg
    values = {
        f"{PATTERN}elevationDeg": unit.beam_altitude_angles,
        f"{PATTERN}azimuthDeg": [-angle for angle in unit.beam_azimuth_angles],
        f"{PATTERN}fireTimeNs": [0] * beams,
        f"{PATTERN}channelId": list(range(beams)),
        "frameRate": int(unit.lidar_mode.partition("x")[2]),
        "rotPatternFiringResDeg": step_deg,
        "validStartAzimuthDeg": end_deg - (360 if count == unit.columns else (count - 0.5) * step_deg),
        "validEndAzimuthDeg": end_deg,
        "maxReturns": 2 if "DUAL" in unit.udp_profile_lidar else 1,
        "beam_radius_m": unit.lidar_origin_to_beam_origin_mm / 1000,
        "beam_height_m": unit.lidar_to_sensor_transform[11] / 1000,
    }
    return unit.product, values
