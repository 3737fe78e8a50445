import numpy as np
import pytest
from pxr import Usd

import stages
from lidars import flash, ranges, scan, start
from mounts import body_stage, camera
from textured import TYPES, add_material, add_panel, add_shader, add_texture, save_image
from wpm_ros import Simulation


def halves(path, left, right):
    return save_image(path, np.repeat([[left, right]], 16, 1))


def test_a_lidar_sees_paint_only_if_it_asks_and_as_it_would_a_constant_colour(device, tmp_path):
    stage = stages.new_stage()
    add_texture(add_panel(stage), halves(tmp_path / "paint.png", (204, 204, 204), (51, 153, 0)), sourceColorSpace="raw")
    sim = start(stage, flash([15, -15]), device)
    plain = scan(sim)["Intensity"]
    painted = scan(sim, useVisualMaterialInputs=True)["Intensity"]
    assert plain[0] == pytest.approx(plain[1])
    # Unlabelled surfaces reflect 0.15, and in the infrared a colour gives the mean of its red and its brightest.
    assert painted / plain == pytest.approx(np.array([0.8, 0.4]) / 0.15, rel=1e-3)


@pytest.mark.parametrize("is_omni", [False, True])
def test_a_lidar_sees_the_wall_through_the_holes_of_a_fence(device, tmp_path, is_omni):
    stage = stages.new_stage()
    fence, mask = add_panel(stage), halves(tmp_path / "mask.png", (255,) * 4, (0,) * 4)
    if is_omni:
        material = add_material(fence)
        shader = add_shader(
            material, "Pbr", "OmniPBR", opacity_texture=mask, enable_opacity=True, enable_opacity_texture=True
        )
        material.CreateSurfaceOutput("mdl").ConnectToSource(shader.CreateOutput("out", TYPES.Token))
    else:
        add_texture(fence, mask, threshold=0.5)
    add_panel(stage, distance=5, size=10, path="/World/Wall")
    frame = scan(start(stage, flash([15, -15]), device))
    assert ranges(frame) * np.cos(np.radians(15)) == pytest.approx([2, 5], abs=0.01)


def test_holes_let_a_camera_s_rays_through_layer_after_layer(device, tmp_path):
    stage = body_stage()
    camera(stage, width=2, height=2, horizontal_fov=10)
    for layer, alphas in enumerate([[[255, 100], [0, 0]], [[0, 255], [0, 0]], [[0, 0], [160, 0]]]):
        pixels = np.repeat(np.repeat(np.dstack([np.full((2, 2, 3), 255), alphas]), 64, 0), 64, 1)
        panel = add_panel(stage, distance=layer + 1, size=1, path=f"/World/Layer{layer}")
        add_texture(panel, save_image(tmp_path / f"{layer}.png", pixels), threshold=0.5)
    depths = Simulation(stage, device=device).step(0.1)[0]["depth"]
    assert depths == pytest.approx(np.array([[1, 2], [3, np.inf]]))


def test_the_demo_s_road_markings_stand_out_in_its_lidar_s_intensity(request):
    stage = Usd.Stage.Open(str(request.config.rootpath / "resource/demo/plaza.usda"))
    stage.SetEditTarget(stage.GetSessionLayer())
    lidar = stage.DefinePrim("/World/Lidar")
    lidar.GetReferences().AddReference(str(request.config.rootpath / "resource/presets/ouster_os1_64.usda"))
    stages.place(lidar, (0, -8, 1.5), stages.FACING_X)
    sim = Simulation(stage, device="cpu")
    frame = scan(sim, point_layout="labels")
    ids = {name: row for row, name in sim.labels()["instance"].items()}
    paint, asphalt = (
        frame["Intensity"][frame["InstanceId"] == ids[f"/World/Road/{name}"]] for name in ("RoadPaint", "Asphalt")
    )
    assert len(paint) > 50
    assert np.percentile(paint, 10) > 1.5 * np.percentile(asphalt, 90)
