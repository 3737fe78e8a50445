"""Textured panels, for the tests of cameras, lidars and cut-outs."""

import numpy as np
from PIL import Image
from pxr import Sdf, UsdGeom, UsdShade

import stages

TYPES = Sdf.ValueTypeNames
CORNERS = [(0, 0), (1, 0), (1, 1), (0, 1)]
_INPUT_TYPES = {str: TYPES.Token, int: TYPES.Float, float: TYPES.Float, bool: TYPES.Bool, 2: TYPES.Float2}


def save_image(path, rows):
    Image.fromarray(np.asarray(rows, np.uint8)).save(path)
    return Sdf.AssetPath(str(path))


def add_panel(stage, distance=2.0, size=2.0, path="/World/Panel", primvar="st"):
    """A square that faces a viewer at the origin who looks along +X, and shows its image upright."""
    points = [(distance, size * (0.5 - u), size * (v - 0.5)) for u, v in CORNERS]
    mesh = UsdGeom.Mesh(stages.add_mesh(stage, path, points, [[0, 1, 2, 3]]))
    UsdGeom.PrimvarsAPI(mesh).CreatePrimvar(primvar, TYPES.TexCoord2fArray, "vertex").Set(CORNERS)
    return mesh.GetPrim()


def add_shader(material, name, kind, **inputs):
    shader = UsdShade.Shader.Define(material.GetPrim().GetStage(), material.GetPath().AppendChild(name))
    shader.CreateIdAttr(kind)
    for key, value in inputs.items():
        if isinstance(value, UsdShade.Output):
            shader.CreateInput(key, value.GetTypeName()).ConnectToSource(value)
        elif isinstance(value, Sdf.AssetPath):
            shader.CreateInput(key, TYPES.Asset).Set(value)
        else:
            shape = len(value) if isinstance(value, tuple) else type(value)
            shader.CreateInput(key, _INPUT_TYPES.get(shape, TYPES.Float4)).Set(value)
    return shader


def add_material(prim, glows=False):
    """Binds a new material. One that glows shows its exact colour to a camera."""
    material = UsdShade.Material.Define(prim.GetStage(), prim.GetPath().AppendChild("Look"))
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material)
    if glows:
        material.GetPrim().CreateAttribute("omni:simready:nonvisual:attributes", TYPES.TokenArray).Set(["emissive"])
    return material


def add_texture(prim, file, *, glows=False, primvar="st", transform=None, threshold=None, **inputs):
    """Colours a prim with a UsdUVTexture. With a `threshold`, its alpha also cuts holes."""
    material = add_material(prim, glows)
    st = add_shader(material, "St", "UsdPrimvarReader_float2", varname=primvar).CreateOutput("result", TYPES.Float2)
    if transform:
        st = add_shader(material, "Move", "UsdTransform2d", **{"in": st}, **transform)
        st = st.CreateOutput("result", TYPES.Float2)
    texture = add_shader(
        material, "Image", "UsdUVTexture", file=file, st=st, **{"wrapS": "clamp", "wrapT": "clamp"} | inputs
    )
    surface = {"diffuseColor": texture.CreateOutput("rgb", TYPES.Float3)}
    if threshold is not None:
        surface |= {"opacity": texture.CreateOutput("a", TYPES.Float), "opacityThreshold": threshold}
    shader = add_shader(material, "Surface", "UsdPreviewSurface", **surface)
    material.CreateSurfaceOutput().ConnectToSource(shader.CreateOutput("surface", TYPES.Token))
    return material
