"""Gazebo's actors: a skin, and the script that moves it."""

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Link, MeshFile, Shape, Waypoint
from wpm_ros.importing.element import Element
from wpm_ros.importing.sdf.frames import written_pose
from wpm_ros.importing.sdf.reading import Reading

_JUMP_S = 1e-3
"""The time that an actor takes between two waypoints that are given the same time."""


def read_skin(actor: Element, reading: Reading) -> list[Link]:
    """Returns the link that shows an actor's skin, if it has one."""
    skin = actor.find("skin")
    if skin is None or skin.text("filename", "__default__") == "__default__":
        return []
    path = reading.find(skin, "filename")
    if path is None:
        return []
    reading.report("note", actor, "its skeleton is not animated, so its skin keeps one posture")
    mesh = MeshFile(path, (skin.number("scale", 1.0),) * 3, convention="sdf")
    return [Link("skin", visuals=[Shape("skin", mesh, source=skin.source)], source=skin.source)]


def read_path(actor: Element, origin: Pose) -> tuple[Waypoint, ...]:
    """Returns the waypoints of an actor's trajectories, one after another, as seen from outside `origin`."""
    path: list[Waypoint] = []
    start_s = max(actor.number("script/delay_start", 0.0), 0.0)
    for trajectory in sorted(actor.find_all("script/trajectory"), key=lambda each: each.number("@id", 0.0)):
        for waypoint in sorted(trajectory.find_all("waypoint"), key=lambda each: each.number("time", 0.0)):
            time_s = waypoint.number("time", 0.0)
            if time_s < 0:
                raise waypoint.bad_value("time", "zero or more")
            earliest_s = path[-1].time_s + _JUMP_S if path else 0.0
            path.append(Waypoint(max(start_s + time_s, earliest_s), origin @ written_pose(waypoint)))
        start_s = path[-1].time_s if path else start_s
    if path and path[0].time_s > 0:
        path.insert(0, Waypoint(0.0, path[0].pose))
    return tuple(path if actor.flag("script/auto_start", True) else path[:1])
