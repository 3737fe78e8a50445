"""Reading the values that all sections of a rig file share, from their text."""

import math
import re
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.rotations import Floats, matrix_from_rpy, rigid_transform
from wpm_ros.core.suggest import suggest
from wpm_ros.core.yaml_text import YamlMapping

MAX_OVERRIDES = 10_000
MAX_OFFSET_M = 1e8
FULL_TURN = 2 * math.pi + 0.01
POSE_KEYS = ("xyz", "rpy", "rpy_deg")
_SYNONYMS = {
    **dict.fromkeys(("position", "translation", "pose", "origin"), "xyz"),
    **dict.fromkeys(("rotation", "orientation", "yaw", "quaternion"), "rpy or rpy_deg"),
    **dict.fromkeys(("type", "model"), "preset"),
    **dict.fromkeys(("params", "parameters", "attributes"), "overrides"),
}


@contextmanager
def blame(place: str, error_type: type[Exception] = ConfigError) -> Iterator[None]:
    """Puts `place` in front of the message of an error inside."""
    try:
        yield
    except (ConfigError, SceneError) as error:
        raise error_type(f"{place}: {error}") from None


def check_keys(mapping: dict[Any, Any], keys: tuple[str, ...]) -> None:
    """Raises ConfigError for the first key that is not one of `keys`."""
    for key in mapping:
        if key not in keys:
            hint = f" (did you mean {_SYNONYMS[key]}?)" if key in _SYNONYMS else suggest(str(key), keys)
            raise ConfigError(f"{key}: no such key{hint}; the keys are {', '.join(keys)}")


def read_text(item: YamlMapping, key: str) -> str:
    """Returns one word or path, which is empty if the key is missing."""
    value = item.get(key, "")
    if not isinstance(value, str):
        raise ConfigError(f"{key}: should be one word or path" + ", such as tf:base_link" * (key == "parent"))
    return value.strip()


def flat_overrides(overrides: dict[Any, Any]) -> dict[str, Any]:
    """Nested mappings become dotted names."""
    flat, pending = {}, [(str(key), value) for key, value in overrides.items()]
    for name, value in pending:
        if len(pending) > MAX_OVERRIDES:
            raise ConfigError(f"overrides: there are more than the limit of {MAX_OVERRIDES:,}")
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", inner) for key, inner in value.items()]
        elif name in flat:
            raise ConfigError(f"overrides: {name}: is given twice")
        else:
            flat[name] = value
    return flat


def read_pose(item: YamlMapping) -> Floats:
    """Returns the [4, 4] transform that `xyz` and `rpy` or `rpy_deg` give."""
    position, radians, degrees = (_three_numbers(item, key) for key in POSE_KEYS)
    if "rpy" in item and "rpy_deg" in item:
        raise ConfigError("rpy and rpy_deg: give one of them")
    if np.abs(radians).max() > FULL_TURN:
        raise ConfigError(f"rpy: is in radians, and {np.abs(radians).max():g} is more than a turn; use rpy_deg")
    if np.abs(position).max() > MAX_OFFSET_M:
        raise ConfigError(f"xyz: should be within {MAX_OFFSET_M:g} m")
    return rigid_transform(position, matrix_from_rpy(radians + np.radians(degrees)))


def _three_numbers(item: YamlMapping, key: str) -> Floats:
    """A list, or numbers with spaces between them as in URDF."""
    value = item.get(key, (0, 0, 0))
    parts = re.split(r",?\s+", value.strip()) if isinstance(value, str) else value
    with suppress(ValidationError):
        numbers = np.array(TypeAdapter(tuple[float, float, float]).validate_python(parts))
        if np.isfinite(numbers).all():
            return numbers
    raise ConfigError(f"{key}: should be three numbers such as [0.5, 0, -1.2], not {reprlib.repr(value)}")
