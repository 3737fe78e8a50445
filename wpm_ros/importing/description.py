"""The plain description of models and worlds, which every reader makes and one writer turns into USD.

Units are metres, kilograms, seconds and radians, with Z up. Names are as the file wrote them, and the writer makes
prim names of them. A model that a world repeats is one shared `Model` in several `Placement`s.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wpm_ros.core.pose import Pose
from wpm_ros.importing.element import Element, Source

Vector = tuple[float, ...]
ORIGIN = Pose()
NOWHERE = Source()
WORLD = "world"
"""The name that a joint gives as its parent to hold a link to the world."""


@dataclass(frozen=True)
class Box:
    """A box is centred on its origin."""

    size: Vector


@dataclass(frozen=True)
class Sphere:
    """A sphere is centred on its origin."""

    radius: float


@dataclass(frozen=True)
class Ellipsoid:
    """An ellipsoid is centred on its origin."""

    radii: Vector


@dataclass(frozen=True)
class Cylinder:
    """A cylinder lies along Z, centred on its origin."""

    radius: float
    length: float


@dataclass(frozen=True)
class Capsule:
    """A capsule lies along Z, centred on its origin. Its length leaves out the two caps."""

    radius: float
    length: float


@dataclass(frozen=True)
class Cone:
    """A cone has its base at -length / 2 on Z, and its tip at +length / 2."""

    radius: float
    length: float


@dataclass(frozen=True)
class Plane:
    """A plane is a rectangle in XY that faces +Z. The reader folds any other normal into the shape's pose."""

    size: Vector


@dataclass(frozen=True)
class Polyline:
    """A polyline is a set of closed XY outlines, extruded from z = 0. An outline inside another is a hole."""

    outlines: tuple[tuple[Vector, ...], ...]
    height: float


@dataclass(frozen=True)
class MeshFile:
    """A mesh file is geometry in a file that was found, but has not been read yet."""

    path: Path
    scale: Vector = (1.0, 1.0, 1.0)
    submesh: str = ""
    """The name of the only part to keep. Empty keeps all."""
    center_submesh: bool = False
    """Whether the centre of that part's bounds is moved to the origin."""
    convention: Literal["own", "sdf", "urdf"] = "own"
    """Whose reading of the file's axes applies: the format's own, Gazebo's or rviz2's."""


@dataclass(frozen=True)
class HeightMap:
    """A height map is an image whose brightness is height. It is centred in XY, with its top row at +Y."""

    path: Path
    size: Vector
    """The extent in X and Y, and the height of the brightest pixel."""


Geometry = Box | Sphere | Ellipsoid | Cylinder | Capsule | Cone | Plane | Polyline | MeshFile | HeightMap


@dataclass(frozen=True)
class Material:
    """A material is how a visual looks. With neither colour nor texture, a mesh keeps those of its own file."""

    name: str = ""
    color: Vector | None = None
    """The diffuse red, green and blue, from 0 to 1."""
    texture: Path | None = None
    opacity: float = 1.0
    emissive: Vector | None = None
    metalness: float | None = None
    roughness: float | None = None
    laser_retro: float | None = None
    """The intensity that Gazebo's lidars report for this surface."""
    has_vertex_colors: bool = False
    """Whether the mesh has colours of its own, of which `color` is the mean."""
    alpha_cutoff: float | None = None
    """The texture's alpha below which the surface has holes."""


@dataclass(frozen=True)
class Shape:
    """A shape is one visual or one collision of a link."""

    name: str
    geometry: Geometry
    pose: Pose = ORIGIN
    """In the link's frame."""
    material: Material | None = None
    label: str = ""
    """The semantic class. Empty takes the model's."""
    temperature_k: float | None = None
    friction: float | None = None
    source: Source = NOWHERE


@dataclass(frozen=True)
class Inertial:
    """An inertial is a link's mass and how it is spread."""

    mass_kg: float
    pose: Pose = ORIGIN
    """The centre of mass and the axes of `inertia`, in the link's frame."""
    inertia: Vector = (1.0, 0.0, 0.0, 1.0, 0.0, 1.0)
    """ixx, ixy, ixz, iyy, iyz and izz, in kg m^2. Real files hold impossible values, which are kept."""


@dataclass(frozen=True)
class SensorTag:
    """A sensor tag is one of Gazebo's `<sensor>` elements, with its pose resolved."""

    element: Element
    pose: Pose = ORIGIN
    """In the link's frame."""


@dataclass(frozen=True)
class Light:
    """A light shines along `direction`, in its own frame, unless it is a point."""

    name: str
    kind: Literal["directional", "point", "spot"]
    pose: Pose = ORIGIN
    """In the frame of the link or world that holds it."""
    direction: Vector = (0.0, 0.0, -1.0)
    color: Vector = (1.0, 1.0, 1.0)
    intensity: float = 1.0
    source: Source = NOWHERE
    cone_rad: tuple[float, float] = (0.0, 0.0)
    """The whole angles within which a spot is at its brightest, and beyond which it is dark."""
    casts_shadows: bool = True


@dataclass(eq=False)
class Link:
    """A link is a rigid body."""

    name: str
    pose: Pose = ORIGIN
    """In the model's frame, not the parent link's, with every joint at zero."""
    visuals: list[Shape] = field(default_factory=list)
    collisions: list[Shape] = field(default_factory=list)
    inertial: Inertial | None = None
    sensors: list[SensorTag] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    source: Source = NOWHERE


@dataclass(frozen=True)
class Mimic:
    """A mimic holds a joint at `multiplier` times another joint's position, plus `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Joint:
    """A joint holds a child link to a parent link. A link of a nested model is named `model::link`."""

    name: str
    kind: str
    """fixed, revolute, continuous or prismatic, or a rarer type as the file names it, such as ball or floating."""
    parent: str
    """A link's name, or `WORLD`."""
    child: str
    pose: Pose = ORIGIN
    """The joint's frame in the child link's. In URDF the two are the same."""
    axis: Vector = (0.0, 0.0, 1.0)
    """A unit vector in the joint's frame."""
    lower: float = -math.inf
    upper: float = math.inf
    max_effort: float = math.inf
    max_velocity: float = math.inf
    damping: float = 0.0
    friction: float = 0.0
    mimic: Mimic | None = None
    source: Source = NOWHERE


@dataclass(eq=False)
class Model:
    """A model is a set of links, the joints between them, and further models inside it."""

    name: str
    links: list[Link] = field(default_factory=list)
    joints: list[Joint] = field(default_factory=list)
    models: list["Placement"] = field(default_factory=list)
    plugins: list[Element] = field(default_factory=list)
    """Gazebo's `<plugin>` elements, without those that the reader has already applied."""
    canonical_link: str = ""
    """The link that the model's frame moves with. Empty means the first."""
    source: Source = NOWHERE


@dataclass(frozen=True)
class Waypoint:
    """A waypoint is where a scripted model is at one time."""

    time_s: float
    pose: Pose


@dataclass(frozen=True)
class Placement:
    """A placement is one use of a model, in a world or in another model."""

    name: str
    model: Model
    pose: Pose = ORIGIN
    static: bool = False
    label: str = ""
    """The semantic class of all that is in it."""
    path: tuple[Waypoint, ...] = ()
    """An actor's poses, which replace `pose`. Times rise strictly, and motion between them is linear."""
    loops: bool = False
    """Whether the path starts again after its last waypoint, with that waypoint's time as its period."""
    source: Source = NOWHERE


@dataclass(frozen=True)
class GeodeticOrigin:
    """A geodetic origin is where on Earth the world's origin lies."""

    latitude_deg: float
    longitude_deg: float
    elevation_m: float = 0.0
    heading_deg: float = 0.0
    """The angle from east to the world's X axis, counter-clockwise. At zero the world is east-north-up."""


@dataclass(eq=False)
class World:
    """A world is all that one file describes. A file with only a model gives a world with that one placement."""

    name: str
    models: list[Placement] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    gravity: Vector | None = None
    """In m/s^2. None where the file does not say."""
    magnetic_field_t: Vector | None = None
    origin: GeodeticOrigin | None = None
    plugins: list[Element] = field(default_factory=list)
    source: Source = NOWHERE
