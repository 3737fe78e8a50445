"""Finding the prims of one sensor schema."""

from collections.abc import Iterator

from wpm_ros.sensors.base.config import SensorConfig
from wpm_ros.sensors.base.kind import Search
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.base.prim_reader import read_values


def schema_sensors(config_type: type[SensorConfig], search: Search) -> Iterator[Definition]:
    """Yields a definition for each prim that applies the API schema of `config_type`."""
    for prim in search.scene.prims.values():
        if config_type.api_schema in prim.schemas:
            yield Definition(prim.path, (prim.path,), read_values(prim, config_type, search.problems))
