"""`wpm set`: one atomic update of a running node."""

import argparse
from pathlib import Path

from wpm_ros.cli.options import add_ros_arguments, seconds
from wpm_ros.core.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("node", metavar="NODE", help="a sensor's node, such as /front_lidar, or /wpm")
    parser.add_argument("values", nargs="*", type=_assignment, metavar="NAME=VALUE", help="such as farRangeM=50")
    parser.add_argument("--file", type=Path, metavar="YAML", help="a parameter file, such as `ros2 param dump` writes")
    parser.add_argument("--timeout", type=seconds, default=10.0, metavar="S", help="how long to look for the node")
    add_ros_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from wpm_ros.ros.clients.remote_edit import edit

    if not args.values and not args.file:
        raise ConfigError("nothing to set: give NAME=VALUE or --file")
    count = edit(args.node, args.file, dict(args.values), args.timeout, args.ros_args)
    print(f"{args.node} accepted {count} parameter{'s' * (count != 1)}")
    return 0


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"should be NAME=VALUE, not {text!r}; quote a list that has spaces")
    return name.removesuffix(":").strip(), value
