import math

import numpy as np
import pytest

from robot_files import DRIVE, IMU, RAYS, rover, world
from wpm_ros.engine.loading import load


def loaded(folder, **parts):
    return load(world(folder), robot=rover(folder, **parts))


def values_of(folder, sensor):
    result = loaded(folder, sensors=sensor)
    assert [problem for problem in result.problems if problem.severity == "error"] == []
    (found,) = result.sensors
    return found.kind.config_type.from_flat(found.definition.values).flat()


def noise(stddev):
    return f'<noise type="gaussian"><stddev>{stddev}</stddev></noise>'


def axes(*deviations):
    return "".join(f"<{axis}>{noise(value)}</{axis}>" for axis, value in zip("xyz", deviations, strict=True))


def classic(library, inside):
    return f'<plugin name="bridge" filename="libgazebo_ros_{library}.so">{inside}</plugin>'


IMAGE = "<horizontal_fov>1.5707963</horizontal_fov><image><width>8</width><height>6</height></image>"
SCAN_OUT = "<ros><namespace>/r</namespace><remapping>~/out:=scan</remapping></ros>"
SENSORS = {
    "gpu_lidar": (
        f"<topic>/l</topic><update_rate>7</update_rate><lidar>{RAYS}{noise(0.02)}</lidar>",
        {"topics": ("scan:=l", "points:=l/points"), "frameRate": (7, 1), "range_noise_m": 0.02, "farRangeM": 12},
    ),
    "ray": (
        f"<ray>{RAYS}</ray>"
        + classic(
            "ray_sensor", f"{SCAN_OUT}<output_type>sensor_msgs/LaserScan</output_type><frame_name>f</frame_name>"
        ),
        {"topics": ("scan:=r/scan",), "frame_id": "f", "nearRangeM": 0.1},
    ),
    "gpu_ray": (f"<ray>{RAYS}</ray>" + classic("ray_sensor", ""), {"topics": ("points:=bridge/out",)}),
    "lidar": (f"<ray>{RAYS}</ray>" + classic("laser", "<topicName>old</topicName>"), {"topics": ("scan:=old",)}),
    "imu": (
        f"<imu><angular_velocity>{axes(0.5, 0.5, 0.5)}</angular_velocity></imu>",
        {"gyroNoise": 0.5, "accNoise": 0, "frame_id": "laser"},
    ),
    "magnetometer": (f"<magnetometer>{axes(1e-6, 2e-6, 0)}</magnetometer>", {"noise": (0.01, 0.02, 0)}),
    "air_pressure": (f"<air_pressure><pressure>{noise(3)}</pressure></air_pressure>", {"noise": 0.03}),
    "gps": (
        f"<gps><position_sensing><horizontal>{noise(2)}</horizontal></position_sensing></gps>",
        {"position_noise": (2, 2, 0)},
    ),
    "navsat": ("<topic>fix</topic><update_rate>2</update_rate>", {"topics": ("fix:=fix",), "rate": 2}),
    "sonar": ("<sonar><min>0.2</min><max>2</max><radius>2</radius></sonar>", {"blanking_m": 0.2, "azSpanDeg": 90}),
    "camera": (
        f"<topic>eye/image</topic><camera>{IMAGE}<optical_frame_id>o</optical_frame_id></camera>",
        {"topics": ("image:=eye/image", "camera_info:=eye/camera_info"), "optical_frame_id": "o", "width": 8},
    ),
    "depth": (
        f"<camera>{IMAGE}</camera>" + classic("camera", "<camera_name>c</camera_name>"),
        {
            "topics": (
                "image:=c/image_raw",
                "camera_info:=c/camera_info",
                "depth:=c/depth/image_raw",
                "points:=c/points",
            )
        },
    ),
    "rgbd_camera": (
        f"<topic>c</topic><camera>{IMAGE}</camera>",
        {
            "topics": ("image:=c/image", "depth:=c/depth_image", "camera_info:=c/camera_info", "points:=c/points"),
            "horizontal_fov": 90,
        },
    ),
    "depth_camera": (
        (
            f"<camera>{IMAGE}<distortion><k1>-0.25</k1><k3>0.5</k3><p2>0.125</p2></distortion>"
            "<lens><intrinsics><fx>9</fx><fy>8</fy><cx>4</cx><cy>2</cy></intrinsics></lens></camera>"
        ),
        {"intrinsics": (9, 8, 4, 2), "distortion": (-0.25, 0, 0, 0.125, 0.5), "horizontal_fov": 0},
    ),
    "wideanglecamera": (
        f"<camera>{IMAGE}<lens><type>equidistant</type></lens></camera>",
        {"intrinsics": (16 / math.pi, 16 / math.pi, 3.5, 2.5), "distortion_model": "equidistant"},
    ),
    "thermal": (f"<camera>{IMAGE}</camera>", {"width": 16, "height": 12}),
}


@pytest.mark.parametrize("kind", SENSORS)
def test_a_sensor_keeps_its_settings(tmp_path, kind):
    inside, expected = SENSORS[kind]
    values = values_of(tmp_path, f'<sensor name="s" type="{kind}">{inside}</sensor>')
    for name, value in expected.items():
        assert values[name] == (value if name in ("topics", "frame_id", "optical_frame_id") else pytest.approx(value))


def test_an_imu_keeps_its_biases(tmp_path):
    gyro = "<mean>0.25</mean><bias_mean>0.5</bias_mean><bias_stddev>0.125</bias_stddev>"
    accel = "<dynamic_bias_stddev>0.01</dynamic_bias_stddev>"
    accel += "<dynamic_bias_correlation_time>200</dynamic_bias_correlation_time>"
    parts = f"<angular_velocity><z><noise>{gyro}</noise></z></angular_velocity>"
    parts += f"<linear_acceleration><x><noise>{accel}</noise></x></linear_acceleration>"
    values = values_of(tmp_path, f'<sensor name="s" type="imu"><imu>{parts}</imu></sensor>')
    assert (values["gyro_bias"], values["gyro_bias_drift"]) == ((0, 0, 0.75), 0.125)
    # A Gauss-Markov process settles at its density times the root of half its correlation time.
    assert (values["accel_bias_drift"], values["correlation_time"]) == (pytest.approx(0.1), 200)


def test_a_lidar_of_several_rings_scans_with_its_middle_one(tmp_path):
    rings = "<vertical><samples>3</samples><min_angle>-0.1</min_angle><max_angle>0.1</max_angle></vertical></scan>"
    values = values_of(
        tmp_path, f'<sensor name="s" type="lidar"><lidar>{RAYS.replace("</scan>", rings)}</lidar></sensor>'
    )
    np.testing.assert_allclose(np.radians(values["firingPattern.p001.elevationDeg"]), (-0.1, 0, 0.1), atol=1e-7)
    assert values["scan_ring"] == 1


def current(system, inside=""):
    return f'<plugin name="drive" filename="{system}">{inside}</plugin>'


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        (DRIVE, {"kind": "differential", "max_linear_speed": 0.5, "max_linear_acceleration": 1, "odom_topic": "odom"}),
        (
            current("ignition-gazebo-mecanum-drive-system", "<max_velocity>2</max_velocity>"),
            {"kind": "omnidirectional", "max_angular_speed": 2, "cmd_vel_topic": "model/rover/cmd_vel"},
        ),
        (
            current(
                "gz-sim-ackermann-steering-system",
                f"<wheel_base>2</wheel_base><steering_limit>{math.pi / 6}</steering_limit>",
            ),
            {"kind": "ackermann", "min_turning_radius": pytest.approx(4)},
        ),
        (
            classic(
                "diff_drive",
                "<ros><remapping>cmd_vel:=go</remapping></ros><odometry_frame>start</odometry_frame>"
                "<max_wheel_acceleration>1</max_wheel_acceleration><wheel_separation>0.5</wheel_separation>",
            ),
            {"cmd_vel_topic": "go", "odom_frame": "start", "max_angular_acceleration": 4},
        ),
        (
            classic("skid_steer_drive", "<commandTopic>skid</commandTopic>"),
            {"kind": "differential", "cmd_vel_topic": "skid"},
        ),
        (classic("planar_move", ""), {"kind": "omnidirectional", "cmd_vel_topic": "cmd_vel", "frame_id": "base_link"}),
    ],
)
def test_a_drive_plugin_becomes_a_base(tmp_path, plugin, expected):
    (base,) = (body for body in loaded(tmp_path, sensors=IMU, plugins=plugin).bodies if body.config.cmd_vel_topic)
    assert {name: getattr(base.config, name) for name in expected} == expected


def test_what_is_not_simulated_is_named_once(tmp_path):
    bumpers = '<sensor name="left" type="contact"/><sensor name="right" type="contact"/>'
    problems = loaded(tmp_path, sensors=IMU + bumpers, plugins=DRIVE + 2 * current("libbattery.so")).problems
    warnings = [problem.message for problem in problems if problem.severity == "warning"]
    assert len(warnings) == 2
    assert "libbattery.so is not simulated (and 1 more" in warnings[0]
    assert "'contact' are not simulated (and 1 more" in warnings[1]


def test_a_sensor_that_we_refuse_is_an_error_that_leaves_the_others(tmp_path):
    blind = '<sensor name="eye" type="camera"><camera><image><width>0</width></image></camera></sensor>'
    result = loaded(tmp_path, sensors=IMU + blind)
    (error,) = (problem for problem in result.problems if problem.severity == "error")
    assert "is left out: " in error.message
    assert "width" in error.message
    assert len(result.sensors) == 1
