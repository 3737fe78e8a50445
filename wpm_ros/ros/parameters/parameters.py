"""Nodes whose parameters mirror a Config."""

import array
import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Attribute
from wpm_ros.core.errors import ConfigError
from wpm_ros.ros.transport.rclpy_private import fits_descriptor, start_up_overrides, store_parameters

_log = logging.getLogger("wpm_ros")

_SCALAR_TYPES = {"bool": "BOOL", "int": "INTEGER", "uint": "INTEGER", "float": "DOUBLE", "double": "DOUBLE"}
_RELATIONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def belongs_to_ros(name: str) -> bool:
    """Whether rclpy itself declares this parameter."""
    return name in ("use_sim_time", "start_type_description_service") or name.startswith("qos_overrides.")


def plain_value(parameter: Parameter) -> Any:
    """A parameter's value in plain Python. No value is an empty list, since that is how rcl reads one."""
    value = parameter.value
    return [] if value is None else list(value) if isinstance(value, array.array | tuple) else value


def parameter_type(attribute: Attribute) -> Parameter.Type:
    element = attribute.usd_type.rstrip("[]234")
    return Parameter.Type[_SCALAR_TYPES.get(element, "STRING") + ("" if element == attribute.usd_type else "_ARRAY")]


def descriptor(attribute: Attribute) -> ParameterDescriptor:
    kind, bounds = parameter_type(attribute), attribute.bounds
    constraints = [f"{_RELATIONS[relation]} {limit:g}" for relation, limit in bounds.items()]
    if attribute.choices:
        constraints.append(f"one of {', '.join(attribute.choices)}")
    result = ParameterDescriptor(
        name=attribute.name,
        type=kind.value,
        description=attribute.doc + (f" Unit: {attribute.unit}." if attribute.unit else ""),
        additional_constraints=" and ".join(constraints),
        read_only=attribute.read_only,
    )
    lowest, highest = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
    if kind == Parameter.Type.INTEGER and (bounds or attribute.usd_type == "uint"):
        least, most = (0, 2**32 - 1) if attribute.usd_type == "uint" else (-(2**31), 2**31 - 1)
        least = least if lowest is None else int(lowest) + ("gt" in bounds)
        most = most if highest is None else int(highest) - ("lt" in bounds)
        result.integer_range = [IntegerRange(from_value=least, to_value=most, step=1)]
    elif kind == Parameter.Type.DOUBLE and bounds:
        result.floating_point_range = [
            FloatingPointRange(
                from_value=-sys.float_info.max if lowest is None else float(lowest),
                to_value=sys.float_info.max if highest is None else float(highest),
            )
        ]
    return result


class ConfiguredNode(Node):
    """A node whose parameters show a configuration. A batch of edits goes whole to `apply`.

    This takes the place of rclpy's callbacks, whose own checks come first, and would refuse `50` for a
    double, an empty list, a new instance, and a dumped file's unchanged read-only values.
    """

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, allow_undeclared_parameters=True, **options)
        self.last_refusal = ""
        self.start_values = {
            name: plain_value(item) for name, item in start_up_overrides(self).items() if not belongs_to_ros(name)
        }
        """What the command line and parameter files ask of this node."""
        self._shown: dict[str, Any] = {}

    def apply(self, changes: Mapping[str, Any]) -> None:
        """Accepts all of `changes` and calls `show`, or raises ConfigError."""
        raise NotImplementedError

    def set_parameters_atomically(self, parameter_list: Sequence[Parameter]) -> SetParametersResult:
        """Applies or refuses a batch. Both of rclpy's set services end here."""
        changes = {item.name: plain_value(item) for item in parameter_list}
        try:
            for name in list(filter(belongs_to_ros, changes)):
                # Stamps are always simulation time, so `use_sim_time` is granted without a second /clock reader.
                if changes.pop(name) != self.get_parameter(name).value and name != "use_sim_time":
                    raise ConfigError(f"{name}: can only be set at start-up")
            if changes:
                self.apply(changes)
        except ConfigError as error:
            return self.refuse(str(error))
        except Exception as error:
            _log.exception("%s: an edit failed", self.get_name())
            return self.refuse(f"the edit failed, and nothing changed: {error!r}")
        return SetParametersResult(successful=True)

    def refuse(self, reason: str) -> SetParametersResult:
        self.last_refusal = reason
        _log.warning("%s refused an edit: %s", self.get_name(), reason)
        return SetParametersResult(successful=False, reason=reason)

    def show(self, config_type: type[Config], values: Mapping[str, Any]) -> None:
        """Makes `values` the node's parameters, with one parameter event."""
        parameters, descriptors = [], {}
        for name, value in values.items():
            if name not in self._shown or self._shown[name] != value:
                try:
                    attribute = config_type.describe(name)
                except ConfigError:
                    continue  # Only a sensor that was never accepted has such a name, and its error says so.
                parameter, descriptors[name] = _parameter(attribute, value), descriptor(attribute)
                if not fits_descriptor(self, parameter, descriptors[name]):
                    descriptors[name].integer_range, descriptors[name].floating_point_range = [], []
                parameters.append(parameter)
        self._shown = dict(values)
        if parameters:
            store_parameters(self, parameters, descriptors)

    def qos_overrides(self) -> list[str]:
        """The names of the QoS overrides that were asked for at start-up."""
        return [name for name in start_up_overrides(self) if name.startswith("qos_overrides.")]


class PartNode(ConfiguredNode):
    """The node of a sensor or a base. A robot's namespace before its name goes below the driver's own."""

    def __init__(self, name: str, driver: Node) -> None:
        namespace, _, name = name.rpartition("/")
        # A plain namespace would lose to the process's own `__ns`, as a rule for this node alone does not.
        rule = ["--ros-args", "-r", f"__ns:={driver.get_namespace().rstrip('/')}/{namespace}"] if namespace else None
        # With `use_sim_time`, rclpy would subscribe every node to /clock.
        super().__init__(name, cli_args=rule, parameter_overrides=[Parameter("use_sim_time", value=False)])


def _parameter(attribute: Attribute, value: Any) -> Parameter:
    """The value as a parameter, or the default if it has the wrong type, as in a sensor that was never accepted."""
    kind = parameter_type(attribute)
    convert: Any = {"BOOL": bool, "INTEGER": int, "DOUBLE": float, "STRING": str}[kind.name.partition("_")[0]]
    try:
        typed = list(map(convert, value)) if kind.name.endswith("_ARRAY") else convert(value)
        parameter = Parameter(attribute.name, kind, typed)
        parameter.get_parameter_value()
    except (TypeError, ValueError, OverflowError, AssertionError):
        if value is attribute.default:
            raise
        return _parameter(attribute, attribute.default)
    return parameter
