"""The services that change the world, with the names and arguments of `Simulation`'s methods."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node

from wpm_ros import srv
from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.ros.driver import robot_services
from wpm_ros.ros.driver.editor import Editor
from wpm_ros.ros.driver.inspection import inspect
from wpm_ros.sensors.base.ros.messages import nanoseconds
from wpm_ros.spawning.orders import MoveAlong, Remove, SetPose, Spawn

REFUSALS = (KeyError, ValueError, SceneError)


def serve_edits(node: Node, editor: Editor) -> None:
    """Offers `~/spawn`, `~/remove`, `~/set_pose`, `~/move_along`, `~/drive`, `~/inspect` and those of robots."""
    group = MutuallyExclusiveCallbackGroup()
    for name, service_type, handle in (
        ("spawn", srv.Spawn, _spawn),
        ("remove", srv.Remove, _remove),
        ("set_pose", srv.SetPose, _set_pose),
        ("move_along", srv.MoveAlong, _move_along),
        ("drive", srv.Drive, _drive),
        ("set_joints", srv.SetJoints, robot_services.set_joints),
        ("odometry", srv.GetOdometry, robot_services.odometry),
        ("inspect", srv.Inspect, inspect),
    ):
        node.create_service(service_type, f"~/{name}", partial(_answer, editor, handle), callback_group=group)
    node.create_service(srv.GetTopView, "~/top_view", partial(robot_services.top_view, editor), callback_group=group)


def plain_pose(message: Any) -> Pose:
    """Returns the numbers of a geometry_msgs/Pose."""
    place, turn = message.position, message.orientation
    return Pose((place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w))


def absolute_source(source: str) -> str:
    """Returns a source with which a process in another folder finds the same file."""
    is_relative_file = Path(source).suffix and "://" not in source
    return str(Path(source).expanduser().absolute()) if is_relative_file else source


def _answer(editor: Editor, handle: Callable[[Editor, Any, Any], None], request: Any, response: Any) -> Any:
    try:
        handle(editor, request, response)
    except REFUSALS as error:
        response.message = str(error.args[0])
        response.fault = next(kind.__name__ for kind in REFUSALS if isinstance(error, kind))
    else:
        response.success = True
    return response


def _spawn(editor: Editor, request: Any, response: Any) -> None:
    pose = plain_pose(request.pose)
    options = tuple(request.size) or None, request.material or None, request.label or None, request.dynamic
    source = absolute_source(request.source)
    response.path = editor.request(Spawn(request.name, source, pose.position, pose.rotation, *options))


def _remove(editor: Editor, request: Any, _: Any) -> None:
    editor.request(Remove(request.path))


def _set_pose(editor: Editor, request: Any, _: Any) -> None:
    stamp_ns, pose = nanoseconds(request.time), plain_pose(request.pose)
    time_ns = stamp_ns - editor.timeline.origin_ns if stamp_ns else None
    editor.request(
        SetPose(request.path, pose.position, pose.rotation, request.axes or "prim", time_ns, request.teleport)
    )


def _move_along(editor: Editor, request: Any, _: Any) -> None:
    axes = 2 if request.keep_height else 3
    points = tuple((point.x, point.y, point.z)[:axes] for point in request.points)
    editor.request(MoveAlong(request.path, points, request.speed))


def _drive(editor: Editor, request: Any, _: Any) -> None:
    editor.drive(request.path, request.linear_x, request.linear_y, request.angular_z)
