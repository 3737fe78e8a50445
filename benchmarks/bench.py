"""What the benchmarks share: scenes, the clock and the report."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import warp as wp

from benchmarks.town import LIDAR, Town
from wpm_ros import Simulation
from wpm_ros.tracing.device_choice import pick_device
from wpm_ros.tracing.world.world import thread_count

Work = Callable[[], object]

_WARM_UPS = 2


class Bench:
    """A bench holds one run's device, number of repeats and folder of scenes."""

    def __init__(self, folder: Path, device: str, repeats: int) -> None:
        self.folder, self.repeats = folder, repeats
        self.device = pick_device(device)
        self.threads = thread_count()
        self.charted_s: dict[str, float] = {}
        """The times that the chart shows."""

    def machine(self) -> str:
        """Describes the hardware and the software in one line."""
        name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = f"{name[1] if name else platform.machine()}, {self.threads} threads"
        device = f"{self.device.name} beside {processor}" if self.device.is_cuda else processor
        return f"{device}; Python {platform.python_version()}, Warp {wp.__version__}; medians of {self.repeats}"

    def scene(self, detail: float = 1, **options: Any) -> Path:
        """Returns the town as a file. `options` are those of `Town.write`."""
        path = self.folder / f"town_{detail}_{'_'.join(f'{key}{value}' for key, value in options.items())}.usdc"
        return path if path.exists() else Town(detail).write(path, **options)

    def lidar(self, scene: Path, **changes: Any) -> Simulation:
        """Starts a simulation of `scene`, with `changes` made to its lidar."""
        simulation = Simulation(scene, device=str(self.device))
        simulation.update(LIDAR, changes)
        return simulation

    def medians(self, works: Mapping[str, Work]) -> dict[str, float]:
        """Returns each work's median time in seconds. They take turns, so that a busy spell slows them all."""
        samples: dict[str, list[float]] = {name: [] for name in works}
        for _ in range(_WARM_UPS + self.repeats):
            for name, work in works.items():
                started = time.perf_counter()
                work()
                if self.device.is_cuda:
                    wp.synchronize_device(self.device)
                samples[name].append(time.perf_counter() - started)
        return {name: statistics.median(values[_WARM_UPS:]) for name, values in samples.items()}


def report(name: str, figure: str, remark: str = "") -> None:
    """Prints one figure."""
    print(f"  {name:<44}{figure:>12}   {remark}".rstrip(), flush=True)


def report_time(name: str, seconds: float, remark: str = "") -> None:
    """Prints one time, in milliseconds."""
    report(name, f"{seconds * 1e3:.2f} ms" if seconds < 0.01 else f"{seconds * 1e3:.1f} ms", remark)
