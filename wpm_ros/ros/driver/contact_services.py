"""The services that tell of collisions and clearance."""

from rclpy.node import Node

from wpm_ros.engine.engine import Engine
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.ros.frames.contacts import contact_message
from wpm_ros.ros.parameters.settings import DriverSettings
from wpm_ros.srv import GetClearance, GetContacts


def serve_contacts(node: Node, engine: Engine, timeline: Timeline, settings: DriverSettings) -> None:
    """Offers `~/get_contacts` and `~/clearance`, which answer as `Simulation` does."""
    world_frame = settings.world_frame

    def contacts(_: GetContacts.Request, response: GetContacts.Response) -> GetContacts.Response:
        response.contacts = [contact_message(item, world_frame, timeline.origin_ns) for item in engine.physics.contacts]
        return response

    def clearance(request: GetClearance.Request, response: GetClearance.Response) -> GetClearance.Response:
        if not settings.primary:
            response.message = "only the primary process keeps the clearances"
            return response
        try:
            path = engine.path_of(request.path)
            response.clearance = engine.physics.clearance(path)
            response.min_clearance = engine.physics.min_clearance(path)
            response.success = True
        except (KeyError, ValueError) as error:
            response.message = error.args[0]
        return response

    node.create_service(GetContacts, "~/get_contacts", contacts)
    node.create_service(GetClearance, "~/clearance", clearance)
