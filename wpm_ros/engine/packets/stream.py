"""All the packets of one lidar, capture by capture."""

import logging
from typing import Any, NamedTuple

import numpy as np

from wpm_ros.core.timing import Timing, exact
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.lidar.model import Lidar
from wpm_ros.sensors.lidar.output.packets.formats import packet_format
from wpm_ros.sensors.lidar.output.packets.ouster import IMU_RATE_HZ, OusterFormat, imu_packets
from wpm_ros.sensors.lidar.output.packets.ouster_metadata import ouster_metadata
from wpm_ros.sensors.lidar.output.packets.sequences import Packets, SequenceReader
from wpm_ros.sensors.lidar.profile.products import PRODUCTS
from wpm_ros.sensors.navigation.config import ImuConfig
from wpm_ros.sensors.navigation.kinematics import Differentiator
from wpm_ros.tracing.device import allocating

_log = logging.getLogger("wpm_ros")

_IMU_TIMING = Timing(exact(IMU_RATE_HZ))


class Datagram(NamedTuple):
    """A datagram is one packet, with the time at which the lidar sends it."""

    time_ns: int
    is_imu: bool
    payload: bytes


class Destination(NamedTuple):
    """A destination is where a lidar's packets go."""

    host: str
    port: int
    imu_port: int

    def port_of(self, datagram: Datagram) -> int:
        return self.imu_port if datagram.is_imu else self.port


class PacketStream:
    """A packet stream encodes the captures of one lidar model. The constructor raises ConfigError if it cannot."""

    def __init__(self, model: Lidar) -> None:
        self.model = model
        config = model.wpm_config
        self._format = packet_format(config, len(model.table.rings), len(model.nodes))
        with allocating(model.world.device):
            self._reader = SequenceReader(model.detected, self._format.sweep, config.maxReturns)
        port = config.udp_port or PRODUCTS[config.product].port
        self.destination = Destination(config.udp_host, port, config.udp_imu_port or port + 1)
        """The one in the settings, with the factory's port where they have none."""
        self.ouster = self._format if isinstance(self._format, OusterFormat) else None
        if self.ouster and (differences := self.ouster.differences()):
            message = "%s: its packets have %s, so decode them with our metadata and not with %s"
            _log.warning(message, model.definition.path, "; ".join(differences), config.calibration)

    def metadata(self, destination: Destination) -> dict[str, Any]:
        """Returns an Ouster's metadata. Other lidars have none."""
        return ouster_metadata(self.ouster, *destination) if self.ouster else {}

    def datagrams(self, capture: Capture, origin_ns: int, offset_ns: int) -> list[Datagram]:
        """Returns the model's last returns as the packets of `capture`.

        `origin_ns` is the stamp of time zero. `offset_ns` is added to the stamps, and not to the times of sending.
        """
        origin_ns += offset_ns
        with allocating(self.model.world.device):
            sequences = self._reader.read(origin_ns + capture.start_ns)
        datagrams = _datagrams(self._format.packets(sequences, capture.index), is_imu=False)
        if self.ouster:
            datagrams += self._imu_datagrams(self.ouster, capture, origin_ns)
        datagrams = [datagram._replace(time_ns=datagram.time_ns - offset_ns) for datagram in datagrams]
        return sorted(datagrams, key=lambda datagram: datagram.time_ns)

    def _imu_datagrams(self, ouster: OusterFormat, capture: Capture, origin_ns: int) -> list[Datagram]:
        motion, node = self.model.world.motion, self.model.nodes[0]
        differentiator = Differentiator(motion, node, self.model.axes, ImuConfig().smoothing, _IMU_TIMING.rate)
        # Rates that come from outside poses are known only once some later poses are.
        delay_ns = differentiator.reach_ns if motion.is_driven(node) and not motion.knows_velocity(node) else 0
        first, last = (_IMU_TIMING.index_at(time_ns - delay_ns) for time_ns in (capture.start_ns, capture.end_ns))
        times_ns = np.array([_IMU_TIMING.start_ns(index + 1) for index in range(max(first, 0), last)])
        if not len(times_ns):
            return []
        state = differentiator.at(times_ns)
        spin = state.angular_velocities
        spin_change = np.gradient(spin, 1 / IMU_RATE_HZ, axis=0) if len(spin) > 1 else np.zeros_like(spin)
        to_sensor = np.reshape(ouster.unit.imu_to_sensor_transform[:16], (4, 4))
        rotation, lever_m = to_sensor[:3, :3], to_sensor[:3, 3] / 1000
        forces = state.specific_forces + np.cross(spin_change, lever_m) + np.cross(spin, np.cross(spin, lever_m))
        packets = imu_packets(origin_ns + times_ns, forces @ rotation, spin @ rotation)
        return _datagrams(packets._replace(times_ns=packets.times_ns + delay_ns), is_imu=True)


def _datagrams(packets: Packets, *, is_imu: bool) -> list[Datagram]:
    return [
        Datagram(time_ns, is_imu, payload.tobytes())
        for time_ns, payload in zip(packets.times_ns.tolist(), packets.payloads, strict=True)
    ]
