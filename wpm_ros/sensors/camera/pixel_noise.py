"""The noise of an image, drawn on the device beside its rays."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.noise import normal_quantiles
from wpm_ros.sensors.camera.kernels import Film, draw_noise
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch


class PixelNoise:
    """An image of independent standard normal values, each of which depends only on the capture and its place."""

    def __init__(self, device: wp.Device, film: Film, components: int) -> None:
        self._film = film
        self._quantiles = Mirror.of(device, float, normal_quantiles().astype(np.float32))
        self._key = Mirror(device, wp.uint32, 1)
        self._deviates = Mirror(device, float, (film.height, film.width, components))

    def set_key(self, random_key: int) -> None:
        """Chooses the capture whose noise the next run draws."""
        self._key.host[0] = random_key
        self._key.push()

    def record(self, batch: Batch) -> None:
        """Records the launch that draws the noise of a batch's pixels."""
        inputs = batch.first, batch.count, self._film, self._quantiles.array, self._key.array
        batch.launch("pack", draw_noise, *inputs, self._deviates.array)

    def deviates(self) -> NDArray[np.float32]:
        """Returns the [rows, columns, components] values of the last run, which the next run overwrites."""
        return self._deviates.pull()
