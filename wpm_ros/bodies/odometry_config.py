"""The settings by which a base's odometry goes wrong."""

from typing import ClassVar

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Double, attribute


class OdometryErrors(Config):
    """The errors of a base's odometry. They can change while it runs, and none of them moves the base itself."""

    usd_prefix: ClassVar[str] = "wpm:body:"

    odom_scale_error: Double = attribute(0.0, "Odometry's error in distance: 0.05 reads 5 % long.", ge=-1, le=10)
    odom_yaw_scale_error: Double = attribute(0.0, "Its error in turns: 0.05 reads 5 % too much.", ge=-1, le=10)
    odom_yaw_bias: Double = attribute(
        0.0, "The turn to the left that it reads in each metre forward.", unit="rad/m", ge=-10, le=10
    )
    odom_noise: Double = attribute(
        0.0, "Its random error along the path (1 sigma) after a metre. It grows as the root.", unit="m", ge=0, le=10
    )
    odom_yaw_noise: Double = attribute(
        0.0, "Its random error in heading (1 sigma) after a metre or a radian. It grows alike.", unit="rad", ge=0, le=10
    )
