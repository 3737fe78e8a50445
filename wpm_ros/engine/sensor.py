"""A running sensor of any kind: its accepted configuration, its edits, and which captures are due."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary

from wpm_ros.attributes.config import INSTANCE
from wpm_ros.core.errors import CaptureError, ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.core.noise import named_key
from wpm_ros.core.timing import Timing
from wpm_ros.engine.failures import Failures
from wpm_ros.scene.data import Problem
from wpm_ros.sensors.base.config import SensorConfig
from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.base.model import Capture, Definition, Model, Trace
from wpm_ros.tracing.device import KernelCacheError, allocating, loading_kernels
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.world.world import World

if TYPE_CHECKING:
    from wpm_ros.engine.packets.link import Link

_log = logging.getLogger("wpm_ros")

LOG_LEVELS = {"error": logging.ERROR, "warning": logging.WARNING, "note": logging.INFO}
"""The level at which a problem of each severity is logged."""


@dataclass(frozen=True)
class Job:
    """A capture that is due, with the configuration that it belongs to. `model` is None while there is none."""

    sensor: "Sensor"
    model: Model[Any] | None
    capture: Capture

    @property
    def arrival_ns(self) -> int:
        """When its frame reaches the reader."""
        return self.capture.end_ns

    @property
    def delivers(self) -> bool:
        """Whether `run` is to give a frame. That of a sensor with latency comes from a later job."""
        return True

    def run(self, trace: Trace | None = None) -> Frame | None:
        """The capture's frame, by `trace` or else by the model's own. It raises whatever tracing does."""
        self.sensor.latest = None  # Its buffers may then serve this capture.
        self.sensor.traced = self.model
        frame = self.make_frame(trace)
        if frame and self.model:
            self.sensor.latest = self.model, frame
        return frame

    def make_frame(self, trace: Trace | None) -> Frame | None:
        """The same as `run`, for a frame that the sensor is not to remember."""
        if self.model is None:
            return self.sensor.kind.model_type.unconfigured_frame(self.sensor.definition, self.capture)
        trace = trace or self.model.trace
        if not self.model.uses_device:
            return trace(self.capture)
        with allocating(self.model.world.device), loading_kernels():
            return trace(self.capture)

    def packets(self, encode: Callable[[int], list[Any]]) -> list[Any]:
        """Returns the packets that are due after `run`. `encode` makes the capture's, given its stamps' offset."""
        return encode(0)

    def send_packets(self, origin_ns: int = 0) -> None:
        """Sends those packets, if the sensor has a port. `origin_ns` is the stamp of time zero."""
        if self.model and (link := self.sensor.connect()):
            encode = partial(link.datagrams, cast(Any, self.sensor.traced), self.capture, origin_ns)
            if datagrams := self.packets(encode):
                link.send(datagrams, self.capture, origin_ns)

    def report_failure(self, error: Exception, *, strict: bool) -> None:
        """Counts and logs an error from `run`. Raises with `strict`, and for a broken kernel cache."""
        if isinstance(error, KernelCacheError):
            raise error
        self.sensor.failures.add(self.capture.index, error)
        if strict:
            raise CaptureError(self.sensor.failures.latest) from error


@dataclass
class _Schedule:
    """The captures that one configuration makes: numbers `next_index` up to `end_index`."""

    model: Model[Any] | None
    timing: Timing
    next_index: int
    end_index: int | None = None

    def stop_at(self, index: int) -> None:
        self.end_index = index if self.end_index is None else min(self.end_index, index)

    def delay_ns(self) -> int:
        """How long a capture waits after its end for the poses that it needs."""
        if not (self.model and self.timing.lookahead_ns):
            return 0
        motion, node = self.model.world.motion, self.model.nodes[0]
        return self.timing.lookahead_ns if motion.is_driven(node) and not motion.knows_velocity(node) else 0

    def has(self, index: int) -> bool:
        return self.end_index is None or index < self.end_index


class Sensor:
    """One sensor of a running scene, which outlives the edits that replace its model.

    `prepare` and `commit` may run on one thread while `due` and the jobs run on another.
    """

    def __init__(self, kind: SensorKind, definition: Definition, world: World) -> None:
        self.definition = definition
        self.path = definition.path
        self.kind = kind
        self.config_type = kind.config_type
        self.model: Model[Any] | None = None
        """The last accepted configuration."""
        self.error = ""
        """Why no configuration has been accepted, if none has."""
        self.failures = Failures(self.path)
        self.dropped = 0
        """How many captures `due` has skipped since the last reset."""
        self.latest: tuple[Model[Any], Frame] | None = None
        """The last frame that was traced, with its model. A frozen sensor repeats it."""
        self.traced: Model[Any] | None = None
        """The model whose buffers hold that frame's returns, which an edit does not change."""
        self._world = world
        self._following: WeakKeyDictionary[Model[Any], set[str]] = WeakKeyDictionary()
        """The settings that each model takes from the weather."""
        self._link: Link | None = None
        self._lock = threading.Lock()
        self._schedules: list[_Schedule]
        try:
            self.model = self.prepare({})
        except ConfigError as error:
            self.error = str(error)
        self.reset(0, 0)

    def problems(self) -> list[Problem]:
        """What is wrong with the sensor's configuration."""
        layer = self._world.scene.prims[self.path].layer
        if self.model is None:
            return [Problem("error", self.path, self.error, layer)]
        model = self.model
        return [
            *(Problem("note", self.path, text, layer) for text in (*model.notes, model.config.outage) if text),
            *(Problem("warning", self.path, text, layer) for text in (*model.warnings, model.impairment) if text),
            *(Problem("error", self.path, text, layer) for text in model.errors),
        ]

    def values(self) -> dict[str, Any]:
        """Every attribute by name: as accepted, or until then as authored."""
        if self.model:
            return self.model.config.flat()
        declared = self.config_type.declarations()
        defaults = {name: item.default for name, item in declared.items() if INSTANCE not in name}
        return defaults | self.config_type.model_construct().flat() | dict(self.definition.values)

    def prepare(
        self, changes: Mapping[str, Any], *, starting: bool = False, weather: WeatherConfig | None = None
    ) -> Model[Any]:
        """Validates and allocates the edited configuration, and changes nothing. Raises ConfigError.

        Read-only attributes may change only while `starting`, or while nothing has been accepted. A setting that
        the weather also has follows `weather`, or else the latest, until it is authored or edited on the sensor.
        """
        shared = WeatherConfig.model_fields.keys() & self.config_type.model_fields.keys()
        was_following = self._following[self.model] if self.model else shared - self.definition.values.keys()
        following = was_following - changes.keys()
        stated = (weather or self._world.environment.latest).stated()
        followed = {name: stated.get(name, self.config_type.model_fields[name].default) for name in following}
        current = self.model.config.flat() if self.model else self.definition.values
        config = self.config_type.from_flat({**current, **followed, **changes})
        config.require_kept(changes)
        if self.model:
            changed = _changed(self.model, config.flat())
            if not changed and following == was_following:
                return self.model
            if fixed := [name for name in changed if not starting and self.config_type.describe(name).read_only]:
                raise ConfigError(f"{', '.join(fixed)}: cannot change while the sensor runs")
        try:
            with allocating(self._world.device), loading_kernels():
                model = self._build(config)
        except MemoryError as error:
            shortage = str(error)
        else:
            self._following[model] = following
            return model
        # Raised out here, it has no link to the frames that hold what was allocated.
        raise ConfigError(f"there is not enough memory for this configuration: {shortage}".rstrip(": "))

    def rehearse(self, model: Model[Any], trace: Trace | None = None) -> Frame | None:
        """Traces a capture that nobody sees, which compiles the model's kernels and allocates all that it needs."""
        timing = model.timing()
        period = timing.start_ns(0), timing.start_ns(1)
        start_ns = period[1] if timing.instant else period[0]
        return Job(self, model, Capture(0, start_ns, period[1], *period, random_key=0)).make_frame(trace)

    def commit(self, model: Model[Any], *, starting: bool = False) -> None:
        """Makes a prepared configuration the accepted one, from the time that `due` last reached.

        Its new problems are logged, except while `starting`, when the caller reports them all.
        """
        known_problems = self.problems()
        with self._lock:
            previous, self.model, self.error = self.model, model, ""
            schedule = self._schedules[-1]
            changed = _changed(previous, model.config.flat()) if previous else []
            if previous and all(self.config_type.describe(name).presentation for name in changed):
                schedule.model = model
            else:
                dropping = previous is None or previous.edit_drops_capture
                if schedule.timing.instant or dropping:
                    schedule.stop_at(schedule.timing.index_at(self._time_ns))
                else:
                    schedule.stop_at(schedule.timing.index_at(self._time_ns - 1) + 1)
                self._schedules = [
                    *(schedule for schedule in self._schedules if schedule.has(schedule.next_index)),
                    self._new_schedule(),
                ]
        for problem in self.problems():
            if not starting and problem not in known_problems:
                _log.log(LOG_LEVELS[problem.severity], "%s: %s", self.path, problem.message)

    def connect(self) -> "Link | None":
        """Returns the link of a lidar that has a `udp_port`, and opens it the first time. Raises SceneError."""
        has_port = self.model is not None and vars(self.model.config).get("udp_port", 0) > 0
        if has_port and self._link is None:
            from wpm_ros.engine.packets.link import Link

            self._link = Link(cast(Any, self.model))
        return self._link

    def disconnect(self) -> None:
        """Sends the packets that are still waiting, and closes the link."""
        if self._link:
            self._link.close()
            self._link = None

    def reset(self, time_ns: int, seed: int) -> None:
        with self._lock:
            self._time_ns, self._seed, self._started, self.dropped = time_ns, seed, False, 0
            self._key = named_key(seed, self.path)
            self.latest = self.traced = None
            self._schedules = [self._new_schedule()]

    @property
    def timing(self) -> Timing:
        """The timing of the accepted configuration."""
        return self._schedules[-1].timing

    def next_due_ns(self) -> int | None:
        """When the next whole capture is due, if there will be one."""
        with self._lock:
            waiting = [schedule for schedule in self._schedules if schedule.has(schedule.next_index)]
            return min(
                (schedule.timing.start_ns(schedule.next_index + 1) + schedule.delay_ns() for schedule in waiting),
                default=None,
            )

    def due(self, until_ns: int, *, keep: int | None = None) -> list[Job]:
        """The captures that became due up to `until_ns`. With `keep`, only that many of the latest are made."""
        with self._lock:
            jobs = [job for schedule in self._schedules for job in self._jobs(schedule, until_ns, keep)]
            self._schedules = [
                *(schedule for schedule in self._schedules[:-1] if schedule.has(schedule.next_index)),
                self._schedules[-1],
            ]
            self._time_ns, self._started = until_ns, True
        return jobs

    def whole_capture(self, index: int) -> Capture | None:
        """The capture of this number under the accepted configuration, whether or not it is due."""
        return self._capture(self.timing, index, self.timing.start_ns(index + 1))

    def _build(self, config: SensorConfig) -> Model[Any]:
        """A new model. On a GPU it has traced once, so that memory runs out now and not in a later capture."""
        on_gpu = self._world.device.is_cuda and self.kind.model_type.uses_device
        if on_gpu:
            self._world.upload()
        model = self.kind.model_type(config, self.definition, self._world)
        model.timing()  # It refuses absurd rates.
        if on_gpu:
            self.rehearse(model)
        return model

    def _new_schedule(self) -> _Schedule:
        timing = self.model.timing() if self.model else Timing(Fraction(10))
        if timing.instant:
            # A capture at this very moment is still to come only if time has not been stepped yet.
            first = timing.index_at(self._time_ns if self._started else self._time_ns - 1)
        else:
            first = timing.index_at(self._time_ns - 1) + 1
        return _Schedule(self.model, timing, max(first, 0), None if timing.limit < 0 else timing.limit)

    def _jobs(self, schedule: _Schedule, until_ns: int, keep: int | None) -> Iterator[Job]:
        timing, first = schedule.timing, schedule.next_index
        finished = timing.index_at(until_ns - schedule.delay_ns())
        if schedule.end_index is not None:
            finished = min(finished, schedule.end_index)
        finished = schedule.next_index = max(first, finished)
        if keep is not None and finished - first > keep:
            self.dropped += finished - first - keep if schedule.model else 0
            first = finished - keep
        # A sensor with partial outputs also delivers a slice of the capture that is still in progress.
        for index in filter(schedule.has, range(first, finished + timing.partial)):
            if capture := self._capture(timing, index, until_ns):
                yield Job(self, schedule.model, capture)

    def _capture(self, timing: Timing, index: int, until_ns: int) -> Capture | None:
        """What the step that ends at `until_ns` delivers of a capture, if anything."""
        period = start_ns, end_ns = timing.start_ns(index), timing.start_ns(index + 1)
        if timing.partial:
            start_ns, end_ns = max(start_ns, self._time_ns), min(end_ns, until_ns)
            if start_ns >= end_ns or (timing.instant and end_ns < until_ns):
                return None
        moment = f"{index}"
        if timing.instant:
            start_ns = end_ns
            if end_ns < period[1]:
                moment = f"{index} {end_ns}"
        return Capture(index, start_ns, end_ns, *period, named_key(self._seed, self.path, moment), self._key)


def _changed(model: Model[Any], values: Mapping[str, Any]) -> list[str]:
    """The names of those `values` that differ from the model's."""
    current = model.config.flat()
    return [name for name, value in values.items() if current.get(name) != value]
