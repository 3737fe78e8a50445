"""One Rapier world, which holds some bodies that are near each other and the triangles around them.

Rapier works in single precision, so each island has its own origin. It is rebuilt when a body strays from its place.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import rapier3d as rapier

from wpm_ros.bodies.physics.base import SolidBase
from wpm_ros.bodies.physics.body import BodyState, SimulatedBody
from wpm_ros.bodies.physics.collisions import Collisions
from wpm_ros.bodies.physics.contact import Contact
from wpm_ros.bodies.physics.free_edges import free_edges
from wpm_ros.bodies.physics.meshing import cut_to, welded_mesh
from wpm_ros.bodies.physics.moving import Forecast, Mover
from wpm_ros.bodies.physics.still import StillSurfaces
from wpm_ros.bodies.physics.surfaces import DEFAULT_FRICTION, Rows
from wpm_ros.core.rotations import Floats, quaternion_from_matrix
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.physics import Vector

_SUBSTEPS = 4
_GROUND = math.cos(math.radians(45))
"""A surface is a body's ground if it pushes within this angle of the body's up axis."""
_SUNK_M = 2e-3
_LEAST_SHARE = 0.02
"""A manifold of a cluster has pushed only if this much of the cluster's impulse is along its normal."""
_BODIES = rapier.Group.GROUP_0
_MESHES = {False: rapier.Group.GROUP_1, True: rapier.Group.GROUP_2}
"""The groups of the exact meshes, for bases, and of the smoothed ones, for the bodies that rest on their shapes."""
_UNDER_WHEELS = rapier.InteractionGroups(_BODIES, _BODIES | _MESHES[False])


@dataclass(frozen=True, eq=False)
class Berth:
    """A berth is the room in which a body may move before its island has to be rebuilt."""

    position: Vector
    slack_m: float
    box: Floats
    """The [(low, high), 3] box that the body can touch from within its slack."""

    @classmethod
    def of(cls, body: SimulatedBody) -> "Berth":
        position, speed_mps = body.state.position, math.hypot(*body.state.velocity)
        slack_m = max(1.5, 0.25 * speed_mps)
        reach_m = body.radius_m + 1.3 * slack_m
        return cls(position, slack_m, np.add(position, [[-reach_m], [reach_m]]))


@dataclass(frozen=True, eq=False)
class _Member:
    """A member is a body with the engine's copy of it."""

    body: SimulatedBody
    berth: Berth
    rigid: rapier.RigidBody
    collider: rapier.ColliderHandle | None
    others: rapier.QueryFilter


class Island:
    """An island steps its bodies, and notes their states and their collisions."""

    def __init__(self, berths: dict[SimulatedBody, Berth], still: StillSurfaces, gravity: Vector, tick_ns: int) -> None:
        self.berths = berths
        self.has_strayed = False
        self._still = still
        self._tick_ns = tick_ns
        self._origin = tuple(float(round(value)) for value in next(iter(berths.values())).position)
        self._smoothings = sorted({not isinstance(body, SolidBase) for body in berths})
        self._world = _new_world(gravity, tick_ns, has_loose_bodies=any(self._smoothings))
        self._query, self._narrow_phase = self._world.query_pipeline, self._world.narrow_phase
        self._rows: dict[rapier.ColliderHandle, Rows] = {}
        """The row of the still surfaces that each triangle of a mesh came from."""
        self._things: dict[rapier.ColliderHandle, SimulatedBody | Mover] = {}
        self._moving: dict[rapier.ColliderHandle, rapier.RigidBody] = {}
        self._movers: dict[Mover, tuple[rapier.RigidBodyHandle, rapier.RigidBody]] = {}
        boxes = np.array([berth.box for berth in berths.values()])
        self._box = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
        self._add_still(boxes)
        self._members = [self._add_body(body, berth) for body, berth in berths.items()]
        self._warm_up()
        self._world.update_query_pipeline()

    def lift_onto_ground(self, base: SolidBase) -> None:
        """Raises a base that has just been put partly below the floor."""
        member = next(member for member in self._members if member.body is base)
        pose = member.rigid.position
        if (depth_m := base.depth_in_ground_m(pose, self._query, member.others)) > _SUNK_M:
            member.rigid.translation = pose.translation + pose.transform_vector(base.up) * depth_m
            base.state = self._state_of(member.rigid, base.state.time_ns)
            base.new_states[-1] = base.state

    def move_movers(self, forecast: Forecast | None, tick: int) -> None:
        """Aims the movers that are near at their poses at the next tick, and lets go of the others."""
        near = {forecast.movers[row]: row for row in forecast.rows_in(self._box, tick)} if forecast else {}
        for mover in [mover for mover in self._movers if mover not in near]:
            self._remove_mover(mover)
        if forecast is None:
            return
        for mover, row in near.items():
            before, last = self._isometries(forecast.last_poses(row, tick))
            if mover not in self._movers:
                self._add_mover(mover, last)
            rigid = self._movers[mover][1]
            if forecast.jumps(row, tick):
                rigid.position = last
            else:
                rigid.set_next_kinematic_position(last * (before.inverse() * last))

    def step(self, until_ns: int, collisions: Collisions) -> None:
        """Runs one tick."""
        for member in self._members:
            self._apply_forces(member)
        self._world.step()
        for member in self._members:
            if member.body.reports_contacts and member.collider:
                self._note_touches(member.body, member.collider, until_ns, collisions)
        for member in self._members:
            state = self._state_of(member.rigid, until_ns)
            member.body.note(state)
            if math.dist(state.position, member.berth.position) > member.berth.slack_m:
                self.has_strayed = True

    def _warm_up(self) -> None:
        """Runs a tick and undoes it. Friction starts from the last tick's forces, so things would slip without."""
        starts = [(item.rigid, item.rigid.position, item.rigid.linvel, item.rigid.angvel) for item in self._members]
        self._world.step()
        for rigid, pose, velocity, spin in starts:
            rigid.position, rigid.linvel, rigid.angvel = pose, velocity, spin

    def _apply_forces(self, member: _Member) -> None:
        body, rigid = member.body, member.rigid
        if not (body.forces or isinstance(body, SolidBase)):
            return
        rigid.reset_forces()
        rigid.reset_torques()
        if isinstance(body, SolidBase):
            body.push(rigid, self._query, member.others, self._moving, self._tick_ns)
        if body.forces:
            force, torque = map(list, body.forces(body.state, self._tick_ns))
            # The engine would switch the body off without a word.
            if not math.hypot(*force, *torque) < 1e30:
                raise ValueError(f"{body.path}: the force {force} or the torque {torque} is not finite")
            rigid.add_force(rigid.rotation.transform_vector(force).to_tuple())
            rigid.add_torque(rigid.rotation.transform_vector(torque).to_tuple())

    def _state_of(self, rigid: rapier.RigidBody, time_ns: int) -> BodyState:
        translation, rotation = rigid.translation.to_tuple(), rigid.rotation
        to_body = rotation.inverse()
        (x, y, z), (origin_x, origin_y, origin_z) = translation, self._origin
        i, j, k, w = rotation.to_tuple()
        length = math.hypot(i, j, k, w)
        return BodyState(
            time_ns,
            (origin_x + x, origin_y + y, origin_z + z),
            (i / length, j / length, k / length, w / length),
            to_body.transform_vector(rigid.velocity_at_point(translation).to_tuple()).to_tuple(),
            to_body.transform_vector(rigid.angvel.to_tuple()).to_tuple(),
        )

    def _note_touches(
        self, body: SimulatedBody, collider: rapier.ColliderHandle, time_ns: int, collisions: Collisions
    ) -> None:
        """Looks at what pushed a body during the tick. The bodies' states are still those from before it."""
        body.rests_on_shape, body.blocked_at_m = False, None
        for pair in self._narrow_phase.contact_pairs_with(collider):
            if not (pair.has_any_active_contact and pair.total_impulse_magnitude() > 0):
                continue
            is_first = pair.collider1 == collider
            other = pair.collider2 if is_first else pair.collider1
            pose = self._moving[collider].position
            up = pose.transform_vector(body.up)
            for manifold in self._pushing_manifolds(body, pair, other):
                normal = -manifold.data.normal if is_first else manifold.data.normal
                if normal.dot(up) > _GROUND:
                    body.rests_on_shape = True
                    if -body.world_velocity_at(body.state.position).dot(normal) <= body.hard_landing_mps:
                        continue
                ends = self._touched_points(other, manifold, is_first=is_first)
                point = tuple(sum(values) / len(ends) for values in zip(*(end.to_tuple() for end in ends), strict=True))
                body.blocked_at_m = pose.inverse().transform_point(list(point)).z
                path = self._path_of(other, manifold.subshape2 if is_first else manifold.subshape1)
                if collisions.is_new(body.path, path, time_ns):
                    position = tuple(np.add(self._origin, point).tolist())
                    closing = (self._velocity_of(other, point) - body.world_velocity_at(position)).dot(normal)
                    collisions.add(Contact(time_ns, body.path, path, position, normal.to_tuple(), max(closing, 0.0)))

    def _pushing_manifolds(
        self, body: SimulatedBody, pair: rapier.ContactPair, other: rapier.ColliderHandle
    ) -> list[rapier.ContactManifold]:
        """Returns the manifolds that gave a pair its impulse. Of a cluster, those are the ones that closed up."""
        manifolds = pair.manifolds
        if pushing := [manifold for manifold in manifolds if any(point.impulse > 0 for point in manifold.points)]:
            return pushing
        impulse, position = pair.total_impulse(), body.state.position
        in_island = tuple(np.subtract(position, self._origin))
        relative = body.world_velocity_at(position) - self._velocity_of(other, in_island)
        approach = relative * ((1 if pair.collider2 == other else -1) * self._tick_ns / NS_PER_S)
        return [
            manifold
            for manifold in manifolds
            if manifold.data.normal.dot(impulse) > _LEAST_SHARE * impulse.norm()
            and any(point.dist < _SUNK_M + max(manifold.data.normal.dot(approach), 0.0) for point in manifold.points)
        ]

    def _touched_points(
        self, other: rapier.ColliderHandle, manifold: rapier.ContactManifold, *, is_first: bool
    ) -> list[rapier.Point3]:
        """Returns a manifold's points on the `other` collider. `is_first` says that this is the pair's second."""
        data, bodies = manifold.data, self._world.rigid_bodies
        if solved := data.solver_contacts:
            return [data.solver_contact_world_points(item, bodies)[is_first] for item in solved]
        to_island, thing = self._world.colliders[other].position, self._things.get(other)
        if isinstance(thing, SimulatedBody) and len(thing.pieces) > 1:
            to_island *= thing.pieces[manifold.subshape2 if is_first else manifold.subshape1].center
        points = manifold.points
        deepest_m = min(point.dist for point in points)
        touching = [point for point in points if point.dist < deepest_m + _SUNK_M]
        return [to_island.transform_point(point.local_p2 if is_first else point.local_p1) for point in touching]

    def _path_of(self, collider: rapier.ColliderHandle, triangle: int) -> str:
        if collider in self._rows:
            return self._still.surfaces[int(self._rows[collider][triangle])].path
        thing = self._things[collider]
        return thing.surface.path if isinstance(thing, Mover) else thing.path

    def _velocity_of(self, collider: rapier.ColliderHandle, point: Vector) -> rapier.Vec3:
        thing = self._things.get(collider)
        if isinstance(thing, SimulatedBody):
            return thing.world_velocity_at(np.add(self._origin, point).tolist())
        return self._moving[collider].velocity_at_point(list(point)) if thing else rapier.Vec3.zeros()

    def _add_still(self, boxes: Floats) -> None:
        corners, rows = cut_to(boxes, *self._still.triangles(boxes))
        distinct, places = np.unique(rows, return_inverse=True)
        frictions = np.array([self._still.surfaces.friction(row) for row in distinct.tolist()])[places]
        for friction in np.unique(frictions).tolist():
            for builder, kept in self._meshes(corners[frictions == friction] - self._origin, friction):
                self._rows[self._world.add_collider(builder)] = rows[frictions == friction][kept]
        for builder, kept in self._edges(corners - self._origin, boxes - self._origin):
            self._rows[self._world.add_collider(builder)] = rows[kept]

    def _edges(self, corners: Floats, boxes: Floats | None = None) -> Iterator[tuple[rapier.ColliderBuilder, Rows]]:
        """Yields the free edges of a mesh, if it has any and some body meets it in its smoothed form."""
        if any(self._smoothings) and (edges := free_edges(corners, boxes)):
            groups = rapier.InteractionGroups(_MESHES[True], _BODIES)
            collider = rapier.Collider.new(edges[0]).friction(DEFAULT_FRICTION)
            yield collider.collision_groups(groups), edges[1]

    def _meshes(self, corners: Floats, friction: float) -> Iterator[tuple[rapier.ColliderBuilder, Rows]]:
        """Yields the forms of a mesh that the island's bodies need, each with the triangles that it has."""
        for is_smoothed in self._smoothings:
            if mesh := welded_mesh(corners, is_smoothed=is_smoothed):
                groups = rapier.InteractionGroups(_MESHES[is_smoothed], _BODIES)
                yield rapier.Collider.new(mesh[0]).friction(friction).collision_groups(groups), mesh[1]

    def _add_body(self, body: SimulatedBody, berth: Berth) -> _Member:
        state = body.state
        pose = rapier.Isometry3(tuple(np.subtract(state.position, self._origin)), list(state.rotation))
        spin = rapier.Vec3(*state.angular_velocity)
        builder = rapier.RigidBody.dynamic().position(pose).additional_mass_properties(body.mass)
        builder = builder.linvel(pose.transform_vector(spin.cross(body.mass.local_com) + list(state.velocity)))
        builder = builder.angvel(pose.transform_vector(spin)).gyroscopic_forces(True).allow_fast_rotation(True)
        handle = self._world.add_body(builder.can_sleep(False).soft_ccd_prediction(berth.slack_m))
        rigid, collider = self._world.rigid_bodies[handle], None
        if body.pieces:
            collider = self._world.add_collider(_collider_of(body), handle)
            self._things[collider], self._moving[collider] = body, rigid
        rigid.recompute_mass_properties_from_colliders(self._world.colliders)
        return _Member(
            body, berth, rigid, collider, rapier.QueryFilter(exclude_rigid_body=handle, groups=_UNDER_WHEELS)
        )

    def _add_mover(self, mover: Mover, pose: rapier.Isometry3) -> None:
        handle = self._world.add_body(rapier.RigidBody.kinematic_position_based().position(pose).can_sleep(False))
        rigid = self._world.rigid_bodies[handle]
        self._movers[mover] = handle, rigid
        for builder, _ in chain(self._meshes(mover.corners, mover.surface.friction), self._edges(mover.corners)):
            collider = self._world.add_collider(builder, handle)
            self._things[collider], self._moving[collider] = mover, rigid
        self._world.update_query_pipeline()

    def _remove_mover(self, mover: Mover) -> None:
        handle, rigid = self._movers.pop(mover)
        for collider in rigid.colliders:
            del self._things[collider], self._moving[collider]
        self._world.remove_body(handle)

    def _isometries(self, poses: Floats) -> list[rapier.Isometry3]:
        positions, rotations = poses[:, :3, 3] - self._origin, quaternion_from_matrix(poses[:, :3, :3])
        return list(map(rapier.Isometry3, map(tuple, positions.tolist()), map(tuple, rotations.tolist())))


def _new_world(gravity: Vector, tick_ns: int, *, has_loose_bodies: bool) -> rapier.PhysicsWorld:
    world = rapier.PhysicsWorld(gravity=list(gravity))
    world.set_num_threads(1)
    settings = world.integration_parameters
    settings.dt = tick_ns / NS_PER_S
    settings.num_solver_iterations = _SUBSTEPS
    settings.contact_recycling = False
    # Without clusters a box slides 5 % faster across a seam. With them a manifold no longer tells its impulses.
    settings.contact_clustering = has_loose_bodies
    settings.normalized_allowed_linear_error = 5e-4
    settings.normalized_prediction_distance = 5e-3
    return world


def _collider_of(body: SimulatedBody) -> rapier.ColliderBuilder:
    if len(body.pieces) == 1:
        collider = rapier.Collider.new(body.pieces[0].shape).position(body.pieces[0].center)
    else:
        collider = rapier.Collider.compound([(piece.center, piece.shape) for piece in body.pieces])
    rules = rapier.CoefficientCombineRule
    rule = rules.MIN if isinstance(body, SolidBase) else rules.AVERAGE
    groups = rapier.InteractionGroups(_BODIES, _BODIES | _MESHES[not isinstance(body, SolidBase)])
    return collider.density(0.0).friction(body.friction).friction_combine_rule(rule).collision_groups(groups)
