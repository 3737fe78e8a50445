"""Turns the scene files that are not USD into in-memory layers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Link, MeshFile, Model, Placement, Shape, World
from wpm_ros.importing.element import Source
from wpm_ros.importing.meshes import files
from wpm_ros.importing.writer import WrittenModel, write_world
from wpm_ros.importing.writer.tree import prim_name
from wpm_ros.scene.data import Problem
from wpm_ros.usd.authoring.new_layer import Layer

_XML_SUFFIXES = (".sdf", ".world", ".urdf", ".xacro", ".xml")
_MAP_SUFFIXES = (".yaml", ".yml")


@dataclass
class ImportedScenes:
    """This is a list of scene files, with a layer in the place of each that had to be imported."""

    sources: list[str | os.PathLike[str] | Layer] = field(default_factory=list)
    worlds: list[World] = field(default_factory=list)
    models: list[WrittenModel] = field(default_factory=list)
    """The models of all the worlds that are not instances."""
    problems: list[Problem] = field(default_factory=list)


def import_scenes(names: Sequence[str | os.PathLike[str]]) -> ImportedScenes:
    """Imports each world, robot, mesh and map under a root prim named after its file. Raises SceneError."""
    imported = ImportedScenes()
    roots: set[str] = set()
    for name in dict.fromkeys(names):
        path = Path(name).expanduser()
        suffix = path.suffix.lower()
        if suffix not in (*_XML_SUFFIXES, *_MAP_SUFFIXES, *files.SUFFIXES):
            imported.sources.append(name)
            continue
        mesh_files = files.MeshFiles(imported.problems)
        if suffix in _XML_SUFFIXES:
            world, is_place = _read_xml(path, imported.problems)
        else:
            is_place = suffix in _MAP_SUFFIXES
            world = _read_map(path, mesh_files) if is_place else _read_mesh(path, mesh_files)
        root = prim_name(path.name.partition(".")[0])
        while root in roots:
            root += "_"
        roots.add(root)
        written = write_world(world, root, imported.problems, sets_axes=is_place, mesh_files=mesh_files)
        imported.sources.append(written.layer)
        imported.worlds.append(world)
        imported.models += written.models
    return imported


def _read_xml(path: Path, problems: list[Problem]) -> tuple[World, bool]:
    """Returns the world of an SDF, URDF or xacro file, and whether the file is a world and not just a model."""
    from wpm_ros.importing.finder import Finder
    from wpm_ros.importing.xml_file import read_xml

    finder = Finder(path)
    root = read_xml(path, finder, None, problems)
    if root.tag == "robot":
        from wpm_ros.importing.urdf import read_urdf

        robot = read_urdf(root, finder, problems)
        return World(robot.name, [Placement(robot.name, robot, source=root.source)], source=root.source), False
    from wpm_ros.importing.sdf import read_sdf

    return read_sdf(root, finder, problems), root.find("world") is not None


def _read_mesh(path: Path, mesh_files: files.MeshFiles) -> World:
    mesh = MeshFile(path)
    mesh_files.read(mesh)  # A scene that is one damaged mesh is refused, since nothing else would be left of it.
    return _scenery(path, [Shape("mesh", mesh, source=Source(path))], Pose())


def _read_map(path: Path, mesh_files: files.MeshFiles) -> World:
    from wpm_ros.importing.meshes.nav2_map import read_map

    parts, pose = read_map(path)
    mesh_files.supply(path, parts)
    names = [part.names[0] for part in parts]
    shapes = [Shape(name, MeshFile(path, submesh=name), label=name, source=Source(path)) for name in names]
    return _scenery(path, shapes, Pose.from_matrix(pose))


def _scenery(path: Path, shapes: list[Shape], pose: Pose) -> World:
    """Returns a world of one still model, whose shapes are both seen and solid."""
    model = Model("model", [Link("link", visuals=shapes, collisions=shapes)])
    return World(path.stem, [Placement("model", model, pose, static=True)], source=Source(path))
