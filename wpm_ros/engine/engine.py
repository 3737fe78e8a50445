"""A loaded scene with its sensors and its clock. `Simulation`, the ROS driver and the commands all run on it."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wpm_ros.bodies.physics.source import Physics
from wpm_ros.bodies.source import MotionSource
from wpm_ros.bodies.trajectory_file import TrajectoryFile
from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.core.suggest import suggest
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S
from wpm_ros.engine.delivery import Delivery
from wpm_ros.engine.loading import Loaded
from wpm_ros.engine.robots import Robots
from wpm_ros.engine.sensor import LOG_LEVELS, Job, Sensor
from wpm_ros.engine.trails import Trails
from wpm_ros.engine.weather import commit_weather, prepare_weather
from wpm_ros.scene.data import Problem
from wpm_ros.scene.edits import spawned_path
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.objects import LabelledObjects
from wpm_ros.sensors.base.model import Trace
from wpm_ros.sensors.vehicle.flight_config import AutopilotSettings
from wpm_ros.tracing.device import KernelCacheError
from wpm_ros.tracing.weather.config import SPARE_NAME, WEATHER
from wpm_ros.tracing.world.world import World

if TYPE_CHECKING:
    from wpm_ros.bodies.flight.vehicle import Vehicle
    from wpm_ros.engine.flight.fleet import Fleet

_log = logging.getLogger("wpm_ros")

_HISTORY_NS = 5 * NS_PER_S
"""How long poses are kept beyond the oldest capture in progress."""
_STALLED_HISTORY_NS = 60 * NS_PER_S
"""How long the poses of other sources are kept while the captures wait for one."""


class Engine:
    """The one place where time advances. It hands out the captures that are due, and its caller runs them.

    The constructor compiles no kernel and logs nothing: see `warm_up` and `report_problems`.
    """

    def __init__(self, loaded: Loaded, *, device: str = "auto", seed: int = 0) -> None:
        self._loaded = loaded
        self.scene = loaded.scene
        self.bodies = loaded.bodies
        self.names = dict(loaded.rig.names)
        """The paths of the prims that a name can stand for: rig entries, robots, and their links and sensors."""
        self.events = loaded.rig.events
        """The rig's timed edits, which a `Script` plays."""
        self.definitions = [found.definition for found in loaded.sensors]
        """The definition of every sensor in the scene, whatever `select` keeps."""
        self._tiles = {tile: found for found in loaded.sensors for tile in found.definition.tiles}
        self.motion = Motion(self.scene)
        self.world = World(self.scene, self.motion, device)
        self.edits = self.world.edits
        """What has been spawned and removed."""
        self.sources: list[MotionSource] = [
            TrajectoryFile(self.motion, self.motion.node(body.path), body.axes, body.trajectory)
            for body in self.bodies
            if body.trajectory
        ]
        """All that moves prims from outside the stage. A source comes after those that carry its prim."""
        self.robots = Robots(loaded.robots, self.bodies, self.scene, self.motion)
        self.sources += [robot.articulation for robot in self.robots.running.values()]
        self.physics = Physics(self.scene, self.motion, self.bodies, has_dynamics=loaded.has_dynamics)
        self.physics.follow(self.edits)
        self.sources.append(self.physics)
        bases = [self.motion.node(body.path) for body in self.bodies if body.config.cmd_vel_topic]
        self.trails = Trails(self.motion, bases)
        self.edits.listeners.append(self.trails.follow)
        self.sources.append(self.trails)
        self.flight = self._new_fleet() if loaded.vehicles else None
        """The vehicles, if physics is on and there are any."""
        self.sensors = {found.definition.path: Sensor(*found, self.world) for found in loaded.sensors}
        """The sensors by prim path, in stage order. Invalid ones are included."""
        self._every_sensor = dict(self.sensors)
        self.problems = [*loaded.problems, *(item for sensor in self.sensors.values() for item in sensor.problems())]
        self.problems += self.world.environment.problems
        self.reset(0, seed)
        self.problems += self.physics.problems()

    def require_sensors(self) -> None:
        """Raises SceneError, with the likely reasons, if the scene has no sensor."""
        if not self.sensors:
            reasons = [problem for problem in self.problems if problem.severity != "note"]
            raise self._refusal("no sensor to run; add one to the scene, or give a rig file", reasons)

    def require_moving_bodies(self) -> None:
        """Raises SceneError if some body would not move or publish as its settings say."""
        if self._loaded.body_errors:
            raise self._refusal("a body's settings cannot be used", self._loaded.body_errors)

    def errors(self) -> list[Problem]:
        """The problems that mean that geometry or a sensor may be missing or wrong."""
        return [problem for problem in self.problems if problem.severity == "error"]

    def report_problems(self, *, strict: bool) -> None:
        """Logs the problems. Raises SceneError if the rig cannot be used whole or, with `strict`, for any error."""
        self._require_whole_rig()
        refuses = strict and self.errors()
        for problem in self.problems:
            if not (refuses and problem.severity == "error"):
                _log.log(LOG_LEVELS[problem.severity], "%s", problem)
        if refuses:
            raise self._refusal("strict is on, and there are errors", self.errors())

    def path_of(self, name: str) -> str:
        """Returns the path of the prim that has this name, or a path as it is. Raises KeyError for an unknown name."""
        if name.startswith("/"):
            return name
        if spawned_path(name) in self.edits.spawned:
            return spawned_path(name)
        if name not in self.names:
            names = [*self.names, *(path.removeprefix(spawned_path("")) for path in list(self.edits.spawned))]
            hint = suggest(name, names) or suggest(f"/{name}", self.scene.prims) or "; a path starts with /"
            raise KeyError(f"{self.scene.source} has no prim, robot or rig entry {name}{hint}")
        return self.names[name]

    def sensor(self, path: str) -> Sensor:
        """The sensor on a prim, by its path or name. Raises KeyError, with the nearest one."""
        path = self.path_of(path)
        if path not in self.sensors:
            raise KeyError(f"{self.scene.source} has no sensor {path}{suggest(path, self.sensors)}")
        return self.sensors[path]

    def is_weather(self, name: str) -> bool:
        """Whether a name stands for the weather. A rig's own entry of that name comes first."""
        return name in (WEATHER, SPARE_NAME) and name not in self.names

    def update_weather(self, changes: Mapping[str, Any]) -> None:
        """Applies all of `changes` to the weather from now on, or raises ConfigError and applies none."""
        environment = self.world.environment
        commit_weather(environment, prepare_weather(environment, self.sensors.values(), changes), self.time_ns)

    @cached_property
    def objects(self) -> LabelledObjects:
        """The objects that have a semantic class."""
        return LabelledObjects(self.scene, self.motion, self.edits)

    def fleet(self) -> "Fleet":
        """The vehicles. Raises KeyError if there are none."""
        if self.flight is None:
            raise KeyError(f"{self.scene.source} has no vehicle that flies; one needs rotors, and physics has to be on")
        return self.flight

    def vehicle(self, name: str) -> "Vehicle | None":
        """The vehicle that a path or a name stands for, if any."""
        return self.flight.owning(self.path_of(name)) if self.flight else None

    def connect_autopilots(self, settings: AutopilotSettings, *, blocks: bool) -> None:
        """Opens the vehicles' links, as `Fleet.connect` does. Raises SceneError if one is asked for and none flies."""
        if self.flight:
            self.flight.connect(settings, self._every_sensor, blocks=blocks)
            self.reset(self.time_ns, self.seed)
        elif settings.autopilot in ("px4", "ardupilot") or settings.px4_folder:
            raise self._refusal("an autopilot needs a vehicle that flies, and physics has to be on", self.errors())

    def frame_axes(self, path: str, axes: str) -> Floats | None:
        """The rotation to a prim's node from the frame that `axes` names, or None where they are the same.

        `prim` is the prim's own frame. `ros` is its TF frame, which differs only for a sensor.
        """
        if axes not in ("prim", "ros"):
            raise ValueError(f"axes should be 'prim' or 'ros', not {axes!r}")
        found = self._tiles.get(path)
        if axes == "prim" or found is None:
            return None
        sensor = self.sensors.get(found.definition.path)
        return sensor.model.axes if sensor and sensor.model else found.authored_axes(self.scene)

    def select(self, paths: Collection[str]) -> None:
        """Keeps only these sensors."""
        self.sensors = {path: sensor for path, sensor in self.sensors.items() if path in paths}

    def warm_up(self, traces: Mapping[str, Trace] | None = None) -> None:
        """Compiles the kernels and builds the scene, by tracing captures that nobody sees. Any failure is fatal.

        `traces` has, by path, the ways in which sensors will be traced if not by their models' own.
        """
        for path, sensor in self.sensors.items():
            if sensor.model is None:
                continue
            try:
                sensor.rehearse(sensor.model, traces.get(path) if traces else None)
            except (KernelCacheError, SceneError):
                raise
            except Exception as error:
                raise SceneError(
                    f"{self.scene.source}: {path} cannot be traced: {error!r}. Try another device or a smaller "
                    "configuration, or leave it out by naming the other sensors"
                ) from error

    def reset(self, time_ns: int, seed: int) -> None:
        """Restarts every source and schedule at `time_ns`, in the world as loaded. Sensors keep their settings."""
        self.seed = seed
        self.time_ns = self._tidied_ns = self.started_ns = time_ns
        self.reached_ns: int | None = None
        """How far the captures have got: to the clock, or to the latest poses if those are behind it."""
        self.edits.reset()
        self.motion.reset()
        self.world.environment.reset(time_ns)
        self.robots.reset(seed)
        if self.flight:
            self.flight.seed = seed
        for source in self.sources:
            source.reset(time_ns)
        for sensor in self.sensors.values():
            sensor.reset(time_ns, seed)
        self._deliveries = {sensor: Delivery(sensor) for sensor in self.sensors.values()}

    def advance(
        self,
        until_ns: int,
        *,
        keep: Callable[[int], int] | None = None,
        running_since_ns: int | None = None,
    ) -> list[Job]:
        """Moves the clock and the bodies, and gives the captures that became due, in time order.

        `keep` takes the length of the step, and gives how many of each sensor's latest captures are worth making.
        `running_since_ns` is the start of the oldest earlier job that has not been run, whose poses must stay.
        """
        self._forget_old_poses(running_since_ns)
        self.time_ns = until_ns
        for source in sorted(self.sources, key=lambda source: source.order):
            source.advance(until_ns)
        known = self.known_span_ns()
        if known is None:
            return []
        if self.reached_ns is None:
            self.reached_ns = self._start_captures(known[0])
        step_ns = min(until_ns, known[1]) - self.reached_ns
        if step_ns < 0:
            return []
        self.reached_ns += step_ns
        most = keep(step_ns) if keep else None
        jobs = []
        for sensor in self.sensors.values():
            jobs += self._deliveries[sensor].pass_on(sensor.due(self.reached_ns, keep=most), self.reached_ns)
        return sorted(jobs, key=lambda job: job.arrival_ns)

    def known_span_ns(self) -> tuple[int, int] | None:
        """The times from which and until which every pose is known, or None while some source has given none."""
        first_ns, last_ns = -MAX_TIME_NS, MAX_TIME_NS
        for source in self.sources:
            if source.known_until_ns is None:
                return None
            first_ns, last_ns = max(first_ns, source.known_from_ns), min(last_ns, source.known_until_ns)
        return first_ns, last_ns

    def next_due_ns(self) -> int | None:
        """When the next whole capture of any sensor is due."""
        times_ns = (sensor.next_due_ns() for sensor in self.sensors.values())
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def longest_period_ns(self) -> int:
        """The period of the slowest sensor."""
        return round(NS_PER_S / min((sensor.timing.rate for sensor in self.sensors.values()), default=10))

    def connect(self) -> None:
        """Opens the sockets of the lidars that have ports. Raises SceneError, and closes all, if one cannot."""
        try:
            for sensor in self.sensors.values():
                sensor.connect()
        except SceneError:
            self.close()
            raise

    def close(self) -> None:
        for sensor in self.sensors.values():
            sensor.disconnect()
        self.sensors, self._every_sensor, self._deliveries = {}, {}, {}
        if self.flight:
            self.flight.close()
        self.world.close()

    def _new_fleet(self) -> "Fleet":
        from wpm_ros.engine.flight.fleet import Fleet

        fleet = Fleet(self._loaded.vehicles, self.world, self.physics)
        self.sources.append(fleet)
        # A vehicle's root stays behind, so its name stands for the airframe.
        owners = {name: fleet.owning(path) for name, path in self.names.items()}
        self.names |= {name: vehicle.definition.airframe for name, vehicle in owners.items() if vehicle}
        return fleet

    def _require_whole_rig(self) -> None:
        usable = {body.path for body in self.bodies} | self._tiles.keys()
        for path, label in self._loaded.rig.labels.items():
            if path not in usable or (path in self.sensors and self.sensors[path].model is None):
                reasons = "; ".join(problem.message for problem in self.errors() if problem.prim == path)
                raise SceneError(f"{label}: {reasons or f'{path} is not active in the scene'}")

    def _refusal(self, summary: str, reasons: Iterable[Problem]) -> SceneError:
        return SceneError(f"{self.scene.source}: {summary}" + "".join(f"\n  {problem}" for problem in reasons))

    def _start_captures(self, known_from_ns: int) -> int:
        """Puts the schedules off until every pose is known, and gives the time at which they start."""
        if known_from_ns <= self.started_ns:
            return self.started_ns
        for sensor in self.sensors.values():
            sensor.reset(known_from_ns, self.seed)
        return known_from_ns

    def _forget_old_poses(self, running_since_ns: int | None) -> None:
        """Drops, once in a simulated second, the poses that no capture can need any more."""
        if self.time_ns - self._tidied_ns < NS_PER_S:
            return
        self._tidied_ns = self.time_ns
        reached_ns = self.time_ns if self.reached_ns is None else self.reached_ns
        needed_ns = max(reached_ns, self.time_ns - _STALLED_HISTORY_NS) - self.longest_period_ns()
        if running_since_ns is not None:
            needed_ns = min(needed_ns, running_since_ns)
        self.edits.forget_before(needed_ns)
        self.motion.forget_before(needed_ns - _HISTORY_NS)
        self.world.environment.forget_before(needed_ns - _HISTORY_NS)
