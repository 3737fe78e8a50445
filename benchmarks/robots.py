"""Solid robots that drive through the town, without their sensors."""

import math
from functools import partial

from benchmarks.bench import Bench, report_time
from benchmarks.town import LIDAR
from wpm_ros import Simulation

STEP_S = 0.1

_RING_M = 4.0


def measure(bench: Bench) -> None:
    """Times a step with one robot and with ten, which drive around a ring at 1 m/s, and with none."""
    simulations = {
        name: _start(bench, count) for name, count in (("No robot", 0), ("One robot", 1), ("Ten robots", 10))
    }
    medians = bench.medians({name: partial(simulation.step, STEP_S) for name, simulation in simulations.items()})
    for name, seconds in medians.items():
        remark = f"{STEP_S / seconds:,.0f} times real time, {len(simulations[name].contacts)} collisions"
        report_time(f"{name}, a step of {STEP_S * 1e3:.0f} ms", seconds, remark)
        simulations[name].close()


def _start(bench: Bench, count: int) -> Simulation:
    entries = []
    for number in range(count):
        angle = math.tau * number / count - math.pi
        pose = f"xyz: [{_RING_M * math.cos(angle):.3f}, {_RING_M * math.sin(angle):.3f}, 0.2]"
        pose += f", rpy: [0, 0, {angle + math.pi / 2:.3f}]"
        topics = f"cmd_vel_topic: r{number}/cmd_vel, odom_topic: r{number}/odom, odom_frame: r{number}/odom"
        entries.append(f"  - {{name: r{number}, {topics}, radius: 0.3, height: 0.5, {pose}}}\n")
    rig = bench.folder / f"robots_{count}.yaml"
    rig.write_text("bases:\n" + "".join(entries))
    simulation = Simulation(bench.scene(), rig=rig if count else None, device=str(bench.device), strict=True)
    simulation.update(LIDAR, {"enabled": False})
    for number in range(count):
        simulation.drive(f"r{number}", 1.0, 1.0 / _RING_M)
    simulation.step(2.0)
    return simulation
