"""`wpm run`: the ROS 2 driver."""

import argparse

from wpm_ros.cli.options import add_ros_arguments, add_scene_arguments, add_strict_argument, add_tracing_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser, required=False)
    add_tracing_arguments(parser)
    add_strict_argument(parser)
    parser.add_argument("--list", action="store_true", help="print each sensor's node and topics as YAML, and exit")
    add_ros_arguments(parser)
    # Only a flag that was given wins over the parameter of the same name.
    parser.set_defaults(device=None, seed=None, strict=None)
    parser.epilog = "Further settings are ROS parameters, as in: wpm run scene.usda --ros-args -p clock:=follow"


def run(args: argparse.Namespace) -> int:
    from wpm_ros.ros.driver.process import run_driver
    from wpm_ros.ros.parameters.settings import DriverSettings

    settings = DriverSettings.declarations()
    flags = {name: value for name, value in vars(args).items() if name in settings and value not in (None, [])}
    run_driver(flags, args.ros_args, only_list=args.list)
    return 0
