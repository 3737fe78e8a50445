"""A kinematic base on a plane, driven by velocity commands."""

import cmath
import math

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.limits import feasible_command, steerable_yaw_rate
from wpm_ros.core.pose import Pose
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S, to_ns


class PlanarBase:
    """The kinematics of a base, which starts at rest at the origin. Vectors in the plane are complex: x + iy."""

    def __init__(self, config: BodyConfig) -> None:
        self._config = config
        self._timeout_ns = to_ns(config.cmd_vel_timeout)
        self.velocity = 0j
        """In m/s, along the base's own axes."""
        self.yaw_rate = 0.0
        self._position = 0j
        self._yaw = 0.0
        self._command = (0j, 0.0)
        self._command_left_ns = 0

    def command(self, forward: float, left: float, yaw_rate: float, *, times_out: bool = True) -> None:
        """Sets the velocity (m/s, rad/s) to aim for, until the next command or the base's time-out."""
        self._command = feasible_command(self._config, complex(forward, left), yaw_rate)
        self._command_left_ns = self._timeout_ns if times_out else MAX_TIME_NS

    def stop(self) -> None:
        self.velocity, self.yaw_rate, self._command_left_ns = 0j, 0.0, 0

    def advance(self, step_ns: int) -> None:
        """Changes the velocity within its limits, and moves along the arc of its mean."""
        step_s = step_ns / NS_PER_S
        velocity, yaw_rate = self._command if self._command_left_ns > 0 else (0j, 0.0)
        self._command_left_ns -= step_ns
        velocity = _approach(self.velocity, velocity, self._config.max_linear_acceleration * step_s)
        yaw_rate = _approach(self.yaw_rate, yaw_rate, self._config.max_angular_acceleration * step_s).real
        yaw_rate = steerable_yaw_rate(self._config, velocity, yaw_rate)

        half_turn = (self.yaw_rate + yaw_rate) * step_s / 4
        chord_s = step_s * (math.sin(half_turn) / half_turn if half_turn else 1.0)
        self._position += (self.velocity + velocity) / 2 * chord_s * cmath.exp(1j * (self._yaw + half_turn))
        self._yaw += 2 * half_turn
        self.velocity, self.yaw_rate = velocity, yaw_rate

    def pose(self) -> Pose:
        half_yaw = self._yaw / 2
        return Pose((self._position.real, self._position.imag, 0.0), (0.0, 0.0, math.sin(half_yaw), math.cos(half_yaw)))


def _approach(value: complex, target: complex, limit: float) -> complex:
    gap = abs(target - value)
    return target if gap <= limit else value + (target - value) * (limit / gap)
