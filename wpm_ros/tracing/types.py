"""What kernels exchange.

Positions are float32 metres from the capture's origin (`Tracer.origin`), in world axes. Times are
float32 seconds from the start of the capture's window.
"""

from typing import Any

import warp as wp

WIDTH = 8
"""Children of a node."""
LEAF_TRIANGLES = 4
PACKET = 16
"""On the CPU each run of so many rays is traced together, so neighbours should be alike."""
MISS = wp.constant(-1)

_Bounds: Any = wp.types.matrix((6, WIDTH), float)
_Children: Any = wp.types.vector(WIDTH, int)


@wp.struct
class Ray:
    origin: wp.vec3
    direction: wp.vec3
    """Of length one."""
    near: float
    far: float
    """A ray with far <= near is not cast, and misses."""
    time: float


@wp.struct
class Hit:
    distance: float
    placement: int
    """MISS if nothing was hit, and then the other fields mean nothing."""
    triangle: int


@wp.struct
class Node:
    bounds: _Bounds
    """Rows are the children's lowest x, y, z and then their highest."""
    children: _Children
    """A node after this one if positive, nothing if 0, else ~(first item * 4 + items - 1). Relative to the tree."""


@wp.struct
class Placement:
    """An instance during a stretch of time in which it is visible and its vertices move linearly."""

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
    """A mesh point is inverse @ (world point - position), with both interpolated linearly to the next key."""

    time: float
    rate: float
    """1 / the time to the next key; 0 if there is none."""
    position: wp.vec3
    inverse: wp.mat33
    velocity: wp.vec3
    velocity_gradient: wp.mat33
    """Times a mesh point, it gives that point's velocity relative to `position`."""


@wp.struct
class SceneView:
    """The scene during one capture: a tree over what stands still, and one over what moves or changes."""

    top_nodes: wp.array[Node]
    placements: wp.array[Placement]
    moving_root: int
    first_moving_placement: int
    keys: wp.array[Key]
    nodes: wp.array[Node]
    triangles: wp.array2d[wp.vec4]
    """[triangle, axis]: that coordinate of the three corners, and of the normal."""
    face_slots: wp.array[int]
    normals: wp.array[wp.mat33]
    slot_materials: wp.array[int]
