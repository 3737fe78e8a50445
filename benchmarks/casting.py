"""Ray casting alone: 262,144 rays at 993,002 triangles."""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from benchmarks.bench import Bench, report, report_time
from benchmarks.peers import mitsuba_cast, open3d_cast, stock_cast
from benchmarks.town import ELEVATIONS_DEG, LIDAR, TICKS, sweep
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.tracing.device import Mirror, configure_module
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.pipeline.tracer import Phase, Tracer
from wpm_ros.tracing.types import MISS, Hit, Ray

configure_module(__name__)


class _Caster:
    """A caster runs the intersect stage by itself, on rays that already exist, as the peers do."""

    def __init__(self, bench: Bench, rays: NDArray[np.float32]) -> None:
        engine = Engine(load(bench.scene()), device=str(bench.device))
        self._rays, self._hits = (Mirror(bench.device, kind, len(rays)) for kind in (Ray, Hit))
        self._rays.host["origin"], self._rays.host["direction"], self._rays.host["far"] = rays[:, :3], rays[:, 3:], 1e6
        self._rays.push()
        self._tracer = Tracer(engine.world, [engine.motion.node(LIDAR)], np.eye(3))
        self._tracer.prepare(0, 0)
        self._phase = Phase(len(rays), self._record)

    def cast(self) -> None:
        self._tracer.run(self._phase)

    def distances(self) -> NDArray[np.float32]:
        hits = self._hits.pull()
        return np.where(hits["placement"] == MISS, np.inf, hits["distance"])

    def _record(self, batch: Batch) -> None:
        if batch.size == len(self._rays.host):
            batch.intersect(self._rays.array, self._hits.array)
            return
        rays, hits = batch.array(Ray), batch.array(Hit)
        batch.launch("emit", _fetch, batch.first, batch.count, self._rays.array, rays)
        batch.intersect(rays, hits)
        batch.launch("pack", _deliver, batch.first, batch.count, hits, self._hits.array)


@wp.kernel
def _fetch(first: wp.array[int], count: wp.array[int], every: wp.array[Ray], chunk: wp.array[Ray]) -> None:
    if wp.tid() < count[0]:
        chunk[wp.tid()] = every[first[0] + wp.tid()]


@wp.kernel
def _deliver(first: wp.array[int], count: wp.array[int], chunk: wp.array[Hit], every: wp.array[Hit]) -> None:
    if wp.tid() < count[0]:
        every[first[0] + wp.tid()] = chunk[wp.tid()]


def tiled_sweep() -> NDArray[np.float32]:
    """Returns the sweep in tiles of 4 x 4 neighbours, as a lidar orders its rays."""
    return sweep().reshape(TICKS // 4, 4, len(ELEVATIONS_DEG) // 4, 4, 6).swapaxes(1, 2).reshape(-1, 6)


def measure(bench: Bench) -> None:
    """Times wpm_ros and its peers on the same rays, and reports how well their distances agree."""
    rays = tiled_sweep()
    ours = _Caster(bench, rays)
    works: dict[str, Any] = {"wpm_ros": ours.cast, "Warp's stock query": stock_cast(rays, bench.device)}
    try:
        works["Mitsuba"] = mitsuba_cast(rays, bench.device)
    except ImportError as error:
        print(f"  Mitsuba is not measured: {error}")
    if bench.device.is_cpu:
        works["Open3D, the same order"] = open3d_cast(rays, bench.threads)
        works["Open3D, firing order"] = open3d_cast(sweep(), bench.threads)
    times = bench.medians(works)
    for name, seconds in times.items():
        ratio = "" if name == "wpm_ros" else f"; wpm_ros is {seconds / times['wpm_ros']:.2f} times as fast"
        report_time(name, seconds, f"{len(rays) / seconds / 1e6:.1f} M rays/s{ratio}")
    reference = "Open3D, the same order" if bench.device.is_cpu else "Warp's stock query"
    for name in ("wpm_ros", "Mitsuba") if "Mitsuba" in works else ("wpm_ros",):
        distances = ours.distances() if name == "wpm_ros" else works[name]().numpy()
        agree = np.isclose(distances, works[reference]().numpy(), rtol=0, atol=1e-3)
        report(f"Rays of {name} that agree within 1 mm", f"{agree.mean():.3%}", f"with {reference}")
    for name, seconds in times.items():
        label = f"{name.partition(',')[0]}, bare rays"
        bench.charted_s[label] = min(seconds, bench.charted_s.get(label, seconds))
