"""A vehicle's mass and its rotors' mounts, in its airframe's axes."""

import numpy as np

from wpm_ros.bodies.flight.reader import RotorPrim
from wpm_ros.bodies.flight.rotors import RotorMount
from wpm_ros.bodies.flight.state import Mass
from wpm_ros.bodies.physics.body import SimulatedBody
from wpm_ros.bodies.physics.building import Assembly
from wpm_ros.bodies.physics.roles import nodes_below
from wpm_ros.bodies.physics.surfaces import Surfaces
from wpm_ros.core.rotations import Floats, matrix_from_quaternion
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion


def prim_mass(body: SimulatedBody, stage_axes: Floats) -> Mass:
    """Returns a body's mass, which physics has in its node's axes, in the axes of its prim."""
    properties = body.mass
    principal = stage_axes.T @ matrix_from_quaternion(properties.principal_inertia_local_frame.to_tuple())
    inertia = principal @ np.diag(properties.principal_inertia.to_tuple()) @ principal.T
    x, y, z = (stage_axes.T @ properties.local_com.to_tuple()).tolist()
    return Mass(properties.mass, (x, y, z), inertia)


def pose_in_airframe(motion: Motion, airframe: int, node: int, axes: Floats, stage_axes: Floats) -> Floats:
    """Returns the [4, 4] transform to an airframe's axes from the frame that `axes` takes to a node's."""
    to_world = motion.poses([airframe], 0, stage_axes)[0, 0]
    return np.asarray(np.linalg.inv(to_world) @ motion.poses([node], 0, axes)[0, 0])


def rotor_mount(scene: Scene, motion: Motion, surfaces: Surfaces, airframe: int, rotor: RotorPrim) -> RotorMount:
    node = motion.node(rotor.path)
    nodes = nodes_below(scene.hierarchy, [node])[node]
    masses = {own: scene.physics.masses[own] for own in nodes if own in scene.physics.masses}
    body = Assembly(motion, node, surfaces.of_body(nodes), masses, 0).rigid_body(rotor.path)
    inertia = float(prim_mass(body, scene.stage_axes).inertia[2, 2])
    pose = pose_in_airframe(motion, airframe, node, scene.stage_axes, scene.stage_axes)
    return RotorMount(tuple(pose[:3, 3].tolist()), tuple((rotor.sense * pose[:3, 2]).tolist()), inertia)
