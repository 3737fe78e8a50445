"""`wpm plot`: one capture of each sensor, and the world from above, as a picture."""

import argparse

from wpm_ros.cli.options import (
    add_physics_argument,
    add_picture_argument,
    add_scene_arguments,
    add_strict_argument,
    add_tracing_arguments,
    seconds,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    add_physics_argument(parser)
    add_picture_argument(parser, "wpm_plot.png")
    parser.add_argument(
        "--time", type=seconds, default=0.0, metavar="S", help="draw the first captures from this time on (default: 0)"
    )
    add_tracing_arguments(parser)
    add_strict_argument(parser)


def run(args: argparse.Namespace) -> int:
    from wpm_ros.cli.plots.sheet import save_captures
    from wpm_ros.engine.engine import Engine
    from wpm_ros.engine.loading import load

    engine = Engine(
        load(args.scene, args.rig, robot=args.robot, robot_pose=args.robot_pose, physics=args.physics),
        device=args.device,
        seed=args.seed,
    )
    engine.require_sensors()
    engine.report_problems(strict=args.strict)
    save_captures(engine, args.time, args.output, strict=args.strict, top_view=True)
    engine.close()
    print(f"Saved {args.output}")
    return 0
