"""An imported robot, which is solid by its collision shapes."""

import math

import pytest

from solid_worlds import floor, wall, write_world
from wpm_ros import Simulation

WHEEL = """<link name="{side}"><collision><origin rpy="1.5707963 0 0"/>
    <geometry><cylinder radius="0.05" length="0.02"/></geometry></collision></link>
  <joint name="{side}_joint" type="continuous"><parent link="base_link"/><child link="{side}"/>
    <origin xyz="0 {y} 0"/><axis xyz="0 1 0"/></joint>"""
ROBOT = f"""<robot name="cart">
  <link name="base_link"><collision><origin xyz="-0.05 0 0.05"/>
    <geometry><box size="0.4 0.25 0.15"/></geometry></collision></link>
  {WHEEL.format(side="left", y=0.15)}{WHEEL.format(side="right", y=-0.15)}
  <gazebo><plugin name="gz::sim::systems::DiffDrive" filename="gz-sim-diff-drive-system">
    <left_joint>left_joint</left_joint><right_joint>right_joint</right_joint>
    <wheel_separation>0.3</wheel_separation><wheel_radius>0.05</wheel_radius>
  </plugin></gazebo>
</robot>"""
RIG = "robots: [{name: cart, file: cart.urdf}]\nsensors: [{name: imu, preset: imu}]\n"


def test_it_stands_on_its_wheels_turns_and_stops_at_a_wall_with_one_contact(tmp_path):
    (tmp_path / "cart.urdf").write_text(ROBOT)
    (tmp_path / "rig.yaml").write_text(RIG)
    sim = Simulation(write_world(tmp_path, floor(), wall(-1)), rig=tmp_path / "rig.yaml", device="cpu", strict=True)
    sim.drive("cart", 0, math.pi / 4)
    sim.step(4)
    sim.drive("cart", 0, 0)
    sim.step(1)
    assert sim.pose("cart")[0] == pytest.approx((0, 0, 0.05), abs=1e-3)
    assert sim.contacts == []
    sim.drive("cart", 0.5, 0)
    sim.step(3)
    assert sim.pose("cart")[0] == pytest.approx((-0.85, 0, 0.05), abs=5e-3)
    assert [contact.other for contact in sim.contacts] == ["/World/wall"]
