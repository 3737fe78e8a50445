"""The applied API schemas that describe a vehicle and its scene. Each sensor's own is in its folder."""

from wpm_ros.sensors.base.schema import Schema, role_schema
from wpm_ros.sensors.vehicle import configs

ROLES = {
    "sensor": "Marks a sensor. Its prim is its mount, and a child of the rigid body that carries it.",
    "estimator": "Marks a state estimator: at most one a vehicle, alone on a Scope under the vehicle's root.",
    "controller": "Marks a controller: at most one a vehicle, alone on a Scope under the vehicle's root.",
    "force": "Marks a part that pushes on the vehicle.",
    "guidance": "Marks a source of setpoints: at most one a vehicle, alone on a Scope under the vehicle's root.",
    "command": "Marks a part that turns the controller's outputs into commands for an actuator.",
}

LIDAR = Schema(
    "NexusLidarAPI", "Makes a lidar one of a vehicle's sensors.", "OmniLidar", "sensor", configs.LidarAttributes
)
PROPELLER = Schema(
    "NexusPropellerAPI",
    "A rotor's aerodynamics, on the rigid body that a revolute joint turns. It acts with `physics` on.",
    "Xformable",
    "force",
    configs.PropellerAttributes,
)
ESC = Schema(
    "NexusEscAPI",
    "A rotor's speed controller, on the same body as its propeller. It acts with `physics` on.",
    "Xformable",
    "command",
    configs.EscAttributes,
)
PX4_INPUTS = {
    "nexus:inputs:baro": "NexusBaroAPI",
    "nexus:inputs:gps": "NexusGpsAPI",
    "nexus:inputs:imu": "NexusImuAPI",
    "nexus:inputs:mag": "NexusMagAPI",
}
PX4 = Schema(
    "NexusPx4API_1",
    "The PX4 autopilot as a vehicle's controller. With `physics` on, time waits for PX4 to connect.",
    "Scope",
    "controller",
    relationships={
        name: f"Chooses among several prims with {sensor} the one that PX4 reads."
        for name, sensor in PX4_INPUTS.items()
    },
)
PX4_SITL = Schema(
    "NexusPx4SitlAPI",
    "The PX4 process that flies a vehicle, alone on a Scope under the vehicle's root. `px4_folder` starts it.",
    "Scope",
    config_type=configs.Px4SitlAttributes,
)
SCENE = Schema(
    "NexusSceneAPI",
    "The scene's place on Earth, its magnetic field and its air.",
    "PhysicsScene",
    config_type=configs.SceneAttributes,
)

VEHICLE_SCHEMAS = (
    PROPELLER,
    ESC,
    PX4,
    PX4_SITL,
    SCENE,
    *(Schema(role_schema(role), doc) for role, doc in ROLES.items()),
)
"""The schemas that belong to no kind of sensor."""
