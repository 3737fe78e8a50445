import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3

from driver_kit import links, xyz
from robot_files import WALL_X, cart, rover, world, write


@pytest.mark.parametrize("is_urdf", [True, False], ids=["urdf", "sdf"])
def test_a_gazebo_robot_drives_and_publishes_under_its_own_names(tmp_path, wpm_driver, is_urdf):
    robot = rover(tmp_path) if is_urdf else write(tmp_path, "cart.sdf", f'<sdf version="1.9">{cart()}</sdf>')
    driver = wpm_driver(world(tmp_path), robot=robot, robot_pose=(1, 0.5, 0, 0), strict=True)
    scans, odometry, moving, fixed = map(driver.subscribe, ("/scan", "/odom", "/tf", "/tf_static"))
    imu = driver.subscribe("/imu") if is_urdf else None
    driver.publish("/cmd_vel", Twist(linear=Vector3(x=2.0)))
    driver.step(2)

    travelled = 0.5 * 2 - 0.5**2 / 2
    assert (odometry[-1].header.frame_id, odometry[-1].child_frame_id) == ("odom", "base_link")
    assert odometry[-1].pose.pose.position.x == pytest.approx(travelled, abs=0.011)
    assert driver.pose(robot.name.partition(".")[0])[0][0] == pytest.approx(1 + travelled, abs=0.011)
    assert ("odom", "base_link") in links(moving)
    parents = {child: (parent, xyz(item.transform.translation)) for (parent, child), item in links(fixed).items()}
    frame, offset = "laser", np.zeros(3)
    while frame != "base_link":
        frame, step = parents[frame]
        offset += step
    np.testing.assert_allclose(offset, (0.25, 0, 0.5), atol=1e-6)

    scan = scans[-1]
    assert (len(scans), scan.header.frame_id, scan.range_max) == (10, "laser", 12)
    assert (scan.angle_min, scan.angle_increment) == pytest.approx((-0.5, 0.05), abs=1e-5)
    stamp_s = scan.header.stamp.sec + scan.header.stamp.nanosec / 1e9
    gap = WALL_X - 1.25 - (0.5 * stamp_s - 0.5**2 / 2)
    np.testing.assert_allclose(scan.ranges, gap / np.cos(np.linspace(-0.5, 0.5, 21)), atol=0.011)
    if imu is not None:
        assert imu[10].header.frame_id == "laser"
        assert xyz(imu[10].linear_acceleration) == pytest.approx([1, 0, 9.81], abs=0.01)
