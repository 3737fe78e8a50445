"""The commands that a vehicle takes when no autopilot flies it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.bodies.flight.controller import Controller, heading
from wpm_ros.bodies.flight.rotors import Rotor
from wpm_ros.bodies.flight.state import Mass, State
from wpm_ros.bodies.flight.vectors import ZERO, Vector
from wpm_ros.core.pose import MAX_POSITION_M
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.vehicle.flight_config import MAX_CHANNELS, VehicleConfig

_WAYPOINT_RADIUS_M = 1.0


class _Held(NamedTuple):
    values: list[float]


class _Velocity(NamedTuple):
    velocity: Vector
    yaw_rate: float
    times_out: bool


class _Place(NamedTuple):
    position: Vector
    yaw: float | None


class Pilot:
    """A pilot turns the latest command into the rotors' controls. Until the first, it follows the route, if any.

    Each command raises ValueError for what cannot be flown, and then changes nothing.
    """

    def __init__(self, mass: Mass, rotors: Sequence[Rotor]) -> None:
        self._rotors = rotors
        self.fault = ""
        """Why the built-in controller cannot fly this vehicle, if it cannot."""
        self._controller: Controller | None = None
        try:
            self._controller = Controller(mass, rotors)
        except ValueError as error:
            self.fault = f"the built-in controller cannot fly it: {error}"
        self._command: _Held | _Velocity | _Place | None = None
        self._age_ns = 0
        self._waypoint = 0
        self._yaw: float | None = None
        """The heading that is kept on the way to a place."""

    def hold(self, values: ArrayLike) -> None:
        """Holds a control from 0 to 1 on each channel."""
        array = _numbers(values)
        needed = 1 + max(rotor.config.channel for rotor in self._rotors)
        if array.ndim != 1 or not needed <= len(array) <= MAX_CHANNELS:
            raise ValueError(f"the controls should be a list of {needed} to {MAX_CHANNELS} numbers, not {values!r}")
        if not ((array >= 0) & (array <= 1)).all():
            raise ValueError(f"each control should be from 0 to 1, not {array.tolist()}")
        self._take(_Held(array.tolist() + [0.0] * (MAX_CHANNELS - len(array))))

    def fly(self, velocity: ArrayLike, yaw_rate: float, *, times_out: bool) -> None:
        """Flies forward, left and up, by the vehicle's heading and the level."""
        self._take(_Velocity(_vector("velocity", velocity), _number("yaw rate", yaw_rate), times_out))

    def fly_to(self, position: ArrayLike, yaw: float | None) -> None:
        """Flies straight to a place in the world, and hovers there. With no `yaw` it keeps its heading."""
        self._take(_Place(_vector("position", position), None if yaw is None else _number("yaw", yaw)))

    def controls(self, state: State, config: VehicleConfig, step_ns: int) -> list[float]:
        """Returns each rotor's control for the tick that starts at `state`."""
        command = self._command or self._next_waypoint(state, config.route)
        if isinstance(command, _Held):
            return [command.values[rotor.config.channel] for rotor in self._rotors]
        if command is None or self._controller is None:
            return [0.0] * len(self._rotors)
        if isinstance(command, _Place):
            self._yaw = next(yaw for yaw in (command.yaw, self._yaw, heading(state)) if yaw is not None)
            velocity, yaw_rate = self._controller.toward(state, command.position, self._yaw)
        elif command.times_out and self._age_ns >= config.cmd_vel_timeout * NS_PER_S:
            velocity, yaw_rate = ZERO, 0.0
        else:
            forward, left, up = command.velocity
            cosine, sine = math.cos(heading(state)), math.sin(heading(state))
            velocity = forward * cosine - left * sine, forward * sine + left * cosine, up
            yaw_rate = command.yaw_rate
        self._age_ns += step_ns
        return self._controller.controls(state, velocity, yaw_rate, config, step_ns / NS_PER_S)

    def _take(self, command: _Held | _Velocity | _Place) -> None:
        if self.fault and not isinstance(command, _Held):
            raise ValueError(self.fault)
        if self._controller and isinstance(command, _Held):
            self._controller.release()
        if not (isinstance(command, _Place) and isinstance(self._command, _Place)):
            self._yaw = None
        self._command, self._age_ns = command, 0

    def _next_waypoint(self, state: State, route: Sequence[float]) -> _Place | None:
        if not route:
            return None
        x, y, z = route[3 * self._waypoint % len(route) :][:3]
        if math.dist((x, y, z), state.position) < _WAYPOINT_RADIUS_M:
            self._waypoint += 1
        return _Place((x, y, z), None)


def _numbers(values: ArrayLike) -> NDArray[np.float64]:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{values!r} should be numbers") from None


def _vector(name: str, values: ArrayLike) -> Vector:
    array = _numbers(values)
    if array.shape != (3,) or not (np.abs(array) <= MAX_POSITION_M).all():
        raise ValueError(f"the {name} should be three numbers within {MAX_POSITION_M:g}, not {values!r}")
    x, y, z = array.tolist()
    return x, y, z


def _number(name: str, value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"the {name} should be finite, not {value}")
    return float(value)
