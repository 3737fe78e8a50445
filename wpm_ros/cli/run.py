"""`wpm run`: the ROS 2 driver."""

import argparse
from pathlib import Path

from wpm_ros.cli.options import (
    add_physics_argument,
    add_ros_arguments,
    add_scene_arguments,
    add_strict_argument,
    add_tracing_arguments,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser, required=False)
    add_physics_argument(parser)
    add_tracing_arguments(parser)
    add_strict_argument(parser)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--list", action="store_true", help="print each sensor's node and topics as YAML, and exit")
    modes.add_argument("--rviz", action="store_true", help="open rviz2 on a view of the scene and its sensors")
    modes.add_argument("--rviz-config", type=_view_path, metavar="FILE", help="write that view to FILE.rviz, and exit")
    add_ros_arguments(parser)
    # Only a flag that was given wins over the parameter of the same name.
    parser.set_defaults(device=None, seed=None, strict=None, physics=None)
    parser.epilog = "Further settings are ROS parameters, as in: wpm run scene.usda --ros-args -p clock:=follow"


def run(args: argparse.Namespace) -> int:
    from wpm_ros.ros.driver.process import run_driver
    from wpm_ros.ros.parameters.settings import DriverSettings
    from wpm_ros.ros.rviz.viewer import find_rviz

    if args.rviz:
        # A missing rviz2 is reported before the scene takes its time to load.
        find_rviz()
    settings = DriverSettings.declarations()
    flags = {name: value for name, value in vars(args).items() if name in settings and value not in (None, [])}
    run_driver(flags, args.ros_args, only_list=args.list, rviz=args.rviz, rviz_config=args.rviz_config)
    return 0


def _view_path(text: str) -> Path:
    """Refuses any other ending than rviz2's, so that a scene which lands in this place is never overwritten."""
    if not text.endswith(".rviz"):
        raise argparse.ArgumentTypeError(f"the file's name should end in .rviz, not {text}")
    return Path(text)
