"""Whole scans through Simulation.step, with each stage's CPU time summed over the threads."""

from collections import Counter
from functools import partial

import numpy as np

from benchmarks.bench import Bench, report, report_time
from benchmarks.casting import tiled_sweep
from benchmarks.peers import open3d_cast
from benchmarks.town import LIDAR, sweep
from wpm_ros import Simulation

_STAGES = ("emit", "intersect", "scatter", "connect", "detect", "pack")
_DIRECT, _WAVEFORM, _MOVING, _BEAM = "directMaterial, one return", "waveform, two returns", "moving", "gaussianBeam"
_TILES = 64


def measure(bench: Bench) -> None:
    """Times a scan in each mode, beside Open3D's bare cast."""
    simulations = {
        _DIRECT: bench.lidar(bench.scene(), returnProcessingMode="directMaterial", maxReturns=1),
        _WAVEFORM: bench.lidar(bench.scene()),
        _MOVING: bench.lidar(bench.scene(moving=True)),
        _BEAM: bench.lidar(bench.scene(), rayType="gaussianBeam"),
    }
    works = {name: partial(simulation.step, 0.1) for name, simulation in simulations.items()}
    peers = {"tiled": tiled_sweep(), "firing": sweep()} if bench.device.is_cpu else {}
    times = bench.medians(works | {order: open3d_cast(rays, bench.threads) for order, rays in peers.items()})
    bench.charted_s["wpm_ros, a whole scan"] = times[_WAVEFORM]
    baselines = {_MOVING: _WAVEFORM, _BEAM: _WAVEFORM}
    if peers:
        times["Open3D"] = min(times[order] for order in peers)
        baselines |= {_DIRECT: "Open3D", _WAVEFORM: "Open3D"}
        report_time("Open3D's bare cast, in its better order", times["Open3D"])
    for name, simulation in simulations.items():
        baseline = baselines.get(name)
        report_time(name, times[name], f"{times[name] / times[baseline]:.2f} x {baseline}" if baseline else "")
        if bench.device.is_cpu:
            print(f"      {_stages(simulation, bench.repeats)}")
    if bench.device.is_cuda:
        _measure_tiles(bench)
        _compare_devices(bench)


def _stages(simulation: Simulation, scans: int) -> str:
    def so_far() -> Counter[str]:
        return simulation._engine.sensors[LIDAR].model.tracer.stage_seconds()

    spent = []
    for _ in range(scans):
        before = so_far()
        simulation.step(0.1)
        spent.append(so_far() - before)
    return ", ".join(f"{stage} {np.median([scan[stage] for scan in spent]) * 1e3:.1f}" for stage in _STAGES) + " ms"


def _measure_tiles(bench: Bench) -> None:
    simulation = bench.lidar(bench.scene(tiles=_TILES))
    (seconds,) = bench.medians({"tiles": partial(simulation.step, 0.1, on_device=True)}).values()
    rate = _TILES * len(sweep()) / seconds
    report_time(f"{_TILES} tiles, left on the device", seconds, f"{rate / 1e6:.0f} M rays/s")


def _compare_devices(bench: Bench) -> None:
    frames = []
    for device in ("cpu", str(bench.device)):
        with Simulation(bench.scene(moving=True), device=device) as simulation:
            simulation.update(LIDAR, {"includeInvalidPoints": True})
            frames += simulation.step(0.1)
    valid = (frames[0]["Flags"] | frames[1]["Flags"]) > 0
    apart_m = np.linalg.norm(frames[0]["Coordinates"] - frames[1]["Coordinates"], axis=1)
    report("Returns within 1 mm of the CPU's", f"{(apart_m[valid] <= 1e-3).mean():.3%}")
