"""One sensor's node: its parameters and its topics."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node

from wpm_ros.core.errors import ConfigError
from wpm_ros.engine.sensor import Job, Sensor
from wpm_ros.ros.parameters.parameters import PartNode
from wpm_ros.ros.transport.endpoints import Outlet, latched
from wpm_ros.sensors.base.model import Model
from wpm_ros.sensors.base.ros.output import Messages, Output, SensorNames, StaticFrame
from wpm_ros.tracing.device import allocating


@dataclass
class Tally:
    """What became of a sensor's captures since the process started."""

    published: int = 0
    dropped: int = 0
    trace_s: float = 0.0


def _has_subscribers(outlets: Mapping[str, Outlet], topic: str) -> bool:
    return bool(outlets[topic].subscribers())


class SensorNode(PartNode):
    """The node of one sensor, whose parameters are its attributes."""

    def __init__(self, name: str, driver: Node, sensor: Sensor) -> None:
        super().__init__(name, driver)
        self.sensor = sensor
        self.tally = Tally()
        self.outlets: dict[str, Outlet] = {}
        self.origin_ns = 0
        self._output_type: type[Output[Any]] = sensor.kind.output_type()
        self._outputs: tuple[Output[Any], ...] = ()
        """The output of the accepted configuration, then of the one before, which may have a capture in progress."""

    @property
    def output(self) -> Output[Any] | None:
        """The output of the accepted configuration, once the node is advertised."""
        return self._outputs[0] if self._outputs else None

    def configure(self, overrides: Mapping[str, Any]) -> None:
        """Applies the start-up overrides as one batch. If refused, `last_refusal` says why and nothing changes."""
        try:
            if overrides:
                self._require_unchanged(overrides, "name", "a node is renamed by wpm:name or a __node remap")
                self.sensor.commit(self.sensor.prepare(overrides, starting=True), starting=True)
        except ConfigError as error:
            self.last_refusal = str(error)
        self.show(self.sensor.config_type, self.sensor.values())

    def advertise(self, names: SensorNames, on_edit: Callable[[], None]) -> None:
        self._names, self._on_edit = names, on_edit
        if self.sensor.model:
            self._adopt(self.open(self.sensor.model))
        else:
            for name, topic in self._output_type.unconfigured_topics.items():
                self._outlet(name, topic.message_type, 10)

    def apply(self, changes: Mapping[str, Any]) -> None:
        for name in ("name", "frame_id", "topics"):
            self._require_unchanged(changes, name, "it cannot change while the driver runs")
        try:
            model = self.sensor.prepare(changes)
        except ConfigError as error:
            raise ConfigError(f"{error}{self._batch_hint(changes)}") from None
        if model is not self.sensor.model:
            self.commit(self.open(model))

    def commit(self, output: Output[Any]) -> None:
        """Makes the model of an output from `open` the accepted one."""
        self._adopt(output)
        self.sensor.commit(output.model)
        self.show(self.sensor.config_type, self.sensor.values())
        self._on_edit()

    def static_frames(self) -> list[StaticFrame]:
        return list(self._outputs[0].static_frames()) if self._outputs else []

    def wanted(self) -> bool:
        """Whether to trace the sensor: not while it is traced on demand and has no subscriber."""
        if not (self._outputs and self._outputs[0].on_demand):
            return True
        topics = self._outputs[0].topics()
        return any(self.outlets[name].subscribers() for name, topic in topics.items() if not topic.latched)

    def capture(self, job: Job, cancelled: Callable[[], bool], *, lossless: bool) -> None:
        """Traces and publishes. A failure is added to the sensor's `failures`."""
        try:
            started_s = time.perf_counter()
            messages = list(self._trace(job))
            trace_s = time.perf_counter() - started_s
            if cancelled():
                return
            for topic, message in messages:
                self._outlet(topic, type(message), 10).publish(message, lossless=lossless)
            job.send_packets(self.origin_ns)
            self.tally.trace_s += trace_s
            self.tally.published += bool(job.model and job.delivers)
        except Exception as error:
            if not cancelled():
                self.sensor.failures.add(job.capture.index, error)

    def _trace(self, job: Job) -> Messages:
        if job.model is None:
            frame = job.run()
            return self._output_type.unconfigured_messages(frame, self._names, self.origin_ns) if frame else ()
        output = next((output for output in self._outputs if output.model is job.model), None)
        output = output or self._output_type(job.model, self._names)
        output.origin_ns = self.origin_ns
        output.is_wanted = partial(_has_subscribers, self.outlets)
        frame = job.run(output.trace)
        return output.messages(frame) if frame else ()

    def open(self, model: Model[Any]) -> Output[Any]:
        """A model's output, with its topics advertised. Old topics stay, since a capture may still need them."""
        output = self._new_output(model)
        depth = min(max(math.ceil(model.timing().rate), 10), 1000)
        for name, topic in output.topics().items():
            self._outlet(name, topic.message_type, latched() if topic.latched else depth, output.topic_at_node(name))
        return output

    def _new_output(self, model: Model[Any]) -> Output[Any]:
        """An output with its encoders. On a GPU it has traced once, so that memory runs out now and not later."""
        device = model.world.device
        try:
            with allocating(device):
                output = self._output_type(model, self._names, self.origin_ns)
                if device.is_cuda and model.uses_device:
                    self.sensor.rehearse(model, output.trace)
        except MemoryError as error:
            raise ConfigError(f"there is not enough memory for this configuration's messages: {error}") from None
        return output

    def _adopt(self, output: Output[Any]) -> None:
        self._outputs = (output, *self._outputs[:1])
        for topic, message in output.latched_messages():
            self.outlets[topic].publish(message)

    def _outlet(self, topic: str, message_type: type, qos: Any, name: str = "") -> Outlet:
        if topic not in self.outlets:
            # Replaced rather than changed, since other threads read it.
            self.outlets = self.outlets | {topic: Outlet(self, message_type, name or f"~/{topic}", qos)}
        return self.outlets[topic]

    def _require_unchanged(self, changes: Mapping[str, Any], name: str, reason: str) -> None:
        if name in changes and not np.array_equal(changes[name], self.sensor.values()[name]):
            raise ConfigError(f"{name}: {reason}")

    def _batch_hint(self, changes: Mapping[str, Any]) -> str:
        """Advice for a refused array, since `ros2 param set` and `ros2 param load` send one value at a time."""
        if len(changes) == 1 and isinstance(next(iter(changes.values())), list):
            command = f"wpm set {self.get_fully_qualified_name()} NAME=VALUE NAME=VALUE"
            return f". Arrays that must change together take one batch: `{command}`"
        return ""
