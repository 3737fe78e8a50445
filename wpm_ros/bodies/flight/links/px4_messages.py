"""A tick's readings as the messages that PX4 expects."""

import math
from collections.abc import Iterable
from itertools import count

from wpm_ros.bodies.flight.links import mavlink
from wpm_ros.bodies.flight.links.link import Fix, Readings
from wpm_ros.bodies.flight.vectors import ZERO
from wpm_ros.core.constants import STANDARD_GRAVITY_MPS2

_IMU_BITS, _MAGNETOMETER_BITS, _BAROMETER_BITS, _RESET_BIT = 0x003F, 0x01C0, 0x1E00, 1 << 31
_STANDARD_PRESSURE_HPA = 1013.25
_DILUTION = 100
_UNKNOWN_COURSE = 65535
_SATELLITES = 10
_LARGEST_FLOAT = 1e30


class Px4Messages:
    """An encoder that holds each sensor's latest sample, as HIL_SENSOR repeats it between new ones."""

    def __init__(self) -> None:
        self.was_reset = False
        """Whether the next message says that the vehicle has been put back at its start."""
        self._sequence = count()
        self._imu = ZERO, ZERO
        self._field = ZERO
        self._air = _STANDARD_PRESSURE_HPA, 25.0

    def encode(self, stamp_us: int, readings: Readings) -> bytes:
        """Returns the messages of one tick. HIL_SENSOR comes last, since it is the one that moves PX4's clock."""
        self._imu = readings.imu or self._imu
        self._field = readings.field_gauss or self._field
        self._air = pressure, temperature = readings.air or self._air
        updated = _IMU_BITS * bool(readings.imu) | _MAGNETOMETER_BITS * bool(readings.field_gauss)
        updated |= _BAROMETER_BITS * bool(readings.air) | _RESET_BIT * self.was_reset
        self.was_reset = False
        values = *self._imu[0], *self._imu[1], *self._field, pressure, 0.0, _pressure_altitude(pressure), temperature
        located = self._located(stamp_us, readings, readings.fix) if readings.fix else b""
        return located + self._frame(mavlink.HIL_SENSOR, stamp_us, *_floats(values), updated, 0)

    def _located(self, stamp_us: int, readings: Readings, fix: Fix) -> bytes:
        """Returns HIL_GPS and HIL_STATE_QUATERNION."""
        place = _integers((fix.latitude * 1e7, fix.longitude * 1e7, fix.altitude * 1e3), 32)
        velocity = _integers((100 * value for value in fix.velocity), 16)
        ground_speed = int(min(100 * math.hypot(*fix.velocity[:2]), 65534))
        quality = _UNKNOWN_COURSE, fix.fix_type, _SATELLITES
        gps = self._frame(
            mavlink.HIL_GPS, stamp_us, *place, _DILUTION, _DILUTION, ground_speed, *velocity, *quality, 0, 0
        )
        milli_g = _integers((1000 * value / STANDARD_GRAVITY_MPS2 for value in self._imu[0]), 16)
        turn = *readings.attitude, *readings.rates
        return gps + self._frame(mavlink.HIL_STATE_QUATERNION, stamp_us, *turn, *place, *velocity, 0, 0, *milli_g)

    def _frame(self, message: mavlink.Message, *fields: float) -> bytes:
        return mavlink.encode(message, next(self._sequence), *fields)


def _pressure_altitude(pressure_hpa: float) -> float:
    """Returns the height in metres at which the standard atmosphere's lowest layer has this pressure."""
    return (1 - math.pow(max(pressure_hpa, 0.0) / _STANDARD_PRESSURE_HPA, 1 / 5.25588)) / 2.25577e-5


def _floats(values: Iterable[float]) -> list[float]:
    return [min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT) for value in values]


def _integers(values: Iterable[float], bits: int) -> list[int]:
    """Truncates values, and saturates those that a signed field cannot hold, such as an impact's acceleration."""
    most = 2 ** (bits - 1) - 1
    return [int(min(max(value, -most), most)) if math.isfinite(value) else 0 for value in values]
