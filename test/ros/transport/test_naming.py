"""ROS names for prims."""

from wpm_ros.ros.transport.naming import snake_case, unique_names


def test_prim_names_become_legal_snake_case():
    names = ["FrontLidar", "IMUFront", "Lidar2D", "OS1_64", "_Left__Cam_", "Größe", "_3D", "雷达"]
    expected = ["front_lidar", "imu_front", "lidar2d", "os1_64", "left_cam", "gr_e", "prim_3d", "prim"]
    assert list(map(snake_case, names)) == expected


def test_clashing_names_take_their_parents_with_a_warning():
    wanted = {"/W/A/Mast/L": "l", "/W/B/Mast/L": "l", "/W/Imu": "imu", "/Wpm": "wpm"}
    problems = []
    assert list(unique_names(wanted, ["wpm"], problems).values()) == ["a_mast_l", "b_mast_l", "imu", "wpm_2"]
    assert [problem.prim for problem in problems] == ["/W/A/Mast/L", "/W/B/Mast/L", "/Wpm"]
