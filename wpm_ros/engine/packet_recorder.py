"""Records the packets of an engine's lidars, offline."""

import bisect
import logging
from collections import Counter
from collections.abc import Collection
from typing import BinaryIO

from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.packets.pcap import PcapWriter
from wpm_ros.engine.packets.stream import Datagram, PacketStream
from wpm_ros.engine.script import scripted
from wpm_ros.engine.sensor import Job
from wpm_ros.sensors.lidar.model import Lidar
from wpm_ros.sensors.lidar.profile.products import PRODUCTS

_log = logging.getLogger("wpm_ros")

_STEP_NS = NS_PER_S // 10


class PacketRecorder:
    """A packet recorder traces the lidars that have packets, and leaves the other sensors out."""

    def __init__(self, engine: Engine, required: Collection[str], origin_ns: int, *, strict: bool) -> None:
        """Raises SceneError if no sensor has packets, or one of the `required` paths has none."""
        self._engine, self._origin_ns, self._strict = engine, origin_ns, strict
        self.failures = 0
        """How many captures could not be traced."""
        self.counts: Counter[str] = Counter()
        """How many packets of each lidar have been written."""
        self.streams: dict[str, PacketStream] = {}
        for path, sensor in engine.sensors.items():
            if isinstance(sensor.model, Lidar) and sensor.model.wpm_config.product in PRODUCTS:
                try:
                    self.streams[path] = PacketStream(sensor.model)
                except ConfigError as error:
                    raise SceneError(f"{engine.scene.source}: {path}: {error}") from None
        others = [path for path in engine.sensors if path not in self.streams]
        if lacking := [path for path in others if path in required or not self.streams]:
            presets = ", ".join(product.preset for product in PRODUCTS.values())
            raise SceneError(f"{engine.scene.source}: {', '.join(lacking)}: has no packets; these do: {presets}")
        if others:
            _log.warning("a pcap leaves out the sensors that have no packets: %s", ", ".join(others))
        self._require_own_ports()
        engine.select(self.streams)

    def record(self, file: BinaryIO, duration_ns: int, stop: Collection[object]) -> int:
        """Writes the packets in time order, until the end or until `stop` has an item. Returns how far it got."""
        writer = PcapWriter(file)
        waiting: list[tuple[Datagram, str]] = []
        for until_ns in scripted(self._engine, [*range(_STEP_NS, duration_ns, _STEP_NS), duration_ns]):
            for job in self._engine.advance(until_ns):
                waiting += [(datagram, job.sensor.path) for datagram in self._datagrams(job)]
            waiting.sort(key=_time_ns)
            # A slower lidar's scan may still bring packets from up to one period ago.
            settled_ns = self._origin_ns + until_ns - self._engine.longest_period_ns()
            is_last = until_ns == duration_ns or bool(stop)
            count = len(waiting) if is_last else bisect.bisect(waiting, settled_ns, key=_time_ns)
            for datagram, path in waiting[:count]:
                writer.write(datagram, self.streams[path].destination)
                self.counts[path] += 1
            del waiting[:count]
            if is_last:
                break
        return until_ns

    def _datagrams(self, job: Job) -> list[Datagram]:
        stream = self.streams[job.sensor.path]
        try:
            job.run(lambda capture: stream.model.frame(capture, stream.model.trace_returns(capture), {}))
            datagrams = job.packets(lambda offset_ns: stream.datagrams(job.capture, self._origin_ns, offset_ns))
        except Exception as error:
            job.report_failure(error, strict=self._strict)
            self.failures += 1
            return []
        latency_ns = job.arrival_ns - job.capture.end_ns
        return [datagram._replace(time_ns=datagram.time_ns + latency_ns) for datagram in datagrams]

    def _require_own_ports(self) -> None:
        owners: dict[int, str] = {}
        for path, stream in self.streams.items():
            _, port, imu_port = stream.destination
            for used in (port, imu_port) if stream.ouster else (port,):
                if owners.setdefault(used, path) != path:
                    raise SceneError(
                        f"{self._engine.scene.source}: {owners[used]} and {path} both send to port {used}; "
                        "give each a udp_port of its own, or record one at a time with --sensors"
                    )


def _time_ns(item: tuple[Datagram, str]) -> int:
    return item[0].time_ns
