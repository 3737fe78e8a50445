"""The tables that describe a scene's surfaces, held once on the device for all its sensors."""

from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import warp as wp

from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Scene
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.materials.responses import Wave, responses
from wpm_ros.tracing.materials.scatter import Response


class SurfaceTables:
    """These tables hold a scene's material responses and labels. Each is made when a sensor first asks for it."""

    def __init__(self, scene: Scene, device: wp.Device) -> None:
        self._scene = scene
        self._device = device
        self._responses: WeakValueDictionary[bytes, Mirror] = WeakValueDictionary()

    def responses(self, wave: Wave, *, use_visual_inputs: bool = False, table_path: str = "") -> Mirror:
        """Returns a `Response` for each material, shared while any model holds it.

        Raises ConfigError for a bad material table.
        """
        rows = responses(self._scene.materials, wave, use_visual_inputs=use_visual_inputs, table_path=table_path)
        # Keyed by content, since the user's table may have been saved again since it was last read.
        key = rows.tobytes()
        table = self._responses.get(key)
        if table is None:
            table = self._responses[key] = Mirror.of(self._device, Response, rows)
        return table

    @cached_property
    def material_ids(self) -> Mirror:
        """The packed id of each material."""
        ids = np.array([material.material_id for material in self._scene.materials])
        return Mirror.of(self._device, wp.uint32, ids)

    @cached_property
    def classes(self) -> Mirror:
        """The semantic class of each instance."""
        return Mirror.of(self._device, int, self._scene.instances.classes)

    def label_names(self) -> dict[str, dict[int, Any]]:
        """Returns what each `instance`, `class` and `material` id stands for."""
        scene = self._scene
        rows = np.arange(len(scene.instances.meshes))
        if scene.instances.owners is not None:
            rows = rows[scene.instances.owners == rows]  # A hit on any other row is reported as its owner.
        used_ids = sorted({material.material_id for material in scene.materials})
        return {
            "instance": {row + 1: scene.instances.name_of(row) for row in rows.tolist()},
            "class": dict(enumerate(scene.class_names)),
            "material": {material_id: material_ids.unpack(material_id) for material_id in used_ids},
        }
