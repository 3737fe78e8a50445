"""The service that commands a vehicle."""

from functools import partial
from typing import Any

from rclpy.node import Node

from wpm_ros.bodies.flight.pilot import Pilot
from wpm_ros.engine.engine import Engine
from wpm_ros.srv import CommandVehicle


def serve_vehicle_commands(node: Node, engine: Engine) -> None:
    """Offers `~/command_vehicle`, which acts as `Simulation.set_controls`, `fly` and `fly_to` do."""

    def answer(request: CommandVehicle.Request, response: CommandVehicle.Response) -> CommandVehicle.Response:
        try:
            engine.fleet().command(engine.path_of(request.path), partial(_command, request))
            response.success = True
        except (KeyError, ValueError) as error:
            response.message = error.args[0]
        return response

    node.create_service(CommandVehicle, "~/command_vehicle", answer)


def _command(request: Any, pilot: Pilot) -> None:
    values = list(request.values)
    if request.kind == request.CONTROLS:
        pilot.hold(values)
    elif request.kind == request.VELOCITY and len(values) == 4:
        pilot.fly(values[:3], values[3], times_out=False)
    elif request.kind == request.POSITION and len(values) in (3, 4):
        pilot.fly_to(values[:3], values[3] if len(values) == 4 else None)
    else:
        raise ValueError(f"there is no command of kind {request.kind} with {len(values)} values")
