"""The velocity commands that a base of each kind can follow."""

from wpm_ros.bodies.config import BodyConfig


def feasible_command(config: BodyConfig, velocity: complex, yaw_rate: float) -> tuple[complex, float]:
    """Returns the nearest command that the base can follow. `velocity` is forward + i left, in m/s."""
    if config.kind != "omnidirectional":
        velocity = complex(velocity.real)
    if config.max_linear_speed and abs(velocity) > config.max_linear_speed:
        velocity *= config.max_linear_speed / abs(velocity)
    if config.max_angular_speed:
        yaw_rate = _clamped(yaw_rate, config.max_angular_speed)
    return velocity, steerable_yaw_rate(config, velocity, yaw_rate)


def steerable_yaw_rate(config: BodyConfig, velocity: complex, yaw_rate: float) -> float:
    """Returns the yaw rate, reduced where a steered base could not turn so tightly at this velocity."""
    if config.kind != "ackermann":
        return yaw_rate
    return _clamped(yaw_rate, abs(velocity) / config.min_turning_radius)


def _clamped(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))
