"""The bundled quadrotor over the plaza."""

import multiprocessing
import socket
import statistics
import struct
import timeit
from functools import partial

from benchmarks.bench import Bench, report
from wpm_ros import Simulation
from wpm_ros.bodies.flight.links import mavlink
from wpm_ros.core.resources import resource_path

_SCENE = resource_path("demo", "drone.usda")
_WITHOUT_LIDAR = '#usda 1.0\nover "World" {\nover "Drone" {\nover "body" {\nover "Lidar" (active = false) {' + "\n}" * 4
_CLIMBING_THROTTLE = 0.555
_SECONDS = 7
"""With a fixed throttle and no steering, the vehicle stays upright for about this long."""


def measure(bench: Bench) -> None:
    """Times a second of flight under the built-in controller, and one in lockstep with another process."""
    layer = bench.folder / "without_lidar.usda"
    layer.write_text(_WITHOUT_LIDAR)
    with Simulation(_SCENE, device=str(bench.device), physics=True) as simulation:
        _report(simulation, "With its lidar, built-in controller")
    with Simulation([_SCENE, layer], device=str(bench.device), physics=True, autopilot="px4") as simulation:
        autopilot = multiprocessing.get_context("fork").Process(target=_answer_every_tick, daemon=True)
        autopilot.start()
        _report(simulation, "No ray sensors, through the PX4 link")
        autopilot.kill()
        autopilot.join()


def _report(simulation: Simulation, name: str) -> None:
    seconds = statistics.median(timeit.repeat(partial(simulation.step, 1), "gc.enable()", number=1, repeat=_SECONDS))
    height_m = simulation.pose("/World/Drone/body")[0][2]
    report(name, f"{1 / seconds:.1f} x", f"real time; {seconds / 250 * 1e6:.0f} us a tick, ending {height_m:.0f} m up")


def _answer_every_tick() -> None:
    """Holds a gentle climb. It computes nothing, so the figure is that of the simulator and the link alone."""
    answer = mavlink.encode(mavlink.HIL_ACTUATOR_CONTROLS, 0, 0, 1, *[_CLIMBING_THROTTLE] * 16, 128)
    with socket.create_connection(("127.0.0.1", 4560)) as connection, connection.makefile("rb") as stream:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while header := stream.read(10):
            length, number = struct.unpack("<xB5xHx", header)
            stream.read(length + 2)
            if number == mavlink.HIL_SENSOR.number:
                connection.sendall(answer)
