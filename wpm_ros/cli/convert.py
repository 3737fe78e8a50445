"""`wpm convert`: a scene, with its rig and robots, as one USD file."""

import argparse
from pathlib import Path

from wpm_ros.cli.options import add_scene_arguments
from wpm_ros.core.errors import SceneError

_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=_usd_file, required=True, metavar="USD", help="the file to write; .usdz holds textures"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file, unless it is an input")
    parser.add_argument("--strict", action="store_true", help="write nothing if `wpm check` would list an error")


def run(args: argparse.Namespace) -> int:
    from wpm_ros.engine.engine import Engine
    from wpm_ros.engine.loading import assemble, load
    from wpm_ros.usd.authoring.export import export_stage

    if args.output.exists() and not args.overwrite:
        raise SceneError(f"{args.output} exists; give --overwrite to replace it")
    engine = Engine(load(args.scene, args.rig, robot=args.robot, robot_pose=args.robot_pose), device="cpu")
    engine.report_problems(strict=args.strict)
    engine.close()
    stage, mounted, _ = assemble(args.scene, args.rig, robot=args.robot, robot_pose=args.robot_pose)
    folder = export_stage(stage, args.output, mounted.world_axes)
    print(f"Saved {args.output}" + (f", and the files that it names in {folder}" if folder else ""))
    return 0


def _usd_file(text: str) -> Path:
    path = Path(text).expanduser()
    if path.suffix not in _SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text} should end in one of {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
