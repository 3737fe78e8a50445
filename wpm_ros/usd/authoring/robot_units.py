"""Fits a robot that was written in metres with Z up into a stage that has other units or axes."""

from collections.abc import Collection

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom

from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import is_transformable

_OP = "xformOp:transform:robotUnits"
_PRISMATIC_LIMITS = ("physics:lowerLimit", "physics:upperLimit")


def convert_robot(root: Usd.Prim, links: Collection[str]) -> None:
    """Converts all below `root`. The prims of `links` get the stage's own units and axes, since they are frames."""
    units = Units.of_stage(root.GetStage())
    if units.matches(Units(1.0, "Z")):
        return
    conversion = Gf.Matrix4d(np.linalg.inv(units.to_world).T.tolist())
    pending = list(root.GetChildren())
    for prim in pending:
        is_link = str(prim.GetPath()) in links
        if prim.GetAttribute("physics:localPos0"):
            _convert_joint(prim, conversion, units)
        elif is_transformable(prim.GetTypeName()):
            prim.CreateAttribute(_OP, Sdf.ValueTypeNames.Matrix4d).Set(conversion)
            order = UsdGeom.Xformable(prim).CreateXformOpOrderAttr()
            order.Set([_OP, *(order.Get() or ()), *([f"!invert!{_OP}"] if is_link else [])])
        if is_link or prim.GetTypeName() == "Scope":
            pending += prim.GetChildren()


def _convert_joint(joint: Usd.Prim, conversion: Gf.Matrix4d, units: Units) -> None:
    turn = Gf.Quatf(conversion.RemoveScaleShear().ExtractRotationQuat())
    for side in "01":
        position, rotation = (joint.GetAttribute(f"physics:local{name}{side}") for name in ("Pos", "Rot"))
        position.Set(conversion.Transform(position.Get()))
        rotation.Set(turn * rotation.Get())
    if joint.GetTypeName() == "PhysicsPrismaticJoint":
        for limit in map(joint.GetAttribute, _PRISMATIC_LIMITS):
            limit.Set(limit.Get() / units.meters_per_unit)
