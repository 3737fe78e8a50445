"""How the default scan grows."""

from functools import partial

from benchmarks.bench import Bench, report_time
from benchmarks.town import TICKS


def measure(bench: Bench) -> None:
    """Times the scan with ten times the triangles, and with ten times the rays."""
    simulations = {
        "The town": bench.lidar(bench.scene()),
        "Ten times the triangles": bench.lidar(bench.scene(10)),
        "Ten times the rays": bench.lidar(bench.scene(), rotPatternFiringResDeg=36 / TICKS),
    }
    times = bench.medians({name: partial(simulation.step, 0.1) for name, simulation in simulations.items()})
    for name, seconds in times.items():
        report_time(name, seconds, f"{seconds / times['The town']:.2f} x")
