"""Parameters as people type them, on a command line or in a ROS parameter file. It needs no ROS.

Every scalar is read as text, and `interpret` gives it a type once the parameter's own is known. YAML's own
rules would make `NO` a boolean and `1e-3` a string.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.yaml_text import invisible_cause, parse_yaml, read_yaml

_SECTION = "ros__parameters"
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


def read_sections(path: Path) -> dict[str, dict[str, Any]]:
    """The file's parameters by dotted name, under each node pattern such as `/**/front_lidar`."""
    content = read_yaml(path, as_text=True)
    try:
        return dict(_sections("", content))
    except (ConfigError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}{invisible_cause(path.read_bytes())}") from None


def matches(pattern: str, node: str) -> bool:
    """Whether a section applies to a fully qualified node name, by rcl's rules."""
    wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
    expression = "".join(wildcards.get(part, "/" + re.escape(part)) for part in pattern.strip("/").split("/"))
    return re.fullmatch(expression, node) is not None


def values_for(sections: Mapping[str, Mapping[str, Any]], node: str) -> dict[str, Any]:
    """A later section wins over an earlier one, as in rcl."""
    return {name: value for pattern, own in sections.items() if matches(pattern, node) for name, value in own.items()}


def interpret(name: str, typed: Any, *, as_text: bool, as_list: bool) -> Any:
    """The value of a scalar's text, or of a list of them, whose vectors are flattened."""
    if isinstance(typed, str) and typed.lstrip().startswith("[") and (as_list or not as_text):
        try:
            typed = parse_yaml(typed.encode(errors="replace"), name, as_text=True)
        except ConfigError:
            raise ConfigError(f"{name}: {typed[:60]!r} is not a list such as [0, 1.5]") from None
    if isinstance(typed, str):
        return typed if as_text else _scalar(typed)
    if typed and all(isinstance(row, list) for row in typed):
        if len(set(map(len, typed))) > 1:
            raise ConfigError(f"{name}: has vectors of different lengths")
        typed = [item for row in typed for item in row]
    if not isinstance(typed, list) or not all(isinstance(item, str) for item in typed):
        raise ConfigError(f"{name}: should be a value, a list of values or a list of vectors")
    return typed if as_text else list(map(_scalar, typed))


def _scalar(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _BOOLEANS.get(text.strip().lower(), text)


def _sections(pattern: str, content: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(content, dict) or not content:
        where = f"{pattern.lstrip('/')} is not under `{_SECTION}:`; " if pattern else ""
        raise ConfigError(f"{where}a parameter file has a node's name, then `{_SECTION}:`, then its parameters")
    for key, value in content.items():
        if key == _SECTION and pattern and isinstance(value, dict):
            yield pattern, dict(_flatten("", value))
        else:
            yield from _sections(f"{pattern}/{str(key).strip('/')}", value)


def _flatten(prefix: str, values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(f"{prefix}{key}.", value)
        else:
            yield f"{prefix}{key}", value
