"""Writes a whole world, or one robot, as a layer with one root prim."""

import math
from typing import NamedTuple

from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Model, World
from wpm_ros.importing.meshes.files import MeshFiles
from wpm_ros.importing.writer.lights import write_light
from wpm_ros.importing.writer.models import ModelWriter, WrittenModel
from wpm_ros.importing.writer.tree import Tree
from wpm_ros.scene.data import Problem
from wpm_ros.scene.world_axes import WORLD_AXES_ATTRIBUTE
from wpm_ros.usd.authoring.new_layer import Layer, new_layer

_GAUSS_PER_TESLA = 1e4


class Written(NamedTuple):
    """This is an in-memory layer, which lives only while something holds it, and the models in it."""

    layer: Layer
    models: list[WrittenModel]
    """Every model that is not an instance. One with a sensor, a plugin or a joint never is."""


def write_robot(model: Model, problems: list[Problem]) -> Written:
    """Writes a layer whose default prim is the model, which is the first of `models`. Links are TF frames."""
    tree = Tree(model.name)
    writer = ModelWriter(tree, model.models, MeshFiles(problems), problems)
    for name, frame in writer.fill(tree.root, model, Pose(), static=False).items():
        frame.prim.set("wpm:frame_id", "string", name)
    return Written(new_layer(model.name, tree.prims), writer.written)


def write_world(
    world: World, name: str, problems: list[Problem], *, sets_axes: bool = True, mesh_files: MeshFiles | None = None
) -> Written:
    """Writes a layer whose default prim is called `name`. With `sets_axes`, it says that X is east and Y north."""
    tree = Tree(name)
    axes = _axes(world, problems)
    if sets_axes:
        tree.root.set(WORLD_AXES_ATTRIBUTE, "token", axes)
    writer = ModelWriter(tree, world.models, mesh_files or MeshFiles(problems), problems)
    for placement in world.models:
        writer.add(tree.root, placement)
    for light in world.lights:
        write_light(tree, tree.root, light)
    if world.gravity or world.origin or world.magnetic_field_t:
        _write_site(tree, world, axes)
    return Written(new_layer(name, tree.prims), writer.written)


def _axes(world: World, problems: list[Problem]) -> str:
    heading_deg = round(world.origin.heading_deg, 6) % 360 if world.origin else 0
    if heading_deg not in (0, 90):
        message = f"a heading of {heading_deg:g} degrees has no effect: X points east, or north with a heading of 90"
        problems.append(world.source.problem("warning", message))
    return "nwu" if heading_deg == 90 else "enu"


def _write_site(tree: Tree, world: World, axes: str) -> None:
    """Writes the world's gravity, its place on Earth and its magnetic field."""
    site = tree.add(tree.root, "physics", "PhysicsScene")
    if world.gravity:
        magnitude = math.hypot(*world.gravity)
        site.set("physics:gravityDirection", "vector3f", tuple(value / (magnitude or 1) for value in world.gravity))
        site.set("physics:gravityMagnitude", "float", magnitude)
    if world.origin or world.magnetic_field_t:
        site.schemas.append("NexusSceneAPI")
    if origin := world.origin:
        site.set("nexus:geodeticOrigin", "double3", (origin.latitude_deg, origin.longitude_deg, origin.elevation_m))
    if world.magnetic_field_t:
        x, y, up = (value * _GAUSS_PER_TESLA for value in world.magnetic_field_t)
        site.set("nexus:magneticField", "float3", (y, -x, up) if axes == "enu" else (x, y, up))
