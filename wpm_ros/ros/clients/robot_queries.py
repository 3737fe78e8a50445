"""A running driver's joints, odometry and top view, with the methods that `Simulation` has for them."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wpm_ros import srv
from wpm_ros.bodies.driven_base import TICK_NS
from wpm_ros.core.frame import Frame
from wpm_ros.ros.clients.world_edits import WorldEdits
from wpm_ros.sensors.base.ros.messages import nanoseconds


class RobotQueries(WorldEdits):
    """These methods call the driver's services, as those that edit its world do."""

    def set_joints(self, path: str, positions: Mapping[str, float], *, teleport: bool = False) -> None:
        """Gives a robot's joints positions by name, in radians or metres: during the next step, or at once."""
        values = [float(position) for position in positions.values()]
        request = srv.SetJoints.Request(path=path, names=list(positions), positions=values, teleport=bool(teleport))
        self._edit("set_joints", srv.SetJoints, request)

    def joints(self, path: str) -> dict[str, float]:
        """The position of each of a robot's movable joints, now."""
        response = self._edit("set_joints", srv.SetJoints, srv.SetJoints.Request(path=path))
        return dict(zip(response.names, response.positions, strict=True))

    def odometry(self, path: str) -> Frame:
        """What a base's odometry reads at its latest tick, with the channels of `Simulation.odometry`."""
        response = self._edit("odometry", srv.GetOdometry, srv.GetOdometry.Request(path=path))
        pose, twist, time_ns = response.pose.pose, response.twist.twist, nanoseconds(response.stamp)
        vectors = {"position": pose.position, "linear_velocity": twist.linear, "angular_velocity": twist.angular}
        channels = {name: np.array([each.x, each.y, each.z]) for name, each in vectors.items()}
        channels["orientation"] = np.array([getattr(pose.orientation, axis) for axis in "xyzw"])
        channels["pose_covariance"] = np.reshape(response.pose.covariance, (6, 6))
        channels["twist_covariance"] = np.reshape(response.twist.covariance, (6, 6))
        return Frame(path, time_ns // TICK_NS, time_ns, time_ns, {}, channels)

    def save_top_view(self, file: str | os.PathLike[str]) -> None:
        """Saves a PNG picture of the world from above as it is now, with the paths taken and the collisions."""
        response = self._call("top_view", srv.GetTopView, srv.GetTopView.Request())
        if not response.success:
            raise RuntimeError(f"top_view failed: {response.message}")
        Path(file).write_bytes(response.png)
