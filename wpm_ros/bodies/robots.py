"""Finding a scene's robots, and giving their bodies the robots' namespaces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.joints import Joint, read_joints
from wpm_ros.bodies.reader import Body
from wpm_ros.bodies.robot_config import RobotConfig
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.topic_names import in_namespace, topic_fault
from wpm_ros.scene.data import PrimData, Problem, Scene


@dataclass(frozen=True, eq=False)
class Robot:
    """A robot is a prim that has `wpm:robot:` settings, with the joints below it."""

    path: str
    config: RobotConfig
    joints: tuple[Joint, ...] = ()

    @property
    def namespace(self) -> str:
        """The namespace, with no slash at either end."""
        return self.config.namespace.strip("/")

    @property
    def description_topic(self) -> str:
        return in_namespace(self.namespace, "robot_description")

    @property
    def joint_states_topic(self) -> str:
        return in_namespace(self.namespace, self.config.joint_states_topic)

    @property
    def followed_topic(self) -> str:
        return in_namespace(self.namespace, self.config.follow_joint_states)


def read_robots(scene: Scene, problems: list[Problem]) -> list[Robot]:
    """Returns the scene's valid robots, in stage order."""
    robots = []
    for path, prim in scene.prims.items():
        try:
            if config := _read_config(prim):
                robots.append(Robot(path, config))
        except ConfigError as error:
            problems.append(Problem("error", path, f"its wpm:robot: settings are not used: {error}", prim.layer))
    joined = []
    for robot in robots:
        prims = [prim for path, prim in scene.prims.items() if robot_of(robots, path) is robot]
        joined.append(replace(robot, joints=read_joints(scene, prims, problems)))
    return joined


def robot_of(robots: Iterable[Robot], path: str) -> Robot | None:
    """Returns the nearest robot at or above a prim."""
    above = [robot for robot in robots if f"{path}/".startswith(f"{robot.path}/")]
    return max(above, key=lambda robot: len(robot.path), default=None)


def namespace_of(robots: Iterable[Robot], path: str) -> str:
    """Returns the namespace of the robot that a prim belongs to, or an empty text."""
    robot = robot_of(robots, path)
    return robot.namespace if robot else ""


def robot_bodies(bodies: Sequence[Body], robots: Sequence[Robot]) -> list[Body]:
    """Returns the bodies with their topics and outside frames in their robots' namespaces.

    Every jointed link needs a TF frame, so one that is not a body yet becomes one.
    """
    by_path = {body.path: body for body in bodies}
    for joint in (joint for robot in robots for joint in robot.joints):
        for link in filter(None, (joint.parent, joint.child)):
            by_path.setdefault(link, Body(link, BodyConfig(), np.eye(3)))
    return [_in_namespace(body, namespace_of(robots, body.path)) for body in by_path.values()]


def _read_config(prim: PrimData) -> RobotConfig | None:
    values = prim.settings(RobotConfig.usd_prefix)
    if not values and RobotConfig.api_schema not in prim.schemas:
        return None
    config = RobotConfig.from_flat(values)
    names = {
        "namespace": config.namespace.strip("/"),
        "joint_states_topic": config.joint_states_topic,
        "follow_joint_states": config.follow_joint_states,
    }
    for setting, name in names.items():
        if name and (fault := topic_fault(name)):
            raise ConfigError(f"{setting}: {fault}")
    if not set("~{").isdisjoint(config.namespace):
        raise ConfigError(f"namespace: {config.namespace!r} should have only letters, digits, _ and /")
    return config


def _in_namespace(body: Body, namespace: str) -> Body:
    if not namespace:
        return body
    values = body.config.flat()
    changes = {name: in_namespace(namespace, topic) for name, topic in values.items() if name.endswith("_topic")}
    changes |= {name: in_namespace(namespace, values[name]).lstrip("/") for name in ("follow_frame", "odom_frame")}
    return replace(body, config=body.config.model_copy(update=changes))
