"""`wpm check`: what a scene holds, and what is wrong with it."""

import argparse
import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from wpm_ros.cli.options import add_physics_argument, add_scene_arguments
from wpm_ros.cli.tables import format_table
from wpm_ros.scene.data import Problem, Scene

if TYPE_CHECKING:
    from wpm_ros.sensors.base.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    add_physics_argument(parser)


def run(args: argparse.Namespace) -> int:
    from wpm_ros.engine.engine import Engine
    from wpm_ros.engine.loading import load
    from wpm_ros.engine.script import scripted
    from wpm_ros.ros.transport.naming import node_names
    from wpm_ros.ros.transport.topic_plan import topic_problems

    engine = Engine(
        load(args.scene, args.rig, robot=args.robot, robot_pose=args.robot_pose, physics=args.physics), device="cpu"
    )
    scripted(engine, ())  # This rehearses the rig's events.
    problems = list(engine.problems)
    nodes = node_names(engine.definitions, problems, engine.robots.definitions)
    problems += topic_problems(engine, nodes)
    rows = [("Sensor", "Kind", "Node", "Rate", "At x, y, z (m)", "Looks")]
    for path, sensor in engine.sensors.items():
        if sensor.model is None:
            rows.append((path, sensor.kind.name, nodes[path], "invalid", "", ""))
            continue
        rows += _rows(sensor.model, sensor.kind.name, nodes[path])
    if not engine.sensors:
        problems.append(Problem("error", "", "no sensor to run; add one, or give a rig file", engine.scene.source))
    engine.close()

    counts = Counter(problem.severity for problem in problems)
    blocks = [
        _summary(engine.scene),
        format_table(rows) if len(rows) > 1 else "",
        "\n".join(
            f"{level}: {item}" for level in ("note", "warning", "error") for item in problems if item.severity == level
        ),
        ", ".join(map(_counted, (len(nodes), counts["error"], counts["warning"]), ("sensor", "error", "warning"))),
    ]
    print("\n\n".join(filter(None, blocks)))
    return 1 if counts["error"] else 0


def _summary(scene: Scene) -> str:
    triangles = np.array([len(mesh.triangles) for mesh in scene.meshes], np.int64)[scene.instances.meshes].sum()
    owners = scene.instances.owners
    facts = [
        _counted(len(scene.instances.meshes if owners is None else np.unique(owners)), "shape"),
        _counted(int(triangles), "triangle"),
        _counted(len(scene.hierarchy.animations), "moving prim"),
        f"{scene.meters_per_unit:g} m a unit",
        "Z up" if np.allclose(scene.stage_axes, np.eye(3)) else "Y up",
    ]
    if scene.loop_ns:
        facts.append(f"repeats every {scene.loop_ns / 1e9:g} s")
    return f"{scene.source}: {', '.join(facts)}"


def _rows(model: "Model[Any]", kind: str, node: str) -> Iterator[tuple[str, str, str, str, str, str]]:
    """The table's row for each tile, as it stands at time zero."""
    rate = f"{float(model.timing().rate):g} Hz"
    for path, pose in zip(model.definition.tiles, model.poses([0])[:, 0], strict=True):
        position = ", ".join(f"{metres:z.2f}" for metres in pose[:3, 3])
        yield path, kind, node, rate, position, _attitude(pose)


def _attitude(pose: np.ndarray[Any, Any]) -> str:
    """The direction of the sensor frame's x axis in the world, in words."""
    from wpm_ros.engine.aim import elevation_deg

    elevation = elevation_deg(pose)
    if abs(elevation) > 89.5:
        return "straight up" if elevation > 0 else "straight down"
    azimuth = round(math.degrees(math.atan2(pose[1, 0], pose[0, 0])))
    roll = round(math.degrees(math.atan2(pose[2, 1], pose[2, 2])))
    along_axis = {0: "+X", 90: "+Y", -90: "-Y", 180: "-X", -180: "-X"}.get(azimuth)
    words = [
        along_axis or f"{abs(azimuth)} deg {'left' if azimuth > 0 else 'right'} of +X",
        f"{abs(elevation):.0f} deg {'up' if elevation > 0 else 'down'}" if round(elevation) else "level",
    ]
    if roll:
        words.append("upside down" if abs(roll) == 180 else f"rolled {roll} deg")
    return ", ".join(words)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
