"""The lists that a test's subscriptions fill."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from wpm_ros.ros.transport.rclpy_private import take_messages


class _MutableGroup(ReentrantCallbackGroup):
    is_muted = False

    def can_execute(self, entity: Any) -> bool:
        return not self.is_muted


class Inboxes:
    """Inboxes are lists of messages. The executor fills them, except in a step, when it would wake for each one."""

    def __init__(self) -> None:
        self.by_topic: defaultdict[str, list[list[Any]]] = defaultdict(list)
        self._group = _MutableGroup()
        self._subscriptions: list[Subscription] = []

    def add(self, node: Node, message_type: type, topic: str, qos: QoSProfile) -> tuple[list[Any], Subscription]:
        """Returns a new list, and the subscription that fills it."""
        messages: list[Any] = []
        subscription = node.create_subscription(message_type, topic, messages.append, qos, callback_group=self._group)
        self.by_topic[topic].append(messages)
        self._subscriptions.append(subscription)
        return messages, subscription

    @contextmanager
    def in_batches(self) -> Iterator[None]:
        """Within this, the lists are filled only by `collect`."""
        self._group.is_muted = True
        try:
            yield
        finally:
            self._group.is_muted = False

    def collect(self) -> None:
        """Within `in_batches`, moves all that has arrived into the lists."""
        for subscription in self._subscriptions if self._group.is_muted else ():
            for message in take_messages(subscription, subscription.qos_profile.depth):
                subscription.callback(message)
