"""Playing the events of a rig as time passes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from wpm_ros.core.errors import SceneError
from wpm_ros.engine.controls import Controls
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.scenario import Scenario
from wpm_ros.engine.settings import settings_of, update_settings
from wpm_ros.rig.file import typed_values
from wpm_ros.spawning.orders import Event, Order, Update


class Script:
    """A script applies a rig's events to a scenario, each when the engine has reached its time.

    The constructor rehearses them all and resets the engine, so it raises SceneError for an event that would fail.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.apply: Callable[[Order, int], object] = scenario.apply
        """Applies an edit of the world at a time. The driver puts its own here."""
        self.update: Callable[[str, Mapping[str, Any]], None] = partial(update_settings, scenario.engine)
        """Applies an edit of settings. The driver puts its own here."""
        self._events = scenario.engine.events
        self._next = 0
        self._changes: dict[int, dict[str, Any]] = {}
        """The typed values of each `Update`, by its event's index. Those of unselected sensors are left out."""
        self._original: dict[str, dict[str, Any]] = {}
        """What the events so far have overwritten, by path."""
        if self._events:
            self._rehearse()

    @property
    def next_ns(self) -> int | None:
        """The time of the next event, if there is one."""
        return self._events[self._next].time_ns if self._next < len(self._events) else None

    def stops(self, times_ns: Iterable[int]) -> Iterator[int]:
        """Yields these times, and those of the events between. The caller advances to each, and runs its jobs."""
        engine = self._scenario.engine
        for until_ns in times_ns:
            while self.next_ns is not None and self.next_ns < until_ns:
                if self.next_ns > engine.time_ns:
                    yield self.next_ns
                self.play_until(engine.time_ns)
            yield until_ns
            self.play_until(until_ns)

    def play_until(self, time_ns: int) -> None:
        """Applies the events up to a time that the engine has reached.

        Raises SceneError for one that other edits have made impossible. It is not tried again.
        """
        while self.next_ns is not None and self.next_ns <= time_ns:
            index, event = self._next, self._events[self._next]
            self._next += 1
            try:
                if not isinstance(event.action, Update):
                    self.apply(event.action, event.time_ns)
                elif index in self._changes:
                    self._update(event.action.path, self._changes[index])
            except (KeyError, ValueError, SceneError) as error:
                raise _refusal(event, error) from None

    def rewind(self) -> None:
        """Undoes the events' edits of settings, and starts again. It comes before the engine's reset."""
        original, self._original, self._next = self._original, {}, 0
        for path, values in original.items():
            self.update(path, values)

    def _update(self, path: str, changes: Mapping[str, Any]) -> None:
        _, before = settings_of(self._scenario.engine, path)
        if self._scenario.engine.is_weather(path):
            # What nobody had stated is taken back, since some sensors have other defaults than the weather.
            before = dict.fromkeys(before) | self._scenario.engine.world.environment.latest.stated()
        self.update(path, changes)
        self._original[path] = {name: before[name] for name in changes if name in before} | self._original.get(path, {})

    def _rehearse(self) -> None:
        engine = self._scenario.engine
        listeners, engine.edits.listeners = engine.edits.listeners, []
        edited: dict[str, dict[str, Any]] = {}
        unselected = {definition.path for definition in engine.definitions} - engine.sensors.keys()
        for index, event in enumerate(self._events):
            action = event.action
            if isinstance(action, Update) and engine.names.get(action.path, action.path) in unselected:
                continue
            try:
                if isinstance(action, Update):
                    config_type, values = settings_of(engine, action.path)
                    self._changes[index] = typed_values(action.values, config_type, action.folder)
                    edited[action.path] = edited.get(action.path, values) | self._changes[index]
                    config_type.from_flat(edited[action.path])
                else:
                    self._scenario.apply(action, event.time_ns)
                    engine.edits.forget_before(event.time_ns)
            except (KeyError, ValueError, SceneError) as error:
                raise _refusal(event, error) from None
        engine.edits.listeners = listeners
        self._scenario.reset()
        engine.reset(engine.time_ns, engine.seed)


def scripted(engine: Engine, times_ns: Iterable[int]) -> Iterable[int]:
    """Returns the `stops` of a new script, for a caller that only advances. Raises SceneError for a bad event."""
    return Script(Scenario(Controls(engine))).stops(times_ns) if engine.events else times_ns


def _refusal(event: Event, error: Exception) -> SceneError:
    return SceneError(f"{event.label}: {error.args[0]}")
