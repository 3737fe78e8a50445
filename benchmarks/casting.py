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
    if bench.device.is_cpu:
        works["Open3D, the same order"] = open3d_cast(rays, bench.threads)
        works["Open3D, firing order"] = open3d_cast(sweep(), bench.threads)
    reference = works["Open3D, the same order" if bench.device.is_cpu else "Warp's stock query"]().numpy()
    for name, seconds in bench.medians(works).items():
        _report(bench, name, seconds, len(rays))
    report("Rays of wpm_ros that agree within 1 mm", _agreement(ours.distances(), reference))
    try:
        mitsuba = mitsuba_cast(rays, bench.device)
    except ImportError as error:
        print(f"  Mitsuba is not measured: {error}")
        return
    # Its threads keep spinning after a cast, which slows whatever comes next. So it has a round of its own.
    (seconds,) = bench.medians({"Mitsuba": mitsuba}).values()
    _report(bench, "Mitsuba", seconds, len(rays))
    report("    its rays that agree within 1 mm", _agreement(mitsuba().numpy(), reference))


def _report(bench: Bench, name: str, seconds: float, rays: int) -> None:
    label = f"{name.partition(',')[0]}, bare rays"
    bench.charted_s[label] = min(seconds, bench.charted_s.get(label, seconds))
    ratio = seconds / bench.charted_s["wpm_ros, bare rays"]
    remark = "" if name == "wpm_ros" else f"; wpm_ros is {ratio:.2f} times as fast"
    report_time(name, seconds, f"{rays / seconds / 1e6:.1f} M rays/s{remark}")


def _agreement(distances: NDArray[np.float32], reference: NDArray[np.float32]) -> str:
    return f"{np.isclose(distances, reference, rtol=0, atol=1e-3).mean():.3%}"
