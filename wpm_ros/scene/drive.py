"""The poses from outside that move one node."""

from numpy.typing import ArrayLike

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.trajectory import Trajectory


class Drive:
    """A drive is the world poses that replace a node's authored motion from `since_ns` on.

    Its user holds a lock, even to read `trajectory`.
    """

    def __init__(self, trajectory: Trajectory, since_ns: int, stretch: Floats, *, in_parent: bool) -> None:
        self.since_ns = since_ns
        self.stretch = stretch
        """The [4, 4] scale that the node keeps."""
        self.in_parent = in_parent
        """Whether the poses lead to the node's parent instead, as those of a jointed link do."""
        self.replace_keys(trajectory)

    @property
    def trajectory(self) -> Trajectory:
        """All the keys. Those that were appended are joined on only now, since that copies the whole history."""
        if self._appended:
            self.replace_keys(Trajectory.joined(self._joined, Trajectory.from_keys(self._appended)))
        return self._joined

    def replace_keys(self, trajectory: Trajectory) -> None:
        self._joined = trajectory
        self._appended: list[tuple[int, ArrayLike, ArrayLike]] = []
        self.last_ns = int(trajectory.times_ns[-1])
        """The time of the last key."""

    def append(self, time_ns: int, position: tuple[float, ...], rotation: tuple[float, ...]) -> None:
        """Adds a key that is later than all the others."""
        self._appended.append((time_ns, position, rotation))
        self.last_ns = time_ns
