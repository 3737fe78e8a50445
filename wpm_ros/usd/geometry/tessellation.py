"""This module makes the meshes of round and box shapes, at unit size and around the Z axis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats
from wpm_ros.scene.data import Mesh
from wpm_ros.usd.geometry.normals import normalized

SEGMENTS = 128
"""How many facets a round shape has around its axis."""

STEP_RAD = 2 * np.pi / SEGMENTS
"""The angle that one facet spans, around the axis and along a sphere's meridian."""

_CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]], np.int32)
_HALVES = [[0, 1, 2], [0, 2, 3]]


class Form(NamedTuple):
    """A form is a family of shapes, with the proportions that scaling cannot give.

    - `Cube`, `Plane` and `Sphere` have no proportions.
    - `Frustum` has its bottom and top radius. `Side` is a frustum without its two discs.
    - `Capsule` has its bottom and top radius, its height, and the number of rings of facets at each end.
    - `Cap` is a sphere from its south pole up to a latitude in radians.
    """

    family: str
    proportions: tuple[float, ...] = ()


def most_triangles(form: Form) -> int:
    """Returns how many triangles a form has at most, without making it."""
    if form.family == "Capsule":
        return 4 * SEGMENTS * int(form.proportions[3])
    if form.family == "Cap":
        return 2 * SEGMENTS * (len(_cap_latitudes(*form.proportions)) - 1)
    return {"Cube": 12, "Plane": 2, "Sphere": SEGMENTS**2, "Frustum": 4 * SEGMENTS, "Side": 2 * SEGMENTS}[form.family]


def tessellate(form: Form) -> Mesh:
    """Returns the mesh of a form. Round ones have exact normals."""
    family, proportions = form
    if family == "Cube":
        corners = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)], np.float32)
        return Mesh(corners, np.ascontiguousarray(_CUBE_QUADS[:, _HALVES].reshape(-1, 3)))
    if family == "Plane":
        corners = np.array([[-0.5, -0.5, 0], [0.5, -0.5, 0], [0.5, 0.5, 0], [-0.5, 0.5, 0]], np.float32)
        return Mesh(corners, np.array(_HALVES, np.int32))
    if family == "Sphere":
        arc = _arc(-np.pi / 2, np.pi / 2, SEGMENTS // 2)
        return _revolve(arc, _at_edge_ends(arc))
    if family == "Cap":
        arc = _on_circle(_cap_latitudes(*proportions))
        return _revolve(arc, _at_edge_ends(arc))
    if family == "Capsule":
        return _capsule(*proportions)
    bottom, top = proportions
    profile = np.array([[0, -0.5], [bottom, -0.5], [top, 0.5], [0, 0.5]])
    normals = np.array([[0, -1], [1, bottom - top], [0, 1]], np.float64)
    if family == "Side":
        profile, normals = profile[1:3], normals[1:2]
    return _revolve(profile, np.stack([normals, normals], 1))


def seam_latitude(bottom: float, top: float, height: float) -> float:
    """Returns the latitude in radians at which a capsule's side touches both of its spheres."""
    return float(np.arcsin(np.clip((bottom - top) / max(height, 1e-12), -1, 1)))


def _capsule(bottom: float, top: float, height: float, rings: float) -> Mesh:
    is_one_sphere = abs(bottom - top) >= height  # The larger sphere swallows the other.
    seam = 0.0 if is_one_sphere else seam_latitude(bottom, top, height)
    lower = _arc(-np.pi / 2, seam, int(rings))
    upper = _arc(seam, np.pi / 2, int(rings))
    normals = np.concatenate([lower, upper])
    if is_one_sphere:
        profile = normals + np.array([0, np.copysign(height / 2, top - bottom)])
    else:
        profile = np.concatenate([lower * bottom - [0, height / 2], upper * top + [0, height / 2]])
    return _revolve(profile, _at_edge_ends(normals))


def _cap_latitudes(end_rad: float) -> Floats:
    """Returns the latitudes of a whole sphere's rings below `end_rad`, and then `end_rad` itself."""
    rings = np.linspace(-np.pi / 2, np.pi / 2, SEGMENTS // 2 + 1)
    return np.append(rings[rings < end_rad - 1e-9], end_rad)


def _arc(start_rad: float, end_rad: float, steps: int) -> Floats:
    return _on_circle(np.linspace(start_rad, end_rad, steps + 1))


def _on_circle(latitudes: Floats) -> Floats:
    """Returns the (radius, z) of each latitude on the unit sphere. Rounding puts the poles exactly on the axis."""
    return np.stack([np.cos(latitudes), np.sin(latitudes)], 1).round(15)


def _at_edge_ends(values: Floats) -> Floats:
    """Returns the values of a line's points as a pair for each of its edges."""
    return np.stack([values[:-1], values[1:]], 1)


def _revolve(profile: Floats, edge_normals: Floats) -> Mesh:
    """Turns a line of (radius, z), which runs from bottom to top, about Z.

    `edge_normals` is [edges, 2, 2]: the (radial, z) normal at both ends of each of the line's edges.
    """
    angles = np.arange(SEGMENTS) * STEP_RAD
    cosines, sines = np.cos(angles), np.sin(angles)

    def turned(pairs: Floats) -> NDArray[np.float32]:
        """Returns each (radial, z) pair at every angle, on a new axis before the last."""
        radial, z = pairs[..., :1], pairs[..., 1:]
        return np.stack(np.broadcast_arrays(radial * cosines, radial * sines, z), -1).astype(np.float32)

    # A facet is two triangles. These say at which end of its edge, and on which of its sides, each corner lies.
    ends = np.array([[0, 0, 1], [0, 1, 1]])
    sides = np.array([[0, 1, 1], [0, 1, 0]])
    edges = np.arange(len(profile) - 1)[:, None, None, None]
    steps = (np.arange(SEGMENTS)[:, None, None] + sides) % SEGMENTS
    points = turned(profile).reshape(-1, 3)
    triangles = ((edges + ends) * SEGMENTS + steps).reshape(-1, 3).astype(np.int32)
    normals = normalized(turned(edge_normals))[edges, ends, steps].reshape(-1, 3, 3)
    corners = points[triangles]
    has_area = (corners != np.roll(corners, 1, 1)).any(2).all(1)
    return Mesh(points, triangles[has_area], normals=normals[has_area])
