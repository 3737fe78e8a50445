"""The command line of the benchmarks."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.bench import Bench

GROUPS = (
    "casting",
    "scans",
    "camera",
    "presets",
    "weather",
    "scaling",
    "edits",
    "ultrasonic",
    "robots",
    "flight",
    "robot",
    "closed_loop",
    "delivery",
    "demo",
    "start",
)


def main() -> None:
    """Measures the groups that the command line names, and prints each figure."""
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measures wpm_ros beside its peers.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--repeats", type=int, default=21, help="runs behind each median")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the times of `casting` and `scans` there")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(unknown)}")

    with tempfile.TemporaryDirectory(prefix="wpm_bench_") as folder:
        bench = Bench(Path(folder), arguments.device, arguments.repeats)
        print(bench.machine())
        for group in arguments.groups or GROUPS:
            try:
                module = importlib.import_module(f"benchmarks.{group}")
                print(f"\n{module.__doc__}")
                module.measure(bench)
            except ModuleNotFoundError as error:
                print(f"\n{group}: not measured, since {error.name} is not installed")
        if arguments.chart:
            from benchmarks.chart import save_chart

            save_chart(arguments.chart, bench.charted_s, bench.machine())


main()
