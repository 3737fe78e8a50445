"""The device's one stream of work, and the graphs that are captured from it."""

import threading
from collections import deque
from dataclasses import dataclass, field

from stand_in_gpu import faults


@dataclass
class Graph:
    """Work that one thread captured, to be replayed."""

    thread: int = field(default_factory=threading.get_ident)
    work: list = field(default_factory=list)


class Stream:
    """A queue of functions that is as lazy as CUDA allows: none runs until the host waits for them."""

    def __init__(self, memory):
        self.capturing = None
        """The graph that takes new work in place of the queue, if there is one."""
        self.lock = threading.RLock()
        self._memory = memory
        self._queue = deque()
        self._running = False

    def submit(self, work):
        """Adds a copy, a fill or a launch."""
        with self.lock:
            if not self.capturing:
                self._queue.append(work)
                return
            if self.capturing.thread != threading.get_ident():
                faults.report("another thread's work was captured into a graph")
            self.capturing.work.append(work)

    def defer(self, work):
        """Adds housekeeping, which no graph captures. It takes no lock, since the garbage collector calls it."""
        self._queue.append(work)

    def synchronize(self):
        """Runs all the work in the queue."""
        with self.lock:
            if self._running or not self._queue:
                return
            self._running = True
            try:
                with self._memory.opened():
                    while self._queue:
                        self._queue.popleft()()
            finally:
                self._running = False
