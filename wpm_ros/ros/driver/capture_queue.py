"""A thread that works through the captures that are due."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from wpm_ros.engine.sensor import Job
from wpm_ros.ros.driver.sensor_node import SensorNode


class _Waiting(NamedTuple):
    job: Job
    since_s: float
    lossless: bool


class CaptureQueue:
    """The captures that wait for one thread, which traces and publishes them.

    Each sensor's captures stay in order. Sensors get equal shares of the time, so a heavy one starves no other.
    """

    def __init__(self, name: str) -> None:
        self._changed = threading.Condition()
        self._queues: dict[SensorNode, deque[_Waiting]] = {}
        self._used_s: defaultdict[SensorNode, float] = defaultdict(float)
        self._turn_s = 0.0
        """The time that the sensor now served had used. One that was idle rejoins here, with no saved-up credit."""
        self._current: Job | None = None
        self._cancelled: Job | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def add(self, node: SensorNode, jobs: Sequence[Job], max_lag_s: float | None) -> None:
        """Queues `jobs`, and drops the sensor's captures that have waited too long. None drops nothing."""
        now_s = time.monotonic()
        with self._changed:
            queue = self._queues.setdefault(node, deque())
            while max_lag_s is not None and queue and now_s - queue[0].since_s > max_lag_s:
                queue.popleft()
                node.tally.dropped += 1
            queue.extend(_Waiting(job, now_s, max_lag_s is None) for job in jobs)
            self._used_s[node] = max(self._used_s[node], self._turn_s)
            self._changed.notify_all()

    def cancel(self) -> None:
        """Drops all that is queued, and keeps the capture that is being traced from being published."""
        with self._changed:
            self._queues.clear()
            self._cancelled = self._current
            self._changed.notify_all()

    def wait_until_idle(self, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queues and self._current is None, timeout_s)

    def oldest_ns(self) -> int | None:
        """The start of the earliest capture that is not finished."""
        with self._changed:
            jobs = [self._current, *(queue[0].job for queue in self._queues.values())]
            return min((job.capture.period_start_ns for job in jobs if job), default=None)

    def close(self) -> None:
        self._stopping = True
        self.cancel()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queues or self._stopping)
                if self._stopping:
                    return
                node = min(self._queues, key=self._used_s.__getitem__)
                self._turn_s = self._used_s[node]
                self._current, _, lossless = self._queues[node].popleft()
                if not self._queues[node]:
                    del self._queues[node]
            started_s = time.monotonic()
            node.capture(self._current, lambda: self._cancelled is self._current, lossless=lossless)
            with self._changed:
                self._used_s[node] += time.monotonic() - started_s
                self._current = self._cancelled = None
                if not self._queues:
                    self._changed.notify_all()
