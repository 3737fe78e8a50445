"""Reads Hesai's angle correction file, which is a CSV table."""

import csv
from pathlib import Path
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.profile.calibration.reading import (
    PATTERN,
    AzimuthDeg,
    ElevationDeg,
    Record,
    read_text,
    require_numbering,
    validated,
)
from wpm_ros.sensors.lidar.profile.products import PRODUCTS

_PRODUCT = "XT32"
_OTHER_NAMES = {"laserid": "channel"}


class _Beam(Record):
    channel: int
    elevation: ElevationDeg
    azimuth: AzimuthDeg
    """Clockwise."""


def read_hesai(path: Path) -> tuple[str, dict[str, Any]]:
    """Returns the product that the file describes, and the attributes that it sets."""
    beams = sorted(_beams(path), key=lambda beam: beam.channel)
    count = PRODUCTS[_PRODUCT].beams
    if len(beams) != count:
        raise ConfigError(f"{path}: Channel: there are {len(beams)} rows, and the {_PRODUCT} has {count} beams")
    require_numbering([beam.channel for beam in beams], 1, f"{path}: Channel")
    values = {
        f"{PATTERN}elevationDeg": [beam.elevation for beam in beams],
        f"{PATTERN}azimuthDeg": [-beam.azimuth for beam in beams],
    }
    return _PRODUCT, values


def _beams(path: Path) -> list[_Beam]:
    try:
        rows = list(csv.reader(read_text(path).splitlines(), skipinitialspace=True))
    except csv.Error as error:
        raise ConfigError(f"{path}: is not a CSV table: {error}") from None
    header: list[str] = []
    beams = []
    for line, row in enumerate(rows, 1):
        if not header:
            names = ["".join(filter(str.isalpha, cell)).lower() for cell in row]
            names = [_OTHER_NAMES.get(name, name) for name in names]
            header = names if all(names.count(name) == 1 for name in _Beam.model_fields) else []
        elif "".join(row).strip():
            # A decimal comma would otherwise be read as the next column.
            if "".join(row[len(header) :]).strip():
                raise ConfigError(f"{path}:{line}: has more cells than the header; write decimals with a point")
            beams.append(validated(_Beam, dict(zip(header, row, strict=False)), f"{path}:{line}"))
    if not header:
        raise ConfigError(f"{path}: has no header Channel,Elevation,Azimuth, with commas between the names")
    return beams
