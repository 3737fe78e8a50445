"""Writes visuals and collisions. Primitives become USD's own, and each mesh is written once and instanced."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from wpm_ros.core.errors import SceneError
from wpm_ros.importing import description
from wpm_ros.importing.description import Geometry, HeightMap, MeshFile, Polyline, Shape, Vector
from wpm_ros.importing.meshes import generated
from wpm_ros.importing.meshes.files import MeshFiles
from wpm_ros.importing.meshes.height_map import read_height_map
from wpm_ros.importing.meshes.part import Part
from wpm_ros.importing.writer.looks import Looks, overlaid
from wpm_ros.importing.writer.tree import Tree, label, place
from wpm_ros.scene.data import Problem
from wpm_ros.usd.authoring.new_layer import Prim

_UNSCALED = (1.0, 1.0, 1.0)


class ShapeWriter:
    """The shape writer adds shapes to links. One that cannot be read is left out, and listed in `problems`."""

    def __init__(self, tree: Tree, mesh_files: MeshFiles, problems: list[Problem]) -> None:
        self._tree = tree
        self._problems = problems
        self._looks = Looks(tree)
        self._files = mesh_files
        self._prototypes: dict[Hashable, str] = {}
        self._frictions: dict[float, str] = {}

    def write(self, link: Prim, shape: Shape, *, collides: bool) -> None:
        """Adds a visual, which sensors see, or a collision, which they do not."""
        name = shape.name or ("collision" if collides else "visual")
        is_textured = not collides and shape.material is not None and shape.material.texture is not None
        needs_coordinates = is_textured and isinstance(shape.geometry, generated.TEXTURABLE)
        if needs_coordinates or isinstance(shape.geometry, MeshFile | HeightMap | Polyline):
            try:
                prototype = self._prototype(shape, collides)
            except SceneError as error:
                problem = shape.source.problem("error", f"{name} is left out: {error}")
                if problem not in self._problems:
                    self._problems.append(problem)
                return
            prim = self._tree.add(link, name, "Xform")
            prim.instance_of = prototype
            place(prim, shape.pose, shape.geometry.scale if isinstance(shape.geometry, MeshFile) else _UNSCALED)
        else:
            type_name, sizes, scale = _primitive(shape.geometry)
            prim = self._tree.add(link, name, type_name)
            for size, value in sizes.items():
                prim.set(size, "double", float(value))
            place(prim, shape.pose, scale)
            if collides:
                prim.schemas.append("PhysicsCollisionAPI")
            else:
                self._looks.bind(prim, shape.material, shape.temperature_k)
        if collides:
            prim.set("purpose", "token", "guide", uniform=True)
            self._bind_friction(prim, shape.friction)
        label(prim, shape.label)

    def _prototype(self, shape: Shape, collides: bool) -> str:
        geometry = shape.geometry
        if isinstance(geometry, MeshFile):
            geometry = replace(geometry, scale=_UNSCALED)
        key = (geometry,) if collides else (geometry, shape.material, shape.temperature_k)
        if key not in self._prototypes:
            parts = self._parts(geometry, collides)
            name = geometry.path.stem if isinstance(geometry, MeshFile | HeightMap) else shape.name
            prototype = self._tree.add_prototype(name)
            for part in parts:
                mesh = self._mesh(prototype, part, collides)
                if not collides:
                    self._looks.bind(mesh, overlaid(part.material, shape.material), shape.temperature_k)
            self._prototypes[key] = prototype.path
        return self._prototypes[key]

    def _parts(self, geometry: Geometry, collides: bool) -> list[Part]:
        if isinstance(geometry, MeshFile):
            return self._files.read(geometry, with_textures=not collides)
        if isinstance(geometry, HeightMap):
            return [read_height_map(geometry)]
        return [generated.tessellate(geometry)]

    def _mesh(self, parent: Prim, part: Part, collides: bool) -> Prim:
        mesh = self._tree.add(parent, part.names[0] if part.names else "mesh", "Mesh")
        points = part.points.astype(np.float32)
        mesh.set("points", "point3f[]", points)
        mesh.set("extent", "float3[]", np.array([points.min(0), points.max(0)]))
        mesh.set("faceVertexCounts", "int[]", np.full(len(part.faces), part.faces.shape[1], np.int32))
        mesh.set("faceVertexIndices", "int[]", part.faces.astype(np.int32).ravel())
        mesh.set("subdivisionScheme", "token", "none", uniform=True)
        if collides:
            mesh.schemas += ["PhysicsCollisionAPI", "PhysicsMeshCollisionAPI"]
            mesh.set("purpose", "token", "guide", uniform=True)
            return mesh
        if part.normals is not None:
            mesh.set("normals", "normal3f[]", part.normals.astype(np.float32), interpolation="faceVarying")
        if part.colors is not None:
            mesh.set("primvars:displayColor", "color3f[]", part.colors.astype(np.float32), interpolation="faceVarying")
        if part.uvs is not None:
            mesh.set("primvars:st", "texCoord2f[]", part.uvs.astype(np.float32), interpolation="faceVarying")
        return mesh

    def _bind_friction(self, collision: Prim, friction: float | None) -> None:
        if friction is None:
            return
        if friction not in self._frictions:
            material = self._tree.add(self._tree.scope(self._tree.root, "Looks"), "friction", "Material")
            material.schemas.append("PhysicsMaterialAPI")
            material.set("physics:staticFriction", "float", friction)
            material.set("physics:dynamicFriction", "float", friction)
            self._frictions[friction] = material.path
        collision.schemas.append("MaterialBindingAPI")
        collision.relationships["material:binding:physics"] = self._frictions[friction]


def _primitive(geometry: Geometry) -> tuple[str, dict[str, float], Vector]:
    """Returns the USD type, the sizes and the scale that make up a primitive."""
    match geometry:
        case description.Box(size):
            return "Cube", {"size": 1.0}, size
        case description.Sphere(radius):
            return "Sphere", {"radius": radius}, _UNSCALED
        case description.Ellipsoid(radii):
            return "Sphere", {"radius": 1.0}, radii
        case description.Plane(size):
            return "Plane", {"width": size[0], "length": size[1]}, _UNSCALED
        case description.Cylinder() | description.Capsule() | description.Cone():
            return type(geometry).__name__, {"radius": geometry.radius, "height": geometry.length}, _UNSCALED
    raise TypeError(f"{geometry} is not a primitive")
