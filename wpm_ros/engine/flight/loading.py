"""Finding the vehicles of a scene that is being loaded with physics."""

from collections.abc import Sequence

from wpm_ros.bodies import Body
from wpm_ros.bodies.flight.reader import VehicleDefinition, read_vehicles
from wpm_ros.bodies.flight.standing import stand_up, with_ground
from wpm_ros.bodies.physics.roles import loose_bodies
from wpm_ros.scene.data import Problem, Scene


def load_vehicles(
    scene: Scene, bodies: Sequence[Body], problems: list[Problem]
) -> tuple[Scene, tuple[VehicleDefinition, ...]]:
    """Returns the scene with its vehicles ready to take off, and those vehicles."""
    vehicles = read_vehicles(scene, {body.path for body in loose_bodies(scene, bodies)}, problems)
    for vehicle in vehicles:
        scene = with_ground(stand_up(scene, vehicle, problems), vehicle, problems)
    return scene, tuple(vehicles)
