"""The eighteen applied API schemas that describe a vehicle and its scene."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wpm_ros.sensors.attributes import Attribute
from wpm_ros.sensors.nexus import configs


@dataclass(frozen=True)
class Schema:
    name: str
    doc: str
    applies_to: str = ""
    """The USD type, or base type, of the prims that may apply it. Empty is any prim."""
    role: str = ""
    """The part that its component plays in a vehicle. Empty where it is not a component."""
    config_type: type[configs.Attributes] = configs.Attributes
    relationships: Mapping[str, str] = field(default_factory=dict)
    """Full USD name to its description."""

    @property
    def built_ins(self) -> tuple[str, ...]:
        return (role_schema(self.role),) if self.role else ()

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        """The schema's own, in the `nexus:` namespace. A default of None means that there is none."""
        declared = self.config_type.declarations().values()
        return tuple(item for item in declared if item.usd_name.startswith(configs.PREFIX))

    @property
    def settings(self) -> tuple[Attribute, ...]:
        """The `wpm:` attributes that its sensor also reads, which are not part of the schema."""
        if not issubclass(self.config_type, configs.SensorConfig):
            return ()
        return tuple(item for item in self.config_type.declarations().values() if item.usd_name.startswith("wpm:"))


def role_schema(role: str) -> str:
    return f"Nexus{role.title()}RoleAPI"


def _sensor(config_type: type[configs.SensorConfig], applies_to: str, doc: str) -> Schema:
    return Schema(config_type.api_schema, doc, applies_to, "sensor", config_type)


ROLES = {
    "sensor": "Marks a sensor. Its prim is its mount, and a child of the rigid body that carries it.",
    "estimator": "Marks a state estimator: at most one a vehicle, alone on a Scope under the vehicle's root.",
    "controller": "Marks a controller: at most one a vehicle, alone on a Scope under the vehicle's root.",
    "force": "Marks a part that pushes on the vehicle.",
    "guidance": "Marks a source of setpoints: at most one a vehicle, alone on a Scope under the vehicle's root.",
    "command": "Marks a part that turns the controller's outputs into commands for an actuator.",
}

IMU = _sensor(configs.ImuConfig, "Gprim", "An accelerometer and a gyroscope, anywhere on a rigid body.")
MAGNETOMETER = _sensor(configs.MagnetometerConfig, "Gprim", "A magnetometer, at the origin of a rigid body.")
BAROMETER = _sensor(configs.BarometerConfig, "Gprim", "A barometer and thermometer, at the origin of a rigid body.")
GPS = _sensor(configs.GpsConfig, "Gprim", "A satellite receiver for position and velocity, at a rigid body's origin.")
CAMERA = _sensor(configs.CameraConfig, "Camera", "A colour and depth camera with the optics of its prim.")
THERMAL_CAMERA = _sensor(
    configs.ThermalCameraConfig, "Camera", "A long-wave infrared camera, whose image is half the declared size."
)
LIDAR = Schema(
    "NexusLidarAPI", "Makes a lidar one of a vehicle's sensors.", "OmniLidar", "sensor", configs.LidarAttributes
)
PROPELLER = Schema(
    "NexusPropellerAPI",
    "A rotor's aerodynamics, on the rigid body that a revolute joint turns. Validated, but not simulated.",
    "Xformable",
    "force",
    configs.PropellerAttributes,
)
ESC = Schema(
    "NexusEscAPI",
    "A rotor's speed controller, on the same body as its propeller. Validated, but not simulated.",
    "Xformable",
    "command",
    configs.EscAttributes,
)
PX4_INPUTS = {
    "nexus:inputs:baro": BAROMETER,
    "nexus:inputs:gps": GPS,
    "nexus:inputs:imu": IMU,
    "nexus:inputs:mag": MAGNETOMETER,
}
PX4 = Schema(
    "NexusPx4API_1",
    "The PX4 autopilot as a vehicle's controller. Validated, but not simulated.",
    "Scope",
    "controller",
    relationships={
        name: f"Chooses among several prims with {sensor.name} the one that PX4 reads."
        for name, sensor in PX4_INPUTS.items()
    },
)
PX4_SITL = Schema(
    "NexusPx4SitlAPI",
    "The PX4 process that would fly a vehicle, alone on a Scope under the vehicle's root. Validated, but not started.",
    "Scope",
    config_type=configs.Px4SitlAttributes,
)
SCENE = Schema(
    "NexusSceneAPI",
    "The scene's place on Earth, its magnetic field and its air.",
    "PhysicsScene",
    config_type=configs.SceneAttributes,
)

SCHEMAS: Mapping[str, Schema] = {
    schema.name: schema
    for schema in (
        *(IMU, MAGNETOMETER, BAROMETER, GPS, CAMERA, THERMAL_CAMERA, LIDAR, PROPELLER, ESC, PX4, PX4_SITL, SCENE),
        *(Schema(role_schema(role), doc) for role, doc in ROLES.items()),
    )
}
