"""The tree of a running scene: the nodes that were loaded, and room for those of spawned objects."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Hierarchy

WORLD = -1
"""The parent of a root, and the anchor of whatever never moves."""
MAX_ADDED_NODES = 65_536
"""The most nodes that spawned objects have together, with those removed so lately that a capture may see them."""

_MOST_SUGGESTIONS = 2000


@dataclass(eq=False)
class _Block:
    """A block is a run of nodes that came together, so that no node outside it has a parent inside."""

    first: int
    parents: NDArray[np.int32]
    paths: Mapping[str, int]

    def __post_init__(self) -> None:
        self._by_parent = np.argsort(self.parents, kind="stable").astype(np.int32)
        self._sorted_parents = self.parents[self._by_parent]

    @cached_property
    def path_by_node(self) -> dict[int, str]:
        return {node: path for path, node in self.paths.items()}

    def children(self, nodes: NDArray[np.int32]) -> NDArray[np.int32]:
        starts, ends = self._sorted_parents.searchsorted(nodes), self._sorted_parents.searchsorted(nodes, "right")
        counts = ends - starts
        entries = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
        children: NDArray[np.int32] = self._by_parent[entries] + np.int32(self.first)
        return children


class NodeTable:
    """The node table holds each node's parent, path and resting transform. Its last row is the world's.

    The arrays have their full length from the start, so that adding nodes copies nothing.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.loaded_count = count = len(hierarchy.parents)
        self.parents = np.full(count + MAX_ADDED_NODES + 1, WORLD, np.int32)
        self.parents[:count] = hierarchy.parents
        self.matrices: Floats = np.zeros((len(self.parents), 4, 4))
        self.matrices[:count] = hierarchy.matrices
        self.matrices[WORLD] = np.eye(4)
        self._loaded = _Block(0, self.parents[:count], hierarchy.nodes)
        self._added: list[_Block] = []
        """The blocks of spawned objects, in the order of their nodes."""
        self._added_paths: dict[str, int] = {}
        self._next_first = count

    def find(self, path: str) -> int | None:
        """Returns the node of a path, if there is one."""
        return self._added_paths.get(path, self._loaded.paths.get(path))

    def path(self, node: int) -> str:
        """Returns the node's path, or that of the nearest node above it that has one."""
        paths = self._block_of(node).path_by_node
        while node != WORLD and node not in paths:
            node = int(self.parents[node])
        return paths.get(node, "/")

    def paths_as_deep_as(self, path: str) -> list[str]:
        """Returns some paths as deep as `path`, since comparing it with all of a large scene takes seconds."""
        depth = f"/{path.strip('/')}".count("/")
        known = (other for paths in (self._added_paths, self._loaded.paths) for other in paths)
        return list(islice((other for other in known if other.count("/") == depth), _MOST_SUGGESTIONS))

    def levels_from(self, node: int) -> list[NDArray[np.int32]]:
        """Returns the node, then its children, then theirs, and so on. `WORLD` stands for the loaded roots."""
        block = self._block_of(node)
        level = np.array([node], np.int32)
        if node == WORLD:
            level = block.children(level)
        levels = []
        while len(level):
            levels.append(level)
            level = block.children(level)
        return levels

    def under(self, path: str, node: int) -> NDArray[np.int32]:
        """Returns a prim's node and all below it, with the prims under its path that reset their transforms."""
        roots = self._loaded.children(np.array([WORLD], np.int32)).tolist() if node < self.loaded_count else []
        loose = [root for root in roots if self.path(root).startswith(f"{path}/")] if len(roots) > 1 else []
        return np.concatenate([level for top in (node, *loose) for level in self.levels_from(top)])

    def free_run(self, count: int) -> int:
        """Returns the first of `count` unused nodes in a row. Raises ValueError if there are not so many."""
        if self._next_first + count <= self._end_of_gap(self._next_first):
            return self._next_first
        for first in (self.loaded_count, *(block.first + len(block.parents) for block in self._added)):
            if first + count <= self._end_of_gap(first):
                return first
        raise ValueError(f"spawned objects can have {MAX_ADDED_NODES:,} prims in all, and this would be more")

    def add(self, root: int, path: str, matrix: Floats, part: Hierarchy) -> None:
        """Puts a root at the start of a `free_run`, and a hierarchy below it in the nodes that follow."""
        first, end = root + 1, root + 1 + len(part.parents)
        self.parents[root], self.matrices[root] = WORLD, matrix
        self.parents[first:end], self.matrices[first:end] = part.parents + first, part.matrices
        paths = {path: root} | {path + inner: first + node for inner, node in part.nodes.items()}
        self._added.insert(self._place_after(root), _Block(root, self.parents[root:end], paths))
        self._added_paths |= paths
        self._next_first = end

    def drop(self, root: int) -> range:
        """Frees the nodes that `add` filled, and returns them."""
        block = self._added.pop(self._place_after(root) - 1)
        for path, node in block.paths.items():
            if self._added_paths.get(path) == node:  # A later object may have taken the name.
                del self._added_paths[path]
        self._next_first = min(self._next_first, root)
        return range(root, root + len(block.parents))

    def _place_after(self, node: int) -> int:
        return bisect_right(self._added, node, key=lambda block: block.first)

    def _end_of_gap(self, node: int) -> int:
        """Returns where the unused nodes from `node` on end."""
        place = self._place_after(node - 1)
        return self._added[place].first if place < len(self._added) else len(self.parents) - 1

    def _block_of(self, node: int) -> _Block:
        place = self._place_after(node)
        return self._added[place - 1] if place else self._loaded
