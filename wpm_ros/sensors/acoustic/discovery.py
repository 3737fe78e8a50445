"""Finding the ultrasonic sensors of a scene."""

from collections.abc import Iterator
from dataclasses import replace

from wpm_ros.scene.data import PrimData
from wpm_ros.sensors.acoustic.config import AcousticConfig, InstanceSpellings
from wpm_ros.sensors.base.kind import Search
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.base.prim_reader import read_values
from wpm_ros.sensors.base.scheduling import TICK_RATE


def acoustic_sensors(search: Search) -> Iterator[Definition]:
    """Yields a definition for each `OmniAcoustic` prim."""
    for path, prim in search.scene.prims.items():
        if prim.type_name == "OmniAcoustic":
            values = read_values(_with_uniform_spelling(prim), AcousticConfig, search.problems)
            if TICK_RATE in prim.attributes:
                # Isaac Sim authors this attribute, and its examples aim an unrotated sensor at a target on +X.
                values.setdefault("axes", "ros")
            yield Definition(path, (path,), values)


def _with_uniform_spelling(prim: PrimData) -> PrimData:
    """Returns the prim with one spelling of each instance name, in its schemas and its attributes."""
    spellings, prefix = InstanceSpellings(), AcousticConfig.usd_prefix
    schemas = tuple(map(spellings.schema, prim.schemas))
    attributes = {
        prefix + spellings.attribute(name.removeprefix(prefix), ":") if name.startswith(prefix) else name: value
        for name, value in prim.attributes.items()
    }
    return replace(prim, schemas=schemas, attributes=attributes)
