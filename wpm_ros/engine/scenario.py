"""Changing the world while it runs: spawning, removing, placing and moving things."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import quaternion_product, rigid_transform
from wpm_ros.engine.controls import Controls, checked_pose
from wpm_ros.engine.parts import Parts
from wpm_ros.scene.changes import Moved, Spawned
from wpm_ros.scene.data import Scene
from wpm_ros.scene.edits import spawned_path
from wpm_ros.scene.playback import Playback
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.spawning.orders import MoveAlong, Order, Remove, Spawn
from wpm_ros.spawning.person import LONGEST_WALK_M, Gait
from wpm_ros.spawning.route import length_m, route

_LONGEST_NAME = 200


class Scenario:
    """A scenario edits an engine's world at the engine's present time. Its methods take names as well as paths.

    Each applies whole, or else raises and changes nothing: KeyError for an unknown prim, and otherwise ValueError.
    """

    def __init__(self, controls: Controls) -> None:
        self.controls = controls
        self.engine = controls.engine
        self.parts = Parts()
        self._gaits: WeakKeyDictionary[Spawned, Gait] = WeakKeyDictionary()
        self._arrivals_ns: dict[int, int] = {}
        """When each node that `move_along` has sent on its way gets to its last point."""

    def spawn(self, name: str, part: Scene, position: ArrayLike, xyzw: ArrayLike, *, dynamic: bool = False) -> str:
        """Adds a part that `parts` made, and returns its path."""
        engine = self.engine
        path = self.free_path(name)
        pose = checked_pose(name, position, xyzw)
        if dynamic and not engine.edits.has_dynamics:
            raise ValueError(f"{name}: a dynamic object needs physics, which is off; pass physics=True")
        if dynamic and part.source == "person":
            raise ValueError(f"{name}: a person cannot be dynamic, and moves by move_along")
        try:
            spawned = engine.edits.spawn(engine.time_ns, path, part, pose.matrix(), dynamic=dynamic)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if part.source == "person":
            self._gaits[spawned] = Gait.of(part)
        return path

    def remove(self, name: str) -> None:
        """Removes a prim and all below it."""
        engine = self.engine
        path = engine.path_of(name)
        nodes = engine.motion.nodes.under(path, engine.motion.node(path))
        self._require_no_equipment(path, nodes)
        self.controls.cancel_moves(nodes)
        for node in self._arrivals_ns.keys() & nodes.tolist():
            del self._arrivals_ns[node]
        engine.edits.remove(engine.time_ns, path, nodes)

    def set_pose(
        self,
        name: str,
        position: ArrayLike,
        xyzw: ArrayLike,
        time_ns: int | None = None,
        *,
        teleport: bool,
        axes: str | None = None,
    ) -> None:
        """Gives a prim a world pose, as `Controls.set_pose` does, in place of any path that it is following."""
        engine = self.engine
        path = engine.path_of(name)
        node = engine.motion.node(path)
        if node in self._arrivals_ns:
            self.controls.check_pose(path, position, xyzw, time_ns, axes)
            self._interrupt(path, node)
        jumps = teleport or (time_ns is None and node >= engine.motion.nodes.loaded_count)
        self.controls.set_pose(path, position, xyzw, time_ns, teleport=jumps, axes=axes)
        if engine.edits.listeners:
            engine.edits.announce(Moved(engine.time_ns, path, node))

    def move_along(self, name: str, points: ArrayLike, speed_mps: float) -> None:
        """Sends a prim from where it is through some points. A person or a base turns to face the way it goes."""
        engine, motion, now_ns = self.engine, self.engine.motion, self.engine.time_ns
        path = engine.path_of(name)
        node = motion.node(path)
        try:
            keys = self._route(path, node, points, speed_mps)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        with motion.lock:
            self._interrupt(path, node)
            self.controls.take_over(node)
            motion.drive_along(node, keys)
            self._arrivals_ns[node] = end_ns = int(keys.times_ns[-1])
            if end_ns > now_ns and (gait := self._gait(path)):
                gait.walk(now_ns, end_ns, length_m(keys))
                motion.animate(node, gait.limbs(), Playback())
        engine.edits.announce(Moved(now_ns, path, node))

    def part_for(self, order: Spawn) -> Scene:
        """Returns the part that an order spawns. It changes nothing, so any thread may call it."""
        size = order.size[0] if order.size and len(order.size) == 1 else order.size
        return self.parts.make(order.source, size, order.material, order.label)

    def apply(self, order: Order, time_ns: int) -> str:
        """Applies an order as of a time that no earlier order is later than, and returns the prim's path."""
        with self._as_of(time_ns):
            if isinstance(order, Spawn):
                return self.spawn(order.name, self.part_for(order), order.position, order.xyzw, dynamic=order.dynamic)
            path = self.engine.path_of(order.path)
            if isinstance(order, Remove):
                self.remove(path)
            elif isinstance(order, MoveAlong):
                self.move_along(path, order.points, order.speed)
            else:
                jumps = order.teleport or order.time_ns is None
                self.set_pose(path, order.position, order.xyzw, order.time_ns, teleport=jumps, axes=order.axes)
        return path

    def reset(self) -> None:
        """Forgets what was under way. The engine's own reset undoes the edits."""
        self.controls.release_bases()
        self._arrivals_ns.clear()

    def free_path(self, name: str) -> str:
        """Returns the path that a new object of this name would get. Raises ValueError if it cannot have the name."""
        if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable() and "/" not in name):
            raise ValueError(f"a name should be 1 to {_LONGEST_NAME} printable characters without a /, not {name!r}")
        path = spawned_path(name)
        if name in self.engine.names or path in self.engine.edits.spawned or path in self.engine.scene.hierarchy.nodes:
            raise NameTakenError(f"the name {name} is taken by {self.engine.names.get(name, path)}")
        return path

    @contextmanager
    def _as_of(self, time_ns: int) -> Iterator[None]:
        """Has edits count from another time, for a clock that started late or jumped past them."""
        now_ns = self.engine.time_ns
        self.engine.time_ns = self.controls.given.time_ns = time_ns
        try:
            yield
        finally:
            self.engine.time_ns = self.controls.given.time_ns = now_ns

    def _require_no_equipment(self, path: str, nodes: NDArray[np.int32]) -> None:
        engine = self.engine
        if nodes[0] >= engine.motion.nodes.loaded_count:
            return
        equipment = [tile for definition in engine.definitions for tile in definition.tiles]
        equipment += [body.path for body in engine.bodies]
        is_carried = np.isin([engine.scene.hierarchy.nodes.get(each, -1) for each in equipment], nodes)
        if is_carried.any():
            raise ValueError(
                f"{path} cannot be removed, since the sensor or body {equipment[is_carried.argmax()]} would go "
                "with it; move it away with set_pose"
            )

    def _route(self, path: str, node: int, points: ArrayLike, speed_mps: float) -> Trajectory:
        body = next((body for body in self.engine.bodies if body.path == path), None)
        if body and body.trajectory:
            raise ValueError("a trajectory file moves it")
        if self.engine.physics.simulates(node):
            raise ValueError("physics moves it, since it is a solid base or a rigid body; use drive or set_pose")
        is_person = self._gait(path) is not None
        node_in_frame = Pose.from_matrix(rigid_transform((0, 0, 0), body.axes.T)) if body else Pose()
        start = self.controls.latest_pose(node) @ node_in_frame.inverse()
        keys = route(self.engine.time_ns, start, points, speed_mps, turns=is_person or body is not None)
        if is_person and length_m(keys) > LONGEST_WALK_M:
            raise ValueError(f"one walk can be {LONGEST_WALK_M:,.0f} m long, and this is {length_m(keys):,.0f} m")
        rotations = quaternion_product(tuple(keys.rotations.T), node_in_frame.rotation)
        return replace(keys, rotations=np.column_stack(rotations))

    def _interrupt(self, path: str, node: int) -> None:
        """Stops a prim where it is, if it is following a path."""
        motion, now_ns = self.engine.motion, self.engine.time_ns
        if self._arrivals_ns.pop(node, now_ns) > now_ns:
            motion.stop_at(node, now_ns)
            if gait := self._gait(path):
                gait.stop(now_ns)
                motion.animate(node, gait.limbs(), Playback())

    def _gait(self, path: str) -> Gait | None:
        spawned = self.engine.edits.spawned.get(path)
        return self._gaits.get(spawned) if spawned else None


class NameTakenError(ValueError):
    """Something already has the name that a spawned object was to get."""
