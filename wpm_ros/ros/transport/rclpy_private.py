"""Every use of rclpy's private members, so that a new release of it has one place to break."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.service import Service
from rclpy.subscription import Subscription


def start_up_overrides(node: Node) -> Mapping[str, Parameter]:
    """All that the command line and parameter files ask of a node, whether or not it has such parameters."""
    return node._parameter_overrides


def fits_descriptor(node: Node, parameter: Parameter, descriptor: ParameterDescriptor) -> bool:
    """Whether rclpy finds a value to be of the descriptor's type, and within its range."""
    return node._apply_descriptor(parameter, descriptor, check_read_only=False).successful


def store_parameters(
    node: Node, parameters: Sequence[Parameter], descriptors: Mapping[str, ParameterDescriptor]
) -> None:
    """Declares or changes parameters, read-only ones too, with one parameter event."""
    node._set_parameters_atomically_common(parameters, descriptors)


def write_log(logger_name: str, severity: int, text: str, record: logging.LogRecord) -> None:
    """Logs to ROS. rclpy's own way looks for its caller among all loaded modules, which takes 0.2 s at first."""
    rclpy_implementation.rclpy_logging_rcutils_log(
        severity, logger_name, text, record.funcName, record.pathname, record.lineno
    )


def take_messages(subscription: Subscription, most: int, *, raw: bool = False) -> Iterator[Any]:
    """The messages that have arrived, up to `most`, with no executor. With `raw` they are bytes."""
    with subscription.handle:
        for _ in range(most):
            taken = subscription.handle.take_message(subscription.msg_type, raw)
            if taken is None:
                return
            yield taken[0]


def wait_for_request(node: Node, service: Service, timeout_ns: int) -> tuple[Any, Any]:
    """The next request and the header for its response, with no executor. Both are None if none came in time."""
    with node.context.handle, service.handle:
        waiting = rclpy_implementation.WaitSet(0, 0, 0, 0, 1, 0, node.context.handle)
        waiting.clear_entities()
        waiting.add_service(service.handle)
        waiting.wait(timeout_ns)
        request, header = service.handle.service_take_request(service.srv_type.Request)
    return request, header
