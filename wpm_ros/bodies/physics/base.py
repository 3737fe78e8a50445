"""A solid base: one rigid body on four sprung balls, which its wheels drag along as far as their grip allows."""

import cmath
import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np
import rapier3d as rapier

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.driven_base import DrivenBase
from wpm_ros.bodies.physics.body import SimulatedBody
from wpm_ros.bodies.physics.shapes import as_cylinder, convex_piece, outline_of
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S

_log = logging.getLogger("wpm_ros")

_GRIP = 1.0
"""The friction coefficient of the wheels."""
_SHELL_FRICTION = 0.3
_SPRING_RAD_S = 45.0
_DAMPING_RATIO = 0.7
_LARGEST_BALL_M = 0.06
_STEEPEST_SUPPORT = 0.3
"""A ball carries the base only where this much of the surface's normal is along the base's up axis."""
_LANDING_MPS = 0.3
"""A base that sinks faster is caught by its wheels, since the springs alone would let its shell strike the ground."""
_LOST_MPS = 20.0
_DIAGONALS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


class SolidBase(SimulatedBody):
    """A solid base has the shape of convex `clouds` of points, cut off at its ground clearance.

    Each ball is a spring against the nearest point of the ground, and not a collider. So seams between tiles, the
    winding of triangles and their size cannot shake the base. The springs are tensioned to carry it at its true height.
    """

    def __init__(
        self,
        path: str,
        node: int,
        config: BodyConfig,
        clouds: Sequence[Floats],
        mass_kg: float,
        center: Floats | None,
        gravity: Sequence[float],
    ) -> None:
        points = np.concatenate(clouds)
        self.underside_m = float(points[:, 2].min())
        height_m = float(points[:, 2].max()) - self.underside_m
        lowest = [-np.inf, -np.inf, self.underside_m + min(config.ground_clearance, height_m / 2)]
        pieces = [convex_piece(np.maximum(cloud, lowest)) for cloud in clouds if cloud[:, 2].max() > lowest[2]]
        if config.radius:
            pieces = [as_cylinder(pieces[0], config.radius)]
        middle, places, self._ball_m = _place_balls(outline_of(points), height_m)
        if center is None:
            center = np.array([middle.real, middle.imag, self.underside_m + height_m / 3])
        self._center = complex(*center[:2])
        levers = places - self._center

        # With these moments it rocks on its springs no faster than it bounces, which keeps them stable.
        spreads = np.array([np.mean(levers.imag**2), np.mean(levers.real**2), np.mean(abs(levers) ** 2)])
        moments = mass_kg * (spreads + np.array([1, 1, 0]) * height_m**2 / 12)
        super().__init__(path, node, pieces, rapier.MassProperties(center, mass_kg, moments), _SHELL_FRICTION)
        self.reports_contacts = True
        self.wheels: DrivenBase | None = None
        """What says how fast the wheels turn. Without it they are braked."""
        self._kg, self._yaw_moment, self._lever_m = mass_kg, float(moments[2]), float(abs(levers).mean())
        self._weight = rapier.Vec3(*gravity) * mass_kg
        self._stiffness = mass_kg / len(places) * _SPRING_RAD_S**2
        self._damping = mass_kg / len(places) * 2 * _DAMPING_RATIO * _SPRING_RAD_S
        shares = np.linalg.pinv(np.array([np.ones(len(places)), levers.real, levers.imag]))[:, 0].clip(min=0)
        sags_m = shares * self._weight.norm() / self._stiffness
        self._balls = [
            ((place.real, place.imag, self.underside_m + self._ball_m), self._ball_m + sag_m, share * mass_kg)
            for place, sag_m, share in zip(places.tolist(), sags_m.tolist(), shares.tolist(), strict=True)
        ]
        self._bottomed_m = self._ball_m - min(lowest[2] - self.underside_m, self._ball_m) / 2
        """The distance from a ball's centre to the ground at which its spring has no travel left."""
        self._has_warned = False

    def depth_in_ground_m(
        self, pose: rapier.Isometry3, query: rapier.QueryPipeline, others: rapier.QueryFilter
    ) -> float:
        """Returns how far the base has to rise to stand on a floor that passes through its lower half."""
        reach_m = (self.top_m - self.underside_m) / 2
        down = pose.transform_vector((0, 0, -1))
        starts = [pose.transform_point((ball[0], ball[1], self.underside_m + reach_m)) for ball, *_ in self._balls]
        hits = [query.cast_ray(rapier.Ray(start, down), reach_m, False, others) for start in starts]
        return min(reach_m - hit[1] if hit else 0.0 for hit in hits)

    def push(
        self,
        rigid: rapier.RigidBody,
        query: rapier.QueryPipeline,
        others: rapier.QueryFilter,
        moving: Mapping[rapier.ColliderHandle, rapier.RigidBody],
        tick_ns: int,
    ) -> None:
        """Applies the forces of the springs and the wheels for the next tick. `moving` has the colliders that move."""
        wheels = self.wheels.turn_wheels(self.state.time_ns + tick_ns) if self.wheels else (0j, 0.0)
        pose = rigid.position
        # Rapier takes a tuple several times as quickly as one of its own vectors.
        up_x, up_y, up_z = pose.transform_vector(self.up).to_tuple()
        tick_s = tick_ns / NS_PER_S
        sinking_mps = -self.state.velocity[2]
        ahead_m = 2 * sinking_mps * tick_s if sinking_mps > _LANDING_MPS else 0.0
        load_n, pushed, ground = 0.0, self._weight, None
        for ball, reach_m, carried_kg in self._balls:
            center = pose.transform_point(ball).to_tuple()
            hit = query.project_point(center, False, others, reach_m + ahead_m)
            if hit is None:
                continue
            nearest = hit[1].point.to_tuple()
            x, y, z = center[0] - nearest[0], center[1] - nearest[1], center[2] - nearest[2]
            distance_m = math.hypot(x, y, z)
            if x * up_x + y * up_y + z * up_z <= _STEEPEST_SUPPORT * distance_m:
                continue
            velocity = rigid.velocity_at_point(center)
            if carrier := moving.get(hit[0]):
                ground = carrier
                velocity -= carrier.velocity_at_point(center)
            closing_mps = -velocity.dot((x, y, z)) / distance_m
            force_n = self._stiffness * (reach_m - distance_m) + self._damping * closing_mps
            if ahead_m:
                stopping_n = carried_kg * _braking_mps2(distance_m - self._bottomed_m, closing_mps, tick_s)
                force_n = max(stopping_n, force_n if distance_m <= reach_m else 0.0)
            if force_n > 0:
                scale = force_n / distance_m
                force = x * scale, y * scale, z * scale
                rigid.add_force_at_point(force, center)
                load_n += force_n
                pushed += force
        if self.rests_on_shape:
            load_n = max(load_n, -self._weight.dot((up_x, up_y, up_z)))
        if load_n:
            self._drag(rigid, ground, *wheels, pushed, _GRIP * load_n, tick_s)
        elif not self._has_warned and math.hypot(*self.state.velocity) > _LOST_MPS:
            self._has_warned = True
            _log.warning("%s has been falling for seconds: it has no solid ground below it", self.path)

    def _drag(
        self,
        rigid: rapier.RigidBody,
        ground: rapier.RigidBody | None,
        velocity: complex,
        yaw_rate: float,
        pushed: rapier.Vec3,
        grip_n: float,
        tick_s: float,
    ) -> None:
        """Applies what would bring the base to its wheels' velocity in spite of `pushed`, within the grip."""
        pose = rigid.position
        to_body = pose.rotation.inverse()
        own, spin = rigid.linvel, self.state.angular_velocity[2]
        if ground:
            own -= ground.velocity_at_point(rigid.center_of_mass)
            yaw_rate += to_body.transform_vector(ground.angvel).z
        coasted = to_body.transform_vector((own + (pushed * (tick_s / self._kg)).to_tuple()).to_tuple())
        wanted = (velocity + 1j * yaw_rate * self._center) * cmath.exp(0.5j * (spin + yaw_rate) * tick_s)
        force = _limited((wanted - complex(coasted.x, coasted.y)) * self._kg / tick_s, grip_n)
        torque = _limited((yaw_rate - spin) * self._yaw_moment / tick_s, grip_n * self._lever_m).real
        # It acts level with what resists it, so that neither speeding up nor pushing at a kerb tips the base.
        tipping = 0j if self.blocked_at_m is None else 1j * force * (self.blocked_at_m - self.mass.local_com.z)
        rigid.add_force(pose.transform_vector((force.real, force.imag, 0.0)).to_tuple())
        rigid.add_torque(pose.transform_vector((tipping.real, tipping.imag, torque)).to_tuple())


def _place_balls(outline: Floats, height_m: float) -> tuple[complex, Floats, float]:
    """Returns the middle of an outline, four places towards its corners, and a radius of balls that fit there."""
    edges = np.roll(outline, -1) - outline
    middle = complex(np.average(outline + edges / 2, weights=abs(edges)))
    offsets = outline - middle
    inradius_m = float(((offsets.conj() * edges).imag / abs(edges)).min())
    radius_m = min(_LARGEST_BALL_M, inradius_m / 4, height_m / 3)
    squared = offsets.real / np.ptp(offsets.real) + 1j * offsets.imag / np.ptp(offsets.imag)
    corners = offsets[(squared[:, None] * _DIAGONALS.conj()).real.argmax(0)]
    return middle, middle + corners * (1 - 1.25 * radius_m / inradius_m), radius_m


def _braking_mps2(gap_m: float, closing_mps: float, tick_s: float) -> float:
    """Returns the deceleration through this tick after which one more tick can stop a ball within a gap."""
    allowed_mps = max(gap_m / tick_s - closing_mps / 2, 0.0)
    return (closing_mps - allowed_mps) / tick_s


def _limited(value: complex, limit: float) -> complex:
    return value if abs(value) <= limit else value * (limit / abs(value))
