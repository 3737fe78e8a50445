"""A colour and depth camera: textured surfaces under a sun, a sky and lamps, with shadows, clear panes and mirrors."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats
from wpm_ros.core.srgb import srgb_from_linear
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material, Scene
from wpm_ros.sensors.base.model import Capture, Definition
from wpm_ros.sensors.camera.antialiasing import mean_image, sample_offsets
from wpm_ros.sensors.camera.config import CameraConfig
from wpm_ros.sensors.camera.imager import Imager
from wpm_ros.sensors.camera.kernels import GAMMA_STEPS, Light, Look, Patch, develop, measure_depth, shade
from wpm_ros.sensors.camera.lamps import Lamps
from wpm_ros.sensors.camera.lens_rays import LensRays, pixel_sights
from wpm_ros.sensors.camera.lights import read_lamps, sun_direction
from wpm_ros.sensors.camera.masks import Masks
from wpm_ros.sensors.camera.pixel_noise import PixelNoise
from wpm_ros.sensors.camera.stereo import left_camera, paired_matrices
from wpm_ros.sensors.vehicle.site import world_from_nwu
from wpm_ros.tracing.device import Mirror, struct_rows
from wpm_ros.tracing.materials.responses import Wave, responses
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.world.world import World

_RGB_WAVES = tuple(Wave("electromagnetic", wavelength_m) for wavelength_m in (610e-9, 550e-9, 465e-9))
_UNLABELLED_GREY = 0.5
_MAX_PANES = 4
"""The most faces of glass, or mirrors, that a ray goes on from. The next one is drawn matt."""


class Camera(Imager[CameraConfig]):
    """A colour and depth camera.

    Its channels are `image`, which is [rows, columns, 3] in sRGB, and `depth`, which is measured along the optical
    axis and is infinite where nothing is hit. The setting `extras` adds others.
    """

    def __init__(self, config: CameraConfig, definition: Definition, world: World) -> None:
        device = world.device
        self._responses = world.tables.responses(_RGB_WAVES[1])
        super().__init__(config, definition, world, self._responses)
        self._looks = world.tables.per_material(Look, _looks)
        self._gamma = Mirror.of(device, wp.uint8, np.rint(255 * srgb_from_linear(np.linspace(0, 1, GAMMA_STEPS))))
        self._image = Mirror(device, wp.uint8, (config.height, config.width, 3))
        self._depths = Mirror(device, float, (config.height, config.width))
        if config.pixel_noise:
            self._noise = PixelNoise(device, self._film, 3)
        self._sun = wp.vec3(*_sun(config, world.scene, self.warnings))
        lamps = read_lamps(world.scene, self.warnings) if config.lamp_brightness else []
        self._lamps = Lamps(world, lamps, definition.path, config.lamp_brightness) if lamps else None
        self.warnings += self._tracer.use_colors()

        self._offsets = sample_offsets(config.antialiasing)
        if len(self._offsets) > 1 and not self._lens_rays:
            self._lens_rays = LensRays(device, self.lens, self._film)
        if "points" in config.extras and not self._lens_rays:
            sights = pixel_sights(self.lens)
            self._points_at_one_metre = sights / sights[..., 2:]
        self._masks = Masks(device, self._film) if set(config.extras) - {"points"} else None
        self._masking = Phase(self._phase.items, self._record_masks)
        if left := left_camera(world.scene, definition.path, config.stereo_left):
            matrices = paired_matrices(world.scene, definition.path, config, self.lens, left, self.warnings)
            self.rectification, self.projection = matrices
        elif world.scene.prims[definition.path].attributes.get("stereoRole") == "right":
            self.warnings.append('stereoRole has no effect, since no camera has the role "left"')

    def trace(self, capture: Capture) -> Frame:
        return self.trace_some(capture, self.config.extras)

    def trace_some(self, capture: Capture, wanted: Collection[str]) -> Frame:
        """Returns a frame with the image, the depth and only the `wanted` ones of the configured extras."""
        self._begin(capture)
        if self._lamps:
            self._lamps.prepare(capture.end_ns, self._tracer.origin)
        channels: dict[str, NDArray[Any]] = {"image": self._expose()}
        measured = self._depths.pull()  # With lens rays these are ranges, and otherwise depths.
        channels["depth"] = self._lens_rays.depths(measured) if self._lens_rays else measured.copy()
        if "points" in wanted:
            steps = self._lens_rays.sights if self._lens_rays else self._points_at_one_metre
            channels["points"] = steps * np.where(np.isfinite(measured), measured, np.float32(np.nan))[..., None]
        if self._masks and any(name in wanted for name in ("instance", "class", "boxes")):
            self._tracer.run(self._masking)
            channels |= self._masks.channels(self.world, wanted)
        return self._frame(capture, channels)

    def _expose(self) -> NDArray[np.uint8]:
        """Traces the image once for each sample of a pixel, and returns their mean with its noise."""
        images = []
        for offset in self._offsets:
            if self._lens_rays:
                self._lens_rays.aim(offset)
            self._tracer.run(self._phase)
            images.append(self._image.pull().copy())
        image = mean_image(images)
        if self._lens_rays:
            image[self._lens_rays.is_blind] = 0
        if self._noise:
            image = np.rint(image + self.config.pixel_noise * self._noise.deviates()).clip(0, 255).astype(np.uint8)
        return image

    def _record_masks(self, batch: Batch) -> None:
        assert self._masks is not None
        self._masks.record(batch, self._record_first_hits(batch)[1])

    def record_shading(self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit]) -> None:
        lights, sun_rays, sun_shares = batch.array(Light), batch.array(Ray), batch.array(float)
        pixels = batch.first, batch.count, self._film
        batch.launch("detect", measure_depth, *pixels, hits, lights, sun_rays, sun_shares, self._depths.array)
        if self._lens_rays:
            self._lens_rays.record_ranges(batch, hits, self._depths)
        patches = batch.array(Patch) if self._lamps else None
        count = batch.count
        for panes in range(_MAX_PANES + 1):
            if panes:
                batch.intersect(rays, hits, count)
            next_count = batch.counter()
            scene = batch.view, self._looks.array, self._sun, panes < _MAX_PANES
            work = hits, batch.colors(rays, hits, count), rays, lights, sun_rays, patches
            batch.launch("scatter", shade, count, *scene, *work, next_count, count=count)
            count = next_count
        if self.config.shadows:
            batch.connect(sun_rays, hits, sun_shares, self._responses.array, _MAX_PANES)
        if self._lamps and patches is not None:
            self._lamps.record(batch, patches, lights, self._responses, _MAX_PANES if self.config.shadows else None)
        if self.haze:
            self.haze.record_on_light(batch, lights)
        batch.launch("pack", develop, *pixels, lights, sun_shares, self._gamma.array, self._image.array)


def _sun(config: CameraConfig, scene: Scene, warnings: list[str]) -> Floats:
    """Returns the direction toward the sun: the camera's own if it states one, or else the scene's DistantLight's."""
    names = "sun_azimuth", "sun_elevation"
    is_stated = any(getattr(config, name) != CameraConfig.model_fields[name].default for name in names)
    if not is_stated and (direction := sun_direction(scene, warnings)) is not None:
        return direction
    bearing, elevation = np.radians([config.sun_azimuth, config.sun_elevation])
    sun_nwu = np.cos(bearing) * np.cos(elevation), -np.sin(bearing) * np.cos(elevation), np.sin(elevation)
    return world_from_nwu(scene) @ sun_nwu


def _looks(materials: Sequence[Material]) -> NDArray[np.void]:
    """Returns each material's look. One with no colour of its own takes that of its label in the material table."""
    rgb = [responses(materials, wave) for wave in _RGB_WAVES]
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
