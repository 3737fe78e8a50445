"""The two sources of time: another node's /clock, or our own with its services."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.ros.frames.frame_tree import TF_PERIOD_NS
from wpm_ros.ros.parameters.settings import MAX_STEP_S, DriverSettings
from wpm_ros.ros.transport.endpoints import Inlet, Outlet, ThreadedService
from wpm_ros.sensors.base.ros.messages import nanoseconds, time_message
from wpm_ros.srv import Step

_log = logging.getLogger("wpm_ros")

_PULSE_S = 0.005
_LEAP_NS = 5 * TF_PERIOD_NS
"""How far a step moves at once. Each move has a fixed cost, and takes in the commands that have arrived."""
_LAST_STAMP_NS = (2**31 - 1) * NS_PER_S
_REPEAT_S = 0.05
"""How often a clock that stands still is published again, for those who join."""
_TRANSFORM_TIMEOUT_S = 5.0
_TRANSFORM_LEAD_NS = NS_PER_S
"""How far a clock that runs as fast as possible gets ahead of TF, whose publisher may need it to move first."""
_SILENCE_S = 2.0
_VIEWER_REACTION_S = 0.2
"""How long rviz2 is given to notice that the clock has gone back, before which it refuses older TF."""


class FollowedClock:
    """Another node's /clock, which the timeline follows."""

    def __init__(self, node: Node, timeline: Timeline, settings: DriverSettings) -> None:
        self._timeline = timeline
        self._inlet = Inlet(node, Clock, "/clock", QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT))
        self.topic = self._inlet.topic
        self._origin_ns = settings.origin_ns
        self._jump_logged_s = -math.inf
        self._now_ns: int | None = None
        self._heard_s = time.monotonic()
        if settings.primary:
            for name in ("pause", "resume", "reset", "step"):
                node.create_service(Step if name == "step" else Trigger, f"~/{name}", self._decline)

    def pulse(self) -> None:
        time.sleep(_PULSE_S)
        times_ns = [nanoseconds(message.clock) for message in self._inlet.take()]
        self._timeline.bodies.poll()
        if times_ns:
            self._heard_s = time.monotonic()
            if self._origin_ns is None:
                self._origin_ns = times_ns[0]
            self._timeline.set_origin(self._origin_ns)
        for time_ns in times_ns:
            if self._now_ns is not None and time_ns < self._now_ns:
                self._log_jump_back(self._now_ns, time_ns)
            if self._now_ns is None or time_ns < self._now_ns:
                self._timeline.restart(time_ns - self._timeline.origin_ns)
            self._now_ns = time_ns
        if self._now_ns is not None:
            self._timeline.advance(self._now_ns - self._timeline.origin_ns)

    def waiting_for(self) -> str:
        if self._now_ns is None:
            silent = time.monotonic() - self._heard_s > _SILENCE_S
            return (
                f"waiting for {self._inlet.topic}; if nothing else publishes it, set clock:=publish" if silent else ""
            )
        if self._now_ns < self._timeline.origin_ns:
            return f"waiting for {self._inlet.topic} to reach time_origin: it is at {self._now_ns / NS_PER_S:.3f} s"
        return self._timeline.waiting_for()

    def _log_jump_back(self, from_ns: int, to_ns: int) -> None:
        """Logs at most one jump in a while, since two publishers make the clock go back all the time."""
        if time.monotonic() - self._jump_logged_s > _SILENCE_S:
            self._jump_logged_s = time.monotonic()
            _log.warning(
                "%s went back from %.3f s to %.3f s, so the sensors and the bases start afresh",
                *(self.topic, from_ns / NS_PER_S, to_ns / NS_PER_S),
            )

    def _decline(self, _: object, response: Trigger.Response) -> Trigger.Response:
        response.message = "the driver follows another node's clock, so only that node can control time"
        return response


class PublishedClock:
    """The driver's own /clock, with the services that pause, step and reset it.

    `pulse` runs on the main thread and the services on others, so each takes the lock to touch time.
    """

    def __init__(
        self, node: Node, timeline: Timeline, settings: Callable[[], DriverSettings], stopping: Callable[[], bool]
    ) -> None:
        self._timeline, self._settings, self._stopping = timeline, settings, stopping
        self._outlet = Outlet(node, Clock, "/clock", 10)
        self.topic = self._outlet.topic
        self._lock = threading.Lock()
        self.is_paused = settings().start_paused
        self.commands = 0
        """Counts the calls that cut a step short."""
        self._now_ns = 0
        self._pulse_s = self._published_s = time.monotonic()
        self._stepped_s = -math.inf
        timeline.set_origin(settings().origin_ns or 0)
        self._move_to(0, lossless=True)
        for name, command in (("pause", self.pause), ("resume", self.resume), ("reset", self.reset)):
            service = partial(self._trigger, command)
            node.create_service(Trigger, f"~/{name}", service, callback_group=MutuallyExclusiveCallbackGroup())
        self.step_service = ThreadedService(node, Step, "~/step", self._step)
        """Its owner starts and closes it."""

    def pulse(self) -> None:
        settings = self._settings()
        unpaced = not settings.real_time_factor and not self.is_paused and not self._far_ahead()
        if not unpaced:
            time.sleep(_PULSE_S)
        elif not self._timeline.wait_until_idle(_PULSE_S):
            return
        if self.is_paused and time.monotonic() - self._stepped_s < _REPEAT_S:
            self._pulse_s = time.monotonic()
            return  # A step has just done all that a pulse would, and the next one is not to wait for this.
        with self._lock:
            now_s = time.monotonic()
            elapsed_s = now_s - self._pulse_s
            self._pulse_s = now_s
            if self.is_paused:
                self._move_to(self._now_ns, lossless=True)
            elif settings.real_time_factor:
                # A process that was suspended takes up where it left off.
                step_s = min(min(elapsed_s, 1.0) * settings.real_time_factor, settings.max_clock_step / 2)
                self._move_to(self._now_ns + round(step_s * NS_PER_S), lossless=False)
            else:
                self._move_to(self._next_tick_ns() if unpaced else self._now_ns, lossless=True)

    def waiting_for(self) -> str:
        with self._lock:
            return self._timeline.waiting_for()

    def _move_to(self, now_ns: int, *, lossless: bool, ticks_ns: Iterable[int] = ()) -> None:
        now_ns = min(now_ns, self._now_ns if self._timeline.is_held else _LAST_STAMP_NS - self._timeline.origin_ns)
        moved, self._now_ns = now_ns != self._now_ns, now_ns
        self._timeline.bodies.poll()
        for tick_ns in ticks_ns:
            self._publish_clock(tick_ns)
        if moved or time.monotonic() - self._published_s > _REPEAT_S:
            self._publish_clock(now_ns)
        self._timeline.advance(now_ns, lossless=lossless)

    def _leap_to(self, now_ns: int) -> None:
        """Moves in one go, though /clock still has every tick on the way."""
        ticks_ns = range(self._next_tick_ns(), now_ns, TF_PERIOD_NS) if self._outlet.subscribers() else ()
        self._move_to(now_ns, lossless=True, ticks_ns=ticks_ns)

    def _next_stop_ns(self, end_ns: int, duration_ns: int) -> int:
        """Where a step moves to next. A long one goes tick by tick while other nodes follow it, so they can react."""
        is_followed = duration_ns > _LEAP_NS and self._outlet.subscribers()
        if is_followed or not self._timeline.may_leap(_LEAP_NS):
            return min(self._next_tick_ns(), end_ns)
        return min(self._now_ns + _LEAP_NS, end_ns)

    def _publish_clock(self, now_ns: int) -> None:
        self._outlet.publish(Clock(clock=time_message(now_ns + self._timeline.origin_ns)))
        self._published_s = time.monotonic()

    def _next_tick_ns(self) -> int:
        return self._now_ns - self._now_ns % TF_PERIOD_NS + TF_PERIOD_NS

    def _far_ahead(self) -> bool:
        return self._timeline.is_held or self._now_ns - (self._timeline.reached_ns or 0) >= _TRANSFORM_LEAD_NS

    def _settle(self) -> None:
        while not (self._timeline.wait_until_idle(0.1) or self._stopping()):
            pass

    def pause(self) -> None:
        """Stops the clock, and returns once the captures in progress are published."""
        with self._lock:
            self.is_paused, self.commands = True, self.commands + 1
        self._settle()

    def resume(self) -> None:
        """Starts the clock again."""
        with self._lock:
            self.is_paused, self.commands = False, self.commands + 1

    def reset(self) -> None:
        """Takes the clock and the world back to their start."""
        with self._lock:
            self.commands += 1
            self._timeline.bodies.poll()
            self._timeline.bodies.forget_moving_links()
            self._timeline.restart(0)
            self._settle()
            _log.info("the clock is reset, from %.3f s", (self._now_ns + self._timeline.origin_ns) / NS_PER_S)
            if self._now_ns and self._timeline.has_viewer():
                self._publish_clock(0)
                self._now_ns = 0
                time.sleep(_VIEWER_REACTION_S)
            self._move_to(0, lossless=True)

    def step(self, duration_ns: int) -> str:
        """Pauses and advances the clock. Returns why that failed or was cut short, or else an empty text."""
        failures = self._timeline.failure_counts()
        return self._run_for(duration_ns) or self._timeline.failures_since(failures)

    def _trigger(self, command: Callable[[], None], _: object, response: Trigger.Response) -> Trigger.Response:
        command()
        now_s = (self._now_ns + self._timeline.origin_ns) / NS_PER_S
        response.success, response.message = True, f"{'paused' if self.is_paused else 'running'} at {now_s:.3f} s"
        return response

    def _step(self, request: Step.Request, response: Step.Response) -> Step.Response:
        before = self._message_counts()
        response.message = self.step(nanoseconds(request.duration))
        response.success = not response.message
        response.time = time_message(self._now_ns + self._timeline.origin_ns)
        counts = self._message_counts() - before
        response.topics, response.message_counts = list(counts), list(counts.values())
        return response

    def _run_for(self, duration_ns: int) -> str:
        """Runs one step. Gives the reason if it could not be completed, and otherwise an empty text."""
        with self._lock:
            end_ns = self._now_ns + duration_ns
            if duration_ns < 0 or end_ns + self._timeline.origin_ns > _LAST_STAMP_NS:
                return "the duration should be zero or more, and keep the clock within 2^31 s"
            if duration_ns > MAX_STEP_S * NS_PER_S:
                return f"a step is at most {MAX_STEP_S} s; were nanoseconds given as seconds?"
            self.is_paused, commands = True, self.commands
        deadline_s, started_s = None, time.monotonic()
        while True:
            with self._lock:
                if self.commands != commands or self._stopping():
                    return "the step was cut short by pause, resume, reset or shutdown"
                self._stepped_s = time.monotonic()
                self._leap_to(self._next_stop_ns(end_ns, duration_ns))
                is_held, timeout_s = self._timeline.is_held, self._settings().autopilot_timeout
                if is_held and time.monotonic() - started_s > timeout_s and self._timeline.waiting_for(timeout_s):
                    return self._timeline.waiting_for(timeout_s)
                waiting_for = self._timeline.missing_transform() if self._now_ns == end_ns and not is_held else None
            if is_held:
                time.sleep(_PULSE_S)  # It lets pause and reset take the lock.
            self._settle()
            if waiting_for is not None:
                deadline_s = deadline_s or time.monotonic() + _TRANSFORM_TIMEOUT_S
                if not waiting_for or time.monotonic() > deadline_s:
                    return waiting_for
                time.sleep(_PULSE_S)

    def _message_counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for outlet in self._timeline.outlets:
            counts[outlet.topic] += outlet.published
        return counts
