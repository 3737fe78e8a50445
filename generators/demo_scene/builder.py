"""Short ways to author the demo's shapes, in metres with Z up."""

from collections.abc import Sequence

from pxr import Sdf, Usd, UsdGeom, UsdSemantics, UsdShade

from generators.demo_scene.motion import KEYS_PER_S, Keys

Vector = tuple[float, float, float]
Span = tuple[float, float]


class Builder:
    def __init__(self, description: str, loop_s: int) -> None:
        self.stage = Usd.Stage.CreateInMemory()
        layer = self.stage.GetRootLayer()
        layer.documentation = f"{description} Written by `make generate`."
        layer.timeCodesPerSecond, layer.startTimeCode, layer.endTimeCode = KEYS_PER_S, 0, loop_s * KEYS_PER_S
        layer.customLayerData = {"wpm:loop": True}
        UsdGeom.SetStageMetersPerUnit(self.stage, 1)
        UsdGeom.SetStageUpAxis(self.stage, "Z")
        self.world = self.stage.DefinePrim("/World", "Xform")
        self.stage.SetDefaultPrim(self.world)

    def material(self, name: str, labels: str, color: Vector, celsius: float) -> None:
        """`labels` is a non-visual base, optionally followed by a coating and flags."""
        self.stage.DefinePrim("/World/Looks", "Scope")
        material = UsdShade.Material.Define(self.stage, f"/World/Looks/{name}")
        base, coating, *flags = [*labels.split(), "none"]
        for field, value in (("base", base), ("coating", coating)):
            material.GetPrim().CreateAttribute(f"omni:simready:nonvisual:{field}", Sdf.ValueTypeNames.Token).Set(value)
        if flags := flags[:-1]:
            material.GetPrim().CreateAttribute("omni:simready:nonvisual:attributes", Sdf.ValueTypeNames.TokenArray).Set(
                flags
            )
        material.GetPrim().CreateAttribute("wpm:temperature", Sdf.ValueTypeNames.Float).Set(celsius)
        shader = UsdShade.Shader.Define(self.stage, material.GetPath().AppendChild("Surface"))
        shader.CreateIdAttr("UsdPreviewSurface")
        shader.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).Set(color)
        material.CreateSurfaceOutput().ConnectToSource(shader.ConnectableAPI(), "surface")

    def group(self, parent: Usd.Prim, name: str, label: str = "", at: Vector | None = None) -> Usd.Prim:
        """`label` is a semantic class, and `at` is x, y and a heading in degrees."""
        prim = self._define(parent, name, "Xform")
        if label:
            UsdSemantics.LabelsAPI.Apply(prim, "class").CreateLabelsAttr([label])
        if at:
            _place(prim, (at[0], at[1], 0), (0, 0, at[2]))
        return prim

    def prototype(self, name: str) -> Usd.Prim:
        """A model that only its copies show."""
        return self._define(self.stage.CreateClassPrim("/World/Models"), name, "Xform")

    def copy(self, parent: Usd.Prim, prototype: Usd.Prim, label: str, at: Vector | None = None) -> Usd.Prim:
        prim = self.group(parent, prototype.GetName(), label, at)
        prim.GetReferences().AddInternalReference(prototype.GetPath())
        prim.SetInstanceable(True)
        return prim

    def boxes(self, parent: Usd.Prim, material: str, *extents: tuple[Span, Span, Span]) -> None:
        """One mesh of any number of boxes, each given by its spans in x, y and z."""
        points = [(x, y, z) for xs, ys, zs in extents for x in sorted(xs) for y in sorted(ys) for z in sorted(zs)]
        sides = (0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3)
        self._quads(parent, material, points, [8 * box + corner for box in range(len(extents)) for corner in sides])

    def sheets(self, parent: Usd.Prim, material: str, *corners: Sequence[Vector]) -> None:
        """One mesh of single quads, which is how panes of glass are modelled."""
        self._quads(parent, material, [point for quad in corners for point in quad], range(4 * len(corners)))

    def shape(
        self, parent: Usd.Prim, kind: str, material: str, centre: Vector, tilt: Vector = (0, 0, 0), **sizes: float | str
    ) -> None:
        """A primitive such as a Cylinder, whose attributes are `sizes`."""
        prim = self._bound(parent, material, kind)
        for name, value in sizes.items():
            prim.GetAttribute(name).Set(value)
        _place(prim, centre, tilt)

    def animate(self, prim: Usd.Prim, keys: Keys) -> None:
        xformable = UsdGeom.Xformable(prim)
        position, heading = xformable.AddTranslateOp(), xformable.AddRotateZOp(UsdGeom.XformOp.PrecisionDouble)
        for seconds, pose in keys.items():
            x, y, degrees = (round(value, 6) + 0.0 for value in pose)
            position.Set((x, y, 0), round(seconds * KEYS_PER_S, 3))
            heading.Set(degrees, round(seconds * KEYS_PER_S, 3))

    def _quads(self, parent: Usd.Prim, material: str, points: Sequence[Vector], indices: Sequence[int]) -> None:
        mesh = UsdGeom.Mesh(self._bound(parent, material, "Mesh"))
        mesh.CreatePointsAttr(points)
        mesh.CreateFaceVertexCountsAttr([4] * (len(indices) // 4))
        mesh.CreateFaceVertexIndicesAttr(list(indices))
        mesh.CreateSubdivisionSchemeAttr("none")

    def _bound(self, parent: Usd.Prim, material: str, kind: str) -> Usd.Prim:
        prim = self._define(parent, material, kind)
        UsdShade.MaterialBindingAPI.Apply(prim).Bind(UsdShade.Material.Get(self.stage, f"/World/Looks/{material}"))
        return prim

    def _define(self, parent: Usd.Prim, name: str, kind: str) -> Usd.Prim:
        """Numbers a name that is taken."""
        taken = sum(child.rstrip("0123456789") == name for child in parent.GetAllChildrenNames())
        return self.stage.DefinePrim(parent.GetPath().AppendChild(f"{name}{taken + 1}" if taken else name), kind)


def _place(prim: Usd.Prim, position: Vector, rotation: Vector) -> None:
    xformable = UsdGeom.Xformable(prim)
    xformable.AddTranslateOp().Set(tuple(round(value, 3) + 0.0 for value in position))
    if any(rotation):
        xformable.AddRotateXYZOp().Set(rotation)
