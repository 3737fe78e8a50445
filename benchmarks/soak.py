"""Runs the demo for a long time while edits, clock jumps and subscribers come and go. Exits with 1 on any fault.

One driver is stepped, and must lose and mix no capture. A second follows a clock that jumps both ways. In a third, a
robot crashes into what is spawned, and must have each collision once. The memory of all must stay flat.
"""

import argparse
import os
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import rclpy
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, PointCloud2

from wpm_ros import ConfigError
from wpm_ros.core.resources import resource_path
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.base.ros.messages import nanoseconds, time_message

SCAN_NS = 100_000_000
BANDS_M = ((0.5, 8.0), (9.0, 100.0))
"""The lidar's range windows. They do not overlap, so a cloud that mixed two configurations would show it."""
STEADY_TYPES = ("Imu", "MagneticField", "FluidPressure", "NavSatFix", "SignalWays", "Contributions", "Odometry")
MAX_GROWTH = 0.05
EXAMPLE = Path(__file__).parents[1] / "examples" / "robot_test"


class SoakError(Exception):
    """This error is a fault that the soak found."""


def require(condition: object, fault: str) -> None:
    """Raises SoakError with `fault` unless the condition holds."""
    if not condition:
        raise SoakError(fault)


def require_band(cloud: PointCloud2, band_m: tuple[float, float]) -> None:
    """Requires a cloud to have points, all within a range window."""
    xyz = np.frombuffer(cloud.data, np.float32).reshape(-1, cloud.point_step // 4)[:, :3]
    ranges_m = np.linalg.norm(xyz, axis=1)
    # Range noise and the beams' offsets from the sensor's origin reach a little beyond the window.
    inside = len(ranges_m) and band_m[0] - 0.3 <= ranges_m.min() and ranges_m.max() <= band_m[1] + 0.3
    require(inside, f"the cloud at {nanoseconds(cloud.header.stamp)} ns is empty or not within {band_m} m")


class Lockstep:
    """This exercises the driver that is stepped, and checks every message of its steady topics."""

    def __init__(self, driver: DriverProcess, generator: random.Random, counts: Counter[str]) -> None:
        self.driver, self.random, self.counts = driver, generator, counts
        self.clouds = driver.subscribe("/lidar/points")
        self.topics = {name: types[0].rpartition("/")[2] for name, types in driver.node.get_topic_names_and_types()}
        self.steady = {name: driver.subscribe(name) for name, kind in self.topics.items() if kind in STEADY_TYPES}
        self.last_stamps: dict[str, list[int]] = {name: [] for name in self.steady}
        self.next_scan_ns = 0
        self.band_m = BANDS_M[1]
        self.visitor: rclpy.Context | None = None
        self.edit()

    def act(self) -> None:
        """Does one thing, chosen at random."""
        actions = [self.step, self.edit, self.bad_edit, self.toggle_visitor, self.reset]
        (action,) = self.random.choices(actions, weights=[70, 12, 6, 10, 2])
        action()

    def step(self) -> None:
        """Steps the driver, and requires every capture that was due, once and in order."""
        self.driver.step(self.random.choice([0.001, 0.033, 0.1, 0.25, 0.6]))
        now_ns = self.driver.time_ns
        expected = range(self.next_scan_ns, now_ns - SCAN_NS + 1, SCAN_NS)
        stamps = [nanoseconds(cloud.header.stamp) for cloud in self.clouds]
        require(stamps == list(expected), f"the lidar gave {stamps} in place of {list(expected)}")
        for cloud in self.clouds:
            require_band(cloud, self.band_m)
        self.next_scan_ns += len(expected) * SCAN_NS
        self.counts["messages checked"] += len(self.clouds)
        self.clouds.clear()
        for name, messages in self.steady.items():
            stamps = self.last_stamps[name] + [nanoseconds(message.header.stamp) for message in messages]
            gaps = [later - earlier for earlier, later in pairwise(stamps)]
            require(not gaps or (min(gaps) > 0 and max(gaps) - min(gaps) <= 1), f"{name} has uneven stamps: {stamps}")
            require(now_ns - max(stamps, default=0) <= max(10 * SCAN_NS, 2 * max(gaps, default=0)), f"{name} stopped")
            self.last_stamps[name] = stamps[-2:]
            self.counts["messages checked"] += len(messages)
            messages.clear()

    def edit(self) -> None:
        """Moves the lidar to the other range window. An edit drops the scan in progress, by design."""
        self.band_m = BANDS_M[1] if self.band_m == BANDS_M[0] else BANDS_M[0]
        returns = self.random.choice([1, 2])
        self.driver.set("lidar", {"nearRangeM": self.band_m[0], "farRangeM": self.band_m[1], "maxReturns": returns})
        self.next_scan_ns = self.driver.time_ns + -self.driver.time_ns % SCAN_NS
        self.counts["edits"] += 1

    def bad_edit(self) -> None:
        """Requires an invalid edit to be refused."""
        with suppress(ConfigError):
            self.driver.set("lidar", {"nearRangeM": 0.1, "farRangeM": 200, "maxReturns": 0})
            raise SoakError("a bad edit was accepted")
        self.counts["refused edits"] += 1

    def reset(self) -> None:
        """Takes the driver back to time zero."""
        # A reset publishes the odometry of time zero, so the last one's may still be here.
        for earlier in (*self.last_stamps.values(), *self.steady.values()):
            earlier.clear()
        self.driver.reset()
        self.next_scan_ns = 0
        self.counts["resets"] += 1

    def toggle_visitor(self) -> None:
        """Adds a participant that subscribes without ever reading, or removes the one that is there."""
        if self.visitor:
            self.visitor_node.destroy_node()
            self.visitor.shutdown()
            self.visitor = None
            return
        self.visitor = rclpy.Context()
        self.visitor.init(args=[], domain_id=int(self.driver.env["ROS_DOMAIN_ID"]), initialize_logging=False)
        self.visitor_node = rclpy.create_node("visitor", context=self.visitor, enable_rosout=False)
        for name, kind in self.topics.items():
            message_type = {"Image": Image, "PointCloud2": PointCloud2}.get(kind)
            if message_type and self.random.random() < 0.5:
                qos = self.random.choice([2, qos_profile_sensor_data])
                self.visitor_node.create_subscription(message_type, name, print, qos)
        self.counts["visitors"] += 1


class Follower:
    """This exercises the driver that follows a clock."""

    def __init__(self, driver: DriverProcess, generator: random.Random, counts: Counter[str]) -> None:
        self.driver, self.random, self.counts = driver, generator, counts
        driver.set("lidar", {"nearRangeM": BANDS_M[1][0], "farRangeM": BANDS_M[1][1]})
        self.clouds = driver.subscribe("/lidar/points")
        self.now_ns = 0
        self.tick(0)

    def act(self) -> None:
        """Jumps the clock, then ticks through one scan. A jump forward also gives the scan before it."""
        target_ns = self.random.randrange(10**7) * SCAN_NS
        if 0 <= target_ns - self.now_ns <= 100 * SCAN_NS:
            return
        expected = [target_ns - SCAN_NS, target_ns] if target_ns > self.now_ns else [target_ns]
        self.tick(target_ns)
        self.driver.wait_for(lambda: len(self.clouds) >= len(expected) - 1, "the scan before a jump")
        for part in range(1, 11):
            self.tick(target_ns + part * SCAN_NS // 10)
        self.driver.wait_for(lambda: len(self.clouds) >= len(expected), "the scan after a jump")
        stamps = [nanoseconds(cloud.header.stamp) for cloud in self.clouds]
        require(stamps == expected, f"after a jump the lidar gave {stamps} in place of {expected}")
        for cloud in self.clouds:
            require_band(cloud, BANDS_M[1])
        self.clouds.clear()
        self.counts["clock jumps"] += 1

    def tick(self, time_ns: int) -> None:
        """Publishes a time on /clock."""
        self.now_ns = time_ns
        self.driver.publish("/clock", Clock(clock=time_message(time_ns)))


class Crasher:
    """This exercises the driver whose world changes, and whose robot is solid."""

    def __init__(self, driver: DriverProcess, generator: random.Random, counts: Counter[str]) -> None:
        self.driver, self.random, self.counts = driver, generator, counts
        self.scans, self.contacts = driver.subscribe("/scan"), driver.subscribe("/wpm/contacts")

    def act(self) -> None:
        """Spawns something ahead of the robot, drives at it or past it, and removes it."""
        driver, is_in_the_way = self.driver, self.random.random() < 0.5
        if self.random.random() < 0.02:
            driver.reset()
        driver.set_pose("amr", (0, 0, 0))
        source = self.random.choice(["box", "cylinder", "person"])
        position, size = ((1, 0, 0), None) if source == "person" else ((1, 0, 0.25), (0.5, 0.5, 0.5))
        path = driver.spawn(f"thing{self.counts['spawns']}", source, position, size=size)
        self.counts["spawns"] += 1
        driver.step(0.2)
        require(self.ahead_m() < 1, f"the lidar does not see {path}")
        if not is_in_the_way:
            driver.move_along(path, [(3, 0)], speed=2.0)
        driver.drive("amr", 1.0, 0.0)
        driver.step(1.2)
        hit = [contact.other for contact in self.contacts]
        require(hit == [path] * is_in_the_way, f"driving at the {source} {path} gave collisions with {hit}")
        self.counts["contacts"] += len(hit)
        self.contacts.clear()

        driver.drive("amr", 0.0, 0.0)
        driver.remove(path)
        driver.step(0.6)
        require(self.ahead_m() > 2.5, f"the lidar still sees {path}")
        self.counts["removals"] += 1

    def ahead_m(self) -> float:
        """Returns the least range within 15 degrees of straight ahead in the last scan, and forgets the scans."""
        ranges_m = self.scans[-1].ranges
        self.scans.clear()
        return float(min(ranges_m[len(ranges_m) // 2 - 30 : len(ranges_m) // 2 + 31]))


def heap_mb(driver: DriverProcess) -> float:
    """Returns the resident memory, without mapped files (which may be paged out) and DDS's shared segments."""
    status = Path(f"/proc/{driver.process.pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) / 1024


def soak(duration_s: float, device: str, seed: int) -> None:
    """Runs the drivers for `duration_s`, and raises SoakError at the first fault."""
    scene, generator, counts = resource_path("demo", "demo.usda"), random.Random(seed), Counter[str]()
    with (
        DriverProcess(scene, device=device) as stepped,
        DriverProcess(scene, device=device, clock="follow", max_lag=60) as following,
        DriverProcess(
            EXAMPLE / "warehouse.world", robot=str(EXAMPLE / "amr.urdf.xacro"), device=device, allow_contacts=True
        ) as crashing,
    ):
        lockstep, follower = Lockstep(stepped, generator, counts), Follower(following, generator, counts)
        parts = lockstep, follower, Crasher(crashing, generator, counts)
        fifths: list[list[list[float]]] = [[] for _ in range(5)]
        started_s = time.monotonic()
        while (share := (time.monotonic() - started_s) / duration_s) < 1:
            generator.choices(parts, weights=[75, 10, 15])[0].act()
            fifths[int(share * 5)].append([heap_mb(part.driver) for part in parts])
        if lockstep.visitor:
            lockstep.toggle_visitor()
        for driver in (stepped, following, crashing):
            require("[ERROR]" not in driver.log, f"the driver logged an error:\n{driver.log}")

    print(f"{duration_s / 60:g} minutes: " + ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    require(all(fifths), "the run was too short to measure memory")
    growths = []
    for column, name in enumerate(("stepped", "following", "crashing")):
        medians_mb = [statistics.median(sample[column] for sample in fifth) for fifth in fifths]
        # The first fifth is warm-up, in which pools and caches fill.
        growths.append(medians_mb[-1] / medians_mb[1] - 1)
        listed = ", ".join(f"{size_mb:.0f}" for size_mb in medians_mb)
        print(f"{name} driver: {listed} MB by fifths of the run, {growths[-1]:+.1%} from the second to the last")
    require(max(growths) <= MAX_GROWTH, f"memory grew by more than {MAX_GROWTH:.0%}")
    print("no capture was lost or mixed, and memory is flat")


def main() -> int:
    """Runs the soak, and returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0, help="seed of the sequence of events")
    args = parser.parse_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    try:
        soak(args.minutes * 60, args.device, args.seed)
    except SoakError as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
