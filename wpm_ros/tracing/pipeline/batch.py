"""The launches that take one chunk of work through its stages: recorded once, and replayed for every chunk."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.intersect.connections import cross_surface
from wpm_ros.tracing.intersect.packets import intersect_packets
from wpm_ros.tracing.intersect.traversal import intersect_rays
from wpm_ros.tracing.materials.scatter import Response
from wpm_ros.tracing.pipeline.host_launch import HostLaunch
from wpm_ros.tracing.pipeline.poses import SensorPoses
from wpm_ros.tracing.textures.kernels import Paint, paint_hits, pass_holes
from wpm_ros.tracing.types import Hit, Ray, SceneView

Element = TypeVar("Element")

_MAX_COUNTERS = 1 << 17
_MAX_HOLES = 16
"""The most cut-out holes that a ray passes through. The next one stops it."""


@dataclass
class _Step:
    """A step is one recorded launch on the CPU."""

    stage: str
    launch: HostLaunch
    count: NDArray[np.int32] | None
    """A view of the number of items. The launch is skipped when that is 0."""
    resizes: bool
    """Whether the launch has a thread for each item."""
    threads: int


class Batch:
    """A batch is one worker's scratch arrays and recorded launches.

    `first[0]` is the chunk's first item and `count[0]` its number of items. A kernel must return at once for a thread
    at or past its count, since the GPU always starts `size` of them.
    """

    def __init__(self, device: wp.Device, size: int, worker: int, paints: Mapping[str, "Paint | None"]) -> None:
        self._holes, self._colors = paints.get("cutout"), paints.get("color")
        self._retries: dict[int, tuple[wp.array[Ray], wp.array[Hit]]] = {}
        """Scratch for the rays that go on through holes, by its length."""
        self.device, self.size, self.worker = device, size, worker
        self._span = Mirror(device, int, 2)
        self.first: wp.array[int] = self._span.array[:1]
        self.count: wp.array[int] = self._span.array[1:]
        self._counters = wp.zeros(_MAX_COUNTERS, int, device=device)
        self._scratch: list[wp.array[Any]] = []
        self.stage_seconds: defaultdict[str, float] = defaultdict(float)
        """The time that each stage has spent on the CPU so far, for the benchmark."""
        self.is_recorded = False
        """Whether the last recording ran to its end. Whoever records sets it."""

    def begin(self, view: SceneView, poses: SensorPoses, hidden: wp.array[wp.uint8]) -> None:
        """Starts a new recording, which gets the same scratch arrays in the same order."""
        self.is_recorded = False
        self.view, self.poses, self._hidden = view, poses, hidden
        self._steps: list[_Step] = []
        self._cuda_launches: list[wp.Launch] = []
        self._arrays_taken = self._counters_taken = 0
        self._graph: wp.Graph | None = None

    def array(self, dtype: type[Element], shape: int | tuple[int, ...] | None = None) -> wp.array[Element]:
        """Returns scratch that only this worker uses, with `size` entries by default.

        It is not cleared between chunks.
        """
        if self._arrays_taken == len(self._scratch):
            self._scratch.append(wp.zeros(self.size if shape is None else shape, dtype, device=self.device))
        self._arrays_taken += 1
        return self._scratch[self._arrays_taken - 1]

    def counter(self, length: int = 1) -> wp.array[int]:
        """Returns ints that are 0 when each chunk starts, such as the length of a queue for `wp.atomic_add`."""
        self._counters_taken += length
        return self._counters[self._counters_taken - length : self._counters_taken]

    def launch(
        self,
        stage: str,
        kernel: wp.Kernel,
        *arguments: object,
        count: wp.array[int] | None = None,
        threads: int | None = None,
    ) -> None:
        """Records a launch with a thread for each of `count[0]` items, by default the chunk's.

        `threads` is the most items that there can be, by default `size`.
        """
        self._add(stage, kernel, arguments, self.count if count is None else count, threads or self.size, resizes=True)

    def launch_fixed(self, stage: str, kernel: wp.Kernel, threads: int, *arguments: object) -> None:
        """Records a launch that has the same number of threads in every chunk."""
        self._add(stage, kernel, arguments, None, threads, resizes=False)

    def intersect(self, rays: wp.array[Ray], hits: wp.array[Hit], count: wp.array[int] | None = None) -> None:
        """Records the search for the nearest hit of each of the first `count[0]` rays, past any cut-out holes."""
        count = self.count if count is None else count
        self._cast(rays, hits, count)
        if self._holes is None:
            return
        size = len(rays)
        if size not in self._retries:
            self._retries[size] = wp.zeros(size, Ray, device=self.device), wp.zeros(size, Hit, device=self.device)
        onward, onward_hits = self._retries[size]
        for passed in range(_MAX_HOLES + 1):
            if passed:
                self._cast(onward, onward_hits, count)
            tested = (onward, onward_hits, False) if passed else (rays, hits, True)
            next_count = self.counter()
            arguments = count, self.view, self._holes, *tested, hits, onward, next_count
            self.launch("intersect", pass_holes, *arguments, count=count, threads=size)
            count = next_count

    def colors(self, rays: wp.array[Ray], hits: wp.array[Hit], count: wp.array[int]) -> "wp.array[wp.vec3] | None":
        """Records the look-up of each hit's texture or vertex colour, which is negative where it has none.

        Returns None if nothing is painted, or the sensor has not called `Tracer.use_colors`.
        """
        if self._colors is None:
            return None
        colors = self.array(wp.vec3, len(rays))
        self.launch(
            "scatter", paint_hits, count, self.view, self._colors, rays, hits, colors, count=count, threads=len(rays)
        )
        return colors

    def _cast(self, rays: wp.array[Ray], hits: wp.array[Hit], count: wp.array[int]) -> None:
        kernel, threads = (intersect_rays, len(rays)) if self.device.is_cuda else (intersect_packets, 1)
        self._add("intersect", kernel, (self.view, self._hidden, count, rays, hits), count, threads, resizes=False)

    def connect(
        self,
        rays: wp.array[Ray],
        hits: wp.array[Hit],
        shares: wp.array[float],
        responses: wp.array[Response],
        crossings: int,
        count: wp.array[int] | None = None,
    ) -> None:
        """Records the launches that multiply `shares` by what gets along each `connection_ray`.

        A ray passes through at most `crossings` surfaces. The launches overwrite `rays`, and use `hits` as scratch.
        """
        count = self.count if count is None else count
        for crossed in range(crossings + 1):
            self.intersect(rays, hits, count)
            next_count = self.counter()
            arguments = self.view, responses, crossed < crossings, count, hits, rays, shares, next_count
            self.launch("connect", cross_surface, *arguments, count=count, threads=len(rays))
            count = next_count

    def run(self, first: int, count: int) -> None:
        """Replays the recorded launches for the chunk of `count` items from `first` on."""
        if self.device.is_cuda:
            self._replay_graph(first, count)
            return
        self._span.host[:] = first, count
        self._host_counters[: self._counters_taken] = 0
        started = time.perf_counter()
        for step in self._steps:
            items = step.threads if step.count is None else step.count.item()
            if not items:
                continue
            step.launch.run(items if step.resizes else step.threads)
            ended = time.perf_counter()
            self.stage_seconds[step.stage] += ended - started
            started = ended

    def _add(
        self,
        stage: str,
        kernel: wp.Kernel,
        arguments: tuple[object, ...],
        count: wp.array[int] | None,
        threads: int,
        *,
        resizes: bool,
    ) -> None:
        launch = wp.launch(kernel, threads, arguments, device=self.device, record_cmd=True)
        if self.device.is_cuda:
            self._cuda_launches.append(launch)
            return
        self._host_counters = self._counters.numpy()
        host_count = None if count is None else count.numpy()
        self._steps.append(_Step(stage, HostLaunch(launch), host_count, resizes, threads))

    def _replay_graph(self, first: int, count: int) -> None:
        if self._graph is None:
            with wp.ScopedCapture(self.device, force_module_load=False) as capture:
                self._counters[: max(self._counters_taken, 1)].zero_()
                for launch in self._cuda_launches:
                    launch.launch()
            self._graph = capture.graph
        if (first, count) != tuple(self._span.host):
            wp.synchronize_device(self.device)  # The copy of the last span may still be reading it.
            self._span.host[:] = first, count
            self._span.push()
        wp.capture_launch(self._graph)
