"""The settings that make a prim a robot, and that name its joints."""

from typing import ClassVar

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Double, String, attribute


class RobotConfig(Config):
    """The settings of a robot, which is a prim with all the links, joints and sensors below it."""

    api_schema: ClassVar[str] = "WpmRobotAPI"
    usd_prefix: ClassVar[str] = "wpm:robot:"

    namespace: String = attribute("", "Goes before the robot's nodes, its relative topics and its TF frames.")
    description: String = attribute("", "The URDF to publish. Empty publishes one of the links and joints alone.")
    joint_states_topic: String = attribute("joint_states", "Where to publish the joints' positions. Empty is nowhere.")
    follow_joint_states: String = attribute("", "A JointState topic whose positions the joints take.")


class JointConfig(Config):
    """The settings of a robot's revolute or prismatic joint."""

    api_schema: ClassVar[str] = "WpmJointAPI"
    usd_prefix: ClassVar[str] = "wpm:joint:"

    name: String = attribute("", "The joint's name in `joint_states`. Empty takes the prim's.")
    mimic: String = attribute("", "The name of another joint of the robot, whose position sets this one's.")
    mimic_multiplier: Double = attribute(1.0, "What the other joint's position is multiplied by.")
    mimic_offset: Double = attribute(0.0, "What is added to that, in radians or metres.")
    wheel_radius: Double = attribute(0.0, "Makes the joint a wheel, which rolls as the base drives.", unit="m", ge=0)
