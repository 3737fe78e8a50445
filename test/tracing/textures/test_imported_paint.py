import numpy as np
import trimesh
from PIL import Image

from wpm_ros import Simulation

RIG = "sensors: [{name: eye, preset: camera, overrides: {width: 2, height: 2, horizontal_fov: 90}}]"
FACES = [(0, 1, 2), (0, 2, 3)]


def picture(mesh, path):
    mesh.export(path)
    path.with_name("rig.yaml").write_text(RIG)
    return Simulation(path, rig=path.with_name("rig.yaml"), device="cpu").step(0.1)[0]


def test_a_ply_file_shows_its_vertex_colours(tmp_path):
    corners = [(1, 1, -1), (1, -1, -1), (1, -1, 1), (1, 1, 1)]
    red, blue = (255, 0, 0), (0, 0, 255)
    mesh = trimesh.Trimesh(corners, FACES, vertex_colors=[red, blue, blue, red], process=False)
    left, right = picture(mesh, tmp_path / "wall.ply")["image"][0].astype(int)
    assert left[0] > right[0] + 40
    assert right[2] > left[2] + 40


def test_a_gltf_mask_cuts_holes(tmp_path):
    corners = [(1, -1, -1), (1, -1, 1), (1, 1, 1), (1, 1, -1)]  # Y is up, so -Z becomes the left.
    image = Image.fromarray(np.repeat(np.array([[(255, 255, 255, 255), (255, 255, 255, 0)]], np.uint8), 8, 1))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, alphaMode="MASK")
    visual = trimesh.visual.TextureVisuals([(0, 0), (1, 0), (1, 1), (0, 1)], material)
    frame = picture(trimesh.Trimesh(corners, FACES, visual=visual, process=False), tmp_path / "fence.glb")
    assert np.isfinite(frame["depth"]).tolist() == [[True, False]] * 2
