"""The Python API: a scene's sensors, stepped by the caller."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wpm_ros.engine import Engine
from wpm_ros.errors import ConfigError
from wpm_ros.frame import Frame
from wpm_ros.sensors.timing import MAX_TIME_NS, NS_PER_S, exact
from wpm_ros.usd import SceneSource

_MAX_POSITION_M = 1e9


class Simulation:
    """Loads `scene`: a path, several paths or a `Usd.Stage`, which is read once and never changed.

    `rig` is a YAML file that adds sensors. `device` is `auto`, `cpu`, `cuda` or `cuda:N`. Raises SceneError
    for a file that cannot be used at all or has no sensor; lesser problems go to the `wpm_ros` logger.
    """

    def __init__(
        self,
        scene: SceneSource,
        *,
        rig: str | os.PathLike[str] | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> None:
        engine = Engine(scene, rig=rig, device=device, seed=seed)
        engine.require_sensors()
        engine.log_problems()
        self._open_engine: Engine | None = engine
        self._seconds = Fraction(0)
        self._next_poses: dict[int, tuple[ArrayLike, ArrayLike]] = {}

    @property
    def sensors(self) -> tuple[str, ...]:
        """The sensors' prim paths, in stage order."""
        return tuple(self._engine.sensors)

    @property
    def time_ns(self) -> int:
        return self._engine.time_ns

    def config(self, path: str) -> Mapping[str, Any]:
        """A sensor's attributes, under the names that `update` takes. Arrays are tuples."""
        return MappingProxyType(self._engine.sensor(path).values())

    def update(self, path: str, changes: Mapping[str, Any]) -> None:
        """Applies all of `changes` to a sensor, or raises ConfigError and applies none."""
        sensor = self._engine.sensor(path)
        try:
            sensor.commit(sensor.prepare(changes))
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None

    def set_pose(
        self,
        path: str,
        position: ArrayLike,
        quaternion: ArrayLike,
        *,
        time_ns: int | None = None,
        teleport: bool = False,
    ) -> None:
        """Gives any prim a world pose (metres, xyzw), in place of its animation. It keeps its scale.

        The prim moves there during the next step, or reaches it at `time_ns`. With `teleport` it jumps
        instead, with no velocity: at `time_ns`, or else at once.
        """
        motion = self._engine.motion
        node = motion.node(path)
        position, quaternion = np.array(position, np.float64), np.array(quaternion, np.float64)
        if position.shape != (3,) or not (np.abs(position) <= _MAX_POSITION_M).all():
            raise ValueError(
                f"{path}: the position should be three numbers within {_MAX_POSITION_M:g} m, not {position}"
            )
        if quaternion.shape != (4,) or not abs(np.linalg.norm(quaternion) - 1) < 0.01:
            raise ValueError(f"{path}: the quaternion should be x, y, z, w of length 1, not {quaternion}")
        if time_ns is not None and not self.time_ns <= time_ns <= MAX_TIME_NS:
            raise ValueError(f"{path}: time_ns should be from now ({self.time_ns}) to {MAX_TIME_NS}, not {time_ns}")
        quaternion = quaternion / np.linalg.norm(quaternion)

        if time_ns is None and not teleport:
            self._next_poses[node] = position, quaternion
            return
        if time_ns is None:
            self._next_poses.pop(node, None)
        motion.hold(node, self.time_ns)
        motion.drive(node, self.time_ns if time_ns is None else int(time_ns), position, quaternion, jump=teleport)

    def step(self, seconds: float | Fraction, *, on_device: bool = False) -> list[Frame]:
        """Advances the clock, and returns the captures that end in the step, in time order.

        With `on_device`, a lidar's point channels stay on the tracing device, as arrays that support DLPack.
        """
        engine = self._engine
        until = self._seconds + _seconds("seconds", seconds)
        until_ns = round(until * NS_PER_S)
        for node, pose in self._next_poses.items():
            engine.motion.hold(node, engine.time_ns)
            engine.motion.drive(node, until_ns, *pose, jump=until_ns == engine.time_ns)
        self._next_poses.clear()
        self._seconds = until
        jobs = engine.advance(until_ns)
        if on_device:
            jobs = [replace(job, capture=replace(job.capture, on_device=True)) for job in jobs]
        frames = map(engine.run, jobs)
        return [frame for frame in frames if frame is not None]

    def reset(self, *, time: float | Fraction = 0, seed: int | None = None) -> None:
        """Restarts at `time` seconds without reloading. Poses from `set_pose` are forgotten; updates stay."""
        self._seconds = _seconds("time", time)
        self._next_poses.clear()
        self._engine.reset(round(self._seconds * NS_PER_S), self._engine.seed if seed is None else seed)

    def close(self) -> None:
        """Frees the scene and the worker threads. Frames stay valid."""
        if self._open_engine:
            self._open_engine.close()
            self._open_engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _engine(self) -> Engine:
        if self._open_engine is None:
            raise RuntimeError("the simulation is closed")
        return self._open_engine


def _seconds(name: str, value: float | Fraction) -> Fraction:
    if not (math.isfinite(value) and 0 <= value <= MAX_TIME_NS / NS_PER_S):
        raise ValueError(f"{name} should be from 0 to {MAX_TIME_NS / NS_PER_S:.2g} s, not {value}")
    return exact(value)
