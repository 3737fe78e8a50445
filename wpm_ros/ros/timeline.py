"""What happens when the clock moves: bodies move, and captures become due."""

import time
from collections.abc import Callable, Sequence

from wpm_ros.engine import Engine
from wpm_ros.ros.endpoints import Outlet
from wpm_ros.ros.lane import Lane
from wpm_ros.ros.markers import Scenery
from wpm_ros.ros.moving_bodies import MovingBodies
from wpm_ros.ros.sensor_node import SensorNode
from wpm_ros.ros.settings import DriverSettings
from wpm_ros.sensors.timing import NS_PER_S

_HISTORY_NS = 2 * NS_PER_S
"""How long poses are kept beyond the oldest capture in progress."""
_STALLED_HISTORY_NS = 60 * NS_PER_S
_MAX_JOBS = 10_000
"""Of one sensor at one tick of a clock that does not wait for it."""
_PATIENCE_S = 2.0


class Timeline:
    """For one thread at a time. It never waits for tracing, which the lanes' threads do. Times are the scene's."""

    def __init__(
        self,
        engine: Engine,
        nodes: Sequence[SensorNode],
        bodies: MovingBodies,
        scenery: Scenery | None,
        settings: Callable[[], DriverSettings],
    ) -> None:
        self.bodies = bodies
        self.origin_ns = 0
        self.now_ns: int | None = None
        self.reached_ns: int | None = None
        """How far the sensors have got: the clock, or the latest poses from TF if those are behind it."""
        self._engine, self._nodes, self._scenery, self._settings = engine, nodes, scenery, settings
        # Sensors that cast no rays have a lane of their own, so that an IMU never queues behind a scan.
        self._lanes = {True: Lane("wpm-trace"), False: Lane("wpm-sample")}
        self._started_ns = 0
        self._tidied_ns = 0
        self._moved_s = self._progress_s = time.monotonic()

    @property
    def outlets(self) -> list[Outlet]:
        return [*self.bodies.outlets, *(outlet for node in self._nodes for outlet in node.outlets.values())]

    def set_origin(self, origin_ns: int) -> None:
        self.origin_ns = self.bodies.origin_ns = origin_ns
        for node in self._nodes:
            node.origin_ns = origin_ns

    def restart(self, now_ns: int) -> None:
        """Forgets the captures in progress, and starts every schedule afresh."""
        for lane in self._lanes.values():
            lane.cancel()
        self.bodies.restart(now_ns, self.now_ns)
        self.now_ns = self._started_ns = self._tidied_ns = now_ns
        self.reached_ns = None

    def advance(self, now_ns: int, *, lossless: bool = False) -> None:
        """`lossless` is for a caller that waits for the lanes: nothing is dropped, however long that takes."""
        if self.now_ns is None or now_ns < self.now_ns:
            self.restart(now_ns)
        elif now_ns - self.now_ns > self._max_step_ns():
            self.bodies.skip_to(now_ns - min(2 * self._longest_period_ns(), self._max_step_ns()))
        if now_ns != self.now_ns:
            self._moved_s = time.monotonic()
        elif time.monotonic() - self._moved_s > 0.1:
            self.bodies.tf.greet()
        self.now_ns = now_ns

        known = self.bodies.advance(now_ns, lossless=lossless)
        if self._scenery:
            self._scenery.advance(now_ns, self.origin_ns)
        if known:
            if self.reached_ns is None:
                self.reached_ns = max(self._started_ns, known[0])
                for node in self._nodes:
                    node.sensor.reset(self.reached_ns, self._engine.seed)
            self._dispatch(min(now_ns, known[1]), self.reached_ns, lossless=lossless)
        if self.reached_ns is not None and (self.reached_ns >= now_ns or not self.overdue()):
            self._progress_s = time.monotonic()
        if now_ns - self._tidied_ns > NS_PER_S:
            self._tidy(now_ns)

    def overdue(self) -> bool:
        """Whether a capture has ended by the clock, and waits for its transforms."""
        if self.now_ns is None or self.reached_ns is None:
            return self.now_ns is not None
        due_ns = self._engine.next_due_ns()
        return due_ns is not None and self.reached_ns < due_ns <= self.now_ns

    def waiting_for(self, patience_s: float = _PATIENCE_S) -> str:
        """Why nothing has been published for a while, if that is for want of a transform."""
        if self.now_ns is not None and time.monotonic() - self._progress_s >= patience_s and self.overdue():
            return self.bodies.waiting_for(self.now_ns) if self.bodies.followers else ""
        return ""

    def wait_until_idle(self, timeout_s: float) -> bool:
        return all(lane.wait_until_idle(timeout_s) for lane in self._lanes.values())

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def _dispatch(self, until_ns: int, from_ns: int, *, lossless: bool) -> None:
        if until_ns <= from_ns:
            return
        self.reached_ns, self._progress_s = until_ns, time.monotonic()
        jumped = until_ns - from_ns > self._max_step_ns()
        for node in self._nodes:
            dropped = node.sensor.dropped
            jobs = node.sensor.due(until_ns, keep=None if lossless else 1 if jumped else _MAX_JOBS, for_ros=True)
            if jobs and node.wanted():
                node.tally.dropped += 0 if jumped else node.sensor.dropped - dropped
                lane = self._lanes[node.sensor.definition.model.uses_device]
                lane.add(node, jobs, None if lossless else self._settings().max_lag)

    def _tidy(self, now_ns: int) -> None:
        reached_ns = now_ns if self.reached_ns is None else max(self.reached_ns, now_ns - _STALLED_HISTORY_NS)
        needed_ns = [reached_ns - self._longest_period_ns(), *(lane.oldest_ns() for lane in self._lanes.values())]
        self._engine.motion.forget_before(min(time_ns for time_ns in needed_ns if time_ns is not None) - _HISTORY_NS)
        self._tidied_ns = now_ns

    def _max_step_ns(self) -> int:
        return round(self._settings().max_clock_step * NS_PER_S)

    def _longest_period_ns(self) -> int:
        rates = [node.sensor.model.timing().rate for node in self._nodes if node.sensor.model]
        return round(NS_PER_S / min(rates, default=10))
