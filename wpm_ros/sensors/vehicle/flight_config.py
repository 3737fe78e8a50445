"""The attributes of a flying vehicle, as its parameters show them, and the settings of its link to an autopilot."""

import ipaddress
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, model_validator

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Bool, Double, Float, Float3Array, Int, String, attribute, setting
from wpm_ros.sensors.vehicle.configs import PropellerAttributes

MAX_CHANNELS = 32
UNLIMITED_TORQUE_NM = 1e6


def _waypoints(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if len(numbers) % 3:
        raise ValueError(f"should have three numbers for each point, not {len(numbers)} in all")
    return numbers


def _address(text: str) -> str:
    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        raise ValueError(f"should be an IPv4 address such as 127.0.0.1, not {text!r}") from None


def _torque(doc: str) -> Float:
    limit: Float = attribute(UNLIMITED_TORQUE_NM, doc, unit="N m", ge=0, le=UNLIMITED_TORQUE_NM)
    return limit


class RotorConfig(PropellerAttributes):
    """The attributes of one rotor's propeller, ESC and motor."""

    channel: Int = attribute(0, "Zero-based index of the control that drives the rotor.", ge=0, lt=MAX_CHANNELS)
    kd: Float = attribute(0.0, "The motor's torque over its error of speed.", unit="N m s/rad", ge=0, le=1e6)
    saturationEffort: Float = _torque("The motor's torque at stall, which falls to zero at `velocityLimit`.")
    maxMotorEffort: Float = _torque("The motor's greatest torque. 0 is a motor that has failed.")
    velocityLimit: Float = attribute(1.0, "The speed that a control of 1 asks for.", unit="rad/s", gt=0, le=1e6)


class VehicleSettings(Config):
    """This project's own settings of a vehicle, which are authored on its root prim."""

    usd_prefix: ClassVar[str] = "wpm:flight:"

    drag_area: Double = attribute(
        0.0, "The airframe's frontal area times its drag coefficient, alike from all sides.", unit="m^2", ge=0, le=100
    )
    route: Annotated[Float3Array, AfterValidator(_waypoints)] = attribute(
        (), "Points in the world that the built-in controller flies to, round and round, until a command.", unit="m"
    )
    max_speed: Double = attribute(3.0, "The built-in controller's horizontal limit.", unit="m/s", gt=0)
    max_climb_speed: Double = attribute(1.5, "The built-in controller's limit up and down.", unit="m/s", gt=0)
    max_tilt: Double = attribute(30.0, "How far the built-in controller leans.", unit="deg", gt=0, le=60)
    cmd_vel_timeout: Double = attribute(0.5, "It hovers once its last `cmd_vel` is this old.", unit="s", gt=0, le=1e6)
    cmd_vel_stamped: Bool = attribute(False, "Whether `cmd_vel` is TwistStamped rather than Twist.", read_only=True)


class VehicleConfig(VehicleSettings):
    """All that can be edited on a vehicle. Each rotor is an instance, named after its prim."""

    rotor: dict[str, RotorConfig] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _distinct_channels(self) -> Self:
        firsts: dict[int, str] = {}
        for name, rotor in self.rotor.items():
            if (first := firsts.setdefault(rotor.channel, name)) != name:
                raise ValueError(f"rotor.{name}.channel: {rotor.channel} is already taken by {first}")
        return self


class AutopilotSettings(Config):
    """The settings of the links to autopilots. They are the user's alone, and never come from a scene file."""

    usd_prefix: ClassVar[str] = "wpm:"

    autopilot: Literal["auto", "px4", "ardupilot", "none"] = setting(
        "auto", "Which autopilot flies the vehicles. `auto` is PX4 for those with `NexusPx4API_1`.", read_only=True
    )
    autopilot_address: Annotated[String, AfterValidator(_address)] = setting(
        "127.0.0.1", "The address on which autopilots are awaited. 0.0.0.0 is every interface.", read_only=True
    )
    autopilot_port: Int = setting(
        0, "The first vehicle's port. 0 is 4560 for PX4 and 9002 for ArduPilot.", ge=0, le=65535, read_only=True
    )
    autopilot_timeout: Double = setting(
        30.0, "A step fails once it has waited this long for an autopilot.", unit="s", gt=0, le=1e6, read_only=True
    )
    px4_folder: String = setting(
        "", "A built PX4 source tree, from which PX4 is started for `NexusPx4SitlAPI`.", read_only=True
    )
