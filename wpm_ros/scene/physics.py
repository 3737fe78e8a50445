"""What a stage says in UsdPhysics, as plain data in kilograms, metres and the axes of the nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wpm_ros.core.constants import SCENE_GRAVITY_MPS2
from wpm_ros.core.rotations import Floats

Vector = tuple[float, ...]
EARTH_GRAVITY = (0.0, 0.0, -SCENE_GRAVITY_MPS2)


@dataclass(frozen=True, eq=False)
class Mass:
    """This is what `PhysicsMassAPI` says of a prim and all that is below it. What nobody authored is 0 or None."""

    kg: float
    density_kg_m3: float
    center: Floats | None
    moments_kg_m2: Floats | None
    principal_axes: Floats
    """The [3, 3] rotation from the axes of `moments_kg_m2` to the node's."""


@dataclass(frozen=True)
class RigidBody:
    """A rigid body is a prim with an enabled `PhysicsRigidBodyAPI`."""

    path: str
    is_held: bool
    """Whether it is kinematic, or jointed to something that is not a rigid body, such as the world."""
    velocity: Vector
    """That of its centre of mass at the start, in m/s along its own axes."""
    angular_velocity: Vector
    """In rad/s about its own axes."""


@dataclass(frozen=True, eq=False)
class PhysicsData:
    """These are the physical properties of a scene's nodes."""

    gravity: Vector = EARTH_GRAVITY
    rigid_bodies: tuple[RigidBody, ...] = ()
    masses: Mapping[int, Mass] = field(default_factory=dict)
    frictions: Mapping[int, float] = field(default_factory=dict)
    """The coefficient of each collider that has a physics material."""
    colliders: frozenset[int] = frozenset()
    """The nodes whose shapes are colliders, whether or not sensors see them."""
    intangible: frozenset[int] = frozenset()
    """The nodes whose shapes only sensors see, since their model has colliders of its own."""
