"""Where every node of a scene is at any time: its animation, unless poses from outside drive it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats, quaternion_from_matrix, split_stretch, without_scale
from wpm_ros.core.suggest import suggest
from wpm_ros.scene.animations import Animations
from wpm_ros.scene.data import Hierarchy, Scene
from wpm_ros.scene.drive import Drive
from wpm_ros.scene.nodes import WORLD, NodeTable
from wpm_ros.scene.playback import Playback, times_between
from wpm_ros.scene.trajectory import Bundle, KeyTimes, Trajectory, evaluate

__all__ = ["NEVER_NS", "WORLD", "Anchoring", "Motion"]

NEVER_NS = 2**63 - 1
"""The time of removal of a node that has not been removed."""

_ALWAYS = -(2**62)
_KEPT_KEYS = 8
_FEW_NODES = 8


@dataclass(frozen=True, eq=False)
class Anchoring:
    """An anchoring gives each node as a fixed offset from its anchor, the nearest moving node at or above it."""

    anchors: NDArray[np.int32]
    offsets: Floats
    """The [nodes, 4, 4] transforms from node to anchor."""


class Motion:
    """Motion gives the pose of every node of a scene at any time.

    A node moves as it was authored until poses from outside drive it. One thread may read while another adds poses.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.gravity = scene.physics.gravity
        """In m/s^2, along the axes of the world."""
        self.nodes = NodeTable(scene.hierarchy)
        self.lock = threading.RLock()
        """Hold this to read several things that have to agree."""
        count = len(self.nodes.parents)
        self._drives: dict[int, Drive] = {}
        self._is_driven = np.zeros(count, bool)
        self._authored = dict(scene.hierarchy.animations)
        self._animations = Animations(count)
        self._animations.set(WORLD, self._authored, Playback(0, scene.loop_ns))
        self.removed_ns = np.full(count, NEVER_NS)
        """When each node was removed."""
        self.anchoring = Anchoring(np.full(count, WORLD, np.int32), np.zeros((count, 4, 4)))
        """The present anchoring. Its arrays change in place, and it is then replaced, when a node is first driven."""
        self.anchoring.offsets[WORLD] = np.eye(4)
        self._anchor_from(WORLD)
        self.revision = 0
        """A number that grows whenever a pose is added or the poses are reset."""
        self.epoch = 0
        """A number that grows whenever nodes may have come to rest. Until then, more of them only start to move."""

    def node(self, path: str) -> int:
        """Returns the node of a prim. Raises KeyError, naming the nearest path, if there is no such prim."""
        with self.lock:
            node = self.nodes.find(path)
            if node is None:
                hint = suggest(path, self.nodes.paths_as_deep_as(path))
                raise KeyError(f"{self._scene.source} has no prim {path}{hint}")
            if self.removed_ns.item(node) != NEVER_NS:
                raise KeyError(f"{self._scene.source} has no prim {path}, since it was removed")
        return node

    def path(self, node: int) -> str:
        """Returns the node's path, or for a point instance that of its instancer."""
        with self.lock:
            return self.nodes.path(node)

    def parent(self, node: int) -> int:
        """Returns the node's parent, or `WORLD`."""
        return int(self.nodes.parents[node])

    def matrices(self, nodes: Sequence[int] | NDArray[np.int32], times_ns: ArrayLike) -> Floats:
        """Returns the [nodes, times, 4, 4] transforms from node to world, scale included."""
        with self.lock:
            times_ns = np.atleast_1d(np.asarray(times_ns, np.int64))
            if (drive := self._sole_drive(nodes)) and (times_ns >= drive.since_ns).all():
                moved = evaluate([drive.trajectory], times_ns) @ drive.stretch
            elif (anchor := self._sole_animated(nodes)) is not None:
                moved = np.empty((1, len(times_ns), 4, 4))
                self._animations.write(moved, anchor, times_ns)
                moved = self.anchoring.offsets[self.nodes.parents[anchor], None] @ moved
            else:
                anchors, rows = np.unique(self.anchoring.anchors[nodes], return_inverse=True)
                moved = self._anchor_matrices(anchors, times_ns)[rows]
            matrices: Floats = moved @ self.anchoring.offsets[nodes][:, None]
        return matrices

    def matrices_at(self, nodes: NDArray[np.int32], times_ns: NDArray[np.int64]) -> Floats:
        """Returns the [nodes, 4, 4] transforms from node to world, with each node at its own time."""
        with self.lock:
            anchors, offsets = self.anchoring.anchors, self.anchoring.offsets
            matrices, above = offsets[nodes], anchors[nodes]
            climbing = np.flatnonzero(above != WORLD)
            while len(climbing):
                own, is_driven = self._own_matrices(above[climbing], times_ns[climbing])
                parents = np.where(is_driven, WORLD, self.nodes.parents[above[climbing]])
                matrices[climbing] = offsets[parents] @ own @ matrices[climbing]
                above[climbing] = anchors[parents]
                climbing = climbing[above[climbing] != WORLD]
        return matrices

    def poses(self, nodes: Sequence[int], times_ns: ArrayLike, axes: Floats | None = None) -> Floats:
        """Returns `matrices` without their scale, for a frame that the [3, 3] rotation `axes` takes to the node's."""
        return without_scale(self.matrices(nodes, times_ns), axes)

    def pose(self, node: int, time_ns: int, axes: Floats | None = None) -> tuple[Floats, Floats]:
        """Returns one of `poses`, as a position and an xyzw quaternion."""
        matrix = self.poses([node], time_ns, axes)[0, 0]
        return matrix[:3, 3], quaternion_from_matrix(matrix[:3, :3])

    def key_times(self, nodes: Sequence[int] | NDArray[np.int32], start_ns: int, end_ns: int) -> NDArray[np.int64]:
        """Returns the sorted times in (start, end] at which the motion of any of `nodes` has a key."""
        return self.keys_and_jumps(nodes, start_ns, end_ns)[0]

    def jump_times(self, nodes: Sequence[int] | NDArray[np.int32], start_ns: int, end_ns: int) -> NDArray[np.int64]:
        """Returns the key times at which a pose may jump. A nanosecond earlier it is still the old pose."""
        return self.keys_and_jumps(nodes, start_ns, end_ns)[1]

    def keys_and_jumps(
        self, nodes: Sequence[int] | NDArray[np.int32], start_ns: int, end_ns: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns both `key_times` and `jump_times`, for the cost of one."""
        with self.lock:
            if (drive := self._sole_drive(nodes)) and drive.since_ns <= start_ns:
                times_ns = times_between(drive.trajectory.times_ns, start_ns, end_ns)
                if (times_ns[1:] > times_ns[:-1]).all():
                    return times_ns.copy(), np.empty(0, np.int64)
            sources = self._sole_animated(nodes)
            if sources is None:
                sources = self._with_ancestors(self.anchoring.anchors[nodes])
            keys = self._keys_of(sources, start_ns, end_ns)
        return np.unique(keys.times_ns), np.unique(keys.times_ns[keys.is_jump])

    def own_key_times(
        self, nodes: NDArray[np.int32], start_ns: int, end_ns: int
    ) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Returns the times between which each node moves smoothly, as sorted pairs of an index of `nodes` and a time.

        They are the window's ends, the keys of the node and of those above it, and the nanosecond before each jump.
        """
        with self.lock:
            anchors, parents = self.anchoring.anchors, self.nodes.parents
            sources = self._with_ancestors(anchors[nodes])
            keys = self._keys_of(sources, start_ns, end_ns)
        key_sources = np.concatenate([keys.owners, keys.owners[keys.is_jump]])
        key_times_ns = np.concatenate([keys.times_ns, keys.times_ns[keys.is_jump] - 1])[np.argsort(key_sources)]
        source_counts = np.bincount(key_sources, minlength=len(sources))
        source_ends = np.cumsum(source_counts)

        climbing, above = np.arange(len(nodes)), anchors[nodes]
        owners, times_ns = [np.tile(climbing, 2)], [np.repeat([start_ns, end_ns], len(nodes))]
        while len(climbing):
            places = sources.searchsorted(above)
            counts = source_counts[places]
            owners.append(np.repeat(climbing, counts))
            entries = np.repeat(source_ends[places] - np.cumsum(counts), counts) + np.arange(counts.sum())
            times_ns.append(key_times_ns[entries])
            moves = above != WORLD
            climbing, above = climbing[moves], anchors[parents[above[moves]]]
        return _sorted_pairs(np.concatenate(owners), np.concatenate(times_ns))

    def drive(self, node: int, time_ns: int, position: ArrayLike, rotation: ArrayLike, *, jump: bool = False) -> None:
        """Adds one world pose (metres, unit xyzw), replacing any at the same time.

        The node moves there from the key before, or with `jump` keeps its course until then. Before its
        first pose it moves as authored.
        """
        with self.lock:
            keys = [(time_ns, position, rotation)]
            if jump:
                keys.insert(0, (time_ns, *self.pose(node, time_ns)))
            self.drive_along(node, Trajectory.from_keys(keys))

    def drive_along(self, node: int, added: Trajectory, *, in_parent: bool = False) -> None:
        """Adds a batch of world poses, which replace any that the node has within their span of time.

        With `in_parent` they are relative to the node's parent, and so ride on it. The node must have no scale.
        """
        first_ns, last_ns = int(added.times_ns[0]), int(added.times_ns[-1])
        with self.lock:
            self.revision += 1
            if node not in self._drives or self._drives[node].in_parent != in_parent:
                self._start_drive(node, added, first_ns, in_parent=in_parent)
                return
            drive = self._drives[node]
            old = drive.trajectory
            if first_ns > drive.last_ns:
                drive.replace_keys(Trajectory.joined(old, added))
                return
            first, last = old.times_ns.searchsorted([first_ns, last_ns + 1])
            if old.jumps_at(first_ns) and not added.jumps_at(first_ns):
                first += 1  # Correcting where a jump lands leaves it a jump.
            trajectory = Trajectory.joined(old.part(0, first), added, old.part(last))
            drive.replace_keys(trajectory)
            drive.since_ns = min(drive.since_ns, first_ns)

    def move_on(self, node: int, start_ns: int, end_ns: int, pose: Pose) -> None:
        """Holds a node until `start_ns`, and has it reach a pose at `end_ns`. With no time between them it jumps."""
        with self.lock:
            drive = self._drives.get(node)
            if drive and not drive.in_parent and start_ns <= drive.last_ns < end_ns:
                self.revision += 1
                drive.append(end_ns, *pose)
            else:
                self.hold(node, start_ns)
                self.drive(node, end_ns, *pose, jump=end_ns == start_ns)

    def stop_at(self, node: int, time_ns: int) -> None:
        """Drops the node's poses after `time_ns`, so that it stays where it is then."""
        with self.lock:
            last_ns = self.last_pose_ns(node)
            if last_ns is not None and last_ns > time_ns:
                self.drive(node, time_ns, *self.pose(node, time_ns))
                drive = self._drives[node]
                end = int(drive.trajectory.times_ns.searchsorted(time_ns, "right"))
                drive.replace_keys(drive.trajectory.part(0, end))

    def hold(self, node: int, time_ns: int) -> None:
        """Keeps the node where it is until `time_ns`, so that its next move starts then.

        It does nothing if the node already has a pose at or after that time.
        """
        with self.lock:
            last_ns = self.last_pose_ns(node)
            if last_ns is None or last_ns < time_ns:
                self.drive(node, time_ns, *self.pose(node, time_ns))

    def follow(self, node: int, trajectory: Trajectory) -> None:
        """Gives the node a whole world trajectory, which is kept for good."""
        with self.lock:
            self.revision += 1
            self._start_drive(node, trajectory, _ALWAYS)

    def place(self, node: int, matrix: Floats) -> None:
        """Fixes the node at a [4, 4] transform to its parent for good, in place of any motion of its own."""
        with self.lock:
            self.nodes.matrices[node] = matrix
            if self._authored.pop(node, None):
                self._animations.set(WORLD, self._authored, Playback(0, self._scene.loop_ns))
            self._drives.pop(node, None)
            self._is_driven[node] = False
            self.epoch += 1
            self._reanchor(node)

    def add(self, root: int, path: str, matrix: Floats, part: Hierarchy, playback: Playback) -> None:
        """Adds a hierarchy below a new root, which rests at a [4, 4] world pose. `root` starts a free run of nodes."""
        with self.lock:
            self.nodes.add(root, path, matrix, part)
            self.removed_ns[root : root + 1 + len(part.parents)] = NEVER_NS
            self.animate(root, part.animations, playback)
            self._anchor_from(root)

    def animate(self, root: int, animations: Mapping[int, Trajectory], playback: Playback) -> None:
        """Replaces the animations of an added hierarchy by others of the same nodes, which it numbers from zero."""
        with self.lock:
            self._animations.set(root, {root + 1 + node: keys for node, keys in animations.items()}, playback)

    def remove(self, nodes: NDArray[np.int32], time_ns: int) -> None:
        """Marks nodes as removed from `time_ns` on. They keep their motion, for the captures that began earlier."""
        with self.lock:
            self.removed_ns[nodes] = np.minimum(self.removed_ns[nodes], time_ns)

    def restore_removed(self) -> None:
        """Brings back the loaded nodes that were removed."""
        with self.lock:
            self.removed_ns[: self.nodes.loaded_count] = NEVER_NS

    def drop(self, root: int) -> None:
        """Frees the nodes of an added hierarchy."""
        with self.lock:
            nodes = self.nodes.drop(root)
            self._animations.set(root, {}, Playback())
            for node in np.flatnonzero(self._is_driven[root : nodes.stop]).tolist():
                del self._drives[root + node]
            self._is_driven[root : nodes.stop] = False

    def is_driven(self, node: int) -> bool:
        """Says whether `drive` moves the node or one above it, so that its future is not known."""
        return self.known_until_ns(node) is not None

    def is_authored(self, node: int) -> bool:
        """Says whether only the stage moves the node and those above it. That holds until `anchoring` is replaced."""
        while node != WORLD and node not in self._drives:
            node = self.parent(node)
        return node == WORLD

    def known_until_ns(self, node: int) -> int | None:
        """Returns the time of the latest pose from `drive` that moves the node, or None if its future is known."""
        anchors, parents = self.anchoring.anchors, self.nodes.parents
        anchor = int(anchors[node])
        joint_ends_ns = []  # A joint at rest adds no keys, so joints count only where nothing else moves the node.
        while anchor != WORLD:
            if drive := self._drives.get(anchor):
                if drive.since_ns == _ALWAYS:
                    break
                if not drive.in_parent:
                    return drive.last_ns
                joint_ends_ns.append(drive.last_ns)
            anchor = int(anchors[parents[anchor]])
        return max(joint_ends_ns, default=None)

    def carrying_keys(self, node: int) -> Trajectory | None:
        """Returns the poses from outside of the node's anchor, on which it is fixed, if that has any."""
        with self.lock:
            drive = self._drives.get(int(self.anchoring.anchors[node]))
            return drive.trajectory if drive and not drive.in_parent else None

    def knows_velocity(self, node: int) -> bool:
        """Says whether the latest pose of the node's anchor came with a velocity, so that no IMU has to wait."""
        keys = self.carrying_keys(node)
        return keys is not None and keys.velocities is not None and not np.isnan(keys.velocities[-1, 0])

    def last_pose_ns(self, node: int) -> int | None:
        """Returns the time of the node's latest world pose from outside, if it has any."""
        drive = self._drives.get(node)
        return drive.last_ns if drive and not drive.in_parent else None

    def forget_before(self, time_ns: int) -> None:
        """Drops the poses that only earlier times need, so that memory stays flat."""
        with self.lock:
            for drive in self._drives.values():
                old = drive.trajectory
                first = int(old.times_ns.searchsorted(time_ns)) - _KEPT_KEYS
                if first > 0 and drive.since_ns != _ALWAYS:
                    drive.replace_keys(old.part(first))

    def reset(self) -> None:
        """Forgets every pose that `drive` added."""
        with self.lock:
            self.revision += 1
            self.epoch += 1
            for node in [node for node, drive in self._drives.items() if drive.since_ns != _ALWAYS]:
                del self._drives[node]
                self._is_driven[node] = False
                self._reanchor(node)

    def _start_drive(self, node: int, trajectory: Trajectory, since_ns: int, *, in_parent: bool = False) -> None:
        stretch = np.eye(4)
        stretch[:3, :3] = split_stretch(self.matrices([node], 0)[0, 0, :3, :3])[1]
        self._drives[node] = Drive(trajectory, since_ns, stretch, in_parent=in_parent)
        self._is_driven[node] = True
        self._reanchor(node)

    def _sole_anchor(self, nodes: Sequence[int] | NDArray[np.int32]) -> int:
        """Returns the anchor on which a few nodes are all fixed, as a robot's sensors are, if nothing above it moves.

        Otherwise it returns `WORLD`. Such nodes are posed for every capture, so they are worth a short cut.
        """
        if not 0 < len(nodes) <= _FEW_NODES:
            return WORLD
        anchors = self.anchoring.anchors
        anchor, *others = {anchors.item(node) for node in nodes}
        return WORLD if others or anchor == WORLD or anchors[self.nodes.parents[anchor]] != WORLD else anchor

    def _sole_drive(self, nodes: Sequence[int] | NDArray[np.int32]) -> Drive | None:
        """Returns the world poses from outside that move the `_sole_anchor`, if it has any."""
        drive = self._drives.get(self._sole_anchor(nodes))
        return None if drive is None or drive.in_parent else drive

    def _sole_animated(self, nodes: Sequence[int] | NDArray[np.int32]) -> NDArray[np.int32] | None:
        """Returns the `_sole_anchor` as an array, if only its animation moves it."""
        anchor = self._sole_anchor(nodes)
        return None if anchor == WORLD or anchor in self._drives else np.array([anchor], np.int32)

    def _reanchor(self, node: int) -> None:
        self._anchor_from(node)
        self.anchoring = replace(self.anchoring)

    def _anchor_from(self, node: int) -> None:
        """Works out the anchors and offsets of a node and of all below it."""
        parents, anchors, offsets = self.nodes.parents, self.anchoring.anchors, self.anchoring.offsets
        for level in self.nodes.levels_from(node):
            moves = self._is_driven[level] | self._animations.has(level)
            anchors[level] = np.where(moves, level, anchors[parents[level]])
            fixed = level[~moves]
            offsets[fixed] = offsets[parents[fixed]] @ self.nodes.matrices[fixed]
            offsets[level[moves]] = np.eye(4)

    def _with_ancestors(self, anchors: NDArray[np.int32]) -> NDArray[np.int32]:
        """Returns the anchors and all those above them, sorted: the world first, and parents before children."""
        nodes = np.unique(np.append(anchors, np.int32(WORLD)))
        above = self._anchors_above(nodes[1:])
        while len(above):
            nodes = np.union1d(nodes, above)
            above = self._anchors_above(above)
        return nodes

    def _anchors_above(self, nodes: NDArray[np.int32]) -> NDArray[np.int32]:
        """Returns the anchors of the nodes' parents, leaving out the world."""
        above = self.anchoring.anchors[self.nodes.parents[nodes]]
        return above[above != WORLD]

    def _anchor_matrices(self, anchors: NDArray[np.int32], times_ns: NDArray[np.int64]) -> Floats:
        """Returns the [anchors, times, 4, 4] transforms from anchor to world."""
        if len(anchors) == 1 and anchors[0] == WORLD:
            return np.tile(np.eye(4), (1, len(times_ns), 1, 1))
        nodes = self._with_ancestors(anchors)
        parents = self.nodes.parents[nodes]
        matrices = np.repeat(self.nodes.matrices[nodes, None], len(times_ns), 1)
        self._animations.write(matrices, nodes, times_ns)
        matrices[1:] = self.anchoring.offsets[parents[1:], None] @ matrices[1:]

        drives = self._drives_among(nodes)
        driven, taken_over = np.empty_like(matrices), np.zeros(matrices.shape[:2], bool)
        if drives:
            stretches = np.array([drive.stretch for drive in drives.values()])[:, None]
            driven[list(drives)] = evaluate([drive.trajectory for drive in drives.values()], times_ns) @ stretches
            taken_over[list(drives)] = times_ns >= np.array([[drive.since_ns] for drive in drives.values()])
        if jointed := [row for row, drive in drives.items() if drive.in_parent]:
            moved = self.anchoring.offsets[parents[jointed], None] @ driven[jointed]
            matrices[jointed] = np.where(taken_over[jointed, :, None, None], moved, matrices[jointed])
            taken_over[jointed] = False

        parent_rows = nodes.searchsorted(self.anchoring.anchors[parents]) - 1
        for depth, level in enumerate(_levels(parent_rows[1:])):
            rows = level + 1
            if depth:
                matrices[rows] = matrices[parent_rows[rows] + 1] @ matrices[rows]
            if drives:
                matrices[rows] = np.where(taken_over[rows, :, None, None], driven[rows], matrices[rows])
        selected: Floats = matrices[nodes.searchsorted(anchors)]
        return selected

    def _own_matrices(
        self, anchors: NDArray[np.int32], times_ns: NDArray[np.int64]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Returns each anchor's transform at its own time, and whether that leads to the world or to its parent."""
        matrices = self.nodes.matrices[anchors]
        self._animations.write(matrices[:, None], anchors, times_ns[:, None])

        is_driven = self._is_driven[anchors]
        if is_driven.any():
            driven, drive_rows = np.unique(anchors[is_driven], return_inverse=True)
            drives = [self._drives[node] for node in driven.tolist()]
            has_started = times_ns[is_driven] >= np.array([drive.since_ns for drive in drives])[drive_rows]
            is_driven[is_driven] = has_started
            drive_rows = drive_rows[has_started]
            first_ns, last_ns = int(times_ns.min()), int(times_ns.max())
            bundle = Bundle([drive.trajectory.around(first_ns, last_ns) for drive in drives])
            stretches = np.array([drive.stretch for drive in drives])[drive_rows]
            matrices[is_driven] = bundle.matrices(drive_rows, times_ns[is_driven, None])[:, 0] @ stretches
            is_driven[is_driven] = np.array([not drive.in_parent for drive in drives])[drive_rows]
        return matrices, is_driven

    def _keys_of(self, sources: NDArray[np.int32], start_ns: int, end_ns: int) -> KeyTimes:
        """Returns the keys in (start, end] of the sorted `sources`' own motion. The owners are indices of `sources`."""
        authored = sources.copy()
        parts = [KeyTimes(np.empty(0, np.intp), np.empty(0, np.int64), np.empty(0, bool))]
        for place, drive in self._drives_among(sources).items():
            times_ns = times_between(drive.trajectory.times_ns, start_ns, end_ns)
            is_jump = times_ns == drive.since_ns  # The first pose from outside may be anywhere.
            is_jump[1:] |= times_ns[1:] == times_ns[:-1]
            parts.append(KeyTimes(np.full(len(times_ns), place), times_ns, is_jump))
            if drive.since_ns <= start_ns:
                authored[place] = WORLD
        parts += self._animations.keys(authored, start_ns, end_ns)
        return KeyTimes(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _drives_among(self, nodes: NDArray[np.int32]) -> dict[int, Drive]:
        """Returns the drives of the sorted `nodes`, each under its node's index among them."""
        if not self._drives:
            return {}
        places = nodes.searchsorted(list(self._drives)).clip(max=len(nodes) - 1).tolist()
        return {at: drive for at, (node, drive) in zip(places, self._drives.items(), strict=True) if nodes[at] == node}


def _sorted_pairs(owners: NDArray[np.intp], times_ns: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Returns the distinct pairs of an owner and a time, sorted by owner and then by time."""
    order = np.lexsort((times_ns, owners))
    owners, times_ns = owners[order], times_ns[order]
    is_first = np.append(True, (np.diff(owners) != 0) | (np.diff(times_ns) != 0))
    return owners[is_first], times_ns[is_first]


def _levels(parents: NDArray[np.integer]) -> list[NDArray[np.intp]]:
    """Returns the nodes at each depth, from the roots down."""
    levels, reached = [], parents < 0
    while reached.any():
        levels.append(np.flatnonzero(reached))
        reached = reached[parents] & (parents >= 0)
    return levels
