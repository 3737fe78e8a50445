"""The once-a-second report on /diagnostics."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.ros.driver.clocks import FollowedClock, PublishedClock
from wpm_ros.ros.driver.sensor_node import SensorNode, Tally
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.ros.transport.endpoints import Outlet, node_of
from wpm_ros.sensors.base.ros.messages import header

_log = logging.getLogger("wpm_ros")

_PERIOD_S = 1.0
_REMINDER_S = 10.0


class Diagnostics:
    """Reports on the driver and each sensor. It keeps wall time, so it goes on while the clock stands still."""

    def __init__(
        self, node: Node, sensors: Sequence[SensorNode], timeline: Timeline, clock: FollowedClock | PublishedClock
    ) -> None:
        self._name = node.get_fully_qualified_name()
        self._node, self._timeline, self._clock = node, timeline, clock
        self._outlet = Outlet(node, DiagnosticArray, "/diagnostics", 10)
        self._tallies = {sensor: Tally() for sensor in sensors}
        self._failure_counts = dict.fromkeys(sensors, 0)
        self._reported_s = time.monotonic()
        self._scene_ns = 0
        self._logged_s: dict[str, float] = {}

    def report_if_due(self) -> None:
        elapsed_s = time.monotonic() - self._reported_s
        if elapsed_s < _PERIOD_S:
            return
        self._reported_s += elapsed_s
        now_ns = self._timeline.now_ns or 0
        waiting_for = self._clock.waiting_for()
        complaints = [self._rival_clocks(), waiting_for, *(drive.complaint() for drive in self._timeline.bodies.drives)]
        complaint = "; ".join(filter(None, [*complaints, *self._timeline.flight_complaints()]))
        driver = DiagnosticStatus(
            level=DiagnosticStatus.WARN if complaint else DiagnosticStatus.OK,
            name=self._name,
            message=complaint or ("running" if now_ns != self._scene_ns else "the clock stands still"),
            values=_values(
                scene_time_s=f"{now_ns / NS_PER_S:.3f}",
                real_time_factor=f"{max(now_ns - self._scene_ns, 0) / NS_PER_S / elapsed_s:.2f}",
            ),
        )
        self._scene_ns = now_ns
        for number, text in enumerate(complaints):
            if text:
                self._remind(f"{self._name} {number}", text)
        statuses = [driver, *(self._status(sensor, elapsed_s, waiting_for) for sensor in self._tallies)]
        self._outlet.publish(DiagnosticArray(header=header(now_ns + self._timeline.origin_ns, ""), status=statuses))

    def _rival_clocks(self) -> str:
        """A warning if the clock has several publishers, between whose times it would jump. Else empty."""
        publishers = self._node.get_publishers_info_by_topic(self._clock.topic)
        if len(publishers) < 2:
            return ""
        names = ", ".join(sorted(map(node_of, publishers)))
        return f"{self._clock.topic} has {len(publishers)} publishers ({names}); stop all but one, or set clock:=follow"

    def _status(self, node: SensorNode, elapsed_s: float, waiting_for: str) -> DiagnosticStatus:
        before, now, model = self._tallies[node], replace(node.tally), node.sensor.model
        self._tallies[node] = now
        failures = node.sensor.failures
        has_failed = failures.count > self._failure_counts[node]
        self._failure_counts[node] = failures.count
        published, dropped = now.published - before.published, now.dropped - before.dropped
        level, message = DiagnosticStatus.OK, "ok" if node.wanted() else "not traced, since it has no subscriber"
        if model is None:
            level, message = DiagnosticStatus.ERROR, f"no valid configuration: {node.sensor.error}"
        elif has_failed:
            level, message = DiagnosticStatus.ERROR, f"captures fail: {failures.latest}"
        elif waiting_for:
            level, message = DiagnosticStatus.WARN, waiting_for
        elif dropped:
            level, message = DiagnosticStatus.WARN, f"dropped {dropped} captures, since tracing cannot keep up"
            self._remind(node.get_name(), f"{node.get_name()} {message}")
        elif model.config.outage or model.impairment:
            level, message = DiagnosticStatus.WARN, model.config.outage or model.impairment
        return DiagnosticStatus(
            level=level,
            name=node.get_fully_qualified_name(),
            message=message,
            hardware_id=node.sensor.path,
            values=_values(
                rate_hz=f"{published / elapsed_s:.1f}",
                configured_rate_hz=f"{float(model.timing().rate):g}" if model else "",
                trace_ms=f"{(now.trace_s - before.trace_s) / published * 1000:.2f}" if published else "",
                published=str(now.published),
                dropped=str(now.dropped),
                failed=str(failures.count),
                last_refusal=node.last_refusal,
            ),
        )

    def _remind(self, subject: str, message: str) -> None:
        if self._reported_s - self._logged_s.get(subject, -_REMINDER_S) >= _REMINDER_S:
            self._logged_s[subject] = self._reported_s
            _log.warning("%s", message)


def _values(**values: str) -> list[KeyValue]:
    return [KeyValue(key=key, value=value) for key, value in values.items()]
