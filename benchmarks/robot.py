"""A small robot in a closed loop, and many bodies that a program poses, in `Simulation`."""

import math
import time
from pathlib import Path

from benchmarks.bench import Bench, report
from wpm_ros import Simulation
from wpm_ros.core.resources import resource_path

STEP_S = 0.05
STEPS = 20
"""The steps in a simulated second."""
SPEED_MPS, YAW_RATE = 0.2, 0.5
SCENE = resource_path("demo", "plaza.usda")

_RIG = """
bases:
  - {name: base_link, xyz: [-8, 0, 0], cmd_vel_topic: cmd_vel, kind: differential, radius: 0.1, height: 0.15, mass: 1}
sensors:
  - {name: lidar, preset: robotis_lds02, parent: base_link, xyz: [0, 0, 0.18]}
  - {name: imu, preset: imu, parent: base_link, overrides: {rate: 200}}
"""
_BODIES, _POSE_RATE_HZ = 30, 500


def write_rig(bench: Bench) -> Path:
    """Writes a rig like a TurtleBot: a solid base with a 360-ray scanner at 5 Hz and an IMU at 200 Hz."""
    path = bench.folder / "robot.yaml"
    path.write_text(_RIG)
    return path


def measure(bench: Bench) -> None:
    """Times a second of driving in a circle, and one of posing bodies."""
    with Simulation(SCENE, rig=write_rig(bench), device=str(bench.device), strict=True) as simulation:

        def drive() -> None:
            for _ in range(STEPS):
                simulation.drive("base_link", SPEED_MPS, YAW_RATE)
                simulation.step(STEP_S)
                simulation.odometry("base_link")

        (seconds,) = bench.medians({"drive": drive}).values()
        report("The robot in 50 ms steps", f"{1 / seconds:.1f} x", f"real time; {len(simulation.contacts)} collisions")
    _pose_bodies(bench)


def _pose_bodies(bench: Bench) -> None:
    scene, seconds = bench.folder / "bodies.usda", 6
    cubes = "".join(f'def Cube "body{number}" {{}}\n' for number in range(_BODIES))
    scene.write_text(f'#usda 1.0\n(\nupAxis = "Z"\nmetersPerUnit = 1\n)\n{cubes}')
    rig = bench.folder / "scanner.yaml"
    rig.write_text("sensors: [{name: lidar, preset: robotis_lds02}]")
    with Simulation(scene, rig=rig, device=str(bench.device), strict=True) as simulation:
        for tick in range(-_POSE_RATE_HZ, seconds * _POSE_RATE_HZ):
            if not tick:
                started_s = time.process_time()
            for number in range(_BODIES):
                angle = number + tick / _POSE_RATE_HZ
                simulation.set_pose(f"/body{number}", (6 * math.cos(angle), 6 * math.sin(angle), 0.0))
            simulation.step(1 / _POSE_RATE_HZ)
        cpu_s = (time.process_time() - started_s) / seconds
    report(f"{_BODIES} bodies posed at {_POSE_RATE_HZ} Hz", f"{cpu_s:.3f} s", "of CPU a simulated second")
