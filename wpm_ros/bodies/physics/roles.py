"""Which prims of a scene the engine moves."""

from collections.abc import Iterator, Sequence

import numpy as np

from wpm_ros.bodies.reader import Body
from wpm_ros.scene.data import Hierarchy, Problem, Scene
from wpm_ros.scene.physics import RigidBody


def loose_bodies(scene: Scene, bodies: Sequence[Body]) -> list[RigidBody]:
    """Returns the rigid bodies that nothing else moves or holds. Those below one of them are part of it."""
    hierarchy = scene.hierarchy
    rigid = {hierarchy.nodes[body.path]: body for body in scene.physics.rigid_bodies}
    sourced = {hierarchy.nodes[body.path] for body in bodies if body.config.has_source or body.config.is_solid}
    pinned = sourced | {node for node, body in rigid.items() if body.is_held}
    pinned |= {above for node in pinned for above in _above(hierarchy, node)}
    carrying = sourced | rigid.keys() | hierarchy.animations.keys()
    return [
        body
        for node, body in rigid.items()
        if node not in pinned and node not in hierarchy.animations and carrying.isdisjoint(_above(hierarchy, node))
    ]


def nodes_below(hierarchy: Hierarchy, tops: Sequence[int]) -> dict[int, list[int]]:
    """Returns each of `tops` with the nodes at or below it. A node counts towards the nearest one."""
    owners = np.append(hierarchy.parents, -1)  # The last row keeps a parent of -1 as it is.
    owners[list(tops)] = tops
    while not np.array_equal(further := owners[owners], owners):
        owners = further
    return {top: np.flatnonzero(owners == top).tolist() for top in tops}


def solidity_problems(scene: Scene, bodies: Sequence[Body]) -> Iterator[Problem]:
    """Notes each base that would drive through walls."""
    for body in bodies:
        if body.config.cmd_vel_topic and not body.config.is_solid:
            message = "this base is not solid, so it drives through walls; give it a height, and a radius or footprint"
            yield Problem("note", body.path, message, scene.prims[body.path].layer)


def deformation_problems(scene: Scene) -> Iterator[Problem]:
    """Notes the first solid copy of each mesh that deforms."""
    instances = scene.instances
    deforming = [row for row, mesh in enumerate(scene.meshes) if mesh.deformation]
    is_solid = ~np.isin(instances.nodes, list(scene.physics.intangible))
    rows = np.flatnonzero(np.isin(instances.meshes, deforming) & is_solid)
    for row in rows[np.unique(instances.meshes[rows], return_index=True)[1]].tolist():
        yield Problem(
            "note", instances.name_of(row), "sensors see this mesh deform, but it collides in one fixed shape"
        )


def _above(hierarchy: Hierarchy, node: int) -> Iterator[int]:
    while (node := int(hierarchy.parents[node])) >= 0:
        yield node
