"""A long-wave infrared camera: grey bodies between 8 and 14 µm. Clear air absorbs nothing."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from wpm_ros.core.constants import FIRST_RADIATION_W_M2_SR, SECOND_RADIATION_M_K, ZERO_CELSIUS_K
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material
from wpm_ros.sensors.base.model import Capture, Definition
from wpm_ros.sensors.camera.config import ThermalCameraConfig
from wpm_ros.sensors.camera.imager import Imager
from wpm_ros.sensors.camera.kernels import Heat, Surroundings, gather_radiance, radiate
from wpm_ros.sensors.camera.pixel_noise import PixelNoise
from wpm_ros.sensors.vehicle.site import read_site
from wpm_ros.tracing.device import Mirror, struct_rows
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.world.world import World

_BAND_M = (8e-6, 14e-6)
_HOTTEST_C = 6000.0
_SKIN_C = 33.0

# All emissivities are estimates.
_EMISSIVITY = 0.95
_SMOOTH_EMISSIVITIES = {
    "aluminum": 0.08,
    "steel": 0.2,
    "iron": 0.25,
    "silver": 0.03,
    "brass": 0.06,
    "bronze": 0.1,
    "tin": 0.06,
    **dict.fromkeys(("clear_glass", "one_way_mirror", "mirror", "ceramic_glass", "plexiglass"), 0.87),
    "marble": 0.94,
    "water": 0.98,
    "salt_water": 0.98,
    "ice": 0.97,
}
_MATT_EMISSIVITIES = {
    **dict.fromkeys(("oxidized_steel", "oxidized_iron", "oxidized_Bronze_Patina"), 0.75),
    **dict.fromkeys(("skin", "leaf_grass", "snow"), 0.98),
    "frosted_glass": 0.9,
    "wood": 0.9,
    "concrete": 0.93,
    "brick": 0.93,
    "gravel": 0.92,
}


class ThermalCamera(Imager[ThermalCameraConfig]):
    """A long-wave infrared camera.

    Its channels are `radiance`, in W/(m^2 sr), and `temperature`, which is that of a black body with this radiance,
    in degrees Celsius.
    """

    binning = 2
    wavelength_m = sum(_BAND_M) / 2

    def __init__(self, config: ThermalCameraConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        site = read_site(world.scene)
        air_c = site.temperature if "temperature" in site.model_fields_set else config.air_temperature_c
        self._around = Surroundings()
        self._around.air, self._around.zenith = band_radiance([air_c, config.sky_temperature]).tolist()
        self._heats = world.tables.per_material(Heat, partial(_heats, air_c=air_c))
        self._radiances = Mirror(world.device, float, (self.lens.height, self.lens.width))
        if config.temperature_noise:
            self._noise = PixelNoise(world.device, self._film, 1)

    def record_shading(self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit]) -> None:
        parts, mirrored = batch.array(wp.vec2), batch.counter()
        work = self._heats.array, self._around, hits, rays, parts
        batch.launch("scatter", radiate, batch.count, batch.view, *work, mirrored)
        batch.intersect(rays, hits, mirrored)
        if self.haze:
            self.haze.record_on_heat(batch, self._around.air, parts)
        pixels = batch.first, batch.count, batch.view, self._film
        batch.launch("pack", gather_radiance, *pixels, *work, self._radiances.array)

    def trace(self, capture: Capture) -> Frame:
        self._begin(capture)
        self._tracer.run(self._phase)
        radiances = self._radiances.pull()
        if self._lens_rays:
            radiances[self._lens_rays.is_blind] = self._around.air  # These pixels see the inside of the camera.
        table_celsius, table_radiances = _planck_table()
        temperatures = np.interp(radiances, table_radiances, table_celsius)
        if self._noise:
            temperatures += self.config.temperature_noise * self._noise.deviates()[..., 0]
            radiances = band_radiance(temperatures)
        channels = {"radiance": radiances.astype(np.float32), "temperature": temperatures.astype(np.float32)}
        return self._frame(capture, channels)


def band_radiance(celsius: ArrayLike) -> Floats:
    """Returns the radiance of a black body within the camera's band, in W/(m^2 sr)."""
    return np.interp(np.asarray(celsius, np.float64), *_planck_table())


@cache
def _planck_table() -> tuple[Floats, Floats]:
    """Returns temperatures in degrees Celsius, and Planck's law integrated over the band at each."""
    kelvins = np.geomspace(20, _HOTTEST_C + ZERO_CELSIUS_K, 4096)
    points, weights = np.polynomial.legendre.leggauss(16)
    half_band = (_BAND_M[1] - _BAND_M[0]) / 2
    wavelengths = _BAND_M[0] + half_band * (1 + points)
    spectra = FIRST_RADIATION_W_M2_SR / wavelengths**5 / np.expm1(SECOND_RADIATION_M_K / wavelengths / kelvins[:, None])
    return kelvins - ZERO_CELSIUS_K, half_band * (spectra * weights).sum(1)


def _heats(materials: Sequence[Material], air_c: float) -> NDArray[np.void]:
    heats, temperatures = struct_rows(Heat, len(materials)), []
    for row, material in enumerate(materials):
        base, coating, _ = material_ids.unpack(material.material_id)
        bare = base if coating == "none" else "none"
        usual = _SMOOTH_EMISSIVITIES.get(bare) or _MATT_EMISSIVITIES.get(bare, _EMISSIVITY)
        heats["emissivity"][row] = _authored(material, "emissivity", usual, 0, 1)
        heats["smooth"][row] = bare in _SMOOTH_EMISSIVITIES or coating.endswith("clearcoat")
        usual = _SKIN_C if base == "skin" else air_c
        temperatures.append(_authored(material, "temperature", usual, -ZERO_CELSIUS_K, _HOTTEST_C))
    heats["blackbody"] = band_radiance(temperatures)
    return heats


def _authored(material: Material, name: str, default: float, lowest: float, highest: float) -> float:
    value = material.settings.get(name, default)
    if not isinstance(value, int | float) or not lowest <= value <= highest:
        raise ConfigError(f"{material.path}: wpm:{name} should be from {lowest:g} to {highest:g}, not {value!r}")
    return value
