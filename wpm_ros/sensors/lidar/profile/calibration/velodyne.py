"""Reads the YAML calibration of the ROS Velodyne driver."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.yaml_text import invisible_cause, parse_yaml
from wpm_ros.sensors.lidar.profile.calibration.reading import PATTERN, Record, read_text, require_numbering, validated
from wpm_ros.sensors.lidar.profile.products import PRODUCTS


def _zero(value: float) -> float:
    if value:
        raise ValueError("is not simulated, and should be 0")
    return value


_Unsimulated = Annotated[float, AfterValidator(_zero)]


class _Laser(Record):
    laser_id: int
    vert_correction: float = Field(ge=-1.5708, le=1.5708)
    rot_correction: float = Field(ge=-0.7854, le=0.7854)
    vert_offset_correction: float = Field(0.0, ge=-0.25, le=0.25)
    horiz_offset_correction: _Unsimulated = 0.0
    dist_correction: _Unsimulated = 0.0
    dist_correction_x: _Unsimulated = 0.0
    dist_correction_y: _Unsimulated = 0.0


class _File(Record):
    lasers: list[_Laser]
    num_lasers: int | None = None
    distance_resolution: float = 0.002


def read_velodyne(path: Path) -> tuple[str, dict[str, Any]]:
    """Returns the product that the file describes, and the attributes that it sets."""
    content = read_text(path).encode()
    document = parse_yaml(content, str(path), as_text=True, unique_keys=True)
    try:
        file = validated(_File, document, path)
    except ConfigError as error:
        raise ConfigError(f"{error}{invisible_cause(content)}") from None
    lasers = sorted(file.lasers, key=lambda laser: laser.laser_id)
    if file.num_lasers not in (None, len(lasers)):
        raise ConfigError(f"{path}: num_lasers: is {file.num_lasers}, but {len(lasers)} lasers are listed")
    require_numbering([laser.laser_id for laser in lasers], 0, f"{path}: laser_id")
    values = {
        f"{PATTERN}elevationDeg": [math.degrees(laser.vert_correction) for laser in lasers],
        f"{PATTERN}azimuthDeg": [math.degrees(laser.rot_correction) for laser in lasers],
        "beam_heights_m": [laser.vert_offset_correction for laser in lasers],
        "beam_focal_m": 0.0,
    }
    return _product(path, len(lasers), file.distance_resolution), values


def _product(path: Path, beams: int, step_m: float) -> str:
    known = {name: product for name, product in PRODUCTS.items() if product.vendor == "Velodyne"}
    for name, product in known.items():
        if product.beams == beams and math.isclose(product.range_step_mm / 1000, step_m, rel_tol=1e-3):
            return name
    raise ConfigError(
        f"{path}: lasers: {beams} of them, with a distance_resolution of {step_m:g}, fit none of {', '.join(known)}"
    )
