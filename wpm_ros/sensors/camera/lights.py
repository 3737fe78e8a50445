"""Reads a scene's UsdLux lights as the colour camera uses them: lamps at points, and the direction of a sun."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import PrimData, Scene

_LAMP_TYPES = ("SphereLight", "DiskLight", "RectLight", "CylinderLight")
_LARGEST_VALUE = 1e15
_MOST_STOPS = 60.0


@dataclass(frozen=True, eq=False)
class LampPrim:
    """A lamp is a light of some size, as a point. It shines along its prim's -Z if it is flat or has a cone."""

    node: int
    intensity: Floats
    """Red, green and blue on its axis, in units that only compare lamps with each other."""
    is_flat: bool
    cone_deg: float
    """The angle from its axis at which its light ends."""
    softness: float
    """The share of that angle over which it fades."""
    radius_m: float
    """What lies within it casts no shadow."""
    casts_shadows: bool


def read_lamps(scene: Scene, warnings: list[str]) -> list[LampPrim]:
    """Returns the lamps that shine at time zero. One with a bad value is left out, with a warning."""
    lamps = []
    for prim in _visible(scene, _LAMP_TYPES):
        try:
            lamps.append(_lamp(scene, prim))
        except ConfigError as error:
            warnings.append(f"the light {prim.path} is left out: {error}")
    return [lamp for lamp in lamps if lamp.intensity.any()]


def sun_direction(scene: Scene, warnings: list[str]) -> Floats | None:
    """Returns the unit direction toward the brightest DistantLight at time zero, if one shines."""
    brightness = {}
    for prim in _visible(scene, ("DistantLight",)):
        try:
            brightness[prim.path] = _radiance(prim, 50000.0).sum()
        except ConfigError as error:
            warnings.append(f"the light {prim.path} is left out: {error}")
    if not any(brightness.values()):
        return None
    brightest = max(brightness, key=brightness.__getitem__)
    toward: Floats = scene.hierarchy.world_matrix(brightest)[:3, :3] @ scene.stage_axes[:, 2]
    return toward / max(float(np.linalg.norm(toward)), 1e-30)


def _visible(scene: Scene, type_names: tuple[str, ...]) -> list[PrimData]:
    hidden = tuple(f"{path}/" for path, prim in scene.prims.items() if prim.attributes.get("visibility") == "invisible")
    return [
        prim for path, prim in scene.prims.items() if prim.type_name in type_names and not f"{path}/".startswith(hidden)
    ]


def _lamp(scene: Scene, prim: PrimData) -> LampPrim:
    scales = np.linalg.norm(scene.hierarchy.world_matrix(prim.path)[:3, :3] @ scene.stage_axes, axis=0)
    scales *= scene.meters_per_unit
    radius = abs(_input(prim, "radius", 0.5)) * scales[1]
    # The first is the area that a viewer on its axis sees, and the second is its whole area over that.
    seen_area, area_ratio = math.pi * radius**2, 4.0 if prim.type_name == "SphereLight" else 1.0
    if prim.type_name == "RectLight":
        seen_area = abs(_input(prim, "width", 1.0) * _input(prim, "height", 1.0)) * scales[0] * scales[1]
    elif prim.type_name == "CylinderLight":
        seen_area, area_ratio = 2 * radius * abs(_input(prim, "length", 1.0)) * scales[0], math.pi
    if _input(prim, "normalize", 0.0):
        seen_area = scene.meters_per_unit**2 / area_ratio
    is_flat = prim.type_name in ("DiskLight", "RectLight")
    return LampPrim(
        scene.hierarchy.nodes[prim.path],
        _radiance(prim, 1.0) * seen_area,
        is_flat,
        float(np.clip(_input(prim, "shaping:cone:angle", 90.0 if "ShapingAPI" in prim.schemas else 180.0), 0, 180)),
        float(np.clip(_input(prim, "shaping:cone:softness", 0.0), 0, 1)),
        0.0 if is_flat else radius,
        bool(_input(prim, "shadow:enable", 1.0)),
    )


def _radiance(prim: PrimData, usual_intensity: float) -> Floats:
    stops = min(_input(prim, "exposure", 0.0), _MOST_STOPS)
    radiance: Floats = _input(prim, "color", np.ones(3)) * _input(prim, "intensity", usual_intensity) * 2**stops
    return radiance.clip(0)


def _input(prim: PrimData, name: str, default: Any) -> Any:
    """Returns an input, which files from before USD 21.02 name without the prefix."""
    value = prim.attributes.get(f"inputs:{name}", prim.attributes.get(name, default))
    numbers = np.asarray(value)
    if (
        numbers.dtype.kind not in "biuf"
        or numbers.shape != np.shape(default)
        or not (abs(numbers) < _LARGEST_VALUE).all()
    ):
        raise ConfigError(f"inputs:{name} cannot be {value!r}")
    return numbers.astype(np.float64)[()]
