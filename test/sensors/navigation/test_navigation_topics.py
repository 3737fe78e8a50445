"""The IMU, magnetometer, barometer, GPS and cameras, as another process sees them."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from pxr import Gf
from sensor_msgs.msg import NavSatStatus

import stages
from driver_kit import MS, links, make_body, points, send_tf, stamps_ms, xyz
from mounts import mount
from stages import saved
from wpm_ros import ConfigError
from wpm_ros.ros.testing import DriverProcess
from wpm_ros.sensors.navigation.config import ImuConfig

ORIGIN = [47.747944, -122.163917, 5.02]
RIG = f"""
sensors:
  - {{name: imu, preset: imu, parent: /World/Robot, xyz: [0.5, 0, 0], rpy_deg: [180, 0, 0]}}
  - {{name: mag, preset: magnetometer, parent: /World/Robot, overrides: {{geodetic_origin: {ORIGIN}}}}}
  - {{name: baro, preset: barometer, parent: /World/Robot}}
  - {{name: gps, preset: gps, parent: /World/Robot, overrides: {{geodetic_origin: {ORIGIN}}}}}
  - {{name: lidar, preset: velodyne_vlp16, parent: /World/Robot, xyz: [0, 0, 1.3]}}
  - name: camera
    preset: camera
    parent: /World/Robot
    xyz: [0.1, 0.04, 1.25]
    rpy_deg: [5, 8, -12]
    overrides: {{width: 320, height: 200}}
  - name: thermal
    preset: thermal_camera
    parent: /World/Robot
    xyz: [0, 0, 1]
    overrides: {{width: 80, height: 60, optical_frame_id: thermal_lens}}
"""
EXACT = {"accNoise": 0.0, "gyroNoise": 0.0}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nexus")
    stage = stages.new_stage(folder / "scene.usda")
    stages.add_ground(stage, "concrete")
    stages.add_sheet(stage, "/World/Wall", (12, 0, 0), base="concrete", rotation=(0, 0, 20))
    stages.add_box(stage, "/World/Crate", (5, 1.5, 0.75), 1.5, "wood", rotation=(0, 0, 30))
    stages.add_box(stage, "/World/Pillar", (7, -3, 2), (1, 1, 4), "skin")
    robot = stages.add_xform(stage, "/World/Robot")
    make_body(robot, frame_id="base_link", cmd_vel_topic="cmd_vel", cmd_vel_timeout=5.0, max_linear_acceleration=2.0)
    (folder / "rig.yaml").write_text(RIG)
    with DriverProcess(saved(stage), rig=str(folder / "rig.yaml")) as driver:
        yield driver


@pytest.fixture
def driver(running):
    running.reset()
    return running


def matrix(link):
    rotation, transform = link.transform.rotation, np.eye(4)
    transform[:3, :3] = np.array(Gf.Matrix3d(Gf.Quatd(rotation.w, *xyz(rotation)))).T
    transform[:3, 3] = xyz(link.transform.translation)
    return transform


def pixels(image, dtype):
    assert len(image.data) == image.step * image.height
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width, -1).squeeze()


def test_standard_messages_have_ros_units_frames_and_covariances(driver):
    topics = ("/imu/imu", "/mag/mag", "/baro/pressure", "/baro/temperature", "/gps/fix", "/gps/velocity", "/tf_static")
    imus, fields, pressures, temperatures, fixes, velocities, static = map(driver.subscribe, topics)
    driver.publish("/cmd_vel", Twist(linear=Vector3(x=0.5)))
    driver.step(0.62)
    assert stamps_ms(imus) == list(range(4, 621, 4))
    imu, tree = imus[-1], links(static)
    # It hangs upside down, which TF undoes.
    upright = matrix(tree["base_link", imu.header.frame_id])[:3, :3] @ xyz(imu.linear_acceleration)
    assert upright == pytest.approx([0, 0, 9.81], abs=0.1)
    assert np.abs([*xyz(imu.orientation), imu.orientation.w]) == pytest.approx([0.5**0.5, 0.5**0.5, 0, 0])
    assert imu.linear_acceleration_covariance == pytest.approx(0.02**2 * np.eye(3).ravel())
    assert imu.angular_velocity_covariance == pytest.approx(0.002**2 * np.eye(3).ravel())
    assert imu.orientation_covariance[0] > 0

    assert xyz(fields[-1].magnetic_field) == pytest.approx([18.3e-6, -4.9e-6, -49.1e-6], abs=1.5e-6)
    assert fields[-1].magnetic_field_covariance[4] == pytest.approx(0.3e-6**2, rel=1e-6, abs=0)
    assert (pressures[-1].fluid_pressure, pressures[-1].variance) == (pytest.approx(101325, abs=10), 4)
    assert temperatures[-1].temperature == pytest.approx(25)

    assert [fixes[-1].latitude, fixes[-1].longitude, fixes[-1].altitude] == pytest.approx(ORIGIN, abs=1e-5)
    assert (fixes[-1].header.frame_id, fixes[-1].status.status) == ("gps", NavSatStatus.STATUS_FIX)
    assert xyz(velocities[-1].twist.linear) == pytest.approx([0, 0.5, 0], abs=1e-6)
    in_world = matrix(tree["world", velocities[-1].header.frame_id])[:3, :3] @ xyz(velocities[-1].twist.linear)
    assert in_world == pytest.approx([0.5, 0, 0], abs=1e-6)


def test_an_imu_on_a_commanded_base_feels_the_turn_and_batches_are_atomic(driver):
    imus, fixes = map(driver.subscribe, ("/imu/imu", "/gps/fix"))
    driver.set("imu", EXACT | {"rate": 100})
    driver.set("gps", {"fixType": 1})
    with pytest.raises(ConfigError, match="accNoise"):
        driver.set("imu", {"rate": 50, "accNoise": -1})
    driver.publish("/cmd_vel", Twist(linear=Vector3(x=1.0), angular=Vector3(z=0.4)))
    driver.step(1)
    driver.set("imu", {"accNoise": 0.02, "gyroNoise": 0.002, "rate": 250})
    driver.set("gps", {"fixType": 3})
    assert len(imus) == 100
    assert max(abs(imu.linear_acceleration.x) for imu in imus) == pytest.approx(2, abs=0.05)
    assert xyz(imus[-1].linear_acceleration) == pytest.approx([-0.5 * 0.4**2, -0.4, -9.81], abs=0.005)
    assert xyz(imus[-1].angular_velocity) == pytest.approx([0, 0, -0.4], abs=1e-6)
    assert fixes[-1].status.status == NavSatStatus.STATUS_NO_FIX


def test_lidar_points_land_on_the_same_surfaces_in_the_depth_image(driver):
    topics = ("/lidar/points", "/camera/depth", "/camera/image", "/camera/camera_info", "/tf_static")
    clouds, depths, images, infos, static = map(driver.subscribe, topics)
    driver.step(0.1)
    tree, info = links(static), infos[0]
    assert info.header == depths[0].header == images[0].header
    assert (images[0].encoding, pixels(images[0], "u1").shape, depths[0].encoding) == ("rgb8", (200, 320, 3), "32FC1")

    optical = matrix(tree["base_link", "camera"]) @ matrix(tree["camera", info.header.frame_id])
    to_optical = np.linalg.inv(optical) @ matrix(tree["base_link", clouds[0].header.frame_id])
    cloud = points(clouds[0]).ravel()
    u, v, z = info.p.reshape(3, 4) @ to_optical @ [cloud["x"], cloud["y"], cloud["z"], np.ones(len(cloud))]
    seen = (z > 0) & (u > 0) & (u < z * (info.width - 1)) & (v > 0) & (v < z * (info.height - 1))
    columns, rows, z = (u / z)[seen].astype(int), (v / z)[seen].astype(int), z[seen]
    around = np.array([pixels(depths[0], "f4")[rows + down, columns + right] for down in (0, 1) for right in (0, 1)])
    # The rest are at the edges of the crate and the pillar, which hide different things from the two sensors.
    agree = (around.min(0) - 0.1 < z) & (z < around.max(0) + 0.1)
    assert len(z) > 4000
    assert agree.mean() > 0.99
    assert np.histogram(z[agree], [4, 5.5, 7.5, 20])[0].min() > 200


def test_in_an_east_north_up_world_the_gps_velocity_frame_is_the_worlds(wpm_driver, tmp_path):
    stages.new_stage(tmp_path / "scene.usda").Save()
    gps = f"{{name: gps, preset: gps, overrides: {{geodetic_origin: {ORIGIN}}}}}"
    (tmp_path / "rig.yaml").write_text(f"world_axes: enu\nsensors: [{gps}]")
    driver = wpm_driver(tmp_path / "scene.usda", rig=str(tmp_path / "rig.yaml"))
    static = driver.subscribe("/tf_static")
    driver.wait_for(lambda: ("world", "gps_enu") in links(static))
    assert matrix(links(static)["world", "gps_enu"]) == pytest.approx(np.eye(4))


def test_the_thermal_image_is_in_hundredths_of_a_kelvin(driver):
    images, radiances, infos = map(driver.subscribe, ("/thermal/image", "/thermal/radiance", "/thermal/camera_info"))
    driver.step(0.1)
    assert (images[0].encoding, images[0].header.frame_id) == ("mono16", "thermal_lens")
    assert (infos[0].width, infos[0].height) == (40, 30)
    assert pixels(images[0], "u2").max() / 100 == pytest.approx(273.15 + 33, abs=0.6)
    assert pixels(radiances[0], "f4").argmax() == pixels(images[0], "u2").argmax()


def test_an_imu_in_a_second_process_is_on_time_and_has_the_same_bytes(wpm_driver, tmp_path):
    stage = stages.new_stage(tmp_path / "scene.usda")
    robot = stages.add_xform(stage, "/World/Robot", (1, 2, 0), (0, 0, -10))
    make_body(robot, frame_id="base_link", cmd_vel_topic="cmd_vel")
    for name in ("Here", "There"):
        mount(stage, ImuConfig, (0.3, 0.1, 0), path=f"/World/Robot/{name}", free_mount=True, rate=50, **EXACT)
    primary = wpm_driver(saved(stage), sensors="here")
    wpm_driver(
        saved(stage), beside=primary, ros_args=["-r", "__node:=second"], primary=False, sensors="there", max_lag=600
    )
    here, there, reports = map(primary.subscribe, ("/here/imu", "/there/imu", "/diagnostics"))
    primary.wait_for(lambda: sum(item.name == "/there" for report in reports for item in report.status) >= 2)
    primary.publish("/cmd_vel", Twist(linear=Vector3(x=1.0), angular=Vector3(z=0.4)))
    primary.step(0.1)
    primary.wait_for(lambda: len(there) == 5, "the second process's samples")
    assert stamps_ms(here) == stamps_ms(there) == [20, 40, 60, 80, 100]
    for ours, theirs in zip(here, there, strict=True):
        assert (ours.linear_acceleration, ours.angular_velocity) == (
            theirs.linear_acceleration,
            theirs.angular_velocity,
        )
    assert there[-1].linear_acceleration.x > 2


def test_an_imu_that_follows_jittery_tf_is_smooth_through_a_teleport(wpm_driver, tmp_path):
    stages.new_stage(tmp_path / "scene.usda").Save()
    (tmp_path / "rig.yaml").write_text("sensors: [{name: imu, preset: imu, parent: 'tf:base_link'}]")
    driver = wpm_driver(tmp_path / "scene.usda", rig=str(tmp_path / "rig.yaml"), parameters={"imu": EXACT})
    imus = driver.subscribe("/imu/imu")
    for time_ms in [0, *(np.arange(20, 1400, 20) + np.random.default_rng(0).integers(-6, 7, 69)).tolist()]:
        yaw = 0.5 * time_ms / 1000 + 2 * (time_ms > 600)
        send_tf(driver, "world", "base_link", time_ms * MS, (4 * np.sin(yaw), 4 - 4 * np.cos(yaw), 0), yaw)
    driver.step(1.2)
    assert stamps_ms(imus) == list(range(4, 1081, 4))
    assert np.abs(np.array([xyz(imu.linear_acceleration) for imu in imus]) - [0, 1, 9.81]).max() < 0.15
    assert np.abs(np.array([xyz(imu.angular_velocity) for imu in imus]) - [0, 0, 0.5]).max() < 0.001
