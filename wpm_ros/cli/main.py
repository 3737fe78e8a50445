"""The `wpm` command. A subcommand is a module beside this one, with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import logging
import signal
import sys
from collections.abc import Sequence

from wpm_ros.core.errors import CaptureError, ConfigError, SceneError

COMMANDS = {
    "demo": "Run the bundled scene, show live rates and save a picture of what the sensors saw.",
    "run": "Publish a scene's sensors as ROS 2 drivers.",
    "check": "List a scene's sensors and every problem with it, without running it.",
    "set": "Change parameters of a running node in one atomic update.",
    "record": "Write a scene's sensors to a rosbag2 bag or a pcap, as fast as they can be traced.",
    "plot": "Draw one capture of each sensor, and the world from above.",
    "map": "Write a Nav2 occupancy map of a scene.",
    "convert": "Write a scene, with its rig and robots, as one USD file.",
}


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        return args.run(args)
    except (SceneError, ConfigError, CaptureError, OSError) as error:
        print(f"wpm: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"wpm: {error}. See docs/install.md for what this command needs.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wpm: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="wpm", description="Simulates robots and their sensors, for ROS 2.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        # Importing only the chosen command keeps `wpm set` quick, and lets `wpm check` run with no ROS.
        if words[:1] == [name]:
            command = importlib.import_module(f"wpm_ros.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    # ROS has its own grammar, in which `--` and further `--ros-args` have a meaning, so argparse sees only the flag.
    split = words.index("--ros-args") if "--ros-args" in words else len(words)
    args = parser.parse_args(words[: split + 1])
    args.ros_args = words[split:]
    return args


if __name__ == "__main__":
    sys.exit(main())
