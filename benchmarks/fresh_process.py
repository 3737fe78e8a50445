"""Runs a scene in a new Python process, as a user's script would."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench

_SCRIPT = """
import json, pathlib, re, sys, time
from wpm_ros import Simulation

scene, rig, device, edits = json.loads(sys.argv[1])
simulation = Simulation(scene, rig=rig, device=device)
assert simulation.step(0.1)
first_frame = time.monotonic()
simulation.step(0.5)
peak_kb = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
edit_seconds = []
for edit in edits:
    started = time.monotonic()
    simulation.update(simulation.sensors[0], edit)
    assert simulation.step(0.1)
    edit_seconds.append(time.monotonic() - started)
print(json.dumps([first_frame, peak_kb * 1024, edit_seconds]))
"""


@dataclass(frozen=True)
class Run:
    """A run is what one fresh process measured."""

    first_frame_s: float
    peak_bytes: int
    """The peak resident memory before the edits."""
    edits_s: list[float]
    """The time from each edit to the end of the next scan."""


def run(
    bench: Bench,
    scene: Path,
    *,
    rig: Path | None = None,
    edits: tuple[Mapping[str, object], ...] = (),
    kernel_cache: Path | None = None,
) -> Run:
    """Starts a process that traces the scene and then makes each of `edits` to its first sensor."""
    arguments = json.dumps([str(scene), rig and str(rig), str(bench.device), edits])
    env = os.environ | ({"WARP_CACHE_PATH": str(kernel_cache)} if kernel_cache else {})
    started = time.monotonic()
    output = subprocess.check_output([sys.executable, "-c", _SCRIPT, arguments], env=env, text=True)
    first_frame, peak_bytes, edits_s = json.loads(output.splitlines()[-1])
    return Run(first_frame - started, peak_bytes, edits_s)
