"""What the driver does when its clock moves: it advances the engine, and queues the captures that became due."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.sensor import Job
from wpm_ros.ros.driver.capture_queue import CaptureQueue
from wpm_ros.ros.driver.sensor_node import SensorNode
from wpm_ros.ros.frames.moving_bodies import MovingBodies
from wpm_ros.ros.parameters.settings import DriverSettings
from wpm_ros.ros.rviz.markers import Scenery
from wpm_ros.ros.transport.endpoints import Outlet

if TYPE_CHECKING:
    from wpm_ros.ros.driver.vehicle_node import VehicleNode

_MAX_JOBS = 10_000
"""The most captures of one sensor at one tick of a clock that does not wait for them."""
_PATIENCE_S = 2.0
_STANDSTILL_S = 0.1


class Timeline:
    """The engine under a clock that may jump, and that may not wait for the sensors. Times are the scene's.

    It is for one thread at a time, which holds `lock`. The queues' threads do the tracing.
    """

    def __init__(
        self,
        engine: Engine,
        nodes: Sequence[SensorNode],
        bodies: MovingBodies,
        scenery: Scenery | None,
        settings: Callable[[], DriverSettings],
    ) -> None:
        self.bodies = bodies
        self.vehicles: Sequence[VehicleNode] = ()
        self.origin_ns = 0
        self.now_ns: int | None = None
        """The clock, or None before it is first heard."""
        self.lock = threading.RLock()
        self.stops: Callable[[int], Iterable[int]] = lambda now_ns: [now_ns]
        """Gives the times to advance to, one after another, on the way to a time. The world is edited between them."""
        self.before_restart: Callable[[], None] = lambda: None
        self._labelled_rows = engine.edits.row_count
        self._engine, self._nodes, self._scenery, self._settings = engine, nodes, scenery, settings
        # Sensors that cast no rays have a queue of their own, so that an IMU never waits behind a scan.
        self._queues = {True: CaptureQueue("wpm-trace"), False: CaptureQueue("wpm-sample")}
        self._moved_s = self._progress_s = time.monotonic()

    @property
    def reached_ns(self) -> int | None:
        """How far the sensors have got: to the clock, or to the latest poses from TF if those are behind it."""
        return self._engine.reached_ns

    @property
    def outlets(self) -> list[Outlet]:
        return [*self.bodies.outlets, *(outlet for node in self._nodes for outlet in node.outlets.values())]

    def set_origin(self, origin_ns: int) -> None:
        """Sets the ROS time of the scene's time zero."""
        self.origin_ns = self.bodies.tf.buffer.origin_ns = origin_ns
        for node in self._nodes:
            node.origin_ns = origin_ns

    def restart(self, now_ns: int) -> None:
        """Forgets the captures in progress, and starts the bodies and every schedule afresh."""
        with self.lock:
            for queue in self._queues.values():
                queue.cancel()
            self.before_restart()
            self._poll_vehicles()
            self.bodies.restart(now_ns, self.now_ns)
            self._engine.reset(now_ns, self._engine.seed)
            if self._scenery:
                self._scenery.restart()
            self.now_ns = now_ns
            self.publish_labels()

    def publish_labels(self) -> None:
        """Has the sensors publish their latched tables again, if instance ids have been added or reset."""
        if self._labelled_rows != self._engine.edits.row_count:
            self._labelled_rows = self._engine.edits.row_count
            for node in self._nodes:
                for topic, message in node.output.latched_messages() if node.output else ():
                    node.outlets[topic].publish(message)

    def advance(self, now_ns: int, *, lossless: bool = False) -> None:
        """Moves to `now_ns`. `lossless` is for a caller that waits for the queues: nothing is then dropped."""
        with self.lock:
            if self.now_ns is None or now_ns < self.now_ns:
                self.restart(now_ns)
            for stop_ns in self.stops(now_ns):
                self._advance(stop_ns, lossless=lossless)

    def _advance(self, now_ns: int, *, lossless: bool) -> None:
        assert self.now_ns is not None
        if now_ns - self.now_ns > self._max_step_ns():
            self.bodies.skip_to(now_ns - min(2 * self._engine.longest_period_ns(), self._max_step_ns()))
        if now_ns != self.now_ns:
            self._moved_s = time.monotonic()
        elif time.monotonic() - self._moved_s > _STANDSTILL_S:
            self.bodies.tf.repeat_latest(regularly=self.has_viewer())
        self.now_ns = now_ns

        before_ns, dropped = self.reached_ns, [node.sensor.dropped for node in self._nodes]
        self.bodies.sample_frames(now_ns)
        self._poll_vehicles()
        keep = None if lossless else self._captures_to_keep
        jobs = self._engine.advance(now_ns, keep=keep, running_since_ns=self._oldest_queued_ns())
        self.bodies.publish(now_ns, lossless=lossless)
        if self._scenery:
            self._scenery.advance(now_ns, self.origin_ns)
        self._queue(jobs, lossless=lossless)

        if before_ns is not None and self.reached_ns is not None and self.reached_ns - before_ns <= self._max_step_ns():
            # What a jump of the clock passes over was never wanted, so it does not count as dropped.
            for node, count in zip(self._nodes, dropped, strict=True):
                if node.sensor.dropped > count and node.wanted():
                    node.tally.dropped += node.sensor.dropped - count
        if self.reached_ns != before_ns or self.reached_ns == now_ns or not self.overdue():
            self._progress_s = time.monotonic()

    @property
    def is_held(self) -> bool:
        """Whether an autopilot keeps the vehicles behind the clock, which then has to wait for them."""
        return self._engine.flight is not None and self._engine.flight.is_behind

    def may_leap(self, duration_ns: int) -> bool:
        """Whether one move of this length publishes just what a move to each tick on the way would."""
        engine = self._engine
        has_slices = any(node.sensor.timing.partial for node in self._nodes)
        return not (has_slices or engine.flight or engine.events) and duration_ns <= self._max_step_ns()

    def flight_complaints(self) -> list[str]:
        """What has lately been wrong with the vehicles' links and commands. Each was logged when it happened."""
        links = self._engine.flight.complaints() if self._engine.flight else []
        return [*links, *(text for vehicle in self.vehicles for text in vehicle.complaints())]

    def overdue(self) -> bool:
        """Whether a capture has ended by the clock, and waits for its transforms."""
        if self.now_ns is None or self.reached_ns is None:
            return self.now_ns is not None
        due_ns = self._engine.next_due_ns()
        return due_ns is not None and self.reached_ns < due_ns <= self.now_ns

    def waiting_for(self, patience_s: float = _PATIENCE_S) -> str:
        """Why nothing has been published for a while, if that is for want of an autopilot or a transform."""
        if self._engine.flight and self.is_held:
            return self._engine.flight.waiting_for(patience_s)
        if self.now_ns is not None and time.monotonic() - self._progress_s >= patience_s and self.overdue():
            return self.bodies.waiting_for(self.now_ns)
        return ""

    def missing_transform(self) -> str:
        """What a capture that has ended by the clock is waiting for, or an empty text if none is."""
        due_ns = self._engine.next_due_ns()
        if self.now_ns is None or due_ns is None or due_ns > self.now_ns:
            return ""
        return self.waiting_for(patience_s=0)

    def failure_counts(self) -> list[int]:
        """How many captures of each sensor have failed."""
        return [node.sensor.failures.count for node in self._nodes]

    def failures_since(self, counts: Sequence[int]) -> str:
        """The latest failure of each sensor that has had any since `failure_counts` gave `counts`."""
        failures = zip((node.sensor.failures for node in self._nodes), counts, strict=True)
        return "; ".join(item.latest for item, count in failures if item.count > count)

    def has_viewer(self) -> bool:
        """Whether someone is subscribed to the scene's markers."""
        return self._scenery is not None and self._scenery.has_viewer()

    def wait_until_idle(self, timeout_s: float) -> bool:
        return all(queue.wait_until_idle(timeout_s) for queue in self._queues.values())

    def close(self) -> None:
        for queue in self._queues.values():
            queue.close()

    def _poll_vehicles(self) -> None:
        for vehicle in self.vehicles:
            vehicle.poll()

    def _queue(self, jobs: Sequence[Job], *, lossless: bool) -> None:
        by_sensor = defaultdict(list)
        for job in jobs:
            by_sensor[job.sensor].append(job)
        for node in self._nodes:
            if node.sensor in by_sensor and node.wanted():
                models = (job.model or job.sensor.kind.model_type for job in by_sensor[node.sensor])
                queue = self._queues[any(model.uses_device for model in models)]
                queue.add(node, by_sensor[node.sensor], None if lossless else self._settings().max_lag)

    def _captures_to_keep(self, step_ns: int) -> int:
        """After a jump of the clock, only each sensor's latest capture is made."""
        return 1 if step_ns > self._max_step_ns() else _MAX_JOBS

    def _oldest_queued_ns(self) -> int | None:
        times_ns = (queue.oldest_ns() for queue in self._queues.values())
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def _max_step_ns(self) -> int:
        return round(self._settings().max_clock_step * NS_PER_S)
