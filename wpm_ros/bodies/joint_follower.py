"""Moving a robot's joints as stamped joint states say. It needs no ROS: its caller hands it the states."""

import math
from collections import deque
from collections.abc import Mapping

from wpm_ros.bodies.articulation import MAX_JOINT_POSITION, Articulation
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.timing import MAX_TIME_NS, NS_PER_S

_WINDOW_NS = 10 * NS_PER_S
"""Stamps farther than this from the clock are of no use to it."""
_MOST_WAITING = 10_000


class JointFollower(MotionSource):
    """Gives each joint a key at every stamp that names it, so that its motion does not depend on when they arrive.

    Its poses are known up to the latest stamp of the joint that is furthest behind.
    """

    def __init__(self, articulation: Articulation) -> None:
        self.stray_ns: int | None = None
        """The latest stamp, if it was too far from the clock to be used."""
        self._articulation = articulation
        self._waiting: deque[tuple[int | None, Mapping[str, float]]] = deque(maxlen=_MOST_WAITING)
        self.reset(0)

    def hear(self, time_ns: int | None, positions: Mapping[str, float]) -> None:
        """Takes positions at a scene time. With no time they hold from now on. Raises ValueError for absurd ones."""
        own = {name: value for name, value in positions.items() if name in self._articulation.joints}
        if not all(abs(value) <= MAX_JOINT_POSITION for value in own.values()):
            raise ValueError(f"a position should be finite and at most {MAX_JOINT_POSITION:g}, not as in {own}")
        if own:
            self._waiting.append((time_ns, own))

    def forget(self) -> None:
        """Drops the positions that have been heard and not yet used."""
        self._waiting.clear()

    def reset(self, time_ns: int) -> None:
        self._time_ns = time_ns
        self._latest_ns: dict[str, int] = {}
        self.known_from_ns, self.known_until_ns = -MAX_TIME_NS, None

    def advance(self, until_ns: int) -> None:
        while self._waiting:
            time_ns, positions = self._waiting.popleft()
            self.stray_ns = time_ns if time_ns is not None and abs(time_ns - until_ns) > _WINDOW_NS else None
            if self.stray_ns is None:
                if not self._latest_ns and time_ns is not None:
                    self.known_from_ns = time_ns
                for name, position in positions.items():
                    self._follow(name, time_ns, position)
        self.known_until_ns = min(self._latest_ns.values(), default=None)
        self._time_ns = until_ns

    def slowest_joint(self) -> str:
        """Returns the name of the joint whose latest stamp is the oldest, or an empty text before the first."""
        return min(self._latest_ns, key=self._latest_ns.__getitem__, default="")

    def _follow(self, name: str, time_ns: int | None, position: float) -> None:
        latest_ns = self._latest_ns.get(name)
        if time_ns is not None and latest_ns is not None and time_ns <= latest_ns < MAX_TIME_NS:
            return
        self._latest_ns[name] = MAX_TIME_NS if time_ns is None else time_ns
        joint = self._articulation.joints[name]
        if joint.leader or joint.config.wheel_radius:
            return
        if joint.is_continuous:
            # Some publishers wrap the angle, so the joint takes the shorter way, as TF does.
            position += math.tau * round((self._articulation.last_position(name) - position) / math.tau)
        key_ns = self._time_ns if time_ns is None else time_ns
        jumps = time_ns is None or latest_ns is None
        self._articulation.add_key(name, key_ns, position, since_ns=key_ns if jumps else None)
