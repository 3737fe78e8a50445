"""Position on WGS84 and velocity. The world is the plane that touches the ellipsoid under its origin."""

from typing import Any

import numpy as np
import pymap3d
from numpy.typing import NDArray
from pymap3d import rcurve

from wpm_ros.core.drift import drift
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.base.housing import View
from wpm_ros.sensors.base.model import Capture, Definition
from wpm_ros.sensors.navigation.config import GpsConfig
from wpm_ros.sensors.navigation.kinematics import Differentiator, Kinematics
from wpm_ros.sensors.navigation.sampled import SampledSensor
from wpm_ros.sensors.navigation.sky import SKY_DIRECTIONS, SkyProbe
from wpm_ros.sensors.vehicle.site import enu_from_world, read_site, required_origin
from wpm_ros.tracing.world.world import World


class Gps(SampledSensor[GpsConfig]):
    """A satellite receiver that gives position and velocity.

    Its channels are `latitude` and `longitude` in degrees, `altitude` over the ellipsoid, and `velocity` in east-
    north-up axes. All of them are NaN while it sees too little of the sky.
    """

    noise_count = 6
    differentiator: Differentiator

    def __init__(self, config: GpsConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        latitude, longitude, altitude = required_origin(config, read_site(world.scene))
        self._origin = latitude, longitude, altitude + config.geoid_height
        self._enu_from_world = enu_from_world(world.scene)
        self.differentiator = Differentiator(world.motion, self.nodes[0], self.axes, config.smoothing, config.rate_hz)
        self._sky = SkyProbe(world, self.make_tracer((), View(SKY_DIRECTIONS))) if config.min_open_sky else None
        self.uses_device = self._sky is not None

    def trace(self, capture: Capture) -> Frame:
        frame = super().trace(capture)
        if self._sky and self._sky.open_share(capture.end_ns) < self.config.min_open_sky:
            for name in frame.channels:
                frame[name].fill(np.nan)
        return frame

    def _frame(self, capture: Capture, truth: Floats) -> Frame:
        frame, config = super()._frame(capture, truth), self.config
        if any(config.position_drift):
            error_m = drift(capture.sensor_key, capture.end_ns, config.correlation_time)[:3] * config.position_drift
            fix = [frame[name] for name in ("latitude", "longitude", "altitude")]
            for channel, value in zip(fix, pymap3d.enu2geodetic(*error_m, *map(float, fix)), strict=True):
                channel.fill(value)
        return frame

    def truths_of(self, state: Kinematics) -> Floats:
        """Returns the fix, the velocity, and the noise of latitude and longitude in degrees."""
        east, north, up = self._enu_from_world @ state.poses[:, :3, 3].T
        fixes = np.column_stack(pymap3d.enu2geodetic(east, north, up, *self._origin))
        latitudes = np.ascontiguousarray(fixes[:, 0])
        radii = np.column_stack([rcurve.meridian(latitudes), np.maximum(rcurve.parallel(latitudes), 1)])
        sigmas = np.degrees(self.config.position_noise[1::-1] / radii)
        return np.hstack([fixes, state.velocities @ self._enu_from_world.T, sigmas])

    def channels(self, truth: Floats, deviates: list[float]) -> dict[str, NDArray[Any]]:
        latitude, longitude, altitude, *_, latitude_sigma, longitude_sigma = truth.tolist()
        longitude += longitude_sigma * deviates[1]
        return {
            "latitude": np.array(min(max(latitude + latitude_sigma * deviates[0], -90.0), 90.0)),
            "longitude": np.array(longitude - 360 * round(longitude / 360)),
            "altitude": np.array(altitude + self.config.position_noise[2] * deviates[2]),
            "velocity": truth[3:6] + np.multiply(self.config.velocity_noise, deviates[3:]),
        }
