"""What each lidar preset's detector and edges add to an ideal scan, in the CPU time of the whole process."""

import json
import statistics
import time
from functools import partial
from pathlib import Path

from pxr import Usd, UsdGeom

from benchmarks.bench import Bench, report_time
from benchmarks.town import LIDAR
from wpm_ros import Simulation
from wpm_ros.core.resources import resource_path

_WARM_UPS = 2


def measure(bench: Bench) -> None:
    """Times each preset that has the `snr` detector, in place of the town's lidar, in turns with its ideal twin."""
    for path in sorted(resource_path("presets").glob("*.usda")):
        if 'wpm:detector = "snr"' not in path.read_text(encoding="utf-8"):
            continue
        start = partial(start_preset, bench, path.stem, bench.scene())
        with start(ideal=True) as ideal, start(ideal=False) as real:
            turns = [(_scan_time_s(ideal), _scan_time_s(real)) for _ in range(_WARM_UPS + bench.repeats)]
        ideal_s, real_s = map(statistics.median, zip(*turns[_WARM_UPS:], strict=True))
        report_time(path.stem, real_s, f"{real_s / ideal_s:.2f} x ideal")


def start_preset(bench: Bench, preset: str, scene: Path, **overrides: object) -> Simulation:
    """Starts the town with a preset in place of its lidar."""
    stage = Usd.Stage.Open(str(scene))
    stage.SetEditTarget(stage.GetSessionLayer())
    lidar = stage.GetPrimAtPath(LIDAR)
    position = UsdGeom.Xformable(lidar).ComputeLocalToWorldTransform(0).ExtractTranslation()
    for prim in [lidar, *(prim for prim in stage.Traverse() if prim.GetTypeName() == "RenderProduct")]:
        prim.SetActive(False)
    rig = bench.folder / "preset.yaml"
    sensor = {"name": "sensor", "preset": preset, "xyz": list(position), "overrides": overrides}
    rig.write_text(json.dumps({"sensors": [sensor]}))
    return Simulation(stage, rig=rig, device=str(bench.device), strict=True)


def _scan_time_s(simulation: Simulation) -> float:
    started_s = time.process_time()
    while not simulation.step(0.1):
        pass
    return time.process_time() - started_s
