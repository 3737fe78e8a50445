"""Turns any vendor's calibration file into the attributes of a lidar."""

from pathlib import Path
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.sensors.lidar.profile.calibration.hesai import read_hesai
from wpm_ros.sensors.lidar.profile.calibration.ouster import read_ouster
from wpm_ros.sensors.lidar.profile.calibration.velodyne import read_velodyne
from wpm_ros.sensors.lidar.profile.products import PRODUCTS

_READERS = {".json": read_ouster, ".yaml": read_velodyne, ".yml": read_velodyne, ".csv": read_hesai}


def calibrated_values(path: Path, product: str) -> dict[str, Any]:
    """Returns the attributes that a file sets. Raises ConfigError if it is damaged, or is another product's."""
    try:
        if path.suffix.lower() not in _READERS:
            raise ConfigError(f"{path}: should be an Ouster's .json, a Velodyne's .yaml or a Hesai's .csv")
        found, values = _READERS[path.suffix.lower()](path)
    except ConfigError as error:
        raise ConfigError(f"calibration: {error}") from None
    if found != product:
        raise ConfigError(
            f"calibration: {path}: describes the {found}, but this lidar's product is {product}; "
            f"use the preset {PRODUCTS[found].preset}"
        )
    return values
