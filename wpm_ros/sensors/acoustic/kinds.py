"""The ultrasonic sensor's entry in the registry."""

from wpm_ros.sensors.acoustic.config import AcousticConfig
from wpm_ros.sensors.acoustic.discovery import acoustic_sensors
from wpm_ros.sensors.base.kind import OmniPrim, SensorKind

KINDS = (
    SensorKind(
        "acoustic",
        AcousticConfig,
        f"{__package__}.model:AcousticModel",
        acoustic_sensors,
        ros=f"{__package__}.ros:AcousticOutput",
        plot=f"{__package__}.plot:draw",
        omni_prim=OmniPrim(
            "OmniAcoustic",
            "SignalWays",
            "acoustic.md",
            "Ultrasonic sensor attributes",
            "An ultrasonic sensor of one or more transducers.",
        ),
    ),
)
