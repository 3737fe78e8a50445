"""Reads COLLADA (DAE) files. trimesh would lose their nodes' names and their textures' paths."""

import io
from pathlib import Path
from typing import Any

import collada
import numpy as np

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import Floats
from wpm_ros.importing.description import Material
from wpm_ros.importing.meshes.part import Part, check_size
from wpm_ros.importing.meshes.textures import find_beside

_TRANSFORMS = {
    "translate": collada.scene.TranslateTransform,
    "rotate": collada.scene.RotateTransform,
    "scale": collada.scene.ScaleTransform,
    "matrix": collada.scene.MatrixTransform,
    "lookat": collada.scene.LookAtTransform,
}


def read_parts(path: Path, content: bytes, missing_textures: list[str]) -> tuple[list[Part], str]:
    """Returns the parts of a file's scene in metres, and its up axis."""
    if b"<!ENTITY" in content:
        raise SceneError("it declares XML entities, which are not expanded")
    # Real files have flaws in their materials and lights, so only a flaw that loses geometry counts.
    document = collada.Collada(io.BytesIO(content), ignore=[collada.DaeError])
    parts = []
    for geometry, instance, matrix, names in _placed_geometries(document):
        materials = {}
        for binding in instance.iter(document.tag("instance_material")):
            material = document.materials.get(binding.get("target", "").removeprefix("#"))
            materials[binding.get("symbol")] = _material(material, path, missing_textures) if material else Material()
        names = (*names, *filter(None, (geometry.name, geometry.id)))
        found = (_part(each, materials.get(each.material, Material()), names) for each in geometry.primitives)
        parts += [part.transformed(matrix) for part in found if part]
    return parts, document.assetInfo.upaxis[0]


def _placed_geometries(document: Any) -> list[tuple[Any, Any, Floats, tuple[str, ...]]]:
    """Returns each geometry in the scene with its instance element, its transform to metres, and its node's names.

    This walks the XML, since pycollada's scene leaves out a geometry whose material is flawed.
    """
    scenes = {scene.get("id"): scene for scene in document.xmlnode.iter(document.tag("visual_scene"))}
    if not scenes:
        return []
    chosen = next(document.xmlnode.iter(document.tag("instance_visual_scene")), None)
    scene = next(iter(scenes.values())) if chosen is None else _target(document, chosen, scenes)
    nodes = {node.get("id"): node for node in document.xmlnode.iter(document.tag("node"))}
    unit_m = document.assetInfo.unitmeter or 1.0
    waiting: list[tuple[Any, Floats, tuple[str, ...]]] = [(scene, np.diag([unit_m, unit_m, unit_m, 1.0]), ())]
    placed, visited, triangles = [], 0, 0
    while waiting:
        node, matrix, names = waiting.pop()
        below = []
        for child in node:
            tag = str(child.tag).rpartition("}")[2]
            if tag in _TRANSFORMS:
                matrix = matrix @ _TRANSFORMS[tag].load(document, child).matrix
            elif tag in ("node", "instance_node"):
                below.append(child if tag == "node" else _target(document, child, nodes))
            elif tag == "instance_geometry":
                placed.append((_target(document, child, document.geometries), child, matrix, names))
                triangles += sum(map(len, placed[-1][0].primitives))
            elif tag == "instance_controller":
                controller = _target(document, child, document.controllers)
                geometry = getattr(controller, "geometry", None) or controller.source_geometry
                placed.append((geometry, child, matrix @ getattr(controller, "bind_shape_matrix", np.eye(4)), names))
                triangles += sum(map(len, geometry.primitives))
        waiting += [(child, matrix, _names(child) or names) for child in reversed(below)]
        visited += len(below)
        check_size(visited, triangles)
    return placed


def _names(node: Any) -> tuple[str, ...]:
    return tuple(filter(None, (node.get("name"), node.get("id"))))


def _target(document: Any, instance: Any, library: Any) -> Any:
    """Returns what an instance element names. Raises SceneError if that is missing or could not be read."""
    name = instance.get("url", "").removeprefix("#")
    if name not in library:
        cause = f": {str(document.errors[0])[:200]}" if document.errors else ""
        raise SceneError(f"its part {name} cannot be read{cause}")
    return library[name]


def _part(primitive: Any, material: Material, names: tuple[str, ...]) -> Part | None:
    if isinstance(primitive, collada.polylist.Polylist) and len(primitive):
        primitive = primitive.triangleset()
    if not isinstance(primitive, collada.triangleset.TriangleSet) or not len(primitive):
        return None
    normals = None if primitive.normal is None else primitive.normal[primitive.normal_index.ravel()]
    uvs = primitive.texcoordset[0][primitive.texcoord_indexset[0].ravel(), :2] if primitive.texcoordset else None
    # The primitives of a geometry share one list of vertices.
    used, faces = np.unique(primitive.vertex_index.ravel(), return_inverse=True)
    return Part(primitive.vertex[used], faces.reshape(-1, 3), normals, uvs, material, names)


def _material(material: Any, path: Path, missing_textures: list[str]) -> Material:
    effect = material.effect
    color = texture = None
    if isinstance(effect.diffuse, collada.material.Map):
        name = effect.diffuse.sampler.surface.image.path
        texture = find_beside(path, name)
        if texture is None:
            missing_textures.append(name)
    elif effect.diffuse is not None:
        color = tuple(map(float, effect.diffuse[:3]))
    glows = isinstance(effect.emission, tuple) and any(effect.emission[:3])
    emissive = tuple(map(float, effect.emission[:3])) if glows else None
    return Material(material.name or material.id, color, texture, _opacity(effect), emissive)


def _opacity(effect: Any) -> float:
    if not isinstance(effect.transparent, tuple) or not isinstance(effect.transparency, float):
        return 1.0
    if effect.opaque_mode == collada.material.OPAQUE_MODE.RGB_ZERO:
        opacity = 1 - float(np.mean(effect.transparent[:3])) * effect.transparency
    else:
        opacity = float(effect.transparent[-1]) * effect.transparency
    return opacity if opacity > 0 else 1.0  # Many exporters write the scale backwards.
