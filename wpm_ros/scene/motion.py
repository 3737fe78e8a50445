"""Where every node of a scene is at any time: its animation, unless poses from outside drive it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.rotations import Floats, quaternion_from_matrix, split_stretch, without_scale
from wpm_ros.core.suggest import suggest
from wpm_ros.scene.data import Scene
from wpm_ros.scene.trajectory import Bundle, KeyTimes, Trajectory, evaluate

WORLD = -1
"""The anchor of whatever never moves."""

_ALWAYS = -(2**62)
_KEPT_KEYS = 8
_MOST_SUGGESTIONS = 2000


@dataclass(frozen=True, eq=False)
class Anchoring:
    """An anchoring gives each node as a fixed offset from its anchor, the nearest moving node at or above it."""

    anchors: NDArray[np.int32]
    offsets: Floats
    """The [nodes, 4, 4] transforms from node to anchor."""


@dataclass(frozen=True, eq=False)
class _Drive:
    """A drive is the world poses that replace a node's authored motion from `since_ns` on."""

    trajectory: Trajectory
    since_ns: int
    stretch: Floats
    """The [4, 4] scale that the node keeps."""
    in_parent: bool = False
    """Whether the poses lead to the node's parent instead, as those of a jointed link do."""


class Motion:
    """Motion gives the pose of every node of a scene at any time.

    A node moves as it was authored until poses from outside drive it. One thread may read while another adds poses.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._hierarchy = scene.hierarchy
        self._levels = _levels(scene.hierarchy.parents)
        self._lock = threading.RLock()
        self._drives: dict[int, _Drive] = {}
        self._bundle_animations()
        self.anchoring = self._find_anchors()
        """The present anchoring. It is replaced, never changed, when a node is first driven."""
        self.revision = 0
        """A number that grows whenever a pose is added or the poses are reset."""

    def node(self, path: str) -> int:
        """Returns the node of a prim. Raises KeyError, naming the nearest path, if there is no such prim."""
        if path not in self._hierarchy.nodes:
            raise KeyError(f"{self._scene.source} has no prim {path}{suggest(path, self._paths_as_deep_as(path))}")
        return self._hierarchy.nodes[path]

    def parent(self, node: int) -> int:
        """Returns the node's parent, or `WORLD`."""
        return int(self._hierarchy.parents[node])

    def matrices(self, nodes: Sequence[int] | NDArray[np.int32], times_ns: ArrayLike) -> Floats:
        """Returns the [nodes, times, 4, 4] transforms from node to world, scale included."""
        with self._lock:
            anchors, rows = np.unique(self.anchoring.anchors[nodes], return_inverse=True)
            moved = self._anchor_matrices(anchors, np.atleast_1d(np.asarray(times_ns, np.int64)))
            matrices: Floats = moved[rows] @ self.anchoring.offsets[nodes][:, None]
        return matrices

    def matrices_at(self, nodes: NDArray[np.int32], times_ns: NDArray[np.int64]) -> Floats:
        """Returns the [nodes, 4, 4] transforms from node to world, with each node at its own time."""
        with self._lock:
            anchors, offsets = self.anchoring.anchors, self.anchoring.offsets
            matrices, above = offsets[nodes], anchors[nodes]
            climbing = np.flatnonzero(above != WORLD)
            while len(climbing):
                own, is_driven = self._own_matrices(above[climbing], times_ns[climbing])
                parents = np.where(is_driven, WORLD, self._hierarchy.parents[above[climbing]])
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
        with self._lock:
            keys = self._keys_of(self._with_ancestors(self.anchoring.anchors[nodes]), start_ns, end_ns)
        return np.unique(keys.times_ns), np.unique(keys.times_ns[keys.is_jump])

    def own_key_times(
        self, nodes: NDArray[np.int32], start_ns: int, end_ns: int
    ) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Returns the times between which each node moves smoothly, as sorted pairs of an index of `nodes` and a time.

        They are the window's ends, the keys of the node and of those above it, and the nanosecond before each jump.
        """
        with self._lock:
            anchors, parents = self.anchoring.anchors, self._hierarchy.parents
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
        with self._lock:
            keys = [(time_ns, position, rotation)]
            if jump:
                keys.insert(0, (time_ns, *self.pose(node, time_ns)))
            self.drive_along(node, Trajectory.from_keys(keys))

    def drive_along(self, node: int, added: Trajectory, *, in_parent: bool = False) -> None:
        """Adds a batch of world poses, which replace any that the node has within their span of time.

        With `in_parent` they are relative to the node's parent, and so ride on it. The node must have no scale.
        """
        first_ns, last_ns = int(added.times_ns[0]), int(added.times_ns[-1])
        with self._lock:
            self.revision += 1
            if node not in self._drives or self._drives[node].in_parent != in_parent:
                self._start_drive(node, added, first_ns, in_parent=in_parent)
                return
            drive = self._drives[node]
            old = drive.trajectory
            first, last = old.times_ns.searchsorted([first_ns, last_ns + 1])
            if old.jumps_at(first_ns) and not added.jumps_at(first_ns):
                first += 1  # Correcting where a jump lands leaves it a jump.
            trajectory = Trajectory.joined(old.part(0, first), added, old.part(last))
            self._drives[node] = replace(drive, trajectory=trajectory, since_ns=min(drive.since_ns, first_ns))

    def stop_at(self, node: int, time_ns: int) -> None:
        """Drops the node's poses after `time_ns`, so that it stays where it is then."""
        with self._lock:
            last_ns = self.last_pose_ns(node)
            if last_ns is not None and last_ns > time_ns:
                self.drive(node, time_ns, *self.pose(node, time_ns))
                drive = self._drives[node]
                end = int(drive.trajectory.times_ns.searchsorted(time_ns, "right"))
                self._drives[node] = replace(drive, trajectory=drive.trajectory.part(0, end))

    def hold(self, node: int, time_ns: int) -> None:
        """Keeps the node where it is until `time_ns`, so that its next move starts then.

        It does nothing if the node already has a pose at or after that time.
        """
        with self._lock:
            last_ns = self.last_pose_ns(node)
            if last_ns is None or last_ns < time_ns:
                self.drive(node, time_ns, *self.pose(node, time_ns))

    def follow(self, node: int, trajectory: Trajectory) -> None:
        """Gives the node a whole world trajectory, which is kept for good."""
        with self._lock:
            self.revision += 1
            self._start_drive(node, trajectory, _ALWAYS)

    def place(self, node: int, matrix: Floats) -> None:
        """Fixes the node at a [4, 4] transform to its parent for good, in place of any motion of its own."""
        with self._lock:
            matrices = self._hierarchy.matrices.copy()
            matrices[node] = matrix
            animations = {other: keys for other, keys in self._hierarchy.animations.items() if other != node}
            self._hierarchy = replace(self._hierarchy, matrices=matrices, animations=animations)
            self._bundle_animations()
            self._drives.pop(node, None)
            self.anchoring = self._find_anchors()

    def is_driven(self, node: int) -> bool:
        """Says whether `drive` moves the node or one above it, so that its future is not known."""
        return self.known_until_ns(node) is not None

    def known_until_ns(self, node: int) -> int | None:
        """Returns the time of the latest pose from `drive` that moves the node, or None if its future is known."""
        anchors, parents = self.anchoring.anchors, self._hierarchy.parents
        anchor = int(anchors[node])
        joint_ends_ns = []  # A joint at rest adds no keys, so joints count only where nothing else moves the node.
        while anchor != WORLD:
            if drive := self._drives.get(anchor):
                if drive.since_ns == _ALWAYS:
                    break
                if not drive.in_parent:
                    return int(drive.trajectory.times_ns[-1])
                joint_ends_ns.append(int(drive.trajectory.times_ns[-1]))
            anchor = int(anchors[parents[anchor]])
        return max(joint_ends_ns, default=None)

    def carrying_keys(self, node: int) -> Trajectory | None:
        """Returns the poses from outside of the node's anchor, on which it is fixed, if that has any."""
        drive = self._drives.get(int(self.anchoring.anchors[node]))
        return drive.trajectory if drive and not drive.in_parent else None

    def knows_velocity(self, node: int) -> bool:
        """Says whether the latest pose of the node's anchor came with a velocity, so that no IMU has to wait."""
        keys = self.carrying_keys(node)
        return keys is not None and keys.velocities is not None and not np.isnan(keys.velocities[-1, 0])

    def last_pose_ns(self, node: int) -> int | None:
        """Returns the time of the node's latest world pose from outside, if it has any."""
        drive = self._drives.get(node)
        return int(drive.trajectory.times_ns[-1]) if drive and not drive.in_parent else None

    def forget_before(self, time_ns: int) -> None:
        """Drops the poses that only earlier times need, so that memory stays flat."""
        with self._lock:
            for node, drive in self._drives.items():
                old = drive.trajectory
                first = int(old.times_ns.searchsorted(time_ns)) - _KEPT_KEYS
                if first > 0 and drive.since_ns != _ALWAYS:
                    self._drives[node] = replace(drive, trajectory=old.part(first))

    def reset(self) -> None:
        """Forgets every pose that `drive` added."""
        with self._lock:
            self.revision += 1
            kept = {node: drive for node, drive in self._drives.items() if drive.since_ns == _ALWAYS}
            if len(kept) < len(self._drives):
                self._drives = kept
                self.anchoring = self._find_anchors()

    def _paths_as_deep_as(self, path: str) -> list[str]:
        """Returns some paths as deep as `path`, since comparing it with all of a large scene takes seconds."""
        depth = f"/{path.strip('/')}".count("/")
        return list(islice((other for other in self._hierarchy.nodes if other.count("/") == depth), _MOST_SUGGESTIONS))

    def _start_drive(self, node: int, trajectory: Trajectory, since_ns: int, *, in_parent: bool = False) -> None:
        stretch = np.eye(4)
        stretch[:3, :3] = split_stretch(self.matrices([node], 0)[0, 0, :3, :3])[1]
        self._drives[node] = _Drive(trajectory, since_ns, stretch, in_parent)
        self.anchoring = self._find_anchors()

    def _find_anchors(self) -> Anchoring:
        parents = self._hierarchy.parents
        moving = np.zeros(len(parents), bool)
        moving[[*self._hierarchy.animations, *self._drives]] = True
        # The extra last row is the world, which a parent of -1 selects.
        anchors = np.full(len(parents) + 1, WORLD, np.int32)
        offsets = np.tile(np.eye(4), (len(parents) + 1, 1, 1))
        for level in self._levels:
            anchors[level] = np.where(moving[level], level, anchors[parents[level]])
            fixed = level[~moving[level]]
            offsets[fixed] = offsets[parents[fixed]] @ self._hierarchy.matrices[fixed]
        return Anchoring(anchors, offsets)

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
        above = self.anchoring.anchors[self._hierarchy.parents[nodes]]
        return above[above != WORLD]

    def _anchor_matrices(self, anchors: NDArray[np.int32], times_ns: NDArray[np.int64]) -> Floats:
        """Returns the [anchors, times, 4, 4] transforms from anchor to world."""
        if len(anchors) == 1 and anchors[0] == WORLD:
            return np.tile(np.eye(4), (1, len(times_ns), 1, 1))
        nodes = self._with_ancestors(anchors)
        animation_rows, parents = self._animation_rows[nodes], self._hierarchy.parents[nodes]
        matrices = np.repeat(self._hierarchy.matrices[nodes, None], len(times_ns), 1)
        matrices[0] = np.eye(4)
        animated = np.flatnonzero(animation_rows >= 0)
        if len(animated):
            stage_ns = times_ns % self._scene.loop_ns if self._scene.loop_ns else times_ns
            matrices[animated] = self._animations.matrices(animation_rows[animated], stage_ns)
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
        matrices = self._hierarchy.matrices[anchors]
        rows = self._animation_rows[anchors]
        animated = np.flatnonzero(rows >= 0)
        stage_ns = times_ns % self._scene.loop_ns if self._scene.loop_ns else times_ns
        matrices[animated] = self._animations.matrices(rows[animated], stage_ns[animated, None])[:, 0]

        is_driven = np.isin(anchors, list(self._drives))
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
        rows = self._animation_rows[sources]
        parts = [KeyTimes(np.empty(0, np.intp), np.empty(0, np.int64), np.empty(0, bool))]
        for place, drive in self._drives_among(sources).items():
            times_ns = _between(drive.trajectory.times_ns, start_ns, end_ns)
            is_jump = times_ns == drive.since_ns  # The first pose from outside may be anywhere.
            is_jump[1:] |= times_ns[1:] == times_ns[:-1]
            parts.append(KeyTimes(np.full(len(times_ns), place), times_ns, is_jump))
            if drive.since_ns <= start_ns:
                rows[place] = -1

        animated = np.flatnonzero(rows >= 0)
        loops = _loops(self._scene.loop_ns, start_ns, end_ns) if len(animated) else []
        for loop_start, *span_ns in loops:
            keys = self._animations.keys_between(rows[animated], *span_ns)
            parts.append(KeyTimes(animated[keys.owners], loop_start + keys.times_ns, keys.is_jump))
            if self._scene.loop_ns and loop_start > start_ns:
                parts.append(KeyTimes(animated, np.full(len(animated), loop_start), np.ones(len(animated), bool)))
        return KeyTimes(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _bundle_animations(self) -> None:
        animations = self._hierarchy.animations
        self._animations = Bundle(list(animations.values()))
        # The extra last row is the world's.
        self._animation_rows = np.full(len(self._hierarchy.parents) + 1, -1)
        self._animation_rows[list(animations)] = np.arange(len(animations))

    def _drives_among(self, nodes: NDArray[np.int32]) -> dict[int, _Drive]:
        """Returns the drives of the sorted `nodes`, each under its node's index among them."""
        places = nodes.searchsorted(list(self._drives)).clip(max=len(nodes) - 1).tolist()
        return {at: drive for at, (node, drive) in zip(places, self._drives.items(), strict=True) if nodes[at] == node}


def looped_times(times_ns: NDArray[np.int64], loop_ns: int | None, start_ns: int, end_ns: int) -> NDArray[np.int64]:
    """Returns when in (start, end] a looping stage passes `times_ns`. A new loop's start comes twice, as a jump."""
    parts = []
    for loop_start, *span_ns in _loops(loop_ns, start_ns, end_ns):
        if loop_ns and loop_start > start_ns:
            parts.append(np.array([loop_start, loop_start]))
        parts.append(loop_start + _between(times_ns, *span_ns))
    return np.concatenate(parts)


def _loops(loop_ns: int | None, start_ns: int, end_ns: int) -> list[tuple[int, int, int]]:
    """Returns, for each loop that a window touches, its start and the window's part of it in stage time."""
    if not loop_ns:
        return [(0, start_ns, end_ns)]
    starts_ns = range(start_ns - start_ns % loop_ns, end_ns + 1, loop_ns)
    return [(first, max(start_ns - first, 0), min(end_ns - first, loop_ns - 1)) for first in starts_ns]


def _between(times_ns: NDArray[np.int64], start_ns: int, end_ns: int) -> NDArray[np.int64]:
    return times_ns[times_ns.searchsorted(start_ns, "right") : times_ns.searchsorted(end_ns, "right")]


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
