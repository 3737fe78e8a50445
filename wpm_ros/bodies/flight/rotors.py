"""A rotor: its speed controller, its motor and its propeller."""

import math
from typing import NamedTuple

from wpm_ros.bodies.flight.vectors import Vector, add, cross, dot, scaled
from wpm_ros.sensors.vehicle.flight_config import RotorConfig

_RPM_PER_RAD_S = 60 / (2 * math.pi)


class RotorMount(NamedTuple):
    """What never changes about a rotor, in the airframe's axes."""

    hub: Vector
    """Where it is, in metres from the airframe's origin."""
    axis: Vector
    """The unit vector about which it turns with a positive speed."""
    inertia: float
    """Its inertia about that axis, in kg m^2."""


class Rotor:
    """One rotor of a vehicle, whose only state is its speed in rad/s. All vectors are in the airframe's axes."""

    def __init__(self, mount: RotorMount, config: RotorConfig, center_of_mass: Vector) -> None:
        self.mount = mount
        self.config = config
        self.lever = add(mount.hub, center_of_mass, -1.0)
        self.push = scaled(mount.axis, -1.0 if mount.axis[2] > 0 else 1.0)
        """The direction of its thrust, which is upwards whichever way it turns."""
        self.speed = 0.0

    @property
    def thrust_factor(self) -> float:
        """The thrust in still air over the squared speed in rad/s."""
        return self.config.ct * _RPM_PER_RAD_S**2

    def top_speed(self) -> float:
        """Returns the speed at full throttle in still air, where the motor's torque only just matches the drag."""
        config, drag = self.config, self.config.cd * self.thrust_factor
        slope = config.saturationEffort / config.velocityLimit
        return min(_root(drag, slope, config.saturationEffort), _root(drag, 0.0, config.maxMotorEffort))

    def step(self, control: float, airspeed: Vector, spin: Vector, step_s: float) -> tuple[Vector, Vector]:
        """Advances the speed, and returns the force on the airframe and the torque about its centre of mass.

        `airspeed` is the velocity of the centre of mass through the air, and `spin` the airframe's angular velocity.
        """
        config, axis, inertia = self.config, self.mount.axis, self.mount.inertia
        at_hub = add(airspeed, cross(spin, self.lever))
        across = add(at_hub, axis, -dot(at_hub, axis))
        lost_thrust = config.aeroH * dot(across, across)

        before, factor = self.speed, self.thrust_factor
        self.speed = speed = self._next_speed(control, min(lost_thrust, factor * before * before), step_s)
        thrust = max(factor * speed * speed - lost_thrust, 0.0)
        motor_torque = inertia * (speed - before) / step_s + config.cd * thrust

        force = add(scaled(self.push, thrust), across, -config.aeroHforce * speed)
        torque = add(cross(self.lever, force), axis, -motor_torque)
        return force, add(torque, cross(spin, axis), -inertia * speed)

    def _next_speed(self, control: float, lost_thrust: float, step_s: float) -> float:
        """Takes a backward Euler step, which is stable however light the rotor is.

        The motor's torque is one of five straight lines in the speed. A line that gives more torque also gives a higher
        speed, so clamping the speeds is the same as clamping the torques.
        """
        config = self.config
        drag = config.cd * self.thrust_factor
        heft = self.mount.inertia / step_s
        carried = heft * self.speed + config.cd * lost_thrust
        target = control * config.velocityLimit
        stall, effort = config.saturationEffort, config.maxMotorEffort
        slope = stall / config.velocityLimit

        wanted = _root(drag, heft + config.kd, carried + config.kd * target + drag * target * target)
        most = min(_root(drag, heft + slope, carried + stall), _root(drag, heft, carried + effort))
        least = max(_root(drag, heft + slope, carried - stall), _root(drag, heft, carried - effort))
        return min(max(wanted, least), most)


def _root(square: float, linear: float, constant: float) -> float:
    """Returns the x that is not negative in `square` x^2 + `linear` x = `constant`, or zero if there is none."""
    if constant <= 0:
        return 0.0
    denominator = linear + math.sqrt(linear * linear + 4 * square * constant)
    return 2 * constant / denominator if denominator else math.inf
