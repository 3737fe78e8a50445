"""A small flight controller that reads the true state, for those who want no autopilot."""

import math
from collections.abc import Sequence

import numpy as np

from wpm_ros.bodies.flight.rotors import Rotor
from wpm_ros.bodies.flight.state import Mass, State
from wpm_ros.bodies.flight.vectors import ZERO, Vector, add, cross, dot, limited, rotate, scaled, subtract, unrotate
from wpm_ros.core.constants import SCENE_GRAVITY_MPS2
from wpm_ros.sensors.vehicle.flight_config import VehicleConfig

# The gains are in 1/s, and each loop is about two and a half times as fast as the one around it.
_POSITION_GAIN = 1.1
_VELOCITY_GAIN = 3.0
_TILT_GAIN = 7.0
_TILT_RATE_GAIN = 18.0
_HEADING_GAIN = 1.5
_YAW_RATE_GAIN = 4.0
_TRIM_GAIN = 3.0
"""How fast it learns an acceleration that neither thrust nor gravity explains, such as the wind's."""
_MOTOR_LAG_S = 0.02
"""Slower motors are overdriven until they respond in this time."""
_BRISK_SLEW_S = 0.03
"""Motors that need longer than this for a tenth more thrust get gentler gains, since their torque would run out."""
_MAX_ACCELERATION_MPS2 = 2.5
_MAX_TRIM_MPS2 = 4.0
_MAX_VERTICAL_MPS2 = 6.0
_MAX_YAW_RATE = 1.5
_DOWN: Vector = (0.0, 0.0, 1.0)


class Controller:
    """A cascade of velocity, attitude and rate loops, tuned from the vehicle's own mass and rotors.

    It keeps the rotors' values as they were when it was made, so it does not learn of a motor that fails.
    """

    def __init__(self, mass: Mass, rotors: Sequence[Rotor]) -> None:
        """Raises ValueError for a vehicle that it cannot fly."""
        self._mass = mass
        self._rotors = rotors
        self._factors = np.array([rotor.thrust_factor for rotor in rotors])
        self._speed_limits = np.array([rotor.config.velocityLimit for rotor in rotors])
        self._most_thrusts = self._factors * np.array([rotor.top_speed() for rotor in rotors]) ** 2
        effects = np.array([_effect(rotor) for rotor in rotors]).T
        if not self._factors.all() or np.linalg.matrix_rank(effects) < 4:
            raise ValueError("its rotors cannot set thrust, roll, pitch and yaw independently")
        lift, weight = float(effects[0] @ self._most_thrusts), mass.total_kg * SCENE_GRAVITY_MPS2
        if lift <= weight:
            raise ValueError(f"its rotors lift at most {lift:.4g} N, and it weighs {weight:.4g} N")
        self._mixer = np.linalg.pinv(effects)
        hover_speeds = np.sqrt(np.maximum(self._mixer[:, 0] * weight, 0) / self._factors)
        lags_s = np.array([_lag_s(rotor, speed) for rotor, speed in zip(rotors, hover_speeds, strict=True)])
        self._overdrives = np.maximum(lags_s / _MOTOR_LAG_S - 1, 0)
        slew_s = max(_slew_s(rotor, speed) for rotor, speed in zip(rotors, hover_speeds.tolist(), strict=True))
        self._pace = math.sqrt(_BRISK_SLEW_S / max(slew_s, _BRISK_SLEW_S))
        """What all gains are multiplied by."""
        self.release()

    def release(self) -> None:
        """Forgets the flight so far, as is needed while something else sets the controls."""
        self._reference: Vector | None = None
        self._trim = ZERO
        self._velocity: Vector | None = None

    def toward(self, state: State, position: Vector, yaw: float) -> tuple[Vector, float]:
        """Returns the world velocity and the yaw rate that lead straight to a position and a heading."""
        offset = subtract(position, state.position)
        distance = math.hypot(*offset)
        stoppable_speed = math.sqrt(self._pace * _MAX_ACCELERATION_MPS2 * distance)
        gain = min(self._pace * _POSITION_GAIN, stoppable_speed / distance) if distance else 0.0
        yaw_rate = self._pace * _HEADING_GAIN * math.remainder(yaw - heading(state), math.tau)
        return scaled(offset, gain), yaw_rate

    def controls(
        self, state: State, velocity: Vector, yaw_rate: float, config: VehicleConfig, step_s: float
    ) -> list[float]:
        """Returns each rotor's control for one tick of flight at a world velocity."""
        excess = max(math.hypot(*velocity[:2]) / config.max_speed, abs(velocity[2]) / config.max_climb_speed, 1.0)
        acceleration = self._acceleration(state, scaled(velocity, 1 / excess), config, step_s)
        lift = unrotate(state.rotation, acceleration)
        thrust = self._mass.total_kg * max(-lift[2], 0.0)

        turn = cross(lift, _DOWN)
        sine = math.hypot(*turn)
        tilt_rates = scaled(turn, self._pace * _TILT_GAIN * math.atan2(sine, -lift[2]) / sine) if sine else ZERO
        yaw_rates = unrotate(state.rotation, (0.0, 0.0, min(max(yaw_rate, -_MAX_YAW_RATE), _MAX_YAW_RATE)))
        roll, pitch, yaw = subtract(add(tilt_rates, yaw_rates), state.rates)
        torque = self._mass.inertia @ (_TILT_RATE_GAIN * roll, _TILT_RATE_GAIN * pitch, _YAW_RATE_GAIN * yaw)
        return self._mix(thrust, scaled(torque.tolist(), self._pace))

    def _acceleration(self, state: State, velocity: Vector, config: VehicleConfig, step_s: float) -> Vector:
        """Returns what the thrust should add to gravity's acceleration, in the world's axes."""
        reference = self._reference or state.velocity
        most, gain = self._pace * _MAX_ACCELERATION_MPS2, self._pace * _VELOCITY_GAIN
        planned = limited(scaled(subtract(velocity, reference), 2 * gain), most, most)
        self._reference = add(reference, planned, step_s)
        error = subtract(reference, state.velocity)
        self._update_trim(state, step_s)
        x, y, z = add(add(planned, self._trim), error, gain)
        up = SCENE_GRAVITY_MPS2 + min(max(z, -_MAX_VERTICAL_MPS2), _MAX_VERTICAL_MPS2)
        return limited((x, y, up), up * math.tan(math.radians(config.max_tilt)), up)

    def _update_trim(self, state: State, step_s: float) -> None:
        """Compares the last tick with what the rotors' speeds should have done, so their lag winds nothing up."""
        before, self._velocity = self._velocity, state.velocity
        if before is None or state.is_on_ground:
            self._trim = ZERO
            return
        thrust = ZERO
        for rotor, factor in zip(self._rotors, self._factors.tolist(), strict=True):
            thrust = add(thrust, rotor.push, factor * rotor.speed**2)
        expected = add((0.0, 0.0, -SCENE_GRAVITY_MPS2), rotate(state.rotation, thrust), 1 / self._mass.total_kg)
        missing = add(expected, subtract(state.velocity, before), -1 / step_s)
        trim = add(self._trim, subtract(missing, self._trim), _TRIM_GAIN * step_s)
        self._trim = limited(trim, _MAX_TRIM_MPS2, _MAX_TRIM_MPS2)

    def _mix(self, thrust: float, torque: Sequence[float]) -> list[float]:
        """Shares thrust and torque among the rotors. Yaw gets only what the rest leaves."""
        thrusts = (self._mixer[:, :3] @ (thrust, torque[0], torque[1])).clip(0, self._most_thrusts)
        for_yaw = self._mixer[:, 3] * torque[2]
        room = np.where(for_yaw > 0, self._most_thrusts - thrusts, thrusts)
        thrusts += for_yaw * min((room / (np.abs(for_yaw) + 1e-12)).min(), 1.0)
        speeds = np.sqrt(np.maximum(thrusts, 0) / self._factors)
        speeds += self._overdrives * (speeds - [rotor.speed for rotor in self._rotors])
        controls: list[float] = (speeds / self._speed_limits).clip(0, 1).tolist()
        return controls


def heading(state: State) -> float:
    """Returns the angle from the world's X to the vehicle's nose, counter-clockwise from above."""
    x, y, _ = rotate(state.rotation, (1.0, 0.0, 0.0))
    return math.atan2(y, x)


def _effect(rotor: Rotor) -> tuple[float, ...]:
    """Returns the upward force and the torque that a newton of a rotor's thrust gives."""
    return -dot(rotor.push, _DOWN), *add(cross(rotor.lever, rotor.push), rotor.mount.axis, -rotor.config.cd)


def _lag_s(rotor: Rotor, speed: float) -> float:
    """Returns the time constant with which a rotor follows its control near a speed."""
    return rotor.mount.inertia / (rotor.config.kd + 2 * rotor.config.cd * rotor.thrust_factor * speed)


def _slew_s(rotor: Rotor, speed: float) -> float:
    """Returns how long the motor's spare torque takes to add a twentieth to a speed, which is a tenth more thrust."""
    config = rotor.config
    torque = min(config.maxMotorEffort, config.saturationEffort * (1 - speed / config.velocityLimit))
    spare = torque - config.cd * rotor.thrust_factor * speed**2
    return min(rotor.mount.inertia * speed / 20 / spare, 1.0) if spare > 0 else 1.0
