"""Solid bases that drive in the town."""

import time

from benchmarks.bench import Bench, report
from wpm_ros import Simulation

_STEP_S, _SECONDS, _TICKS_PER_S = 0.05, 4, 100
_IMU = "sensors: [{name: imu, preset: imu, parent: amr0}]\n"


def measure(bench: Bench) -> None:
    """Times one robot and ten, each of which circles on the rough ground. Their only sensor is one IMU."""
    layer = bench.folder / "town_without_lidar.usda"
    layer.write_text('#usda 1.0\nover "World" {\nover "Robot" (active = false) {\n}\n}\n')
    for count in 1, 10:
        rig = bench.folder / "bases.yaml"
        rig.write_text(f"{_IMU}bases:\n{''.join(map(_base, range(count)))}")
        with Simulation([bench.scene(), layer], rig=rig, device=str(bench.device), strict=True) as simulation:
            for number in range(count):
                simulation.drive(f"amr{number}", 0.4, 0.5)
            simulation.step(1)
            started_s = time.thread_time()
            for _ in range(round(_SECONDS / _STEP_S)):
                simulation.step(_STEP_S)
            tick_us = (time.thread_time() - started_s) / (_SECONDS * _TICKS_PER_S) * 1e6
            remark = f"of CPU a 10 ms tick; {len(simulation.contacts)} collisions"
            report(f"{count} of them, in 50 ms steps", f"{tick_us:.0f} us", remark)


def _base(number: int) -> str:
    place = f"xyz: [{4 * (number % 5) - 8}, {4 * (number // 5) - 2}, 0.2]"
    shape = "radius: 0.25, height: 0.4, ground_clearance: 0.05"
    return f"  - {{name: amr{number}, {place}, cmd_vel_topic: amr{number}/cmd_vel, {shape}}}\n"
