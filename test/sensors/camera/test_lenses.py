"""OpenCV is the judge here: it projects, detects, rectifies and matches with only our published calibration."""

import cv2
import numpy as np
import pytest
from pxr import Gf, Sdf, UsdGeom

import stages
from mounts import BODY, SENSOR, body_stage, camera
from textured import add_panel, add_texture, save_image
from wpm_ros import ConfigError, Simulation
from wpm_ros.sensors.camera.config import ThermalCameraConfig

OPTICAL_FROM_WORLD = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]], float)
BARREL = [-0.28, 0.09, 0.002, -0.003, -0.01]
CAMERA_INFO = """image_width: 128
image_height: 96
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [100., 0., 60.5,
         0., 104., 50.5,
         0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 5e-2, 0, 0, 0]
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [90, 0, 60.5, -9, 0, 90, 50.5, 0, 0, 0, 1, 0]}
"""


def room(**values):
    stage = body_stage()
    stages.add_box(stage, "/World/Room", (0, 0, 0), 10)
    return stage, camera(stage, **{"width": 64, "height": 48} | values)


def first_frame(stage, device="cpu"):
    return Simulation(stage, device=device, strict=True).step(0.1)[0]


def calibration(frame):
    return np.array(frame.params["camera_matrix"]), np.array(frame.params["distortion_coefficients"])


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", []),
        ("plumb_bob", BARREL),
        ("rational_polynomial", [2.1, 0.7, 0.01, -0.02, 0.02, 2.4, 1.3, 0.2, 0.01, -0.004, 0.02, 0.003]),
        ("equidistant", [0.05, -0.02, 0.01, -0.002]),
    ],
)
def test_opencv_projects_each_point_of_the_cloud_onto_its_own_pixel(device, model, distortion):
    stage, _ = room(intrinsics=[56, 60, 30, 25], distortion_model=model, distortion=distortion, extras=["points"])
    frame = first_frame(stage, device)
    points = frame["points"].reshape(-1, 1, 3).astype(float)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixels = project(points, np.zeros(3), np.zeros(3), *calibration(frame))[0].reshape(48, 64, 2)
    assert np.abs(pixels - np.dstack(np.meshgrid(range(64), range(48)))).max() < 0.02
    assert np.abs(points).max(-1) == pytest.approx(5, abs=1e-4)  # They lie on the room's walls.
    assert np.array_equal(frame["depth"], frame["points"][..., 2])


def test_a_fisheye_sees_behind_itself_and_is_black_beyond_its_circle(device):
    stage, _ = room(intrinsics=[10, 10, 32, 24], distortion_model="equidistant", extras=["points"])
    frame = first_frame(stage, device)
    x, _, z = frame["points"][24, 52]
    assert np.arctan2(x, z) == pytest.approx(2.0, abs=1e-4)
    assert np.isnan(frame["depth"][24, 52])
    assert frame["image"][24, 52].all()
    assert not frame["image"][0, 0].any()


def test_opencv_recovers_a_marker_s_pose_through_a_distorted_lens(tmp_path):
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    stage = body_stage()
    panel = add_panel(stage, distance=0, size=0.4)
    position = np.array([0.9, 0.38, -0.2])
    stages.place(panel, tuple(position), (10, 0, 30))
    picture = np.pad(cv2.aruco.generateImageMarker(markers, 7, 600), 100, constant_values=255)
    add_texture(panel, save_image(tmp_path / "marker.png", picture))
    camera(stage, width=640, height=480, intrinsics=[450, 455, 330, 235], distortion=BARREL, antialiasing="low")
    frame = first_frame(stage)

    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    corners, ids, _ = cv2.aruco.ArucoDetector(markers, settings).detectMarkers(frame["image"])
    assert ids.ravel().tolist() == [7]
    square = 0.15 * np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)])
    matrix, distortion = calibration(frame)

    def error_m(coefficients):
        _, _, found = cv2.solvePnP(square, corners[0], matrix, coefficients)
        return np.linalg.norm(found.ravel() - OPTICAL_FROM_WORLD @ position)

    assert error_m(distortion) < 0.01
    assert error_m(np.zeros(5)) > 0.05


def test_opencv_matches_a_stereo_pair_to_a_wall_s_depth(tmp_path):
    stage = body_stage()
    speckles = np.random.default_rng(0).integers(0, 256, (200, 200))
    add_texture(add_panel(stage, distance=2.2, size=5), save_image(tmp_path / "wall.png", speckles))
    lens = {"width": 320, "height": 240, "distortion": BARREL}
    camera(stage, path=f"{BODY}/Left", intrinsics=[300, 300, 160, 120], **lens)
    right = camera(stage, path=f"{BODY}/Right", intrinsics=[290, 295, 150, 125], stereo_left="Left", **lens)
    stages.place(right, (0, -0.2, 0), np.add(stages.FACING_X, (1, 0, 2)).tolist())
    frames = Simulation(stage, device="cpu", strict=True).step(0.1)

    images = []
    for frame in frames:
        rectification, projection = (
            np.array(frame.params[f"{name}_matrix"]) for name in ("rectification", "projection")
        )
        maps = cv2.initUndistortRectifyMap(*calibration(frame), rectification, projection, (320, 240), cv2.CV_32FC1)
        images.append(cv2.remap(frame["image"], *maps, cv2.INTER_LINEAR))
    disparities = cv2.StereoSGBM_create(0, 48, 9).compute(*images)[30:-30, 80:-40] / 16
    depths = -frames[1].params["projection_matrix"][0][3] / disparities
    assert np.mean(np.abs(depths / 2.2 - 1) < 0.02) > 0.99


def test_usd_s_stereo_roles_make_a_pair_and_a_swapped_pair_is_refused():
    stage = body_stage()
    for role, y in (("left", 0), ("right", -0.12)):
        UsdGeom.Camera(
            camera(stage, path=f"{BODY}/{role}", position=(0, y, 0), width=20, height=10)
        ).CreateStereoRoleAttr(role)
    sim = Simulation(stage, device="cpu")
    assert [frame.params["projection_matrix"][0][3] for frame in sim.step(0.1)] == pytest.approx([0, -10 * 0.12])
    with pytest.raises(ConfigError, match=r"-0\.12 m to the right"):
        sim.update(f"{BODY}/left", {"stereo_left": "right"})


@pytest.mark.parametrize(
    ("model", "published", "distortion"),
    [("opencvPinhole", "plumb_bob", [-0.125, 0, 0, 0, 0.25]), ("opencvFisheye", "equidistant", [-0.125, 0, 0.25, 0])],
)
def test_omniverse_s_lens_is_scaled_to_the_image(model, published, distortion):
    stage, prim = room(config_type=ThermalCameraConfig, width=128, height=96)
    prim.CreateAttribute("omni:lensdistortion:model", Sdf.ValueTypeNames.Token).Set(model)
    prim.CreateAttribute(f"omni:lensdistortion:{model}:imageSize", Sdf.ValueTypeNames.Int2).Set(Gf.Vec2i(128, 96))
    for name, value in {"fx": 100, "fy": 104, "cx": 60.5, "cy": 50.5, "k1": -0.125, "k3": 0.25}.items():
        prim.CreateAttribute(f"omni:lensdistortion:{model}:{name}", Sdf.ValueTypeNames.Float).Set(value)
    params = first_frame(stage).params
    assert params["camera_matrix"] == [[50, 0, 30], [0, 52, 25], [0, 0, 1]]
    assert (params["distortion_model"], params["distortion_coefficients"]) == (published, distortion)


def test_an_unsupported_projection_is_reported(caplog):
    stage, prim = room()
    prim.CreateAttribute("omni:lensdistortion:model", Sdf.ValueTypeNames.Token).Set("ftheta")
    first_frame(stage)
    assert "'ftheta' is traced as an ideal pinhole" in caplog.text


def test_a_camera_info_file_is_published_at_the_image_s_size(tmp_path):
    (tmp_path / "ost.yaml").write_text(CAMERA_INFO)
    params = first_frame(room(calibration=str(tmp_path / "ost.yaml"))[0]).params
    assert params["camera_matrix"] == [[50, 0, 30], [0, 52, 25], [0, 0, 1]]
    assert params["distortion_coefficients"] == [-0.2, 0.05, 0, 0, 0]
    assert params["projection_matrix"] == [[45, 0, 30, -4.5], [0, 45, 25, 0], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("image_height: 96", "image_height: 72", "128 x 72 pixels.*another shape"),
        ("plumb_bob", "omni", "distortion_model"),
        ("plumb_bob", "equidistant", "at most 4"),
        ("[100.,", "[nan,", "camera_matrix"),
        ("[100.,", "[0,", "absurd"),
        ("camera_matrix", "matrix", "camera_matrix: Field required"),
    ],
)
def test_a_bad_camera_info_file_is_refused_by_name(tmp_path, old, new, words):
    (tmp_path / "ost.yaml").write_text(CAMERA_INFO.replace(old, new))
    with pytest.raises(ConfigError, match=rf"ost\.yaml.*{words}"):
        Simulation(room()[0], device="cpu").update(SENSOR, {"calibration": str(tmp_path / "ost.yaml")})
