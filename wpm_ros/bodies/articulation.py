"""Moving a robot's links by the positions of its joints."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from wpm_ros.bodies.joints import Joint
from wpm_ros.bodies.robots import Robot
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.rotations import Floats
from wpm_ros.core.suggest import suggest
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.trajectory import Trajectory

MAX_JOINT_POSITION = 1e6
"""The limit on a joint's position, in radians or metres."""

_KEY_ANGLE_RAD = 0.02
"""Keys are joined by straight lines, which at this spacing stay within 0.05 mm of an arc of 1 m."""
_MOST_KEYS = 1000
_LIMIT_SLACK = 1e-6
"""USD holds limits in single precision."""
_HISTORY_NS = 30 * NS_PER_S


class Articulation(MotionSource):
    """The joints of one robot. Each keeps its last position, and its link rides on whatever moves its parent."""

    def __init__(self, robot: Robot, scene: Scene, motion: Motion) -> None:
        self.robot = robot
        self.joints = {joint.name: joint for joint in robot.joints}
        self._hierarchy, self._motion = scene.hierarchy, motion
        self.reset(0)

    def reset(self, time_ns: int) -> None:
        self._time_ns = time_ns
        self._next_positions: dict[str, float] = {}
        self._keys = {name: ([time_ns], [0.0]) for name, joint in self.joints.items() if not joint.leader}
        """The times and the positions of each free joint. Two keys with one time are a jump."""
        for joint in self.joints.values():
            if joint.offset:
                self._drive(joint, np.array([0]), np.zeros(1))

    def loosen(self) -> None:
        """Makes every link but the wheels a moving one now, so that the scene is built as it will run."""
        for joint in self.joints.values():
            if not joint.config.wheel_radius:
                self._drive(joint, np.array([0]), np.zeros(1))

    def set_positions(self, positions: Mapping[str, float], *, jump: bool) -> None:
        """Moves joints during the next step, or at once. Raises KeyError or ValueError, and then changes nothing."""
        for name, position in positions.items():
            self._check(name, position)
        for name, position in positions.items():
            if jump:
                self._next_positions.pop(name, None)
                self.add_key(name, self._time_ns, float(position), since_ns=self._time_ns)
            else:
                self._next_positions[name] = float(position)

    def advance(self, until_ns: int) -> None:
        for name, position in self._next_positions.items():
            self.add_key(name, until_ns, position, since_ns=self._time_ns)
        self._next_positions.clear()
        self._time_ns = until_ns

    def add_key(self, name: str, time_ns: int, position: float, *, since_ns: int | None = None) -> None:
        """Has a free joint reach a position at `time_ns`. It sets off at `since_ns`, or else at its last key."""
        times_ns, positions = self._keys[name]
        start_ns, start = max(times_ns[-1], since_ns or 0), positions[-1]
        time_ns = max(time_ns, start_ns)
        outdated = max(bisect_left(times_ns, time_ns - _HISTORY_NS) - 1, 0)
        del times_ns[:outdated], positions[:outdated]
        times_ns += [start_ns, time_ns]
        positions += [start, position]
        if position == start:
            return
        for joint in self.joints.values():
            if (joint.leader or joint.name) == name:
                turn_rad = 0 if joint.slides else abs((position - start) * joint.multiplier)
                steps = max(min(math.ceil(turn_rad / _KEY_ANGLE_RAD), _MOST_KEYS, time_ns - start_ns), 1)
                shares = np.linspace(0, 1, steps + 1)
                key_times_ns = start_ns + np.rint(shares * (time_ns - start_ns)).astype(np.int64)
                self._drive(joint, key_times_ns, start + shares * (position - start))

    def last_position(self, name: str) -> float:
        """Returns the position of a free joint's latest key."""
        return self._keys[name][1][-1]

    def states(self, time_ns: int) -> dict[str, tuple[float, float]]:
        """Returns the position and the velocity of each free joint."""
        return {name: _state_at(time_ns, *keys) for name, keys in self._keys.items()}

    def with_mimics(self, states: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        """Returns the position and the velocity of every joint, given those of the free ones."""
        every = {}
        for name, joint in self.joints.items():
            position, velocity = states[joint.leader or name]
            every[name] = joint.multiplier * position + joint.offset, joint.multiplier * velocity
        return every

    def _check(self, name: str, position: float) -> None:
        path = self.robot.path
        if name not in self.joints:
            hint = suggest(name, self.joints) or f"; it has {', '.join(self.joints) or 'none'}"
            raise KeyError(f"{path} has no movable joint {name}{hint}")
        joint = self.joints[name]
        if joint.leader:
            raise ValueError(f"{path}: {name} mimics {joint.leader}, so set that joint instead")
        if joint.config.wheel_radius:
            raise ValueError(f"{path}: {name} is a wheel, which turns as the base drives")
        lower, upper = max(joint.limits[0], -MAX_JOINT_POSITION), min(joint.limits[1], MAX_JOINT_POSITION)
        if not (isinstance(position, Real) and lower - _LIMIT_SLACK <= position <= upper + _LIMIT_SLACK):
            unit = "m" if joint.slides else "rad"
            raise ValueError(f"{path}: {name} should be from {lower:g} to {upper:g} {unit}, not {position!r}")

    def _drive(self, joint: Joint, times_ns: Sequence[int] | np.ndarray, free_positions: Floats) -> None:
        node = self._hierarchy.nodes[joint.child]
        matrices = self._hierarchy.matrices[node] @ joint.moves(joint.multiplier * free_positions + joint.offset)
        keys = Trajectory.from_matrices(times_ns, matrices)
        self._motion.drive_along(node, Trajectory(keys.times_ns, keys.positions, keys.rotations), in_parent=True)


def _state_at(time_ns: int, times_ns: Sequence[int], positions: Sequence[float]) -> tuple[float, float]:
    """Returns the position at a time, and the velocity with which the joint came there."""
    reached = bisect_right(times_ns, time_ns)
    after = bisect_left(times_ns, time_ns)
    if not 0 < after < len(times_ns):
        return positions[max(reached - 1, 0)], 0.0
    velocity = (positions[after] - positions[after - 1]) * NS_PER_S / (times_ns[after] - times_ns[after - 1])
    if reached > after:
        return positions[reached - 1], velocity
    return positions[after] - velocity * (times_ns[after] - time_ns) / NS_PER_S, velocity
