"""Moving an engine's prims from Python: by pose, or as a base by velocity."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.bodies import Body
from wpm_ros.bodies.course import BaseCourse
from wpm_ros.bodies.driven_base import TICK_NS, DrivenBase
from wpm_ros.bodies.given_poses import GivenPoses
from wpm_ros.core.pose import MAX_POSITION_M, Pose
from wpm_ros.core.rotations import rigid_transform
from wpm_ros.core.timing import MAX_TIME_NS
from wpm_ros.engine.aim import looks_down
from wpm_ros.engine.engine import Engine

_SAME_ROTATION = 0.1


class Controls:
    """The motion sources behind `set_pose` and `drive`. Of the two, the one that was called last moves a prim.

    A body is an ordinary prim until it is first driven, so a scene that nobody drives runs as it is authored.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.given = GivenPoses(engine.motion)
        self._bases: dict[int, DrivenBase] = {}
        self._posed: set[str] = set()
        engine.sources.append(self.given)

    def set_pose(
        self,
        path: str,
        position: ArrayLike,
        quaternion: ArrayLike,
        time_ns: int | None,
        *,
        teleport: bool,
        axes: str | None,
    ) -> None:
        """Gives a prim a world pose. Raises KeyError or ValueError, and then changes nothing."""
        now_ns, node = self.engine.time_ns, self.engine.motion.node(path)
        pose = self.check_pose(path, position, quaternion, time_ns, axes)
        if axes and (to_node := self.engine.frame_axes(path, axes)) is not None:
            pose = pose @ Pose.from_matrix(rigid_transform((0, 0, 0), to_node.T))
        elif axes is None and path not in self._posed:
            self._warn_of_prim_axes(path, node, pose)
        if node < self.engine.motion.nodes.loaded_count:
            self._posed.add(path)
        if self.engine.physics.simulates(node):
            self.engine.physics.place(node, pose, None if time_ns is None else int(time_ns))
            return
        if base := self._bases.pop(node, None):
            self.engine.sources.remove(base)
            self.engine.motion.stop_at(node, now_ns)
        self.given.move(node, pose, None if time_ns is None else int(time_ns), jump=teleport)

    def check_pose(
        self, path: str, position: ArrayLike, quaternion: ArrayLike, time_ns: int | None, axes: str | None
    ) -> Pose:
        """Returns the pose that `set_pose` was given, or raises ValueError for whatever it would refuse."""
        now_ns, pose = self.engine.time_ns, checked_pose(path, position, quaternion)
        if time_ns is not None and not now_ns <= time_ns <= MAX_TIME_NS:
            raise ValueError(f"{path}: time_ns should be from now ({now_ns}) to {MAX_TIME_NS}, not {time_ns}")
        if axes:
            self.engine.frame_axes(path, axes)
        return pose

    def latest_pose(self, node: int) -> Pose:
        """Returns where a node is now, or where `set_pose` has just sent it."""
        now = self.engine.motion.poses([node], self.engine.time_ns)[0, 0]
        return self.given.next_poses.get(node) or Pose.from_matrix(now)

    def take_over(self, node: int) -> None:
        """Leaves a node at its `latest_pose` with nothing to move it, so that the caller can."""
        if base := self._bases.pop(node, None):
            self.engine.sources.remove(base)
        self.engine.motion.stop_at(node, self.engine.time_ns)
        if pose := self.given.next_poses.get(node):
            self.given.move(node, pose, None, jump=True)

    def cancel_moves(self, nodes: NDArray[np.int32]) -> None:
        """Forgets the moves that these nodes were to make during the next step."""
        for node in self.given.next_poses.keys() & nodes.tolist():
            self.given.cancel(node)

    def drive(self, path: str, forward: float, left: float, yaw_rate: float) -> None:
        """Commands a base until the next call. Raises KeyError or ValueError, and then changes nothing."""
        node = self.engine.motion.node(path)
        base = self._bases.get(node) or self._new_base(self._drivable(path), node)
        try:
            base.command(forward, left, yaw_rate, times_out=False)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if node not in self._bases:
            if self.engine.physics.simulates(node):
                self.engine.physics.connect(node, base)
            else:
                self.given.cancel(node)
                self.engine.motion.stop_at(node, base.first_tick_ns)
            odometer = self.engine.robots.odometer(path)
            odometer.lift()
            base.on_tick = odometer.update
            self._bases[node] = base
            self.engine.sources.append(base)

    def release_bases(self) -> None:
        """Makes every base an ordinary prim again, as is needed before a reset."""
        for node, base in self._bases.items():
            self.engine.sources.remove(base)
            self.engine.physics.disconnect(node)
        self._bases.clear()

    def _warn_of_prim_axes(self, path: str, node: int, pose: Pose) -> None:
        """Warns if a sensor's first pose seems to be meant for its ROS frame, and so would aim it wrongly."""
        to_node = self.engine.frame_axes(path, "ros")
        if to_node is None or np.allclose(to_node, np.eye(3)):
            return
        current = self.engine.motion.poses([node], self.engine.time_ns, to_node)[0, 0]
        aimed = pose.matrix() @ rigid_transform((0, 0, 0), to_node)
        is_its_ros_pose = np.allclose(pose.matrix()[:3, :3], current[:3, :3], atol=_SAME_ROTATION)
        if is_its_ros_pose or (looks_down(aimed) and not looks_down(current)):
            warnings.warn(
                f"{path}: set_pose turns the prim's own axes, which are not the sensor's, so it now looks "
                f"{'at the floor' if looks_down(aimed) else 'elsewhere'}. Pass axes='ros' for +X forward and +Z up, "
                "as in a rig, or axes='prim' if you mean this",
                RuntimeWarning,
                stacklevel=5,
            )

    def _drivable(self, path: str) -> Body:
        bases = {body.path: body for body in self.engine.bodies if not body.trajectory}
        if path not in bases:
            known = f"the bases are {', '.join(bases)}" if bases else "list it under `bases` in a rig"
            raise ValueError(f"{path} is not a base, or a trajectory file moves it; {known}")
        return bases[path]

    def _new_base(self, body: Body, node: int) -> DrivenBase:
        """A base that starts from rest, wherever its prim is at the next tick."""
        motion, now_ns = self.engine.motion, self.engine.time_ns
        start_ns = now_ns + -now_ns % TICK_NS
        origin = Pose.from_matrix(motion.poses([node], start_ns, body.axes)[0, 0])
        base = DrivenBase(body.config, BaseCourse(motion, node, body.axes, body.config), origin, Pose())
        base.reset(start_ns)
        return base


def checked_pose(path: str, position: ArrayLike, quaternion: ArrayLike) -> Pose:
    """Returns the pose that a caller gave for `path`. Raises ValueError if it is not one."""
    x, y, z = _numbers(position, 3)
    if not (abs(x) <= MAX_POSITION_M and abs(y) <= MAX_POSITION_M and abs(z) <= MAX_POSITION_M):
        raise ValueError(f"{path}: the position should be three numbers within {MAX_POSITION_M:g} m, not {position!r}")
    i, j, k, w = _numbers(quaternion, 4)
    length = math.sqrt(i * i + j * j + k * k + w * w)
    if not abs(length - 1) < 0.01:
        raise ValueError(f"{path}: the quaternion should be x, y, z, w of length 1, not {quaternion!r}")
    return Pose((x, y, z), (i / length, j / length, k / length, w / length))


def _numbers(values: ArrayLike, count: int) -> list[float]:
    """Returns `count` floats, which are NaN if `values` has another shape."""
    array = np.array(values, np.float64)
    numbers: list[float] = array.tolist() if array.shape == (count,) else [math.nan] * count
    return numbers
