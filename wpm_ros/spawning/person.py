"""A figure of a person, made of ellipsoids, and the swing of its limbs as it walks.

It stands on the origin and faces +X. Its proportions and its gait are our own estimates.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Hierarchy, Material, Mesh, Scene
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.spawning.parts import Piece, assembled, with_label

HEIGHT_M = 1.75
LONGEST_WALK_M = 10_000.0

_HEIGHTS_M = (0.5, 2.5)
_STRIDE_M = 1.4
"""How far the figure goes in two steps, at its usual height."""
_KEYS_PER_STRIDE = 12
_SETTLING_NS = NS_PER_S // 4
"""How long the limbs take to come to rest when a walk is cut short."""
_REMEMBERED_NS = 120 * NS_PER_S
_SEGMENTS, _RINGS = 16, 10
_BLUNTNESS = 0.6
"""The exponent of the sine that gives a piece's width along its length. An ellipsoid has 1, and a cylinder 0."""

_SKIN = Material(material_id=material_ids.pack("skin"), display_color=(0.55, 0.36, 0.26))
_SHIRT = Material("", material_ids.pack("fabric"), display_color=(0.8, 0.3, 0.05), settings={"temperature": 28.0})
_TROUSERS = Material("", material_ids.pack("fabric"), display_color=(0.06, 0.09, 0.2), settings={"temperature": 27.0})
_SHOES = Material(material_id=material_ids.pack("leather"), display_color=(0.05, 0.04, 0.03))

# Node 0 is the trunk. Then come the left and right hip, knee and shoulder, each placed in its parent.
_PARENTS = np.array([-1, 0, 0, 1, 2, 0, 0], np.int32)
_JOINTS = np.array(
    [(0, 0, 0), (0, 0.095, 0.92), (0, -0.095, 0.92), (0, 0, -0.42), (0, 0, -0.42), (0, 0.22, 1.43), (0, -0.22, 1.43)]
)
# Each piece has its nodes, its centre, its half sizes and its material.
_PIECES = (
    ((0,), (0, 0, 1.2), (0.115, 0.19, 0.3), _SHIRT),
    ((0,), (0, 0, 0.95), (0.11, 0.175, 0.14), _TROUSERS),
    ((0,), (0, 0, 1.51), (0.05, 0.05, 0.07), _SKIN),
    ((0,), (0.01, 0, 1.635), (0.095, 0.078, 0.115), _SKIN),
    ((1, 2), (0, 0, -0.2), (0.08, 0.08, 0.28), _TROUSERS),
    ((3, 4), (0, 0, -0.21), (0.058, 0.058, 0.27), _TROUSERS),
    ((3, 4), (0.05, 0, -0.46), (0.13, 0.048, 0.04), _SHOES),
    ((5, 6), (0, 0, -0.26), (0.047, 0.045, 0.32), _SHIRT),
    ((5, 6), (0, 0, -0.62), (0.04, 0.02, 0.085), _SKIN),
)


def person(height_m: Any) -> Scene:
    """Returns the figure at rest, with the label `person`. Its height is `HEIGHT_M` unless one is given."""
    height_m = HEIGHT_M if height_m is None else height_m
    if not isinstance(height_m, int | float | np.number) or not _HEIGHTS_M[0] <= height_m <= _HEIGHTS_M[1]:
        raise ValueError(f"a person's size is its height, from {_HEIGHTS_M[0]} to {_HEIGHTS_M[1]} m, not {height_m!r}")
    scale = float(height_m) / HEIGHT_M
    matrices = np.tile(np.eye(4), (len(_JOINTS), 1, 1))
    matrices[:, :3, 3] = scale * _JOINTS
    pieces = []
    for nodes, centre, half_sizes, material in _PIECES:
        matrix = np.diag([*(scale * np.array(half_sizes)), 1.0])
        matrix[:3, 3] = scale * np.array(centre)
        pieces += [Piece(_blob(), node, matrix, material) for node in nodes]
    hierarchy = Hierarchy({}, _PARENTS, matrices, Gait(scale).limbs())
    return with_label(assembled("person", hierarchy, pieces), "person")


class Gait:
    """A gait is the angles of a figure's six joints over the simulation's time. `scale` is the figure's."""

    def __init__(self, scale: float) -> None:
        self._scale = scale
        self._times_ns = np.zeros(1, np.int64)
        self._angles = np.zeros((1, len(_JOINTS) - 1))

    @classmethod
    def of(cls, figure: Scene) -> "Gait":
        """Returns the gait of a figure that `person` made, at rest."""
        return cls(float(figure.hierarchy.matrices[1, 2, 3] / _JOINTS[1, 2]))

    def walk(self, start_ns: int, end_ns: int, length_m: float) -> None:
        """Replaces all from `start_ns` on by a steady walk, in a whole number of steps that ends at rest."""
        steps = max(round(2 * length_m / (_STRIDE_M * self._scale)), 1)
        shares = np.linspace(0, 1, steps * _KEYS_PER_STRIDE // 2 + 1)[1:]
        angles = _joint_angles(np.pi * steps * shares)
        angles[-1] = 0
        self._continue(start_ns, start_ns + np.ceil(shares * (end_ns - start_ns)).astype(np.int64), angles)

    def stop(self, time_ns: int) -> None:
        """Brings the limbs to rest from `time_ns` on."""
        self._continue(time_ns, np.array([time_ns + _SETTLING_NS]), np.zeros_like(self._angles[:1]))

    def limbs(self) -> dict[int, Trajectory]:
        """Returns the transform from each joint's node to its parent."""
        rotations = np.zeros((*self._angles.shape, 4))
        rotations[..., 1], rotations[..., 3] = np.sin(self._angles / 2), np.cos(self._angles / 2)
        return {
            node: Trajectory(
                self._times_ns, np.tile(self._scale * _JOINTS[node], (len(rotations), 1)), rotations[:, node - 1]
            )
            for node in range(1, len(_JOINTS))
        }

    def _continue(self, now_ns: int, times_ns: NDArray[np.int64], angles: Floats) -> None:
        """Keeps the recent past, which captures may still need, and has these keys follow it."""
        present = [np.interp(0, self._times_ns - now_ns, joint) for joint in self._angles.T]
        first, end = self._times_ns.searchsorted([now_ns - _REMEMBERED_NS, now_ns]).tolist()
        past = slice(max(first - 1, 0), end)
        self._times_ns = np.concatenate([self._times_ns[past], [now_ns], times_ns])
        self._angles = np.concatenate([self._angles[past], [present], angles])


def _joint_angles(phases: Floats) -> Floats:
    """Returns the [phases, joints] angles about +Y, by which a positive one swings a limb backward."""
    hip = np.radians(22) * np.sin(phases)
    left_knee, right_knee = (np.radians(50) * np.maximum(sign * np.cos(phases + 0.5), 0) ** 2 for sign in (1, -1))
    return np.column_stack([-hip, hip, left_knee, right_knee, 0.8 * hip, -0.8 * hip])


@cache
def _blob() -> Mesh:
    """Returns a closed shape between an ellipsoid and a cylinder, which reaches 1 along each axis."""
    polar = np.linspace(0, np.pi, _RINGS + 1)[1:-1, None]
    around = np.linspace(0, 2 * np.pi, _SEGMENTS, endpoint=False)
    radii = np.sin(polar) ** _BLUNTNESS
    rings = np.stack(np.broadcast_arrays(radii * np.cos(around), radii * np.sin(around), -np.cos(polar)), -1)
    points = np.concatenate([rings.reshape(-1, 3), [(0, 0, -1), (0, 0, 1)]])

    here = np.arange(len(points) - 2).reshape(-1, _SEGMENTS)
    beside = np.roll(here, -1, 1)
    bottom, top = np.full((2, _SEGMENTS), [[len(points) - 2], [len(points) - 1]])
    corners = [
        (here[:-1], beside[:-1], beside[1:]),
        (here[:-1], beside[1:], here[1:]),
        (bottom, beside[0], here[0]),
        (top, here[-1], beside[-1]),
    ]
    triangles = np.concatenate([np.stack(each, -1).reshape(-1, 3) for each in corners]).astype(np.int32)
    normals = points / np.linalg.norm(points, axis=1, keepdims=True)
    return Mesh(points.astype(np.float32), triangles, normals=normals[triangles].astype(np.float32))
