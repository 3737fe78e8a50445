"""From the start of a Python process to the town's first scan."""

import statistics

from benchmarks import fresh_process
from benchmarks.bench import Bench, report, report_time

_WARM_RUNS = 5
_EDITS = (
    {"returnProcessingMode": "directMaterial", "maxReturns": 1},
    {"returnProcessingMode": "directDetector", "outputFrameOfReference": "WORLD", "includeInvalidPoints": True},
    {"returnProcessingMode": "waveform", "maxReturns": 4, "point_layout": "labels", "useVisualMaterialInputs": True},
    {"maxReturns": 2, "rayType": "gaussianBeam", "point_layout": "ouster", "scan_ring": 64},
)


def measure(bench: Bench) -> None:
    """Times the start with an empty and a warm kernel cache, and the slowest edit."""
    cache = bench.folder / "kernels"
    cold = fresh_process.run(bench, bench.scene(), edits=_EDITS, kernel_cache=cache)
    warm = [fresh_process.run(bench, bench.scene(), kernel_cache=cache) for _ in range(_WARM_RUNS)]
    report("Empty kernel cache", f"{cold.first_frame_s:.1f} s", "one run")
    report("Warm kernel cache", f"{statistics.median(run.first_frame_s for run in warm):.2f} s", f"{_WARM_RUNS} runs")
    report_time("Slowest edit with its next scan", max(cold.edits_s), f"of {len(_EDITS)}, in the first run")
    report("Peak memory", f"{max(run.peak_bytes for run in warm) / 1e6:.0f} MB", "warm")
