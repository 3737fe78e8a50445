"""Where the scene is on Earth, and which way its axes point there."""

import numpy as np

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Scene
from wpm_ros.sensors.vehicle.applied import schema_values
from wpm_ros.sensors.vehicle.configs import LocatedConfig, SceneAttributes
from wpm_ros.sensors.vehicle.schemas import SCENE

_ENU_FROM_NWU = np.array([[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])


def enu_from_world(scene: Scene) -> Floats:
    """Returns the rotation that takes a vector from the world's axes to east, north and up."""
    return np.eye(3) if scene.world_axes == "enu" else _ENU_FROM_NWU


def world_from_nwu(scene: Scene) -> Floats:
    """Returns the rotation that takes a vector from north, west and up to the world's axes."""
    return _ENU_FROM_NWU if scene.world_axes == "enu" else np.eye(3)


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
