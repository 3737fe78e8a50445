"""Reads STL, OBJ, PLY and glTF files through trimesh."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from wpm_ros.importing.description import Material
from wpm_ros.importing.meshes.part import Part, check_size
from wpm_ros.importing.meshes.reading import read_limited
from wpm_ros.importing.meshes.textures import find_beside, unpacked


class _LocalFiles(trimesh.resolvers.FilePathResolver):
    """This resolver gives trimesh the local files that a mesh names, and remembers where each came from."""

    def __init__(self, mesh: Path, missing: list[str]) -> None:
        super().__init__(str(mesh))
        self.paths: dict[bytes, Path] = {}
        self._mesh = mesh
        self._missing = missing

    def get(self, name: str) -> bytes:
        path = find_beside(self._mesh, name)
        if path is None:
            self._missing.append(name)
            raise FileNotFoundError(f"{name} cannot be found")
        content = read_limited(path)
        self.paths[content] = path
        return content


def read_parts(path: Path, content: bytes, missing_textures: list[str]) -> tuple[list[Part], str]:
    """Returns the parts of a file, and its up axis. Only glTF defines one; the other formats are taken as Z up."""
    file_type = path.suffix.lower()[1:]
    files = _LocalFiles(path, missing_textures)
    options = {"split_objects": True, "split_groups": True} if file_type == "obj" else {}
    scene: Any = trimesh.load_scene(io.BytesIO(content), file_type, files, process=False, **options)
    meshes = {name: each for name, each in scene.geometry.items() if len(getattr(each, "faces", ()))}
    placed = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
    placed = [(node, matrix, name) for node, matrix, name in placed if name in meshes]
    check_size(len(placed), sum(len(meshes[name].faces) for _, _, name in placed))
    materials = {name: _material(mesh.visual, files) for name, mesh in meshes.items()}
    parts = [
        _part(meshes[name], materials[name], (str(node), name)).transformed(matrix) for node, matrix, name in placed
    ]
    return parts, "Y" if file_type in ("gltf", "glb") else "Z"


def _part(mesh: Any, material: Material, names: tuple[str, ...]) -> Part:
    faces = np.asarray(mesh.faces)
    # Asked for normals that the file does not have, trimesh would round off every edge.
    has_normals = "vertex_normals" in mesh._cache  # noqa: SLF001
    normals = np.asarray(mesh.vertex_normals)[faces.ravel()] if has_normals else None
    uvs = getattr(mesh.visual, "uv", None)
    corner_uvs = None if uvs is None else np.asarray(uvs)[faces.ravel()]
    return Part(np.asarray(mesh.vertices), faces, normals, corner_uvs, material, names)


def _material(visual: Any, files: _LocalFiles) -> Material:
    if visual.kind in ("vertex", "face"):
        colors = visual.vertex_colors if visual.kind == "vertex" else visual.face_colors
        return Material(color=tuple((colors[:, :3].mean(0) / 255).tolist()))
    material = getattr(visual, "material", None)
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        rgba, image = material.baseColorFactor, material.baseColorTexture
    elif isinstance(material, trimesh.visual.material.SimpleMaterial):
        rgba, image = material.diffuse, material.image
    else:
        return Material()
    texture = _texture(image, files)
    is_default = rgba is None or np.array_equal(rgba, trimesh.visual.color.DEFAULT_COLOR)
    color = None if is_default else tuple((rgba[:3] / 255).tolist())
    opacity = float(rgba[3] / 255) if color and getattr(material, "alphaMode", None) == "BLEND" else 1.0
    return Material(material.name or "", color, texture, opacity)


def _texture(image: Any, files: _LocalFiles) -> Path | None:
    """Returns the file of an image that trimesh opened, without decoding it."""
    stream = getattr(image, "fp", None)
    if not isinstance(stream, io.BytesIO):
        return None
    content = stream.getvalue()
    return files.paths.get(content) or unpacked(content, f".{image.format.lower()}")
