"""How closely motion is followed, how the memory for that is shared, and the warnings when it is not enough."""

import logging

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.motion import Motion

TOLERANCE_M = 1e-4
"""Within a capture, no point of a moving prim is traced farther than this from where it really is."""

_log = logging.getLogger("wpm_ros")

_MOST_NAMED = 3


def common_limit(wanted: NDArray[np.integer], costs: NDArray[np.integer], least: int, most: int, budget: int) -> int:
    """Returns the highest limit, from `least` to `most`, under which all that is wanted fits in the budget.

    Each consumer has its first `least` items free, and pays its cost for each further one. So when memory is
    short, only those that want the most go without.
    """
    while least < most and (np.clip(wanted, least, most) - least) @ costs.astype(np.int64) > budget:
        most = min(most, int(wanted.max())) * 7 // 8
    return max(least, most)


class PrecisionWarnings:
    """These warnings say that a prim is not traced to `TOLERANCE_M`. Each prim is warned of once for each reason."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self._warned: dict[str, set[int]] = {}

    def warn(self, nodes: NDArray[np.int32], reason: str) -> None:
        """Logs one warning for those of `nodes` that have not had it. `reason` is a clause about one prim."""
        warned = self._warned.setdefault(reason, set())
        new = sorted(set(nodes.tolist()) - warned)
        if not new:
            return
        warned.update(new)
        names = ", ".join(dict.fromkeys(self._motion.path(node) for node in new[:_MOST_NAMED]))
        if len(new) > _MOST_NAMED:
            names += f" and {len(new) - _MOST_NAMED:,} more"
        _log.warning("%s: readings may be more than %g mm off, since %s", names, TOLERANCE_M * 1e3, reason)
