"""The instances of a scene on a device: those that stand still once, and the others for each capture."""

from collections.abc import Mapping

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.data import Scene
from wpm_ros.scene.edits import SceneEdits
from wpm_ros.scene.motion import NEVER_NS, WORLD, Motion
from wpm_ros.scene.playback import Playback
from wpm_ros.tracing.device import Mirror, on_host
from wpm_ros.tracing.types import Key, Node, Origin, Placement, SceneView
from wpm_ros.tracing.world import bvh
from wpm_ros.tracing.world.geometry import Geometry
from wpm_ros.tracing.world.instance_rows import NEVER_S, InstanceRows, loaded_rows, spawned_rows
from wpm_ros.tracing.world.keyframes import Sampler
from wpm_ros.tracing.world.precision import PrecisionWarnings
from wpm_ros.tracing.world.tables import SurfaceTables

_CENTRE_GRID_M = 4096.0
_USUAL_KEYS = 8
"""Room for this many keys of each moving instance is made at the start."""
_SPARE_SHARE = 64
"""There is also room for one more moving instance for this many still ones, so that an edit seldom copies those."""


class Placements:
    """Placements are the scene's instances on a device. All sensors share them, wherever they are.

    Keys hold world positions in float64, and kernels subtract the capture's origin. The trees' boxes are float32, so
    they are relative to the middle of the scene. `view` is replaced only when its arrays have to grow, so launches
    that hold it can be replayed.

    A still instance that starts to move, or is removed, is masked in the still tree and joins the moving ones, as
    spawned instances do. So an edit never rebuilds the still tree.
    """

    def __init__(
        self,
        scene: Scene,
        motion: Motion,
        edits: SceneEdits,
        geometry: Geometry,
        tables: SurfaceTables,
        warnings: PrecisionWarnings,
    ) -> None:
        self._scene, self._motion, self._edits, self._geometry = scene, motion, edits, geometry
        self._tables, self._warnings, self._device = tables, warnings, geometry.device
        instances = scene.instances
        with motion.lock:
            self._epoch, self._built_for = motion.epoch, motion.anchoring
            everything = loaded_rows(scene, motion, geometry, np.arange(len(instances.meshes)))
        self._is_loose = everything.changes | (everything.anchors != WORLD)
        """Whether each loaded instance is in the moving tree, or has left the still one for good."""
        self._centre = _centre_of(everything.to_anchor[everything.anchors == WORLD, :3, 3])
        self._origin = Mirror(self._device, Origin, 1)
        self._origin_now: list[float] | None = None
        self._has_moving_tree = bool(self._is_loose.any())
        self._place_still(everything)
        self._followed: tuple[object, int] | None = None
        """The anchoring and the revision of the edits that `_loose` was made for."""
        self._is_present: NDArray[np.bool_] | None = None
        """Which rows of `_loose` are in `_moving`."""
        self._shown: tuple[int, int, int] | None = None
        """The start and end of the window that `view` shows, and the motion's revision then."""

    def can_follow(self) -> bool:
        """Says whether `update` can show the scene as it is now. After a reset it can only if nothing was masked."""
        if self._epoch != self._motion.epoch:
            if self._built_for is not self._motion.anchoring or self._has_masked:
                return False
            self._epoch = self._motion.epoch
        return True

    def move_origin(self, origin: Floats) -> None:
        """Makes the positions that kernels exchange relative to a point of the world."""
        if self._origin_now != origin.tolist():
            wp.synchronize_device(self._device)  # The copy of the last origin may still be reading it.
            self._origin.host[0] = origin, origin - self._centre
            self._origin.push()
            self._origin_now = origin.tolist()

    def update(self, start_ns: int, end_ns: int) -> None:
        """Makes `view` show this window."""
        if self._followed != (self._motion.anchoring, self._edits.revision):
            self._follow_edits()
        wanted = start_ns, end_ns, self._motion.revision
        if wanted == self._shown or not self._has_moving_tree:
            return
        self._shown = None
        self._select_present(start_ns, end_ns)
        if len(self._moving):
            self._place_moving(start_ns, end_ns)
        else:
            self._reserve(0, 0)
            self._top_nodes.write(self._moving_root, bvh.build_instance_tree(wp.empty(0, bvh.Box, device="cpu"))[0])
        self._shown = wanted

    def _follow_edits(self) -> None:
        """Takes in what has been spawned or removed, or has started to move."""
        motion, geometry, nodes = self._motion, self._geometry, self._scene.instances.nodes
        wp.synchronize_device(self._device)
        with motion.lock:
            state, objects = (motion.anchoring, self._edits.revision), self._edits.objects()
            row_count = self._edits.row_count
            is_loose = self._is_loose | (motion.anchoring.anchors[nodes] != WORLD)
            if self._edits.removed:
                is_loose |= motion.removed_ns[nodes] != NEVER_NS
            geometry.hold(objects)
            self._loose = loaded_rows(self._scene, motion, geometry, np.flatnonzero(is_loose))
            if objects:
                self._loose += spawned_rows(self._scene, motion, geometry, objects)
        self._tables.write_classes(objects, row_count)
        self._mask(np.flatnonzero(is_loose != self._is_loose))
        self._is_loose = is_loose
        self._has_moving_tree |= len(self._loose) > 0
        self._reserve(0, 0)
        self._followed, self._is_present, self._shown = state, None, None

    def _mask(self, rows: NDArray[np.intp]) -> None:
        """Hides these loaded instances in the still tree, by giving them no time to be seen in."""
        if len(rows):
            places = self._still_places[rows]
            self._placements.host["end"][places] = -NEVER_S
            self._placements.push(int(places.min()), int(places.max()) + 1)
            self._has_masked = True

    def _select_present(self, start_ns: int, end_ns: int) -> None:
        """Keeps in `_moving` what exists during a window, so that no earlier or later object affects its bytes."""
        is_present = self._loose.are_present(start_ns, end_ns)
        if self._is_present is not None and np.array_equal(is_present, self._is_present):
            return
        self._moving = moving = self._loose.selected(is_present)
        self._changing = np.flatnonzero(moving.changes)
        """The rows of `_moving` that deform or change visibility, and so take several placements."""
        anchors, self._anchor_rows, loads = np.unique(moving.anchors, return_inverse=True, return_counts=True)
        self._sampler = Sampler(self._motion, anchors, loads, self._warnings)
        self._rest_radii = self._widened(np.zeros(len(loads)), np.arange(len(moving)), self._geometry.rest_bounds)
        self._is_present = is_present

    def _place_moving(self, start_ns: int, end_ns: int) -> None:
        moving = self._moving
        shape_times_ns = self._geometry.deform(start_ns, end_ns)
        radii = self._rest_radii
        if shape_times_ns:
            radii = self._widened(radii, self._changing, self._geometry.bounds)
        frames = self._sampler.sample(radii, start_ns, end_ns)

        counts = frames.counts[self._anchor_rows]
        first_keys = self._still_count + np.cumsum(counts) - counts
        key_count = int(counts.sum())
        records = moving.records.copy()
        records["first_key"], records["key_count"] = first_keys, counts
        rows = np.arange(len(records))
        if len(self._changing):
            rows, records = self._with_pieces(records, start_ns, end_ns, shape_times_ns)
        moving.limit_to_lives(rows, records, start_ns, end_ns)

        self._reserve(len(records), key_count)
        spans = np.stack([frames.firsts[self._anchor_rows], counts, first_keys], 1, dtype=np.int32)
        bounds, keys = self._geometry.bounds[moving.meshes], self._keys.host_array
        boxes = bvh.place(frames.times_s, frames.matrices, spans, moving.to_anchor, bounds, self._centre, keys)
        nodes, order = bvh.build_instance_tree(on_host(boxes.numpy()[rows], bvh.Box))
        self._top_nodes.write(self._moving_root, nodes)
        self._placements.write(self._still_count, records[order])
        self._keys.push(self._still_count, self._still_count + key_count)

    def _widened(self, radii: Floats, rows: NDArray[np.intp], mesh_bounds: Floats) -> Floats:
        """Returns a radius for each anchor that is at least `radii`, and reaches around these rows of `_moving`."""
        corners = np.abs(mesh_bounds[self._moving.meshes[rows]]).max(1)
        to_anchor = np.abs(self._moving.to_anchor[rows])
        reaches = np.einsum("nij,nj->ni", to_anchor[:, :3, :3], corners) + to_anchor[:, :3, 3]
        widened = radii.copy()
        np.maximum.at(widened, self._anchor_rows[rows], np.linalg.norm(reaches, axis=1))
        return widened

    def _place_still(self, everything: InstanceRows) -> None:
        rows = np.flatnonzero(~self._is_loose)
        self._still_count = count = len(rows)
        room = len(everything) - count + count // _SPARE_SHARE + _USUAL_KEYS
        records = everything.records[rows]
        records["first_key"], records["key_count"] = np.arange(count), 1
        spans = np.stack([np.zeros(count, np.int32), records["key_count"], records["first_key"]], 1)
        self._keys = Mirror(self._device, Key, count + _USUAL_KEYS * room)
        to_world, bounds = everything.to_anchor[rows], self._geometry.bounds[everything.meshes[rows]]
        boxes = bvh.place(np.zeros(1), np.eye(4)[None], spans, to_world, bounds, self._centre, self._keys.host_array)
        nodes, order = bvh.build_instance_tree(boxes)
        self._keys.push(0, count)
        self._moving_root = len(nodes)
        self._top_nodes = Mirror(self._device, Node, len(nodes) + bvh.most_nodes(2 * room, 1))
        self._top_nodes.write(0, nodes)
        self._placements = Mirror(self._device, Placement, count + 2 * room)
        self._placements.write(0, records[order])
        self._still_places = np.zeros(len(everything), np.int32)
        self._still_places[rows[order]] = np.arange(count)
        self._has_masked = False
        self._viewed: tuple[object, ...] = ()

    def _reserve(self, placements: int, keys: int) -> None:
        """Makes room for this many moving placements and keys, and renews `view` if any of its arrays is new."""
        # None is replaced until all three are allocated, so that running out of memory leaves `view` whole.
        self._top_nodes, self._placements, self._keys = (
            _grown(self._top_nodes, self._moving_root, bvh.most_nodes(placements, 1)),
            _grown(self._placements, self._still_count, placements),
            _grown(self._keys, self._still_count, keys),
        )
        geometry = self._geometry
        viewed = (
            *(self._top_nodes, self._placements, self._keys, self._has_moving_tree, self._tables.row_room),
            *(geometry.nodes, geometry.triangles, geometry.normals, geometry.face_slots, geometry.slot_materials),
        )
        if viewed == self._viewed:
            return
        self._viewed = viewed
        self.view = view = SceneView()
        view.origin = self._origin.array
        view.top_nodes, view.placements, view.keys = self._top_nodes.array, self._placements.array, self._keys.array
        view.moving_root = self._moving_root if self._has_moving_tree else 0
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
            self._pieces(row, records[row], start_ns, end_ns, shape_times_ns.get(self._moving.meshes[row]))
            for row in self._changing.tolist()
        ]
        whole = np.delete(np.arange(len(records)), self._changing)
        rows = np.concatenate([whole, np.repeat(self._changing, [len(piece) for piece in pieces])])
        return rows, np.concatenate([records[whole], *pieces], dtype=records.dtype)

    def _pieces(
        self, row: int, record: np.void, start_ns: int, end_ns: int, shape_times_ns: NDArray[np.int64] | None
    ) -> NDArray[np.void]:
        """Cuts an instance's record wherever it appears, disappears or passes one of its mesh's shapes."""
        mesh = self._moving.meshes[row]
        visibility, playback = self._moving.visibility.get(row, (None, Playback()))
        cuts_ns = np.array([start_ns]) if shape_times_ns is None else shape_times_ns[: max(len(shape_times_ns) - 1, 1)]
        if visibility:
            cuts_ns = np.union1d(cuts_ns, playback.passes(visibility.flips_ns, start_ns, end_ns))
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
            flips = visibility.flips_ns.searchsorted(playback.stage_times(cuts_ns), "right")
            pieces = pieces[(flips % 2 == 0) == visibility.initially]
        return pieces


def _centre_of(positions: Floats) -> Floats:
    """Returns a round point among most of the positions. For a scene near the world's origin it is that origin."""
    if not len(positions):
        return np.zeros(3)
    return np.round(np.quantile(positions, 0.5, axis=0, method="lower") / _CENTRE_GRID_M) * _CENTRE_GRID_M


def _grown(mirror: Mirror, kept: int, needed: int) -> Mirror:
    """Returns `mirror` if it has room for `needed` rows after the first `kept`, or else a larger copy of those."""
    return mirror if kept + needed <= len(mirror.host) else mirror.grown(kept, kept + 2 * needed)
