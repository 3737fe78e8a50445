"""The authored motion of a running scene: that of its stage, and that of each object spawned into it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.playback import Playback
from wpm_ros.scene.trajectory import Bundle, KeyTimes, Trajectory


class _Group(NamedTuple):
    nodes: list[int]
    bundle: Bundle
    playback: Playback


class Animations:
    """Animations are the transforms from node to parent over time, in groups that each have their own playback."""

    def __init__(self, node_count: int) -> None:
        self._groups: dict[int, _Group] = {}
        self._group_of = np.zeros(node_count, np.int32)
        self._rows = np.full(node_count, -1, np.int32)

    def has(self, nodes: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Says whether each node is animated."""
        return self._rows[nodes] >= 0

    def set(self, group: int, trajectories: Mapping[int, Trajectory], playback: Playback) -> None:
        """Replaces a group by these trajectories of nodes. With none, the group is gone."""
        if old := self._groups.pop(group, None):
            self._rows[old.nodes] = -1
        if nodes := list(trajectories):
            self._groups[group] = _Group(nodes, Bundle(list(trajectories.values())), playback)
            self._group_of[nodes] = group
            self._rows[nodes] = np.arange(len(nodes))

    def write(self, matrices: Floats, nodes: NDArray[np.int32], times_ns: NDArray[np.int64]) -> None:
        """Overwrites the animated nodes' rows of [nodes, times, 4, 4] `matrices`.

        `times_ns` is one array for all the nodes, or has a row for each.
        """
        for group, places in self._grouped(nodes):
            stage_ns = group.playback.stage_times(times_ns if times_ns.ndim == 1 else times_ns[places])
            matrices[places] = group.bundle.matrices(self._rows[nodes[places]].astype(np.intp), stage_ns)

    def keys(self, nodes: NDArray[np.int32], start_ns: int, end_ns: int) -> Iterator[KeyTimes]:
        """Yields the nodes' keys in (start, end]. Their owners are indices of `nodes`."""
        for group, places in self._grouped(nodes):
            for loop_start, *span_ns in group.playback.loops(start_ns, end_ns):
                keys = group.bundle.keys_between(self._rows[nodes[places]].astype(np.intp), *span_ns)
                yield KeyTimes(places[keys.owners], loop_start + keys.times_ns, keys.is_jump)
                if group.playback.loop_ns and loop_start > start_ns:
                    yield KeyTimes(places, np.full(len(places), loop_start), np.ones(len(places), bool))

    def _grouped(self, nodes: NDArray[np.int32]) -> Iterator[tuple[_Group, NDArray[np.intp]]]:
        """Yields each group that animates some of `nodes`, with their indices."""
        animated = np.flatnonzero(self.has(nodes))
        if len(self._groups) == 1 and len(animated):
            yield next(iter(self._groups.values())), animated
            return
        groups = self._group_of[nodes[animated]]
        for number in np.unique(groups).tolist():
            yield self._groups[number], animated[groups == number]
