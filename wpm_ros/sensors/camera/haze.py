"""What fog, rain, snow and clouds put between a camera and the first surface that each pixel sees."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.sensors.camera.kernels import Light
from wpm_ros.tracing.device import Mirror, configure_module
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import MISS, Hit, Ray
from wpm_ros.tracing.weather.clouds import CloudTable, PlacedCloud, crossing, passes_near
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.weather.extinction import light_extinction
from wpm_ros.tracing.weather.fading import left_by
from wpm_ros.tracing.world.world import World

configure_module(__name__)

_FOG_COLOR = wp.constant(wp.vec3(0.68, 0.72, 0.76))
_LAYER_M = wp.constant(300.0)
"""The sky is seen through this height of weather."""
_LEAST_CLIMB = wp.constant(0.003)


@wp.struct
class _Veil:
    """A veil is the share of a pixel's own light that gets through the air, and the colour of the air."""

    through: float
    color: wp.vec3


@wp.kernel
def _measure(
    count: wp.array[int],
    extinction: wp.array[float],
    clouds: wp.array2d[PlacedCloud],
    rays: wp.array[Ray],
    hits: wp.array[Hit],
    veils: wp.array[_Veil],
) -> None:
    index = wp.tid()
    if index >= count[0]:
        return
    ray = rays[index]
    distance = wp.where(
        hits[index].placement == MISS, _LAYER_M / wp.max(ray.direction[2], _LEAST_CLIMB), hits[index].distance
    )
    through = float(1.0)
    if extinction[0] > 0.0:
        through = left_by(extinction[0] * distance)
    # The fog beyond a cloud is mostly hidden by it, so the cloud's colour is laid over the fog's.
    color = wp.vec3(_FOG_COLOR * (1.0 - through))
    for number in range(clouds.shape[1]):
        if not passes_near(clouds[0, number], ray):
            continue
        span = crossing(clouds[0, number], ray, distance)
        if span[1] > span[0]:
            passed, front = (
                left_by(clouds[0, number].extinction * (span[1] - span[0])),
                wp.vec3(clouds[0, number].color),
            )
            if extinction[0] * span[0] > 0.0:
                front = wp.lerp(_FOG_COLOR, front, left_by(extinction[0] * span[0]))
            color = wp.lerp(front, color, passed)
            through *= passed
    veils[index] = _Veil(through, color)


@wp.kernel
def _veil_light(count: wp.array[int], veils: wp.array[_Veil], lights: wp.array[Light]) -> None:
    index = wp.tid()
    if index < count[0]:
        veil, light = veils[index], lights[index]
        lights[index] = Light(light.color * veil.through + veil.color, light.sunlit * veil.through, light.weight)


@wp.kernel
def _veil_heat(count: wp.array[int], veils: wp.array[_Veil], air_radiance: float, parts: wp.array[wp.vec2]) -> None:
    index = wp.tid()
    if index < count[0]:
        through = veils[index].through
        parts[index] = parts[index] * through + wp.vec2(air_radiance * (1.0 - through), 0.0)


class Haze:
    """Haze fades each pixel toward the air's own light by Koschmieder's law. A camera has it only in weather."""

    def __init__(self, world: World, wavelength_m: float) -> None:
        self._wavelength_m = wavelength_m
        self._extinction = Mirror(world.device, float, 1)
        self._clouds = CloudTable(world.device, world.scene, world.motion, world.environment.clouds, 1)

    def prepare(self, weather: WeatherConfig, time_ns: int, origin: NDArray[np.float64]) -> None:
        """Sets the air and places the clouds for a capture."""
        self._extinction.write(0, np.array([light_extinction(weather, self._wavelength_m)]))
        self._clouds.place(time_ns, origin[None])

    def record_measuring(self, batch: Batch, rays: wp.array[Ray], hits: wp.array[Hit]) -> None:
        """Records the launch that measures the air before the first hits. One of the two below then applies it."""
        self._veils = batch.array(_Veil)
        air = self._extinction.array, self._clouds.array
        batch.launch("scatter", _measure, batch.count, *air, rays, hits, self._veils)

    def record_on_light(self, batch: Batch, lights: wp.array[Light]) -> None:
        """Records the launch that fades a colour camera's pixels."""
        batch.launch("scatter", _veil_light, batch.count, self._veils, lights)

    def record_on_heat(self, batch: Batch, air_radiance: float, parts: wp.array[wp.vec2]) -> None:
        """Records the launch that fades a thermal camera's radiances, and the shares of what surfaces mirror."""
        batch.launch("scatter", _veil_heat, batch.count, self._veils, air_radiance, parts)
