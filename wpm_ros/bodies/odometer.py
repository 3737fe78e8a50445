"""What a base's wheels say of its motion, with the errors that its settings ask for."""

import cmath
import math
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wpm_ros.bodies.driven_base import TICK_NS, BaseState
from wpm_ros.bodies.odometry_config import OdometryErrors
from wpm_ros.core.frame import Frame
from wpm_ros.core.noise import named_key, sample_normals
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S

_TICK_S = TICK_NS / NS_PER_S
_PLANAR = np.ix_((0, 1, 5), (0, 1, 5))
"""Where x, y and yaw are in a covariance of six."""
_LEAST_VARIANCE = 1e-6
"""A filter cannot take a variance of zero beside others that are not."""
_EXACT = np.zeros((6, 6))


class Reading(NamedTuple):
    """A base's odometry at one tick. Vectors in the plane are complex: forward + i left."""

    time_ns: int
    pose: Pose = Pose()
    """The estimate of its pose in its odometry frame."""
    velocity: complex = 0j
    yaw_rate: float = 0.0
    pose_covariance: Floats = _EXACT
    twist_covariance: Floats = _EXACT
    wheel_distance: tuple[complex, float] = (0j, 0.0)
    """How far the wheels have truly rolled the base along its own axes, and how far they have turned it."""
    wheel_speed: tuple[complex, float] = (0j, 0.0)


class _Place(NamedTuple):
    """A pose in the plane, or a move."""

    position: complex = 0j
    yaw: float = 0.0

    @classmethod
    def of(cls, pose: Pose) -> "_Place":
        return cls(complex(*pose.position[:2]), 2 * math.atan2(pose.rotation[2], pose.rotation[3]))

    def moved(self, chord: complex, turn: float) -> "_Place":
        """Returns the place after an arc, whose chord is given in the axes that the base has halfway."""
        return _Place(self.position + chord * cmath.exp(1j * (self.yaw + turn / 2)), self.yaw + turn)

    def pose(self) -> Pose:
        return Pose(
            (self.position.real, self.position.imag, 0.0), (0, 0, math.sin(self.yaw / 2), math.cos(self.yaw / 2))
        )


class Odometer:
    """The odometry of one base. It adds up the moves of the wheels, so it runs on while a wall holds the base."""

    def __init__(self, path: str, errors: OdometryErrors) -> None:
        self.path = path
        self.errors = errors
        self.reset(0)

    def edit(self, changes: Mapping[str, Any]) -> None:
        """Applies all of `changes` from the next tick on, or raises ConfigError and applies none."""
        self.errors = OdometryErrors.from_flat(self.errors.flat() | dict(changes))

    def reset(self, seed: int) -> None:
        self._key = named_key(seed, self.path, "odometry")
        self._readings: deque[Reading] = deque(maxlen=2)
        self._wheels: Pose | None = None
        self._start = Pose()
        self._is_exact = True
        """Whether the estimate is still the wheels' own pose, bit for bit."""
        self._true = self._biased = self._estimate = _Place()
        """The wheels' moves since `_start`, added up with no error, with the steady errors, and with all of them."""
        self._noise_covariance = np.zeros((3, 3))
        self._distance = 0j

    def lift(self) -> None:
        """Says that the base was put elsewhere, which odometry cannot know: its next state begins a new run."""
        self._wheels = None
        self._is_exact = self._is_exact and not self._readings

    def reading(self, time_ns: int) -> Reading:
        """Returns the latest reading up to a time that is within a tick of the last state."""
        past = [reading for reading in self._readings if reading.time_ns <= time_ns]
        return past[-1] if past else Reading(time_ns)

    def frame(self, time_ns: int) -> Frame:
        """Returns the same as `reading`, with the channels of ROS's Odometry."""
        reading = self.reading(time_ns)
        values = {
            "position": reading.pose.position,
            "orientation": reading.pose.rotation,
            "linear_velocity": (reading.velocity.real, reading.velocity.imag, 0),
            "angular_velocity": (0, 0, reading.yaw_rate),
            "pose_covariance": reading.pose_covariance,
            "twist_covariance": reading.twist_covariance,
        }
        channels = {name: np.array(value, np.float64) for name, value in values.items()}
        return Frame(self.path, reading.time_ns // TICK_NS, reading.time_ns, reading.time_ns, {}, channels)

    def update(self, state: BaseState) -> Reading:
        """Takes the base's state at its next tick, and returns the reading."""
        if not self._readings:
            self._start = state.wheels
        move = _Place.of(self._wheels.inverse() @ state.wheels) if self._wheels else _Place()
        self._wheels = state.wheels
        turn = math.remainder(move.yaw, math.tau)
        chord = move.position * cmath.exp(-0.5j * turn)
        self._true = self._true.moved(chord, turn)
        self._distance += chord
        errors = self.errors
        self._is_exact = self._is_exact and not any(vars(errors).values())
        if self._is_exact:
            self._biased = self._estimate = self._true
            reading = Reading(state.time_ns, state.wheels, state.velocity, state.yaw_rate)
        else:
            reading = self._misread(state, chord, turn, errors)
        distance, speed = (self._distance, self._true.yaw), (state.velocity, state.yaw_rate)
        self._readings.append(reading._replace(wheel_distance=distance, wheel_speed=speed))
        return self._readings[-1]

    def _misread(self, state: BaseState, chord: complex, turn: float, errors: OdometryErrors) -> Reading:
        along = chord / abs(chord) if chord else 0j
        sigma_m = errors.odom_noise * math.sqrt(abs(chord))
        sigma_rad = errors.odom_yaw_noise * math.sqrt(abs(chord) + abs(turn))
        deviates = sample_normals(self._key, state.time_ns // TICK_NS, 2)
        slip, twist = along * sigma_m * deviates[0], sigma_rad * deviates[1]

        read_chord, read_turn = _with_bias(errors, chord, turn)
        before = self._estimate
        self._biased = self._biased.moved(read_chord, read_turn)
        self._estimate = before.moved(read_chord + slip, read_turn + twist)
        step = self._estimate.position - before.position
        heading = cmath.exp(1j * (before.yaw + read_turn / 2))
        self._spread(step, along * sigma_m * heading, sigma_rad)

        velocity, yaw_rate = _with_bias(errors, state.velocity, state.yaw_rate)
        pose_bias = self._biased.position - self._true.position, self._biased.yaw - self._true.yaw
        twist_bias = velocity - state.velocity, yaw_rate - state.yaw_rate
        twist_noise = (_squared(along * sigma_m, 0) + _squared(0j, sigma_rad)) / _TICK_S**2
        into_odom = np.kron(np.eye(2), self._start.matrix()[:3, :3])
        return Reading(
            state.time_ns,
            self._start @ self._estimate.pose(),
            velocity + slip / _TICK_S,
            yaw_rate + twist / _TICK_S,
            into_odom @ _of_six(self._noise_covariance + _squared(*pose_bias)) @ into_odom.T,
            _of_six(twist_noise + _squared(*twist_bias)),
        )

    def _spread(self, step: complex, slip_sigma: complex, sigma_rad: float) -> None:
        """Carries the covariance of the random errors over one step, to first order."""
        swing = 1j * step  # This is how far the step's end moves for each radian of error in heading.
        jacobian = np.array([[1, 0, swing.real], [0, 1, swing.imag], [0, 0, 1]])
        added = _squared(slip_sigma, 0) + _squared(swing / 2 * sigma_rad, sigma_rad)
        self._noise_covariance = jacobian @ self._noise_covariance @ jacobian.T + added


def _with_bias(errors: OdometryErrors, travel: complex, turn: float) -> tuple[complex, float]:
    """Returns a move or a velocity as the steady errors make it read."""
    read_turn = turn * (1 + errors.odom_yaw_scale_error) + errors.odom_yaw_bias * travel.real
    return travel * (1 + errors.odom_scale_error), read_turn


def _squared(shift: complex, turn: float) -> Floats:
    """Returns the [3, 3] outer product of an error in x, y and yaw with itself."""
    error = np.array([shift.real, shift.imag, turn])
    return np.outer(error, error)


def _of_six(planar: Floats) -> Floats:
    covariance = np.eye(6) * _LEAST_VARIANCE
    covariance[_PLANAR] += planar
    return covariance
