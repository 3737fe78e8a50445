"""The launches that take one chunk of work through its stages: recorded once, and replayed for every chunk."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import warp as wp

from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.intersect.connections import cross_surface
from wpm_ros.tracing.intersect.packets import intersect_packets
from wpm_ros.tracing.intersect.traversal import intersect_rays

_MAX_COUNTERS = 1 << 17


@dataclass
class _Step:
    stage: str
    launch: Any
    count: Any
    """On the CPU, a NumPy view of how many threads are needed; None for a fixed number."""
    resizes: bool
    threads: int


class Batch:
    """One worker's scratch arrays and launches.

    `first[0]` is the chunk's first item and `count[0]` its number of items. A kernel must return at once
    for a thread at or past its count, since the GPU always starts `size` of them.
    """

    def __init__(self, device: Any, size: int, worker: int) -> None:
        self.device, self.size, self.worker = device, size, worker
        self._span = Mirror(device, int, 2)
        self.first, self.count = self._span.array[:1], self._span.array[1:]
        self._counters = wp.zeros(_MAX_COUNTERS, int, device=device)
        self._scratch: list[Any] = []
        self.stage_seconds: defaultdict[str, float] = defaultdict(float)
        """Time spent so far on the CPU, for the benchmark."""
        self.begin(None, None, None)

    def begin(self, view: Any, poses: Any, hidden: Any) -> None:
        """Starts a new recording, which gets the same scratch arrays in the same order."""
        self.view, self.poses, self._hidden = view, poses, hidden
        self._steps: list[_Step] = []
        self._arrays_taken = self._counters_taken = 0
        self._graph = None

    def array(self, dtype: Any, shape: int | tuple[int, ...] | None = None) -> Any:
        """Scratch that only this worker uses, with `size` entries by default. It keeps what the last chunk left."""
        if self._arrays_taken == len(self._scratch):
            self._scratch.append(wp.zeros(self.size if shape is None else shape, dtype, device=self.device))
        self._arrays_taken += 1
        return self._scratch[self._arrays_taken - 1]

    def counter(self) -> Any:
        """One int that is 0 when each chunk starts: the length of a queue that `wp.atomic_add` appends to."""
        self._counters_taken += 1
        return self._counters[self._counters_taken - 1 : self._counters_taken]

    def launch(self, stage: str, kernel: Any, *arguments: Any, count: Any = None, threads: int | None = None) -> None:
        """Runs a thread for each of `count[0]` items (the chunk's). `threads` (`size`) is the most there can be."""
        self._add(stage, kernel, arguments, self.count if count is None else count, threads or self.size, resizes=True)

    def launch_fixed(self, stage: str, kernel: Any, threads: int, *arguments: Any) -> None:
        self._add(stage, kernel, arguments, None, threads, resizes=False)

    def intersect(self, rays: Any, hits: Any, count: Any = None) -> None:
        """Finds the nearest hit of each of the first `count[0]` rays."""
        count = self.count if count is None else count
        kernel, threads = (intersect_rays, len(rays)) if self.device.is_cuda else (intersect_packets, 1)
        self._add("intersect", kernel, (self.view, self._hidden, count, rays, hits), count, threads, resizes=False)

    def connect(self, rays: Any, hits: Any, shares: Any, responses: Any, crossings: int, count: Any = None) -> None:
        """Multiplies `shares` by what gets along each `connection_ray`, through at most `crossings` surfaces.

        It uses up `rays`, and `hits` is scratch.
        """
        count = self.count if count is None else count
        for crossed in range(crossings + 1):
            self.intersect(rays, hits, count)
            next_count = self.counter()
            arguments = self.view, responses, crossed < crossings, count, hits, rays, shares, next_count
            self.launch("connect", cross_surface, *arguments, count=count, threads=len(rays))
            count = next_count

    def run(self, first: int, count: int) -> None:
        if self.device.is_cuda:
            self._replay_graph(first, count)
            return
        self._span.host[:] = first, count
        self._host_counters[: self._counters_taken] = 0
        started = time.perf_counter()
        for step in self._steps:
            if step.count is not None:
                threads = int(step.count[0])
                if not threads:
                    continue
                if step.resizes and threads != step.threads:
                    step.threads = threads
                    step.launch.set_dim(threads)
            step.launch.launch()
            self.stage_seconds[step.stage] -= started - (started := time.perf_counter())

    def _add(self, stage: str, kernel: Any, arguments: Any, count: Any, threads: int, *, resizes: bool) -> None:
        launch = wp.launch(kernel, threads, arguments, device=self.device, record_cmd=True)
        if self.device.is_cpu:
            self._host_counters = self._counters.numpy()
        host_count = count.numpy() if count is not None and self.device.is_cpu else None
        self._steps.append(_Step(stage, launch, host_count, resizes, threads))

    def _replay_graph(self, first: int, count: int) -> None:
        if self._graph is None:
            with wp.ScopedCapture(self.device, force_module_load=False) as capture:
                self._counters[: max(self._counters_taken, 1)].zero_()
                for step in self._steps:
                    step.launch.launch()
            self._graph = capture.graph
        if (first, count) != tuple(self._span.host):
            wp.synchronize_device(self.device)  # The copy of the last span may still be reading it.
            self._span.host[:] = first, count
            self._span.push()
        wp.capture_launch(self._graph)
