"""The shape and the mass of a simulated body, in its own frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import rapier3d as rapier
from numpy.typing import NDArray

from wpm_ros.core.rotations import Floats

_SIDES = 64
_DIRECTIONS_IN_PLANE = np.exp(2j * np.pi * np.arange(_SIDES) / _SIDES)
_DIRECTIONS = np.array([item for item in product(range(-3, 4), repeat=3) if max(map(abs, item)) == 3], np.float64)
_MOST_POINTS = 256
_THINNEST_M = 1e-3


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece is a convex part of a body."""

    shape: rapier.SharedShape
    center: rapier.Isometry3
    """Where the shape's origin is in the body."""
    corners: Floats
    """Its [triangles, 3, 3] corners in the body's frame."""

    def mass_properties(self, density_kg_m3: float) -> rapier.MassProperties:
        return self.shape.mass_properties(density_kg_m3).transform_by(self.center)


def convex_piece(points: Floats) -> Piece:
    """Returns the convex hull of [points, 3]. A sphere becomes a true ball, which rolls smoothly."""
    center = (points.min(0) + points.max(0)) / 2
    points = points - center
    radii = np.linalg.norm(points, axis=1)
    is_ball = len(points) > _MOST_POINTS and np.ptp(radii) < 1e-3 * radii.max() and _is_round(points, radii.max())
    if len(points) > _MOST_POINTS:
        directions = np.vstack([_DIRECTIONS, _in_space(_DIRECTIONS_IN_PLANE, 0.0)])
        points = points[np.unique([(points @ direction).argmax() for direction in directions])]
    axes = np.linalg.svd(points - points.mean(0))[2]
    for axis in axes[np.ptp(points @ axes.T, axis=0) < _THINNEST_M]:
        points = np.vstack([points - axis * _THINNEST_M / 2, points + axis * _THINNEST_M / 2])
    hull = rapier.SharedShape.convex_hull(np.ascontiguousarray(points, np.float32))
    vertices, triangles = hull.as_convex_polyhedron().to_trimesh()  # type: ignore[union-attr]
    shape = rapier.SharedShape.ball(float(radii.max())) if is_ball else hull
    return Piece(shape, rapier.Isometry3(tuple(center)), vertices[triangles] + center)


def as_cylinder(piece: Piece, radius_m: float) -> Piece:
    """Returns the piece of an upright, round prism with a true cylinder as its shape."""
    shape = rapier.SharedShape.cylinder(float(np.ptp(piece.corners[..., 2])) / 2, radius_m)
    upright = rapier.Rotation3.from_scaled_axis((np.pi / 2, 0, 0))
    return Piece(shape, rapier.Isometry3(piece.center.translation, upright), piece.corners)


def outline_of(points: Floats) -> Floats:
    """Returns the convex outline of points that are seen from above, as counter-clockwise corners x + iy."""
    flat = np.unique((points[:, 0] + 1j * points[:, 1]).round(6))
    corners = flat[(flat[:, None] * _DIRECTIONS_IN_PLANE.conj()).real.argmax(0)]
    return np.asarray(corners[corners != np.roll(corners, 1)])


def prism(radius_m: float, footprint: Sequence[float], height_m: float) -> Floats:
    """Returns the [points, 3] corners of an upright cylinder, or else of a footprint's prism, that stands on z = 0."""
    outline = radius_m * _DIRECTIONS_IN_PLANE if radius_m else np.array(footprint, np.float64).view(np.complex128)
    return np.vstack([_in_space(outline, 0.0), _in_space(outline, height_m)])


def _in_space(flat: NDArray[np.inexact], z: float) -> Floats:
    return np.column_stack([flat.real, flat.imag, np.full(len(flat), z)])


def _is_round(points: Floats, radius: float) -> bool:
    """Says whether points on a sphere cover it, as the two rims of a cylinder do not."""
    return all((points @ direction).max() > 0.98 * radius * np.linalg.norm(direction) for direction in _DIRECTIONS[::9])
