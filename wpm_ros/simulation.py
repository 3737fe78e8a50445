"""The Python API: a scene's sensors, stepped by the caller."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.bodies.physics.contact import Contact
from wpm_ros.core.frame import Frame
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S, exact
from wpm_ros.engine.controls import Controls
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.engine.scenario import Scenario
from wpm_ros.engine.script import Script
from wpm_ros.engine.sensor import Job
from wpm_ros.engine.settings import settings_of, update_settings
from wpm_ros.engine.step_size import check_step_size
from wpm_ros.scene.objects import LabelledObject
from wpm_ros.sensors.vehicle.flight_config import AutopilotSettings
from wpm_ros.usd import SceneSource

_STRICT_ADVICE = "strict=True makes this an exception"


class Simulation:
    """A scene and its sensors, whose clock the caller steps.

    `scene` is a path, several paths or a `Usd.Stage`, which is read once and never changed. `rig` is a YAML file
    that adds sensors. `device` is `auto`, `cpu`, `cuda` or `cuda:N`. `world_axes` is `nwu` or `enu`, in place of
    what the rig or the scene says. With `physics`, UsdPhysics rigid bodies fall and can be pushed.

    `robot` is a URDF, xacro, SDF or USD file, which starts at `robot_pose`: x, y and z in metres, and yaw in radians.
    Wherever a method takes a prim's path, it also takes the name of a rig's entry, a robot or a spawned object.

    With `physics`, multirotors fly. `autopilot` says which autopilot flies them: `auto` is PX4 for those that have
    `NexusPx4API_1`. It is awaited at `autopilot_address`, from `autopilot_port` up, and a step raises TimeoutError
    once it has waited `autopilot_timeout` seconds. PX4 is started from `px4_folder`, if that is given.

    Raises SceneError for a file that cannot be used at all or has no sensor. With `strict` it also does for whatever
    `wpm check` calls an error, and a capture that fails raises RuntimeError. Without it, each is a RuntimeWarning.
    """

    def __init__(
        self,
        scene: SceneSource,
        *,
        rig: str | os.PathLike[str] | None = None,
        robot: str | os.PathLike[str] | None = None,
        robot_pose: Sequence[float] | None = None,
        device: str = "auto",
        seed: int = 0,
        strict: bool = False,
        world_axes: Literal["nwu", "enu"] | None = None,
        physics: bool = False,
        autopilot: Literal["auto", "px4", "ardupilot", "none"] = "auto",
        autopilot_address: str = "127.0.0.1",
        autopilot_port: int = 0,
        autopilot_timeout: float = 30.0,
        px4_folder: str | os.PathLike[str] | None = None,
    ) -> None:
        link = AutopilotSettings.from_flat(
            {
                "autopilot": autopilot,
                "autopilot_address": autopilot_address,
                "autopilot_port": autopilot_port,
                "autopilot_timeout": autopilot_timeout,
                "px4_folder": os.fspath(px4_folder or ""),
            }
        )
        loaded = load(scene, rig, robot=robot, robot_pose=robot_pose, world_axes=world_axes, physics=physics)
        engine = Engine(loaded, device=device, seed=seed)
        engine.require_sensors()
        engine.report_problems(strict=strict)
        for problem in engine.errors():
            warnings.warn(f"{problem}; {_STRICT_ADVICE}", RuntimeWarning, stacklevel=2)
        scenario = Scenario(Controls(engine))
        self._script = Script(scenario)
        engine.connect_autopilots(link, blocks=True)
        engine.connect()
        self._strict = strict
        self._seconds = Fraction(0)
        self._open: Scenario | None = scenario
        self._script.play_until(0)

    @property
    def sensors(self) -> tuple[str, ...]:
        """The sensors' prim paths, in stage order."""
        return tuple(self._engine.sensors)

    @property
    def time_ns(self) -> int:
        return self._engine.time_ns

    @property
    def contacts(self) -> list[Contact]:
        """Each collision of a solid base since the start or the last reset, in time order."""
        return self._engine.physics.contacts

    def config(self, path: str) -> Mapping[str, Any]:
        """The values of a sensor, a vehicle, a base's odometry or the `weather`, as `update` names them."""
        return MappingProxyType(settings_of(self._engine, path)[1])

    def update(self, path: str, changes: Mapping[str, Any]) -> None:
        """Applies all of `changes` to whatever `config` takes, or raises ConfigError and applies none."""
        update_settings(self._engine, path, changes)

    def spawn(
        self,
        name: str,
        source: str | os.PathLike[str],
        position: ArrayLike,
        xyzw: ArrayLike = (0, 0, 0, 1),
        *,
        size: ArrayLike | None = None,
        material: str | None = None,
        label: str | None = None,
        dynamic: bool = False,
    ) -> str:
        """Adds an object to the world now, and returns its prim path.

        `source` is `box`, `sphere` or `cylinder`, placed by its centre; `person`, placed by its feet; or any file
        that can be a scene. `size` is a shape's whole extent in metres, or a person's height. `material` is a
        non-visual label such as `steel paint`, and `label` a semantic class. With `dynamic`, physics moves it.

        Raises SceneError for a file that cannot be used whole and otherwise ValueError, and then changes nothing.
        """
        part = self._scenario.parts.make(source, size, material, label)
        return self._scenario.spawn(name, part, position, xyzw, dynamic=dynamic)

    def remove(self, path: str) -> None:
        """Takes a prim and all below it out of the world now. One that carries a sensor or a base is refused."""
        self._scenario.remove(path)

    def move_along(self, path: str, points: ArrayLike, speed: float) -> None:
        """Sends a prim from where it is now through `points`, in straight lines at `speed` in m/s.

        It stays at the last point. A person walks, and a person or a base turns to face the way that it goes.
        """
        self._scenario.move_along(path, points, speed)

    def set_pose(
        self,
        path: str,
        position: ArrayLike,
        quaternion: ArrayLike = (0, 0, 0, 1),
        *,
        time_ns: int | None = None,
        teleport: bool = False,
        axes: Literal["prim", "ros"] | None = None,
    ) -> None:
        """Gives any prim a world pose (metres, xyzw), in place of its animation. It keeps its scale.

        The prim moves there during the next step, or reaches it at `time_ns`. With `teleport` it jumps
        instead, with no velocity: at `time_ns`, or else at once. A solid base or a rigid body always jumps, and so
        does a spawned object unless it is given a time.

        The quaternion turns the prim's own axes, and a sensor's prim usually looks along its -Z. With `axes="ros"`
        it turns the sensor's TF frame instead, which has +X forward and +Z up, as a rig's pose does.
        """
        self._scenario.set_pose(path, position, quaternion, time_ns, teleport=teleport, axes=axes)

    def drive(self, path: str, linear_x: float, angular_z: float, linear_y: float = 0.0) -> None:
        """Commands a base, in m/s and rad/s along its own axes, until the next call.

        It moves as the driver's does on `cmd_vel`, within its limits of acceleration, but with no time-out.
        """
        self._controls.drive(self._engine.path_of(path), linear_x, linear_y, angular_z)

    def set_controls(self, path: str, values: ArrayLike) -> None:
        """Gives each of a vehicle's channels a control from 0 to 1, which is held until the next command."""
        self._engine.fleet().command(self._engine.path_of(path), lambda pilot: pilot.hold(values))

    def fly(self, path: str, velocity: ArrayLike, yaw_rate: float = 0.0) -> None:
        """Has the built-in controller fly a vehicle forward, left and up in m/s, and turn left in rad/s."""
        fleet = self._engine.fleet()
        fleet.command(self._engine.path_of(path), lambda pilot: pilot.fly(velocity, yaw_rate, times_out=False))

    def fly_to(self, path: str, position: ArrayLike, yaw: float | None = None) -> None:
        """Has the built-in controller fly a vehicle straight to a world position. With no `yaw` it does not turn."""
        self._engine.fleet().command(self._engine.path_of(path), lambda pilot: pilot.fly_to(position, yaw))

    def rotors(self, path: str) -> Frame:
        """A vehicle's rotors now: the channels `control` and `speed` in rad/s, in the order of `params["names"]`."""
        return self._engine.fleet().rotor_frame(self._engine.path_of(path))

    def pose(
        self, path: str, *, axes: Literal["prim", "ros"] = "prim"
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Any prim's world position in metres and its xyzw quaternion, now.

        With `axes="ros"`, a sensor's quaternion is that of its TF frame, which has +X forward and +Z up.
        """
        motion, path = self._engine.motion, self._engine.path_of(path)
        return motion.pose(motion.node(path), self.time_ns, self._engine.frame_axes(path, axes))

    def set_joints(self, path: str, positions: Mapping[str, float], *, teleport: bool = False) -> None:
        """Gives a robot's joints positions by name, in radians or metres. Their links move, with all that is on them.

        They move there during the next step, or with `teleport` they jump at once. The other joints stay as they are.
        """
        robot = self._engine.robots.find(self._engine.path_of(path))
        robot.articulation.set_positions(positions, jump=teleport)

    def joints(self, path: str) -> dict[str, float]:
        """The position of each of a robot's movable joints, now."""
        return self._engine.robots.joint_positions(self._engine.path_of(path), self.time_ns)

    def odometry(self, path: str) -> Frame:
        """What a base's odometry reads at its latest tick, errors included. It starts at the origin.

        The channels are `position`, `orientation`, `linear_velocity`, `angular_velocity`, `pose_covariance` and
        `twist_covariance`, as in ROS's Odometry.
        """
        return self._engine.robots.odometer(self._engine.path_of(path)).frame(self.time_ns)

    def clearance(self, path: str) -> float:
        """The distance in metres from a solid base to the nearest obstacle that is level with it, now."""
        return self._engine.physics.clearance(self._engine.path_of(path))

    def min_clearance(self, path: str) -> float:
        """The least `clearance` since the start or the last reset, which is 0 after a collision."""
        return self._engine.physics.min_clearance(self._engine.path_of(path))

    def labels(self) -> dict[str, dict[int, Any]]:
        """What the ids in a lidar's labels stand for, under `instance`, `class` and `material`."""
        return self._engine.world.tables.label_names()

    def objects(self) -> dict[str, LabelledObject]:
        """Each object that has a semantic class, by its id, with its box in the world frame now."""
        return self._engine.objects.listed(self.time_ns)

    def save_top_view(self, file: str | os.PathLike[str]) -> None:
        """Saves a picture of the world from above as it is now, with the paths taken and the collisions."""
        from wpm_ros.engine.top_view import save_run

        save_run(Path(file), self._engine)

    def step(self, seconds: float | Fraction, *, on_device: bool = False) -> list[Frame]:
        """Advances the clock, and returns the captures that arrive in the step, in that order.

        A capture arrives as it ends, unless its sensor has a `latency`.

        With `on_device`, a lidar's point channels stay on the tracing device, as arrays that support DLPack.
        """
        engine = self._engine
        length = _seconds("seconds", seconds)
        check_step_size(engine, length)
        self._seconds += length
        frames = []
        for until_ns in self._script.stops([round(self._seconds * NS_PER_S)]):
            for job in engine.advance(until_ns):
                frame = self._run(job, on_device=on_device)
                if frame is not None:
                    frames.append(frame)
        return frames

    def reset(self, *, time: float | Fraction = 0, seed: int | None = None) -> None:
        """Restarts at `time` seconds without reloading. Spawns, removals, poses and commands go; updates stay."""
        self._seconds = _seconds("time", time)
        self._scenario.reset()
        self._script.rewind()
        self._engine.reset(round(self._seconds * NS_PER_S), self._engine.seed if seed is None else seed)
        self._script.play_until(self.time_ns)

    def close(self) -> None:
        """Frees the scene and the worker threads. Frames stay valid."""
        if self._open:
            self._open.engine.close()
            self._open = None
            del self._script

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, job: Job, *, on_device: bool) -> Frame | None:
        """The job's frame, if it has one. Unless strict, a failure stops no other sensor."""
        try:
            frame = job.run(job.model.trace_on_device if on_device and job.model else None)
            job.send_packets()
            return frame
        except Exception as error:
            job.report_failure(error, strict=self._strict)
            message = f"{job.sensor.path}: captures fail with {type(error).__name__}, and are missing from the step"
            warnings.warn(f"{message}; {_STRICT_ADVICE}", RuntimeWarning, stacklevel=3)
            return None

    @property
    def _scenario(self) -> Scenario:
        if self._open is None:
            raise RuntimeError("the simulation is closed")
        return self._open

    @property
    def _controls(self) -> Controls:
        return self._scenario.controls

    @property
    def _engine(self) -> Engine:
        return self._controls.engine


def _seconds(name: str, value: float | Fraction) -> Fraction:
    if not (math.isfinite(value) and 0 <= value <= MAX_TIME_NS / NS_PER_S):
        raise ValueError(f"{name} should be from 0 to {MAX_TIME_NS / NS_PER_S:.2g} s, not {value}")
    return exact(value)
