"""Finding the sensors of every kind in a scene."""

from dataclasses import replace

from wpm_ros.scene.data import Problem, Scene
from wpm_ros.sensors.base.kind import FoundSensor, Search
from wpm_ros.sensors.base.products import Products
from wpm_ros.sensors.kinds import KINDS, SCHEMAS, SOURCE_NAMES
from wpm_ros.sensors.vehicle.applied import AppliedSchemas


def find_sensors(scene: Scene, problems: list[Problem]) -> list[FoundSensor]:
    """The scene's sensors in stage order, valid or not. Adds to `problems` what is amiss in how they are authored."""
    everywhere = Search(scene, Products(scene, SOURCE_NAMES), problems)
    # A Nexus sensor does not run on a prim whose meaning is in doubt. `check_vehicles` reports those prims.
    applied = AppliedSchemas(scene, SCHEMAS)
    sound = {path: prim for path, prim in scene.prims.items() if not applied.faults(prim)}
    on_sound_prims = replace(everywhere, scene=replace(scene, prims=sound))

    found = []
    for kind in KINDS:
        search = on_sound_prims if kind.config_type.api_schema in SCHEMAS else everywhere
        found += [FoundSensor(kind, definition) for definition in kind.discover(search)]
    stage_order = {path: rank for rank, path in enumerate(scene.prims)}
    return sorted(found, key=lambda sensor: stage_order[sensor.definition.path])
