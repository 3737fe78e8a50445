"""Counts what arrives on topics, as any other node would receive it."""

import importlib
import time
from collections import Counter
from collections.abc import Collection
from functools import partial

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

_QUEUE_DEPTH = 100


class TopicMonitor:
    """Subscribes to every topic under the private namespaces of `nodes`, as they appear."""

    def __init__(self, nodes: Collection[str]) -> None:
        self.types: dict[str, str] = {}
        self.messages: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self._prefixes = tuple(f"/{name}/" for name in nodes)
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node("wpm_monitor", context=self._context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)

    def listen(self, seconds: float) -> None:
        for topic, (type_name, *_) in self._node.get_topic_names_and_types():
            if topic.startswith(self._prefixes) and topic not in self.types:
                module, _, name = type_name.rpartition("/")
                message_type = getattr(importlib.import_module(module.replace("/", ".")), name)
                self._node.create_subscription(message_type, topic, partial(self._count, topic), _QUEUE_DEPTH, raw=True)
                self.types[topic] = name
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _count(self, topic: str, serialized: bytes) -> None:
        self.messages[topic] += 1
        self.bytes[topic] += len(serialized)
