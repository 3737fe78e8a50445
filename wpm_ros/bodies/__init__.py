"""Bodies: prims that TF, a trajectory file or `cmd_vel` moves, or that have a TF frame or odometry of their own."""

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.reader import Body, read_bodies

__all__ = ["Body", "BodyConfig", "read_bodies"]
