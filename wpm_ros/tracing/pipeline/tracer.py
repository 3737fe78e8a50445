"""Runs one sensor's work for a capture: in phases, each cut into chunks that the workers share."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import wait
from weakref import WeakMethod

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.poses import PoseTable
from wpm_ros.tracing.pipeline.resting import RestingProbe
from wpm_ros.tracing.textures.kernels import Paint
from wpm_ros.tracing.world.world import World

_GPU_CHUNK_FACTOR = 128


class Phase:
    """A phase is work on `items` things that do not depend on each other. It starts when the one before has ended.

    `record` is a method that states the launches for one chunk. It is called again whenever `batch.view` or
    `batch.poses` is replaced. Chunks do not depend on the number of workers, so neither does the output.
    """

    def __init__(self, items: int, record: Callable[[Batch], None], cpu_chunk: int = 8192) -> None:
        self.items, self.cpu_chunk = items, cpu_chunk
        # The method's owner holds the phase. In a cycle, its arrays would outlast an edit until a full collection.
        self._record = WeakMethod(record)

    def record(self, batch: Batch) -> None:
        """Records the phase's launches into a batch."""
        if record := self._record():
            record(batch)


class Tracer:
    """A tracer poses one sensor in the world and runs its phases.

    `nodes` has one node for each of the sensor's tiles. Its rays pass through what is under `ignore_prims`, and
    through the instances in `hidden_rows`. The constructor compiles and builds nothing, and raises ConfigError for an
    unknown prim.
    """

    def __init__(
        self,
        world: World,
        nodes: Sequence[int],
        axes: NDArray[np.float64],
        ignore_prims: Sequence[str] = (),
        hidden_rows: Collection[int] = (),
    ) -> None:
        self._world = world
        self._pose_table = PoseTable(world, nodes, axes)
        self._probe = RestingProbe(world.device, len(nodes))
        self._probing = Phase(self._probe.most_rays, self._probe.record, self._probe.most_rays)
        hidden = hidden_instances(world, ignore_prims)
        if len(hidden_rows):
            hidden = hidden if len(hidden) else np.zeros(len(world.scene.instances.meshes), np.uint8)
            hidden[list(hidden_rows)] = 1
        self._hidden = Mirror.of(world.device, wp.uint8, hidden)
        self._batches: dict[Phase, list[Batch]] = {}
        self._paintings = {"cutout": world.painting("cutout")}
        self._paints: dict[str, Paint | None] = {}

    def use_colors(self) -> list[str]:
        """Lets the sensor's batches look up colours, and returns a warning for each texture that cannot be used."""
        self._paintings["color"] = self._world.painting("color")
        return self._paintings["color"].warnings

    @property
    def origin(self) -> NDArray[np.float64]:
        """The world position that tile zero's positions are relative to, since the last `prepare`."""
        return self._pose_table.origins[0]

    @property
    def origins(self) -> NDArray[np.float64]:
        """The [tiles, 3] world positions that each tile's positions are relative to in `run_tiles`."""
        return self._pose_table.origins

    @property
    def end_poses(self) -> NDArray[np.float64]:
        """The [tiles, 2, 4, 4] transforms from sensor frame to world, at the start and the end of the window."""
        return self._pose_table.ends

    def prepare(self, start_ns: int, end_ns: int) -> None:
        """Poses the sensor and the scene for a window. Kernels count time from its start."""
        self._pose_table.update(start_ns, end_ns)
        self._view = self._world.view(start_ns, end_ns, self.origin)
        if 0 < len(self._hidden.host) < self._world.tables.row_room:
            self._hidden = self._hidden.grown(len(self._hidden.host), self._world.tables.row_room)
        orders = self._world.upload().triangle_orders
        paints = {purpose: painting.current(orders) for purpose, painting in self._paintings.items()}
        if any(paint is not self._paints.get(purpose) for purpose, paint in paints.items()):
            self._paints = paints
            self.discard_recordings()
        if self._pose_table.needs_lift or self._view.moving_root:
            self._lift_clear_of_surfaces((end_ns - start_ns) / NS_PER_S)

    def discard_recordings(self) -> None:
        """Frees every phase's launches and scratch arrays, as is needed before a phase records other ones."""
        self._batches.clear()

    def _lift_clear_of_surfaces(self, duration_s: float) -> None:
        lifts_m = []
        for tiles in self._pose_table.groups:
            origin = self.origins[tiles.start]
            ray_count = self._probe.aim(self.end_poses[tiles.start : tiles.stop], origin, duration_s)
            self._run_around(origin, self._probing, range(ray_count))
            lifts_m.append(self._probe.lifts_m(ray_count))
        self._pose_table.lift(np.concatenate(lifts_m))

    def run(self, phase: Phase, span: range | None = None) -> None:
        """Works through the phase's items, or through `span` of them. Rays that it casts must be tile zero's."""
        self._run_around(self.origin, phase, range(phase.items) if span is None else span)

    def run_tiles(self, phase: Phase, items_per_tile: int) -> None:
        """Works through a phase whose items are those of tile zero, then those of tile one, and so on."""
        for tiles in self._pose_table.groups:
            span = range(tiles.start * items_per_tile, tiles.stop * items_per_tile)
            self._run_around(self.origins[tiles.start], phase, span)

    def _run_around(self, origin: NDArray[np.float64], phase: Phase, span: range) -> None:
        if not span:
            return
        self._world.move_origin(origin)
        batches = self._recorded(phase)
        size = batches[0].size
        chunk_starts = span[::size]
        waiting = iter(chunk_starts)  # The workers share this iterator, so each chunk is taken once.

        def work(batch: Batch) -> None:
            for first in waiting:
                batch.run(first, min(size, span.stop - first))

        helpers = [self._world.workers.submit(work, batch) for batch in batches[1 : len(chunk_starts)]]
        try:
            work(batches[0])
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()

    def stage_seconds(self) -> Counter[str]:
        """Returns the CPU time spent in each stage so far, summed over the workers."""
        seconds: Counter[str] = Counter()
        for batches in self._batches.values():
            for batch in batches:
                seconds.update(batch.stage_seconds)
        return seconds

    def _recorded(self, phase: Phase) -> list[Batch]:
        """Returns the phase's batches, one for each worker, with their launches recorded for the present view."""
        device = self._world.device
        if phase not in self._batches:
            size = min(phase.items, phase.cpu_chunk * (_GPU_CHUNK_FACTOR if device.is_cuda else 1))
            workers = min(self._world.worker_count, math.ceil(phase.items / size))
            self._batches[phase] = [Batch(device, size, worker, self._paints) for worker in range(workers)]
        poses = self._pose_table.poses
        for batch in self._batches[phase]:
            if not batch.is_recorded or batch.view is not self._view or batch.poses is not poses:
                batch.begin(self._view, poses, self._hidden.array)
                phase.record(batch)
                batch.is_recorded = True
        return self._batches[phase]


def hidden_instances(world: World, paths: Sequence[str]) -> NDArray[np.uint8]:
    """Returns a flag for each instance that says whether it is under one of `paths`. No paths give no flags."""
    hierarchy = world.scene.hierarchy
    if unknown := [path for path in paths if path not in hierarchy.nodes]:
        raise ConfigError(f"ignore_prims: the scene has no prim {', '.join(unknown)}")
    if not paths:
        return np.empty(0, np.uint8)
    # Prims are matched by path, since one that resets the transform stack has no parent.
    prefixes = tuple(f"{path}/" for path in paths)
    hidden = np.zeros(len(hierarchy.parents) + 1, bool)
    hidden[[node for path, node in hierarchy.nodes.items() if f"{path}/".startswith(prefixes)]] = True
    # Nodes with no path, such as point instances, inherit the flag. The extra last flag is the world's.
    pathless = np.setdiff1d(np.arange(len(hierarchy.parents)), list(hierarchy.nodes.values()))
    parents = hierarchy.parents[pathless]
    while (hidden[parents] != hidden[pathless]).any():
        hidden[pathless] = hidden[parents]
    return hidden[world.scene.instances.nodes].astype(np.uint8)
