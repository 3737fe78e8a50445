"""The tables that describe a scene's surfaces, held once on the device for all its sensors."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.scene import material_ids
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Material, Scene
from wpm_ros.scene.edits import MAX_ADDED_MATERIALS, SceneEdits
from wpm_ros.tracing.device import Mirror, device_lock
from wpm_ros.tracing.materials.responses import Wave, responses
from wpm_ros.tracing.materials.scatter import Response
from wpm_ros.tracing.weather.environment import Environment
from wpm_ros.tracing.weather.false_points import false_point_names

RowsOf = Callable[[Sequence[Material]], NDArray[Any]]
"""A function that gives a table's row for each of some materials. It raises ConfigError for a bad one."""

_SPARE_ROWS = 4096


class SurfaceTables:
    """These tables hold a scene's material responses and labels. Each is made when a sensor first asks for it.

    A table of materials has room for those that spawned objects may bring, and gets their rows when they do.
    """

    def __init__(self, scene: Scene, edits: SceneEdits, device: wp.Device, environment: Environment) -> None:
        self._environment = environment
        self._scene, self._edits, self._device = scene, edits, device
        self._materials = list(scene.materials)
        self._lock = threading.RLock()
        self._responses: WeakValueDictionary[Hashable, Mirror] = WeakValueDictionary()
        self._row_makers: WeakKeyDictionary[Mirror, RowsOf] = WeakKeyDictionary()
        self.row_room = len(scene.instances.meshes) + _SPARE_ROWS
        """The length that a table with a row for each instance needs. When it grows, the scene's view is renewed."""
        edits.material_listener = self._add_materials

    def per_material(self, dtype: type, rows_of: RowsOf) -> Mirror:
        """Returns a table with a row for each material, which is kept up to date while someone holds it."""
        with device_lock(self._device), self._lock:
            return self._table(dtype, rows_of(self._materials), rows_of)

    def responses(self, wave: Wave, *, use_visual_inputs: bool = False, table_path: str = "") -> Mirror:
        """Returns a `Response` for each material, shared while any model holds it.

        Raises ConfigError for a bad material table.
        """
        rows_of = partial(responses, wave=wave, use_visual_inputs=use_visual_inputs, table_path=table_path)
        with device_lock(self._device), self._lock:
            rows = rows_of(self._materials)
            # The content is in the key, since the user's table may have been saved again since it was last read.
            key = wave, use_visual_inputs, table_path, rows.tobytes()
            table = self._responses.get(key)
            if table is None:
                table = self._responses[key] = self._table(Response, rows, rows_of)
        return table

    @cached_property
    def material_ids(self) -> Mirror:
        """The packed id of each material."""
        return self.per_material(wp.uint32, lambda materials: np.array([each.material_id for each in materials]))

    @cached_property
    def classes(self) -> Mirror:
        """The semantic class of each instance. It is replaced when `row_room` grows."""
        classes = Mirror(self._device, int, self.row_room)
        classes.write(0, self._scene.instances.classes)
        return classes

    def write_classes(self, objects: Sequence[Spawned], row_count: int) -> None:
        """Makes room for `row_count` instances, and writes the classes of these objects, which are oldest first."""
        if not objects:
            return
        if row_count > self.row_room:
            room = 2 * row_count - len(self._scene.instances.meshes)
            self.classes, self.row_room = self.classes.grown(self.row_room, room), room
        for spawned in objects:
            self.classes.host[spawned.rows] = spawned.classes
        self.classes.push(objects[0].first_row, row_count)

    def label_names(self) -> dict[str, dict[int, Any]]:
        """Returns what each `instance`, `class` and `material` id stands for, with the objects lately removed."""
        instances, objects = self._scene.instances, self._edits.objects()
        rows = np.arange(len(instances.meshes))
        if instances.owners is not None:
            rows = rows[instances.owners == rows]  # A hit on any other row is reported as its owner.
        names = {row + 1: instances.name_of(row) for row in rows.tolist()}
        used_ids = {material.material_id for material in self._scene.materials}
        for spawned in objects:
            for row in np.unique(spawned.rows).tolist():
                names[row + 1] = spawned.path + spawned.part.instances.name_of(row - spawned.first_row)
            used_ids.update(material.material_id for material in spawned.part.materials)
        false_points = false_point_names() if self._environment.has_made_false_points else {}
        return {
            "instance": names | false_points,
            "class": dict(enumerate(self._edits.class_names)) | false_points,
            "material": {material_id: material_ids.unpack(material_id) for material_id in sorted(used_ids)},
        }

    def close(self) -> None:
        """Stops keeping the tables up to date. That ends the cycles which would hold the scene until a collection."""
        self._row_makers.clear()
        self._edits.material_listener = lambda _: None

    def _table(self, dtype: type, rows: NDArray[Any], rows_of: RowsOf) -> Mirror:
        table = Mirror(self._device, dtype, len(self._scene.materials) + MAX_ADDED_MATERIALS)
        _extend(table, 0, rows)
        self._row_makers[table] = rows_of
        return table

    def _add_materials(self, materials: Sequence[Material]) -> None:
        """Writes the materials' rows into every table. No capture reads those rows yet, so one may be running."""
        with device_lock(self._device), self._lock:
            for table, rows_of in list(self._row_makers.items()):
                _extend(table, len(self._materials), rows_of(materials))
            self._materials += materials


def _extend(table: Mirror, start: int, rows: NDArray[Any]) -> None:
    """Writes a table's last rows. Its `host` shows only those in use, while its array keeps the spare ones."""
    table.host = table.host_array.numpy()[: start + len(rows)]
    table.write(start, rows)
