"""A stand-in for PX4, to be run as a process: it takes off, flies a square and lands the QUAD of `multirotors`.

It speaks through pymavlink, and imports nothing of wpm_ros. It estimates its state from HIL_SENSOR and HIL_GPS alone,
and never reads the true state in HIL_STATE_QUATERNION. All vectors are north-east-down, or forward-right-down.
"""

import math
import socket
import sys

import numpy as np
from pymavlink.dialects.v20 import common

from multirotors import FIELD_NED_GAUSS, GRAVITY, QUAD

SIDE, HEIGHT = 3.0, 2.0
CORNERS = [(0, 0, -HEIGHT), (SIDE, 0, -HEIGHT), (SIDE, SIDE, -HEIGHT), (0, SIDE, -HEIGHT), (0, 0, -HEIGHT)]
BOOT_US, ARMING_US = 100_000, 500_000
_METERS_PER_DEGREE = 111_180
_DOWN = np.array([0.0, 0.0, 1.0])


def skew(vector):
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


class Estimator:
    """It aligns at rest, integrates the IMU, and corrects with the GPS across and the barometer in height."""

    def __init__(self):
        self.time_us = 0
        self.attitude = np.eye(3)
        self.position, self.velocity, self.rates = np.zeros((3, 3))
        self._home = None
        self._ground_altitudes = []
        self._rest = np.zeros((2, 3))

    def take_sensors(self, message):
        step_s, self.time_us = (message.time_usec - self.time_us) * 1e-6, message.time_usec
        force = np.array([message.xacc, message.yacc, message.zacc])
        self.rates = np.array([message.xgyro, message.ygyro, message.zgyro])
        if self.time_us <= ARMING_US:
            self._ground_altitudes.append(message.pressure_alt)
            if self.time_us > ARMING_US / 2:
                self._rest += -force, (message.xmag, message.ymag, message.zmag)
                self.attitude = _triad(_DOWN, FIELD_NED_GAUSS).T @ _triad(*self._rest)
            return
        turn = skew(self.rates * step_s)
        self.attitude = self.attitude @ (np.eye(3) + turn + turn @ turn / 2)
        self.velocity += (self.attitude @ force + GRAVITY * _DOWN) * step_s
        self.position += self.velocity * step_s
        if message.fields_updated & 0x800:
            self.position[2] += 0.05 * (np.mean(self._ground_altitudes) - message.pressure_alt - self.position[2])

    def take_fix(self, message):
        place = np.array([message.lat, message.lon]) * 1e-7
        self._home = place if self._home is None else self._home
        self.position[:2] = (place - self._home) * _METERS_PER_DEGREE * (1, math.cos(math.radians(place[0])))
        self.velocity += 0.5 * (np.array([message.vn, message.ve, message.vd]) / 100 - self.velocity)


def _triad(down, field):
    down = down / np.linalg.norm(down)
    east = skew(down) @ field
    east /= np.linalg.norm(east)
    return np.array([skew(east) @ down, east, down])


class Mission:
    def __init__(self):
        self.corners = [*CORNERS, (0, 0, 0.6)]
        self.has_landed = False
        rows = [(1, -y, x, QUAD.cd * (1 if index % 2 else -1)) for index, (x, y) in enumerate(QUAD.hubs)]
        self._mixer = np.linalg.inv(np.transpose(rows))

    def controls(self, estimate):
        if self.has_landed or estimate.time_us <= ARMING_US:
            return [0.0] * 4
        offset = self.corners[0] - estimate.position
        if len(self.corners) == 1:
            self.has_landed = estimate.position[2] > -0.2 and abs(estimate.velocity[2]) < 0.1
        elif np.linalg.norm(offset) < 0.25:
            self.corners.pop(0)
        wanted = (1.6 * offset).clip((-2.5, -2.5, -2), (2.5, 2.5, 1))
        down = GRAVITY * _DOWN - (4 * (wanted - estimate.velocity)).clip(-5, 5)
        own_down = estimate.attitude.T @ down
        rates = 9 * skew(_DOWN) @ own_down / np.linalg.norm(own_down)
        rates[2] = -2 * math.atan2(estimate.attitude[1, 0], estimate.attitude[0, 0])
        torque = np.multiply((0.2, 0.2, 0.06), rates - estimate.rates)
        thrusts = self._mixer @ (QUAD.kg * own_down[2], *torque)
        return (np.sqrt(thrusts.clip(0) / QUAD.k) / QUAD.speed_limit).tolist()


def main(address, port):
    estimator, mission = Estimator(), Mission()
    with socket.create_connection((address, int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link = common.MAVLink(connection.makefile("wb", buffering=0), srcSystem=1, srcComponent=1)
        link.heartbeat_send(2, 12, 0, 0, 0)
        while received := connection.recv(4096):
            for message in link.parse_buffer(received) or ():
                if message.get_type() == "HIL_GPS":
                    estimator.take_fix(message)
                elif message.get_type() == "HIL_SENSOR":
                    estimator.take_sensors(message)
                    if message.time_usec > BOOT_US:
                        controls = mission.controls(estimator) + [math.nan] * 12
                        link.hil_actuator_controls_send(message.time_usec, controls, 128, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
