"""Publishers that count and can wait, subscriptions that are polled, and services with threads of their own."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException, ParameterException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.topic_endpoint_info import TopicEndpointInfo

from wpm_ros.core.errors import ConfigError
from wpm_ros.ros.transport.rclpy_private import take_messages, wait_for_request

_OVERRIDABLE = QoSOverridingOptions(
    (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY)
)
_BAD_ENDPOINT = (InvalidTopicNameException, ParameterException, RuntimeError, ValueError, AssertionError)
_ACK_TIMEOUT_S = 4.0
"""Longer than Fast DDS's default heartbeat period, after which a live reader has answered."""
_PAUSE_S = 0.001
_NO_WAIT = Duration()
_CLOSING_CHECK_NS = 50_000_000


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def node_of(endpoint: TopicEndpointInfo) -> str:
    """The full name of the node that has a publisher or a subscription."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class Outlet:
    """A reliable publisher with the standard QoS overrides. Raises ConfigError for a bad name or override."""

    def __init__(self, node: Node, message_type: type, topic: str, qos: QoSProfile | int) -> None:
        try:
            self._publisher = node.create_publisher(message_type, topic, qos, qos_overriding_options=_OVERRIDABLE)
        except _BAD_ENDPOINT as error:
            raise ConfigError(f"{node.get_name()} cannot publish {topic}: {error}") from None
        self._node = node
        self.topic: str = self._publisher.topic_name
        self.published = 0
        self._acknowledged = 0
        self._published_s = 0.0
        self._reader_stuck = False

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def subscribers(self) -> int:
        return self._publisher.get_subscription_count()

    def publish(self, message: Any, *, lossless: bool = False) -> None:
        """Sends a message. With `lossless`, it first waits for room in the history, unless a reader is stuck."""
        if lossless:
            self._make_room()
        self._publisher.publish(message)
        self.published += 1
        self._published_s = time.monotonic()

    def _make_room(self) -> None:
        pending, depth = self.published - self._acknowledged, self._publisher.qos_profile.depth
        if pending >= depth:
            deadline = time.monotonic() + (0 if self._reader_stuck else _ACK_TIMEOUT_S)
            # rclpy's own wait holds the GIL.
            while not (done := self._note_acknowledgements()) and time.monotonic() < deadline:
                time.sleep(0.001)
            self._reader_stuck = not done
        elif pending >= depth // 4 and time.monotonic() - self._published_s > _PAUSE_S:
            # Readers often catch up between steps, and noticing that saves the wait for a heartbeat.
            self._note_acknowledgements()

    def _note_acknowledgements(self) -> bool:
        """Returns whether every reader has all that was published."""
        published = self.published
        if done := self._publisher.wait_for_all_acked(_NO_WAIT):
            self._acknowledged, self._reader_stuck = published, False
        return bool(done)


class _NeverExecuted(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inlet:
    """A subscription that no executor wakes for. Waking for each tick of a 1 kHz clock takes a quarter of a core."""

    def __init__(self, node: Node, message_type: type, topic: str, qos: QoSProfile | int) -> None:
        try:
            self._subscription = node.create_subscription(
                message_type,
                topic,
                lambda _: None,
                qos,
                callback_group=_NeverExecuted(),
                qos_overriding_options=_OVERRIDABLE,
            )
        except _BAD_ENDPOINT as error:
            raise ConfigError(f"{node.get_name()} cannot subscribe to {topic}: {error}") from None
        self.topic: str = self._subscription.topic_name

    def take(self) -> Iterator[Any]:
        """What has arrived, but no more than a queue's worth, so that a flood cannot hold the caller."""
        return take_messages(self._subscription, self._subscription.qos_profile.depth or 1000)


class ThreadedService:
    """A service that a thread of its own answers. An executor would gather all the node's services thrice a call."""

    def __init__(self, node: Node, service_type: Any, name: str, answer: Callable[[Any, Any], Any]) -> None:
        self._node = node
        self._service = node.create_service(service_type, name, answer, callback_group=_NeverExecuted())
        self._is_closing = False
        self._thread = threading.Thread(target=self._serve, name="wpm-service", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Returns once the call in progress is answered."""
        self._is_closing = True
        self._thread.join()

    def _serve(self) -> None:
        service = self._service
        while not self._is_closing:
            request, header = wait_for_request(self._node, service, _CLOSING_CHECK_NS)
            if request is not None:
                service.send_response(service.callback(request, service.srv_type.Response()), header)
