"""The paths of all that moves in the demo. Each repeats after `LOOP_S`."""

import math

LOOP_S = 40
KEYS_PER_S = 25

Keys = dict[float, tuple[float, float, float]]
"""Seconds to x and y in metres, and heading in degrees."""

_REST_S = 0.6
_RAMP_S = 3.0


def robot_drive() -> Keys:
    """A lap around the fountain. Speed and acceleration are continuous, so an IMU can follow it."""
    times = [key / KEYS_PER_S for key in range(LOOP_S * KEYS_PER_S + 1)]
    return {time: _on_ellipse((0, 0), (11, 6), _lap_share(time) - 0.375) for time in times}


def stroll(centre: tuple[float, float], radii: tuple[float, float], laps: int, phase: float) -> Keys:
    """A steady walk around an ellipse; clockwise for a negative number of laps."""
    times = [key / 2 for key in range(2 * LOOP_S + 1)]
    poses = {time: _on_ellipse(centre, radii, phase + laps * time / LOOP_S) for time in times}
    return {time: (x, y, heading + 180 * (laps < 0)) for time, (x, y, heading) in poses.items()}


def _lap_share(time: float) -> float:
    moving_s = LOOP_S - 2 * _REST_S - _RAMP_S
    return (_eased_distance(time - _REST_S) - _eased_distance(time - _REST_S - moving_s)) / moving_s


def _eased_distance(time: float) -> float:
    """The integral of a speed that rises from 0 to 1 along half a cosine."""
    ramp = min(max(time, 0), _RAMP_S)
    return (ramp - _RAMP_S / math.pi * math.sin(math.pi * ramp / _RAMP_S)) / 2 + max(time - _RAMP_S, 0)


def _on_ellipse(centre: tuple[float, float], radii: tuple[float, float], turns: float) -> tuple[float, float, float]:
    angle = math.tau * turns
    x, y = radii[0] * math.cos(angle), radii[1] * math.sin(angle)
    heading = math.degrees(math.atan2(x * radii[1] / radii[0], -y * radii[0] / radii[1]))
    # Unwrapped, since USD interpolates an angle as a plain number.
    heading += 360 * round((360 * turns + 90 - heading) / 360)
    return centre[0] + x, centre[1] + y, heading
