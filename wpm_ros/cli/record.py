"""`wpm record`: a scene's sensors to a bag, offline."""

import argparse
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wpm_ros.cli.options import (
    add_physics_argument,
    add_scene_arguments,
    add_strict_argument,
    add_tracing_arguments,
    seconds,
)
from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.ros.transport.owner import stop_signals

if TYPE_CHECKING:
    from wpm_ros.engine.engine import Engine
    from wpm_ros.ros.recording.recorder import Recorder

_LAST_STAMP_S = 2**31 - 1

_log = logging.getLogger("wpm_ros")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    add_physics_argument(parser)
    parser.add_argument("--duration", type=seconds, required=True, metavar="S", help="seconds of the scene to record")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="BAG",
        help="the folder to create, one .mcap file, or a .pcap file for the lidars' own packets",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing bag, once the new one is whole")
    parser.add_argument("--sensors", nargs="+", default=[], metavar="NAME", help="node names or prims (default: all)")
    parser.add_argument(
        "--time-origin", type=seconds, default=0.0, metavar="S", help="the stamp of the scene's time zero (default: 0)"
    )
    add_tracing_arguments(parser)
    add_strict_argument(parser)


def run(args: argparse.Namespace) -> int:
    from wpm_ros.core.timing import NS_PER_S, to_ns

    if args.time_origin + args.duration > _LAST_STAMP_S:
        raise ConfigError(f"--time-origin plus --duration should be at most {_LAST_STAMP_S} s, as ROS stamps are")
    if args.output.suffix.lower() == ".pcap":
        return _record_packets(args)
    from wpm_ros.ros.recording.bag import check_destination, new_bag

    check_destination(args.output, overwrite=args.overwrite)
    origin_ns, time_ns = to_ns(args.time_origin), 0
    recorder = _load(args, origin_ns)

    replacing = args.output.exists() and args.overwrite
    with _deferred_signals() as signals, new_bag(args.output, overwrite=args.overwrite) as bag:
        for name, topic in recorder.topics().items():
            bag.add_topic(name, topic)
        for batch in recorder.batches(to_ns(args.duration)):
            for time_ns, name, message in batch:
                bag.write(name, origin_ns + time_ns, message)
            if sys.stderr.isatty():
                with suppress(OSError):  # The terminal may have been closed a moment ago.
                    print(f"{time_ns / NS_PER_S:.1f} of {args.duration:g} s", end="\r", file=sys.stderr)
            if signals:
                break
        if replacing and (signals or recorder.failures):
            raise InterruptedError(f"the recording is not whole, so {args.output} is left as it was")

    print(f"{args.output}: {time_ns / NS_PER_S:g} s" + (f" of {args.duration:g}, then stopped" if signals else ""))
    for name, count in bag.counts().items():
        print(f"{count:10,} {name}")
    if recorder.failures:
        print(f"wpm: {recorder.failures} captures failed, and are missing from the bag", file=sys.stderr)
    return 128 + signals[0] if signals else int(recorder.failures > 0)


def _record_packets(args: argparse.Namespace) -> int:
    from wpm_ros.cli.record_packets import record_packets

    engine = _engine(args)
    engine.report_problems(strict=args.strict)
    engine.require_moving_bodies()
    _warn_of_missing_inputs(engine)
    with _deferred_signals() as signals:
        return record_packets(args, engine, signals)


def _engine(args: argparse.Namespace) -> "Engine":
    from wpm_ros.engine.engine import Engine
    from wpm_ros.engine.loading import load

    engine = Engine(
        load(args.scene, args.rig, robot=args.robot, robot_pose=args.robot_pose, physics=args.physics),
        device=args.device,
        seed=args.seed,
    )
    engine.require_sensors()
    return engine


def _warn_of_missing_inputs(engine: "Engine") -> None:
    for body in engine.bodies:
        if body.config.follow_frame or body.config.cmd_vel_topic:
            _log.warning("%s: nothing feeds TF or cmd_vel in a recording; give it a trajectory to move it", body.path)
    for robot in engine.robots.definitions:
        if robot.followed_topic:
            _log.warning(
                "%s: nothing feeds %s in a recording, so its joints stay at zero", robot.path, robot.followed_topic
            )


def _load(args: argparse.Namespace, origin_ns: int) -> "Recorder":
    from wpm_ros.core.suggest import suggest
    from wpm_ros.ros.frames.frame_tree import FrameTree
    from wpm_ros.ros.recording.recorder import Recorder

    engine = _engine(args)
    tree = FrameTree(engine)
    engine.problems += tree.problems
    engine.report_problems(strict=args.strict)
    engine.require_moving_bodies()
    paths = {name: path for path in engine.sensors for name in (tree.sensor_names(path).node, path)}
    for name in args.sensors:
        if name not in paths:
            raise ConfigError(f"--sensors: {engine.scene.source} has no sensor {name}{suggest(name, paths)}")
    engine.select([paths[name] for name in args.sensors or paths])
    if not any(sensor.model for sensor in engine.sensors.values()):
        raise SceneError(f"{engine.scene.source}: no sensor to record has a valid configuration")
    _warn_of_missing_inputs(engine)
    return Recorder(engine, tree, origin_ns, strict=args.strict)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Notes Ctrl-C, termination and a closed terminal, so that the bag can be closed between two captures."""
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in stop_signals()}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
