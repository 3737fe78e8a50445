"""`wpm demo`: the driver on the bundled scene, watched by a subscriber."""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wpm_ros.cli.options import add_picture_argument, add_tracing_arguments, seconds
from wpm_ros.cli.tables import format_table
from wpm_ros.core.resources import resource_path
from wpm_ros.ros.transport.owner import owned_by_this_process

if TYPE_CHECKING:
    from wpm_ros.ros.clients.monitor import TopicMonitor

SCENE = resource_path("demo", "demo.usda")
DRONE_SCENE = resource_path("demo", "drone.usda")
PICTURE_TIME_S = 7.0
_START_TIMEOUT_S = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--duration", type=seconds, default=10.0, metavar="S", help="how long to run; 0 is until Ctrl-C (default: 10)"
    )
    parser.add_argument("--drone", action="store_true", help="fly a quadrotor with a lidar over the square")
    add_picture_argument(parser, "wpm_demo.png")
    add_tracing_arguments(parser)


def run(args: argparse.Namespace) -> int:
    # A demo should not put its /clock and /tf on a network that robots share.
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    from wpm_ros.ros.clients.monitor import TopicMonitor

    scene, flags = (DRONE_SCENE, ["--physics"]) if args.drone else (SCENE, [])
    print(f"Loading {scene}\nThe first run compiles the kernels, which takes a while.", flush=True)
    nodes = _save_picture(scene, args)
    print(f"Saved {args.output}: what the sensors see at {PICTURE_TIME_S:g} s\nStarting the driver", flush=True)
    command = [sys.executable, "-m", "wpm_ros.cli.main", "run", str(scene), *flags]
    command += [f"--device={args.device}", f"--seed={args.seed}"]
    environment = os.environ | owned_by_this_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The driver's log waits in a file, since it would tear the table that is being redrawn.
    with tempfile.TemporaryFile("w+", errors="replace") as log_file:
        with (
            closing(TopicMonitor(nodes)) as monitor,
            subprocess.Popen(command, stderr=log_file, env=environment) as driver,
        ):
            try:
                started = _wait_for_data(monitor, driver)
                if started:
                    with suppress(KeyboardInterrupt):
                        _watch(monitor, driver, args.duration or math.inf)
            finally:
                driver.send_signal(signal.SIGINT)
        log_file.seek(0)
        log = log_file.read()
    if driver.returncode or not started or "[ERROR]" in log:
        print(f"{log}wpm: the driver failed, with the log above", file=sys.stderr)
        return 1
    if "cannot keep up" in log:
        print("\nThis machine could not trace every capture in time, so some were dropped.")
    print(f"\nThe picture is {args.output}. To keep the sensors running: wpm run", scene, *flags)
    return 0


def _save_picture(scene: Path, args: argparse.Namespace) -> Collection[str]:
    """Output repeats, so these captures are the ones that the driver publishes. Returns the sensors' nodes."""
    from wpm_ros.cli.plots.sheet import save_captures
    from wpm_ros.engine.engine import Engine
    from wpm_ros.engine.loading import load
    from wpm_ros.ros.transport.naming import node_names

    with closing(Engine(load(scene, physics=args.drone), device=args.device, seed=args.seed)) as engine:
        save_captures(engine, PICTURE_TIME_S, args.output, strict=True)
        return node_names(engine.definitions, [], engine.robots.definitions).values()


def _wait_for_data(monitor: "TopicMonitor", driver: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while monitor.messages.total() < 1 and driver.poll() is None and time.monotonic() < deadline:
        monitor.listen(0.1)
    return bool(monitor.messages)


def _watch(monitor: "TopicMonitor", driver: subprocess.Popen[bytes], duration_s: float) -> None:
    """Redraws the table each second on a terminal, and elsewhere prints it once."""
    monitor.listen(1)  # Subscriptions that are still being matched would lower the rates.
    monitor.messages.clear()
    monitor.bytes.clear()

    start, elapsed, shown = time.monotonic(), 0.0, ""
    while elapsed < duration_s and driver.poll() is None:
        monitor.listen(min(1, duration_s - elapsed))
        elapsed = time.monotonic() - start
        if sys.stdout.isatty() or elapsed >= duration_s:
            rewind = f"\x1b[{len(shown.splitlines())}F\x1b[J" if shown else "\n"
            shown = _rates(monitor, elapsed)
            print(rewind + shown, flush=True)


def _rates(monitor: "TopicMonitor", elapsed_s: float) -> str:
    rows = [(f"Received over {elapsed_s:.0f} s", "Type", "     Hz", "   MB/s")]
    for topic, type_name in sorted(monitor.types.items()):
        rate, flow = monitor.messages[topic] / elapsed_s, monitor.bytes[topic] / elapsed_s / 1e6
        rows.append((topic, type_name, f"{rate:7.1f}", f"{flow:7.2f}"))
    return format_table(rows)
