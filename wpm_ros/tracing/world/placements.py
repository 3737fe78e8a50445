"""The instances of a scene around one origin: those that stand still once, the others for each capture."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import WORLD, Motion, looped_times
from wpm_ros.tracing.device import Mirror, on_host, struct_rows
from wpm_ros.tracing.types import Key, Node, Placement, SceneView
from wpm_ros.tracing.world import bvh, keyframes
from wpm_ros.tracing.world.geometry import Geometry

_NEVER_S = 1e30


class Placements:
    """Placements are the scene's instances on a device, relative to one origin.

    `view` is replaced only when its arrays have to grow, so launches that hold it can be replayed.
    """

    def __init__(
        self, scene: Scene, motion: Motion, geometry: Geometry, device: wp.Device, origin: NDArray[np.float64]
    ) -> None:
        self._scene, self._motion, self._geometry, self._device, self._origin = scene, motion, geometry, device, origin
        self.anchoring = motion.anchoring
        instances = scene.instances
        anchors = self.anchoring.anchors[instances.nodes]
        to_anchor = self.anchoring.offsets[instances.nodes] @ instances.matrices
        to_anchor[:, :3, 3] += np.einsum("nij,nj->ni", to_anchor[:, :3, :3], geometry.origins[instances.meshes])

        changes = geometry.deforms[instances.meshes]
        changes[list(instances.visibility)] = True
        moves = changes | (anchors != WORLD)
        self._moving, self._to_anchor = np.flatnonzero(moves), to_anchor[moves]
        self._changing = np.flatnonzero(changes[moves])
        """The rows of `_moving` that deform or change visibility, and so take several placements."""
        self._records = self._whole_records(self._moving)
        self._anchors, self._anchor_rows = np.unique(anchors[moves], return_inverse=True)
        self._radii = np.zeros(len(self._anchors))
        corner = np.abs(geometry.bounds[instances.meshes[moves]]).max(1)
        reach = np.einsum("nij,nj->ni", np.abs(self._to_anchor[:, :3, :3]), corner) + np.abs(self._to_anchor[:, :3, 3])
        np.maximum.at(self._radii, self._anchor_rows, np.linalg.norm(reach, axis=1))

        self._place_still(np.flatnonzero(~moves), to_anchor[~moves])
        self._shown: tuple[int, int, int] | None = None
        """The start and end of the window that `view` shows, and the motion's revision then."""

    def update(self, start_ns: int, end_ns: int) -> None:
        """Makes `view` show this window."""
        wanted = start_ns, end_ns, self._motion.revision
        if not len(self._moving):
            return
        # Meshes are shared with the placements around other origins, which may have left another window in them.
        meshes = self._scene.instances.meshes[self._moving]
        deforming = np.unique(meshes[self._geometry.deforms[meshes]]).tolist()
        shape_times_ns = {mesh: self._geometry.deform(mesh, start_ns, end_ns) for mesh in deforming}
        if wanted == self._shown:
            return
        self._shown = None

        frames = keyframes.sample(self._motion, self._anchors, self._radii, (start_ns, end_ns), self._origin)
        counts = frames.counts[self._anchor_rows]
        key_ends = self._still_count + np.cumsum(counts)
        records = self._records.copy()
        records["first_key"], records["key_count"] = key_ends - counts, counts
        rows = np.arange(len(records))
        if len(self._changing):
            pieces = [
                self._pieces(records[row], start_ns, end_ns, shape_times_ns.get(meshes[row])) for row in self._changing
            ]
            rows = np.concatenate(
                [np.delete(rows, self._changing), np.repeat(self._changing, [len(p) for p in pieces])]
            )
        spans = np.stack([frames.firsts[self._anchor_rows], counts, records["first_key"]], 1, dtype=np.int32)
        if len(self._changing):
            records = np.concatenate([np.delete(records, self._changing), *pieces], dtype=records.dtype)

        self._reserve(len(records), int(key_ends[-1]))
        bounds = self._geometry.bounds[meshes]
        boxes = bvh.place(frames.times_s, frames.matrices, spans, self._to_anchor, bounds, self._keys.host_array)
        nodes, order = bvh.build_tree(on_host(boxes.numpy()[rows], bvh.Box), 1)
        _write(self._top_nodes, self._moving_root, nodes)
        _write(self._placements, self._still_count, records[order])
        self._keys.push(self._still_count, int(key_ends[-1]))
        self._shown = wanted

    def _whole_records(self, rows: NDArray[np.intp]) -> NDArray[np.void]:
        """Returns a `Placement` record for each instance, as if it were rigid and always visible."""
        geometry, meshes = self._geometry, self._scene.instances.meshes[rows]
        records = struct_rows(Placement, len(rows))
        owners = self._scene.instances.owners
        records["instance"] = rows if owners is None else owners[rows]
        records["root"] = geometry.roots[meshes]
        records["start"], records["end"] = -_NEVER_S, _NEVER_S
        records["first_triangle"] = records["first_next_triangle"] = geometry.first_triangles[meshes]
        records["first_slot"] = self._scene.instances.first_slots[rows]
        records["first_face"], records["first_normal"] = geometry.first_faces[meshes], geometry.first_normals[meshes]
        return records

    def _place_still(self, rows: NDArray[np.intp], to_world: NDArray[np.float64]) -> None:
        self._still_count = count = len(rows)
        records = self._whole_records(rows)
        records["first_key"], records["key_count"] = np.arange(count), 1
        spans = np.stack([np.zeros(count, np.int32), records["key_count"], records["first_key"]], 1)
        rebase = np.eye(4)[None]
        rebase[0, :3, 3] = -self._origin
        self._keys = Mirror(self._device, Key, count + 8 * len(self._moving))
        bounds = self._geometry.bounds[self._scene.instances.meshes[rows]]
        nodes, order = bvh.build_tree(bvh.place(np.zeros(1), rebase, spans, to_world, bounds, self._keys.host_array), 1)
        self._keys.push(0, count)
        self._moving_root = len(nodes)
        self._top_nodes = Mirror.of(self._device, Node, nodes)
        self._placements = Mirror.of(self._device, Placement, records[order])
        self._reserve(len(self._moving), 0, starting=True)

    def _reserve(self, placements: int, keys: int, *, starting: bool = False) -> None:
        before = self._top_nodes, self._placements, self._keys
        self._top_nodes = _grown(self._top_nodes, self._moving_root, bvh.most_nodes(placements, 1) if placements else 0)
        self._placements = _grown(self._placements, self._still_count, placements)
        self._keys = _grown(self._keys, self._still_count, keys - self._still_count)
        if starting or before != (self._top_nodes, self._placements, self._keys):
            self.view = view = SceneView()
            view.top_nodes, view.placements, view.keys = self._top_nodes.array, self._placements.array, self._keys.array
            view.moving_root = self._moving_root if len(self._moving) else 0
            view.first_moving_placement = self._still_count
            for name in ("nodes", "triangles", "face_slots", "normals", "slot_materials"):
                setattr(view, name, getattr(self._geometry, name).array)

    def _pieces(
        self, record: np.void, start_ns: int, end_ns: int, shape_times_ns: NDArray[np.int64] | None
    ) -> NDArray[np.void]:
        """Cuts an instance's record wherever it appears, disappears or passes one of its mesh's shapes."""
        instances, loop_ns = self._scene.instances, self._scene.loop_ns
        visibility = instances.visibility.get(int(record["instance"]))
        cuts_ns = np.array([start_ns]) if shape_times_ns is None else shape_times_ns[: max(len(shape_times_ns) - 1, 1)]
        if visibility:
            cuts_ns = np.union1d(cuts_ns, looped_times(visibility.flips_ns, loop_ns, start_ns, end_ns))
        pieces = np.repeat(record, len(cuts_ns))
        pieces["start"][1:] = pieces["end"][:-1] = (cuts_ns[1:] - start_ns) / NS_PER_S

        if shape_times_ns is not None and len(shape_times_ns) > 1:
            size = self._geometry.sizes[instances.meshes[record["instance"]]]
            shapes = shape_times_ns[:-1].searchsorted(cuts_ns, "right") - 1
            pieces["first_triangle"] += shapes * size
            pieces["first_next_triangle"] = pieces["first_triangle"] + size
            pieces["morph_start"] = (shape_times_ns[shapes] - start_ns) / NS_PER_S
            pieces["morph_rate"] = NS_PER_S / np.diff(shape_times_ns)[shapes]
        if visibility:
            flips = visibility.flips_ns.searchsorted(cuts_ns % loop_ns if loop_ns else cuts_ns, "right")
            pieces = pieces[(flips % 2 == 0) == visibility.initially]
        return pieces


def _grown(mirror: Mirror, kept: int, needed: int) -> Mirror:
    """Returns `mirror` if it has room for `needed` rows after the first `kept`, or else a larger copy of those."""
    if kept + needed <= len(mirror.host):
        return mirror
    grown = Mirror(mirror.array.device, mirror.array.dtype, kept + 2 * needed)
    _write(grown, 0, mirror.host[:kept])
    return grown


def _write(mirror: Mirror, start: int, rows: NDArray[np.void]) -> None:
    mirror.host[start : start + len(rows)] = rows
    mirror.push(start, start + len(rows))
