"""These classes hold a loaded scene as plain data, which `usd` hands to everything else.

Matrices are float64, act on column vectors, and are in metres with Z up whatever the stage uses.
Times are integer nanoseconds, with zero at time code zero.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wpm_ros.scene.physics import PhysicsData
from wpm_ros.scene.texture import Texture
from wpm_ros.scene.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The hierarchy has a node for every active prim and every point instance. Parents come before their children.

    A node's matrix is its prim's transform conjugated into metres and Z up, so an untransformed prim
    has the identity on any stage. `Scene.stage_axes` leads from there to the prim's own axes.

    A link that a joint ties to another hangs below that link, by way of a node without a path.
    """

    nodes: Mapping[str, int]
    """The node of each prim path. The instances of a point instancer have no path."""
    parents: NDArray[np.int32]
    """[nodes] parent of each node, which is -1 at a root and where a prim resets the transform stack."""
    matrices: NDArray[np.float64]
    """[nodes, 4, 4] transforms from node to parent, at time zero."""
    animations: Mapping[int, Trajectory] = field(default_factory=dict)
    """The transform from node to parent over time, for the nodes whose own transform is animated."""

    def world_matrix(self, path: str) -> NDArray[np.float64]:
        """Returns a prim's [4, 4] transform to the world as authored at time zero, scale included."""
        return self.node_matrix(self.nodes[path])

    def node_matrix(self, node: int) -> NDArray[np.float64]:
        """Returns the same as `world_matrix` for a node, and the identity for -1."""
        matrix = np.eye(4)
        while node >= 0:
            matrix, node = self.matrices[node] @ matrix, self.parents[node]
        return matrix


@dataclass(frozen=True, eq=False)
class Deformation:
    """A deformation moves a mesh's vertices linearly between keys, and holds them still outside the keys."""

    times_ns: NDArray[np.int64]
    points_at: Callable[[int], NDArray[np.float32]]
    """The [vertices, 3] finite points of one key, computed when asked for."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """A mesh is one or more triangles, all finite and well indexed, which any number of instances share."""

    points: NDArray[np.float32]
    """[vertices, 3], in the prim's own units and axes."""
    triangles: NDArray[np.int32]
    """[triangles, 3], counter-clockwise seen from outside."""
    slots: NDArray[np.int32] | None = None
    """[triangles] material slot of each triangle; None where all use slot 0."""
    normals: NDArray[np.float32] | None = None
    """[triangles, 3, 3] shading normal at each corner; None for flat shading."""
    deformation: Deformation | None = None
    uvs: NDArray[np.float32] | None = None
    """[triangles, 3, 2] texture coordinates at each corner, which are NaN where the material has no texture."""
    colors: NDArray[np.float32] | None = None
    """[triangles, 3, 3] linear colour at each corner, which is NaN where the material does not use it."""

    @property
    def is_painted(self) -> bool:
        return self.uvs is not None or self.colors is not None


@dataclass(frozen=True, eq=False)
class Visibility:
    """A visibility says when an instance shows. It starts as `initially`, and flips at each increasing `flips_ns`."""

    initially: bool
    flips_ns: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Instances:
    """This table has a row for every placed copy of a mesh that is ever visible. An id is its row plus one."""

    meshes: NDArray[np.int32]
    nodes: NDArray[np.int32]
    """The node that carries it: its own gprim's, or its point instance's."""
    matrices: NDArray[np.float64]
    """[instances, 4, 4] transforms from mesh to node, which hold the stage's units and axes."""
    first_slots: NDArray[np.int32]
    """Where its material slots start in `slot_materials`."""
    slot_materials: NDArray[np.int32]
    """Rows of `Scene.materials`."""
    classes: NDArray[np.int32]
    """Rows of `Scene.class_names`."""
    name_of: Callable[[int], str]
    """The prim path of a row, with the instance's index where a point instancer placed it."""
    visibility: Mapping[int, Visibility] = field(default_factory=dict)
    """The visibility of the rows in which it is animated. The others are always visible."""
    owners: NDArray[np.int32] | None = None
    """[instances] the row that a hit on each row is reported as; None where every row is its own.

    A shape that is built from shared parts, such as a capsule, has its further parts in rows at the end of the table.
    """


@dataclass(frozen=True, eq=False)
class Shapes:
    """These are meshes with the instances that place them."""

    meshes: tuple[Mesh, ...]
    instances: Instances


@dataclass(frozen=True)
class Material:
    """A material is what the sensors may know of a surface. Values that nobody authored are None."""

    path: str = ""
    material_id: int = 0
    """Base, coating and flags, as `material_ids` packs them."""
    diffuse_color: tuple[float, float, float] | None = None
    """Linear RGB of the surface shader's constant."""
    roughness: float | None = None
    display_color: tuple[float, float, float] | None = None
    """The gprim's own colour, for pictures of surfaces that have no shader."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The Material prim's `wpm:` attributes, without that prefix."""
    color_texture: Texture | None = None
    color_primvar: str = ""
    """The name of the mesh's primvar that the shader takes its colour from, if it does."""
    cutout_texture: Texture | None = None
    """Rays pass through the surface where its first value is negative."""


@dataclass(frozen=True)
class PrimData:
    """This is what was authored on a prim that may define or configure a sensor. It holds no default values."""

    path: str
    type_name: str
    schemas: tuple[str, ...]
    """Applied API schemas, with `:instance` where there is one. Built-ins are not listed."""
    attributes: Mapping[str, Any]
    """Full USD name to a Python scalar, a string, or nested lists of them."""
    attribute_types: Mapping[str, str]
    """Full USD name to the type that it was authored with, such as `uint` or `float3[]`."""
    relationships: Mapping[str, tuple[str, ...]]
    layer: str
    """The file to name in messages about this prim."""

    def settings(self, prefix: str) -> dict[str, Any]:
        """Returns the attributes whose names start with `prefix`, without it."""
        return {name.removeprefix(prefix): value for name, value in self.attributes.items() if name.startswith(prefix)}


@dataclass(frozen=True)
class SensorPatterns:
    """These patterns tell the reader which prims belong in `Scene.prims`."""

    sensor_type: re.Pattern[str]
    """Is found in the type name of a sensor of any vendor."""
    noted_schema: re.Pattern[str]
    """Matches the start of an applied schema that some sensor has to know about."""
    mount_schema: re.Pattern[str]
    """Matches the start of an applied schema that makes a gprim a sensor's marker, which rays do not hit."""


@dataclass(frozen=True)
class PluginSchema:
    """This is an applied API schema as a registered USD plugin defines it."""

    built_ins: tuple[str, ...]
    properties: tuple[str, ...]


@dataclass(frozen=True)
class RenderVar:
    """A RenderVar is a request for one output of a sensor, and for some of its channels."""

    path: str
    source_name: str
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Product:
    """A product is a RenderProduct prim: its sensors in tile order, and what it asks of them."""

    path: str
    sensors: tuple[str, ...]
    variables: tuple[RenderVar, ...]
    resolution: tuple[int, ...] = ()
    """The width and the height in pixels, if they are authored."""


@dataclass(frozen=True)
class Problem:
    """A problem is something to tell the user. An error means that geometry or a sensor may be missing or wrong."""

    severity: Literal["error", "warning", "note"]
    prim: str
    message: str
    layer: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.layer, self.prim, self.message) if part)


@dataclass(frozen=True, eq=False)
class Scene:
    """A scene is all that was read from a stage."""

    source: str
    """The file or files, as the user named them."""
    stage_axes: NDArray[np.float64]
    """[3, 3] rotation from the stage's axes to the world's: the identity on a Z-up stage."""
    meters_per_unit: float
    hierarchy: Hierarchy
    meshes: tuple[Mesh, ...]
    instances: Instances
    materials: tuple[Material, ...]
    """Row 0 is the material of surfaces that have none."""
    class_names: tuple[str, ...]
    """Semantic classes. Row 0 is the empty name, for unlabelled surfaces."""
    prims: Mapping[str, PrimData]
    """In stage order: sensors of any vendor, cameras, lights, physics scenes, and whatever carries a
    `Nexus` schema or an `omni:sensor:`, `nexus:` or `wpm:` property; and the ancestors of all these."""
    products: tuple[Product, ...]
    labels: Mapping[str, str] = field(default_factory=dict)
    """The class of each prim that states one itself, by path. Such a prim is one object, with all that it labels."""
    default_prim: str = ""
    loop_ns: int | None = None
    """Animation repeats with this period from time zero, if the stage asks for that."""
    world_axes: Literal["nwu", "enu"] = "nwu"
    """Where the world's X, Y and Z point on Earth: north, west and up, or east, north and up."""
    problems: tuple[Problem, ...] = ()
    plugin_schemas: Mapping[str, PluginSchema] = field(default_factory=dict)
    """The registered schemas that `prims` apply and that have a `nexus:` property or a `Nexus` built-in."""
    physics: PhysicsData = field(default_factory=PhysicsData)
    """It is read only where a base is solid or physics is on, and so are `hidden_colliders`."""
    hidden_colliders: Shapes | None = None
    """The colliders that no sensor sees."""
