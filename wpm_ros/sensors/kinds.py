"""Every kind of sensor that a scene may hold, and the tables that follow from that list."""

import importlib
import re
from collections.abc import Mapping

from wpm_ros.scene.data import SensorPatterns
from wpm_ros.sensors.base.kind import SensorKind
from wpm_ros.sensors.base.schema import Schema
from wpm_ros.sensors.vehicle.schemas import VEHICLE_SCHEMAS

_FOLDERS = (
    "lidar",
    "acoustic",
    "generic",
    "navigation",
    "camera",
)
"""Each has a `kinds.py` that lists its `KINDS`. A new folder needs one line here, and nothing else."""

KINDS: tuple[SensorKind, ...] = tuple(
    kind for folder in _FOLDERS for kind in importlib.import_module(f"wpm_ros.sensors.{folder}.kinds").KINDS
)

SOURCE_NAMES: Mapping[str, str] = {
    kind.omni_prim.type_name: kind.omni_prim.source_name for kind in KINDS if kind.omni_prim
}
"""The `OmniSensor` prim types that we run, and the `sourceName` by which a RenderVar asks for each one's output."""

_SENSOR_SCHEMAS = {schema.name: schema for kind in KINDS for schema in kind.schemas}

SCHEMAS: Mapping[str, Schema] = _SENSOR_SCHEMAS | {schema.name: schema for schema in VEHICLE_SCHEMAS}
"""Every schema of the Nexus family, by name."""

_MOUNTS = "|".join(["OmniSensor", "NexusSensorRoleAPI", *_SENSOR_SCHEMAS])

SENSOR_PATTERNS = SensorPatterns(
    # Other vendors' sensors are read too, so that we can say that they are not run.
    sensor_type=re.compile(
        rf"lidar|radar|sensor|acoustic|ultrasonic|^(OmniIDS|Generic|{'|'.join(SOURCE_NAMES)})$", re.IGNORECASE
    ),
    noted_schema=re.compile(rf"{_MOUNTS}|Nexus|Isaac\w*Sensor|PhysicsRigidBodyAPI"),
    mount_schema=re.compile(_MOUNTS),
)
