"""The distance from a body's outline to the obstacles that are level with it. Points in a plane are complex."""

import math

import numpy as np

from wpm_ros.bodies.physics.body import SimulatedBody
from wpm_ros.bodies.physics.surfaces import transformed
from wpm_ros.core.rotations import Floats

_RAMP = math.cos(math.radians(45)), math.cos(math.radians(3))
"""A surface whose normal has an upward part in this range is a slope to drive up, and no obstacle."""
_SAME_PLANE = 5e-3
"""Poses share a slice of the obstacles while their heights and tilts agree to this many metres and radians."""
_FEWEST_POSES = 5
_TOLERANCE_M = 1e-4
_ACCURACY_M = 1e-3
"""A pose is left unmeasured if it cannot be nearer by more than this."""


def least_distance(body: SimulatedBody, poses: Floats, corners: Floats, limit_m: float) -> float:
    """Returns the least distance from the body at [poses, 4, 4] to [triangles, 3, 3], or `limit_m` if that is less."""
    while len(poses) and len(corners):
        to_plane = np.linalg.inv(poses[0])
        in_plane = to_plane @ poses
        leaves_plane = np.abs(in_plane[:, 2, [0, 1, 3]]).max(1) > _SAME_PLANE
        count = max(int(leaves_plane.argmax()), _FEWEST_POSES) if leaves_plane.any() else len(poses)
        starts, ends = _slice(transformed(to_plane, corners), body.bottom_m, body.top_m)
        if len(starts):
            places = in_plane[:count, 0, 3] + 1j * in_plane[:count, 1, 3]
            headings = in_plane[:count, 0, 0] + 1j * in_plane[:count, 1, 0]
            limit_m = _least_in_plane(body.outline, places, headings, starts, ends, limit_m)
        poses = poses[count:]
    return limit_m


def _slice(corners: Floats, bottom: float, top: float) -> tuple[Floats, Floats]:
    """Returns the starts and ends of the edges of what lies between two heights, as it is seen from above."""
    heights = corners[..., 2]
    corners = corners[(heights > bottom).any(1) & (heights < top).any(1)]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    upward, areas = np.abs(normals[:, 2]), np.linalg.norm(normals, axis=1)
    corners = corners[(upward <= _RAMP[0] * areas) | (upward >= _RAMP[1] * areas)]

    flat, heights = corners[..., 0] + 1j * corners[..., 1], corners[..., 2]
    next_heights = np.roll(heights, -1, 1)
    runs, rises = np.roll(flat, -1, 1) - flat, next_heights - heights
    slopes = runs / np.where(rises == 0, np.inf, rises)
    starts = flat + slopes * (heights.clip(bottom, top) - heights)
    ends = flat + runs + slopes * (next_heights.clip(bottom, top) - next_heights)
    is_kept = (np.maximum(heights, next_heights) >= bottom) & (np.minimum(heights, next_heights) <= top)
    # The clipped edges of a triangle are joined in order, which adds its cuts at the two heights.
    following = np.where(np.roll(is_kept, -1, 1), np.roll(starts, -1, 1), np.roll(starts, -2, 1))
    is_cut = is_kept & (np.abs(following - ends) > _TOLERANCE_M)
    return np.append(starts[is_kept], ends[is_cut]), np.append(ends[is_kept], following[is_cut])


def _least_in_plane(
    outline: Floats, places: Floats, headings: Floats, starts: Floats, ends: Floats, limit_m: float
) -> float:
    """Measures the poses in the order of their lower bounds, until no other can be nearer."""
    radius_m = float(np.abs(outline).max())
    from_first = _to_segments(places[0], starts, ends)
    is_near = from_first <= min(limit_m, from_first.min()) + radius_m + np.abs(places - places[0]).max()
    starts, ends = starts[is_near], ends[is_near]
    if not len(starts):
        return limit_m
    # A point of the outline is never further from where it was than this, summed over the poses.
    moves_m = np.append(0.0, np.cumsum(np.abs(np.diff(places)) + radius_m * np.abs(np.diff(headings))))
    bounds_m = np.full(len(places), -np.inf)
    pose = len(places) - 1
    while bounds_m[pose] < limit_m - _ACCURACY_M and limit_m > 0:
        turn = headings[pose].conjugate()
        distance_m = _to_outline(outline, (starts - places[pose]) * turn, (ends - places[pose]) * turn)
        limit_m = min(limit_m, distance_m)
        bounds_m = np.maximum(bounds_m, distance_m - np.abs(moves_m - moves_m[pose]))
        pose = int(bounds_m.argmin())
    return limit_m


def _to_outline(outline: Floats, starts: Floats, ends: Floats) -> float:
    """Returns the distance from a convex, counter-clockwise outline to the nearest segment. It is 0 if they overlap."""
    # No segment is nearer to the outline than to its bounding box or circle, which rules out most.
    low, high = complex(outline.real.min(), outline.imag.min()), complex(outline.real.max(), outline.imag.max())
    gaps = [
        np.maximum(np.minimum(part(starts), part(ends)) - part(high), part(low) - np.maximum(part(starts), part(ends)))
        for part in (np.real, np.imag)
    ]
    bounds_m = np.maximum(np.hypot(*np.maximum(gaps, 0)), _to_segments(0j, starts, ends) - np.abs(outline).max())
    first = bounds_m.argmin()
    is_near = bounds_m <= _to_segments(outline, starts[first], ends[first]).min() + _TOLERANCE_M
    starts, ends = starts[is_near, None], ends[is_near, None]
    following = np.roll(outline, -1)
    outward = 1j * (following - outline).conj()
    is_outside = (((starts - outline) * outward).real > 0) & (((ends - outline) * outward).real > 0)
    sides = ((outline - starts) * (ends - starts).conj()).imag
    if not (is_outside.any(1) | (sides > 0).all(1) | (sides < 0).all(1)).all():
        return 0.0
    to_corners = _to_segments(outline, starts, ends).min()
    return float(min(to_corners, _to_segments(np.concatenate([starts, ends]), outline, following).min()))


def _to_segments(points: Floats | complex, starts: Floats, ends: Floats) -> Floats:
    runs, offsets = ends - starts, points - starts
    shares = (offsets * runs.conj()).real / np.maximum((runs * runs.conj()).real, 1e-30)
    return np.asarray(np.abs(offsets - shares.clip(0, 1) * runs))
