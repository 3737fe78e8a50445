"""The generic model's entry in the registry."""

from wpm_ros.sensors.base.kind import OmniPrim, SensorKind
from wpm_ros.sensors.generic.config import GenericConfig
from wpm_ros.sensors.generic.discovery import generic_sensors

KINDS = (
    SensorKind(
        "generic",
        GenericConfig,
        f"{__package__}.model:GenericModel",
        generic_sensors,
        ros=f"{__package__}.ros:GenericOutput",
        plot=f"{__package__}.plot:draw",
        omni_prim=OmniPrim(
            "OmniGeneralSensor",
            "Contributions",
            "generic.md",
            "Generic sensor attributes",
            "Transmitters and receivers of any wave.",
        ),
    ),
)
