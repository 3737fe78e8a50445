"""Calling a running driver."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.srv import DescribeParameters, SetParametersAtomically
from rclpy.node import Node
from rclpy.parameter import Parameter

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest
from wpm_ros.ros.parameters.parameter_files import interpret

_TEXT_TYPES = (Parameter.Type.STRING, Parameter.Type.STRING_ARRAY)


class Caller:
    """Makes service calls from `node`, calling `spin` with a time-out until each is answered."""

    def __init__(self, node: Node, spin: Callable[[float], None], timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.spin = spin
        self._node = node
        self._clients: dict[str, Any] = {}

    def call(self, service_type: type, name: str, request: Any, timeout_s: float | None = None) -> Any:
        """Raises TimeoutError if the service is not found in time, or does not answer."""
        if name not in self._clients:
            self._clients[name] = self._node.create_client(service_type, name)
        deadline_s = time.monotonic() + self.timeout_s
        while not self._clients[name].service_is_ready():
            if time.monotonic() > deadline_s:
                raise TimeoutError(self._not_found(name))
            self.spin(0.01)
        future = self._clients[name].call_async(request)
        deadline_s = time.monotonic() + (timeout_s or self.timeout_s)
        while not future.done():
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"{name} did not answer within {timeout_s or self.timeout_s:g} s")
            self.spin(0.1)
        return future.result()

    def set(self, node: str, values: Mapping[str, Any], timeout_s: float | None = None) -> None:
        """Applies `values` to a node as one batch, or raises ConfigError with the reason."""
        request = SetParametersAtomically.Request(parameters=[_message(name, value) for name, value in values.items()])
        result = self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", request, timeout_s).result
        if not result.successful:
            raise ConfigError(f"{node} refused the update: {result.reason}")

    def interpret(self, node: str, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The values that a user's text stands for, given the types of the node's parameters."""
        request = DescribeParameters.Request(names=list(typed))
        descriptors = self.call(DescribeParameters, f"{node}/describe_parameters", request).descriptors
        kinds = {item.name: Parameter.Type(item.type) for item in descriptors}
        return {
            name: interpret(
                name,
                text,
                as_text=kinds.get(name) in _TEXT_TYPES,
                as_list=kinds.get(name) == Parameter.Type.STRING_ARRAY,
            )
            for name, text in typed.items()
        }

    def _not_found(self, service: str) -> str:
        wanted = self._node.resolve_service_name(service).rpartition("/")[0]
        nodes = sorted(name for name in self._node.get_fully_qualified_node_names() if "/_" not in name)
        if wanted in nodes:
            return f"the node {wanted} has no service {service}"
        hint = suggest(wanted, nodes) or (f"; there are {', '.join(nodes)}" if nodes else "; is the driver running?")
        return f"found no node {wanted} within {self.timeout_s:g} s{hint}"


def ros_value(value: Any) -> Any:
    """As a ROS parameter has to be: plain Python, with lists flat and of one type."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        value = [item for row in map(ros_value, value) for item in (row if isinstance(row, list) else [row])]
        if {*map(type, value)} == {int, float}:
            return list(map(float, value))
    return value


def _message(name: str, value: Any) -> Any:
    try:
        return Parameter(name, value=ros_value(value)).to_parameter_msg()
    except (TypeError, AssertionError, OverflowError):
        raise ConfigError(f"{name}: {repr(value)[:60]} is not a number, text, or a list of one of those") from None
