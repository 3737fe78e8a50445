"""Naming and making the nodes of a driver's vehicles."""

from contextlib import ExitStack

from wpm_ros.engine.engine import Engine
from wpm_ros.ros.driver import overrides
from wpm_ros.ros.driver.driver_node import DriverNode
from wpm_ros.ros.driver.vehicle_node import VehicleNode
from wpm_ros.ros.driver.vehicle_service import serve_vehicle_commands
from wpm_ros.ros.transport.naming import DRIVER_NODE, snake_case, unique_names
from wpm_ros.sensors.vehicle.flight_config import VehicleConfig


def vehicle_node_names(engine: Engine, taken: list[str]) -> dict[str, str]:
    """Returns the node of each vehicle by its root's path. It has the vehicle's name, or else its root prim's."""
    wanted = {}
    for root, vehicle in engine.fleet().vehicles.items():
        names = (name for name, path in engine.names.items() if path == vehicle.definition.airframe)
        wanted[root] = snake_case(next(names, root).rpartition("/")[2])
    return unique_names(wanted, [DRIVER_NODE, *taken], [])


def start_vehicles(driver: DriverNode, engine: Engine, names: dict[str, str], cleanup: ExitStack) -> list[VehicleNode]:
    """Makes the vehicles' nodes, with their start-up parameters, and offers the service that commands them."""
    fleet, nodes = engine.fleet(), []
    for root, name in names.items():
        node = VehicleNode(name, driver, fleet, fleet.vehicles[root], driver.settings.world_frame)
        cleanup.callback(node.destroy_node)
        node.configure(overrides.own_overrides(node, VehicleConfig, driver))
        nodes.append(node)
    serve_vehicle_commands(driver, engine)
    return nodes
