"""A colour and depth camera: flat colours under a sun and a sky, with shadows, clear panes and mirrors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.camera.config import CameraConfig
from wpm_ros.sensors.camera.imager import Imager
from wpm_ros.sensors.camera.kernels import GAMMA_STEPS, Light, Look, develop, measure_depth, shade
from wpm_ros.sensors.camera.pixel_noise import PixelNoise
from wpm_ros.sensors.vehicle.site import world_from_nwu
from wpm_ros.tracing.device import Mirror, struct_rows
from wpm_ros.tracing.materials.responses import Wave
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.world.world import World

_RGB_WAVELENGTHS_M = (610e-9, 550e-9, 465e-9)
_UNLABELLED_GREY = 0.5
_MAX_PANES = 4
"""The most faces of glass, or mirrors, that a ray goes on from. The next one is drawn matt."""


class Camera(Imager[CameraConfig]):
    """A colour and depth camera.

    Its channels are `image`, which is [rows, columns, 3] in sRGB, and `depth`, which is measured along the optical
    axis and is infinite where nothing is hit.
    """

    def __init__(self, config: CameraConfig, definition: Definition, world: World) -> None:
        materials, device = world.scene.materials, world.device
        rgb = [world.tables.responses(Wave("electromagnetic", wavelength)) for wavelength in _RGB_WAVELENGTHS_M]
        self._responses = rgb[1]
        super().__init__(config, definition, world, self._responses)
        self._looks = Mirror.of(device, Look, _looks(materials, [table.host for table in rgb]))
        self._gamma = Mirror.of(device, wp.uint8, _srgb(np.linspace(0, 1, GAMMA_STEPS)))
        self._image = Mirror(device, wp.uint8, (config.height, config.width, 3))
        self._depths = Mirror(device, float, (config.height, config.width))
        if config.pixel_noise:
            self._noise = PixelNoise(device, self._film, 3)
        bearing, elevation = np.radians([config.sun_azimuth, config.sun_elevation])
        sun_nwu = np.cos(bearing) * np.cos(elevation), -np.sin(bearing) * np.cos(elevation), np.sin(elevation)
        self._sun = wp.vec3(*world_from_nwu(world.scene) @ sun_nwu)

    def record_shading(self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit]) -> None:
        lights, sun_rays, sun_shares = batch.array(Light), batch.array(Ray), batch.array(float)
        pixels = batch.first, batch.count, self._film
        batch.launch("detect", measure_depth, *pixels, hits, lights, sun_rays, sun_shares, self._depths.array)
        count = batch.count
        for panes in range(_MAX_PANES + 1):
            if panes:
                batch.intersect(rays, hits, count)
            next_count = batch.counter()
            scene = batch.view, self._looks.array, self._sun, panes < _MAX_PANES
            batch.launch("scatter", shade, count, *scene, hits, rays, lights, sun_rays, next_count, count=count)
            count = next_count
        if self.config.shadows:
            batch.connect(sun_rays, hits, sun_shares, self._responses.array, _MAX_PANES)
        batch.launch("pack", develop, *pixels, lights, sun_shares, self._gamma.array, self._image.array)

    def channels(self) -> dict[str, NDArray[Any]]:
        image = self._image.pull().copy()
        if self._noise:
            noise = self._noise.deviates()
            image = np.rint(image + self.config.pixel_noise * noise).clip(0, 255).astype(np.uint8)
        return {"image": image, "depth": self._depths.pull().copy()}


def _looks(materials: Sequence[Material], rgb: list[NDArray[np.void]]) -> NDArray[np.void]:
    """Returns each material's look. One with no colour of its own takes that of its label in the material table."""
    looks = struct_rows(Look, len(materials))
    looks["color"] = np.column_stack(
        [rows["reflectance"] + (1 - rows["reflectance"]) * rows["diffuse"] for rows in rgb]
    )
    looks["transmission"] = rgb[1]["transmission"]
    for row, material in enumerate(materials):
        base, _, flags = material_ids.unpack(material.material_id)
        if color := material.diffuse_color or material.display_color:
            looks["color"][row] = np.nan_to_num(color).clip(0, 1)
        elif base == "none":
            looks["color"][row] = _UNLABELLED_GREY
        if base.endswith("mirror"):
            looks["transmission"][row], looks["mirror"][row] = 0, rgb[1]["reflectance"][row]
        looks["glows"][row] = "emissive" in flags
    return looks


def _srgb(linear: NDArray[np.float64]) -> NDArray[np.uint8]:
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * encoded).astype(np.uint8)
