"""Moves nodes below other nodes of a hierarchy, without changing where they are at time zero."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.data import Hierarchy, Instances


def reparent(hierarchy: Hierarchy, instances: Instances, carriers: dict[int, int]) -> tuple[Hierarchy, Instances]:
    """Puts each node in `carriers` below its carrier, and renumbers the nodes so that parents still come first.

    A new node without a path goes between the two and stands for the old parent. So the moved node keeps its own
    matrix and its animation.
    """
    if not carriers:
        return hierarchy, instances
    offsets = [
        np.linalg.solve(hierarchy.node_matrix(carrier), hierarchy.node_matrix(int(hierarchy.parents[node])))
        for node, carrier in carriers.items()
    ]
    matrices = np.concatenate([hierarchy.matrices, offsets])
    parents = np.concatenate([hierarchy.parents, list(carriers.values())])
    parents[list(carriers)] = np.arange(len(hierarchy.parents), len(parents))

    order = np.argsort(_depths(parents), kind="stable")
    numbers = np.append(order.argsort(), -1).astype(np.int32)  # The last row keeps a parent of -1 as it is.
    renumbered = Hierarchy(
        {path: int(numbers[node]) for path, node in hierarchy.nodes.items()},
        numbers[parents[order]],
        matrices[order],
        {int(numbers[node]): animation for node, animation in hierarchy.animations.items()},
    )
    return renumbered, replace(instances, nodes=numbers[instances.nodes])


def _depths(parents: NDArray[np.int64]) -> NDArray[np.int64]:
    """Counts each node's ancestors, in strides that double."""
    depths = (parents >= 0).astype(np.int64)
    reached = parents.copy()
    while len(unfinished := np.flatnonzero(reached >= 0)):
        depths[unfinished] += depths[reached[unfinished]]
        reached[unfinished] = reached[reached[unfinished]]
    return depths
