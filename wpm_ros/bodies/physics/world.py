"""All simulated bodies, and the ticks that move them."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from wpm_ros.bodies.driven_base import TICK_NS
from wpm_ros.bodies.physics.base import SolidBase
from wpm_ros.bodies.physics.body import BodyState, SimulatedBody
from wpm_ros.bodies.physics.building import Assembly
from wpm_ros.bodies.physics.clearance import least_clearance
from wpm_ros.bodies.physics.collisions import Collisions
from wpm_ros.bodies.physics.floors import has_floor
from wpm_ros.bodies.physics.island import Berth, Island
from wpm_ros.bodies.physics.keys import keys_of
from wpm_ros.bodies.physics.moving import Forecast, MoverPoses
from wpm_ros.bodies.physics.obstacles import Obstacles
from wpm_ros.bodies.physics.roles import nodes_below
from wpm_ros.bodies.physics.still import overlaps
from wpm_ros.bodies.physics.surfaces import Surfaces
from wpm_ros.bodies.reader import Body
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene.changes import Spawned
from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.scene.physics import RigidBody
from wpm_ros.scene.trajectory import Trajectory

_BATCH_TICKS = 100
_MEASURING_NS = 2 * NS_PER_S
"""The least clearances are brought up to date at the multiples of this, from the poses that the motion still has."""


class PhysicsWorld:
    """The physics world ticks at the multiples of `tick_ns`, so that no result depends on the size of the steps."""

    def __init__(self, scene: Scene, motion: Motion, bases: Sequence[Body], loose: Sequence[RigidBody]) -> None:
        self.tick_ns = TICK_NS
        self.gate: Callable[[], bool] | None = None
        """Is asked before each tick, and holds the world back while it says no."""
        self.on_keys: Callable[[int, Trajectory], object] | None = None
        """Is called with a node and its keys, whenever the motion gets any."""
        self._scene, self._motion = scene, motion
        surfaces = Surfaces(scene)
        paths = [body.path for body in bases] + [body.path for body in loose]
        below = nodes_below(scene.hierarchy, [motion.node(path) for path in paths])

        def assembly(path: str, axes: Floats | None = None) -> Assembly:
            nodes = below[motion.node(path)]
            masses = {node: scene.physics.masses[node] for node in nodes if node in scene.physics.masses}
            return Assembly(motion, motion.node(path), surfaces.of_body(nodes), masses, 0, axes)

        self._loaded: list[SimulatedBody] = [
            assembly(body.path, body.axes).base(body, scene.physics.gravity) for body in bases
        ]
        for item in loose:
            body = assembly(item.path).rigid_body(item.path)
            velocity = np.subtract(item.velocity, np.cross(item.angular_velocity, body.mass.local_com.to_tuple()))
            body.start_velocities = tuple(velocity.tolist()), item.angular_velocity
            self._loaded.append(body)
        self._obstacles = Obstacles(surfaces, motion, [node for nodes in below.values() for node in nodes])

    def reset(self, time_ns: int) -> None:
        """Puts the loaded bodies where they are authored, and forgets all else."""
        self.time_ns = time_ns - time_ns % self.tick_ns
        """The time of the last tick."""
        self.collisions = Collisions()
        self.bodies: dict[int, SimulatedBody] = {}
        """The bodies by node."""
        self._islands: list[Island] = []
        self._placed: list[SimulatedBody] = []
        self._is_outdated = True
        self._least_m: dict[SimulatedBody, float] = {}
        self._measured_ns = time_ns - 1
        self._obstacles.reset()
        for body in self._loaded:
            self._add(body, self.time_ns)
        self._obstacles.find_movers(self.time_ns)
        self._settle()

    def advance(self, until_ns: int) -> None:
        """Runs on to the first tick at or after `until_ns`, or as far as the gate allows."""
        while self.time_ns < until_ns:
            self._find_movers()
            if self.time_ns % _MEASURING_NS < self.tick_ns:
                self._keep_least_clearances(self.time_ns)
            end_ns = min(until_ns, self.time_ns + _MEASURING_NS - self.time_ns % _MEASURING_NS)
            ticks_ns = range(self.time_ns + self.tick_ns, end_ns + self.tick_ns, self.tick_ns)[:_BATCH_TICKS]
            self._run(ticks_ns)
            if self.time_ns < ticks_ns[-1]:
                return

    def skip_to(self, time_ns: int) -> None:
        """Leaves out the ticks up to `time_ns`, with every body where it is."""
        self._keep_least_clearances(self.time_ns)
        self.time_ns = self._measured_ns = time_ns - time_ns % self.tick_ns
        for body in self.bodies.values():
            body.note(body.state._replace(time_ns=self.time_ns))
        self._write_keys()

    def place(self, node: int, pose: Pose, now_ns: int) -> None:
        """Puts a body's node at a pose, at rest."""
        self._keep_least_clearances(now_ns)
        body = self.bodies[node]
        frame = pose @ body.node_in_frame.inverse() if body.node_in_frame else pose
        left = BodyState(now_ns, *self._frame_pose(body, now_ns), *body.state[3:])
        self._motion.stop_at(node, now_ns)
        body.note(left)
        body.note(BodyState(now_ns, *frame))
        self._placed.append(body)
        self._islands = [island for island in self._islands if body not in island.berths]
        self._settle()

    def spawn(self, spawned: Spawned, now_ns: int) -> None:
        """Adds the surfaces of a spawned object, which collides as one thing under its own path."""
        self._keep_least_clearances(now_ns)
        surfaces = Surfaces(spawned.part, spawned.first_node)
        if not spawned.dynamic:
            # The visibility of its parts follows a clock of its own, so they are all taken to be there.
            rows = range(len(surfaces.nodes))
            self._obstacles.add((replace(surfaces[row], path=spawned.path, visibility=None) for row in rows), now_ns)
            return
        masses = {spawned.first_node + node: mass for node, mass in spawned.part.physics.masses.items()}
        assembly = Assembly(self._motion, spawned.node, surfaces.of_body(surfaces.nodes.tolist()), masses, now_ns)
        self._add(assembly.rigid_body(spawned.path), now_ns)
        self._settle()

    def remove(self, nodes: Collection[int], now_ns: int) -> None:
        """Drops the bodies and the surfaces on some nodes."""
        self._keep_least_clearances(now_ns)
        if self._obstacles.remove(nodes):
            self._islands, self._is_outdated = [], True
        for node in self.bodies.keys() & nodes:
            self._least_m.pop(self.bodies.pop(node), None)
            self._is_outdated = True

    def clearance(self, body: SimulatedBody, now_ns: int) -> float:
        self._find_movers()
        return self._least_clearances({body: math.inf}, [now_ns])[body]

    def min_clearance(self, body: SimulatedBody, now_ns: int) -> float:
        if self.collisions.first_ns.get(body.path, now_ns + 1) <= now_ns:
            return 0.0
        self._find_movers()
        times_ns = [*self._unmeasured_ns(now_ns), now_ns]
        return self._least_clearances({body: self._least_m.get(body, math.inf)}, times_ns)[body]

    def bases_with_no_floor(self) -> list[SolidBase]:
        """Returns the bases that have nothing at all below them, under a gravity that points down."""
        if self._scene.physics.gravity[2] >= 0:
            return []
        movers, still = self._obstacles.movers, self._obstacles.still
        moved = MoverPoses(movers, self._motion, np.array([self.time_ns]), self._scene.loop_ns) if movers else None
        bases = [body for body in self.bodies.values() if isinstance(body, SolidBase)]
        return [base for base in bases if not has_floor(base, still, moved)]

    def _find_movers(self) -> None:
        if self._obstacles.find_movers(self.time_ns):
            self._islands, self._is_outdated = [], True

    def _add(self, body: SimulatedBody, time_ns: int) -> None:
        self.bodies[body.node] = body
        body.rests_on_shape, body.blocked_at_m = False, None
        body.note(BodyState(time_ns, *self._frame_pose(body, time_ns), *body.start_velocities))
        self._placed.append(body)

    def _settle(self) -> None:
        """Stands the bodies that were just put somewhere on the ground, and keeps them there until the last tick."""
        self._regroup()
        for body in self._placed:
            if isinstance(body, SolidBase):
                next(island for island in self._islands if body in island.berths).lift_onto_ground(body)
            if body.state.time_ns < self.time_ns:
                body.note(body.state._replace(time_ns=self.time_ns))
        self._placed = []
        self._write_keys()

    def _run(self, ticks_ns: range) -> None:
        movers = self._obstacles.movers
        forecast = Forecast(movers, self._motion, ticks_ns, self._scene.loop_ns) if movers else None
        for tick, tick_ns in enumerate(ticks_ns):
            if self.gate and not self.gate():
                break
            if self._is_outdated:
                self._regroup()
            for island in self._islands:
                if forecast or not tick:
                    island.move_movers(forecast, tick)
                island.step(tick_ns, self.collisions)
                self._is_outdated |= island.has_strayed
            self.time_ns = tick_ns
        self._write_keys()

    def _write_keys(self) -> None:
        for body in self.bodies.values():
            if body.new_states:
                keys = keys_of(body.new_states, body.node_in_frame)
                self._motion.drive_along(body.node, keys)
                if self.on_keys:
                    self.on_keys(body.node, keys)
                body.new_states = []

    def _regroup(self) -> None:
        """Puts the bodies that can reach each other on one island. Islands that need no change are kept."""
        kept = [island for island in self._islands if not island.has_strayed]
        berths = {body: berth for island in kept for body, berth in island.berths.items()}
        berths = {body: berths.get(body) or Berth.of(body) for body in self.bodies.values()}
        by_members = {tuple(island.berths): island for island in kept}
        still, gravity = self._obstacles.still, self._scene.physics.gravity
        self._islands = [
            by_members.get(group) or Island({body: berths[body] for body in group}, still, gravity, self.tick_ns)
            for group in _groups(berths)
        ]
        self._is_outdated = False

    def _frame_pose(self, body: SimulatedBody, time_ns: int) -> Pose:
        return Pose.from_matrix(self._frame_poses(body, [time_ns])[0])

    def _frame_poses(self, body: SimulatedBody, times_ns: Sequence[int]) -> Floats:
        axes = body.node_in_frame.matrix()[:3, :3].T if body.node_in_frame else None
        return np.asarray(self._motion.poses([body.node], times_ns, axes)[0])

    def _unmeasured_ns(self, until_ns: int) -> range:
        return range((self._measured_ns // TICK_NS + 1) * TICK_NS, until_ns + 1, TICK_NS)

    def _keep_least_clearances(self, until_ns: int) -> None:
        times_ns = self._unmeasured_ns(until_ns)
        watched = [body for body in self.bodies.values() if body.reports_contacts]
        limits_m = {
            body: self._least_m.get(body, math.inf)
            for body in watched
            if self.collisions.first_ns.get(body.path, until_ns + 1) > until_ns
        }
        if times_ns and limits_m:
            self._find_movers()
            self._least_m |= self._least_clearances(limits_m, times_ns)
        self._measured_ns = max(self._measured_ns, until_ns)

    def _least_clearances(
        self, limits_m: dict[SimulatedBody, float], times_ns: Sequence[int]
    ) -> dict[SimulatedBody, float]:
        poses = {body: self._frame_poses(body, times_ns) for body in self.bodies.values()}
        movers, still = self._obstacles.movers, self._obstacles.still
        moved = MoverPoses(movers, self._motion, np.array(times_ns), self._scene.loop_ns) if movers else None
        return {body: least_clearance(body, poses, still, moved, limit_m) for body, limit_m in limits_m.items()}


def _groups(berths: dict[SimulatedBody, Berth]) -> list[tuple[SimulatedBody, ...]]:
    """Returns the sets of bodies that are linked by overlapping berths, each in the order of `berths`."""
    boxes = np.array([berth.box for berth in berths.values()]).reshape(-1, 2, 3)
    labels = np.arange(len(boxes))
    for row in range(len(boxes)):
        linked = labels[overlaps(boxes[:, 0], boxes[:, 1], boxes[row : row + 1])]
        labels[np.isin(labels, linked)] = linked.min()
    bodies = list(berths)
    return [tuple(bodies[row] for row in np.flatnonzero(labels == label)) for label in np.unique(labels)]
