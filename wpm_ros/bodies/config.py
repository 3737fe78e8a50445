"""The settings by which any prim is moved from outside the stage, or reports its motion."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from wpm_ros.attributes.fields import Bool, Double, String, UsdType, attribute, setting
from wpm_ros.bodies.odometry_config import OdometryErrors
from wpm_ros.bodies.solid_config import SolidConfig

Asset = Annotated[str, Field(strict=True), UsdType("asset")]


class BodyConfig(SolidConfig, OdometryErrors):
    """What moves a prim from outside the stage, and how its motion is reported.

    A body's frame has x along the prim's X and z along the stage's up axis. A sensor keeps its own frame.
    """

    api_schema: ClassVar[str] = "WpmBodyAPI"

    frame_id: String = setting("", "Name of the prim's TF frame. Empty takes the prim's name, in snake_case.")
    follow_frame: String = attribute(
        "",
        "The TF frame whose pose the prim takes, relative to the nearest body above it, or else to the world frame.",
    )
    teleport_speed: Double = attribute(
        100.0, "A followed frame that moves faster between two stamps has been put there: it jumps.", unit="m/s", gt=0
    )
    trajectory: Asset = attribute("", "A TUM file (`time x y z qx qy qz qw` a line) of the prim's poses in the world.")
    trajectory_origin: Double = attribute(
        -1.0, "The file's time at the scene's time zero. Negative takes its first pose's.", unit="s", le=4e9
    )
    cmd_vel_topic: String = attribute("", "Makes the prim a base that this topic drives.")
    cmd_vel_stamped: Bool = attribute(False, "Whether the commands are TwistStamped rather than Twist.")
    cmd_vel_timeout: Double = attribute(
        0.5, "The base brakes once its last command is this old.", unit="s", gt=0, le=1e6
    )
    kind: Literal["omnidirectional", "differential", "ackermann"] = attribute(
        "omnidirectional", "A `differential` base cannot move sideways, and an `ackermann` one cannot turn on the spot."
    )
    min_turning_radius: Double = attribute(1.0, "The tightest turn of an `ackermann` base.", unit="m", gt=0)
    max_linear_speed: Double = attribute(0.0, "Limit of a base, in any direction. 0 is no limit.", unit="m/s", ge=0)
    max_angular_speed: Double = attribute(0.0, "Limit of a base, either way. 0 is no limit.", unit="rad/s", ge=0)
    max_linear_acceleration: Double = attribute(2.5, "Limit of a base, when braking too.", unit="m/s^2", gt=0)
    max_angular_acceleration: Double = attribute(3.2, "Limit of a base, when braking too.", unit="rad/s^2", gt=0)
    odom_frame: String = attribute("odom", "The TF frame in which a base starts at the origin.")
    odom_topic: String = attribute("odom", "Where a base publishes its Odometry in `odom_frame`. Empty is nowhere.")
    ground_truth_topic: String = attribute("", "Where to publish the prim's exact Odometry in the world frame.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [name for name in ("follow_frame", "trajectory", "cmd_vel_topic") if getattr(self, name)]
        if len(sources) > 1:
            raise ValueError(f"{' and '.join(sources)} each move the prim; keep one")
        if self.height and (self.follow_frame or self.trajectory):
            raise ValueError(f"{sources[0]} puts the prim wherever it says, so it cannot be solid; leave out height")
        return self

    @property
    def has_source(self) -> bool:
        """Whether TF, a trajectory file or `cmd_vel` moves the prim."""
        return bool(self.follow_frame or self.trajectory or self.cmd_vel_topic)

    @property
    def is_solid(self) -> bool:
        return bool(self.height or self.solid) and not (self.follow_frame or self.trajectory)
