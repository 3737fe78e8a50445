"""The labelled objects of a running scene, and the 3D box around each."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats, quaternion_from_matrix, without_scale
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Mesh, Scene
from wpm_ros.scene.edits import SceneEdits
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.pieces import WorldPiece

_UNMOVED = 1e-7
"""A shape's bounds are kept while no number of its transform to its object has changed by more than this."""


@dataclass(frozen=True, eq=False)
class LabelledObject:
    """A labelled object is a prim with a semantic class, with all that it labels. Its box is in the world frame."""

    id: str
    """Its prim path, with the index of a point instance. It never changes."""
    label: str
    position: Floats
    """The centre of its box, in metres."""
    xyzw: Floats
    size: Floats
    """The whole extent of its box along the prim's own axes, in metres."""
    instances: NDArray[np.int64]
    """The instance ids that a lidar's labels and a camera's masks give to its surfaces."""


class Boxes(NamedTuple):
    """These are the boxes of some objects, and the instances that make them up."""

    names: NDArray[np.str_]
    classes: NDArray[np.int32]
    poses: Floats
    """[objects, 4, 4] rigid transforms from each box's centre to the world."""
    sizes: Floats
    instances: NDArray[np.int64]
    """Instance ids, in rising order."""
    objects: NDArray[np.intp]
    """The object that each of `instances` is part of."""


def object_name(piece: WorldPiece, row: int) -> str:
    """Returns the object that a piece's instance is part of: the prim that gave it its class, or its point instance."""
    scene = piece.scene
    name = scene.instances.name_of(row)
    if copy := re.match(r".*\]", name):
        return piece.path + copy[0]
    class_name = scene.class_names[scene.instances.classes[row]]
    path = name
    while path and scene.labels.get(path) != class_name:
        path = path.rpartition("/")[0]
    return piece.path + path or name


class LabelledObjects:
    """This finds the boxes of a scene's labelled objects, spawned ones included. One thread at a time may use it."""

    def __init__(self, scene: Scene, motion: Motion, edits: SceneEdits) -> None:
        self._motion, self._edits = motion, edits
        self._loaded = _PieceObjects(WorldPiece.loaded(scene), scene.instances.classes)
        self._spawned: WeakKeyDictionary[Spawned, _PieceObjects] = WeakKeyDictionary()

    def boxes(self, time_ns: int, until_ns: int | None = None) -> Boxes:
        """Returns the boxes at a time, of the objects that exist then or appear before `until_ns`."""
        last_ns = max(time_ns, (until_ns or 0) - 1)
        with self._motion.lock:
            pieces = [self._loaded, *(self._of(each) for each in self._edits.objects() if each.classes.any())]
            parts = [piece.boxes(self._motion, time_ns, last_ns) for piece in pieces]
        firsts = np.cumsum([0, *(len(part.names) for part in parts)])
        parts = [part._replace(objects=part.objects + first) for part, first in zip(parts, firsts, strict=False)]
        return Boxes(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def listed(self, time_ns: int) -> dict[str, LabelledObject]:
        """Returns the objects that exist at a time, by id."""
        boxes = self.boxes(time_ns)
        ends = np.cumsum(np.bincount(boxes.objects))
        instances = np.split(boxes.instances[np.argsort(boxes.objects, kind="stable")], ends)
        labels = [self._edits.class_names[row] for row in boxes.classes.tolist()]
        rotations = quaternion_from_matrix(boxes.poses[:, :3, :3])
        columns = boxes.names.tolist(), labels, boxes.poses[:, :3, 3], rotations, boxes.sizes, instances[:-1]
        return {values[0]: LabelledObject(*values) for values in zip(*columns, strict=True)}

    def _of(self, spawned: Spawned) -> "_PieceObjects":
        if spawned not in self._spawned:
            self._spawned[spawned] = _PieceObjects(WorldPiece.spawned(spawned), spawned.classes)
        return self._spawned[spawned]


class _PieceObjects:
    """These are the objects of one piece of the world. It keeps the bounds of each shape in its object's frame."""

    def __init__(self, piece: WorldPiece, classes: NDArray[np.int32]) -> None:
        self._piece = piece
        scene, instances = piece.scene, piece.scene.instances
        owners = np.arange(len(classes)) if instances.owners is None else instances.owners
        self._rows = np.flatnonzero(classes[owners])
        owners = owners[self._rows]
        self._ids = owners.astype(np.int64) + piece.first_row + 1
        row_names = np.array([object_name(piece, row) for row in owners.tolist()], str)
        self._names, firsts, self._objects = np.unique(row_names, return_index=True, return_inverse=True)
        self._classes = classes[owners[firsts]]
        # A spawned object's root is the node before its first, and a point instance has its shapes' own node.
        paths = [name.removeprefix(piece.path) for name in self._names.tolist()]
        carriers = zip(paths, instances.nodes[owners[firsts]].tolist(), strict=True)
        nodes = [scene.hierarchy.nodes.get(path, node) if path else -1 for path, node in carriers]
        self._nodes = np.array(nodes, np.int32) + np.int32(piece.first_node)
        self._meshes = instances.meshes[self._rows]
        self._deforms = np.array([mesh.deformation is not None for mesh in scene.meshes], bool)[self._meshes]
        self._placings = np.full((len(self._rows), 4, 4), np.inf)
        self._bounds = np.zeros((len(self._rows), 2, 3))

    def boxes(self, motion: Motion, time_ns: int, last_ns: int) -> Boxes:
        piece = self._piece
        first_ns = min(max(time_ns, piece.playback.start_ns), last_ns)
        is_shown = (piece.shown(motion, first_ns) | piece.shown(motion, last_ns))[self._rows]
        if not is_shown.any():
            no_rows = np.empty(0, np.intp)
            return Boxes(self._names[:0], self._classes[:0], np.empty((0, 4, 4)), np.empty((0, 3)), no_rows, no_rows)
        poses = without_scale(motion.matrices(self._nodes, [first_ns])[:, 0])
        placings = np.linalg.inv(poses)[self._objects] @ piece.matrices(motion, self._rows, first_ns)
        self._update_bounds(placings, is_shown, piece.stage_time_ns(first_ns))

        present, objects = np.unique(self._objects[is_shown], return_inverse=True)
        low, high = np.full((len(present), 3), np.inf), np.full((len(present), 3), -np.inf)
        np.minimum.at(low, objects, self._bounds[is_shown, 0])
        np.maximum.at(high, objects, self._bounds[is_shown, 1])
        poses = poses[present]
        poses[:, :3, 3] += np.einsum("nij,nj->ni", poses[:, :3, :3], (low + high) / 2)
        ids, firsts = np.unique(self._ids[is_shown], return_index=True)
        return Boxes(self._names[present], self._classes[present], poses, high - low, ids, objects[firsts])

    def _update_bounds(self, placings: Floats, is_shown: NDArray[np.bool_], stage_ns: int) -> None:
        has_moved = (np.abs(placings - self._placings) > _UNMOVED).any((1, 2))
        stale = np.flatnonzero(is_shown & (has_moved | self._deforms))
        self._placings[stale] = placings[stale]
        for index in np.unique(self._meshes[stale]).tolist():
            rows = stale[self._meshes[stale] == index]
            points = _used_points(self._piece.scene.meshes[index], stage_ns)
            self._bounds[rows] = _bounds(points, placings[rows, :3, :3]) + placings[rows, None, :3, 3]


def _used_points(mesh: Mesh, stage_ns: int) -> Floats:
    """Returns the vertices that the mesh's triangles use, where they are at a time."""
    points = mesh.points
    if deformation := mesh.deformation:
        last = len(deformation.times_ns) - 1
        key, share = divmod(float(np.interp(stage_ns, deformation.times_ns, np.arange(last + 1))), 1)
        before, after = deformation.points_at(int(key)), deformation.points_at(min(int(key) + 1, last))
        points = before + np.float32(share) * (after - before)
    return points[np.flatnonzero(np.bincount(mesh.triangles.ravel()))].astype(np.float64)


def _bounds(points: Floats, linears: Floats) -> Floats:
    """Returns the [matrices, 2, 3] least and greatest coordinates of points under each of some [3, 3] matrices."""
    ends = np.stack([points.min(0), points.max(0)]) @ linears.swapaxes(1, 2)
    bounds = np.sort(ends, axis=1)
    # Two corners are enough, unless a matrix mixes the axes.
    sizes = np.sort(np.abs(linears), axis=2)
    mixed = np.flatnonzero((sizes[..., 1] > _UNMOVED * sizes[..., 2]).any(1))
    distinct, copies = np.unique(linears[mixed].round(9).reshape(-1, 9), axis=0, return_inverse=True)
    turned = (points @ linear.reshape(3, 3).T for linear in distinct)
    bounds[mixed] = np.array([[each.min(0), each.max(0)] for each in turned]).reshape(-1, 2, 3)[copies.ravel()]
    return bounds
