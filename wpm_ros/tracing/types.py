"""The structs that kernels exchange.

Positions are float32 metres from the capture's origin (`Tracer.origin`), in world axes. Times are float32 seconds from
the start of the capture's window.
"""

from typing import Any

import warp as wp

WIDTH = 8
"""The most children that a node has."""
LEAF_TRIANGLES = 4
PACKET = 16
"""The CPU traces this many consecutive rays together, so neighbouring rays should be alike."""
MISS = wp.constant(-1)

_Bounds: Any = wp.types.matrix((6, WIDTH), float)
_Children: Any = wp.types.vector(WIDTH, int)


@wp.struct
class Ray:
    """A ray is a stretch of a straight line, from `near` to `far` metres, that is cast at one instant."""

    origin: wp.vec3
    direction: wp.vec3
    """A unit vector."""
    near: float
    far: float
    """A ray with far <= near is not cast, and misses."""
    time: float


@wp.struct
class Hit:
    """A hit is the nearest triangle that a ray meets. The functions of surface.py describe it."""

    distance: float
    placement: int
    """MISS if nothing was hit, and then the other fields mean nothing."""
    triangle: int


@wp.struct
class Node:
    """A node of a bounding-volume tree holds the boxes of up to `WIDTH` children."""

    bounds: _Bounds
    """Rows are the children's lowest x, y, z and then their highest."""
    children: _Children
    """A positive child is a later node, 0 is an empty slot, and a negative one is a leaf.

    A leaf is ~(first item * 4 + items - 1). Nodes and items are counted from the start of their own tree.
    """


@wp.struct
class Placement:
    """A placement is an instance during a stretch of time in which it is visible and its vertices move linearly."""

    instance: int
    root: int
    first_key: int
    key_count: int
    start: float
    end: float
    first_triangle: int
    first_next_triangle: int
    """The triangles that it morphs toward: the same ones unless it deforms."""
    morph_start: float
    morph_rate: float
    first_slot: int
    first_face: int
    """Where its triangles' material slots start, or -1 if all use slot 0."""
    first_normal: int
    """Where its triangles' shading normals start, or -1."""


@wp.struct
class Key:
    """A key is an instance's transform at one time.

    A mesh point is inverse @ (world point - position), with both interpolated linearly to the next key.
    """

    time: float
    rate: float
    """1 / the time to the next key; 0 if there is none."""
    position: wp.vec3d
    """This one position is from the world's origin, so that sensors with different origins can share the key."""
    inverse: wp.mat33
    velocity: wp.vec3
    velocity_gradient: wp.mat33
    """Times a mesh point, it gives that point's velocity relative to `position`."""


@wp.struct
class Origin:
    """The origin is the point near a sensor that the positions of its capture are relative to."""

    position: wp.vec3d
    """Where it is in the world."""
    in_top_nodes: wp.vec3
    """Where it is in the coordinates of the boxes in `SceneView.top_nodes`."""


@wp.struct
class SceneView:
    """A view is the scene during one capture: one tree over what stands still, and one over what moves or changes."""

    origin: wp.array[Origin]
    """It has one entry, which can change without the launches being recorded again."""
    top_nodes: wp.array[Node]
    placements: wp.array[Placement]
    moving_root: int
    first_moving_placement: int
    keys: wp.array[Key]
    nodes: wp.array[Node]
    triangles: wp.array2d[wp.vec4]
    """Entry [triangle, axis] holds that coordinate of the three corners, and then of the normal."""
    face_slots: wp.array[int]
    normals: wp.array[wp.mat33]
    slot_materials: wp.array[int]
