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

_RIG = """
bases:
  - {name: base_link, xyz: [-8, 0, 0], cmd_vel_topic: cmd_vel, kind: differential, radius: 0.1, height: 0.15, mass: 1}
sensors:
  - {name: lidar, preset: robotis_lds02, parent: base_link, xyz: [0, 0, 0.18]}
  - {name: imu, preset: imu, parent: base_link, overrides: {rate: 200}}
"""
_HEADER = '#usda 1.0\n(\nupAxis = "Z"\nmetersPerUnit = 1\n)\n'
_WALLS = ((3, 0), (-3, 0), (0, 3), (0, -3))
_PILLARS = [(x, y) for x in (-1.8, -0.8, 0.8) for y in (-1.1, 0.4, 1.5)]
_BODIES, _POSE_RATE_HZ = 30, 500


def write_rig(bench: Bench) -> Path:
    """Writes a rig like a TurtleBot: a solid base with a 360-ray scanner at 5 Hz and an IMU at 200 Hz."""
    path = bench.folder / "robot.yaml"
    path.write_text(_RIG)
    return path


def scenes(bench: Bench) -> dict[str, Path]:
    """Returns the places where the robot drives: a still room with pillars, and the demo's plaza with its traffic."""
    boxes = [(-8, 0, -0.1, 3, 3, 0.1), *((-8 + x, y, 0.5, 3 - abs(x) + 0.1, 3 - abs(y) + 0.1, 0.5) for x, y in _WALLS)]
    prims = [("Cube", box) for box in boxes] + [("Cylinder", (-8 + x, y, 0.3, 0.15, 0.15, 0.3)) for x, y in _PILLARS]
    room = bench.folder / "room.usda"
    room.write_text(
        _HEADER
        + "".join(
            f'def {kind} "part{number}" {{\ndouble3 xformOp:translate = {box[:3]}\nfloat3 xformOp:scale = {box[3:]}\n'
            'uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:scale"]\n}\n'
            for number, (kind, box) in enumerate(prims)
        )
    )
    return {"in a room": room, "in the plaza": resource_path("demo", "plaza.usda")}


def measure(bench: Bench) -> None:
    """Times a second of driving in a circle, and one of posing bodies."""
    for place, scene in scenes(bench).items():
        _drive(bench, place, scene)
    _pose_bodies(bench)


def _drive(bench: Bench, place: str, scene: Path) -> None:
    with Simulation(scene, rig=write_rig(bench), device=str(bench.device), strict=True) as simulation:

        def drive() -> None:
            for _ in range(STEPS):
                simulation.drive("base_link", SPEED_MPS, YAW_RATE)
                simulation.step(STEP_S)
                simulation.odometry("base_link")

        (seconds,) = bench.medians({"drive": drive}).values()
        report(f"The robot {place}", f"{1 / seconds:.1f} x", f"real time; {len(simulation.contacts)} collisions")


def _pose_bodies(bench: Bench) -> None:
    scene, seconds = bench.folder / "bodies.usda", 6
    cubes = "".join(f'def Cube "body{number}" {{}}\n' for number in range(_BODIES))
    scene.write_text(_HEADER + cubes)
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
