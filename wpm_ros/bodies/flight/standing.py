"""Standing vehicles on the ground before a run."""

from dataclasses import replace

import numpy as np

from wpm_ros.bodies.flight.reader import VehicleDefinition
from wpm_ros.bodies.physics.roles import nodes_below
from wpm_ros.bodies.physics.surfaces import Surfaces, transformed
from wpm_ros.core.rotations import Floats, rigid_transform
from wpm_ros.scene.data import Instances, Mesh, Problem, Scene, Shapes
from wpm_ros.scene.motion import Motion
from wpm_ros.sensors.vehicle.schemas import SCENE

_GAP_M = 0.01
_HALF_TURN = np.diag([1.0, -1.0, -1.0])
_GROUND_REACH_M = 5000.0


def stand_up(scene: Scene, vehicle: VehicleDefinition, problems: list[Problem]) -> Scene:
    """Returns the scene with a vehicle that lies as its own file has it, on its back, turned onto its feet.

    Its lowest point is then just above its root prim's origin. A vehicle in any other attitude stays as it is authored.
    """
    hierarchy = scene.hierarchy
    node = hierarchy.nodes[vehicle.airframe]
    pose = hierarchy.world_matrix(vehicle.airframe)
    down = pose[:3, :3] @ scene.stage_axes[:, 2]
    if down[2] < 0.999 * np.linalg.norm(down):
        return scene
    turned = pose @ rigid_transform(0, scene.stage_axes @ _HALF_TURN @ scene.stage_axes.T)
    points = transformed(turned @ np.linalg.inv(pose), _points(scene, node))
    turned[2, 3] += hierarchy.world_matrix(vehicle.root)[2, 3] + _GAP_M - points[:, 2].min()
    matrices = hierarchy.matrices.copy()
    matrices[node] = np.linalg.inv(hierarchy.node_matrix(int(hierarchy.parents[node]))) @ turned
    message = "its airframe's Z, which is down, is authored pointing up, so it starts turned onto its feet"
    problems.append(Problem("note", vehicle.root, message, scene.prims[vehicle.root].layer))
    return replace(scene, hierarchy=replace(hierarchy, matrices=matrices))


def with_ground(scene: Scene, vehicle: VehicleDefinition, problems: list[Problem]) -> Scene:
    """Returns the scene with the ground at zero height that a Nexus scene implies, if nothing is below the vehicle."""
    node = scene.hierarchy.nodes[vehicle.airframe]
    if _has_ground(scene, node):
        return scene
    layer = scene.prims[vehicle.root].layer
    site = next((path for path, prim in scene.prims.items() if SCENE.name in prim.schemas), None)
    if site is None or scene.hierarchy.node_matrix(node)[2, 3] < 0:
        problems.append(Problem("warning", vehicle.root, "nothing solid is below it, so it has nowhere to land", layer))
        return scene
    message = f"nothing solid is below it, so {site} gets a ground at zero height, which no sensor sees"
    problems.append(Problem("note", vehicle.root, message, layer))
    return replace(scene, hidden_colliders=_with_plane(scene, site))


def _points(scene: Scene, node: int) -> Floats:
    """Returns the corners of a rigid body's shape in the world, or its origin if it has no shape."""
    hierarchy = scene.hierarchy
    surfaces = Surfaces(scene).of_body(nodes_below(hierarchy, [node])[node])
    clouds = [transformed(hierarchy.node_matrix(item.node) @ item.matrix, item.mesh.points) for item in surfaces]
    return np.concatenate(clouds) if clouds else hierarchy.node_matrix(node)[None, :3, 3]


def _has_ground(scene: Scene, node: int) -> bool:
    """Says whether the bounding box of any other solid surface is under a node's origin."""
    surfaces = Surfaces(scene)
    rows = ~np.isin(surfaces.nodes, nodes_below(scene.hierarchy, [node])[node])
    if not rows.any():
        return False
    bounds = np.array([(mesh.points.min(0), mesh.points.max(0)) for mesh in surfaces.meshes])[surfaces.mesh_rows[rows]]
    matrices = Motion(scene).matrices(surfaces.nodes[rows], 0)[:, 0] @ surfaces.matrices[rows]
    centers = np.einsum("nij,nj->ni", matrices[:, :3, :3], bounds.mean(1)) + matrices[:, :3, 3]
    reaches = np.einsum("nij,nj->ni", np.abs(matrices[:, :3, :3]), (bounds[:, 1] - bounds[:, 0]) / 2)
    offsets = scene.hierarchy.node_matrix(node)[:3, 3] - centers
    return bool(((np.abs(offsets[:, :2]) <= reaches[:, :2]).all(1) & (offsets[:, 2] >= -reaches[:, 2])).any())


def _with_plane(scene: Scene, path: str) -> Shapes:
    """Returns the scene's hidden colliders and one more: a level square through the origin, on the prim at `path`."""
    corners = _GROUND_REACH_M * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], np.float32)
    plane = Mesh(corners, np.array([(0, 1, 2), (0, 2, 3)], np.int32))
    none = np.empty(0, np.int32)
    hidden = scene.hidden_colliders or Shapes((), Instances(none, none, np.empty((0, 4, 4)), none, none, none, str))
    meshes, old = hidden.meshes, hidden.instances
    count = len(old.nodes)
    instances = replace(
        old,
        meshes=np.append(old.meshes, np.int32(len(meshes))),
        nodes=np.append(old.nodes, np.int32(scene.hierarchy.nodes[path])),
        matrices=np.concatenate([old.matrices, np.linalg.inv(scene.hierarchy.world_matrix(path))[None]]),
        name_of=lambda row: path if row == count else old.name_of(row),
    )
    return Shapes((*meshes, plane), instances)
