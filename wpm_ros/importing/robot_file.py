"""Reads the file of one robot, be it URDF, SDF or the xacro form of either."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from wpm_ros.importing.description import Model
from wpm_ros.importing.finder import Finder
from wpm_ros.importing.sdf import read_sdf_robot
from wpm_ros.importing.urdf import read_urdf
from wpm_ros.importing.xml_file import expanded_text, read_xml
from wpm_ros.scene.data import Problem


class RobotFile(NamedTuple):
    """This is what a robot's file holds."""

    model: Model
    urdf: str
    """The file as plain URDF, or empty if it is SDF."""


def read_robot_file(path: Path, args: Mapping[str, str], problems: list[Problem]) -> RobotFile:
    """Reads a robot, with these xacro arguments. The root element tells the format. Raises SceneError."""
    finder = Finder(path)
    root = read_xml(path, finder, args, problems)
    if root.tag == "robot":
        return RobotFile(read_urdf(root, finder, problems), expanded_text(path, finder, args))
    if root.tag != "sdf":
        raise root.refusal("is not a robot, whose file starts with <robot> or <sdf>")
    return RobotFile(read_sdf_robot(root, finder, problems), "")
