"""The rays of a camera whose lens is no ideal pinhole, or that casts several through each pixel."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.sensors.camera.kernels import Film, pixel_of
from wpm_ros.sensors.camera.lens import Lens
from wpm_ros.tracing.device import Mirror, configure_module
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose
from wpm_ros.tracing.types import MISS, Hit, Ray

configure_module(__name__)

_ROWS_AT_ONCE = 32
"""The lens is inverted in bands, whose working arrays stay in the CPU's cache."""


@wp.func
def _step(sights: wp.array2d[wp.vec3], row: int, column: int, down: int, across: int) -> wp.vec3:
    """Returns how the direction changes over one pixel, or zero at the edge of what the lens covers."""
    after, before = sights[row + down, column + across], sights[row - down, column - across]
    return wp.where(wp.length_sq(after) * wp.length_sq(before) > 0.0, (after - before) * 0.5, wp.vec3())


@wp.kernel
def _emit(
    first: wp.array[int],
    count: wp.array[int],
    poses: SensorPoses,
    film: Film,
    clips_by_depth: bool,
    sights: wp.array2d[wp.vec3],
    offset: wp.array[wp.vec2],
    rays: wp.array[Ray],
) -> None:
    """Casts a ray through the point of each pixel that lies `offset[0]` pixels from its middle."""
    index = wp.tid()
    if index >= count[0]:
        return
    rays[index] = Ray(wp.vec3(), wp.vec3(0.0, 0.0, 1.0), 0.0, 0.0, 0.0)
    row, column = pixel_of(film, first[0] + index)
    if row >= film.height or column >= film.width:
        return
    sight = sights[row + 1, column + 1]
    if wp.length_sq(sight) == 0.0:
        return
    sight += _step(sights, row + 1, column + 1, 0, 1) * offset[0][0]
    sight += _step(sights, row + 1, column + 1, 1, 0) * offset[0][1]
    sight = wp.normalize(sight)
    length = wp.where(clips_by_depth, 1.0 / sight[2], 1.0)
    pose = sensor_pose(poses, 0, 0.0)
    direction = wp.transform_vector(pose, wp.vec3(sight[2], -sight[0], -sight[1]))
    rays[index] = Ray(wp.transform_get_translation(pose), direction, film.near * length, film.far * length, 0.0)


@wp.kernel
def _measure_range(
    first: wp.array[int], count: wp.array[int], film: Film, hits: wp.array[Hit], ranges: wp.array2d[float]
) -> None:
    index = wp.tid()
    if index >= count[0]:
        return
    row, column = pixel_of(film, first[0] + index)
    if row < film.height and column < film.width:
        ranges[row, column] = wp.where(hits[index].placement == MISS, wp.inf, hits[index].distance)


def pixel_sights(lens: Lens, border: int = 0) -> NDArray[np.float32]:
    """Returns the [rows, columns, 3] results of `Lens.sights` for the image, with `border` more pixels on each side."""
    columns = np.arange(-border, lens.width + border, dtype=np.float64)
    rows = np.arange(-border, lens.height + border, dtype=np.float64)
    bands = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return np.concatenate([lens.sights(columns, band[:, None]).astype(np.float32) for band in bands])


class LensRays:
    """Lens rays follow a table of the direction in which each pixel looks."""

    def __init__(self, device: wp.Device, lens: Lens, film: Film) -> None:
        self._film, self._clips_by_depth = film, not lens.is_fisheye
        self._table = Mirror(device, wp.vec3, (lens.height + 2, lens.width + 2))
        self._table.host[:] = pixel_sights(lens, border=1)
        self._table.push()
        self._offset = Mirror(device, wp.vec2, 1)
        self.sights: NDArray[np.float32] = self._table.host[1:-1, 1:-1]
        """[rows, columns, 3] unit directions in the optical frame."""
        self.is_blind = np.asarray(~self.sights.any(-1))
        """[rows, columns] whether no direction reaches a pixel."""

    def aim(self, offset: tuple[float, float]) -> None:
        """Chooses the point of each pixel that the next run's rays go through, in columns and rows from its middle."""
        self._offset.host[0] = offset
        self._offset.push()

    def record(self, batch: Batch, rays: wp.array[Ray]) -> None:
        """Records the launch that casts a batch's rays."""
        lens = self._film, self._clips_by_depth, self._table.array, self._offset.array
        batch.launch("emit", _emit, batch.first, batch.count, batch.poses, *lens, rays)

    def record_ranges(self, batch: Batch, hits: wp.array[Hit], ranges: Mirror) -> None:
        """Records the launch that writes the distance along each pixel's ray to its hit."""
        batch.launch("detect", _measure_range, batch.first, batch.count, self._film, hits, ranges.array)

    def depths(self, ranges: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns the depths along the optical axis, which are NaN for a pixel that does not look ahead."""
        forward = self.sights[..., 2]
        depths: NDArray[np.float32] = ranges * np.where(forward > 0, forward, np.float32(np.nan))
        return depths
