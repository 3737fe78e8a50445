"""Messages of the IMU, magnetometer, barometer and GPS, in the units and axes of REP-103 and REP-145."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from numpy.typing import ArrayLike
from sensor_msgs import msg

from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats, rigid_transform
from wpm_ros.sensors.base.ros.messages import set_xyz, set_xyzw, vector3
from wpm_ros.sensors.base.ros.output import Messages, Output, StaticFrame, Topic
from wpm_ros.sensors.navigation.barometer import Barometer
from wpm_ros.sensors.navigation.gps import Gps
from wpm_ros.sensors.navigation.imu import Imu
from wpm_ros.sensors.navigation.magnetometer import Magnetometer
from wpm_ros.sensors.vehicle.site import enu_from_world

_Status = msg.NavSatStatus
_STATUS_BY_FIX_TYPE = (
    *[_Status.STATUS_NO_FIX] * 2,
    *[_Status.STATUS_FIX] * 2,  # 2D and 3D
    _Status.STATUS_SBAS_FIX,  # DGPS
    *[_Status.STATUS_GBAS_FIX] * 2,  # RTK float and fixed
    _Status.STATUS_FIX,  # A base station at rest
    _Status.STATUS_SBAS_FIX,  # PPP
)


def _covariance(sigmas: ArrayLike, least_sigma: float) -> Floats:
    """Returns a diagonal covariance, in which an exact reading states `least_sigma`.

    Zero would mean "unknown", and is singular to a filter.
    """
    sigmas = np.broadcast_to(np.asarray(sigmas, np.float64), 3)
    return np.diag(np.where(sigmas > 0, sigmas, least_sigma) ** 2).ravel()


class ImuOutput(Output[Imu]):
    """The topic of an IMU."""

    def topics(self) -> Mapping[str, Topic]:
        return {"imu": Topic(msg.Imu)}

    def messages(self, frame: Frame) -> Messages:
        message = msg.Imu(header=self.header(frame.start_ns), **self._covariances)
        set_xyzw(message.orientation, frame["orientation"])
        set_xyz(message.angular_velocity, frame["angular_velocity"])
        set_xyz(message.linear_acceleration, frame["linear_acceleration"])
        return [("imu", message)]

    @cached_property
    def _covariances(self) -> dict[str, Floats]:
        return {
            "orientation_covariance": _covariance(0, 1e-3),
            "angular_velocity_covariance": _covariance(self.model.config.gyroNoise, 1e-4),
            "linear_acceleration_covariance": _covariance(self.model.config.accNoise, 1e-3),
        }


class MagnetometerOutput(Output[Magnetometer]):
    """The topic of a magnetometer."""

    def topics(self) -> Mapping[str, Topic]:
        return {"mag": Topic(msg.MagneticField)}

    def messages(self, frame: Frame) -> Messages:
        message = msg.MagneticField(
            header=self.header(frame.start_ns),
            magnetic_field=vector3(frame["magnetic_field"]),
            magnetic_field_covariance=self._covariance,
        )
        return [("mag", message)]

    @cached_property
    def _covariance(self) -> Floats:
        return _covariance(self.model.sigmas, 1e-9)


class BarometerOutput(Output[Barometer]):
    """The topics of a barometer."""

    def topics(self) -> Mapping[str, Topic]:
        return {"pressure": Topic(msg.FluidPressure), "temperature": Topic(msg.Temperature)}

    def messages(self, frame: Frame) -> Messages:
        header, variance = self.header(frame.start_ns), (self.model.sigma or 0.01) ** 2
        yield "pressure", msg.FluidPressure(header=header, fluid_pressure=float(frame["pressure"]), variance=variance)
        yield "temperature", msg.Temperature(header=header, temperature=float(frame["temperature"]), variance=1e-4)


class GpsOutput(Output[Gps]):
    """The topics of a GPS receiver, and the east-north-up frame of its velocity."""

    def topics(self) -> Mapping[str, Topic]:
        return {"fix": Topic(msg.NavSatFix), "velocity": Topic(TwistStamped)}

    def static_frames(self) -> Iterable[StaticFrame]:
        world_from_enu = enu_from_world(self.model.world.scene).T
        return [StaticFrame(self.names.world, self._enu_frame, rigid_transform((0, 0, 0), world_from_enu))]

    def messages(self, frame: Frame) -> Messages:
        if np.isnan(frame["latitude"]):
            status = _Status(status=_Status.STATUS_NO_FIX, service=_Status.SERVICE_GPS)
            place = dict.fromkeys(("latitude", "longitude", "altitude"), np.nan)
            yield "fix", msg.NavSatFix(header=self.header(frame.start_ns), status=status, **place)
            return
        status = _Status(status=_STATUS_BY_FIX_TYPE[self.model.config.fixType], service=_Status.SERVICE_GPS)
        fix = msg.NavSatFix(
            header=self.header(frame.start_ns),
            status=status,
            position_covariance=self._covariance,
            position_covariance_type=msg.NavSatFix.COVARIANCE_TYPE_DIAGONAL_KNOWN,
            **{name: float(frame[name]) for name in ("latitude", "longitude", "altitude")},
        )
        yield "fix", fix
        twist = Twist(linear=vector3(frame["velocity"]))
        yield "velocity", TwistStamped(header=self.header(frame.start_ns, self._enu_frame), twist=twist)

    @property
    def _enu_frame(self) -> str:
        return f"{self.names.frames[0]}_enu"

    @cached_property
    def _covariance(self) -> Floats:
        return _covariance(np.hypot(self.model.config.position_noise, self.model.config.position_drift), 1e-3)
