"""Handing start-up parameters to the nodes that they are meant for, and reporting those that reach none."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from wpm_ros.attributes.config import Config
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.suggest import suggest
from wpm_ros.ros.driver.driver_node import DriverNode
from wpm_ros.ros.parameters.parameter_files import matches, read_sections
from wpm_ros.ros.parameters.parameters import ConfiguredNode
from wpm_ros.ros.parameters.settings import DriverSettings


def own_overrides(node: ConfiguredNode, config_type: type[Config], driver: DriverNode) -> dict[str, Any]:
    """A node's start-up parameters, less those that were addressed to every node and that it does not have."""
    return {
        name: value
        for name, value in node.start_values.items()
        if name not in driver.start_values or (name not in DriverSettings.declarations() and _knows(config_type, name))
    }


def unknown_names(driver: DriverNode, config_types: Iterable[type[Config]]) -> Iterator[str]:
    """An error for each start-up parameter that was addressed to every node, and that none has."""
    types: set[type[Config]] = {DriverSettings, *config_types}
    for name in driver.start_values:
        if not any(_knows(config_type, name) for config_type in types):
            known = sorted(name for config_type in types for name in config_type.declarations())
            yield f"the parameter {name} has no effect: no node has it{suggest(name, known)}"


def unused_qos(nodes: Sequence[ConfiguredNode]) -> Iterator[str]:
    """An error for each QoS override that no publisher or subscription took."""
    declared = [f"qos_overrides.{name}" for node in nodes for name in node.get_parameters_by_prefix("qos_overrides")]
    for name in sorted({name for node in nodes for name in node.qos_overrides()} - set(declared)):
        yield f"the parameter {name} matches no topic and policy{suggest(name, declared)}"


def stray_sections(ros_args: Sequence[str], nodes: Sequence[str]) -> Iterator[str]:
    """An error for each section of a file that nearly matches one of `nodes`. Others may be for other programs."""
    names = [node.rpartition("/")[2] for node in nodes]
    for flag, path in pairwise(ros_args):
        if flag == "--params-file":
            try:
                patterns = read_sections(Path(path))
            except ConfigError:
                continue  # rcl has accepted the file, and this is only advice.
            for pattern in patterns:
                hint = suggest(pattern.rpartition("/")[2], names).replace("mean ", "mean /**/")
                if hint and not any(matches(pattern, node) for node in nodes):
                    yield f"{path}: the section {pattern.removeprefix('/')} matches no node{hint}"


def stray_rules(ros_args: Sequence[str], nodes: Sequence[str]) -> Iterator[str]:
    """An error for each `-p NODE:NAME:=VALUE` whose node is none of `nodes`."""
    names = [node.rpartition("/")[2] for node in nodes]
    for flag, rule in pairwise(ros_args):
        node, colon, _ = rule.partition(":=")[0].partition(":")
        if flag in ("-p", "--param") and colon and node not in names:
            yield f"-p {rule} has no effect: there is no node {node}{suggest(node, names)}"


def _knows(config_type: type[Config], name: str) -> bool:
    try:
        config_type.describe(name)
    except ConfigError:
        return False
    return True
