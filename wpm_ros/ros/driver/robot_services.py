"""The answers to the services for a robot's joints and odometry, and for the picture of its run."""

import io
from typing import Any

from wpm_ros.ros.driver.editor import Editor
from wpm_ros.sensors.base.ros.messages import pose, time_message, vector3


def set_joints(editor: Editor, request: Any, response: Any) -> None:
    """Moves the joints that the request names, if any, and says where all are."""
    engine = editor.engine
    path = engine.path_of(request.path)
    running = engine.robots.find(path)
    if len(request.names) != len(request.positions):
        raise ValueError(f"{path}: there should be one position for each name")
    if request.names and running.robot.followed_topic:
        raise ValueError(f"{path} follows {running.robot.followed_topic}, so only that topic can move its joints")
    if request.names and len(engine.sensors) < len(engine.definitions):
        raise ValueError(f"{path}: other processes would not see the joints move; set its follow_joint_states")
    with editor.timeline.lock:
        positions = dict(zip(request.names, request.positions, strict=True))
        running.articulation.set_positions(positions, jump=request.teleport)
        positions = engine.robots.joint_positions(path, engine.time_ns)
    response.names, response.positions = list(positions), list(map(float, positions.values()))


def odometry(editor: Editor, request: Any, response: Any) -> None:
    engine = editor.engine
    with editor.timeline.lock:
        frame = engine.robots.odometer(engine.path_of(request.path)).frame(engine.time_ns)
    response.stamp = time_message(frame.end_ns + editor.timeline.origin_ns)
    response.pose.pose = pose(frame["position"], frame["orientation"])
    response.pose.covariance = frame["pose_covariance"].ravel()
    response.twist.twist.linear = vector3(frame["linear_velocity"])
    response.twist.twist.angular = vector3(frame["angular_velocity"])
    response.twist.covariance = frame["twist_covariance"].ravel()


def top_view(editor: Editor, _: Any, response: Any) -> Any:
    from wpm_ros.engine.top_view import save_run

    if editor.timeline.now_ns is None:
        response.message = "the driver has not heard the clock yet"
        return response
    picture = io.BytesIO()
    with editor.timeline.lock:
        save_run(picture, editor.engine)
    response.png.frombytes(picture.getvalue())
    response.success = True
    return response
