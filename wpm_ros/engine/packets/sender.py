"""Sends a lidar's packets over UDP, at the pace at which the real one would."""

import queue
import socket
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.packets.stream import Datagram, Destination

_WAITING_SCANS = 2


class _Scan(NamedTuple):
    datagrams: Sequence[Datagram]
    start_ns: int
    period_ns: int
    ready_ns: int
    """When it was handed over, on the wall clock."""


class Sender:
    """A sender spreads each scan's packets over one period of the wall clock, on a thread of its own."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        """It may be replaced at any time."""
        self._error: OSError | None = None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._scans: queue.Queue[_Scan | None] = queue.Queue(_WAITING_SCANS)
        self._thread = threading.Thread(target=self._work, name="wpm-packets", daemon=True)
        self._thread.start()

    def bind(self, host: str) -> None:
        """Makes the packets come from this address of the machine. Raises OSError."""
        self._socket.bind((host, 0))

    def add(self, datagrams: Sequence[Datagram], start_ns: int, end_ns: int) -> None:
        """Queues the packets of a scan, and waits while the queue is full. Raises OSError if earlier ones failed."""
        self._scans.put(_Scan(datagrams, start_ns, end_ns - start_ns, time.monotonic_ns()))
        self._raise_error()

    def close(self) -> None:
        """Sends what is queued, and stops. Raises OSError if some packets failed."""
        self._scans.put(None)
        self._thread.join()
        self._socket.close()
        self._raise_error()

    def _raise_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise OSError(f"packets cannot be sent to {self.destination.host}: {error.strerror}")

    def _work(self) -> None:
        free_ns = 0
        while scan := self._scans.get():
            # A late thread makes up for lost time, but not in a burst that would overflow the receiver's buffer.
            begin_ns = max(free_ns, scan.ready_ns, time.monotonic_ns() - scan.period_ns // 4)
            free_ns = begin_ns + scan.period_ns
            for datagram in scan.datagrams:
                wait_ns = begin_ns + datagram.time_ns - scan.start_ns - time.monotonic_ns()
                if wait_ns > 0:
                    time.sleep(wait_ns / NS_PER_S)
                self._send(datagram)

    def _send(self, datagram: Datagram) -> None:
        destination = self.destination
        try:
            self._socket.sendto(datagram.payload, (destination.host, destination.port_of(datagram)))
        except OSError as error:
            self._error = error
