"""The motion source of all solid bases and rigid bodies. It imports the physics engine only if there are any."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wpm_ros.bodies.driven_base import TICK_NS, DrivenBase
from wpm_ros.bodies.physics.contact import Contact
from wpm_ros.bodies.physics.roles import deformation_problems, loose_bodies
from wpm_ros.bodies.reader import Body
from wpm_ros.bodies.source import MotionSource
from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.scene.changes import Change, Removed, Spawned
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.scene.edits import SceneEdits
from wpm_ros.scene.motion import Motion

if TYPE_CHECKING:
    from wpm_ros.bodies.physics.base import SolidBase
    from wpm_ros.bodies.physics.body import SimulatedBody
    from wpm_ros.bodies.physics.world import PhysicsWorld

MOST_BODIES = 1000


class Physics(MotionSource):
    """Physics moves the solid bases and, with `has_dynamics`, the loose rigid bodies. It keeps their collisions."""

    order = 1

    def __init__(self, scene: Scene, motion: Motion, bodies: Sequence[Body], *, has_dynamics: bool) -> None:
        self.has_dynamics = has_dynamics
        self.world: PhysicsWorld | None = None
        """It is None where nothing is solid and `has_dynamics` is off."""
        self._scene, self._motion = scene, motion
        self._now_ns = 0
        self._lock = threading.RLock()
        """It lets another thread ask for a clearance while the bodies move."""
        self._driven: dict[int, SolidBase] = {}
        self._due_poses: list[tuple[int, int, Pose]] = []
        bases = [body for body in bodies if body.config.is_solid]
        loose = loose_bodies(scene, bodies) if has_dynamics else []
        if len(bases) + len(loose) > MOST_BODIES:
            count = len(bases) + len(loose)
            raise SceneError(f"{scene.source}: {count:,} rigid bodies are more than the limit of {MOST_BODIES:,}")
        if bases or has_dynamics:
            from wpm_ros.bodies.physics import world

            try:
                self.world = world.PhysicsWorld(scene, motion, bases, loose)
            except SceneError as error:
                raise SceneError(f"{scene.source}: {error}") from None

    @property
    def contacts(self) -> list[Contact]:
        """The collisions so far, in time order."""
        return self.contacts_from(0)

    def contacts_from(self, first: int) -> list[Contact]:
        """Returns the collisions so far, leaving out the first ones."""
        contacts = self.world.collisions.contacts[first:] if self.world else []
        return [contact for contact in contacts if contact.time_ns <= self._now_ns]

    def problems(self) -> list[Problem]:
        """Returns what will not collide as it looks, and the bases with no floor. It has to follow a reset."""
        if self.world is None:
            return []
        message = "this base is solid and has no floor below it, so it falls for ever; add one, or make it not solid"
        falling = [Problem("warning", base.path, message) for base in self.world.bases_with_no_floor()]
        return [*falling, *deformation_problems(self._scene)]

    def simulates(self, node: int) -> bool:
        return self.world is not None and node in self.world.bodies

    def body(self, path: str) -> "SimulatedBody":
        """Returns the simulated body on a prim. Raises KeyError or ValueError if there is none."""
        node = self._motion.node(path)
        if self.world is None or node not in self.world.bodies:
            raise ValueError(f"{path} is not solid; a base needs a radius or a footprint, and a height")
        return self.world.bodies[node]

    def clearance(self, path: str) -> float:
        """Returns the distance in metres from a solid body to the nearest obstacle that is level with it."""
        body = self.body(path)
        with self._lock:
            return self._world.clearance(body, self._now_ns)

    def min_clearance(self, path: str) -> float:
        """Returns the least clearance of a solid base since the start."""
        body = self.body(path)
        if not body.reports_contacts:
            raise ValueError(f"{path} is not a solid base, so its least clearance is not kept")
        with self._lock:
            return self._world.min_clearance(body, self._now_ns)

    def use_tick(self, tick_ns: int) -> None:
        """Shortens the tick of all bodies to `tick_ns`. It has to be followed by a reset."""
        self._world.tick_ns = min(self._world.tick_ns, tick_ns, TICK_NS)

    def connect(self, node: int, wheels: DrivenBase | None) -> None:
        """Has `wheels` drag the solid base on a node, in place of moving its prim."""
        from wpm_ros.bodies.physics import base

        body = self._world.bodies[node]
        if not isinstance(body, base.SolidBase):
            raise ValueError(f"{body.path} is a loose rigid body; to drive it, make it a solid base")
        body.wheels = wheels
        self._driven[node] = body
        if wheels:
            wheels.moves_prim = False

    def disconnect(self, node: int) -> None:
        """Brakes the base on a node, if it has been given wheels."""
        if body := self._driven.pop(node, None):
            body.wheels = None

    def follow(self, edits: SceneEdits) -> None:
        """Keeps the colliders in step with what is spawned and removed."""
        edits.has_dynamics = self.has_dynamics
        if self.world:
            edits.listeners.append(self._apply)

    def _apply(self, change: Change) -> None:
        with self._lock:
            if isinstance(change, Spawned):
                self._world.spawn(change, self._now_ns)
            elif isinstance(change, Removed):
                self._world.remove(set(change.nodes.tolist()), self._now_ns)

    def place(self, node: int, pose: Pose, time_ns: int | None = None) -> None:
        """Puts a simulated body at a pose, at rest: now, or at a later time."""
        if time_ns is None or time_ns <= self._now_ns:
            with self._lock:
                self._world.place(node, pose, self._now_ns)
        else:
            self._due_poses.append((time_ns, node, pose))
            self._due_poses.sort(key=lambda item: item[0])

    def skip_to(self, time_ns: int) -> None:
        """Leaves out the time up to `time_ns`. This is for a clock that jumps forward."""
        if self.world and time_ns > self.world.time_ns:
            with self._lock:
                self.world.skip_to(time_ns)
                self._now_ns = self.world.time_ns

    def advance(self, until_ns: int) -> None:
        if (world := self.world) is None:
            return
        with self._lock:
            while self._due_poses and self._due_poses[0][0] <= until_ns:
                time_ns, node, pose = self._due_poses.pop(0)
                world.advance(time_ns)
                if self.simulates(node):
                    world.place(node, pose, min(time_ns, world.time_ns))
            world.advance(until_ns)
            self._now_ns = min(until_ns, world.time_ns)
            for node, base in self._driven.items():
                if base.wheels and node not in world.bodies:  # The captures wait for the wheels of a removed base too.
                    base.wheels.turn_wheels(self._now_ns)

    def reset(self, time_ns: int) -> None:
        with self._lock:
            self._now_ns = time_ns
            self._due_poses = []
            if self.world:
                self.world.reset(time_ns)

    @property
    def _world(self) -> "PhysicsWorld":
        if self.world is None:
            raise ValueError("the scene has nothing solid")
        return self.world
