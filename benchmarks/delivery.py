"""The default scan, from the driver to a subscriber in another process."""

import statistics
import time
from functools import partial

from sensor_msgs.msg import PointCloud2

from benchmarks.bench import Bench, report, report_time
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import nanoseconds

_TOPIC = "/lidar/points"
_FREE_RUN_SCANS = 100


def measure(bench: Bench) -> None:
    """Times a scan's way to a subscriber, first in steps and then in real time."""
    simulation = bench.lidar(bench.scene())
    started = time.monotonic()
    with DriverProcess(bench.scene(), device=str(bench.device)) as driver:
        clouds = driver.subscribe(_TOPIC)
        driver.step(0.1)
        report("Driver's start to the first cloud", f"{time.monotonic() - started:.2f} s", "with discovery; one run")

        def step() -> None:
            clouds.clear()
            driver.step(0.1)

        times = bench.medians({"python": partial(simulation.step, 0.1), "ros": step})
        report_time("Simulation.step", times["python"])
        remark = f"{times['ros'] / times['python']:.2f} x; {len(clouds[0].data) / 1e6:.1f} MB a cloud"
        report_time("Step request to the subscriber's message", times["ros"], remark)
        report_time("    of which publishing and receiving", times["ros"] - times["python"])

    with DriverProcess(bench.scene(), device=str(bench.device)) as driver:
        arrivals: list[tuple[float, int]] = []
        driver.node.create_subscription(
            PointCloud2, _TOPIC, lambda cloud: arrivals.append((time.monotonic(), nanoseconds(cloud.header.stamp))), 10
        )
        driver.resume()
        driver.wait_for(lambda: len(arrivals) > _FREE_RUN_SCANS)
    times_s, stamps_ns = zip(*arrivals, strict=True)
    rate_hz = 1 / statistics.linear_regression(range(len(times_s)), times_s).slope
    missing = round((stamps_ns[-1] - stamps_ns[0]) / 1e8) + 1 - len(stamps_ns)
    report(
        "Rate at the subscriber, in real time", f"{rate_hz:.2f} Hz", f"{missing} of {len(stamps_ns) + missing} missed"
    )
