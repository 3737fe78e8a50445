"""A 640 x 480 colour and depth frame of the town, with shadows."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from pxr import Sdf, Usd, UsdGeom, UsdShade

from benchmarks.bench import Bench, report_time
from benchmarks.casting import tiled_sweep
from benchmarks.peers import open3d_cast
from benchmarks.town import EYE, LIDAR
from wpm_ros import Simulation

_TYPES = Sdf.ValueTypeNames
_RIG = f"sensors: [{{name: camera, preset: camera, xyz: {EYE.tolist()}, overrides: {{width: 640, height: 480}}}}]"
_TEXTURE_PIXELS = 1024
_TEXTURE_M = 4.0


def measure(bench: Bench) -> None:
    """Times a frame with plain colours and with every surface textured, beside Open3D's cast of a lidar's rays."""
    rig = bench.folder / "camera.yaml"
    rig.write_text(_RIG)
    works = {}
    for name in ("Plain colours", "Textured"):
        stage = Usd.Stage.Open(str(bench.scene()))
        stage.SetEditTarget(stage.GetSessionLayer())
        stage.GetPrimAtPath(LIDAR).SetActive(False)
        if name == "Textured":
            _add_textures(stage, bench.folder / "texture.png")
        works[name] = partial(Simulation(stage, rig=rig, device=str(bench.device), strict=True).step, 0.1)
    peer = {"Open3D": open3d_cast(tiled_sweep(), bench.threads)} if bench.device.is_cpu else {}
    times = bench.medians(works | peer)
    for name in works:
        report_time(name, times[name], f"{times[name] / times['Open3D']:.2f} x Open3D" if peer else "")


def _add_textures(stage: Usd.Stage, file: Path) -> None:
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (_TEXTURE_PIXELS, _TEXTURE_PIXELS, 3), np.uint8)).save(
        file
    )
    for shape in stage.GetPrimAtPath("/Shapes").GetAllChildren():
        mesh = UsdGeom.Mesh(shape.GetChild("Mesh"))
        points = np.array(mesh.GetPointsAttr().Get())
        coordinates = (points[:, :2] + points[:, 2:]) / _TEXTURE_M
        UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", _TYPES.TexCoord2fArray, "vertex").Set(coordinates)
    for look in stage.GetPrimAtPath("/World/Looks").GetChildren():
        surface, texture, reader = (
            UsdShade.Shader.Define(stage, look.GetPath().AppendChild(name)) for name in ("Surface", "Texture", "Reader")
        )
        reader.CreateIdAttr("UsdPrimvarReader_float2")
        reader.CreateInput("varname", _TYPES.String).Set("st")
        texture.CreateIdAttr("UsdUVTexture")
        texture.CreateInput("file", _TYPES.Asset).Set(str(file))
        texture.CreateInput("st", _TYPES.Float2).ConnectToSource(reader.CreateOutput("result", _TYPES.Float2))
        for axis in "ST":
            texture.CreateInput(f"wrap{axis}", _TYPES.Token).Set("repeat")
        surface.CreateIdAttr("UsdPreviewSurface")
        surface.CreateInput("diffuseColor", _TYPES.Color3f).ConnectToSource(texture.CreateOutput("rgb", _TYPES.Float3))
        UsdShade.Material(look).CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", _TYPES.Token))
