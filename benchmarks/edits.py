"""What it costs to change a large world while it runs."""

import gc
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from pxr import Sdf, Usd, UsdGeom

from benchmarks.bench import Bench, report, report_time
from wpm_ros import Simulation

INSTANCES = 200_000
SPAWNS = 10_000

_RIG = "sensors:\n  - {name: scanner, preset: sick_microscan3, xyz: [0, 0, 0.5]}\n"
_SCAN_S = 0.04


def measure(bench: Bench) -> None:
    """Times each edit with the scan after it, less a scan that follows no edit, and then spawns and removes boxes."""
    scene, rig = _write_scene(bench.folder / "posts.usdc", bench.repeats), bench.folder / "posts.yaml"
    rig.write_text(_RIG)
    with Simulation(scene, rig=rig, device=str(bench.device), strict=True) as simulation:
        simulation.step(0.2)
        for name, edit in (
            ("Spawning a box", lambda count: simulation.spawn(f"box{count}", "box", (3, count, 0.5))),
            ("Moving a prim for the first time", partial(_move, simulation)),
        ):
            costs_s = [_cost_s(simulation, partial(edit, count)) for count in range(bench.repeats)]
            remark = f"the first {costs_s[0] * 1e3:.1f} ms, among {INSTANCES:,} instances"
            report_time(name, statistics.median(costs_s), remark)
        _churn(simulation, SPAWNS // 5)
        before_mb = _resident_mb()
        _churn(simulation, SPAWNS)
        report(f"Memory after {SPAWNS:,} spawns and removals", f"{_resident_mb() - before_mb:+.1f} MB")


def _move(simulation: Simulation, count: int) -> None:
    simulation.set_pose(f"/World/Crate{count}", (-3, count, 0.5), teleport=True)


def _cost_s(simulation: Simulation, edit: Callable[[], object]) -> float:
    """Returns the CPU time of an edit and the next scan, less that of the scan after."""
    started_s = time.process_time()
    edit()
    simulation.step(_SCAN_S)
    edited_s = time.process_time()
    simulation.step(_SCAN_S)
    return (edited_s - started_s) - (time.process_time() - edited_s)


def _churn(simulation: Simulation, count: int) -> None:
    """Spawns and removes boxes of ever new sizes, fifty for each scan."""
    for first in range(0, count, 50):
        sizes_m = 0.1 + np.arange(first, first + 50) / count
        paths = [simulation.spawn(f"churn{size_m}", "box", (5, size_m, 0.5), size=size_m) for size_m in sizes_m]
        simulation.step(_SCAN_S)
        for path in paths:
            simulation.remove(path)


def _resident_mb() -> float:
    gc.collect()  # What an earlier group left behind would otherwise be freed halfway.
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _write_scene(path: Path, crates: int) -> Path:
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.SetStageUpAxis(stage, "Z")
    stage.SetDefaultPrim(stage.DefinePrim("/World", "Xform"))
    posts = UsdGeom.PointInstancer.Define(stage, "/World/Posts")
    UsdGeom.Cube.Define(stage, "/World/Posts/Post").CreateSizeAttr(0.3)
    posts.CreatePrototypesRel().SetTargets([Sdf.Path("/World/Posts/Post")])
    positions = np.random.default_rng(0).uniform((-500, -500, 0.4), (500, 500, 0.6), (INSTANCES, 3))
    posts.CreatePositionsAttr(positions.astype(np.float32))
    posts.CreateProtoIndicesAttr(np.zeros(INSTANCES, np.int32))
    for count in range(crates):
        UsdGeom.Cube.Define(stage, f"/World/Crate{count}").AddTranslateOp().Set((-8, 3 * count, 1))
    stage.Save()
    return path
