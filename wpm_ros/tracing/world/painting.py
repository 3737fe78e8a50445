"""A scene's textures and vertex colours on a device, with those of the objects that are spawned into it."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.srgb import linear_from_srgb
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Material, Mesh, Scene
from wpm_ros.scene.edits import SceneEdits
from wpm_ros.scene.texture import WRAPS, Texture
from wpm_ros.tracing.device import Mirror, struct_rows
from wpm_ros.tracing.textures.images import Images
from wpm_ros.tracing.textures.kernels import CornerUvs, Paint, Sampler
from wpm_ros.tracing.world.tables import SurfaceTables

Purpose = Literal["color", "cutout"]
TriangleOrders = Mapping[Mesh, NDArray[np.int32]]
"""The order in which each painted mesh's triangles lie in its tree."""

_log = logging.getLogger("wpm_ros")

_LEVELS = np.arange(256) / 255
_CONSEQUENCES = {"color": "its surfaces have a plain colour", "cutout": "it cuts no holes"}


class Painting:
    """A painting holds what kernels need to look up a scene's colours, or its holes.

    The constructor reads the scene's image files. A spawned object's are read as it is spawned.
    """

    def __init__(
        self, scene: Scene, edits: SceneEdits, tables: SurfaceTables, device: wp.Device, purpose: Purpose
    ) -> None:
        self._scene, self._edits, self._device, self._purpose = scene, edits, device, purpose
        self._images = Images()
        self._is_loading = True
        self._samplers = tables.per_material(Sampler, self._sampler_rows)
        self._is_loading = False
        self._texels = Mirror(device, wp.vec4ub, 0)
        self._revision = -1
        self._objects: list[Spawned] | None = None
        self._paint: Paint | None = None

    @property
    def warnings(self) -> list[str]:
        """A sentence for each image that cannot be used."""
        consequence = _CONSEQUENCES[self._purpose]
        return [f"the texture {file} is not used, so {consequence}: {why}" for file, why in self._images.faults.items()]

    def current(self, orders: TriangleOrders) -> "Paint | None":
        """Returns the arrays for the present objects, which change only with them, or None if nothing is painted."""
        if self._revision != (revision := self._edits.revision):
            painted = [spawned for spawned in self._edits.objects() if self._is_painted(spawned.part)]
            # An object that came after the capture's view has no trees yet, and waits for the next.
            objects = [each for each in painted if all(mesh in orders for mesh in each.part.meshes if mesh.is_painted)]
            if objects != self._objects:
                self._paint = self._upload(objects, orders) if objects or self._scene_is_painted else None
                self._objects = objects
            self._revision = revision if objects == painted else -1
        return self._paint

    @cached_property
    def _scene_is_painted(self) -> bool:
        return self._is_painted(self._scene)

    def _is_painted(self, part: Scene) -> bool:
        if self._purpose == "color" and any(mesh.colors is not None for mesh in part.meshes):
            return True
        textures = filter(None, map(self._texture_of, part.materials))
        return any(self._images.cuts_holes(each) if self._purpose == "cutout" else True for each in textures)

    def _texture_of(self, material: Material) -> Texture | None:
        return material.color_texture if self._purpose == "color" else material.cutout_texture

    def _sampler_rows(self, materials: Sequence[Material]) -> NDArray[np.void]:
        known_faults = len(self._images.faults)
        samplers = struct_rows(Sampler, len(materials))
        for row, texture in enumerate(map(self._texture_of, materials)):
            if texture and (picture := self._images.add(texture)):
                is_srgb = picture.has_color if texture.color_space == "auto" else texture.color_space == "sRGB"
                sampler = samplers[row]
                sampler["first"], sampler["width"], sampler["height"] = picture.first, picture.width, picture.height
                sampler["wraps"] = [WRAPS.index(wrap) for wrap in texture.wraps]
                sampler["first_level"] = len(_LEVELS) * is_srgb
                sampler["placement"], sampler["mix"], sampler["bias"] = texture.placement, texture.mix, texture.bias
        for warning in () if self._is_loading else self.warnings[known_faults:]:
            _log.warning("%s", warning)
        return samplers

    def _upload(self, objects: list[Spawned], orders: TriangleOrders) -> Paint:
        parts = [(0, self._scene), *((spawned.first_row, spawned.part) for spawned in objects)]
        meshes = dict.fromkeys(mesh for _, part in parts for mesh in part.meshes if mesh.is_painted)
        uvs = {mesh: mesh.uvs[orders[mesh]] for mesh in meshes if mesh.uvs is not None}
        has_colors = self._purpose == "color"
        colors = {mesh: mesh.colors[orders[mesh]] for mesh in meshes if has_colors and mesh.colors is not None}

        firsts = np.full((max(first + len(part.instances.meshes) for first, part in parts), 2), -1, np.int32)
        for column, values in enumerate((uvs, colors)):
            starts = dict(zip(values, np.cumsum([0, *map(len, values.values())]), strict=False))
            for first, part in parts:
                mesh_starts = np.array([starts.get(mesh, -1) for mesh in part.meshes], np.int32)
                firsts[first : first + len(part.instances.meshes), column] = mesh_starts[part.instances.meshes]

        if new_texels := self._images.take_texels():
            self._texels = self._joined(wp.vec4ub, [self._texels.host, *new_texels])
        mirrors = (
            self._joined(float, [_LEVELS, linear_from_srgb(_LEVELS)]),
            self._joined(wp.vec2i, [firsts]),
            self._joined(CornerUvs, list(uvs.values())),
            self._joined(wp.mat33, list(colors.values())),
        )
        paint = Paint()
        paint.samplers, paint.texels = self._samplers.array, self._texels.array
        paint.levels, paint.firsts, paint.uvs, paint.colors = (mirror.array for mirror in mirrors)
        wp.synchronize_device(self._device)  # The mirrors' host memory is freed on return.
        return paint

    def _joined(self, dtype: type, parts: Sequence[NDArray[Any]]) -> Mirror:
        mirror = Mirror(self._device, dtype, sum(map(len, parts)))
        if parts:
            np.concatenate(parts, out=mirror.host)
        mirror.push()
        return mirror
