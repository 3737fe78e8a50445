"""Reads STL, OBJ, PLY and glTF files through trimesh."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from wpm_ros.core.errors import SceneError
from wpm_ros.importing.description import Material
from wpm_ros.importing.meshes.part import Part, check_size
from wpm_ros.importing.meshes.reading import read_limited
from wpm_ros.importing.meshes.textures import find_beside, unpacked

_GLTF_ALPHA_CUTOFF = 0.5
_STL_HEADER_BYTES = 84
_STL_TRIANGLE_BYTES = 50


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
        return _as_utf8(content) if path.suffix.lower() == ".mtl" else content


def read_parts(path: Path, content: bytes, missing_textures: list[str]) -> tuple[list[Part], str]:
    """Returns the parts of a file, and its up axis. Only glTF defines one; the other formats are taken as Z up."""
    file_type = path.suffix.lower()[1:]
    if file_type in ("gltf", "glb") and re.search(rb'"extensionsRequired"\s*:\s*\[[^]]*_compression', content):
        raise SceneError("its geometry is compressed; export it without Draco or meshopt compression")
    files = _LocalFiles(path, missing_textures)
    is_obj = file_type == "obj"
    if is_obj:
        content = _as_utf8(content)
    elif file_type == "stl":
        content = _whole_stl(content)
    options = {"split_objects": True, "split_groups": True} if is_obj else {}
    scene: Any = trimesh.load_scene(io.BytesIO(content), file_type, files, process=False, **options)
    meshes = {name: each for name, each in scene.geometry.items() if len(getattr(each, "faces", ()))}
    placed = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
    placed = [(node, matrix, name) for node, matrix, name in placed if name in meshes]
    check_size(len(placed), sum(len(meshes[name].faces) for _, _, name in placed))
    promised = re.search(rb"element face (\d+)", content) if file_type == "ply" else None
    if promised and meshes and sum(len(mesh.faces) for mesh in meshes.values()) < int(promised[1]):
        raise SceneError(f"it is cut short: its header promises {int(promised[1]):,} faces")
    materials = {name: _material(mesh.visual, files) for name, mesh in meshes.items()}
    declared = set(map(str.strip, re.findall(r"(?m)^[og] (.*)", content.decode()))) if is_obj else set()
    parts = []
    for node, matrix, name in placed:
        names = (*_obj_names(name, declared), str(node), name)
        parts.append(_part(meshes[name], materials[name], names).transformed(matrix))
    return parts, "Y" if file_type in ("gltf", "glb") else "Z"


def _as_utf8(content: bytes) -> bytes:
    """Returns text without a byte order mark, which would make trimesh skip the first line."""
    return content.decode("utf-8-sig", errors="replace").encode()


def _whole_stl(content: bytes) -> bytes:
    """Returns an STL file without any padding. Raises SceneError if it is neither whole text nor whole binary."""
    count = int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    size = _STL_HEADER_BYTES + count * _STL_TRIANGLE_BYTES
    if len(content) != size and b"endsolid" in content.rstrip().rpartition(b"\n")[2].lower():
        return _as_utf8(content)
    if len(content) < size:
        raise SceneError("it is cut short, or is not an STL file")
    return content[:size]


def _obj_names(joined: str, declared: set[str]) -> list[str]:
    """Returns the names of an OBJ's object and group, which trimesh joins to its material's with underscores."""
    words = joined.split("_")
    names, start = [], 0
    for _ in range(2):
        ends = [end for end in range(start + 1, len(words) + 1) if "_".join(words[start:end]) in declared]
        if ends:
            names.append("_".join(words[start : ends[-1]]))
            start = ends[-1]
    return names


def _part(mesh: Any, material: Material, names: tuple[str, ...]) -> Part:
    faces = np.asarray(mesh.faces)
    # Asked for normals that the file does not have, trimesh would round off every edge.
    has_normals = "vertex_normals" in mesh._cache  # noqa: SLF001
    normals = np.asarray(mesh.vertex_normals)[faces.ravel()] if has_normals else None
    uvs = getattr(mesh.visual, "uv", None)
    corner_uvs = None if uvs is None else np.asarray(uvs)[faces.ravel()]
    colors = None
    if material.has_vertex_colors:
        is_by_vertex = mesh.visual.kind == "vertex"
        rgba = mesh.visual.vertex_colors[faces.ravel()] if is_by_vertex else mesh.visual.face_colors.repeat(3, 0)
        colors = np.asarray(rgba[:, :3]) / 255
    return Part(np.asarray(mesh.vertices), faces, normals, corner_uvs, material, names, colors)


def _material(visual: Any, files: _LocalFiles) -> Material:
    if visual.kind in ("vertex", "face"):
        colors = visual.vertex_colors if visual.kind == "vertex" else visual.face_colors
        return Material(
            color=tuple((colors[:, :3].mean(0) / 255).tolist()), has_vertex_colors=bool(np.ptp(colors, 0).any())
        )
    material = getattr(visual, "material", None)
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        rgba, image = material.baseColorFactor, material.baseColorTexture
        opacity = float(rgba[3] / 255) if rgba is not None and material.alphaMode == "BLEND" else 1.0
    elif isinstance(material, trimesh.visual.material.SimpleMaterial):
        rgba, image = material.diffuse, material.image
        opacity = float(np.ravel(material.kwargs.get("d", 1.0))[-1])
    else:
        return Material()
    texture = _texture(image, files)
    is_default = rgba is None or np.array_equal(rgba, trimesh.visual.color.DEFAULT_COLOR)
    color = None if is_default else tuple((rgba[:3] / 255).tolist())
    cutoff = (material.alphaCutoff or _GLTF_ALPHA_CUTOFF) if getattr(material, "alphaMode", "") == "MASK" else None
    return Material(material.name or "", color, texture, opacity, alpha_cutoff=cutoff)


def _texture(image: Any, files: _LocalFiles) -> Path | None:
    """Returns the file of an image that trimesh opened, without decoding it."""
    stream = getattr(image, "fp", None)
    if not isinstance(stream, io.BytesIO):
        return None
    content = stream.getvalue()
    return files.paths.get(content) or unpacked(content, f".{image.format.lower()}")
