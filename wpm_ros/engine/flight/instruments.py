"""A vehicle's sensors as its autopilot reads them: within a tick, straight from the airframe's state."""

from collections import deque
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.flight.links.link import Fix, Readings
from wpm_ros.bodies.flight.masses import pose_in_airframe
from wpm_ros.bodies.flight.state import State
from wpm_ros.bodies.flight.vectors import ZERO, Vector, add, cross, rotate, scaled, subtract, unrotate
from wpm_ros.bodies.flight.vehicle import Vehicle
from wpm_ros.core.frame import Frame
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import quaternion_from_matrix, quaternion_product
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.delivery import is_made, latency_ns
from wpm_ros.engine.sensor import Sensor
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.navigation.barometer import PASCAL_PER_HECTOPASCAL
from wpm_ros.sensors.navigation.kinematics import Kinematics
from wpm_ros.sensors.navigation.magnetometer import TESLA_PER_GAUSS
from wpm_ros.sensors.vehicle.site import world_from_nwu

IMU, MAGNETOMETER, BAROMETER, GPS = "NexusImuAPI", "NexusMagAPI", "NexusBaroAPI", "NexusGpsAPI"
_NED_FROM_NWU = np.diag([1.0, -1.0, -1.0])


class _Instrument:
    """One sensor, which is read on the first tick, and then on the first tick at or after each of its samples.

    The readings come from the sensor's own model, so they have the noise and the faults of its topic.
    """

    def __init__(self, sensor: Sensor, vehicle: Vehicle, scene: Scene, motion: Motion) -> None:
        self.sensor = sensor
        model = self.model
        mount = pose_in_airframe(motion, vehicle.body.node, model.nodes[0], model.axes, scene.stage_axes)
        self._mount = Pose.from_matrix(mount)
        self._lever = subtract(self._mount.position, vehicle.mass.center)
        self._gravity = scene.physics.gravity
        self.restart(vehicle.state())

    @property
    def model(self) -> Any:
        return self.sensor.model

    def restart(self, state: State) -> None:
        self._index: int | None = None
        self._latest: Frame | None = None
        self._on_the_way: deque[tuple[int, Frame]] = deque()
        self._sampled_ns, self._velocity = state.time_ns, self._velocity_at(state)

    def read(self, state: State) -> Frame | None:
        """Returns the latest sample that arrives at this tick, if any does."""
        index = self.sensor.timing.index_at(state.time_ns) - 1
        if index != self._index:
            self._index, config = index, self.model.config
            capture, motion = cast(Capture, self.sensor.whole_capture(max(index, 0))), self._motion_at(state)
            if is_made(capture, config):
                self._latest = self._latest if config.frozen and self._latest else self.model.read(capture, motion)
                self._on_the_way.append((state.time_ns + latency_ns(capture, config), cast(Frame, self._latest)))
        arrived = None
        while self._on_the_way and self._on_the_way[0][0] <= state.time_ns:
            arrived = self._on_the_way.popleft()[1]
        return arrived

    def _motion_at(self, state: State) -> Kinematics:
        """Returns the sensor's motion. Its acceleration is the mean since the sample before."""
        rotation, velocity = quaternion_product(state.rotation, self._mount.rotation), self._velocity_at(state)
        elapsed_s = (state.time_ns - self._sampled_ns) / NS_PER_S
        acceleration = scaled(subtract(velocity, self._velocity), 1 / elapsed_s) if elapsed_s else ZERO
        self._sampled_ns, self._velocity = state.time_ns, velocity

        force = unrotate(rotation, subtract(acceleration, self._gravity))
        rates = unrotate(self._mount.rotation, state.rates)
        columns = [(*rotate(rotation, axis), 0.0) for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))]
        columns.append((*add(state.position, rotate(state.rotation, self._mount.position)), 1.0))
        return Kinematics(np.array(columns).T[None], np.array([velocity]), np.array([force]), np.array([rates]))

    def _velocity_at(self, state: State) -> Vector:
        return add(state.velocity, rotate(state.rotation, cross(state.rates, self._lever)))


class Instruments:
    """The IMU, magnetometer, barometer and GPS that an autopilot reads. `sensors` has them by their schemas' names."""

    def __init__(self, vehicle: Vehicle, sensors: Mapping[str, Sensor], scene: Scene, motion: Motion) -> None:
        self._instruments = {name: _Instrument(sensor, vehicle, scene, motion) for name, sensor in sensors.items()}
        self._to_ned = tuple(quaternion_from_matrix(_NED_FROM_NWU @ world_from_nwu(scene).T).tolist())

    def restart(self, state: State) -> None:
        for instrument in self._instruments.values():
            instrument.restart(state)

    def read(self, state: State) -> Readings:
        """Returns one tick's readings. It has to be called once for every tick."""
        samples = {name: instrument.read(state) for name, instrument in self._instruments.items()}
        imu, field, air, fix = (samples.get(name) for name in (IMU, MAGNETOMETER, BAROMETER, GPS))
        *axis, real = quaternion_product(self._to_ned, state.rotation)
        sign = -1.0 if real < 0 else 1.0
        return Readings(
            state.time_ns,
            (_vector(imu["linear_acceleration"]), _vector(imu["angular_velocity"])) if imu else None,
            _vector(field["magnetic_field"] / TESLA_PER_GAUSS) if field else None,
            (float(air["pressure"]) / PASCAL_PER_HECTOPASCAL, float(air["temperature"])) if air else None,
            self._fix(fix) if fix else None,
            rotate(self._to_ned, state.position),
            rotate(self._to_ned, state.velocity),
            (sign * real, *scaled(axis, sign)),
            state.rates,
        )

    def _fix(self, sample: Frame) -> Fix:
        config = self._instruments[GPS].model.config
        east, north, up = _vector(sample["velocity"])
        altitude = float(sample["altitude"]) - config.geoid_height
        return Fix(config.fixType, float(sample["latitude"]), float(sample["longitude"]), altitude, (north, east, -up))


def _vector(array: NDArray[np.float64]) -> Vector:
    x, y, z = array.tolist()
    return x, y, z
