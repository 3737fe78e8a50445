"""The one interface of everything that moves prims from outside the stage."""

from abc import ABC, abstractmethod
from typing import ClassVar

from wpm_ros.core.timing import MAX_TIME_NS


class MotionSource(ABC):
    """Something that gives prims their poses as time advances. The engine captures only what every source knows.

    A source that knows how fast its prims move puts that in the `velocities` of the keys that it adds. An IMU or a
    GPS on them then reads those without delay, and an IMU's samples add up to every change of velocity, however
    sudden.
    """

    order: ClassVar[int] = 0
    """Sources advance in this order: most at 0, then physics at 1, and at 2 those that may ride on its bodies."""
    known_from_ns: int = -MAX_TIME_NS
    """The earliest time for which it has given poses."""
    known_until_ns: int | None = MAX_TIME_NS
    """The latest time for which it has given poses, or None while it has given none."""

    @abstractmethod
    def advance(self, until_ns: int) -> None:
        """Adds to the scene's motion the poses that it has, up to `until_ns` or somewhat beyond."""

    @abstractmethod
    def reset(self, time_ns: int) -> None:
        """Starts afresh at `time_ns`. The scene's motion has just forgotten the poses that `advance` added."""
