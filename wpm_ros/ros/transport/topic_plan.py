"""Checking the topic names that a scene chooses, before anything is published."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wpm_ros.bodies.robots import namespace_of
from wpm_ros.core.suggest import suggest
from wpm_ros.core.topic_names import full_topic_name, in_namespace, topic_fault
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.sensor import Sensor
from wpm_ros.ros.transport.naming import tile_names
from wpm_ros.scene.data import Problem

_RESERVED = ("/clock", "/tf", "/tf_static", "/diagnostics", "/rosout", "/parameter_events", "/wpm/scene")


class _Use(NamedTuple):
    """One use of a topic."""

    topic: str
    prim: str
    what: str
    remedy: str = ""
    """What to change if it clashes. It is empty for a name that may be shared, or that nobody chose."""


def topic_problems(engine: Engine, nodes: Mapping[str, str]) -> list[Problem]:
    """Returns the faults of the sensors' `topics` and of the robots' topics. `nodes` has each sensor's node."""
    problems: list[Problem] = []
    uses = [*(_Use(topic, "", "the driver's own topic") for topic in _RESERVED), *_body_uses(engine)]
    if any(sensor.model and sensor.model.config.topics for sensor in engine.sensors.values()):
        for path, sensor in engine.sensors.items():
            uses += _sensor_uses(engine, sensor, nodes[path], problems)
    by_topic = defaultdict(list)
    for use in uses:
        by_topic[full_topic_name(use.topic)].append(use)
    for topic, sharing in by_topic.items():
        chosen = [use for use in sharing if use.remedy]
        if chosen and len(sharing) > 1:
            use = chosen[-1]
            other = next(item for item in sharing if item is not use)
            owner = f" of {other.prim}" if other.prim else ""
            message = f"{use.what} is {topic}, and so is {other.what}{owner}; {use.remedy}"
            problems.append(Problem("error", use.prim, message, engine.scene.prims[use.prim].layer))
        elif chosen and (fault := topic_fault(topic)):
            problems.append(Problem("error", chosen[0].prim, fault, engine.scene.prims[chosen[0].prim].layer))
    return problems


def _body_uses(engine: Engine) -> Iterator[_Use]:
    for body in engine.bodies:
        for name, topic in body.config.flat().items():
            if name.endswith("_topic") and topic and (body.config.cmd_vel_topic or name != "odom_topic"):
                yield _Use(topic, body.path, f"the {name}")
    for robot in engine.robots.definitions:
        remedy = "give each robot a namespace"
        yield _Use(robot.description_topic, robot.path, "the description's topic", remedy)
        if robot.joints and robot.joint_states_topic:
            yield _Use(robot.joint_states_topic, robot.path, "the joint_states_topic", remedy)


def _sensor_uses(engine: Engine, sensor: Sensor, node: str, problems: list[Problem]) -> Iterator[_Use]:
    if sensor.model is None:
        return
    layer, renames = engine.scene.prims[sensor.path].layer, sensor.model.config.renamed_topics
    namespace = namespace_of(engine.robots.definitions, sensor.path)
    try:
        own = _own_topics(sensor)
    except ImportError:
        own = list(renames)
        if renames:
            message = "without ROS, the names before := in wpm:topics are not checked"
            problems.append(Problem("note", sensor.path, message, layer))
    for name in sorted(renames.keys() - set(own)):
        hint = suggest(name, own) or f"; it has {', '.join(own)}"
        problems.append(Problem("error", sensor.path, f"wpm:topics: the sensor has no topic {name}{hint}", layer))
    for name in own:
        if name in renames:
            remedy = "choose another name in wpm:topics, or give each robot a namespace"
            yield _Use(in_namespace(namespace, renames[name]), sensor.path, f"the topic for {name}", remedy)
        else:
            yield _Use(f"{node}/{name}", sensor.path, f"the topic for {name}")


def _own_topics(sensor: Sensor) -> list[str]:
    """Returns a sensor's topics as they are named under its node. Raises ImportError where there is no ROS."""
    from wpm_ros.sensors.base.ros.output import SensorNames

    tiles = tuple(tile_names(sensor.definition).values())
    return list(sensor.kind.output_type()(sensor.model, SensorNames("", tiles, tiles)).topics())
