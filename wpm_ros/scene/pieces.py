"""The loaded scene and each spawned object, seen in the same way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.playback import Playback


class WorldPiece(NamedTuple):
    """A piece of the world is a scene whose nodes, instances and paths continue those of the running one."""

    scene: Scene
    playback: Playback
    path: str = ""
    first_node: int = 0
    first_row: int = 0

    @classmethod
    def loaded(cls, scene: Scene) -> "WorldPiece":
        return cls(scene, Playback(0, scene.loop_ns))

    @classmethod
    def spawned(cls, spawned: Spawned) -> "WorldPiece":
        return cls(spawned.part, spawned.playback, spawned.path, spawned.first_node, spawned.first_row)

    def nodes(self, rows: NDArray[np.intp]) -> NDArray[np.int32]:
        """Returns the running scene's node for some of the piece's instances."""
        return self.scene.instances.nodes[rows] + np.int32(self.first_node)

    def shown(self, motion: Motion, time_ns: int) -> NDArray[np.bool_]:
        """Says of each of the piece's instances whether it exists and is visible at a time."""
        instances = self.scene.instances
        is_shown: NDArray[np.bool_] = motion.removed_ns[instances.nodes + self.first_node] > time_ns
        stage_ns = self.stage_time_ns(time_ns)
        for row, visibility in instances.visibility.items():
            is_shown[row] &= visibility.initially == (visibility.flips_ns.searchsorted(stage_ns, "right") % 2 == 0)
        return is_shown & (time_ns >= self.playback.start_ns)

    def matrices(self, motion: Motion, rows: NDArray[np.intp], time_ns: int) -> Floats:
        """Returns the [rows, 4, 4] transforms from mesh to world."""
        matrices: Floats = motion.matrices(self.nodes(rows), [time_ns])[:, 0] @ self.scene.instances.matrices[rows]
        return matrices

    def stage_time_ns(self, time_ns: int) -> int:
        return int(self.playback.stage_times(np.array(time_ns)))
