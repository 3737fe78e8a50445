"""Remembers where things have been, for longer than the scene's motion keeps their poses."""

from collections import deque

import numpy as np

from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.changes import Change, Moved, Removed
from wpm_ros.scene.motion import Motion

_PERIOD_NS = NS_PER_S // 10
_KEPT_POINTS = 6000
_MOST_TRAILS = 20


class Trails(MotionSource):
    """Trails are the last ten minutes' paths of the bases, and of the first things that edits have moved."""

    order = 3
    """It moves nothing, and so comes after every source that does."""

    def __init__(self, motion: Motion, bases: list[int]) -> None:
        self._motion, self._bases = motion, bases
        self.reset(0)

    def reset(self, time_ns: int) -> None:
        self._next_ns = self._now_ns = time_ns
        self._points: dict[int, deque[list[float]]] = {node: deque(maxlen=_KEPT_POINTS) for node in self._bases}

    def follow(self, change: Change) -> None:
        """Starts the trail of what an edit moves, and drops that of what it removes."""
        if isinstance(change, Moved) and change.node not in self._points and len(self._points) < _MOST_TRAILS:
            self._note()
            self._points[change.node] = deque(maxlen=_KEPT_POINTS)
        elif isinstance(change, Removed):
            for node in self._points.keys() & change.nodes.tolist():
                del self._points[node]

    def advance(self, until_ns: int) -> None:
        self._now_ns = until_ns
        if until_ns - self._next_ns >= NS_PER_S:
            self._note()

    def paths(self) -> dict[str, Floats]:
        """Returns the [points, 3] world positions of each prim up to now, by its path."""
        self._note()
        return {
            self._motion.path(node): np.array([*points, self._motion.pose(node, self._now_ns)[0]])
            for node, points in self._points.items()
        }

    def _note(self) -> None:
        due_ns = range(self._next_ns, self._now_ns + 1, _PERIOD_NS)[-_KEPT_POINTS:]
        if not due_ns:
            return
        self._next_ns = due_ns[-1] + _PERIOD_NS
        if self._points:
            positions = self._motion.matrices(list(self._points), due_ns)[..., :3, 3]
            for points, added in zip(self._points.values(), positions.tolist(), strict=True):
                points.extend(added)
