"""The ultrasonic sensor in the town."""

from functools import partial

from benchmarks import fresh_process
from benchmarks.bench import Bench, report, report_time
from wpm_ros import Simulation

_BUMPER_RIG = "sensors:\n  - {name: bumper, preset: parking_bumper, parent: /World/Robot, xyz: [0, 0, 0.5]}\n"


def measure(bench: Bench) -> None:
    """Times the default frame, and measures the memory with a bumper added."""
    scene = bench.scene(ultrasonic=True)
    simulation = Simulation(scene, device=str(bench.device))
    (seconds,) = bench.medians({"frame": partial(simulation.step, 1 / 30)}).values()
    report_time("Default frame", seconds, f"{1 / seconds:.0f} Hz at most; it runs at 30")
    rig = bench.folder / "bumper.yaml"
    rig.write_text(_BUMPER_RIG)
    peak_bytes = fresh_process.run(bench, scene, rig=rig).peak_bytes
    report("Peak memory with the bumper as well", f"{peak_bytes / 1e6:.0f} MB", "twelve mounts")
