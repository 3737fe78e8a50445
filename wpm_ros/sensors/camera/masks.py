"""Which instance and class each pixel shows, and the box around each labelled object."""

from collections.abc import Collection
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.scene.objects import object_name
from wpm_ros.scene.pieces import WorldPiece
from wpm_ros.sensors.camera.kernels import Film, pixel_of
from wpm_ros.tracing.device import Mirror, configure_module
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import MISS, Hit, SceneView
from wpm_ros.tracing.world.world import World

configure_module(__name__)


@wp.kernel
def _identify(
    first: wp.array[int], count: wp.array[int], view: SceneView, film: Film, hits: wp.array[Hit], ids: wp.array2d[int]
) -> None:
    index = wp.tid()
    if index >= count[0]:
        return
    row, column = pixel_of(film, first[0] + index)
    if row < film.height and column < film.width:
        ids[row, column] = 0
        if hits[index].placement != MISS:
            ids[row, column] = view.placements[hits[index].placement].instance + 1


class Masks:
    """Masks name the first surface that each pixel's middle ray hits, with the ids of a lidar's labels."""

    def __init__(self, device: wp.Device, film: Film) -> None:
        self._film = film
        self._ids = Mirror(device, int, (film.height, film.width))

    def record(self, batch: Batch, hits: wp.array[Hit]) -> None:
        """Records the launch that notes the instance of each hit."""
        batch.launch("detect", _identify, batch.first, batch.count, batch.view, self._film, hits, self._ids.array)

    def channels(self, world: World, wanted: Collection[str]) -> dict[str, NDArray[Any]]:
        """Returns those of `instance`, `class` and `boxes` that are wanted, from the last run."""
        ids = self._ids.pull().copy()
        classes = np.append(np.int32(0), world.tables.classes.host)[ids]
        channels = {name: mask for name, mask in (("instance", ids), ("class", classes)) if name in wanted}
        return channels | _boxes(world, np.where(classes > 0, ids, 0)) if "boxes" in wanted else channels


def _boxes(world: World, ids: NDArray[np.int32]) -> dict[str, NDArray[Any]]:
    """Returns the first and the last column and row, the class and the name of each object that `ids` shows."""
    # Only the two ends of each run of equal pixels in a row can bound a box.
    changes = np.diff(ids, axis=1, prepend=0, append=0) != 0
    rows, columns = np.nonzero((changes[:, :-1] | changes[:, 1:]) & (ids > 0))
    seen, pixel_instances = np.unique(ids[rows, columns] - 1, return_inverse=True)
    owners = [_object_of(world, row) for row in seen.tolist()]
    names, firsts, instance_objects = np.unique(np.array(owners, str), return_index=True, return_inverse=True)

    objects = instance_objects[pixel_instances]
    boxes = np.zeros((len(names), 4), np.int32)
    boxes[:, :2] = max(ids.shape)
    for axis, places in enumerate((columns.astype(np.int32), rows.astype(np.int32))):
        np.minimum.at(boxes[:, axis], objects, places)
        np.maximum.at(boxes[:, axis + 2], objects, places)
    return {"boxes": boxes, "box_classes": world.tables.classes.host[seen[firsts]], "box_names": names}


def _object_of(world: World, row: int) -> str:
    """Returns the object that an instance of the running scene is part of."""
    piece = WorldPiece.loaded(world.scene)
    if row >= len(world.scene.instances.meshes):
        piece = WorldPiece.spawned(next(each for each in reversed(world.edits.objects()) if each.first_row <= row))
    return object_name(piece, row - piece.first_row)
