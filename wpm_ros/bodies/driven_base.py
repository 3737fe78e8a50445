"""Moving a prim as a base that takes velocity commands."""

import math
from collections.abc import Callable
from typing import NamedTuple

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.course import Course
from wpm_ros.bodies.planar_base import PlanarBase
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.pose import Pose

TICK_NS = 10_000_000
"""A base moves at the multiples of this in scene time, so that its path does not depend on the size of the steps."""
MAX_SPEED = 1e4
"""The limit on a command, in m/s and rad/s."""


class BaseState(NamedTuple):
    """A base at one tick."""

    time_ns: int
    pose: Pose
    """Its pose in its odometry frame."""
    velocity: complex
    """Forward + i left, in m/s."""
    yaw_rate: float
    wheels: Pose
    """Where its wheels alone would have taken it, in its odometry frame. The velocities are theirs too."""


class DrivenBase(MotionSource):
    """A planar base that moves a prim. It begins at `start` in its odometry frame, which is at `origin` in the world.

    It always runs on to the first tick at or after the time asked for, and a command counts from there.
    """

    def __init__(self, config: BodyConfig, course: Course, origin: Pose, start: Pose) -> None:
        self.config = config
        self.on_tick: Callable[[BaseState], object] | None = None
        """Is called with each new state, before the sources that come later advance."""
        self.moves_prim = True
        """It is False for the wheels of a solid base, which physics turns and whose prim physics moves."""
        self._course = course
        self._origin = origin
        self._first_start = start
        self.reset(0)

    def command(self, forward: float, left: float, yaw_rate: float, *, times_out: bool) -> None:
        """Sets the velocity to aim for, in m/s and rad/s. Raises ValueError for one that no base could have."""
        if not math.hypot(forward, left, yaw_rate) <= MAX_SPEED:
            raise ValueError(f"a command should be finite and at most {MAX_SPEED:g}, not {(forward, left, yaw_rate)}")
        self._base.command(forward, left, yaw_rate, times_out=times_out)

    def teleport(self, node_pose: Pose, time_ns: int) -> None:
        """Puts the prim at a world pose from `time_ns` on, at rest. A reset still takes it to its first place."""
        course = self._course
        self._start = self._origin.inverse() @ node_pose @ course.node_in_frame.inverse()
        self._base = PlanarBase(self.config)
        course.motion.stop_at(course.node, time_ns)
        course.restart()
        course.extend([(time_ns, self._origin @ self._start)])

    def reset(self, time_ns: int) -> None:
        self._start = self._first_start
        self._base = PlanarBase(self.config)
        self._course.restart()
        self.first_tick_ns = time_ns - time_ns % TICK_NS
        self.known_until_ns = None

    def skip_to(self, time_ns: int) -> None:
        """Stops the base, and leaves out its ticks up to `time_ns`. This is for a clock that jumps forward."""
        if self.known_until_ns is not None and time_ns > self.known_until_ns:
            self.known_until_ns = time_ns - time_ns % TICK_NS
            self._base.stop()

    def advance(self, until_ns: int) -> None:
        if self.moves_prim:
            self._course.extend((tick_ns, self._origin @ self._tick(tick_ns)) for tick_ns in self._ticks_ns(until_ns))
        elif self.known_until_ns is None:
            self._tick(self.first_tick_ns)

    def turn_wheels(self, until_ns: int) -> tuple[complex, float]:
        """Runs on without moving the prim, and returns the wheels' velocity and yaw rate."""
        for tick_ns in self._ticks_ns(until_ns):
            self._tick(tick_ns)
        return self._base.velocity, self._base.yaw_rate

    def _ticks_ns(self, until_ns: int) -> range:
        first_ns = self.first_tick_ns if self.known_until_ns is None else self.known_until_ns + TICK_NS
        return range(first_ns, until_ns + TICK_NS, TICK_NS)

    def _tick(self, tick_ns: int) -> Pose:
        if self.known_until_ns is not None:
            self._base.advance(TICK_NS)
        self.known_until_ns = tick_ns
        pose = self._start @ self._base.pose()
        if self.on_tick:
            self.on_tick(BaseState(tick_ns, pose, self._base.velocity, self._base.yaw_rate, wheels=pose))
        return pose
