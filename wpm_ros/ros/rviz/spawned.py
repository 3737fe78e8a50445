"""The surfaces of spawned objects, each in the frame of the node that moves it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from wpm_ros.ros.rviz.surfaces import Surface, by_material, visible_rows
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.motion import WORLD, Motion

_surfaces: WeakKeyDictionary[Spawned, list[Surface]] = WeakKeyDictionary()


def spawned_surfaces(spawned: Spawned) -> list[Surface]:
    """Returns an object's surfaces, whose anchors are nodes of the running scene and whose triangles are in theirs."""
    if spawned not in _surfaces:
        motion, surfaces = Motion(spawned.part), []
        for surface in by_material(spawned.part, motion, visible_rows(spawned.part, motion)):
            pose = motion.poses([surface.anchor], 0)[0, 0]
            anchor = spawned.node if surface.anchor == WORLD else spawned.first_node + surface.anchor
            triangles = (surface.triangles - pose[:3, 3]) @ pose[:3, :3]
            surfaces.append(replace(surface, namespace="spawned", anchor=anchor, triangles=triangles))
        _surfaces[spawned] = surfaces
    return _surfaces[spawned]
