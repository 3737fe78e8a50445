"""The `Output` of each kind of sensor."""

from typing import Any

from wpm_ros.ros.outputs.base import Output

OUTPUTS: dict[str, type[Output[Any]]] = {}
"""By `Model.kind`."""
