import numpy as np
import pytest
from PIL import Image
from pxr import Sdf, Usd, UsdGeom, UsdUtils

import stages
from mounts import body_stage, camera
from textured import CORNERS, TYPES, add_material, add_panel, add_shader, add_texture, save_image
from wpm_ros import Simulation
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load

R, G, B, W, K = [200, 0, 0], [0, 150, 0], [0, 0, 100], [255, 255, 255], [0, 0, 0]


@pytest.fixture
def quarters(tmp_path):
    return save_image(tmp_path / "quarters.png", np.repeat(np.repeat([[R, G], [B, W]], 8, 0), 8, 1))


def scene(**panel):
    """A panel that fills a camera of 2 x 2 pixels, each of which sees the middle of one of its quarters."""
    stage = body_stage()
    camera(stage, width=2, height=2)
    return stage, add_panel(stage, distance=1, **panel)


def seen(source, device="cpu"):
    return Simulation(source, device=device).step(0.1)[0]["image"].tolist()


def warnings_of(stage):
    return [problem.message for problem in Engine(load(stage), device="cpu").problems if problem.severity == "warning"]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, [[R, G], [B, W]]),
        ({"transform": {"translation": (0.5, 0)}, "wrapS": "repeat"}, [[G, R], [W, B]]),
        ({"transform": {"translation": (-1, 0)}, "wrapS": "mirror"}, [[G, R], [W, B]]),
        ({"transform": {"translation": (0, 0.5)}, "wrapT": "black"}, [[K, K], [R, G]]),
        ({"transform": {"translation": (5, 0)}}, [[G, G], [W, W]]),
        # Counter-clockwise, (u, v) becomes (1 - v, u).
        ({"transform": {"rotation": 90, "translation": (1, 0)}}, [[B, R], [W, G]]),
        ({"transform": {"scale": (0.4, 1)}}, [[R, R], [B, B]]),
        ({"scale": (0, 1, 0, 1), "bias": (1, 0, 0, 0)}, [[[255, 0, 0], [255, 150, 0]], [[255, 0, 0], [255, 255, 0]]]),
        # These are the values taken as linear, and encoded by the sRGB formula.
        ({"sourceColorSpace": "raw"}, [[[229, 0, 0], [0, 202, 0]], [[0, 0, 168], W]]),
    ],
)
def test_a_texture_is_placed_wrapped_and_decoded_as_its_shader_says(device, quarters, inputs, expected):
    stage, panel = scene(primvar="atlas")
    add_texture(panel, quarters, glows=True, primvar="atlas", **inputs)
    assert seen(stage, device) == expected


@pytest.mark.parametrize(
    ("interpolation", "values", "indices", "expected"),
    [
        ("faceVarying", CORNERS, [1, 0, 3, 2], [[G, R], [W, B]]),
        ("uniform", [(0.2, 0.2)], None, [[B, B], [B, B]]),
        ("constant", [(0.8, 0.8)], None, [[G, G], [G, G]]),
    ],
)
def test_any_interpolation_is_followed_and_twins_keep_their_own(quarters, interpolation, values, indices, expected):
    stage, hidden_twin = scene()
    stages.place(hidden_twin, (5, 0, 0))
    panel = add_panel(stage, distance=1, path="/World/Second")
    primvar = UsdGeom.PrimvarsAPI(panel).CreatePrimvar("st", TYPES.TexCoord2fArray, interpolation)
    primvar.Set(values)
    if indices:
        primvar.SetIndices(indices)
    for prim in (hidden_twin, panel):
        add_texture(prim, quarters, glows=True)
    assert seen(stage) == expected


def test_colours_follow_triangles_through_the_tree_s_order(device):
    stage = body_stage()
    camera(stage, width=12, height=12)
    points = [(1, 1 - column / 6, 1 - row / 6) for row in range(13) for column in range(13)]
    faces = [[first, first + 13, first + 14, first + 1] for first in range(156) if first % 13 < 12]
    grid = stages.add_mesh(stage, "/World/Grid", points, faces)
    colors = np.random.default_rng(0).integers(0, 2, (144, 3))
    UsdGeom.Gprim(grid).CreateDisplayColorPrimvar("uniform").Set(colors.tolist())
    add_material(grid, glows=True)
    assert seen(stage, device) == (255 * colors.reshape(12, 12, 3)).tolist()


def test_omni_pbr_s_texture_lies_upright_on_a_cube(quarters):
    stage = body_stage()
    camera(stage, width=2, height=2)
    cube = UsdGeom.Cube.Define(stage, "/World/Cube").GetPrim()
    stages.place(cube, (2, 0, 0))
    material = add_material(cube, glows=True)
    shader = add_shader(material, "Pbr", "OmniPBR", diffuse_texture=quarters)
    material.CreateSurfaceOutput("mdl").ConnectToSource(shader.CreateOutput("out", TYPES.Token))
    assert seen(stage) == [[R, G], [B, W]]


def test_a_package_s_texture_is_read_once_and_then_needs_no_file(tmp_path, quarters):
    stage, panel = scene()
    add_texture(panel, Sdf.AssetPath("./quarters.png"), glows=True)
    stage.Export(str(tmp_path / "scene.usda"))
    UsdUtils.CreateNewUsdzPackage(str(tmp_path / "scene.usda"), str(tmp_path / "scene.usdz"))
    (tmp_path / "quarters.png").unlink()
    sim = Simulation(tmp_path / "scene.usdz", device="cpu")
    (tmp_path / "scene.usdz").unlink()
    sim.update(sim.sensors[0], {"shadows": False})
    assert sim.step(0.1)[0]["image"].tolist() == [[R, G], [B, W]]


def test_a_spawned_file_brings_its_texture(device, tmp_path, quarters):
    part = stages.new_stage()
    add_texture(add_panel(part, distance=0), quarters, glows=True)
    part.Export(str(tmp_path / "panel.usda"))
    stage = body_stage()
    camera(stage, width=2, height=2)
    sim = Simulation(stage, device=device)
    sky = sim.step(0.1)[0]["image"].tolist()
    sim.spawn("panel", tmp_path / "panel.usda", (1, 0, 0))
    (tmp_path / "quarters.png").unlink()
    assert sim.step(0.1)[0]["image"].tolist() == [[R, G], [B, W]]
    sim.reset()
    assert sim.step(0.1)[0]["image"].tolist() == sky


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path: None, "not found"),
        (lambda path: path.write_text("no image"), "damaged"),
        (lambda path: Image.new("1", (8193, 8192)).save(path), "more than the limit"),
    ],
)
def test_an_unusable_texture_is_named_by_a_sensor_that_needs_it(tmp_path, write, words):
    write(tmp_path / "bad.png")
    stage, panel = scene()
    add_texture(panel, Sdf.AssetPath(str(tmp_path / "bad.png")), glows=True)
    (warning,) = warnings_of(stage)
    assert "bad.png" in warning
    assert words in warning
    assert seen(stage) == [[[188] * 3] * 2] * 2  # Half of white.
    next(prim for prim in Usd.PrimRange(stage.GetPseudoRoot()) if prim.GetTypeName() == "Camera").SetActive(False)
    assert warnings_of(stage) == []
