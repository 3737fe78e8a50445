"""Counts what arrives on topics, as any other node would receive it."""

import importlib
import time
from collections import Counter
from collections.abc import Collection

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription

from wpm_ros.ros.transport.endpoints import node_of
from wpm_ros.ros.transport.rclpy_private import take_messages

_OF_EVERY_NODE = ("/rosout", "/parameter_events")
_QUEUE_DEPTH = 200
_POLL_S = 0.05
"""An executor that woke for each message would take a good part of a core from the driver."""


class TopicMonitor:
    """Subscribes to every topic that `nodes` publish, as they appear."""

    def __init__(self, nodes: Collection[str]) -> None:
        self.types: dict[str, str] = {}
        self.messages: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self._nodes = {f"/{name}" for name in nodes}
        self._subscriptions: dict[str, Subscription] = {}
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node("wpm_monitor", context=self._context, start_parameter_services=False)

    def listen(self, seconds: float) -> None:
        self._subscribe()
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_S))
            self._count()

    def close(self) -> None:
        self._node.destroy_node()
        self._context.try_shutdown()

    def _subscribe(self) -> None:
        for topic, (type_name, *_) in self._node.get_topic_names_and_types():
            if topic not in self.types and topic not in _OF_EVERY_NODE and self._is_watched(topic):
                module, _, name = type_name.rpartition("/")
                message_type = getattr(importlib.import_module(module.replace("/", ".")), name)
                self._subscriptions[topic] = self._node.create_subscription(
                    message_type, topic, lambda _: None, _QUEUE_DEPTH, raw=True
                )
                self.types[topic] = name

    def _is_watched(self, topic: str) -> bool:
        publishers = self._node.get_publishers_info_by_topic(topic)
        return any(node_of(info) in self._nodes for info in publishers)

    def _count(self) -> None:
        for topic, subscription in self._subscriptions.items():
            for message in take_messages(subscription, _QUEUE_DEPTH, raw=True):
                self.messages[topic] += 1
                self.bytes[topic] += len(message)
