"""How a scan's time grows with the scene, the rays and the distance between sensors."""

from functools import partial

from benchmarks.bench import Bench, report_time
from benchmarks.town import ORCHARD_TREES, TICKS, write_orchard
from wpm_ros import Simulation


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
    _measure_spread(bench)


def _measure_spread(bench: Bench) -> None:
    """Times eight small scanners among many instances, first side by side and then far apart."""
    works = {}
    for name, spacing_m in (("Eight scanners, 1 m apart", 1), ("Eight scanners, 300 m apart", 300)):
        scene = write_orchard(bench.folder / f"orchard_{spacing_m}.usdc", 8, spacing_m)
        works[name] = partial(Simulation(scene, device=str(bench.device)).step, 0.1)
    times = bench.medians(works)
    together_s = next(iter(times.values()))
    for name, seconds in times.items():
        report_time(name, seconds, f"{seconds / together_s:.2f} x, among {ORCHARD_TREES:,} instances")
