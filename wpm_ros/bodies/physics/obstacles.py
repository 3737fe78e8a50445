"""All the surfaces that belong to no simulated body."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.physics.moving import Mover
from wpm_ros.bodies.physics.still import StillSurfaces
from wpm_ros.bodies.physics.surfaces import Surface, Surfaces
from wpm_ros.scene.motion import WORLD, Motion


class Obstacles:
    """This sorts surfaces into the still and the moving, as prims are spawned, removed and first moved."""

    def __init__(self, surfaces: Surfaces, motion: Motion, body_nodes: Collection[int]) -> None:
        self.still = StillSurfaces(surfaces, motion)
        self._surfaces = surfaces
        self._motion = motion
        self._is_loose: NDArray[np.bool_] = ~np.isin(surfaces.nodes, list(body_nodes))
        self.reset()

    def reset(self) -> None:
        self.movers: list[Mover] = []
        self.still.is_still = self._is_loose.copy()
        self._anchoring: object = None

    def find_movers(self, time_ns: int) -> bool:
        """Makes movers of the still surfaces that have begun to move, and says whether there were any."""
        if self._anchoring is self._motion.anchoring:
            return False
        self._anchoring = self._motion.anchoring
        moves = (self._motion.anchoring.anchors[self._surfaces.nodes] != WORLD) | self._surfaces.comes_and_goes
        rows = np.flatnonzero(moves & self.still.is_still)
        self.still.is_still[rows] = False
        self.add((self._surfaces[row] for row in rows.tolist()), time_ns)
        return bool(len(rows))

    def add(self, surfaces: Iterable[Surface], time_ns: int) -> None:
        self.movers += [Mover(surface, self._motion, time_ns) for surface in surfaces]

    def remove(self, nodes: Collection[int]) -> bool:
        """Drops the surfaces on some nodes, and says whether any of them was still."""
        self.movers = [mover for mover in self.movers if mover.surface.node not in nodes]
        is_gone = self.still.is_still & np.isin(self._surfaces.nodes, list(nodes))
        self.still.is_still &= ~is_gone
        return bool(is_gone.any())
