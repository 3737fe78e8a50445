"""The records of what was done to a running scene, which its edits hand to whatever has to follow them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.data import Scene
from wpm_ros.scene.playback import Playback


@dataclass(frozen=True, eq=False)
class Spawned:
    """A spawned object is a small scene of its own, `part`, which hangs below `node`."""

    time_ns: int
    path: str
    node: int
    part: Scene
    first_row: int
    """A hit on the part's instance n is reported as this row plus n, or plus that of its owner."""
    slot_materials: NDArray[np.int32]
    """The part's `slot_materials`, as rows of the running scene's materials."""
    classes: NDArray[np.int32]
    """The class of each of the part's instances, as a row of the running scene's class names."""
    dynamic: bool = False

    @property
    def first_node(self) -> int:
        """The part's node n is this node plus n."""
        return self.node + 1

    @property
    def playback(self) -> Playback:
        """The part's animation starts when it is spawned."""
        return Playback(self.time_ns, self.part.loop_ns)

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        """The row that a hit on each of the part's instances is reported as."""
        owners = self.part.instances.owners
        return np.int64(self.first_row) + (np.arange(len(self.classes)) if owners is None else owners)


@dataclass(frozen=True, eq=False)
class Removed:
    """A prim was removed, and `nodes` with it."""

    time_ns: int
    path: str
    nodes: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Moved:
    """A prim was given a pose, or a path to follow."""

    time_ns: int
    path: str
    node: int


Change = Spawned | Removed | Moved
