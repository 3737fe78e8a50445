"""Options that several subcommands share."""

import argparse
from pathlib import Path

_MAX_SECONDS = 4e9
"""Times are kept as 64-bit counts of nanoseconds."""
_PICTURE_SUFFIXES = (".png", ".jpg", ".pdf", ".svg")


def add_scene_arguments(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Adds `scene`, a list of files, `rig`, `robot` and `robot_pose`."""
    parser.add_argument(
        "scene",
        nargs="+" if required else "*",
        type=_scene,
        metavar="SCENE",
        help="a USD, SDF, URDF, xacro or mesh file, or a Nav2 map; several are layered, and a later one wins",
    )
    parser.add_argument("--rig", metavar="YAML", help="a rig file that adds sensors to the scene")
    parser.add_argument("--robot", metavar="FILE", help="a robot to add to the scene: URDF, xacro, SDF or USD")
    parser.add_argument(
        "--robot-pose",
        nargs=4,
        type=float,
        metavar=("X", "Y", "Z", "YAW"),
        help="where the robot starts, in metres and radians (default: the origin)",
    )


def add_tracing_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `device` and `seed`."""
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    parser.add_argument("--seed", type=int, default=0, help="seed of all sensor noise (default: 0)")


def add_physics_argument(parser: argparse.ArgumentParser) -> None:
    """Adds `physics`."""
    parser.add_argument("--physics", action="store_true", help="let UsdPhysics rigid bodies fall and be pushed")


def add_strict_argument(parser: argparse.ArgumentParser) -> None:
    """Adds `strict`."""
    parser.add_argument(
        "--strict", action="store_true", help="exit with 1 on whatever `wpm check` calls an error, or a failed capture"
    )


def add_ros_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `ros_args`: `--ros-args` and all that follows it, as `rclpy.init` takes them."""
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        default=[],
        help="everything after this goes to ROS: remaps, parameters and parameter files",
    )


def add_picture_argument(parser: argparse.ArgumentParser, default: str) -> None:
    """Adds `output`."""
    parser.add_argument(
        "-o",
        "--output",
        type=_picture,
        default=default,
        metavar="PNG",
        help=f"the picture to write (default: {default})",
    )


def seconds(text: str) -> float:
    """An argparse type for a finite time that is not negative."""
    value = float(text)
    if not 0 <= value <= _MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"should be from 0 to {_MAX_SECONDS:g} seconds, not {text}")
    return value


def _scene(text: str) -> str:
    if text.lower().endswith((".yaml", ".yml")) and not Path(text).expanduser().exists():
        raise argparse.ArgumentTypeError(f"there is no map {text}; a rig goes after --rig")
    return text


def _picture(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text} should end in one of {', '.join(_PICTURE_SUFFIXES)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
