"""A robot simulator for ROS 2, with physically based sensors, for USD scenes and Gazebo worlds."""

import importlib.util
import pkgutil
from typing import TYPE_CHECKING, Any

from wpm_ros.core.errors import ConfigError, SceneError

if TYPE_CHECKING:
    from wpm_ros.bodies.physics.contact import Contact
    from wpm_ros.core.frame import Frame
    from wpm_ros.simulation import Simulation
    from wpm_ros.usd.authoring.schema_plugin import register_schemas

__all__ = ["ConfigError", "Contact", "Frame", "SceneError", "Simulation", "register_schemas"]

_LOADED_ON_USE = {
    "Contact": "wpm_ros.bodies.physics.contact",
    "Frame": "wpm_ros.core.frame",
    "Simulation": "wpm_ros.simulation",
    "register_schemas": "wpm_ros.usd.authoring.schema_plugin",
}

# `wpm_ros.msg` and `wpm_ros.srv` are generated outside the source tree: by colcon into another
# `wpm_ros` folder on the path, and by pip into `wpm_ros_generated`.
__path__ = pkgutil.extend_path(__path__, __name__)
if _generated := importlib.util.find_spec("wpm_ros_generated"):
    __path__ += _generated.submodule_search_locations or []


def __getattr__(name: str) -> Any:
    """Loads Warp and USD on first use, so that a subscriber pays for neither when it imports a message."""
    if name in _LOADED_ON_USE:
        return getattr(importlib.import_module(_LOADED_ON_USE[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
