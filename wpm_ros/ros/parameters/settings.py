"""The parameters of the `wpm` node. It needs no ROS."""

from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from wpm_ros.attributes.fields import Bool, Double, String, StringArray, UsdType, setting
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.sensors.vehicle.flight_config import AutopilotSettings

READY = "is ready"
"""Logged after the node's name once every topic and service is there."""
NODES = "the scene's nodes are"
"""Logged before the names of all nodes that parameters can be meant for."""
MAX_STEP_S = 86_400
"""The longest step of a published clock."""


def _one_or_more(value: Any) -> Any:
    return ([value] if value else []) if isinstance(value, str) else value


def _comma_separated(value: Any) -> Any:
    return value.strip("[]").replace(",", " ").split() if isinstance(value, str) else value


def _numbers(value: Any) -> Any:
    return [float(word) for word in _comma_separated(value)] if isinstance(value, str) else value


def _fixed(default: Any, doc: str, **options: Any) -> Any:
    return setting(default, doc, read_only=True, **options)


class DriverSettings(AutopilotSettings):
    """The one list of the driver's settings. Its parameters, flags and launch arguments all come from here."""

    usd_prefix: ClassVar[str] = "wpm:"

    scene: Annotated[StringArray, BeforeValidator(_one_or_more)] = _fixed(
        (), "A USD, SDF, URDF, xacro or mesh file, or a Nav2 map. Several are layered, and a later one wins."
    )
    rig: String = _fixed("", "A rig file that adds sensors to the scene.")
    robot: String = _fixed("", "A robot to add to the scene: a URDF, xacro, SDF or USD file.")
    robot_pose: Annotated[tuple[float, ...], BeforeValidator(_numbers), UsdType("double[]")] = _fixed(
        (), "Where the robot starts: x, y and z in metres, and yaw in radians. Empty is the origin."
    )
    physics: Bool = _fixed(False, "Whether UsdPhysics rigid bodies fall and can be pushed.")
    sensors: Annotated[StringArray, BeforeValidator(_comma_separated)] = _fixed(
        (), "The sensors that this process runs, by node name or prim path. Empty is all."
    )
    device: String = _fixed("auto", "auto, cpu, cuda or cuda:N.")
    seed: Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63), UsdType("int")] = _fixed(
        0, "Seed of all sensor noise."
    )
    strict: Bool = _fixed(
        False, "Whether to exit with 1 on an error in the scene or the start-up parameters, or on a failed capture."
    )
    clock: Literal["auto", "publish", "follow"] = _fixed(
        "auto",
        "Whether to publish /clock or follow it. `auto` follows if `use_sim_time` is true or `primary` is false.",
    )
    real_time_factor: Double = setting(
        1.0, "Speed of a published clock. 0 is as fast as the sensors can be traced, with no drops.", ge=0, le=1e6
    )
    start_paused: Bool = _fixed(False, "Whether a published clock waits for `step` or `resume`.")
    time_origin: Double = _fixed(
        0.0, "The ROS time of the scene's time zero. Negative takes the first /clock message's.", unit="s", le=2.1e9
    )
    max_lag: Double = setting(
        0.5, "A capture is dropped once it has waited this long in wall time and a newer one is due.", unit="s", gt=0
    )
    max_clock_step: Double = setting(
        2.0,
        "A longer step of the clock is a jump, after which only the latest capture is made.",
        unit="s",
        ge=0.1,
        le=3600,
    )
    primary: Bool = _fixed(
        True, "Whether this process owns the bodies' TF, the bases, odometry, markers and services. Only one may."
    )
    world_frame: Annotated[String, Field(pattern=r"^[^/\s]\S*$")] = _fixed(
        "world", "The TF frame of the scene's origin."
    )
    world_axes: Literal["auto", "nwu", "enu"] = _fixed(
        "auto", "Where the world's X points: north with `nwu`, east with `enu`. `auto` asks the rig, then the scene."
    )
    publish_tf: Bool = _fixed(True, "Whether to publish on /tf and /tf_static.")

    @property
    def origin_ns(self) -> int | None:
        """`time_origin` from the decimal that was typed, since a float is too coarse at epoch times."""
        return round(Decimal(repr(self.time_origin)) * NS_PER_S) if self.time_origin >= 0 else None
