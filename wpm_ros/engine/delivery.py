"""The faults between a sensor and its reader: captures that are missing, late, wrongly stamped or repeated."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wpm_ros.core.frame import Frame
from wpm_ros.core.noise import named_key
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.sensor import Job, Sensor
from wpm_ros.sensors.base.config import DeliveryFaults, SensorConfig
from wpm_ros.sensors.base.model import Capture, Model, Trace

_TIME_PARAMS = ("timestampNs", "frameStartTimeStampNs", "frameEndTimeStampNs")


@dataclass(frozen=True)
class _FaultyJob(Job):
    """A capture that is made on time, so that it sees the world as it then is, and is altered or held back."""

    offset_ns: int
    frozen_since_ns: int | None
    """While the sensor is frozen, the end of the earliest capture that it may repeat."""
    held: list[Frame] | None
    """Where a late frame waits for its `_Arrival`."""
    held_packets: list[Any]

    @property
    def delivers(self) -> bool:
        return self.held is None

    def run(self, trace: Trace | None = None) -> Frame | None:
        frame = self._repeated() or super().run(trace)
        if frame and self.offset_ns:
            frame = _shifted(frame, self.offset_ns, stampOffsetNs=self.offset_ns)
        if frame and self.held is not None:
            self.held.append(frame)
            return None
        return frame

    def packets(self, encode: Callable[[int], list[Any]]) -> list[Any]:
        packets = encode(self.offset_ns)
        if self.held is None:
            return packets
        self.held_packets.extend(packets)
        return []

    def _repeated(self) -> Frame | None:
        """Returns the frame that a frozen sensor repeats, at this capture's time, if there is one that will do."""
        latest = self.sensor.latest
        if self.frozen_since_ns is None or latest is None or self.model is None:
            return None
        model, frame = latest
        if not (self.frozen_since_ns <= frame.end_ns <= self.capture.end_ns and _measure_alike(model, self.model)):
            return None
        self.sensor.latest = self.model, frame
        arrays = {name: _copied(frame[name]) for name in frame.channels}
        return replace(_shifted(frame, self.capture.end_ns - frame.end_ns), index=self.capture.index, _arrays=arrays)


@dataclass(frozen=True)
class _Arrival(Job):
    """The handing over of a frame that was held back. It has none if its capture failed or was never made."""

    held: list[Frame]
    held_packets: list[Any]
    time_ns: int

    @property
    def arrival_ns(self) -> int:
        return self.time_ns

    def run(self, trace: Trace | None = None) -> Frame | None:
        return self.held.pop() if self.held else None

    def packets(self, encode: Callable[[int], list[Any]]) -> list[Any]:
        return self.held_packets


class Delivery:
    """The way from one sensor to its reader. It never changes the order of the frames."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self._late: deque[_Arrival] = deque()
        self._last_live_ns: int | None = None
        """The end of the last capture before the sensor froze, or else of its first."""
        self._model: Model[Any] | None = None
        self._has_faults = False

    def pass_on(self, jobs: list[Job], until_ns: int) -> list[Job]:
        """Takes the captures that became due up to `until_ns`, and returns the jobs to run in their place."""
        model = self._sensor.model
        if model is not self._model:
            self._model, self._has_faults = model, model is not None and model.config.has_faults
        if model is None or not (self._has_faults or self._late):
            if jobs:
                self._last_live_ns = jobs[-1].capture.end_ns
            return jobs
        passed = [self._altered(job, model.config) for job in jobs if is_made(job.capture, model.config)]
        while self._late and self._late[0].time_ns <= until_ns:
            passed.append(self._late.popleft())
        return passed

    def _altered(self, job: Job, config: SensorConfig) -> Job:
        capture = job.capture
        if not config.frozen or self._last_live_ns is None:
            self._last_live_ns = capture.end_ns
        arrival_ns = capture.end_ns + latency_ns(capture, config)
        held: list[Frame] | None = None
        held_packets: list[Any] = []
        if self._late or arrival_ns > capture.end_ns:
            held = []
            arrival_ns = max(arrival_ns, self._late[-1].time_ns if self._late else 0)
            self._late.append(_Arrival(job.sensor, job.model, capture, held, held_packets, arrival_ns))
        offset_ns = round(config.stamp_offset * NS_PER_S)
        frozen_since_ns = self._last_live_ns if config.frozen else None
        return _FaultyJob(job.sensor, job.model, capture, offset_ns, frozen_since_ns, held, held_packets)


def latency_ns(capture: Capture, config: SensorConfig) -> int:
    """Returns how long after its end a capture arrives."""
    return round((config.latency + config.latency_jitter * _uniform(capture, "latency")) * NS_PER_S)


def is_made(capture: Capture, config: SensorConfig) -> bool:
    """Says whether a capture is neither disabled nor dropped."""
    return config.enabled and _uniform(capture, "drop") >= config.drop_probability


def _uniform(capture: Capture, purpose: str) -> float:
    """Draws from 0 up to 1. All slices of one scan get the same value."""
    return named_key(capture.sensor_key, capture.index, purpose) / 2**32


def _measure_alike(first: Model[Any], second: Model[Any]) -> bool:
    """Says whether two configurations differ at most in how their frames are delivered."""
    ignored = dict.fromkeys(DeliveryFaults.model_fields)
    return first is second or first.config.flat() | ignored == second.config.flat() | ignored


def _shifted(frame: Frame, shift_ns: int, **more_params: int) -> Frame:
    """Returns the frame with all its times moved."""
    times = {name: frame.params[name] + shift_ns for name in _TIME_PARAMS if name in frame.params}
    params = {**frame.params, **times, **more_params}
    return replace(frame, start_ns=frame.start_ns + shift_ns, end_ns=frame.end_ns + shift_ns, params=params)


def _copied(array: Any) -> Any:
    """Returns a copy that its reader may change. An array on the device is shared."""
    return array.copy() if isinstance(array, np.ndarray) else array
