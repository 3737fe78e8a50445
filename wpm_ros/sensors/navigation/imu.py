"""An accelerometer and a gyroscope, with the true orientation beside them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.drift import drift
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats, quaternion_from_matrix
from wpm_ros.scene.data import PrimData, Problem
from wpm_ros.sensors.base.kind import Search
from wpm_ros.sensors.base.model import Capture, Definition
from wpm_ros.sensors.base.prim_reader import read_values
from wpm_ros.sensors.navigation.config import ImuConfig
from wpm_ros.sensors.navigation.kinematics import Differentiator, Kinematics
from wpm_ros.sensors.navigation.sampled import SampledSensor
from wpm_ros.sensors.vehicle.discovery import schema_sensors
from wpm_ros.sensors.vehicle.site import enu_from_world
from wpm_ros.tracing.world.world import World

_ISAAC_FILTERS = ("linearAccelerationFilterWidth", "angularVelocityFilterWidth", "orientationFilterWidth")


class Imu(SampledSensor[ImuConfig]):
    """An inertial measurement unit.

    Its channels are `linear_acceleration`, which is the specific force, `angular_velocity`, and `orientation`
    relative to east-north-up.
    """

    noise_count = 6
    differentiator: Differentiator

    def __init__(self, config: ImuConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        self.differentiator = Differentiator(world.motion, self.nodes[0], self.axes, config.smoothing, config.rate_hz)
        self._enu_from_world = enu_from_world(world.scene)
        self._sigmas = np.repeat([config.accNoise, config.gyroNoise], 3)
        self._biases = np.array([*config.accel_bias, *config.gyro_bias])
        self._drift_sigmas = np.repeat([config.accel_bias_drift, config.gyro_bias_drift], 3)
        self._is_biased, self._drifts = bool(self._biases.any()), bool(self._drift_sigmas.any())

    def _frame(self, capture: Capture, truth: Floats) -> Frame:
        frame, biases = super()._frame(capture, truth), self._biases
        if self._drifts:
            biases = biases + self._drift_sigmas * drift(
                capture.sensor_key, capture.end_ns, self.config.correlation_time
            )
        if self._drifts or self._is_biased:
            frame["linear_acceleration"][:] += biases[:3]
            frame["angular_velocity"][:] += biases[3:]
        return frame

    def read(self, capture: Capture, state: Kinematics) -> Frame:
        """Leaves `orientation` empty, since no autopilot is told it, and it would cost more than all the rest."""
        return self._frame(capture, np.concatenate([state.specific_forces[0], state.angular_velocities[0]]))

    def truths_of(self, state: Kinematics) -> Floats:
        orientations = quaternion_from_matrix(self._enu_from_world @ state.poses[:, :3, :3])
        return np.hstack([state.specific_forces, state.angular_velocities, orientations])

    def channels(self, truth: Floats, deviates: list[float]) -> dict[str, NDArray[Any]]:
        rates = truth[:6] + self._sigmas * deviates
        return {"linear_acceleration": rates[:3], "angular_velocity": rates[3:], "orientation": truth[6:]}


def find_imus(search: Search) -> Iterator[Definition]:
    """Yields a definition for the prims that apply the Nexus schema, and for Isaac Sim's IMUs."""
    yield from schema_sensors(ImuConfig, search)
    for prim in search.scene.prims.values():
        if prim.type_name == "IsaacImuSensor":
            if prim.attributes.get("enabled", True):
                yield Definition(prim.path, (prim.path,), _isaac_values(prim, search.problems))
            else:
                search.problems.append(Problem("note", prim.path, "skipped, since `enabled` is false", prim.layer))


def _isaac_values(prim: PrimData, problems: list[Problem]) -> dict[str, Any]:
    """Translates Isaac Sim's IMU, which has no noise, and samples every step unless its period is positive."""
    values: dict[str, Any] = {"accNoise": 0.0, "gyroNoise": 0.0}
    period_s = prim.attributes.get("sensorPeriod", 0)
    if not isinstance(period_s, int | float) or not np.isfinite(period_s):
        problems.append(Problem("error", prim.path, f"sensorPeriod should be a number, not {period_s!r}", prim.layer))
    elif period_s > 0:
        values["rate"] = float(f"{1 / period_s:.6g}")
    if filters := [name for name in _ISAAC_FILTERS if prim.attributes.get(name, 1) != 1]:
        message = f"{', '.join(filters)} has no effect: wpm:smoothing sets the filter"
        problems.append(Problem("warning", prim.path, message, prim.layer))
    return values | read_values(prim, ImuConfig, problems)
