"""Publishes the scene's geometry as markers for rviz2."""

import time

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
from wpm_ros.ros.rviz.spawned import spawned_surfaces
from wpm_ros.ros.rviz.surfaces import Surface, scene_surfaces
from wpm_ros.ros.transport.endpoints import Outlet, latched
from wpm_ros.scene.changes import Change, Moved, Removed
from wpm_ros.scene.motion import WORLD
from wpm_ros.sensors.base.ros.messages import vector3

SCENE_TOPIC = "~/scene"
_MAX_SCENERY_FRAMES = 100
_SCENERY_PERIOD_NS = 100_000_000
_RESEND_DELAYS_S = (0.5, 2.5)
"""The wall times after which the markers are sent again. rviz2 reads the clock, TF and markers on separate threads, so
it needs a moment to settle, and longer on a busy machine."""
_REPEAT_FRAMES_S = 0.1
_PLACEHOLDER = b"\xfe\xff\xfd\xfc\xfb\xfa\xe9\x7f"
"""A finite double whose bytes occur in no UTF-8 text."""


class Scenery:
    """The publisher of the scene's markers, on `~/scene`.

    A moving prim that has no TF frame is given one, which is published only while the markers have a subscriber.

    rviz2 discards its markers when the clock starts or goes back, and reports an error for good if a marker arrives
    before its frame. So the markers are sent again after each such jump, and after each new subscriber.

    Spawned objects go in a message of their own, so that one more does not make rviz2 rebuild the whole scene.
    """

    def __init__(self, node: Node, engine: Engine, tree: FrameTree, tf: Tf, *, on_demand: bool = False) -> None:
        """With `on_demand`, the markers are made only once `advance` finds a subscriber."""
        self._motion, self._world, self._tf = engine.motion, tree.world, tf
        self._frames: dict[int, str] = {}
        """The frames that exist only for the markers, by node."""
        self._frames_tick: int | None = None
        self._frames_sent_s = 0.0
        self._subscribers = 0
        self._resend_times_s: list[float] = []
        self._engine, self._tree, self._prefix = engine, tree, node.get_name()
        self._spawned_frames: dict[int, str] = {}
        self._drawn: list[object] = []
        """The spawned objects whose markers have been published."""
        self._spawned_ids: set[int] = set()
        self._edited_nodes: set[int] = set()
        """The loaded nodes that have been moved or removed, in the motion's `_edited_epoch`."""
        self._edited_epoch = 0
        self._is_stale = False
        engine.edits.listeners.append(self._note_change)
        self._message = b""
        self._outlet = Outlet(node, MarkerArray, SCENE_TOPIC, latched())
        if not on_demand:
            self._latch()

    def _latch(self) -> None:
        self._message, self._is_stale = self._loaded_markers([]), False
        self._outlet.publish(self._message)

    def _loaded_markers(self, leading: list[Marker]) -> bytes:
        """Returns the message of all that was loaded and is still there, after some markers that have no points."""
        engine, tree, tf = self._engine, self._tree, self._tf
        self._frames = {}
        known = {frame.node: frame for frame in tree.frames.values()}
        markers: list[Marker] = []
        vertices = []
        for surface in scene_surfaces(engine, tree):
            anchor = surface.anchor
            frame_id, axes = self._world, None
            if anchor in known:
                frame_id, axes = known[anchor].name, known[anchor].axes
            elif anchor != WORLD and (anchor in self._frames or len(self._frames) < _MAX_SCENERY_FRAMES):
                frame_id = self._frames.setdefault(anchor, f"{self._prefix}_scenery_{len(self._frames)}")
                tf.claim(self._world, frame_id)
            corners = surface.triangles.reshape(-1, 3)
            if frame_id != self._world:
                pose = engine.motion.poses([anchor], 0, axes)[0, 0]
                corners = (corners - pose[:3, 3]) @ pose[:3, :3]
            markers.append(_marker(len(markers), frame_id, surface))
            vertices.append(corners)
        return _serialized([*leading, *markers], vertices)

    def has_viewer(self) -> bool:
        """Returns whether the markers have a subscriber."""
        return self._outlet.subscribers() > 0

    def restart(self) -> None:
        """Has the markers and their frames sent again, because the clock has started or gone back."""
        self._frames_tick = None
        now_s = time.monotonic()
        self._resend_times_s = [now_s + delay_s for delay_s in _RESEND_DELAYS_S]

    def advance(self, now_ns: int, origin_ns: int) -> None:
        """Publishes what is due at the scene time `now_ns`. It is also to be called while the clock stands still."""
        subscribers = self._outlet.subscribers()
        if subscribers and not self._message:
            self._latch()
        if subscribers > self._subscribers:
            self.restart()
        self._subscribers = subscribers
        if not subscribers:
            return

        self._show_edits(now_ns, origin_ns)
        now_s = time.monotonic()
        tick = now_ns // _SCENERY_PERIOD_NS
        # A new rviz2 may start to listen to /tf only after it has subscribed to the markers.
        repeat_is_due = self._resend_times_s and now_s - self._frames_sent_s >= _REPEAT_FRAMES_S
        if tick != self._frames_tick or repeat_is_due:
            self._frames_tick, self._frames_sent_s = tick, now_s
            self._publish_frames(now_ns, origin_ns)
        if self._resend_times_s and now_s >= self._resend_times_s[0]:
            del self._resend_times_s[0]
            self._outlet.publish(self._message)
            self._publish_spawned()

    def _note_change(self, change: Change) -> None:
        node = change.nodes[0] if isinstance(change, Removed) else change.node
        is_known = isinstance(change, Moved) and node in self._edited_nodes
        if node < self._motion.nodes.loaded_count and not is_known:
            self._edited_nodes.add(int(node))
            self._is_stale, self._edited_epoch = True, self._motion.epoch

    def _show_edits(self, now_ns: int, origin_ns: int) -> None:
        """Publishes whatever has changed since the markers were last sent."""
        if self._edited_nodes and self._edited_epoch != self._motion.epoch:
            self._is_stale, self._edited_nodes = True, set()
        objects: list[object] = list(self._engine.edits.spawned.values())
        if not self._is_stale and objects == self._drawn:
            return
        anchors = {each.anchor for spawned in self._engine.edits.spawned.values() for each in spawned_surfaces(spawned)}
        self._spawned_frames = {anchor: f"{self._prefix}_spawned_{anchor}" for anchor in sorted(anchors)}
        for frame_id in self._spawned_frames.values():
            self._tf.claim(self._world, frame_id)
        if self._is_stale:
            self._message = self._loaded_markers([Marker(action=Marker.DELETEALL, ns="all")])
        self._publish_frames(now_ns, origin_ns)
        if self._is_stale:
            self._outlet.publish(self._message)
        self._publish_spawned()
        self._is_stale, self._drawn = False, objects

    def _publish_spawned(self) -> None:
        surfaces = [each for spawned in self._engine.edits.spawned.values() for each in spawned_surfaces(spawned)]
        markers = [_marker(number, self._spawned_frames[each.anchor], each) for number, each in enumerate(surfaces)]
        shown = set(range(len(markers)))
        gone = [Marker(ns="spawned", id=number, action=Marker.DELETE) for number in sorted(self._spawned_ids - shown)]
        if gone or markers:
            self._outlet.publish(_serialized(gone + markers, [each.triangles.reshape(-1, 3) for each in surfaces]))
        self._spawned_ids = shown

    def _publish_frames(self, now_ns: int, origin_ns: int) -> None:
        frames = self._frames | self._spawned_frames
        if not frames:
            return
        poses = self._motion.poses(list(frames), now_ns)[:, 0]
        links = zip(frames.values(), poses[:, :3, 3], quaternion_from_matrix(poses[:, :3, :3]), strict=True)
        self._tf.publish((transform_message(now_ns + origin_ns, self._world, *link) for link in links), latest=False)


def _marker(number: int, frame_id: str, surface: Surface) -> Marker:
    """Returns the marker of a surface, with one placeholder point for its vertices."""
    red, green, blue = (np.clip(surface.color, 0, 1) ** (1 / 2.2)).tolist()
    placeholder = np.frombuffer(_PLACEHOLDER).item()
    return Marker(
        header=Header(frame_id=frame_id),
        ns=surface.namespace,
        id=number,
        type=Marker.TRIANGLE_LIST,
        scale=vector3((1, 1, 1)),
        color=ColorRGBA(r=red, g=green, b=blue, a=surface.alpha),
        # rviz2 rebuilds a locked marker's mesh for every picture.
        frame_locked=surface.anchor != WORLD,
        points=[Point(x=placeholder, y=placeholder, z=placeholder)],
    )


def _serialized(markers: list[Marker], vertices: list[Floats]) -> bytes:
    """Returns the serialized MarkerArray, with each marker's vertices in place of its one placeholder point.

    Making a Point object for each vertex would take seconds. In CDR the points directly follow their count, and any
    number of them leaves the rest aligned as it was.
    """
    *heads, tail = serialize_message(MarkerArray(markers=markers)).split(_PLACEHOLDER * 3)
    pieces = []
    for head, corners in zip(heads, vertices, strict=True):
        pieces += [head[:-4], np.uint32(len(corners)).tobytes(), corners.astype(np.float64).tobytes()]
    return b"".join([*pieces, tail])
