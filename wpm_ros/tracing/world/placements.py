"""The instances of a scene on a device: those that stand still once, and the others for each capture."""

from collections.abc import Mapping

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import WORLD, Motion, looped_times
from wpm_ros.tracing.device import Mirror, on_host, struct_rows
from wpm_ros.tracing.types import Key, Node, Origin, Placement, SceneView
from wpm_ros.tracing.world import bvh
from wpm_ros.tracing.world.geometry import Geometry
from wpm_ros.tracing.world.keyframes import Sampler
from wpm_ros.tracing.world.precision import PrecisionWarnings

_NEVER_S = 1e30
_CENTRE_GRID_M = 4096.0
_USUAL_KEYS = 8
"""Room for this many keys of each moving instance is made at the start."""


class Placements:
    """Placements are the scene's instances on a device. All sensors share them, wherever they are.

    Keys hold world positions in float64, and kernels subtract the capture's origin. The trees' boxes are float32, so
    they are relative to the middle of the scene. `view` is replaced only when its arrays have to grow, so launches
    that hold it can be replayed.
    """

    def __init__(
        self, scene: Scene, motion: Motion, geometry: Geometry, device: wp.Device, warnings: PrecisionWarnings
    ) -> None:
        self._scene, self._motion, self._geometry, self._device = scene, motion, geometry, device
        self.anchoring = motion.anchoring
        instances = scene.instances
        anchors = self.anchoring.anchors[instances.nodes]
        to_anchor = self.anchoring.offsets[instances.nodes] @ instances.matrices
        to_anchor[:, :3, 3] += np.einsum("nij,nj->ni", to_anchor[:, :3, :3], geometry.origins[instances.meshes])

        changes = geometry.deforms[instances.meshes]
        changes[list(instances.visibility)] = True
        moves = changes | (anchors != WORLD)
        self._moving, self._to_anchor = np.flatnonzero(moves), to_anchor[moves]
        self._meshes = instances.meshes[moves]
        self._changing = np.flatnonzero(changes[moves])
        """The rows of `_moving` that deform or change visibility, and so take several placements."""
        self._records = self._whole_records(self._moving)
        moving_anchors, self._anchor_rows, loads = np.unique(anchors[moves], return_inverse=True, return_counts=True)
        self._sampler = Sampler(motion, moving_anchors, loads, warnings)
        self._rest_radii = self._widened(np.zeros(len(loads)), np.arange(len(self._moving)), geometry.rest_bounds)

        self._centre = _centre_of(to_anchor[anchors == WORLD, :3, 3])
        self._origin = Mirror(device, Origin, 1)
        self._origin_now: list[float] | None = None
        self._place_still(np.flatnonzero(~moves), to_anchor[~moves])
        self._shown: tuple[int, int, int] | None = None
        """The start and end of the window that `view` shows, and the motion's revision then."""

    def move_origin(self, origin: Floats) -> None:
        """Makes the positions that kernels exchange relative to a point of the world."""
        if self._origin_now != origin.tolist():
            wp.synchronize_device(self._device)  # The copy of the last origin may still be reading it.
            self._origin.host[0] = origin, origin - self._centre
            self._origin.push()
            self._origin_now = origin.tolist()

    def update(self, start_ns: int, end_ns: int) -> None:
        """Makes `view` show this window."""
        wanted = start_ns, end_ns, self._motion.revision
        if wanted == self._shown or not len(self._moving):
            return
        self._shown = None
        shape_times_ns = self._geometry.deform(start_ns, end_ns)
        radii = self._rest_radii
        if shape_times_ns:
            radii = self._widened(radii, self._changing, self._geometry.bounds)
        frames = self._sampler.sample(radii, start_ns, end_ns)

        counts = frames.counts[self._anchor_rows]
        first_keys = self._still_count + np.cumsum(counts) - counts
        key_count = int(counts.sum())
        records = self._records.copy()
        records["first_key"], records["key_count"] = first_keys, counts
        rows = np.arange(len(records))
        if len(self._changing):
            rows, records = self._with_pieces(records, start_ns, end_ns, shape_times_ns)

        self._reserve(len(records), key_count)
        spans = np.stack([frames.firsts[self._anchor_rows], counts, first_keys], 1, dtype=np.int32)
        bounds, keys = self._geometry.bounds[self._meshes], self._keys.host_array
        boxes = bvh.place(frames.times_s, frames.matrices, spans, self._to_anchor, bounds, self._centre, keys)
        nodes, order = bvh.build_instance_tree(on_host(boxes.numpy()[rows], bvh.Box))
        _write(self._top_nodes, self._moving_root, nodes)
        _write(self._placements, self._still_count, records[order])
        self._keys.push(self._still_count, self._still_count + key_count)
        self._shown = wanted

    def _widened(self, radii: Floats, rows: NDArray[np.intp], mesh_bounds: Floats) -> Floats:
        """Returns a radius for each anchor that is at least `radii`, and reaches around these rows of `_moving`."""
        corners = np.abs(mesh_bounds[self._meshes[rows]]).max(1)
        to_anchor = np.abs(self._to_anchor[rows])
        reaches = np.einsum("nij,nj->ni", to_anchor[:, :3, :3], corners) + to_anchor[:, :3, 3]
        widened = radii.copy()
        np.maximum.at(widened, self._anchor_rows[rows], np.linalg.norm(reaches, axis=1))
        return widened

    def _whole_records(self, rows: NDArray[np.intp]) -> NDArray[np.void]:
        """Returns a `Placement` record for each instance, as if it were rigid and always visible."""
        geometry, instances = self._geometry, self._scene.instances
        meshes = instances.meshes[rows]
        records = struct_rows(Placement, len(rows))
        records["instance"] = rows if instances.owners is None else instances.owners[rows]
        records["root"] = geometry.roots[meshes]
        records["start"], records["end"] = -_NEVER_S, _NEVER_S
        records["first_triangle"] = records["first_next_triangle"] = geometry.first_triangles[meshes]
        records["first_slot"] = instances.first_slots[rows]
        records["first_face"], records["first_normal"] = geometry.first_faces[meshes], geometry.first_normals[meshes]
        return records

    def _place_still(self, rows: NDArray[np.intp], to_world: Floats) -> None:
        self._still_count = count = len(rows)
        records = self._whole_records(rows)
        records["first_key"], records["key_count"] = np.arange(count), 1
        spans = np.stack([np.zeros(count, np.int32), records["key_count"], records["first_key"]], 1)
        self._keys = Mirror(self._device, Key, count + _USUAL_KEYS * len(self._moving))
        bounds = self._geometry.bounds[self._scene.instances.meshes[rows]]
        boxes = bvh.place(np.zeros(1), np.eye(4)[None], spans, to_world, bounds, self._centre, self._keys.host_array)
        nodes, order = bvh.build_instance_tree(boxes)
        self._keys.push(0, count)
        self._moving_root = len(nodes)
        self._top_nodes = Mirror.of(self._device, Node, nodes)
        self._placements = Mirror.of(self._device, Placement, records[order])
        self._viewed: tuple[Mirror, ...] = ()
        self._reserve(len(self._moving), 0)

    def _reserve(self, placements: int, keys: int) -> None:
        """Makes room for this many moving placements and keys, and renews `view` if any of its arrays is new."""
        # None is replaced until all three are allocated, so that running out of memory leaves `view` whole.
        self._top_nodes, self._placements, self._keys = (
            _grown(self._top_nodes, self._moving_root, bvh.most_nodes(placements, 1) if placements else 0),
            _grown(self._placements, self._still_count, placements),
            _grown(self._keys, self._still_count, keys),
        )
        geometry = self._geometry
        mirrors = self._top_nodes, self._placements, self._keys, geometry.triangles
        if mirrors == self._viewed:
            return
        self._viewed = mirrors
        self.view = view = SceneView()
        view.origin = self._origin.array
        view.top_nodes, view.placements, view.keys = self._top_nodes.array, self._placements.array, self._keys.array
        view.moving_root = self._moving_root if len(self._moving) else 0
        view.first_moving_placement = self._still_count
        view.nodes, view.triangles, view.normals = (
            geometry.nodes.array,
            geometry.triangles.array,
            geometry.normals.array,
        )
        view.face_slots, view.slot_materials = geometry.face_slots.array, geometry.slot_materials.array

    def _with_pieces(
        self, records: NDArray[np.void], start_ns: int, end_ns: int, shape_times_ns: Mapping[int, NDArray[np.int64]]
    ) -> tuple[NDArray[np.intp], NDArray[np.void]]:
        """Replaces each changing instance's record by its pieces. Returns each record's row of `_moving`, and them."""
        pieces = [
            self._pieces(row, records[row], start_ns, end_ns, shape_times_ns.get(self._meshes[row]))
            for row in self._changing.tolist()
        ]
        whole = np.delete(np.arange(len(records)), self._changing)
        rows = np.concatenate([whole, np.repeat(self._changing, [len(piece) for piece in pieces])])
        return rows, np.concatenate([records[whole], *pieces], dtype=records.dtype)

    def _pieces(
        self, row: int, record: np.void, start_ns: int, end_ns: int, shape_times_ns: NDArray[np.int64] | None
    ) -> NDArray[np.void]:
        """Cuts an instance's record wherever it appears, disappears or passes one of its mesh's shapes."""
        mesh, loop_ns = self._meshes[row], self._scene.loop_ns
        visibility = self._scene.instances.visibility.get(int(self._moving[row]))
        cuts_ns = np.array([start_ns]) if shape_times_ns is None else shape_times_ns[: max(len(shape_times_ns) - 1, 1)]
        if visibility:
            cuts_ns = np.union1d(cuts_ns, looped_times(visibility.flips_ns, loop_ns, start_ns, end_ns))
        pieces = np.repeat(record, len(cuts_ns))
        pieces["start"][1:] = pieces["end"][:-1] = (cuts_ns[1:] - start_ns) / NS_PER_S
        pieces["first_triangle"] = pieces["first_next_triangle"] = self._geometry.first_triangles[mesh]

        if shape_times_ns is not None and len(shape_times_ns) > 1:
            size = self._geometry.sizes[mesh]
            shapes = shape_times_ns[:-1].searchsorted(cuts_ns, "right") - 1
            pieces["first_triangle"] += shapes * size
            pieces["first_next_triangle"] = pieces["first_triangle"] + size
            pieces["morph_start"] = (shape_times_ns[shapes] - start_ns) / NS_PER_S
            pieces["morph_rate"] = NS_PER_S / np.diff(shape_times_ns)[shapes]
        if visibility:
            flips = visibility.flips_ns.searchsorted(cuts_ns % loop_ns if loop_ns else cuts_ns, "right")
            pieces = pieces[(flips % 2 == 0) == visibility.initially]
        return pieces


def _centre_of(positions: Floats) -> Floats:
    """Returns a round point among most of the positions. For a scene near the world's origin it is that origin."""
    if not len(positions):
        return np.zeros(3)
    return np.round(np.quantile(positions, 0.5, axis=0, method="lower") / _CENTRE_GRID_M) * _CENTRE_GRID_M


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
