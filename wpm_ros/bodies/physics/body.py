"""A rigid body that the engine moves."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import rapier3d as rapier

from wpm_ros.bodies.physics.shapes import Piece, outline_of
from wpm_ros.core.pose import Pose
from wpm_ros.scene.physics import Vector

AT_REST = (0.0, 0.0, 0.0)


class BodyState(NamedTuple):
    """This is a body at one tick."""

    time_ns: int
    position: Vector
    rotation: Vector
    """Its orientation in the world, xyzw."""
    velocity: Vector = AT_REST
    """That of its origin, in m/s along its own axes."""
    angular_velocity: Vector = AT_REST
    """In rad/s about its own axes."""


Forces = Callable[[BodyState, int], tuple[Sequence[float], Sequence[float]]]
"""Takes a state and the length of the next tick in nanoseconds, and gives the force in newtons and the torque about
the centre of mass in N m that act through that tick, both in the body's axes. Gravity is not part of them."""


class SimulatedBody:
    """A simulated body is a node with all that is below it, as one rigid shape. It outlives the engine's copy of it."""

    def __init__(
        self, path: str, node: int, pieces: Sequence[Piece], mass: rapier.MassProperties, friction: float
    ) -> None:
        self.path = path
        self.node = node
        self.pieces = pieces
        self.mass = mass
        self.friction = friction
        self.node_in_frame: Pose | None = None
        """Where the node is in the body's frame, if they differ."""
        self.forces: Forces | None = None
        self.reports_contacts = False
        """Whether its collisions are listed and its least clearance is kept."""
        self.up = (0.0, 0.0, 1.0)
        """The body's axis that points up when it stands. What pushes it that way is its ground."""
        self.hard_landing_mps = math.inf
        """Meeting the ground faster than this is a collision all the same."""
        self.start_velocities: tuple[Vector, Vector] = AT_REST, AT_REST
        self.corners = np.concatenate([np.empty((0, 3, 3)), *(piece.corners for piece in pieces)])
        points = self.corners.reshape(-1, 3) if pieces else np.zeros((1, 3))
        self.radius_m = float(np.linalg.norm(points, axis=1).max())
        self.outline = outline_of(points)
        self.bottom_m, self.top_m = float(points[:, 2].min()), float(points[:, 2].max())
        self.state = BodyState(0, *Pose())
        self.new_states: list[BodyState] = []
        """The states that the scene's motion has yet to get."""
        self.rests_on_shape = False
        """Whether the ground pushed its shape during the last tick."""
        self.blocked_at_m: float | None = None
        """The height in the body at which an obstacle pushed it during the last tick."""

    def note(self, state: BodyState) -> None:
        self.state = state
        self.new_states.append(state)

    def world_velocity_at(self, point: Sequence[float]) -> rapier.Vec3:
        """Returns the velocity of the body's point that is at a position in the world."""
        rotation = rapier.Rotation3.from_tuple(list(self.state.rotation))
        lever = tuple(np.subtract(point, self.state.position))
        spin = rotation.transform_vector(list(self.state.angular_velocity))
        return rotation.transform_vector(list(self.state.velocity)) + spin.cross(lever)
