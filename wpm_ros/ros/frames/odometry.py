"""Odometry messages. They need no node."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Pose
from nav_msgs.msg import Odometry
from numpy.typing import ArrayLike
from std_msgs.msg import Header

from wpm_ros.core.rotations import quaternion_from_matrix
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.ros.frames.frame_tree import FrameTree, PrimFrame
from wpm_ros.sensors.base.ros.messages import header, pose_from_matrix, set_xyz

ODOMETRY_PERIOD_NS = 20_000_000
_DIFFERENCE_NS = 1_000_000


def odometry(pose_header: Header, child: str, pose: Pose, linear: ArrayLike, angular: ArrayLike) -> Odometry:
    """A message with velocities in the child's axes. The covariances are zero, since the values are exact."""
    message = Odometry(header=pose_header, child_frame_id=child)
    message.pose.pose = pose
    set_xyz(message.twist.twist.linear, linear)
    set_xyz(message.twist.twist.angular, angular)
    return message


def ground_truth_topics(tree: FrameTree) -> list[tuple[str, PrimFrame]]:
    return [
        (frame.body.config.ground_truth_topic, frame)
        for frame in tree.frames.values()
        if frame.body and frame.body.config.ground_truth_topic
    ]


def ground_truth(tree: FrameTree, frame: PrimFrame, times_ns: Sequence[int], origin_ns: int = 0) -> list[Odometry]:
    """The frame's pose in the world at each scene time, and its velocity over the millisecond before.

    A later pose may not be known yet, so the difference is not centred.
    """
    if not times_ns:
        return []
    times = np.array(times_ns, np.int64)
    # The nanosecond leaves out a jump at that very time, such as the start of a loop.
    earlier = np.maximum(times - 1 - _DIFFERENCE_NS, 0)
    poses, before, after = np.split(tree.poses(frame, np.concatenate([times, earlier, earlier + _DIFFERENCE_NS])), 3)
    into_body = np.swapaxes(before[:, :3, :3] + after[:, :3, :3], 1, 2) / 2
    rate_hz = NS_PER_S / _DIFFERENCE_NS
    linear = (into_body @ (after - before)[:, :3, 3:])[..., 0] * rate_hz
    angular = 2 * quaternion_from_matrix(np.swapaxes(before[:, :3, :3], 1, 2) @ after[:, :3, :3])[:, :3] * rate_hz
    return [
        odometry(header(time_ns + origin_ns, tree.world), frame.name, pose_from_matrix(pose), velocity, spin)
        for time_ns, pose, velocity, spin in zip(times_ns, poses, linear, angular, strict=True)
    ]
