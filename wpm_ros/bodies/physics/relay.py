"""Handing the keys of simulated bodies from the process that simulates them to those that only carry sensors."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory

COLUMNS = 16
"""A key's row has its node, its time in whole seconds and nanoseconds, its position, rotation and velocities."""
_KEPT_BATCHES = 1000
_LONGEST_WAIT_NS = 2 * NS_PER_S
"""Keys that find no body for this long are those of a removed one."""


def rows_of(node: int, keys: Trajectory) -> Floats:
    velocities = np.full((len(keys.times_ns), 6), np.nan) if keys.velocities is None else keys.velocities
    nodes = np.full(len(keys.times_ns), node)
    return np.column_stack([nodes, *np.divmod(keys.times_ns, NS_PER_S), keys.positions, keys.rotations, velocities])


class Relay(MotionSource):
    """A relay gives bodies the very keys that another process's physics gave them. `has_node` says which it has."""

    order = 1

    def __init__(self, motion: Motion, has_node: Callable[[int], bool]) -> None:
        self.known_until_ns = None
        self._motion, self._has_node = motion, has_node
        self._run = self._ended_run = -1
        self._used: deque[Floats] = deque(maxlen=_KEPT_BATCHES)
        """The latest batches of the run, which a reset needs again if the other process's came first."""
        self._waiting: deque[Floats] = deque(maxlen=_KEPT_BATCHES)
        self._early: dict[int, list[Trajectory]] = {}
        """The keys of the bodies whose spawning this process has yet to hear of."""
        self._now_ns = 0

    def hear(self, run: int, rows: Floats) -> None:
        """Takes a batch of [keys, COLUMNS]. `run` changes whenever the other process is reset."""
        if run == self._ended_run:
            return
        if run != self._run:
            self._run, self.known_until_ns = run, None
            self._used.clear()
            self._waiting.clear()
            self._early.clear()
        self._waiting.append(rows)

    def advance(self, until_ns: int) -> None:
        self._now_ns = until_ns
        self._give_early_keys()
        while self._waiting:
            rows = self._waiting.popleft()
            self._used.append(rows)
            times_ns = _times_ns(rows)
            # Each stretch of rows was added by itself, and may replace the end of the one before.
            starts = np.flatnonzero((np.diff(rows[:, 0]) != 0) | (np.diff(times_ns) < 0)) + 1
            for part, part_ns in zip(np.split(rows, starts), np.split(times_ns, starts), strict=True):
                keys = Trajectory(part_ns, part[:, 3:6], part[:, 6:10], velocities=part[:, 10:])
                if self._has_node(node := int(part[0, 0])):
                    self._motion.drive_along(node, keys)
                else:
                    self._early.setdefault(node, []).append(keys)
            if self.known_until_ns is None:
                self.known_from_ns = int(times_ns.min())
            self.known_until_ns = int(times_ns.max())

    def reset(self, time_ns: int) -> None:
        batches = [*self._used, *self._waiting]
        if batches and time_ns < self._now_ns and _times_ns(batches[-1]).max() > (time_ns + self._now_ns) // 2:
            self._ended_run, batches = self._run, []
        self._used.clear()
        self._waiting = deque(batches, maxlen=_KEPT_BATCHES)
        self._early.clear()
        self.known_until_ns, self._now_ns = None, time_ns

    def _give_early_keys(self) -> None:
        for node, batches in list(self._early.items()):
            if self._has_node(node):
                for keys in self._early.pop(node):
                    self._motion.drive_along(node, keys)
            elif len(batches) > _KEPT_BATCHES or batches[-1].times_ns[-1] < self._now_ns - _LONGEST_WAIT_NS:
                del self._early[node]


def _times_ns(rows: Floats) -> NDArray[np.int64]:
    return rows[:, 1].astype(np.int64) * NS_PER_S + rows[:, 2].astype(np.int64)
