"""Sorts a scene's triangles into the surfaces that rviz2 draws, each with one colour and one frame."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.engine.engine import Engine
from wpm_ros.ros.frames.frame_tree import FrameTree, PrimFrame
from wpm_ros.ros.rviz.ceilings import Roof, find_roof, is_ceiling, is_floor
from wpm_ros.ros.rviz.marker_meshes import within_budget
from wpm_ros.scene.data import Material, Scene
from wpm_ros.scene.material_ids import unpack
from wpm_ros.scene.motion import NEVER_NS, WORLD, Motion

_log = logging.getLogger("wpm_ros")

_GREY = (0.5, 0.5, 0.5)
_ORANGE = (1.0, 0.3, 0.0)
_SEE_THROUGH_ALPHA = 0.3
_CEILING_ALPHA = 0.1
_GLASS_BASES = ("clear_glass", "frosted_glass", "ceramic_glass", "plexiglass")
_WEDGE_CORNERS_M = np.array([(0.3, 0, 0.02), (-0.2, 0.18, 0.02), (-0.2, -0.18, 0.02), (-0.2, 0, 0.17)])
_WEDGE_M = _WEDGE_CORNERS_M[[(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)], :]
"""The triangles of an arrowhead that points along +X."""


@dataclass(frozen=True, eq=False)
class Surface:
    """The triangles of one marker."""

    namespace: str
    anchor: int
    """The node that moves it, or `WORLD`."""
    color: tuple[float, ...]
    """Linear RGB."""
    alpha: float
    triangles: Floats
    """[triangles, 3, 3] world positions of the corners at time zero, in metres."""


def scene_surfaces(engine: Engine, tree: FrameTree) -> list[Surface]:
    """Returns all that rviz2 is to draw. Glass and ceilings are translucent, and so are walls under a roof."""
    rows = visible_rows(engine.scene, engine.motion)
    surfaces = list(by_material(engine.scene, engine.motion, rows))
    fixed = [surface for surface in surfaces if surface.namespace == "static"]
    others = [surface for surface in surfaces if surface.namespace != "static"]
    roof = find_roof([surface.triangles for surface in fixed], _sensor_positions(engine, tree))
    parts = [part for surface in fixed for part in _opened_up(surface, roof)]
    wedges = [_wedge(tree, frame) for frame in _bare_bases(engine, tree, rows)]
    return [*parts, *others, *wedges]


def visible_rows(scene: Scene, motion: Motion) -> NDArray[np.intp]:
    """Returns the rows of the instances that are visible at time zero, and have not been removed."""
    visible = np.ones(len(scene.instances.meshes), bool)
    for row, visibility in scene.instances.visibility.items():
        flips = visibility.flips_ns.searchsorted(0, "right")
        visible[row] = visibility.initially ^ bool(flips % 2)
    return np.flatnonzero(visible & (motion.removed_ns[scene.instances.nodes] == NEVER_NS))


def by_material(scene: Scene, motion: Motion, rows: NDArray[np.intp]) -> Iterator[Surface]:
    """Merges the instances in `rows` that move together and look alike."""
    instances = scene.instances
    meshes, fits = within_budget(scene.meshes, instances.meshes[rows])
    if not fits.all():
        _log.info("the scene's markers leave out %d instances, which sensors still see", (~fits).sum())
    rows = rows[fits]
    if not len(rows):
        return
    matrices = motion.matrices(instances.nodes[rows], 0)[:, 0] @ instances.matrices[rows]
    anchors = motion.anchoring.anchors[instances.nodes[rows]]
    copies = defaultdict(list)
    for place, key in enumerate(zip(anchors, instances.meshes[rows], instances.first_slots[rows], strict=True)):
        copies[key].append(place)

    parts = defaultdict(list)
    for (anchor, mesh_id, first_slot), places in copies.items():
        mesh = meshes[mesh_id]
        slots = np.zeros(len(mesh.triangles), int) if mesh.slots is None else mesh.slots
        for slot in np.unique(slots):
            material = scene.materials[instances.slot_materials[first_slot + slot]]
            local = mesh.points[mesh.triangles[slots == slot]].reshape(-1, 3)
            corners = local @ np.swapaxes(matrices[places, :3, :3], 1, 2) + matrices[places, None, :3, 3]
            color = tuple(round(value, 2) for value in material.diffuse_color or material.display_color or _GREY)
            parts[int(anchor), color, _is_glass(material)].append(corners.reshape(-1, 3, 3))

    for (anchor, color, is_glass), triangles in parts.items():
        if is_glass:
            yield Surface("glass", anchor, color, _SEE_THROUGH_ALPHA, np.concatenate(triangles))
        else:
            yield Surface("static" if anchor == WORLD else "moving", anchor, color, 1.0, np.concatenate(triangles))


def _is_glass(material: Material) -> bool:
    base, _, flags = unpack(material.material_id)
    return base in _GLASS_BASES or "visually_transparent" in flags


def _sensor_positions(engine: Engine, tree: FrameTree) -> Floats:
    """Returns the [sensors, 3] world positions at time zero of the sensors that cast rays, or else of all."""
    sensors = list(engine.sensors.values())
    casting = [sensor for sensor in sensors if sensor.kind.model_type.uses_device]
    nodes = [tree.frames[sensor.definition.tiles[0]].node for sensor in casting or sensors]
    return engine.motion.matrices(nodes, 0)[:, 0, :3, 3]


def _opened_up(surface: Surface, roof: Roof) -> list[Surface]:
    """Splits a fixed surface, so that the parts which would hide the robot are translucent."""
    triangles = surface.triangles
    ceiling = is_ceiling(triangles, roof)
    opaque = is_floor(triangles, roof) if roof.covers_a_sensor else ~ceiling
    parts = [
        replace(surface, triangles=triangles[opaque]),
        replace(surface, triangles=triangles[~opaque & ~ceiling], alpha=_SEE_THROUGH_ALPHA),
        replace(surface, triangles=triangles[ceiling], alpha=_CEILING_ALPHA, namespace="ceiling"),
    ]
    return [part for part in parts if len(part.triangles)]


def _bare_bases(engine: Engine, tree: FrameTree, rows: NDArray[np.intp]) -> list[PrimFrame]:
    """Returns the outermost frames that carry sensors or are bodies, but have none of the instances in `rows`."""
    parents = engine.scene.hierarchy.parents
    has_geometry = np.zeros(len(parents), bool)
    nodes = np.unique(engine.scene.instances.nodes[rows])
    while len(nodes := nodes[nodes != WORLD]):
        has_geometry[nodes] = True
        nodes = np.unique(parents[nodes])
    carriers = {frame.parent for frame in tree.frames.values()}
    outermost = [frame for frame in tree.frames.values() if frame.parent is None]
    return [frame for frame in outermost if (frame.body or frame in carriers) and not has_geometry[frame.node]]


def _wedge(tree: FrameTree, frame: PrimFrame) -> Surface:
    pose = tree.poses(frame, 0)[0]
    return Surface("bases", frame.node, _ORANGE, 1.0, _WEDGE_M @ pose[:3, :3].T + pose[:3, 3])
