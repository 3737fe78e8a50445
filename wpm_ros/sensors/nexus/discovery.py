"""Finding the prims of one sensor schema."""

from collections.abc import Iterator
from typing import Any

from wpm_ros.scene import Problem, Scene
from wpm_ros.sensors.model import Definition, Model
from wpm_ros.sensors.nexus import applied
from wpm_ros.sensors.omni import read_values


def schema_sensors(model: type[Model[Any]], scene: Scene, problems: list[Problem]) -> Iterator[Definition]:
    """Leaves out the prims whose meaning is in doubt, which `check_vehicles` reports."""
    for prim in scene.prims.values():
        if model.config_type.api_schema in prim.schemas and not applied.faults(scene, prim):
            yield Definition(model, prim.path, (prim.path,), read_values(prim, model.config_type, problems))
