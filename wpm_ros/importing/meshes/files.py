"""Reads mesh files of every format into parts, in metres with Z up."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from wpm_ros.core.errors import SceneError
from wpm_ros.core.rotations import rigid_transform
from wpm_ros.importing.description import MeshFile
from wpm_ros.importing.meshes.part import Part
from wpm_ros.importing.meshes.reading import read_limited
from wpm_ros.scene.data import Problem

SUFFIXES = (".dae", ".stl", ".obj", ".gltf", ".glb", ".ply")

_TO_Z_UP = {
    "Y": np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]]),
    "X": np.array([[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]]),
}
_NAMED_SUBMESHES = 8


class MeshFiles:
    """This reader reads each file once. What is amiss in a file that can still be used goes to `problems`."""

    def __init__(self, problems: list[Problem]) -> None:
        self._problems = problems
        self._contents: dict[Path, tuple[list[Part], str] | SceneError] = {}
        self._missing_textures: dict[Path, list[str]] = {}

    def read(self, mesh: MeshFile, *, with_textures: bool = True) -> list[Part]:
        """Returns the parts that `mesh` asks for, without its scale. Raises SceneError, naming the file."""
        parts, up_axis = self._content(mesh.path)
        if with_textures:
            for name in dict.fromkeys(self._missing_textures.pop(mesh.path, ())):
                message = f"its texture or material file {name} cannot be found"
                self._problems.append(Problem("warning", "", message, str(mesh.path)))
        if mesh.submesh:
            parts = _submesh(parts, mesh)
        # Gazebo turns no file upright, and rviz2 only glTF.
        is_turned = mesh.convention == "own" or (mesh.convention == "urdf" and mesh.path.suffix.lower() != ".dae")
        if is_turned and up_axis in _TO_Z_UP:
            parts = [part.transformed(rigid_transform(0, _TO_Z_UP[up_axis])) for part in parts]
        return parts

    def supply(self, path: Path, parts: list[Part]) -> None:
        """Gives the parts, with Z up, of a file that another reader has read."""
        self._contents[path] = parts, "Z"

    def _content(self, path: Path) -> tuple[list[Part], str]:
        if path not in self._contents:
            try:
                self._contents[path] = _read_file(path, self._missing_textures.setdefault(path, []))
            except SceneError as error:
                self._contents[path] = SceneError(f"{path}: {error}")
        content = self._contents[path]
        if isinstance(content, SceneError):
            raise content
        return content


def _read_file(path: Path, missing_textures: list[str]) -> tuple[list[Part], str]:
    """Returns a file's parts, and the axis that the file takes as up."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SceneError(f"a mesh's name must end in one of {', '.join(SUFFIXES)}")
    content = read_limited(path)
    if content.startswith(b"version https://git-lfs"):
        raise SceneError("it is a Git LFS pointer; run `git lfs pull`")
    if suffix == ".dae":
        from wpm_ros.importing.meshes.collada_file import read_parts
    else:
        from wpm_ros.importing.meshes.trimesh_file import read_parts
    try:
        with warnings.catch_warnings(action="ignore"):
            parts, up_axis = read_parts(path, content, missing_textures)
    except SceneError:
        raise
    except Exception as error:  # The libraries fail on a damaged file in every possible way.
        raise SceneError(f"it cannot be read as {suffix[1:].upper()}: {str(error)[:200]}") from None
    if not parts:
        raise SceneError("it holds no triangles: it is empty, cut short, in another format, or only points and lines")
    for part in parts:
        if not 0 <= part.faces.min() <= part.faces.max() < len(part.points):
            raise SceneError("a face names a vertex that does not exist")
        if not (np.abs(part.points) < np.finfo(np.float32).max).all():
            raise SceneError("a vertex is not finite")
    return parts, up_axis


def _submesh(parts: list[Part], mesh: MeshFile) -> list[Part]:
    chosen = [part for part in parts if mesh.submesh in part.names]
    if not chosen:
        names = list(dict.fromkeys(part.names[0] for part in parts if part.names))[:_NAMED_SUBMESHES]
        raise SceneError(f"{mesh.path}: it has no submesh {mesh.submesh}; among those it has are {', '.join(names)}")
    if not mesh.center_submesh:
        return chosen
    used = np.concatenate([part.points[np.unique(part.faces)] for part in chosen])
    centre = (used.min(0) + used.max(0)) / 2
    return [replace(part, points=part.points - centre) for part in chosen]
