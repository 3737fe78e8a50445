"""A running sensor of any kind: its accepted configuration, its edits, and which captures are due."""

import hashlib
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from wpm_ros.errors import ConfigError
from wpm_ros.frame import Frame
from wpm_ros.sensors.config import INSTANCE
from wpm_ros.sensors.model import Capture, Definition, Model
from wpm_ros.sensors.timing import Timing
from wpm_ros.tracing.world import World

_log = logging.getLogger("wpm_ros")


@dataclass(frozen=True)
class Job:
    """A capture that is due, with the configuration that it belongs to. None is no configuration yet."""

    sensor: "Sensor"
    model: Model[Any] | None
    capture: Capture

    def run(self) -> Frame | None:
        if self.model is None:
            return self.sensor.definition.model.unconfigured_frame(self.sensor.definition, self.capture)
        with self.model.world.device_lock if self.model.uses_device else nullcontext():
            return self.model.trace(self.capture)


@dataclass
class _Era:
    """The captures that one configuration makes: numbers `next_index` up to `end_index`."""

    model: Model[Any] | None
    timing: Timing
    next_index: int
    end_index: int | None = None

    def stop_at(self, index: int) -> None:
        self.end_index = index if self.end_index is None else min(self.end_index, index)

    def delay_ns(self) -> int:
        waits = self.model and self.timing.lookahead_ns and self.model.world.motion.is_driven(self.model.nodes[0])
        return self.timing.lookahead_ns if waits else 0

    def has(self, index: int) -> bool:
        return self.end_index is None or index < self.end_index


class Sensor:
    """`prepare` and `commit` may run on one thread while `due` and the jobs run on another."""

    def __init__(self, definition: Definition, world: World) -> None:
        self.definition = definition
        self.path = definition.path
        self.kind = definition.model.kind
        self.config_type = definition.model.config_type
        self.model: Model[Any] | None = None
        """The last accepted configuration."""
        self.error = ""
        """Why there is none."""
        self.dropped = 0
        """Captures that `due` skipped since the last reset."""
        self._world = world
        self._lock = threading.Lock()
        self._eras: list[_Era]
        try:
            self.model = self.prepare({})
        except ConfigError as error:
            self.error = str(error)
        self.reset(0, 0)

    def values(self) -> dict[str, Any]:
        """Every attribute by name: as accepted, or until then as authored."""
        if self.model:
            return self.model.config.flat()
        declared = self.config_type.declarations()
        defaults = {name: item.default for name, item in declared.items() if INSTANCE not in name}
        return defaults | self.config_type.model_construct().flat() | dict(self.definition.values)

    def prepare(self, changes: Mapping[str, Any], *, starting: bool = False) -> Model[Any]:
        """Validates and allocates the edited configuration, and changes nothing. Raises ConfigError.

        Read-only attributes may change only while `starting`, or while nothing has been accepted.
        """
        current = self.model.config.flat() if self.model else self.definition.values
        config = self.config_type.from_flat({**current, **changes})
        if self.model:
            changed = _changed(self.model, config.flat())
            if not changed:
                return self.model
            if fixed := [name for name in changed if not starting and self.config_type.describe(name).read_only]:
                raise ConfigError(f"{', '.join(fixed)}: cannot change while the sensor runs")
        try:
            with self._world.device_lock:
                model = self.definition.model(config, self.definition, self._world)
        except MemoryError as error:
            raise ConfigError("there is not enough memory for this configuration") from error
        model.timing()  # It refuses absurd rates.
        return model

    def commit(self, model: Model[Any]) -> None:
        """Makes a prepared configuration the accepted one, from the time that `due` last reached."""
        with self._lock:
            previous, self.model, self.error = self.model, model, ""
            era = self._eras[-1]
            changed = _changed(previous, model.config.flat()) if previous else []
            if previous and all(self.config_type.describe(name).presentation for name in changed):
                era.model = model
            else:
                dropping = previous is None or previous.edit_drops_capture
                if era.timing.instant or dropping:
                    era.stop_at(era.timing.index_at(self._time_ns))
                else:
                    era.stop_at(era.timing.index_at(self._time_ns - 1) + 1)
                self._eras = [*(era for era in self._eras if era.has(era.next_index)), self._new_era()]
        for warning in model.warnings:
            if not previous or warning not in previous.warnings:
                _log.warning("%s: %s", self.path, warning)
        for error in model.errors:
            if not previous or error not in previous.errors:
                _log.error("%s: %s", self.path, error)

    def reset(self, time_ns: int, seed: int) -> None:
        with self._lock:
            self._time_ns, self._seed, self._started, self.dropped = time_ns, seed, False, 0
            self._eras = [self._new_era()]

    @property
    def timing(self) -> Timing:
        """Of the accepted configuration."""
        return self._eras[-1].timing

    def next_due_ns(self) -> int | None:
        """When the next whole capture is due, if there will be one."""
        with self._lock:
            waiting = [era for era in self._eras if era.has(era.next_index)]
            return min((era.timing.start_ns(era.next_index + 1) + era.delay_ns() for era in waiting), default=None)

    def due(self, until_ns: int, *, keep: int | None = None, for_ros: bool = False) -> list[Job]:
        """Advances to `until_ns`. With `keep`, earlier whole captures than the last so many are dropped."""
        with self._lock:
            jobs = [job for era in self._eras for job in self._jobs(era, until_ns, keep, for_ros)]
            self._eras = [*(era for era in self._eras[:-1] if era.has(era.next_index)), self._eras[-1]]
            self._time_ns, self._started = until_ns, True
        return jobs

    def _new_era(self) -> _Era:
        timing = self.model.timing() if self.model else Timing(Fraction(10))
        if timing.instant:
            # A capture at this very moment is still to come only if time has not been stepped yet.
            first = timing.index_at(self._time_ns if self._started else self._time_ns - 1)
        else:
            first = timing.index_at(self._time_ns - 1) + 1
        return _Era(self.model, timing, max(first, 0), None if timing.limit < 0 else timing.limit)

    def _jobs(self, era: _Era, until_ns: int, keep: int | None, for_ros: bool) -> Iterator[Job]:
        timing = era.timing
        first, finished = era.next_index, timing.index_at(until_ns - era.delay_ns())
        finished = max(first, finished if era.end_index is None else min(finished, era.end_index))
        era.next_index = finished
        if keep is not None and finished - first > keep and era.model:
            self.dropped += finished - first - keep
        indices = range(first if keep is None else max(first, finished - keep), finished + timing.partial)

        for index in filter(era.has, indices):
            period = start_ns, end_ns = timing.start_ns(index), timing.start_ns(index + 1)
            moment = f"{index}"
            if timing.partial:
                start_ns, end_ns = max(start_ns, self._time_ns), min(end_ns, until_ns)
                if start_ns >= end_ns or (timing.instant and end_ns < until_ns):
                    continue
            if timing.instant:
                start_ns, moment = end_ns, f"{index} {end_ns}" if end_ns < period[1] else moment
            digest = hashlib.blake2b(f"{self._seed} {self.path} {moment}".encode(), digest_size=4).digest()
            capture = Capture(index, start_ns, end_ns, *period, int.from_bytes(digest, "little"), for_ros)
            yield Job(self, era.model, capture)


def _changed(model: Model[Any], values: Mapping[str, Any]) -> list[str]:
    current = model.config.flat()
    return [name for name, value in values.items() if current.get(name) != value]
