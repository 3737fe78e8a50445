"""ROS names for prims."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from wpm_ros.bodies import Body
from wpm_ros.bodies.robots import Robot, namespace_of, robot_of
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest
from wpm_ros.core.topic_names import in_namespace
from wpm_ros.scene.data import Problem
from wpm_ros.sensors.base.model import Definition

DRIVER_NODE = "wpm"
_MAX_NAME_LENGTH = 128


def snake_case(prim_name: str) -> str:
    """`FrontLidar` is `front_lidar`, `IMUFront` is `imu_front` and `Lidar2D` is `lidar2d`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", prim_name)
    return _legal(words.lower())


def unique_names(wanted: Mapping[str, str], taken: Collection[str], problems: list[Problem]) -> dict[str, str]:
    """A distinct name for each prim path. Those that clash take their parents' names in front, with a warning."""
    names = dict(wanted)
    parents = {path: path.split("/")[1:-1] for path in wanted}
    while True:
        counts = Counter([*names.values(), *taken])
        clashing = [path for path, name in names.items() if counts[name] > 1]
        if not clashing:
            break
        extensible = [path for path in clashing if parents[path]]
        for path in extensible:
            namespace, slash, name = names[path].rpartition("/")
            names[path] = f"{namespace}{slash}{snake_case(parents[path].pop())}_{name}"
        if not extensible:
            names[clashing[-1]] += "_2"
    problems += [
        Problem("warning", path, f"is named {names[path]} in ROS, since {name} is not unique; set wpm:name to choose")
        for path, name in wanted.items()
        if names[path] != name
    ]
    return names


def node_names(sensors: Iterable[Definition], problems: list[Problem], robots: Sequence[Robot] = ()) -> dict[str, str]:
    """Each sensor's node by prim path, with its robot's namespace before it."""
    wanted = {}
    for sensor in sensors:
        chosen = str(sensor.values.get("name") or "")
        wanted[sensor.path] = _legal(chosen) if chosen else snake_case(sensor.path.rpartition("/")[2])
        if chosen and wanted[sensor.path] != chosen:
            message = f"wpm:name {chosen!r} is not a legal node name, so {wanted[sensor.path]} is used"
            problems.append(Problem("warning", sensor.path, message))
    wanted = {path: in_namespace(namespace_of(robots, path), name) for path, name in wanted.items()}
    return unique_names(wanted, [DRIVER_NODE], problems)


def base_node_names(bodies: Iterable[Body], robots: Sequence[Robot], taken: Iterable[str]) -> dict[str, str]:
    """The node of each base by prim path. It is named after the base's robot, or else after its prim."""
    wanted = {}
    for body in bodies:
        if body.config.cmd_vel_topic:
            owner = robot_of(robots, body.path) or body
            name = snake_case(owner.path.rpartition("/")[2])
            wanted[body.path] = in_namespace(namespace_of(robots, body.path), name)
    return unique_names(wanted, [DRIVER_NODE, *taken], [])


def tile_names(sensor: Definition) -> dict[str, str]:
    """Each tile's part of a topic name, by prim path."""
    return unique_names({tile: snake_case(tile.rpartition("/")[2]) for tile in sensor.tiles}, (), [])


def select_sensors(names: Mapping[str, str], wanted: Collection[str]) -> list[str]:
    """The prim paths of the `wanted` node names or paths, or of all sensors if none is wanted."""
    known = [*names.values(), *names]
    for item in wanted:
        if item not in known:
            hint = suggest(item, known) or f"; it has {', '.join(names.values())}"
            raise ConfigError(f"sensors: the scene has no sensor {item}{hint}")
    return [path for path, name in names.items() if not wanted or path in wanted or name in wanted]


def _legal(name: str) -> str:
    """ROS allows ASCII letters, digits and single underscores, and no digit first. A leading _ hides a node."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", name)[:_MAX_NAME_LENGTH].strip("_")
    return name if name[:1].isalpha() else f"prim_{name}".rstrip("_")
