"""Finding the generic sensors of a scene."""

from collections.abc import Iterator

from wpm_ros.scene.data import Problem
from wpm_ros.sensors.base.kind import Search
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.base.prim_reader import read_values, selects
from wpm_ros.sensors.generic.channels import CHANNELS, unknown_channel
from wpm_ros.sensors.generic.config import MODEL_NAME, GenericConfig


def generic_sensors(search: Search) -> Iterator[Definition]:
    """Yields a definition for each `OmniGeneralSensor` that selects this model, and warns of those that do not."""
    problems = search.problems
    for prim in search.scene.prims.values():
        if prim.type_name != "OmniGeneralSensor" or not (request := search.products.request(prim.path)):
            continue
        if not selects(prim, GenericConfig):
            message = f'is not run: it needs "{GenericConfig.api_schema}", and the modelName {MODEL_NAME!r} or none'
            problems.append(Problem("warning", prim.path, message, prim.layer))
            continue
        unknown = sorted({name for names in request.channel_lists for name in names} - CHANNELS.keys())
        problems.extend(Problem("warning", prim.path, unknown_channel(name), prim.layer) for name in unknown)
        yield Definition(prim.path, request.tiles, read_values(prim, GenericConfig, problems), request.channel_lists)
