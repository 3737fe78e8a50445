"""Authors a rig's prims in a stage's in-memory session layer. Matrices are in metres, Z up, as a `Scene` has them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.usd.authoring.robot_units import convert_robot
from wpm_ros.usd.stage.foreign_paths import CorrectedLayers
from wpm_ros.usd.stage.report import BAD_DATA, captured_diagnostics, reason
from wpm_ros.usd.stage.units import Units
from wpm_ros.usd.stage.values import is_transformable

_MOUNT_OP = "xformOp:transform:rig"


class RigLayer:
    """A rig layer adds prims and attributes to a stage through its session layer, so that no file changes."""

    def __init__(self, stage: Usd.Stage) -> None:
        self._stage = stage
        self._units = Units.of_stage(stage)
        stage.SetEditTarget(stage.GetSessionLayer())

    @property
    def meters_per_unit(self) -> float:
        """This is the stage's unit of length, in metres."""
        return self._units.meters_per_unit

    def has(self, path: str) -> bool:
        """Says whether the stage has an active, defined prim at `path`."""
        prim = Sdf.Path.IsValidPathString(path) and self._stage.GetPrimAtPath(path)
        return bool(prim and prim.IsActive() and prim.IsDefined() and not prim.IsAbstract())

    def names(self) -> Iterator[tuple[str, str, str]]:
        """Yields the path, name and `wpm:frame_id` of every prim."""
        for prim in self._stage.Traverse(Usd.TraverseInstanceProxies()):
            attribute = prim.GetAttribute("wpm:frame_id")
            frame_id = attribute.Get() if attribute else None
            yield str(prim.GetPath()), prim.GetName(), frame_id or ""

    def prims_with(self, attribute: str) -> list[str]:
        """Returns the paths of the prims that have an attribute of this name."""
        prims = self._stage.Traverse(Usd.TraverseInstanceProxies())
        return [str(prim.GetPath()) for prim in prims if prim.HasAttribute(attribute)]

    def world_matrix(self, path: str) -> Floats:
        """Returns a prim's [4, 4] transform to the world at time zero."""
        matrix, prim = np.eye(4), self._stage.GetPrimAtPath(path)
        while not prim.IsPseudoRoot():
            if is_transformable(prim.GetTypeName()):
                xformable = UsdGeom.Xformable(prim)
                try:
                    matrix = np.array(xformable.GetLocalTransformation(0.0)).T @ matrix
                except BAD_DATA as error:
                    raise SceneError(f"{prim.GetPath()}: {reason(error)}") from None
                if xformable.GetResetXformStack():
                    break
            prim = prim.GetParent()
        return self._units.conjugate(matrix)

    def add_xform(self, parent: str, name: str, matrix: Floats) -> str:
        """Adds an Xform with this transform to its parent, and returns its path."""
        prim = self._define(parent, name, "Xform")
        self._place(prim, matrix @ self._units.to_world)
        return str(prim.GetPath())

    def add_reference(self, parent: str, name: str, file: str, matrix: Floats) -> str:
        """Adds a reference to a file's default prim, and returns its path.

        `matrix` starts from that prim's own units and axes.
        """
        prim = self._define(parent, name, "")
        layer = Sdf.Layer.FindOrOpen(file)
        with captured_diagnostics():  # What matters among them is read again from the stage's composition errors.
            corrected = CorrectedLayers([layer], reload=True)
            prim.GetReferences().AddReference(corrected[layer].identifier)
        if not is_transformable(prim.GetTypeName()):
            prim.SetTypeName("Xform")
        self._place(prim, matrix)
        return str(prim.GetPath())

    def add_robot(self, parent: str, name: str, layer: Sdf.Layer, links: Iterable[str], matrix: Floats) -> str:
        """Adds a reference to an in-memory layer in metres with Z up, and returns its path.

        `links` are the paths, below the layer's default prim, of the prims that are frames.
        """
        path = self.add_xform(parent, name, matrix)
        prim = self._stage.GetPrimAtPath(path)
        prim.GetReferences().AddReference(layer.identifier)
        convert_robot(prim, {path + link for link in links})
        return path

    def move(self, path: str, matrix: Floats) -> None:
        """Gives a prim this transform to the world, in place of its own transform and any animation of it."""
        prim = self._editable(path)
        if not is_transformable(prim.GetTypeName()):
            raise SceneError(f"{path} is not a prim that has a transform, so it cannot be placed")
        local = np.linalg.inv(self.world_matrix(str(prim.GetParent().GetPath()))) @ matrix
        self._place(prim, local @ self._units.to_world)

    def author(self, path: str, name: str, usd_type: str, value: Any) -> None:
        """Sets an attribute of a prim. An array of vectors is given flat."""
        value_type = Sdf.ValueTypeNames.Find(usd_type)
        if value_type.isArray and (width := getattr(value_type.scalarType.defaultValue, "dimension", 0)):
            value = list(map(tuple, np.reshape(value, (-1, width)).tolist()))
        # As a spec, since Usd would convert to whatever type a weaker layer has, a mistaken one too.
        spec = Sdf.CreatePrimInLayer(self._stage.GetSessionLayer(), self._editable(path).GetPath())
        if name in spec.properties:
            spec.RemoveProperty(spec.properties[name])
        Sdf.AttributeSpec(spec, name, value_type).default = list(value) if value_type.isArray else value

    def apply_schema(self, path: str, schema: str) -> None:
        """Applies an API schema to a prim, whether or not a plugin defines it."""
        self._editable(path).AddAppliedSchema(schema)

    def _editable(self, path: str) -> Usd.Prim:
        """Returns a prim that can be edited, by making the instances above it ordinary prims."""
        for prefix in Sdf.Path(path).GetPrefixes():
            if (prim := self._stage.GetPrimAtPath(prefix)).IsInstance():
                prim.SetInstanceable(False)
        return self._stage.GetPrimAtPath(path)

    def _define(self, parent: str, name: str, type_name: str) -> Usd.Prim:
        """Defines a prim called `name`, with a number after it if that name is taken."""
        stem = self._editable(parent).GetPath().AppendChild(Tf.MakeValidIdentifier(name))
        path, number = stem, 1
        while self._stage.GetPrimAtPath(path):
            number += 1
            path = Sdf.Path(f"{stem}_{number}")
        return self._stage.DefinePrim(path, type_name)

    def _place(self, prim: Usd.Prim, matrix: Floats) -> None:
        local = np.linalg.inv(self._units.to_world) @ matrix
        prim.CreateAttribute(_MOUNT_OP, Sdf.ValueTypeNames.Matrix4d).Set(Gf.Matrix4d(local.T.tolist()))
        UsdGeom.Xformable(prim).CreateXformOpOrderAttr().Set([_MOUNT_OP])
