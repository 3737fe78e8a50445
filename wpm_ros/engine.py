"""A loaded scene with its sensors and its clock. `Simulation`, the ROS driver and the commands all run on it."""

import logging
import os
from collections.abc import Collection

from wpm_ros import usd
from wpm_ros.bodies import attach_trajectories, read_bodies
from wpm_ros.errors import SceneError
from wpm_ros.frame import Frame
from wpm_ros.motion import Motion
from wpm_ros.rig import apply_rig
from wpm_ros.scene import Problem, Scene
from wpm_ros.sensors.config import suggest
from wpm_ros.sensors.kinds import MODELS
from wpm_ros.sensors.model import Capture
from wpm_ros.sensors.nexus.rules import check_vehicles
from wpm_ros.sensors.sensor import Job, Sensor
from wpm_ros.sensors.survey import survey
from wpm_ros.sensors.timing import NS_PER_S
from wpm_ros.tracing.world import World

_log = logging.getLogger("wpm_ros")

_HISTORY_NS = 5 * NS_PER_S
"""How long poses are kept beyond the oldest capture in progress."""


def load_scene(source: usd.SceneSource, rig: str | os.PathLike[str] | None = None) -> Scene:
    stage = usd.open_stage(source)
    if rig:
        apply_rig(stage, rig)
    return usd.read_scene(stage, ", ".join(map(str, source)) if isinstance(source, list | tuple) else str(source))


class Engine:
    """Loading compiles no kernel and logs nothing: see `warm_up` and `log_problems`."""

    def __init__(
        self,
        source: usd.SceneSource,
        *,
        rig: str | os.PathLike[str] | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> None:
        self.scene = load_scene(source, rig)
        self.problems = list(self.scene.problems)
        self.motion = Motion(self.scene)
        self.world = World(self.scene, self.motion, device)
        definitions = [item for model in MODELS for item in model.discover(self.scene, self.problems)]
        stage_order = {path: rank for rank, path in enumerate(self.scene.prims)}
        definitions.sort(key=lambda item: stage_order[item.path])
        self.definitions = definitions
        """Of every sensor in the scene, whatever `select` keeps."""
        self.problems += survey(self.scene, {tile for item in definitions for tile in item.tiles})
        check_vehicles(self.scene, self.problems)
        self.bodies = read_bodies(self.scene, self.problems, definitions)
        attach_trajectories(self.bodies, self.motion)
        self.sensors = {item.path: Sensor(item, self.world) for item in definitions}
        """By prim path, in stage order. Invalid ones are included."""
        for path, sensor in self.sensors.items():
            layer = self.scene.prims[path].layer
            if sensor.model:
                self.problems += [Problem("warning", path, text, layer) for text in sensor.model.warnings]
                self.problems += [Problem("error", path, text, layer) for text in sensor.model.errors]
            else:
                self.problems.append(Problem("error", path, sensor.error, layer))
        self.reset(0, seed)

    def require_sensors(self) -> None:
        if not self.sensors:
            reasons = "".join(f"\n  {problem}" for problem in self.problems if problem.severity != "note")
            raise SceneError(
                f"{self.scene.source}: no sensor to run; add one to the scene, or give a rig file{reasons}"
            )

    def log_problems(self) -> None:
        levels = {"error": logging.ERROR, "warning": logging.WARNING, "note": logging.INFO}
        for problem in self.problems:
            _log.log(levels[problem.severity], "%s", problem)

    def sensor(self, path: str) -> Sensor:
        if path not in self.sensors:
            raise KeyError(f"{self.scene.source} has no sensor {path}{suggest(path, self.sensors)}")
        return self.sensors[path]

    def select(self, paths: Collection[str]) -> None:
        """Keeps only these sensors."""
        self.sensors = {path: sensor for path, sensor in self.sensors.items() if path in paths}

    def warm_up(self) -> None:
        """Compiles the kernels and builds the scene, by tracing captures that nobody sees."""
        for sensor in self.sensors.values():
            if sensor.model:
                timing = sensor.timing
                period = timing.start_ns(0), timing.start_ns(1)
                start_ns = period[1] if timing.instant else period[0]
                self.run(Job(sensor, sensor.model, Capture(0, start_ns, period[1], *period, 0, for_ros=True)))

    def reset(self, time_ns: int, seed: int) -> None:
        """Restarts every schedule at `time_ns`, and forgets poses from outside. Accepted edits stay."""
        self.time_ns, self.seed = time_ns, seed
        self.motion.reset()
        for sensor in self.sensors.values():
            sensor.reset(time_ns, seed)

    def next_due_ns(self) -> int | None:
        """When the next whole capture of any sensor is due."""
        times_ns = (sensor.next_due_ns() for sensor in self.sensors.values())
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def advance(self, until_ns: int, *, keep: int | None = None, for_ros: bool = False) -> list[Job]:
        """Moves the clock, and gives the captures that became due, in time order. Run them before advancing far."""
        if until_ns // NS_PER_S > self.time_ns // NS_PER_S:
            self.forget_old_poses(self.time_ns)
        jobs = [job for sensor in self.sensors.values() for job in sensor.due(until_ns, keep=keep, for_ros=for_ros)]
        self.time_ns = until_ns
        return sorted(jobs, key=lambda job: job.capture.end_ns)

    def forget_old_poses(self, time_ns: int) -> None:
        """Drops the poses that no capture which ends after `time_ns` can need."""
        longest_s = max((1 / sensor.timing.rate for sensor in self.sensors.values()), default=0)
        self.motion.forget_before(time_ns - round(longest_s * NS_PER_S) - _HISTORY_NS)

    def run(self, job: Job) -> Frame | None:
        """The job's frame, if it has one. A failure is logged, and stops no other sensor."""
        try:
            return job.run()
        except Exception:
            _log.exception("%s: capture %d failed", job.sensor.path, job.capture.index)
            return None

    def close(self) -> None:
        self.sensors = {}
        self.world.close()
