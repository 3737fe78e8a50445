"""How a stage's own time follows from the simulation's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Playback(NamedTuple):
    """A playback is a stage's animation running from `start_ns`, and repeating if it has a period."""

    start_ns: int = 0
    loop_ns: int | None = None

    def stage_times(self, times_ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns the stage's time at each of the simulation's."""
        elapsed_ns = times_ns - self.start_ns
        return elapsed_ns % self.loop_ns if self.loop_ns else elapsed_ns

    def loops(self, start_ns: int, end_ns: int) -> list[tuple[int, int, int]]:
        """Returns, for each loop that a window touches, its start and the window's part of it in stage time."""
        if not self.loop_ns:
            return [(self.start_ns, start_ns - self.start_ns, end_ns - self.start_ns)]
        starts_ns = range(start_ns - (start_ns - self.start_ns) % self.loop_ns, end_ns + 1, self.loop_ns)
        return [(first, max(start_ns - first, 0), min(end_ns - first, self.loop_ns - 1)) for first in starts_ns]

    def passes(self, stage_times_ns: NDArray[np.int64], start_ns: int, end_ns: int) -> NDArray[np.int64]:
        """Returns when in (start, end] the stage passes these times. A new loop's start comes twice, as a jump."""
        parts = []
        for loop_start, *span_ns in self.loops(start_ns, end_ns):
            if self.loop_ns and loop_start > start_ns:
                parts.append(np.array([loop_start, loop_start]))
            parts.append(loop_start + times_between(stage_times_ns, *span_ns))
        return np.concatenate(parts)


def times_between(times_ns: NDArray[np.int64], start_ns: int, end_ns: int) -> NDArray[np.int64]:
    """Returns those of some sorted times that are in (start, end]."""
    return times_ns[times_ns.searchsorted(start_ns, "right") : times_ns.searchsorted(end_ns, "right")]
