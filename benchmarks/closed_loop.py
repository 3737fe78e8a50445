"""The same robot through the pytest plugin, with `cmd_vel` going in and its messages coming out."""

from pathlib import Path

from geometry_msgs.msg import Twist, Vector3

from benchmarks.bench import Bench, report
from benchmarks.robot import SPEED_MPS, STEP_S, STEPS, YAW_RATE, scenes, write_rig
from wpm_ros.ros.testing import DriverProcess

_TOPICS = ("/lidar/scan", "/imu/imu", "/odom")


def measure(bench: Bench) -> None:
    """Times a second of driving in a circle, with a command before every step."""
    for place, scene in scenes(bench).items():
        _drive(bench, place, scene)


def _drive(bench: Bench, place: str, scene: Path) -> None:
    command = Twist(linear=Vector3(x=SPEED_MPS), angular=Vector3(z=YAW_RATE))
    with DriverProcess(scene, rig=write_rig(bench), device=str(bench.device), strict=True) as driver:
        inboxes = [driver.subscribe(topic) for topic in _TOPICS]

        def drive() -> None:
            for messages in inboxes:
                messages.clear()
            for _ in range(STEPS):
                driver.publish("/cmd_vel", command)
                driver.step(STEP_S)

        (seconds,) = bench.medians({"drive": drive}).values()
        counts = ", ".join(f"{len(messages)} on {topic}" for topic, messages in zip(_TOPICS, inboxes, strict=True))
        report(f"The robot {place}", f"{1 / seconds:.1f} x", f"real time; a second gave {counts}")
