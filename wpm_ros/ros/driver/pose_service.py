"""The service that tells where a prim is."""

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from wpm_ros.engine.engine import Engine
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.sensors.base.ros.messages import header, pose
from wpm_ros.srv import GetPose


def serve_poses(node: Node, engine: Engine, timeline: Timeline, world_frame: str) -> None:
    """Offers `~/pose`, which answers as `Simulation.pose` does."""

    def answer(request: GetPose.Request, response: GetPose.Response) -> GetPose.Response:
        try:
            path = engine.path_of(request.path)
            prim, axes = engine.motion.node(path), engine.frame_axes(path, request.axes or "prim")
        except (KeyError, ValueError) as error:
            response.message = error.args[0]
            return response
        if engine.reached_ns is None:
            response.message = timeline.waiting_for(patience_s=0) or "the driver has not heard the clock yet"
            return response
        known_ns = engine.motion.known_until_ns(prim)
        time_ns = engine.time_ns if known_ns is None else min(engine.time_ns, known_ns)
        response.success = True
        response.pose = PoseStamped(
            header=header(time_ns + timeline.origin_ns, world_frame),
            pose=pose(*engine.motion.pose(prim, time_ns, axes)),
        )
        return response

    node.create_service(GetPose, "~/pose", answer)
