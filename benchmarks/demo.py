"""One lap of the demo in real time, with a subscriber on every sensor's topics."""

import pkgutil
import time
from collections import defaultdict
from functools import partial

import numpy as np
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from benchmarks.bench import Bench, report
from wpm_ros.core.resources import resource_path
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.ros.transport.rclpy_private import take_messages
from wpm_ros.sensors.base.ros.messages import nanoseconds

_LAP_S = 40
_POLL_S = 0.05
_QUEUE_DEPTH = 200
_HEADER_BYTES = 128
_NODES = "lidar", "camera", "thermal_camera", "bumper", "radar", "imu"


def measure(bench: Bench) -> None:
    """Counts the gaps among each topic's stamps."""
    with DriverProcess(resource_path("demo", "demo.usda"), device=str(bench.device), strict=True) as driver:
        driver.pose("/World")  # A reply shows that the driver's topics have been found.
        subscribe = partial(driver.node.create_subscription, callback=print, qos_profile=_QUEUE_DEPTH, raw=True)
        driver.resume()
        subscriptions = [
            subscribe(pkgutil.resolve_name(types[0].replace("/", ".")), topic)
            for topic, types in driver.node.get_topic_names_and_types()
            if topic.split("/")[1] in _NODES and not topic.endswith("/range")
        ]
        stamps_ns = defaultdict(list)
        deadline_s = time.monotonic() + _LAP_S
        while time.monotonic() < deadline_s:
            time.sleep(_POLL_S)
            for subscription in subscriptions:
                for data in take_messages(subscription, _QUEUE_DEPTH, raw=True):
                    header = deserialize_message(data[:_HEADER_BYTES], Header)
                    stamps_ns[subscription.topic_name].append(nanoseconds(header.stamp))
        for subscription in subscriptions:
            driver.node.destroy_subscription(subscription)
    for topic, stamps in sorted(stamps_ns.items()):
        period_ns = np.median(np.diff(stamps))
        missed = round((stamps[-1] - stamps[0]) / period_ns) + 1 - len(stamps)
        report(topic, f"{len(stamps) / _LAP_S:.1f} Hz", f"{missed} of {len(stamps) + missed} missed")
