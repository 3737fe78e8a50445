"""The diffuse reflectance that a texture's colour gives a surface at one wavelength."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.scene.data import Material
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.materials.responses import COLOR_WAVELENGTHS_NM, Wave, responses
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.surface import material_at
from wpm_ros.tracing.textures.kernels import UNPAINTED
from wpm_ros.tracing.types import Hit, Ray, SceneView
from wpm_ros.tracing.world.tables import SurfaceTables

configure_module(__name__)

_PROBE_GREY = 0.125


@wp.kernel
def _reflect(
    count: wp.array[int],
    view: SceneView,
    tints: wp.array[wp.vec3],
    weights: wp.vec4,
    hits: wp.array[Hit],
    colors: wp.array[wp.vec3],
    diffuses: wp.array[float],
) -> None:
    index = wp.tid()
    if index >= count[0]:
        return
    diffuses[index] = UNPAINTED
    if colors[index][0] >= 0.0:
        tint = tints[material_at(view, hits[index])]
        color = wp.max(colors[index] * tint[0], wp.vec3(tint[1]))
        if tint[0] > 0.0:
            spectrum = wp.vec4(color[2], color[1], color[0], 0.5 * (color[0] + wp.max(color)))
            diffuses[index] = wp.min(wp.dot(weights, spectrum), tint[2])


class Reflectance:
    """This is how a scene's surfaces treat a lidar's light: by their materials, and if it asks, by their paint.

    A hit's colour follows the rule that `responses` applies to a material's constant one.
    """

    def __init__(self, tables: SurfaceTables, wave: Wave, *, use_visual_inputs: bool, table_path: str) -> None:
        self.responses = tables.responses(wave, use_visual_inputs=use_visual_inputs, table_path=table_path)
        self.sends_rays_on = False
        """Whether any material mirrors or transmits. Until one does, later bounces get no launches and no scratch."""
        self.refresh()
        tints = partial(_tints, wave=wave, table_path=table_path)
        self._tints = tables.per_material(wp.vec3, tints) if use_visual_inputs else None
        self._weights = wp.vec4(*(np.interp(wave.wavelength_m * 1e9, COLOR_WAVELENGTHS_NM, row) for row in np.eye(4)))

    def refresh(self) -> bool:
        """Takes in the materials that have been spawned. Returns whether `sends_rays_on` has changed."""
        rows, before = self.responses.host, self.sends_rays_on
        self.sends_rays_on = bool(rows["grazing_reflectance"].any() or rows["transmission"].any())
        return self.sends_rays_on != before

    def record_paint(
        self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit], count: wp.array[int]
    ) -> "wp.array[float] | None":
        """Records the look-up of each hit's `Response.diffuse`, which is negative where the material's own holds.

        Returns None if nothing in the scene is painted, or paint does not count.
        """
        colors = batch.colors(rays, hits, count)
        if colors is None or self._tints is None:
            return None
        diffuses = batch.array(float, len(rays))
        arguments = count, batch.view, self._tints.array, self._weights, hits, colors, diffuses
        batch.launch("scatter", _reflect, *arguments, count=count, threads=len(rays))
        return diffuses


def _tints(materials: Sequence[Material], wave: Wave, table_path: str) -> NDArray[np.float32]:
    """Returns how each material's diffuse share grows with its colour, and the least and the most that it can be."""
    greys = [
        [replace(each, diffuse_color=(grey,) * 3) for each in materials] for grey in (0, _PROBE_GREY / 2, _PROBE_GREY)
    ]
    black, darker, lighter = (responses(each, wave, use_visual_inputs=True, table_path=table_path) for each in greys)
    slopes = (lighter["diffuse"] - darker["diffuse"]) / (_PROBE_GREY / 2)
    return np.column_stack([slopes, black["diffuse"], 1 - black["transmission"]]).astype(np.float32)
