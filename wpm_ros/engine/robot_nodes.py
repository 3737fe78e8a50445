"""Tells a scene's robots from the world around them."""

import numpy as np
from numpy.typing import NDArray

from wpm_ros.engine.engine import Engine


def sensor_nodes(engine: Engine) -> list[int]:
    """Returns the node of every tile of every sensor."""
    return [engine.motion.node(tile) for definition in engine.definitions for tile in definition.tiles]


def robot_nodes(engine: Engine) -> list[int]:
    """Returns the nodes of the outermost bodies that carry a sensor, or that something outside the stage moves."""
    motion = engine.motion
    bodies = {motion.node(body.path): body.config for body in engine.bodies}
    moved = [node for node, config in bodies.items() if config.cmd_vel_topic or config.trajectory]
    robots = set()
    for node in (*sensor_nodes(engine), *moved):
        outermost = None
        while node >= 0:
            outermost = node if node in bodies else outermost
            node = motion.parent(node)
        robots.add(outermost)
    return sorted(node for node in robots if node is not None)


def is_below(parents: NDArray[np.int32], tops: list[int]) -> NDArray[np.bool_]:
    """Says of each node whether it is one of `tops`, or below one."""
    found = np.zeros(len(parents) + 1, bool)  # The last is the world, which is every root's parent.
    found[tops] = True
    while (added := found[parents] & ~found[:-1]).any():
        found[:-1] |= added
    return found[:-1]
