"""How the primary process tells the others of its edits, so that all of them trace the same world.

It publishes each edit with its time, and also a mark of how far its clock has got and how many edits came before.
The others never pass that mark.
"""

import logging
import time
import uuid
from collections import deque
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from rclpy.node import Node
from std_msgs.msg import String

from wpm_ros.ros.transport.endpoints import Inlet, Outlet, latched
from wpm_ros.ros.transport.naming import DRIVER_NODE
from wpm_ros.spawning.orders import Order

KEPT_EDITS = 2000
"""A process that starts late can catch up on this many edits."""

_log = logging.getLogger("wpm_ros")

_EDITS_TOPIC = f"{DRIVER_NODE}/_edits"
_MARKS_TOPIC = f"{DRIVER_NODE}/_edits_until"
_PATIENCE_S = 5.0


@dataclass(frozen=True)
class Entry:
    """An entry is edit `number`, from zero, of the run that began at the primary's last reset."""

    run: str
    number: int
    time_ns: int
    order: Order


@cache
def _codec() -> TypeAdapter[Any]:
    return TypeAdapter(Entry)


class JournalWriter:
    """The primary's side."""

    def __init__(self, node: Node) -> None:
        self._edits = Outlet(node, String, _EDITS_TOPIC, latched(KEPT_EDITS))
        self._marks = Outlet(node, String, _MARKS_TOPIC, latched())
        self._last_mark = ""
        self.restart()

    def restart(self) -> None:
        """Begins a new run."""
        self._run, self._count = uuid.uuid4().hex, 0

    def add(self, time_ns: int, order: Order) -> None:
        """Publishes an edit that has been applied."""
        entry = Entry(self._run, self._count, time_ns, order)
        self._edits.publish(String(data=_codec().dump_json(entry).decode()))
        self._count += 1

    def mark(self, time_ns: int) -> None:
        """Says that no edit before `time_ns` is still to come, if anyone listens."""
        mark = f"{self._run} {self._count} {time_ns}"
        if mark != self._last_mark and self._marks.subscribers():
            self._marks.publish(String(data=mark))
            self._last_mark = mark


class JournalReader:
    """The side of any other process."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._edits = Inlet(node, String, _EDITS_TOPIC, latched(KEPT_EDITS))
        self._marks = Inlet(node, String, _MARKS_TOPIC, latched())
        self._waiting: deque[Entry] = deque()
        self._run, self._count, self._marked_ns = "", 0, 0
        """The latest mark."""
        self._taken = 0
        """How many of the run's edits have been handed out."""
        self._known_ns: int | None = None
        self._lacking_since_s: float | None = None
        self._is_lost = False

    def poll(self) -> bool:
        """Takes in what has arrived. Returns whether edits that were handed out have been undone by a reset."""
        is_undone = False
        for message in self._marks.take():
            run, count, marked_ns = message.data.split()
            if run != self._run:
                is_undone |= self._taken > 0
                self._taken, self._is_lost, self._known_ns = 0, False, 0
            self._run, self._count, self._marked_ns = run, int(count), int(marked_ns)
        for message in self._edits.take():
            entry = _codec().validate_json(message.data)
            if self._waiting and self._waiting[-1].run != entry.run:
                self._waiting.clear()
            if not (self._is_lost and entry.run == self._run):
                self._waiting.append(entry)
        self._note_progress()
        return is_undone

    def limit_ns(self, now_ns: int) -> int:
        """Returns how far this process may go toward `now_ns`. It does not wait for a primary that has gone."""
        if self._known_ns is None or self._known_ns >= now_ns or self._is_lost:
            return now_ns
        return self._known_ns if self._node.count_publishers(self._marks.topic) else now_ns

    @property
    def next_ns(self) -> int | None:
        """The time of the next edit, if it has arrived."""
        return self._waiting[0].time_ns if self._has_next() else None

    def take(self) -> Entry:
        """Hands out the next edit."""
        self._taken += 1
        return self._waiting.popleft()

    def _has_next(self) -> bool:
        return bool(self._waiting) and (self._waiting[0].run, self._waiting[0].number) == (self._run, self._taken)

    def _note_progress(self) -> None:
        if not self._run or self._is_lost:
            return
        if self._taken + (len(self._waiting) if self._has_next() else 0) >= self._count:
            self._known_ns, self._lacking_since_s = self._marked_ns, None
        elif self._lacking_since_s is None:
            self._lacking_since_s = time.monotonic()
        elif time.monotonic() - self._lacking_since_s > _PATIENCE_S:
            self._is_lost, self._lacking_since_s = True, None
            self._waiting.clear()
            _log.error(
                "this process has missed some of the primary's edits, of which only the last %d are kept, so its "
                "sensors see a different world until the next reset",
                KEPT_EDITS,
            )
