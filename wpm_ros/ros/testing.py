"""A pytest plugin that runs the driver in lockstep. Enable it with `pytest_plugins = ["wpm_ros.ros.testing"]`."""

import importlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pytest
import rclpy
import yaml
from numpy.typing import NDArray
from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from wpm_ros.core.timing import NS_PER_S, exact
from wpm_ros.ros.clients.client import Caller, ros_value
from wpm_ros.ros.parameters.settings import READY
from wpm_ros.ros.transport.dds import bundled_profile
from wpm_ros.ros.transport.naming import DRIVER_NODE
from wpm_ros.sensors.base.ros.messages import nanoseconds
from wpm_ros.srv import GetPose, Step

__all__ = ["DriverProcess", "wpm_driver"]

_Path = str | os.PathLike[str]
_START_TIMEOUT_S = 600.0
_INBOX_DEPTH = 5000
_DISCOVERY = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
"""A developer's shell may be set up to reach a real robot, which a test must not."""
_DOMAINS = range(1, 102)
"""Those whose ports are clear of Linux's ephemeral range."""


class DriverProcess:
    """`wpm run` on a ROS domain of its own, paused at time zero, and a node that talks to it.

    `parameters` has each node's start-up parameters under its name, and further keywords are those of `wpm`.
    `beside` puts it on the domain of another. Messages are handed over during this object's calls, on the
    caller's thread. `timeout` bounds each wait, in wall seconds.
    """

    def __init__(
        self,
        scene: _Path | Sequence[_Path],
        *,
        parameters: Mapping[str, Mapping[str, Any]] | None = None,
        ros_args: Sequence[str] = (),
        beside: "DriverProcess | None" = None,
        timeout: float = 120.0,
        **settings: Any,
    ) -> None:
        self.time_ns = 0
        """The clock after the last `step` or `reset`."""
        self._timeout_s = timeout
        self._inboxes: defaultdict[str, list[list[Any]]] = defaultdict(list)
        self._publishers: dict[str, Any] = {}
        self._spare_ns = Fraction(0)
        with ExitStack() as stack:
            domain = beside.env["ROS_DOMAIN_ID"] if beside else str(stack.enter_context(_free_domain()))
            self.env: dict[str, str] = os.environ | _DISCOVERY | {"ROS_DOMAIN_ID": domain}
            """The environment that puts another process on the driver's domain."""
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wpm_")))
            sections = {**(parameters or {})}
            sections[DRIVER_NODE] = {"start_paused": True, **sections.get(DRIVER_NODE, {}), **settings}
            self._start(folder, [scene] if isinstance(scene, str | os.PathLike) else scene, sections, ros_args)
            stack.callback(self._stop)
            self._join(int(domain), stack)
            self.wait_for(lambda: READY in self.log, "the driver to start", timeout=_START_TIMEOUT_S)
            self._driver_node = self.log.partition(READY)[0].split()[-1]
            self._stack = stack.pop_all()

    @property
    def log(self) -> str:
        """All that the driver has printed."""
        return self._log_path.read_text(errors="replace") if self.process.poll() is None else self._last_log()

    def subscribe(self, topic: str) -> list[Any]:
        """A list that fills with every message on `topic` from now on, and with the latched one if there is any."""
        topic = self.node.resolve_topic_name(topic)
        self.wait_for(lambda: self.node.get_publishers_info_by_topic(topic), f"a publisher of {topic}")
        publishers = self.node.get_publishers_info_by_topic(topic)
        package, _, type_name = publishers[0].topic_type.rpartition("/")
        message_type = getattr(importlib.import_module(package.replace("/", ".")), type_name)
        offered = [publisher.qos_profile for publisher in publishers]
        is_latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offered)
        is_reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offered)
        qos = QoSProfile(
            history=HistoryPolicy.KEEP_LAST,
            depth=_INBOX_DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )
        messages: list[Any] = []
        subscription = self.node.create_subscription(message_type, topic, messages.append, qos)
        self._inboxes[topic].append(messages)
        self.wait_for(subscription.get_publisher_count, f"a connection to {topic}")
        self._wait_until_discovered()
        if is_latched:
            self.wait_for(lambda: messages, f"the latched message on {topic}")
        return messages

    def publish(self, topic: str, message: Any) -> None:
        """Sends a message, and returns once the subscribers have it, so that it counts from the next step."""
        if topic not in self._publishers:
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.endswith("tf_static") else DurabilityPolicy.VOLATILE
            qos = QoSProfile(depth=1000, durability=durability)
            self._publishers[topic] = self.node.create_publisher(type(message), topic, qos)
            self.wait_for(self._publishers[topic].get_subscription_count, f"a subscriber of {topic}")
            self._wait_until_discovered()
        self._publishers[topic].publish(message)
        self.wait_for(lambda: self._publishers[topic].wait_for_all_acked(Duration()), f"delivery on {topic}")

    def step(self, seconds: float | Fraction) -> None:
        """Advances the clock, and returns once the lists have all that the step published."""
        wanted_ns = exact(seconds) * NS_PER_S + self._spare_ns
        request = Step.Request(duration=Duration(nanoseconds=round(wanted_ns)).to_msg())
        self._spare_ns = wanted_ns - round(wanted_ns)
        before = {topic: list(map(len, inboxes)) for topic, inboxes in self._inboxes.items()}
        response = self._command("step", Step, request)
        self.time_ns = nanoseconds(response.time)
        for topic, count in zip(response.topics, response.message_counts, strict=True):
            for messages, had in zip(self._inboxes.get(topic, ()), before.get(topic, ()), strict=True):
                self._wait_for_length(messages, had + count, topic)

    def set(self, node: str, values: Mapping[str, Any]) -> None:
        """Applies `values` to a node as one batch, or raises ConfigError with the reason."""
        self._caller.set(node, values)

    def pose(
        self, path: str, *, axes: Literal["prim", "ros"] = "prim"
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Any prim's world position in metres and its xyzw quaternion, now, as `Simulation.pose` gives them."""
        pose = self._command("pose", GetPose, GetPose.Request(path=path, axes=axes)).pose.pose
        place, turn = pose.position, pose.orientation
        return np.array([place.x, place.y, place.z]), np.array([turn.x, turn.y, turn.z, turn.w])

    def get(self, node: str, name: str) -> Any:
        """The value of one of a node's parameters."""
        reply = self._caller.call(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=[name]))
        return parameter_value_to_python(reply.values[0])

    def pause(self) -> None:
        self._command("pause", Trigger, Trigger.Request())

    def resume(self) -> None:
        self._command("resume", Trigger, Trigger.Request())

    def reset(self) -> None:
        """Takes the clock and the bases back to their start. Accepted parameters stay."""
        self._command("reset", Trigger, Trigger.Request())
        self._spare_ns = Fraction(0)
        self.step(0)

    def wait_for(
        self, condition: Callable[[], Any], what: str = "a condition", *, timeout: float | None = None
    ) -> None:
        """Hands over messages until `condition()` is true. Raises TimeoutError, or RuntimeError if the driver ends."""
        deadline_s = time.monotonic() + (timeout or self._timeout_s)
        while not condition():
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"gave up waiting for {what}. The driver's log:\n{self.log}")
            self._caller.spin(0.005)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(
        self, folder: Path, scenes: Sequence[_Path], sections: Mapping[str, Any], ros_args: Sequence[str]
    ) -> None:
        content = {
            # Only the driver's node reads the driver's settings, whatever it has been renamed to.
            "/**" if node == DRIVER_NODE else f"/**/{node.lstrip('/')}": {
                "ros__parameters": {name: ros_value(value) for name, value in values.items()}
            }
            for node, values in sections.items()
            if values
        }
        (folder / "parameters.yaml").write_text(yaml.dump(content, Dumper=_RclDumper))
        command = [sys.executable, "-m", "wpm_ros.cli.main", "run", *map(str, scenes)]
        command += ["--ros-args", "--params-file", str(folder / "parameters.yaml"), *ros_args]
        self._log_path = folder / "driver.log"
        self._final_log: str | None = None
        with self._log_path.open("w") as log:
            env = self.env | {"ROS_LOG_DIR": str(folder)}
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _last_log(self) -> str:
        if self._final_log is None:
            self._final_log = self._log_path.read_text(errors="replace")
        return self._final_log

    def _stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(self._timeout_s)
        self.process.kill()
        self.process.wait()
        self._last_log()

    def _join(self, domain: int, stack: ExitStack) -> None:
        context = rclpy.Context()
        with pytest.MonkeyPatch.context() as patch, bundled_profile():
            for name, value in _DISCOVERY.items():
                patch.setenv(name, value)
            rclpy.init(args=[], context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(context.try_shutdown)
            # Two drivers in one test give two nodes of this name, and rosout warns of that.
            self.node = rclpy.create_node(
                "_wpm_test", context=context, start_parameter_services=False, enable_rosout=False
            )
            """A node on the driver's domain, whose callbacks run during this object's calls."""
        stack.callback(self.node.destroy_node)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(self.node)
        stack.callback(executor.shutdown)

        def spin(timeout_s: float) -> None:
            if self.process.poll() is not None:
                raise RuntimeError(f"the driver ended with status {self.process.returncode}:\n{self.log}")
            executor.spin_once(timeout_s)

        self._caller = Caller(self.node, spin, self._timeout_s)

    def _command(self, name: str, service_type: type, request: Any) -> Any:
        response = self._caller.call(service_type, f"{self._driver_node}/{name}", request)
        if not response.success:
            raise RuntimeError(f"{name} failed: {response.message}")
        return response

    def _wait_for_length(self, messages: list[Any], length: int, topic: str) -> None:
        self.wait_for(lambda: len(messages) >= length, f"the step's messages on {topic}")

    def _wait_until_discovered(self) -> None:
        """Waits until the driver knows our endpoints. They are found in order, so a reply to a new one shows that."""
        client = self.node.create_client(GetParameters, f"{self._driver_node}/get_parameters")
        self.wait_for(client.service_is_ready, "the driver's services")
        self.wait_for(lambda: self._answers(client), "the driver to discover this node")
        self.node.destroy_client(client)

    def _answers(self, client: Any) -> bool:
        future, deadline_s = client.call_async(GetParameters.Request()), time.monotonic() + 1
        self.wait_for(lambda: future.done() or time.monotonic() > deadline_s)
        return future.done()


@pytest.fixture
def wpm_driver() -> Iterator[Callable[..., DriverProcess]]:
    """Starts drivers with the arguments of `DriverProcess`, stops them after the test, and prints their logs."""
    with ExitStack() as stack:

        def start(*arguments: Any, **options: Any) -> DriverProcess:
            driver = DriverProcess(*arguments, **options)
            stack.callback(lambda: print(driver.log))
            return stack.enter_context(driver)

        yield start


@contextmanager
def _free_domain() -> Iterator[int]:
    """Claims a domain with an abstract socket, which every user of this network sees, and which ends with us."""
    for domain in _DOMAINS:
        if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
            with socket.socket(socket.AF_UNIX) as claim:
                try:
                    claim.bind(f"\0wpm_ros_domain_{domain}")
                except OSError:
                    continue
                yield domain
                return
    raise RuntimeError(f"all {len(_DOMAINS)} ROS domains are in use by tests")


class _RclDumper(yaml.SafeDumper):
    """Quotes all text, since rcl reads `Y` as a boolean, and repeats values, since it has no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_RclDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
