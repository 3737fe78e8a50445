"""A pytest plugin that runs the driver in lockstep. Enable it with `pytest_plugins = ["wpm_ros.ros.testing"]`."""

import importlib
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pytest
import rclpy
from numpy.typing import NDArray
from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.topic_endpoint_info import TopicEndpointInfo
from std_srvs.srv import Trigger

from wpm_ros.bodies.physics.contact import Contact
from wpm_ros.core.errors import SceneError
from wpm_ros.core.suggest import suggest
from wpm_ros.core.timing import NS_PER_S, exact
from wpm_ros.ros.clients.client import Caller
from wpm_ros.ros.clients.driver_child import DISCOVERY, Domain, DriverChild, claim_domain, domain_environment
from wpm_ros.ros.clients.failure_pictures import FOLDER_OPTION, save_pictures
from wpm_ros.ros.clients.inboxes import Inboxes
from wpm_ros.ros.clients.inspection import Inspection
from wpm_ros.ros.frames.contacts import CONTACTS_TOPIC, contact_of
from wpm_ros.ros.parameters.settings import MAX_STEP_S, READY
from wpm_ros.ros.transport.dds import bundled_profile
from wpm_ros.ros.transport.endpoints import latched, node_of
from wpm_ros.ros.transport.naming import DRIVER_NODE
from wpm_ros.sensors.base.ros.messages import nanoseconds
from wpm_ros.srv import GetClearance, GetContacts, GetPose, Step

__all__ = ["DriverProcess", "wpm_driver"]

_Path = str | os.PathLike[str]
_START_TIMEOUT_S = 600.0
_INBOX_DEPTH = 5000
_ACK_WAIT = Duration(nanoseconds=5_000_000)
_PEER_TIMEOUT_S = 5.0
"""How long a node that is not the driver's gets to show that it has discovered the test."""
_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"
_DISCOVERY_GRACE_S = 2.0
"""How much longer a topic of the driver's may take to be found than its services."""
_STRICT_ADVICE = "strict=True makes this an exception"

_DRIVERS = pytest.StashKey[list["DriverProcess"]]()
_defaults = {"strict": False}


class DriverProcess(Inspection):
    """`wpm run` on a ROS domain of its own, paused at time zero, and a node that talks to it.

    `parameters` has each node's start-up parameters under its name, and further keywords are those of `wpm`.
    `beside` puts it on the domain of another. Messages are handed over during this object's calls, on the
    caller's thread. `timeout` bounds each wait, in wall seconds.

    With `strict`, an error in the scene or the parameters raises SceneError; without it, each is a RuntimeWarning.
    It defaults to the ini option `wpm_strict`.

    A collision of a solid base raises AssertionError, unless `allow_contacts` is true.
    """

    def __init__(
        self,
        scene: _Path | Sequence[_Path],
        *,
        parameters: Mapping[str, Mapping[str, Any]] | None = None,
        ros_args: Sequence[str] = (),
        beside: "DriverProcess | None" = None,
        timeout: float = 120.0,
        strict: bool | None = None,
        allow_contacts: bool = False,
        **settings: Any,
    ) -> None:
        self.time_ns = 0
        """The clock after the last `step` or `reset`."""
        self.allow_contacts = allow_contacts
        """Whether collisions are expected. It may be changed at any time."""
        self._contacts_seen = 0
        self._timeout_s = timeout
        self._inboxes = Inboxes()
        self._publishers: dict[str, Any] = {}
        self._spare_ns = Fraction(0)
        self._errors_seen = 0
        self._is_shared = beside is not None
        """Whether nodes that are not ours may be on the domain."""
        sections = {**(parameters or {})}
        own = {"start_paused": True, "strict": _defaults["strict"], **sections.get(DRIVER_NODE, {}), **settings}
        sections[DRIVER_NODE] = own if strict is None else own | {"strict": strict}
        self._strict = bool(sections[DRIVER_NODE]["strict"])
        scenes = [scene] if isinstance(scene, str | os.PathLike) else scene
        with ExitStack() as stack:
            self._domain: Domain = beside._share_domain() if beside else claim_domain()  # noqa: SLF001
            if not beside:
                stack.callback(self._domain.claim.close)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wpm_")))
            self._child = DriverChild(folder, self._domain, list(map(str, scenes)), sections, ros_args)
            self.process = self._child.process
            stack.callback(self._child.stop, timeout)
            self._join(stack)
            self._wait_until_ready()
            self._stack = stack.pop_all()

    @cached_property
    def env(self) -> dict[str, str]:
        """The environment that puts another process on the driver's domain."""
        return domain_environment(self._share_domain())

    @property
    def log(self) -> str:
        """All that the driver has printed."""
        return self._child.log

    @property
    def contacts(self) -> list[Contact]:
        """Each collision of a solid base since the start or the last reset, in time order."""
        response = self._caller.call(GetContacts, f"{self._driver_node}/get_contacts", GetContacts.Request())
        return list(map(contact_of, response.contacts))

    def subscribe(self, topic: str) -> list[Any]:
        """A list that fills with every message on `topic` from now on, and with the latched one if there is any.

        Raises TimeoutError, naming the nearest topic, if nothing publishes it: at once, unless `env` has been used
        to start nodes that still might.
        """
        topic = self.node.resolve_topic_name(topic)
        self._wait_for_publisher(topic)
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
        messages, subscription = self._inboxes.add(self.node, message_type, topic, qos)
        self.wait_for(subscription.get_publisher_count, f"a connection to {topic}")
        self._wait_until_discovered(partial(self.node.get_publishers_info_by_topic, topic))
        if is_latched:
            self.wait_for(lambda: messages, f"the latched message on {topic}")
        return messages

    def publish(self, topic: str, message: Any) -> None:
        """Sends a message, and returns once the subscribers have it, so that it counts from the next step."""
        if topic not in self._publishers:
            # With its history full, Fast DDS asks for the acknowledgement at once, and not at its next heartbeat.
            qos = latched(1000) if topic.endswith("tf_static") else QoSProfile(depth=1)
            self._publishers[topic] = self.node.create_publisher(type(message), topic, qos)
            self.wait_for(self._publishers[topic].get_subscription_count, f"a subscriber of {topic}")
            self._wait_until_discovered(partial(self.node.get_subscriptions_info_by_topic, topic))
        self._publishers[topic].publish(message)
        self.wait_for(lambda: self._publishers[topic].wait_for_all_acked(_ACK_WAIT), f"delivery on {topic}")

    def step(
        self,
        seconds: float | Fraction,
        *,
        slice_seconds: float | Fraction | None = None,
        after_slice: Callable[[], object] | None = None,
    ) -> None:
        """Advances the clock, and returns once the lists have all that the step published.

        With `slice_seconds` it goes in slices of that length, and calls `after_slice` after each. That is the place
        to wait for nodes whose queues one long step would flood. Raises RuntimeError if a capture fails.
        """
        if seconds > MAX_STEP_S:
            raise ValueError(f"a step is at most {MAX_STEP_S} s, not {seconds}; were nanoseconds given as seconds?")
        if slice_seconds is not None and not slice_seconds > 0:
            raise ValueError(f"slice_seconds should be positive, not {slice_seconds}")
        left = exact(seconds)
        while True:
            length = left if slice_seconds is None else min(left, exact(slice_seconds))
            self._step_once(length)
            if after_slice:
                after_slice()
            left -= length
            if not left:
                return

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

    def clearance(self, path: str) -> float:
        """The distance in metres from a solid base to the nearest obstacle that is level with it, now."""
        return float(self._command("clearance", GetClearance, GetClearance.Request(path=path)).clearance)

    def min_clearance(self, path: str) -> float:
        """The least `clearance` since the start or the last reset, which is 0 after a collision."""
        return float(self._command("clearance", GetClearance, GetClearance.Request(path=path)).min_clearance)

    def set_controls(self, path: str, values: Sequence[float]) -> None:
        """Gives each of a vehicle's channels a control from 0 to 1, as `Simulation.set_controls` does."""
        self._command_vehicle(path, "CONTROLS", values)

    def fly(self, path: str, velocity: Sequence[float], yaw_rate: float = 0.0) -> None:
        """Flies a vehicle forward, left and up until the next command, as `Simulation.fly` does."""
        self._command_vehicle(path, "VELOCITY", [*velocity, yaw_rate])

    def fly_to(self, path: str, position: Sequence[float], yaw: float | None = None) -> None:
        """Flies a vehicle to a world position, as `Simulation.fly_to` does."""
        x, y, z = position
        self._command_vehicle(path, "POSITION", [x, y, z] if yaw is None else [x, y, z, yaw])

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
        self._check_contacts()
        self._command("reset", Trigger, Trigger.Request())
        self._contacts_seen = 0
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
        """Stops the driver, and reports any error that it logged and that no call has raised."""
        with self._stack:
            self._check_contacts()
        self._report_errors()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self._stack.close()
        else:
            self.close()

    def _join(self, stack: ExitStack) -> None:
        context = rclpy.Context()
        with pytest.MonkeyPatch.context() as patch, bundled_profile():
            for name, value in DISCOVERY.items():
                patch.setenv(name, value)
            rclpy.init(
                args=[], context=context, domain_id=self._domain.number, signal_handler_options=SignalHandlerOptions.NO
            )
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
                self._errors_seen = len(self._child.errors())
                raise RuntimeError(f"the driver ended with status {self.process.returncode}:\n{self.log}")
            executor.spin_once(timeout_s)
            self._inboxes.collect()

        self._caller = Caller(self.node, spin, self._timeout_s)

    def _share_domain(self) -> Domain:
        self._is_shared = True
        return self._domain

    def _wait_until_ready(self) -> None:
        try:
            self.wait_for(lambda: READY in self.log, "the driver to start", timeout=_START_TIMEOUT_S)
        except RuntimeError as error:
            if self._strict:
                raise SceneError(str(error)) from None
            raise
        self._driver_node = self.log.partition(READY)[0].split()[-1]
        strays = self._child.stray_sections()
        if strays and self._strict:
            raise SceneError("; ".join(strays))
        for message in strays:
            _warn(f"{message}; {_STRICT_ADVICE}")
        self._report_errors()

    def _report_errors(self) -> None:
        """Makes the log's new errors seen, since pytest hides the output of a test that passes."""
        errors = self._child.errors()
        new, self._errors_seen = errors[self._errors_seen :], len(errors)
        if new and self._strict:
            raise RuntimeError(f"the driver logged errors: {'; '.join(new)}")
        for message in new:
            _warn(f"{message}; {_STRICT_ADVICE}")

    def _step_once(self, seconds: Fraction) -> None:
        wanted_ns = seconds * NS_PER_S + self._spare_ns
        request = Step.Request(duration=Duration(nanoseconds=round(wanted_ns)).to_msg())
        self._spare_ns = wanted_ns - round(wanted_ns)
        before = {topic: list(map(len, inboxes)) for topic, inboxes in self._inboxes.by_topic.items()}
        with self._inboxes.in_batches():
            response = self._caller.call(Step, f"{self._driver_node}/step", request)
        self.time_ns = nanoseconds(response.time)
        for topic, count in zip(response.topics, response.message_counts, strict=True):
            for messages, had in zip(self._inboxes.by_topic.get(topic, ()), before.get(topic, ()), strict=True):
                self._wait_for_length(messages, had + count, topic)
        if not response.success:
            self._errors_seen = len(self._child.errors())
            raise RuntimeError(f"step failed: {response.message}")
        if self._contacts_topic in response.topics:
            self._raise_new_contacts()

    @property
    def _contacts_topic(self) -> str:
        return f"{self._driver_node}/{CONTACTS_TOPIC}"

    @property
    def _has_solid_base(self) -> bool:
        return self.process.poll() is None and bool(self.node.count_publishers(self._contacts_topic))

    def _check_contacts(self) -> None:
        """Looks for the collisions that no step has shown, as those of a clock that runs freely."""
        if self._has_solid_base:
            self._raise_new_contacts()

    def _raise_new_contacts(self) -> None:
        __tracebackhide__ = True
        new = self.contacts[self._contacts_seen :]
        self._contacts_seen += len(new)
        if new and not self.allow_contacts:
            raise AssertionError(f"collision {'; '.join(map(str, new))}. If that is meant, pass allow_contacts=True")

    def _wait_for_publisher(self, topic: str) -> None:
        """Waits for the driver's own topics to be found, and then for longer only if another node might publish."""

        def is_published() -> bool:
            return bool(self.node.get_publishers_info_by_topic(topic))

        if is_published():
            return
        # The driver offers this service after all its topics, and endpoints are found in order.
        self._caller.call(GetPose, f"{self._driver_node}/pose", GetPose.Request())
        with suppress(TimeoutError):
            self.wait_for(is_published, timeout=_DISCOVERY_GRACE_S)
            return
        topics = [name for name, _ in self.node.get_topic_names_and_types() if self.node.count_publishers(name)]
        namesakes = [name for name in topics if name.endswith(topic)]
        hint = suggest(namesakes[0] if namesakes else topic, topics) or f"; there are {', '.join(topics)}"
        if not self._is_shared:
            raise TimeoutError(f"nothing publishes {topic}{hint}")
        print(f"Waiting for another node, since the driver does not publish {topic}{hint}", file=sys.stderr)
        self.wait_for(is_published, f"a publisher of {topic}{hint}")

    def _call(self, name: str, service_type: type, request: Any) -> Any:
        return self._caller.call(service_type, f"{self._driver_node}/{name}", request)

    def _command(self, name: str, service_type: type, request: Any) -> Any:
        response = self._call(name, service_type, request)
        if not response.success:
            raise RuntimeError(f"{name} failed: {response.message}")
        return response

    def _command_vehicle(self, path: str, kind: str, values: Sequence[float]) -> None:
        from wpm_ros.srv import CommandVehicle

        # The driver offers the service only if it has vehicles, and then before this one.
        self._caller.call(GetPose, f"{self._driver_node}/pose", GetPose.Request())
        if f"{self._driver_node}/command_vehicle" not in dict(self.node.get_service_names_and_types()):
            raise RuntimeError(f"{path}: this driver flies no vehicle; one needs rotors, and physics has to be on")
        request = CommandVehicle.Request(path=path, values=list(map(float, values)))
        request.kind = getattr(request, kind)
        self._command("command_vehicle", CommandVehicle, request)

    def _wait_for_length(self, messages: list[Any], length: int, topic: str) -> None:
        self.wait_for(lambda: len(messages) >= length, f"the step's messages on {topic}")

    def _wait_until_discovered(self, peers: Callable[[], list[TopicEndpointInfo]]) -> None:
        """Waits until the driver and the nodes of `peers` know our endpoints. Until then, what they send is lost."""
        self._ping(f"{self._driver_node}/get_parameters")
        if not self._is_shared:
            return
        with suppress(TimeoutError):  # A plain DDS program never gives a name.
            self.wait_for(lambda: all(peer.node_name != _UNKNOWN_NODE for peer in peers()), timeout=_PEER_TIMEOUT_S)
        services = {f"{node_of(peer)}/get_parameters" for peer in peers()}
        for service in services.intersection(dict(self.node.get_service_names_and_types())):
            with suppress(TimeoutError):  # A node that only publishes need not spin.
                self._ping(service, _PEER_TIMEOUT_S)

    def _ping(self, service: str, timeout_s: float | None = None) -> None:
        """Waits for a reply to a new client. Endpoints are found in order, so its node then knows our earlier ones."""
        client = self.node.create_client(GetParameters, service)
        try:
            self.wait_for(client.service_is_ready, service, timeout=timeout_s)
            self.wait_for(lambda: self._answers(client), f"a reply from {service}", timeout=timeout_s)
        finally:
            self.node.destroy_client(client)

    def _answers(self, client: Any) -> bool:
        future, deadline_s = client.call_async(GetParameters.Request()), time.monotonic() + 1
        self.wait_for(lambda: future.done() or time.monotonic() > deadline_s)
        return future.done()


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=4)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("wpm_strict", "Start every wpm driver with strict=True, unless a test says otherwise.", "bool", False)
    parser.addini(FOLDER_OPTION, "The folder for top views of failed tests. Empty saves none.", default="wpm_failures")


def pytest_configure(config: pytest.Config) -> None:
    _defaults["strict"] = config.getini("wpm_strict")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """Makes a collision that nothing has raised yet a failure of the test, and saves a picture of a failed run."""
    __tracebackhide__ = True
    shared = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, DriverProcess)]
    drivers = item.stash.setdefault(_DRIVERS, [])
    drivers += [driver for driver in shared if driver not in drivers]
    try:
        result = yield
        for driver in drivers:
            driver._check_contacts()  # noqa: SLF001
    except (Exception, pytest.fail.Exception) as failure:
        save_pictures(item, [driver for driver in drivers if driver._has_solid_base], failure)  # noqa: SLF001
        raise
    return result


@pytest.fixture
def wpm_driver(request: pytest.FixtureRequest) -> Iterator[Callable[..., DriverProcess]]:
    """Starts drivers with the arguments of `DriverProcess`, stops them after the test, and prints their logs."""
    with ExitStack() as stack:

        def start(*arguments: Any, **options: Any) -> DriverProcess:
            driver = DriverProcess(*arguments, **options)
            request.node.stash.setdefault(_DRIVERS, []).append(driver)
            stack.callback(lambda: print(driver.log))
            return stack.enter_context(driver)

        yield start
