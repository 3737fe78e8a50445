"""Builders of small USD stages: in metres, Z up, at one time code a second."""

import numpy as np
from pxr import Sdf, Usd, UsdGeom, UsdShade

FACING_X = (90, 0, -90)

WALL_X = 10.0


def new_stage(path=None):
    stage = Usd.Stage.CreateNew(str(path)) if path else Usd.Stage.CreateInMemory()
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.SetStageUpAxis(stage, "Z")
    stage.SetTimeCodesPerSecond(1)
    stage.SetDefaultPrim(stage.DefinePrim("/World", "Xform"))
    return stage


def place(prim, position=(0, 0, 0), rotation=(0, 0, 0), scale=(1, 1, 1)):
    """Each is a value, or a dict from seconds to values. `rotation` is rotateXYZ in degrees."""
    order = []
    for kind, value in (("translate", position), ("rotateXYZ", rotation), ("scale", scale)):
        attribute = prim.CreateAttribute(f"xformOp:{kind}", Sdf.ValueTypeNames.Double3, custom=False)
        for time, sample in value.items() if isinstance(value, dict) else [(Usd.TimeCode.Default(), value)]:
            attribute.Set(tuple(map(float, sample)), time)
        order.append(attribute.GetName())
    prim.CreateAttribute("xformOpOrder", Sdf.ValueTypeNames.TokenArray, False, Sdf.VariabilityUniform).Set(order)
    return prim


def label(prim, base, coating="none", flags=()):
    """Binds a non-visual material. A base of None leaves the prim unlabelled."""
    if base is not None:
        material = UsdShade.Material.Define(prim.GetStage(), "/World/Looks/" + "_".join([base, coating, *flags]))
        for name, kind, value in (
            ("base", Sdf.ValueTypeNames.Token, base),
            ("coating", Sdf.ValueTypeNames.Token, coating),
            ("attributes", Sdf.ValueTypeNames.TokenArray, list(flags) or ["none"]),
        ):
            material.GetPrim().CreateAttribute(f"omni:simready:nonvisual:{name}", kind).Set(value)
        UsdShade.MaterialBindingAPI.Apply(prim).Bind(material)
    return prim


def add_xform(stage, path, position=(0, 0, 0), rotation=(0, 0, 0)):
    return place(stage.DefinePrim(path, "Xform"), position, rotation)


def add_mesh(stage, path, points, faces):
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(np.asarray(points, np.float32))
    mesh.CreateFaceVertexCountsAttr([len(face) for face in faces])
    mesh.CreateFaceVertexIndicesAttr(np.concatenate(faces).astype(np.int32))
    mesh.CreateSubdivisionSchemeAttr("none")
    return mesh.GetPrim()


def add_box(stage, path, position, size, base=None, *, rotation=(0, 0, 0), coating="none", flags=()):
    cube = UsdGeom.Cube.Define(stage, path)
    cube.CreateSizeAttr(1)
    return label(place(cube.GetPrim(), position, rotation, np.broadcast_to(size, 3)), base, coating, flags)


def add_sheet(stage, path, position, size=(100, 100), base=None, *, rotation=(0, 0, 0), coating="none", flags=()):
    """One quad of (width, height), which unrotated faces -X."""
    corners = np.array([(0, -1, -1), (0, -1, 1), (0, 1, 1), (0, 1, -1)]) * (0, *size) / 2
    return label(place(add_mesh(stage, path, corners, [(0, 1, 2, 3)]), position, rotation), base, coating, flags)


def add_ground(stage, base=None, size=400):
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * size / 2
    return label(add_mesh(stage, "/World/Ground", corners, [(0, 1, 2, 3)]), base)


def author(prim, config_type, values):
    """Authors attributes by their flat names, with their declared types, applying instance schemas as needed."""
    for name, value in values.items():
        declared = config_type.describe(name)
        group, *rest = name.split(".")
        if isinstance(instances := config_type.model_fields[group].default, dict) and rest[0] not in instances:
            prim.AddAppliedSchema(f"{next(iter(instances.values())).api_schema}:{rest[0]}")
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        if declared.usd_type in ("float3[]", "float4[]"):
            plain = [tuple(row) for row in np.reshape(value, (-1, int(declared.usd_type[5]))).tolist()]
        elif declared.usd_type in ("double2", "double3", "float3"):
            plain = (plain, 1) if np.isscalar(plain) else tuple(plain)
        prim.CreateAttribute(declared.usd_name, Sdf.ValueTypeNames.Find(declared.usd_type), custom=False).Set(plain)
    return prim


def add_sensor(stage, path, type_name, config_type, values=None, position=(0, 0, 0), rotation=FACING_X):
    prim = stage.DefinePrim(path, type_name)
    prim.AddAppliedSchema(config_type.api_schema)
    return author(place(prim, position, rotation), config_type, values or {})


def add_product(stage, sensors, source_name, channels=(), path="/Render/Product"):
    product, variable = stage.DefinePrim(path, "RenderProduct"), stage.DefinePrim(f"{path}/Output", "RenderVar")
    product.CreateRelationship("camera").SetTargets(sensors)
    product.CreateRelationship("orderedVars").SetTargets([variable.GetPath()])
    variable.CreateAttribute("sourceName", Sdf.ValueTypeNames.String).Set(source_name)
    variable.CreateAttribute("channels", Sdf.ValueTypeNames.TokenArray).Set(list(channels))
    return product


def wall_stage(path):
    stage = new_stage(path)
    add_sheet(stage, "/World/Wall", (WALL_X, 0, 0), base="concrete")
    return stage


def saved(stage):
    stage.Save()
    return stage.GetRootLayer().realPath
