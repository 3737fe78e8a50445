"""Translates the pattern, range and noise of Gazebo's sensors into the attributes of our presets."""

import math
from typing import Any

import numpy as np

from wpm_ros.importing.element import Element
from wpm_ros.importing.gazebo.lenses import dropped_lens_details, lens_values
from wpm_ros.scene.data import Problem

Values = dict[str, Any]

MAX_SAMPLES = 1_000_000
_GAUSS_PER_TESLA = 1e4
_METRES_PER_DEGREE = 111_320.0
_ROUND_TRIP_S_PER_M = 2 / 343.0
_ECHO_SAMPLES = 320
_UNMODELLED_NOISE = ("mean", "bias_mean", "bias_stddev", "dynamic_bias_stddev")
_BIAS_ELEMENTS = (*_UNMODELLED_NOISE, "dynamic_bias_correlation_time")
_CORRELATION_TIMES_S = (0.1, 1e6)


def lidar_values(sensor: Element) -> Values:
    ray = _ray_of(sensor)
    columns, first, last = _fan(ray, "horizontal", 640)
    rows, lowest, highest = _fan(ray, "vertical", 1)
    span = min(last - first, 360.0)
    return {
        "validStartAzimuthDeg": first,
        "validEndAzimuthDeg": first + span,
        # The ticks are the window over this, rounded up, and they are then spread from one end to the other.
        "rotPatternFiringResDeg": span / (columns - 0.5) if span else 360.0,
        "firingPattern.p001.elevationDeg": np.linspace(lowest, highest, rows).tolist(),
        "firingPattern.p001.azimuthDeg": [0.0] * rows,
        "firingPattern.p001.fireTimeNs": [0] * rows,
        "firingPattern.p001.channelId": list(range(rows)),
        "scan_ring": rows // 2,
        "nearRangeM": ray.number("range/min", 0.0),
        "farRangeM": _far_range(ray),
        "range_noise_m": ray.number("noise/stddev", 0.0),
    }


def ranger_values(sensor: Element) -> Values:
    """Returns the values for a `<sonar>`, or for a fan of rays that a plugin reports as one range."""
    if sonar := sensor.find("sonar"):
        near, far = sonar.number("min", 0.0), sonar.number("max", 1.0)
        width = 2 * math.degrees(math.atan2(sonar.number("radius", 0.5), far))
    else:
        ray = _ray_of(sensor)
        _, first, last = _fan(ray, "horizontal", 640)
        near, far, width = ray.number("range/min", 0.0), _far_range(ray), max(last - first, 1.0)
    return {
        "azSpanDeg": width,
        "elSpanDeg": min(width, 180.0),
        "blanking_m": near,
        "sampleDuration": far * _ROUND_TRIP_S_PER_M / _ECHO_SAMPLES,
    }


def imu_values(sensor: Element) -> Values:
    gyroscope = [*_by_axis(sensor, "imu/angular_velocity"), sensor.number("imu/noise/rate/stddev", 0.0)]
    accelerometer = [*_by_axis(sensor, "imu/linear_acceleration"), sensor.number("imu/noise/accel/stddev", 0.0)]
    both = sensor.number("plugin/gaussianNoise", 0.0)
    return {"gyroNoise": max(both, *gyroscope), "accNoise": max(both, *accelerometer)} | _imu_biases(sensor)


def _imu_biases(sensor: Element) -> Values:
    """Returns an IMU's biases. One that Gazebo draws once becomes a drift that is too slow to notice."""
    values: Values = {}
    times_s = []
    for ours, part, classic in (("gyro", "angular_velocity", "rate"), ("accel", "linear_acceleration", "accel")):
        noises = [sensor.find(f"imu/{part}/{axis}/noise") or sensor.find(f"imu/noise/{classic}") for axis in "xyz"]
        rows = [[noise.number(name, 0.0) if noise else 0.0 for name in _BIAS_ELEMENTS] for noise in noises]
        means, bias_means, drawn, densities, periods_s = np.array(rows).T
        # A dynamic bias is given as the density of the noise that drives it.
        wandering = densities * np.sqrt(periods_s.clip(0) / 2)
        times_s += periods_s[wandering > 0].tolist()
        values[f"{ours}_bias"] = (means + bias_means).tolist()
        values[f"{ours}_bias_drift"] = float(np.hypot(drawn, wandering).max())
    values["correlation_time"] = float(np.clip(min(times_s, default=math.inf), *_CORRELATION_TIMES_S))
    return values if any(np.any(values[name]) for name in values if "bias" in name) else {}


def magnetometer_values(sensor: Element) -> Values:
    return {"noise": [tesla * _GAUSS_PER_TESLA for tesla in _by_axis(sensor, "magnetometer")]}


def barometer_values(sensor: Element) -> Values:
    return {"noise": sensor.number("air_pressure/pressure/noise/stddev", 0.0) / 100}


def gps_values(sensor: Element) -> Values:
    gps = sensor.find("navsat") or sensor.find("gps") or sensor
    level, upward = (gps.number(f"position_sensing/{way}/noise/stddev", 0.0) for way in ("horizontal", "vertical"))
    if gps.tag == "navsat":  # Current Gazebo adds this noise to the degrees of latitude and longitude.
        level *= _METRES_PER_DEGREE
    speed = max(gps.number(f"velocity_sensing/{way}/noise/stddev", 0.0) for way in ("horizontal", "vertical"))
    return {"position_noise": [level, level, upward], "velocity_noise": speed}


def camera_values(sensor: Element) -> Values:
    return _image_values(sensor, 1) | {"pixel_noise": 255 * sensor.number("camera/noise/stddev", 0.0)}


def depth_values(sensor: Element) -> Values:
    return camera_values(sensor) | {"extras": ["points"]}


def thermal_values(sensor: Element) -> Values:
    return _image_values(sensor, 2)  # A thermal camera declares twice the size of its image.


def clipping_range(sensor: Element) -> tuple[float, float]:
    """Returns the nearest and the farthest depth that a camera sees, in metres."""
    near, far = sensor.number("camera/clip/near", 0.1), sensor.number("camera/clip/far", 100.0)
    if "depth" not in sensor.text("@type"):
        return near, far
    return sensor.number("camera/depth_camera/clip/near", near), sensor.number("camera/depth_camera/clip/far", far)


def dropped_details(sensor: Element) -> list[Problem]:
    """Returns a warning if the sensor asks for something that would change its data and that ours does not model."""
    details = {
        f"the noise's {name}"
        for noise in sensor.walk()
        for name in _UNMODELLED_NOISE
        if noise.tag == "noise" and noise.number(name, 0.0) and not sensor.find("imu")
    }
    details |= dropped_lens_details(sensor)
    if sensor.flag("camera/triggered"):
        details.add("its trigger")
    for part in ("imu/angular_velocity", "imu/linear_acceleration"):
        if len(set(_by_axis(sensor, part))) > 1:
            details.add("noise that differs by axis (the largest is used)")
    return [sensor.problem("warning", f"runs without {', '.join(sorted(details))}")] if details else []


def _ray_of(sensor: Element) -> Element:
    ray = sensor.find("lidar") or sensor.find("ray")
    if ray is None:
        raise sensor.refusal("needs <lidar> or <ray>")
    return ray


def _far_range(ray: Element) -> float:
    ray.required("range/max")
    return ray.number("range/max", 0.0)


def _fan(ray: Element, direction: str, default_samples: int) -> tuple[int, float, float]:
    """Returns the number of rays in one direction, and the first and the last one's angle in degrees."""
    path = f"scan/{direction}"
    samples = ray.number(f"{path}/samples", default_samples) * (ray.number(f"{path}/resolution", 1.0) or 1.0)
    if not 0 < samples <= MAX_SAMPLES:
        raise ray.refusal(f"its {direction} samples times resolution must be from 1 to {MAX_SAMPLES:,}")
    first, last = (math.degrees(ray.number(f"{path}/{end}_angle", 0.0)) for end in ("min", "max"))
    if last < first:
        raise ray.bad_value(f"{path}/max_angle", "at least min_angle")
    count = max(round(samples), 1)
    return (count, first, last) if count > 1 and last > first else (1, (first + last) / 2, (first + last) / 2)


def _by_axis(sensor: Element, path: str) -> list[float]:
    return [sensor.number(f"{path}/{axis}/noise/stddev", 0.0) for axis in "xyz"]


def _image_values(sensor: Element, factor: int) -> Values:
    width, height = round(sensor.number("camera/image/width", 320)), round(sensor.number("camera/image/height", 240))
    return {"width": width * factor, "height": height * factor} | lens_values(sensor, width, height)
