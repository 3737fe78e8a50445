"""A robot's description, its joint states and the TF of its movable joints. They need no node."""

import math
from collections.abc import Mapping

import numpy as np
from geometry_msgs.msg import Transform, TransformStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from wpm_ros.core.rotations import quaternion_from_matrix, rigid_transform
from wpm_ros.engine.robots import RunningRobot
from wpm_ros.ros.frames.frame_tree import FrameTree
from wpm_ros.ros.frames.urdf_text import kinematic_urdf
from wpm_ros.sensors.base.ros.messages import header, quaternion, vector3

States = Mapping[str, tuple[float, float]]
"""The position and the velocity of each joint."""

OWN_JOINT_STATES = "wpm"
"""The `frame_id` of our joint states. ROS makes no use of that field, and it tells them from those of other nodes."""


class RobotMessages:
    """The messages of one robot."""

    def __init__(self, tree: FrameTree, running: RunningRobot) -> None:
        self.robot = running.robot
        paths = {link.path for link in running.links}
        self.links = [frame for path, frame in tree.frames.items() if path in paths]
        self.jointed = {joint: tree.frames[joint.child] for joint in self.robot.joints if joint.child in tree.jointed}
        """The frames whose TF comes from the positions of joints."""
        self._tree = tree
        self._rest_links = {joint: tree.rest_link(frame) for joint, frame in self.jointed.items()}
        self._latest: dict[str, tuple[float, Transform]] = {}

    def description(self) -> String:
        return String(data=self.robot.config.description or kinematic_urdf(self._tree, self.robot, self.links))

    def joint_state(self, states: States, stamp_ns: int) -> JointState:
        return JointState(
            header=header(stamp_ns, OWN_JOINT_STATES),
            name=list(states),
            position=[position for position, _ in states.values()],
            velocity=[velocity for _, velocity in states.values()],
            effort=[math.nan] * len(states),  # This is how ros2_control says that it has none.
        )

    def transforms(self, states: States, stamp_ns: int) -> list[TransformStamped]:
        transforms = []
        for joint, frame in self.jointed.items():
            position = states[joint.name][0]
            if joint.name not in self._latest or self._latest[joint.name][0] != position:
                axes = rigid_transform((0, 0, 0), frame.axes)
                link = self._rest_links[joint] @ axes.T @ joint.moves(np.array([position]))[0] @ axes
                rotation = quaternion(quaternion_from_matrix(link[:3, :3]))
                self._latest[joint.name] = position, Transform(translation=vector3(link[:3, 3]), rotation=rotation)
            parent = header(stamp_ns, self._tree.parent_name(frame))
            transform = self._latest[joint.name][1]
            transforms.append(TransformStamped(header=parent, child_frame_id=frame.name, transform=transform))
        return transforms
