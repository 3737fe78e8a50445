"""Where the scene is on Earth. The world's axes are X north, Y west and Z up."""

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.scene.data import Scene
from wpm_ros.sensors.vehicle.applied import schema_values
from wpm_ros.sensors.vehicle.configs import LocatedConfig, SceneAttributes
from wpm_ros.sensors.vehicle.schemas import SCENE

ENU_FROM_WORLD = np.array([[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])


def read_site(scene: Scene) -> SceneAttributes:
    """Reads the first prim with `NexusSceneAPI`, or gives the defaults. Raises ConfigError if it is invalid."""
    for prim in scene.prims.values():
        if SCENE.name in prim.schemas and prim.type_name == SCENE.applies_to:
            try:
                return SceneAttributes.from_flat(schema_values(prim, SCENE))
            except ConfigError as error:
                raise ConfigError(f"needs a valid {SCENE.name} on {prim.path}: {error}") from None
    return SceneAttributes()


def required_origin(config: LocatedConfig, site: SceneAttributes) -> tuple[float, ...]:
    """Returns the latitude, longitude and altitude of the world's origin. Raises ConfigError if none is given."""
    if origin := config.geodetic_origin or site.geodeticOrigin:
        return origin
    raise ConfigError(
        f"{config.api_schema} needs a place on Earth: author nexus:geodeticOrigin on a PhysicsScene with {SCENE.name}, "
        "or set this sensor's geodetic_origin to [latitude, longitude, altitude]"
    )
