"""Translates the lens of one of Gazebo's cameras into OpenCV's models."""

import math
from collections.abc import Callable
from typing import Any

from wpm_ros.importing.element import Element

_FISHEYES: dict[str, tuple[Callable[[float], float], list[float]]] = {
    "equidistant": (lambda angle: angle, []),
    "stereographic": (lambda angle: 2 * math.tan(angle / 2), [1 / 12, 1 / 120, 17 / 20160, 31 / 362880]),
    "equisolid_angle": (lambda angle: 2 * math.sin(angle / 2), [-1 / 24, 1 / 1920, -1 / 322560, 1 / 92897280]),
    "orthographic": (math.sin, [-1 / 6, 1 / 120, -1 / 5040, 1 / 362880]),
}
"""Each projection's radius at an angle from the axis, and its Taylor series as the coefficients of OpenCV's fisheye."""


def lens_values(sensor: Element, width: int, height: int) -> dict[str, Any]:
    """Returns the settings that give a camera of this size its lens."""
    view = sensor.number("camera/horizontal_fov", 1.047)
    center = [(width - 1) / 2, (height - 1) / 2]
    if fisheye := _FISHEYES.get(_projection(sensor)):
        radius_at, distortion = fisheye
        if not 0 < view <= 2 * math.pi:
            raise sensor.bad_value("camera/horizontal_fov", "more than 0 and at most 2 pi")
        focal_length = width / 2 / radius_at(view / 2)
        intrinsics = [focal_length, focal_length, *center]
        return {"intrinsics": intrinsics, "distortion_model": "equidistant", "distortion": distortion}

    distortion = [sensor.number(f"camera/distortion/{name}", 0.0) for name in ("k1", "k2", "p1", "p2", "k3")]
    values: dict[str, Any] = {"distortion": distortion} if any(distortion) else {}
    if fx := sensor.number("camera/lens/intrinsics/fx", 0.0):
        defaults = {"fx": fx, "fy": fx, "cx": center[0], "cy": center[1]}
        return values | {
            "intrinsics": [sensor.number(f"camera/lens/intrinsics/{name}", usual) for name, usual in defaults.items()]
        }
    return values | {"horizontal_fov": math.degrees(view)}


def dropped_lens_details(sensor: Element) -> set[str]:
    """Returns what a camera's lens asks for and does not get."""
    is_fisheye = _projection(sensor) in _FISHEYES
    asked = {
        "its lens's custom projection": not is_fisheye and _projection(sensor) != "gnomonical",
        "its lens's cutoff_angle": is_fisheye and sensor.find("camera/lens/cutoff_angle"),
        "a fisheye that is not scaled to its horizontal_fov": is_fisheye
        and not sensor.flag("camera/lens/scale_to_hfov", True),
        "skew": sensor.number("camera/lens/intrinsics/s", 0.0),
        "its projection's tx (give the right camera stereo_left)": sensor.number("camera/lens/projection/tx", 0.0),
        "a centre of distortion": sensor.numbers("camera/distortion/center", (0.5, 0.5)) != (0.5, 0.5),
    }
    return {detail for detail, is_asked in asked.items() if is_asked}


def _projection(sensor: Element) -> str:
    """Returns the lens's type, which Gazebo follows only in a wide-angle camera."""
    return sensor.text("camera/lens/type", "stereographic") if "wide" in sensor.text("@type") else "gnomonical"
