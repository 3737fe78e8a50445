"""`wpm map`: a Nav2 occupancy map of a scene."""

import argparse
from pathlib import Path

from wpm_ros.cli.options import add_scene_arguments
from wpm_ros.core.errors import ConfigError, SceneError

_FARTHEST_M = 1e9
_CELL_RANGE_M = (0.001, 1000.0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=_yaml_file, required=True, metavar="YAML", help="the map; its PGM image goes beside it"
    )
    parser.add_argument("--resolution", type=_metres, default=0.05, metavar="M", help="a cell's side (default: 0.05)")
    parser.add_argument(
        "--heights",
        nargs=2,
        type=_metres,
        default=(0.1, 0.5),
        metavar=("LOW", "HIGH"),
        help="whatever lies between these values of z is an obstacle (default: 0.1 0.5)",
    )
    parser.add_argument(
        "--start",
        nargs=2,
        type=_metres,
        metavar=("X", "Y"),
        help="what can be reached from here is free (default: the first robot, or else the origin)",
    )
    parser.add_argument(
        "--bounds",
        nargs=4,
        type=_metres,
        metavar=("X0", "Y0", "X1", "Y1"),
        help="the lower left and the upper right corner (default: 1 m around all obstacles)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files, unless the map is an input")
    parser.add_argument("--strict", action="store_true", help="write nothing if `wpm check` would list an error")


def run(args: argparse.Namespace) -> int:
    from wpm_ros.engine.engine import Engine
    from wpm_ros.engine.loading import load
    from wpm_ros.engine.nav2_map import FREE, OCCUPIED, make_map

    image = args.output.with_suffix(".pgm")
    _check(args, image)
    engine = Engine(load(args.scene, args.rig, robot=args.robot, robot_pose=args.robot_pose), device="cpu")
    engine.report_problems(strict=args.strict)
    grid = make_map(engine, args.resolution, args.heights, args.start, args.bounds)
    engine.close()
    grid.save(args.output, image)
    rows, columns = grid.shades.shape
    areas = f"{grid.area_m2(FREE):,.1f} square metres are free and {grid.area_m2(OCCUPIED):,.1f} occupied"
    print(f"Saved {args.output} and {image}: {columns} by {rows} cells, of which {areas}")
    return 0


def _check(args: argparse.Namespace, image: Path) -> None:
    if not _CELL_RANGE_M[0] <= args.resolution <= _CELL_RANGE_M[1]:
        raise ConfigError(f"--resolution should be from {_CELL_RANGE_M[0]:g} to {_CELL_RANGE_M[1]:g} m")
    if args.heights[0] > args.heights[1]:
        raise ConfigError("--heights should have the lower one first")
    if args.bounds and not (args.bounds[0] < args.bounds[2] and args.bounds[1] < args.bounds[3]):
        raise ConfigError("--bounds should be the least x and y, and then the greatest")
    if args.output.resolve() in [Path(name).expanduser().resolve() for name in (*args.scene, args.rig) if name]:
        raise SceneError(f"{args.output} is an input; write the map to another file")
    for file in (args.output, image):
        if file.exists() and not args.overwrite:
            raise SceneError(f"{file} exists; give --overwrite to replace it")


def _metres(text: str) -> float:
    value = float(text)
    if not abs(value) <= _FARTHEST_M:
        raise argparse.ArgumentTypeError(f"should be a number of metres within {_FARTHEST_M:g}, not {text}")
    return value


def _yaml_file(text: str) -> Path:
    path = Path(text).expanduser()
    if path.suffix not in (".yaml", ".yml"):
        raise argparse.ArgumentTypeError(f"{text} should end in .yaml")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
