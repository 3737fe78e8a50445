"""The surfaces that animation, edits or TF move. They push bodies, and nothing pushes them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.physics.surfaces import Surface, transformed
from wpm_ros.core.rotations import Floats, without_scale
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.motion import Motion

_JUMP_MPS = 10.0
"""A surface whose velocity changes by more than this within one tick has been put there, and strikes nothing."""


class Mover:
    """A mover is a surface in the frame of its node, at the scale that the node has at `time_ns`."""

    def __init__(self, surface: Surface, motion: Motion, time_ns: int) -> None:
        self.surface = surface
        to_world = motion.matrices([surface.node], time_ns)[0]
        self._to_frame = np.linalg.inv(without_scale(to_world)[0]) @ to_world[0] @ surface.matrix
        points = transformed(self._to_frame, surface.mesh.points)
        self.center = (points.min(0) + points.max(0)) / 2
        self.radius_m = float(np.linalg.norm(points - self.center, axis=1).max())

    @cached_property
    def corners(self) -> Floats:
        """The [triangles, 3, 3] corners."""
        return transformed(self._to_frame, self.surface.mesh.points)[self.surface.mesh.triangles]


class MoverPoses:
    """This has the poses of movers at some times, as [movers, times] arrays."""

    def __init__(
        self, movers: Sequence[Mover], motion: Motion, times_ns: NDArray[np.int64], loop_ns: int | None
    ) -> None:
        self.movers = movers
        self.poses = motion.poses([mover.surface.node for mover in movers], times_ns)
        centers = np.array([[*mover.center, 1.0] for mover in movers])
        self.centers: Floats = (self.poses[..., :3, :] * centers[:, None, None]).sum(-1)
        self.radii_m = np.array([mover.radius_m for mover in movers])
        self.is_there = np.ones(self.poses.shape[:2], bool)
        for row, mover in enumerate(movers):
            if visibility := mover.surface.visibility:
                flips = visibility.flips_ns.searchsorted(times_ns % loop_ns if loop_ns else times_ns, "right")
                self.is_there[row] = flips % 2 != visibility.initially


class Forecast(MoverPoses):
    """A forecast says where movers will be at each of some ticks, from where they were at the ticks before.

    Their poses at the tick itself may be given only later, and using them would make a run depend on its steps.
    """

    def __init__(self, movers: Sequence[Mover], motion: Motion, ticks_ns: range, loop_ns: int | None) -> None:
        times_ns = np.arange(ticks_ns[0] - 3 * ticks_ns.step, ticks_ns[-1], ticks_ns.step).clip(min=0)
        super().__init__(movers, motion, times_ns, loop_ns)
        swerves_m = np.linalg.norm(np.diff(self.centers, 2, axis=1), axis=-1)
        self._jumps = swerves_m > _JUMP_MPS * ticks_ns.step / NS_PER_S
        reaches_m = self.radii_m[:, None, None]
        self._lows, self._highs = self.centers[:, 2:] - reaches_m, self.centers[:, 2:] + reaches_m

    def rows_in(self, box: Floats, tick: int) -> list[int]:
        """Returns the movers that may reach into a [(low, high), 3] box at the tick with this index."""
        is_near = ((self._lows[:, tick] <= box[1]) & (self._highs[:, tick] >= box[0])).all(1)
        return np.flatnonzero(is_near & self.is_there[:, tick + 2]).tolist()

    def last_poses(self, row: int, tick: int) -> Floats:
        """Returns a mover's [2, 4, 4] poses at the two ticks before one."""
        return self.poses[row, tick + 1 : tick + 3]

    def jumps(self, row: int, tick: int) -> bool:
        return bool(self._jumps[row, tick])
