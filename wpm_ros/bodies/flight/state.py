"""What a vehicle's parts know of its airframe."""

from typing import NamedTuple

from wpm_ros.bodies.flight.vectors import Vector
from wpm_ros.core.rotations import Floats


class Mass(NamedTuple):
    """The mass of a whole vehicle, in its airframe's axes: forward, right and down."""

    total_kg: float
    center: Vector
    """The centre of mass, in metres from the airframe's origin."""
    inertia: Floats
    """The [3, 3] inertia about the centre of mass, in kg m^2."""


class State(NamedTuple):
    """The motion of an airframe at one tick."""

    time_ns: int
    position: Vector
    """Where the airframe's origin is in the world."""
    rotation: tuple[float, ...]
    """The xyzw quaternion that takes forward, right and down to the world."""
    velocity: Vector
    """The velocity of the centre of mass, in the world's axes."""
    rates: Vector
    """The angular velocity in rad/s, about forward, right and down."""
    is_on_ground: bool
