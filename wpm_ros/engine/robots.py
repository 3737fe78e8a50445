"""The joints and the odometry of an engine's robots and bases."""

from collections.abc import Sequence

from wpm_ros.bodies import Body
from wpm_ros.bodies.articulation import Articulation
from wpm_ros.bodies.odometer import Odometer, Reading
from wpm_ros.bodies.odometry_config import OdometryErrors
from wpm_ros.bodies.robots import Robot, robot_of
from wpm_ros.bodies.wheels import find_wheels
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion


class RunningRobot:
    """A robot's joints as they move. Its wheels roll with `base`, which is the first of its bodies that has a drive."""

    def __init__(self, robot: Robot, scene: Scene, motion: Motion, links: Sequence[Body]) -> None:
        self.robot = robot
        self.links = links
        self.articulation = Articulation(robot, scene, motion)
        bases = [link for link in links if link.config.cmd_vel_topic] or links
        self.base = bases[0].path if bases else robot.path
        self._wheels = find_wheels(scene, self.base, robot.joints)

    def joint_states(self, time_ns: int, reading: Reading | None) -> dict[str, tuple[float, float]]:
        """Returns the position and the velocity of every movable joint. `reading` is the base's at that time."""
        states = self.articulation.states(time_ns)
        if reading:
            for wheel in self._wheels:
                states[wheel.name] = wheel.turn(*reading.wheel_distance), wheel.turn(*reading.wheel_speed)
        return self.articulation.with_mimics(states)


class Robots:
    """The running robots of an engine, and an odometer for each body that is asked for one."""

    def __init__(self, robots: Sequence[Robot], bodies: Sequence[Body], scene: Scene, motion: Motion) -> None:
        self.definitions = robots
        self.running = {
            robot.path: RunningRobot(
                robot, scene, motion, [body for body in bodies if robot_of(robots, body.path) is robot]
            )
            for robot in robots
        }
        self._bodies = {body.path: body for body in bodies}
        self._odometers: dict[str, Odometer] = {}
        self._seed = 0

    def find(self, path: str) -> RunningRobot:
        """Returns the robot that a prim belongs to. Raises KeyError if there is none."""
        robot = robot_of(self.definitions, path)
        if robot is None:
            known = f"the robots are {', '.join(self.running)}" if self.running else "the scene has none"
            raise KeyError(f"{path} is not a robot or a part of one; {known}")
        return self.running[robot.path]

    def is_base(self, path: str) -> bool:
        """Says whether a prim is a body, or a robot that has one, so that `odometer` takes its path."""
        return self._base_path(path) in self._bodies

    def odometer(self, path: str) -> Odometer:
        """Returns the odometer of a body, or of a robot's base. Raises KeyError for any other prim."""
        if not self.is_base(path):
            raise KeyError(f"{path} is not a base; the bodies are {', '.join(self._bodies) or 'none'}")
        path = self._base_path(path)
        if path not in self._odometers:
            values = self._bodies[path].config.flat()
            errors = OdometryErrors.from_flat({name: values[name] for name in OdometryErrors.model_fields})
            self._odometers[path] = Odometer(path, errors)
            self._odometers[path].reset(self._seed)
        return self._odometers[path]

    def joint_positions(self, path: str, time_ns: int) -> dict[str, float]:
        """Returns the positions of a robot's movable joints at the engine's time."""
        robot = self.find(path)
        odometer = self._odometers.get(robot.base)
        states = robot.joint_states(time_ns, odometer.reading(time_ns) if odometer else None)
        return {name: position for name, (position, _) in states.items()}

    def reset(self, seed: int) -> None:
        """Restarts the odometers. Their edits stay."""
        self._seed = seed
        for odometer in self._odometers.values():
            odometer.reset(seed)

    def _base_path(self, path: str) -> str:
        return self.running[path].base if path in self.running else path
