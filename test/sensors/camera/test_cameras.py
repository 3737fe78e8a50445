import numpy as np
import pytest
from matplotlib.figure import Figure
from pxr import UsdGeom, UsdShade

import stages
from mounts import BODY, ORIGIN, SENSOR, body_stage, camera, mount, set_float
from wpm_ros import ConfigError, Simulation
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.sensors.camera.config import CameraConfig, ThermalCameraConfig
from wpm_ros.sensors.kinds import KINDS
from wpm_ros.sensors.navigation.config import ImuConfig

SIZE = {"width": 66, "height": 43}  # Not whole blocks.
MIDDLE = 21, 33


def paint(prim, color):
    UsdGeom.Gprim(prim).CreateDisplayColorAttr([color])
    return prim


def heat(prim, **settings):
    material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0].GetPrim()
    for name, value in settings.items():
        set_float(material, f"wpm:{name}", value)


def picture(stage, device, config_type=CameraConfig, **values):
    camera(stage, config_type, **SIZE | values)
    return Simulation(stage, device=device).step(0.1)[0]


def planck(celsius):
    wavelengths = 8e-6 + (np.arange(6000) + 0.5) * 1e-9
    h, c, k = 6.62607015e-34, 299792458, 1.380649e-23
    return (2 * h * c**2 / wavelengths**5 / np.expm1(h * c / (wavelengths * k * (celsius + 273.15)))).sum() * 1e-9


def test_depth_is_along_the_axis_and_infinite_in_the_sky(device):
    stage = body_stage((0, 0, 2))
    stages.add_ground(stage, size=2000)
    frame = picture(stage, device)
    assert frame.params["camera_matrix"] == [[33, 0, 32.5], [0, 33, 21], [0, 0, 1]]
    assert (frame["image"].shape, frame["image"].dtype) == ((43, 66, 3), np.uint8)
    assert np.isposinf(frame["depth"][:22]).all()
    assert np.allclose(frame["depth"][22:], 2 * 33 / np.arange(1, 22)[:, None], rtol=1e-5)
    red, _, blue = frame["image"][0, 33]
    assert blue > red


@pytest.mark.parametrize(
    "lens", [{}, {"focalLength": 17}, {"horizontalApertureOffset": 2, "verticalApertureOffset": -1.5}]
)
def test_a_target_appears_where_usd_projects_it(device, lens):
    stage = body_stage()
    paint(stages.add_sheet(stage, "/World/Target", (10, 3, 2), (1, 1)), (1, 0, 0))
    prim = camera(stage, lens=lens | {"verticalAperture": 10}, width=400, height=200)
    frame = Simulation(stage, device=device).step(0.1)[0]
    frustum = UsdGeom.Camera(prim).GetCamera(0).frustum
    x, y, _ = (frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix()).Transform((10, 3, 2))
    expected = 200 * (1 + x) - 0.5, 100 * (1 - y) - 0.5
    rows, columns = np.nonzero(np.isfinite(frame["depth"]))
    assert (columns.mean(), rows.mean()) == pytest.approx(expected, abs=0.51)
    assert (frame.params["camera_matrix"] @ np.array([-0.3, -0.2, 1]))[:2] == pytest.approx(expected, abs=1e-3)
    assert (frame["image"][rows, columns] > 0).tolist() == [[True, False, False]] * len(rows)


def test_a_shadow_falls_where_the_sun_puts_it(device):
    stage = body_stage((0, 0, 10), rotation=(0, 90, 0))
    stages.add_ground(stage)
    stages.add_sheet(stage, "/World/Roof", (0, -15, 20), (4, 4), rotation=(0, 90, 0))
    camera(stage, **SIZE, sun_azimuth=90, sun_elevation=45)
    sim = Simulation(stage, device=device)
    shaded = sim.step(0.1)[0]["image"][..., 1]
    sim.update(SENSOR, {"shadows": False})
    darker = shaded < sim.step(0.1)[0]["image"][..., 1] - 30
    # From the east at 45 degrees, so it is centred 5 m west of the camera, which is to the left.
    north, west = (21 - np.arange(43)[:, None]) / 3.3, (32.5 - np.arange(66)) / 3.3
    assert np.array_equal(darker, (np.abs(north) < 2) & (np.abs(west - 5) < 2))


@pytest.mark.parametrize(("base", "seen"), [("clear_glass", 0), ("mirror", 1), ("leaf_grass", 1)])
def test_panes_show_what_is_beyond_mirrors_what_is_behind_and_labels_give_colours(device, base, seen):
    stage = body_stage()
    stages.add_sheet(stage, "/World/Pane", (2, 0, 0), (1, 1), base)
    paint(stages.add_sheet(stage, "/World/Beyond", (5, 0, 0)), (1, 0, 0))
    if base == "mirror":
        paint(stages.add_sheet(stage, "/World/Behind", (-5, 0, 0)), (0, 1, 0))
    frame = picture(stage, device)
    assert frame["depth"][MIDDLE] == pytest.approx(2)
    others, strongest = np.sort(frame["image"][MIDDLE])[1:]
    assert frame["image"][MIDDLE].argmax() == seen
    assert strongest - others > 10


def test_markers_ignored_prims_and_what_is_clipped_are_not_seen(device):
    stage = body_stage()
    mount(stage, ImuConfig, position=(1.5, 0, 0), path=f"{BODY}/Imu", rate=1)
    for name, distance in (("Dust", 0.1), ("Cover", 3), ("Wall", 6)):
        stages.add_sheet(stage, f"/World/{name}", (distance, 0, 0), (2, 2))
    stages.add_sheet(stage, "/World/Far", (9, 0, 0))
    frame = picture(stage, device, lens={"clippingRange": (0.2, 8)}, ignore_prims=["/World/Cover"])
    assert set(frame["depth"].round(3).ravel()) == {6, np.inf}


def test_an_image_shows_the_moment_of_its_stamp_and_survives_later_steps(device):
    stage = body_stage({0: (0, 0, 0), 1: (2, 0, 0)})
    stages.add_sheet(stage, "/World/Wall", {0: (9, 0, 0), 1: (8, 0, 0)})
    camera(stage, **SIZE)
    frames = Simulation(stage, device=device).step(0.3)
    assert [frame.start_ns for frame in frames] == [10**8, 2 * 10**8, 3 * 10**8]
    assert [frame["depth"][MIDDLE] for frame in frames] == pytest.approx([8.7, 8.4, 8.1])


def test_size_view_and_noise_change_live(device):
    stage = body_stage()
    stages.add_sheet(stage, "/World/Wall", (5, 0, 0))
    camera(stage, **SIZE)
    sim = Simulation(stage, device=device)
    with pytest.raises(ConfigError, match="width x height"):
        sim.update(SENSOR, {"width": 10**5, "height": 10**5})
    sim.update(SENSOR, {"width": 100, "height": 1, "horizontal_fov": 60})
    clean = sim.step(0.1)[0]
    assert clean.params["camera_matrix"][0][0] == pytest.approx(50 * 3**0.5)
    sim.update(SENSOR, {"pixel_noise": 5})
    assert (sim.step(0.1)[0]["image"] - clean["image"].astype(int)).std() == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(
    ("lens", "severity"),
    [
        ({"projection": "orthographic"}, "error"),
        ({"focalLength": 0}, "error"),
        ({"horizontalAperture": float("nan")}, "error"),
        ({"clippingRange": (5, 1)}, "error"),
        ({"verticalAperture": 20}, "warning"),
    ],
)
def test_optics_that_cannot_be_followed_are_named(lens, severity):
    stage = body_stage()
    camera(stage, lens=lens)
    (problem,) = Engine(load(stage)).problems
    assert (problem.severity, problem.prim) == (severity, SENSOR)
    assert next(iter(lens)) in problem.message


def test_a_grey_wall_follows_planck_at_half_the_declared_size(device):
    stage = body_stage(temperature=10)
    heat(stages.add_sheet(stage, "/World/Wall", (5, 0, 0), base="concrete"), temperature=80, emissivity=0.6)
    frame = picture(stage, device, ThermalCameraConfig, sky_temperature=10)
    assert frame["radiance"].shape == (21, 33)
    assert frame.params["camera_matrix"][0] == [16.5, 0, 16]
    assert np.allclose(frame["radiance"], 0.6 * planck(80) + 0.4 * planck(10), rtol=1e-4)
    assert planck(frame["temperature"][10, 16]) == pytest.approx(frame["radiance"][10, 16], rel=1e-4)


def test_bare_metal_mirrors_a_warm_body_and_glass_hides_one(device):
    def apparent(base, body_x, coating="none"):
        stage = body_stage(temperature=10)
        stages.add_sheet(stage, "/World/Sheet", (2, 0, 0), base=base, coating=coating)
        stages.add_sheet(stage, "/World/Person", (body_x, 0, 0), base="skin")
        return picture(stage, device, ThermalCameraConfig, sky_temperature=10)["temperature"][10, 16]

    assert apparent("aluminum", 1) == pytest.approx(32.6, abs=0.1)
    assert 30 < apparent("aluminum", -1) < 32
    assert apparent("aluminum", -1, "paint") == pytest.approx(10, abs=0.01)
    assert apparent("clear_glass", 3) == pytest.approx(10, abs=0.01)


def test_the_sky_is_cold_and_thermal_noise_is_in_kelvin(device):
    stage = body_stage(rotation=(0, -90, 0))
    frame = picture(stage, device, ThermalCameraConfig, horizontal_fov=1, temperature_noise=0.5)
    assert frame["temperature"].mean() == pytest.approx(-20, abs=0.1)
    assert frame["temperature"].std() == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("settings", [{"emissivity": 1.2}, {"temperature": -300}, {"temperature": float("nan")}])
def test_an_impossible_material_is_named(settings):
    stage = body_stage()
    heat(stages.add_sheet(stage, "/World/Wall", (5, 0, 0), base="brick"), **settings)
    camera(stage, ThermalCameraConfig)
    assert f"/World/Looks/brick_none: wpm:{next(iter(settings))}" in Engine(load(stage)).sensors[SENSOR].error


@pytest.mark.parametrize(("config_type", "kind"), [(CameraConfig, "camera"), (ThermalCameraConfig, "thermal_camera")])
def test_a_picture_of_nothing_can_be_drawn(config_type, kind):
    figure = Figure((3, 2), layout="constrained")
    next(item for item in KINDS if item.name == kind).drawer()(
        figure.subfigures(), picture(body_stage(), "cpu", config_type), None
    )
    figure.draw_without_rendering()
    assert figure.axes[0].images


def test_every_preset_runs_from_a_rig_in_a_centimetre_y_up_scene_without_physics(tmp_path, device):
    stage = stages.new_stage()
    UsdGeom.SetStageMetersPerUnit(stage, 0.01)
    UsdGeom.SetStageUpAxis(stage, "Y")
    stages.add_box(stage, "/World/Wall", (100, 0, 0), (100, 5000, 5000))
    overrides = dict.fromkeys(("imu", "barometer", "camera", "thermal_camera"), "{}")
    overrides |= dict.fromkeys(("magnetometer", "gps"), f"{{geodetic_origin: {list(ORIGIN)}}}")
    entries = [
        f"- {{name: {name}, preset: {name}, xyz: [0.1, 0, 1], overrides: {text}}}" for name, text in overrides.items()
    ]
    rig = tmp_path / "rig.yaml"
    rig.write_text("\n".join(["sensors:", *entries]))
    engine = Engine(load(stage, rig), device=device)
    assert engine.problems == []
    frames = {job.sensor.kind.name: job.run() for job in engine.advance(10**8)}
    assert frames.keys() == overrides.keys()
    assert np.allclose(frames["imu"]["linear_acceleration"], (0, 0, 9.81), atol=0.1)
    assert frames["gps"]["altitude"] == pytest.approx(ORIGIN[2] + 1)
    assert np.allclose(frames["camera"]["depth"], 0.4, atol=1e-4)
    assert frames["thermal_camera"]["temperature"].shape == (256, 320)


@pytest.mark.parametrize(("config_type", "channel"), [(CameraConfig, "depth"), (ThermalCameraConfig, "temperature")])
def test_a_camera_sees_past_its_housing(device, config_type, channel):
    def image(is_housed):
        stage = body_stage()
        stages.add_sheet(stage, "/World/Wall", (4, 0, 0), base="skin")
        if is_housed:
            stages.add_box(stage, "/World/Body/Housing", (0, 0, 0), 0.08)
        return picture(stage, device, config_type)[channel]

    assert np.array_equal(image(True), image(False))


@pytest.mark.parametrize(("base", "is_blocked"), [("wood", True), ("clear_glass", False)])
def test_a_camera_behind_its_robots_panel_is_reported_unless_that_is_glass(device, caplog, base, is_blocked):
    stage = body_stage()
    stages.add_ground(stage)
    stages.add_sheet(stage, "/World/Body/Panel", (0.2, 0, 0), (1, 1), base)
    picture(stage, device)
    assert ("its own robot blocks" in caplog.text) == is_blocked
