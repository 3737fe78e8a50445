"""Publishes the scene's geometry as markers for rviz2."""

import logging
from collections import defaultdict

import numpy as np
from geometry_msgs.msg import Point
from rclpy.node import Node
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from wpm_ros.core.rotations import Floats, quaternion_from_matrix
from wpm_ros.engine.engine import Engine
from wpm_ros.ros.frames.frame_tree import FrameTree, transform_message
from wpm_ros.ros.frames.tf import Tf
from wpm_ros.ros.rviz.marker_meshes import within_budget
from wpm_ros.ros.transport.endpoints import Outlet, latched
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import WORLD, Motion
from wpm_ros.sensors.base.ros.messages import vector3

_log = logging.getLogger("wpm_ros")

_MAX_SCENERY_FRAMES = 100
_SCENERY_PERIOD_NS = 100_000_000
_GREY = (0.5, 0.5, 0.5)
_PLACEHOLDER = b"\xfe\xff\xfd\xfc\xfb\xfa\xe9\x7f"
"""A finite double whose bytes occur in no UTF-8 text."""


class Scenery:
    """The publisher of the scene's markers, on `~/scene`.

    A moving prim that has no TF frame is given one, which is published only while the markers have a subscriber.
    """

    def __init__(self, node: Node, engine: Engine, tree: FrameTree, tf: Tf) -> None:
        self._motion, self._world, self._tf = engine.motion, tree.world, tf
        self._frames: dict[int, str] = {}
        self._tick = -1
        known = {frame.node: frame for frame in tree.frames.values()}
        markers: list[Marker] = []
        vertices = []
        for (anchor, color), corners in _triangles(engine.scene, engine.motion).items():
            frame_id, axes = self._world, None
            if anchor in known:
                frame_id, axes = known[anchor].name, known[anchor].axes
            elif anchor != WORLD and (anchor in self._frames or len(self._frames) < _MAX_SCENERY_FRAMES):
                frame_id = self._frames.setdefault(anchor, f"{node.get_name()}_scenery_{len(self._frames)}")
                tf.claim(self._world, frame_id)
            if frame_id != self._world:
                pose = engine.motion.poses([anchor], 0, axes)[0, 0]
                corners = (corners - pose[:3, 3]) @ pose[:3, :3]
            markers.append(_marker(len(markers), frame_id, color, static=anchor == WORLD))
            vertices.append(corners)
        self._outlet = Outlet(node, MarkerArray, "~/scene", latched())
        self._outlet.publish(_serialized(markers, vertices))

    def has_viewer(self) -> bool:
        """Returns whether the markers have a subscriber."""
        return self._outlet.subscribers() > 0

    def restart(self) -> None:
        """Notes that the clock has started or gone back, which empties rviz2's store of transforms."""
        self._tick = -1

    def advance(self, now_ns: int, origin_ns: int) -> None:
        """Publishes the markers' own frames, ten times in each second of scene time."""
        tick = now_ns // _SCENERY_PERIOD_NS
        if self._frames and tick != self._tick and self._outlet.subscribers():
            self._tick = tick
            poses = self._motion.poses(list(self._frames), now_ns)[:, 0]
            links = zip(self._frames.values(), poses[:, :3, 3], quaternion_from_matrix(poses[:, :3, :3]), strict=True)
            self._tf.publish(
                (transform_message(now_ns + origin_ns, self._world, *link) for link in links), latest=False
            )


def _triangles(scene: Scene, motion: Motion) -> dict[tuple[int, tuple[float, ...]], Floats]:
    """Returns the triangles' [vertices, 3] world positions at time zero, by the node that moves them and by colour."""
    instances = scene.instances
    shown = np.ones(len(instances.meshes), bool)
    for row, visibility in instances.visibility.items():
        shown[row] = visibility.initially ^ bool(visibility.flips_ns.searchsorted(0, "right") % 2)
    meshes, fits = within_budget(scene.meshes, instances.meshes[shown])
    rows = np.flatnonzero(shown)[fits]
    if not fits.all():
        _log.info("the scene's markers leave out %d instances, which sensors still see", (~fits).sum())
    if not len(rows):
        return {}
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
            parts[int(anchor), color].append(corners.reshape(-1, 3))
    return {key: np.concatenate(corners) for key, corners in parts.items()}


def _marker(number: int, frame_id: str, linear_color: tuple[float, ...], *, static: bool) -> Marker:
    red, green, blue = (np.clip(linear_color, 0, 1) ** (1 / 2.2)).tolist()
    placeholder = np.frombuffer(_PLACEHOLDER).item()
    return Marker(
        header=Header(frame_id=frame_id),
        ns="static" if static else "moving",
        id=number,
        type=Marker.TRIANGLE_LIST,
        scale=vector3((1, 1, 1)),
        color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
        # rviz2 rebuilds a locked marker's mesh for every picture.
        frame_locked=not static,
        points=[Point(x=placeholder, y=placeholder, z=placeholder)],
    )


def _serialized(markers: list[Marker], vertices: list[Floats]) -> bytes:
    """Returns the serialized MarkerArray, with each marker's vertices in place of its one placeholder point.

    Making a Point object for each vertex would take seconds.
    In CDR the points directly follow their count, and any number of them leaves the rest aligned as it was.
    """
    *heads, tail = serialize_message(MarkerArray(markers=markers)).split(_PLACEHOLDER * 3)
    pieces = []
    for head, corners in zip(heads, vertices, strict=True):
        pieces += [head[:-4], np.uint32(len(corners)).tobytes(), corners.astype(np.float64).tobytes()]
    return b"".join([*pieces, tail])
