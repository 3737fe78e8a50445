"""Instances in the form from which they are placed, whether they were loaded or spawned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Scene, Visibility
from wpm_ros.scene.edits import exist_during
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.playback import Playback
from wpm_ros.tracing.device import struct_rows
from wpm_ros.tracing.types import Placement
from wpm_ros.tracing.world.geometry import Geometry

NEVER_S = 1e30
"""A time beyond any capture's window."""

_LOADED_NS = -(2**62)
_COLUMNS = ("meshes", "anchors", "to_anchor", "records", "changes", "spawned_ns", "removed_ns")


@dataclass(frozen=True, eq=False)
class InstanceRows:
    """This table has a row for each of some instances."""

    meshes: NDArray[np.int32]
    """Rows of the `Geometry`."""
    anchors: NDArray[np.int32]
    to_anchor: Floats
    """The [rows, 4, 4] transforms from the mesh, as the geometry holds it, to the anchor."""
    records: NDArray[np.void]
    """A `Placement` for each, as if it were rigid and always visible."""
    changes: NDArray[np.bool_]
    """Whether it deforms, or its visibility is animated."""
    spawned_ns: NDArray[np.int64]
    removed_ns: NDArray[np.int64]
    visibility: dict[int, tuple[Visibility, Playback]]
    """The visibility of the rows in which it is animated."""

    def __len__(self) -> int:
        return len(self.meshes)

    def __add__(self, other: "InstanceRows") -> "InstanceRows":
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in _COLUMNS}
        columns = {name: np.concatenate(pair, dtype=pair[0].dtype) for name, pair in pairs.items()}
        later = {len(self) + row: value for row, value in other.visibility.items()}
        return InstanceRows(**columns, visibility=self.visibility | later)

    def selected(self, is_kept: NDArray[np.bool_]) -> "InstanceRows":
        """Returns the table with only some of its rows."""
        if is_kept.all():
            return self
        new_rows = np.cumsum(is_kept) - 1
        visibility = {int(new_rows[row]): value for row, value in self.visibility.items() if is_kept[row]}
        return InstanceRows(**{name: getattr(self, name)[is_kept] for name in _COLUMNS}, visibility=visibility)

    def are_present(self, start_ns: int, end_ns: int) -> NDArray[np.bool_]:
        """Says which rows exist during a window."""
        return exist_during(self.spawned_ns, self.removed_ns, start_ns, end_ns)

    def limit_to_lives(self, rows: NDArray[np.intp], records: NDArray[np.void], start_ns: int, end_ns: int) -> None:
        """Shortens the records of these rows where they are spawned or removed within a window."""
        late = np.flatnonzero(self.spawned_ns[rows] > start_ns)
        spawned_s = (self.spawned_ns[rows[late]] - start_ns) / NS_PER_S
        records["start"][late] = np.maximum(records["start"][late], spawned_s)
        early = np.flatnonzero(self.removed_ns[rows] < end_ns)
        removed_s = (self.removed_ns[rows[early]] - start_ns) / NS_PER_S
        records["end"][early] = np.minimum(records["end"][early], removed_s)


def loaded_rows(scene: Scene, motion: Motion, geometry: Geometry, rows: NDArray[np.intp]) -> InstanceRows:
    """Returns these sorted rows of the scene's instances, which include all whose visibility is animated."""
    instances, playback = scene.instances, Playback(0, scene.loop_ns)
    places = rows.searchsorted(list(instances.visibility)).tolist()
    return _table(
        motion,
        geometry,
        meshes=instances.meshes[rows],
        nodes=instances.nodes[rows],
        matrices=instances.matrices[rows],
        reported=rows if instances.owners is None else instances.owners[rows],
        first_slots=instances.first_slots[rows],
        spawned_ns=np.full(len(rows), _LOADED_NS),
        visibility={place: (each, playback) for place, each in zip(places, instances.visibility.values(), strict=True)},
    )


def spawned_rows(scene: Scene, motion: Motion, geometry: Geometry, objects: Sequence[Spawned]) -> InstanceRows:
    """Returns the instances of objects whose meshes the geometry holds, and gives it their slots' materials."""
    geometry.set_added_slots(np.concatenate([spawned.slot_materials for spawned in objects]))
    parts = [spawned.part.instances for spawned in objects]
    counts = [len(part.meshes) for part in parts]

    def joined(column: str, offsets: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int32]:
        values = np.concatenate([getattr(part, column) for part in parts]) + np.repeat(offsets, counts)
        return np.asarray(values, np.int32)

    mesh_rows = [geometry.mesh_rows(spawned) for spawned in objects]
    first_slots = len(scene.instances.slot_materials) + _firsts([len(part.slot_materials) for part in parts])
    return _table(
        motion,
        geometry,
        meshes=np.concatenate(mesh_rows, dtype=np.int32)[joined("meshes", _firsts([len(rows) for rows in mesh_rows]))],
        nodes=joined("nodes", [spawned.first_node for spawned in objects]),
        matrices=np.concatenate([part.matrices for part in parts]),
        reported=np.concatenate([spawned.rows for spawned in objects]),
        first_slots=joined("first_slots", first_slots),
        spawned_ns=np.repeat([spawned.time_ns for spawned in objects], counts),
        visibility={
            first + row: (each, spawned.playback)
            for first, spawned in zip(_firsts(counts).tolist(), objects, strict=True)
            for row, each in spawned.part.instances.visibility.items()
        },
    )


def _table(
    motion: Motion,
    geometry: Geometry,
    *,
    meshes: NDArray[np.int32],
    nodes: NDArray[np.int32],
    matrices: Floats,
    reported: NDArray[np.integer],
    first_slots: NDArray[np.int32],
    spawned_ns: NDArray[np.int64],
    visibility: dict[int, tuple[Visibility, Playback]],
) -> InstanceRows:
    to_anchor = motion.anchoring.offsets[nodes] @ matrices
    to_anchor[:, :3, 3] += np.einsum("nij,nj->ni", to_anchor[:, :3, :3], geometry.origins[meshes])
    changes = geometry.deforms[meshes]
    changes[list(visibility)] = True

    records = struct_rows(Placement, len(meshes))
    records["instance"] = reported
    records["root"] = geometry.roots[meshes]
    records["start"], records["end"] = -NEVER_S, NEVER_S
    records["first_triangle"] = records["first_next_triangle"] = geometry.first_triangles[meshes]
    records["first_slot"] = first_slots
    records["first_face"], records["first_normal"] = geometry.first_faces[meshes], geometry.first_normals[meshes]
    anchors, removed_ns = motion.anchoring.anchors[nodes], motion.removed_ns[nodes]
    return InstanceRows(meshes, anchors, to_anchor, records, changes, spawned_ns, removed_ns, visibility)


def _firsts(counts: Sequence[int]) -> NDArray[np.int64]:
    """Returns where each of some consecutive runs starts."""
    return np.cumsum(counts) - np.array(counts)
