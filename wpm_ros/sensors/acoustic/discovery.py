"""Finding the ultrasonic sensors of a scene."""

from collections.abc import Iterator
from dataclasses import replace

from wpm_ros.core.rotations import sensor_axes, without_scale
from wpm_ros.scene.data import PrimData, Scene
from wpm_ros.sensors.acoustic.config import AcousticConfig, InstanceSpellings
from wpm_ros.sensors.base.kind import Search
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.base.prim_reader import read_values
from wpm_ros.sensors.base.scheduling import TICK_RATE

_UPRIGHT_COSINE = 0.7


def acoustic_sensors(search: Search) -> Iterator[Definition]:
    """Yields a definition for each `OmniAcoustic` prim."""
    for path, prim in search.scene.prims.items():
        if prim.type_name == "OmniAcoustic":
            values = read_values(_with_uniform_spelling(prim), AcousticConfig, search.problems)
            if "axes" not in values and _is_aimed_as_in_isaac_sim(prim, search.scene):
                values["axes"] = "ros"
            yield Definition(path, (path,), values)


def _is_aimed_as_in_isaac_sim(prim: PrimData, scene: Scene) -> bool:
    """Says whether the prim looks along +X, as the unrotated sensors of Isaac Sim's examples do.

    Only Isaac Sim authors a tick rate. But a prim that stands upright in camera axes has been turned to look along -Z.
    """
    if TICK_RATE not in prim.attributes:
        return False
    pose = without_scale(scene.hierarchy.world_matrix(prim.path)[None], sensor_axes(scene.stage_axes, "camera"))[0]
    return bool(pose[2, 2] < _UPRIGHT_COSINE)


def _with_uniform_spelling(prim: PrimData) -> PrimData:
    """Returns the prim with one spelling of each instance name, in its schemas and its attributes."""
    spellings, prefix = InstanceSpellings(), AcousticConfig.usd_prefix
    schemas = tuple(map(spellings.schema, prim.schemas))
    attributes = {
        prefix + spellings.attribute(name.removeprefix(prefix), ":") if name.startswith(prefix) else name: value
        for name, value in prim.attributes.items()
    }
    return replace(prim, schemas=schemas, attributes=attributes)
