"""A running lidar's connection to the network."""

import atexit
import ipaddress
import logging
from typing import Any

from wpm_ros.core.errors import SceneError
from wpm_ros.engine.packets.http_server import HttpServer
from wpm_ros.engine.packets.ouster_api import OusterApi
from wpm_ros.engine.packets.sender import Sender
from wpm_ros.engine.packets.stream import Datagram, Destination, PacketStream
from wpm_ros.sensors.base.model import Capture
from wpm_ros.sensors.lidar.model import Lidar

_log = logging.getLogger("wpm_ros")


class Link:
    """A link sends one lidar's packets and, for an Ouster, serves its HTTP interface. It outlives edits."""

    def __init__(self, model: Lidar) -> None:
        """Opens the sockets. Raises SceneError if the HTTP port cannot be had."""
        config, self._path = model.wpm_config, model.definition.path
        self._stream = PacketStream(model)
        self._sender = Sender(self._stream.destination)
        self._server = None
        if config.http_port:
            hosts = {config.udp_host, *config.http_destinations}
            api = OusterApi(self._metadata, self._sender, hosts)
            try:
                # Ouster's SDK takes packets only from the address that it called. Loopback reaches no other machine.
                if not _is_loopback(config.http_host) or all(map(_is_loopback, hosts)):
                    self._sender.bind(config.http_host)
                self._server = HttpServer(config.http_host, config.http_port, api, self._path)
            except OSError as error:
                self._sender.close()
                address = f"{config.http_host}:{config.http_port}"
                raise SceneError(f"{self._path}: http_port: cannot listen on {address}: {error.strerror}") from None
        # A script that never closes its simulation still sends its last scans.
        atexit.register(self.close)
        _log.info("%s sends %s packets to %s:%d", self._path, config.product, config.udp_host, config.udp_port)

    def datagrams(self, model: Lidar, capture: Capture, origin_ns: int, offset_ns: int) -> list[Datagram]:
        """Returns the last returns of `model` as the packets of a capture."""
        if model is not self._stream.model:
            self._stream = PacketStream(model)
        return self._stream.datagrams(capture, origin_ns, offset_ns)

    def send(self, datagrams: list[Datagram], capture: Capture, origin_ns: int) -> None:
        """Queues the packets of a capture."""
        self._sender.add(datagrams, origin_ns + capture.start_ns, origin_ns + capture.end_ns)

    def close(self) -> None:
        """Sends what is queued, and closes the sockets."""
        atexit.unregister(self.close)
        if self._server:
            self._server.close()
        try:
            self._sender.close()
        except OSError as error:
            _log.error("%s: %s", self._path, error)

    def _metadata(self, destination: Destination) -> dict[str, Any]:
        return self._stream.metadata(destination)


def _is_loopback(host: str) -> bool:
    return ipaddress.IPv4Address(host).is_loopback
