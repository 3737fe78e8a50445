"""Making simulated bodies from a scene's surfaces and masses."""

from collections.abc import Mapping, Sequence

import numpy as np
import rapier3d as rapier

from wpm_ros.bodies.physics.base import SolidBase
from wpm_ros.bodies.physics.body import SimulatedBody
from wpm_ros.bodies.physics.shapes import Piece, convex_piece, prism
from wpm_ros.bodies.physics.surfaces import DEFAULT_FRICTION, Surface, transformed
from wpm_ros.bodies.reader import Body
from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats, nearest_rotation, quaternion_from_matrix, rigid_transform
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.physics import Mass, Vector

_BASE_KG = 20.0
_DENSITY_KG_M3 = 1000.0
"""What UsdPhysics takes where neither a mass nor a density is authored."""
_SMALLEST_M = 0.01


class Assembly:
    """An assembly is the surfaces and the masses at or below a node, in the frame that `axes` takes to the node's."""

    def __init__(
        self,
        motion: Motion,
        node: int,
        surfaces: Sequence[Surface],
        masses: Mapping[int, Mass],
        time_ns: int,
        axes: Floats | None = None,
    ) -> None:
        self._motion, self._node, self._surfaces, self._masses = motion, node, surfaces, masses
        nodes = [node, *(surface.node for surface in surfaces), *masses]
        from_world = np.linalg.inv(motion.poses([node], time_ns, axes)[0, 0])
        self._to_body = dict(zip(nodes, from_world @ motion.matrices(nodes, time_ns)[:, 0], strict=True))
        self._clouds = [transformed(self._to_body[item.node] @ item.matrix, item.mesh.points) for item in surfaces]

    def rigid_body(self, path: str) -> SimulatedBody:
        pieces = [convex_piece(cloud) for cloud in self._clouds]
        mass = self._mass_properties(pieces)
        if not (mass.mass > 0 and all(mass.principal_inertia)):
            # UsdPhysics gives a body with no shape the inertia of a small ball.
            mass = rapier.MassProperties(mass.local_com, mass.mass or 1.0, [0.004 * (mass.mass or 1.0)] * 3)
        friction = self._surfaces[0].friction if self._surfaces else DEFAULT_FRICTION
        return SimulatedBody(path, self._node, pieces, mass, friction)

    def base(self, body: Body, gravity: Vector) -> SolidBase:
        """Raises SceneError if the base has no shape."""
        config = body.config
        clouds = [prism(config.radius, config.footprint, config.height)] if config.height else self._clouds
        if not clouds or np.ptp(np.concatenate(clouds), axis=0).min() < _SMALLEST_M:
            raise SceneError(f"{body.path} is solid, but has no shape; give it a radius or a footprint, and a height")
        weighed = {node: mass for node, mass in self._masses.items() if mass.kg}
        weights = [mass.kg for mass in weighed.values()]
        center = None
        if weighed and not config.height:
            centers = [self._center(node) for node in weighed]
            center = np.average(centers, axis=0, weights=weights)
        base = SolidBase(
            body.path, self._node, config, clouds, config.mass or sum(weights) or _BASE_KG, center, gravity
        )
        if not np.allclose(body.axes, np.eye(3)):
            base.node_in_frame = Pose.from_matrix(rigid_transform((0, 0, 0), body.axes.T))
        return base

    def _mass_properties(self, pieces: Sequence[Piece]) -> rapier.MassProperties:
        """Adds up the masses. Each piece counts towards the nearest prim at or above it that has one."""
        shares: dict[int | None, list[Piece]] = {node: [] for node in (None, *self._masses)}
        for surface, piece in zip(self._surfaces, pieces, strict=True):
            shares[self._weighed_above(surface.node)].append(piece)
        total = rapier.MassProperties.zero()
        for node, own in shares.items():
            shape = sum((piece.mass_properties(_DENSITY_KG_M3) for piece in own), rapier.MassProperties.zero())
            total += shape if node is None else self._as_authored(node, shape)
        return total

    def _as_authored(self, node: int, shape: rapier.MassProperties) -> rapier.MassProperties:
        """Returns a node's mass, with what is not authored taken from the `shape` below it."""
        mass = self._masses[node]
        kg = mass.kg or shape.mass * (mass.density_kg_m3 or _DENSITY_KG_M3) / _DENSITY_KG_M3
        center = self._center(node)
        if mass.center is None and shape.mass:
            center = np.array(shape.local_com.to_tuple())
        if mass.moments_kg_m2 is None:
            moments = shape.principal_inertia * (kg / shape.mass if shape.mass else 0.0)
            return rapier.MassProperties(center, kg, moments, shape.principal_inertia_local_frame)
        axes = nearest_rotation(self._to_body[node][None, :3, :3])[0] @ mass.principal_axes
        return rapier.MassProperties(center, kg, mass.moments_kg_m2, tuple(quaternion_from_matrix(axes)))

    def _center(self, node: int) -> Floats:
        center = self._masses[node].center
        return transformed(self._to_body[node], np.zeros(3) if center is None else center)

    def _weighed_above(self, node: int) -> int | None:
        while node not in self._masses:
            if node == self._node:
                return None
            node = self._motion.parent(node)
        return node
