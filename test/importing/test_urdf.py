import math

import numpy as np
import pytest

from robot_files import write
from wpm_ros.core.errors import SceneError
from wpm_ros.importing.description import Box, Cylinder, Mimic
from wpm_ros.importing.robot_file import read_robot_file


def read(folder, body, problems=None):
    path = write(folder, "robot.urdf", f'<robot name="arm">\n{body}\n</robot>')
    return read_robot_file(path, {}, [] if problems is None else problems).model


def joint(name, parent, child, kind="fixed", inside=""):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'


def links(*names):
    return "".join(f'<link name="{name}"/>' for name in names)


def test_poses_compose_along_the_joints_with_roll_before_yaw(tmp_path):
    turn = f'<origin xyz="1 0 0" rpy="{math.pi / 2} 0 {math.pi / 2}"/>'
    body = links("hand", "arm", "base") + joint("b", "arm", "hand", inside='<origin xyz="2 3 5"/>')
    model = read(tmp_path, body + joint("a", "base", "arm", inside=turn))
    assert [link.name for link in model.links] == ["base", "arm", "hand"]
    # The roll takes (2, 3, 5) to (2, -5, 3), and the yaw takes that to (5, 2, 3).
    np.testing.assert_allclose(model.links[2].pose.position, (6, 2, 3), atol=1e-12)


def test_joints_keep_their_axes_limits_and_mimics(tmp_path):
    limits = '<axis xyz="0 3 4"/><limit lower="-1" upper="2" effort="5" velocity="6"/>'
    follows = '<limit effort="1" velocity="1"/><mimic joint="a" multiplier="-2" offset="0.5"/>'
    body = links("x", "y", "z") + joint("a", "x", "y", "revolute", limits) + joint("b", "x", "z", "continuous", follows)
    leader, follower = read(tmp_path, body).joints
    assert (leader.axis, leader.lower, leader.upper, leader.max_effort) == ((0, 0.6, 0.8), -1, 2, 5)
    assert (follower.axis, follower.upper, follower.mimic) == ((1, 0, 0), math.inf, Mimic("a", -2, 0.5))


def test_a_link_has_its_shapes_mass_and_materials(tmp_path):
    visual = '<visual><geometry><box size="1 2 3"/></geometry><material name="sea"/></visual>'
    body = f"""<material name="sea"><color rgba="0 0.5 1 0.25"/></material>
      <link name="a">{visual}
        <collision><origin xyz="0 0 1"/><geometry><cylinder radius="0.5" length="2"/></geometry></collision>
        <inertial><mass value="7"/><inertia ixx="1" ixy="2" ixz="3" iyy="4" iyz="5" izz="6"/></inertial>
      </link><link name="b">{visual}</link>{joint("j", "a", "b")}
      <gazebo reference="a"><mu1>0.3</mu1></gazebo><gazebo reference="b"><material>Gazebo/Red</material></gazebo>"""
    a, b = read(tmp_path, body).links
    (seen,), (solid,) = a.visuals, a.collisions
    assert (seen.geometry, seen.material.color, seen.material.opacity) == (Box((1, 2, 3)), (0, 0.5, 1), 0.25)
    assert (solid.geometry, solid.pose.position, solid.friction) == (Cylinder(0.5, 2), (0, 0, 1), 0.3)
    assert (a.inertial.mass_kg, a.inertial.inertia) == (7, (1, 2, 3, 4, 5, 6))
    assert b.visuals[0].material.color == (1, 0, 0)


def test_a_missing_mesh_and_a_sensor_on_no_link_are_errors_that_leave_the_rest(tmp_path):
    body = """<link name="laser"><visual><geometry><mesh filename="gone.stl"/></geometry></visual>
      <visual><geometry><sphere radius="1"/></geometry></visual></link>
      <gazebo reference="lazer"><sensor name="s" type="imu"/></gazebo>"""
    problems = []
    assert len(read(tmp_path, body, problems).links[0].visuals) == 1
    assert [problem.severity for problem in problems] == ["error", "error"]
    assert "gone.stl" in problems[0].message
    assert "did you mean laser" in problems[1].message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (links("a", "b") + joint("j", "a", "b") + joint("k", "b", "a"), "loop"),
        (links("a") + joint("j", "a", "a"), "loop"),
        (links("a", "b", "c") + joint("j", "a", "c") + joint("k", "a", "b") + joint("l", "b", "c"), "loop"),
        (links("a", "b"), "no joint connects it"),
        (links("a", "a"), "has the name of the link"),
        (links("arm", "b") + joint("j", "armm", "b"), "did you mean arm"),
        (links("a", "b") + joint("j", "a", "b", "hinge"), "type must be one of"),
        (links("a", "b") + joint("j", "a", "b", inside='<origin xyz="0,1 0 0"/>'), "3 finite numbers"),
    ],
)
def test_a_robot_that_cannot_be_built_is_refused_with_its_line(tmp_path, body, message):
    with pytest.raises(SceneError, match=rf"robot\.urdf:2: .*{message}"):
        read(tmp_path, body)
