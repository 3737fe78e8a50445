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


def read_parts(path: Path, content: bytes, missing_textures: list[str]) -> tuple[list[Part], str]:
    """Returns the parts of a file's scene in metres, and its up axis."""
    if b"<!ENTITY" in content:
        raise SceneError("it declares XML entities, which are not expanded")
    # Real files have flaws in their materials and lights, so only a flaw that loses geometry counts.
    document = collada.Collada(io.BytesIO(content), ignore=[collada.DaeError])
    _require_geometry(document)
    unit_m = document.assetInfo.unitmeter or 1.0
    scene = document.scene or next(iter(document.scenes), None)
    waiting: list[tuple[Any, Floats, tuple[str, ...]]] = [
        (node, np.diag([unit_m, unit_m, unit_m, 1.0]), ()) for node in reversed(scene.nodes if scene else [])
    ]
    placed, nodes, triangles = [], 0, 0
    while waiting:
        node, matrix, names = waiting.pop()
        nodes += 1
        if isinstance(node, collada.scene.Node):
            names = tuple(filter(None, (node.xmlnode.get("name"), node.xmlnode.get("id")))) or names
            waiting += [(child, matrix @ node.matrix, names) for child in reversed(node.children)]
        elif isinstance(node, collada.scene.GeometryNode):
            placed.append((node.geometry, node.materials, matrix, names))
            triangles += sum(map(len, node.geometry.primitives))
        elif isinstance(node, collada.scene.ControllerNode) and isinstance(node.controller, collada.controller.Skin):
            skin = node.controller
            placed.append((skin.geometry, node.materials, matrix @ skin.bind_shape_matrix, names))
            triangles += sum(map(len, skin.geometry.primitives))
        check_size(nodes, triangles)

    parts = []
    for geometry, bindings, matrix, names in placed:
        materials = {each.symbol: _material(each.target, path, missing_textures) for each in bindings}
        names = (*names, *filter(None, (geometry.name, geometry.id)))
        found = (_part(each, materials.get(each.material, Material()), names) for each in geometry.primitives)
        parts += [part.transformed(matrix) for part in found if part]
    return parts, document.assetInfo.upaxis[0]


def _require_geometry(document: Any) -> None:
    """Raises SceneError if a geometry that the file places could not be read."""
    for element in document.xmlnode.iter(document.tag("instance_geometry")):
        name = element.get("url", "").removeprefix("#")
        if name not in document.geometries:
            cause = f": {str(document.errors[0])[:200]}" if document.errors else ""
            raise SceneError(f"its geometry {name} cannot be read{cause}")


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
