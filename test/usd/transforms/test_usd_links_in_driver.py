"""A jointed link follows a base that ROS moves, and hangs below it in TF."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from pxr import UsdPhysics

import stages
from driver_kit import FIRE_TIMES_S, MS, add_fan, links, make_body, points, send_tf, xyz
from stages import WALL_X, saved, wall_stage


@pytest.mark.parametrize("source", ["cmd_vel", "tf"])
def test_a_jointed_lidar_rides_on_the_base(wpm_driver, tmp_path, source):
    stage = wall_stage(tmp_path / "scene.usda")
    mast = stages.add_xform(stage, "/World/Mast", (0.5, 0, 1))
    add_fan(stage, "/World/Mast/Lidar")
    cart = stages.add_xform(stage, "/World/Cart")
    joint = UsdPhysics.FixedJoint.Define(stage, "/World/Joint")
    joint.CreateBody0Rel().AddTarget(mast.GetPath())
    joint.CreateBody1Rel().AddTarget(cart.GetPath())
    if source == "cmd_vel":
        make_body(cart, cmd_vel_topic="cmd_vel", max_linear_acceleration=2.0)
    else:
        make_body(cart, follow_frame="cart")
    driver = wpm_driver(saved(stage))
    clouds, static = driver.subscribe("/lidar/points"), driver.subscribe("/tf_static")

    times_s = 0.2 + FIRE_TIMES_S
    if source == "cmd_vel":
        driver.publish("/cmd_vel", Twist(linear=Vector3(x=0.8)))
        travelled_m = times_s**2
    else:
        send_tf(driver, "world", "cart", 0, (0, 0, 0))
        send_tf(driver, "world", "cart", 1000 * MS, (3, 0, 0))
        travelled_m = 3 * times_s
    driver.step(0.3)
    driver.wait_for(lambda: len(clouds) >= 3)
    np.testing.assert_allclose(points(clouds[2])["x"], WALL_X - 0.5 - travelled_m, atol=1e-3)
    assert xyz(links(static)["cart", "lidar"].transform.translation) == pytest.approx([0.5, 0, 1])
