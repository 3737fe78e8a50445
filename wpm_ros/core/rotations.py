"""Rotations in float64, batched over any leading axes. Quaternions are xyzw."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_CAMERA_FROM_SENSOR = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, 1.0], [-1.0, 0.0, 0.0]])
"""Takes a vector from sensor axes (x forward, y left, z up) to a camera prim's (-Z forward, +Y up)."""
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])
_IDENTITY = np.eye(3)


def sensor_axes(stage_axes: Floats, convention: str) -> Floats:
    """Returns the [3, 3] rotation from a sensor's frame to its node, where its `axes` setting is `convention`."""
    return stage_axes @ (_CAMERA_FROM_SENSOR if convention == "camera" else np.eye(3))


def matrix_from_quaternion(quaternions: ArrayLike) -> Floats:
    """Returns the [..., 3, 3] rotation matrices of unit quaternions."""
    x, y, z, w = np.asarray(quaternions, np.float64).T
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        *(2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        *(2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    ]
    return np.ascontiguousarray(np.array(entries).T).reshape(*np.shape(x)[::-1], 3, 3)


def quaternion_from_matrix(matrices: Floats) -> Floats:
    """Returns the quaternions of [..., 3, 3] rotation matrices, each with w >= 0."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrices.transpose(-2, -1, *range(matrices.ndim - 2))
    # Row i is the quaternion times four times its i-th component; the largest is the best conditioned.
    multiples = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    best = np.diagonal(multiples).argmax(-1)
    quaternions: Floats = best.choose(multiples).transpose(*range(1, matrices.ndim - 1), 0)
    return quaternions / np.copysign(np.linalg.norm(quaternions, axis=-1, keepdims=True), quaternions[..., 3:] + 0.0)


def matrix_from_rpy(angles_rad: ArrayLike) -> Floats:
    """Returns the rotation matrices Rz(yaw) Ry(pitch) Rx(roll) of [..., (roll, pitch, yaw)] angles."""
    halves = np.moveaxis(np.asarray(angles_rad, np.float64), -1, 0) / 2
    (sr, sp, sy), (cr, cp, cy) = np.sin(halves), np.cos(halves)
    parts = [
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    ]
    return matrix_from_quaternion(np.stack(parts, -1))


def unit_quaternions(quaternions: ArrayLike) -> Floats:
    """Scales quaternions to length one."""
    values = np.asarray(quaternions, np.float64)
    units: Floats = values / np.linalg.norm(values, axis=-1, keepdims=True)
    return units


def angle_between(starts: Floats, ends: Floats) -> Floats:
    """Returns the angles, in radians, of the shortest turns from the unit quaternions `starts` to `ends`."""
    angles: Floats = 2 * np.arccos(np.minimum(np.abs((starts * ends).sum(-1)), 1))
    return angles


def with_continuous_signs(quaternions: Floats) -> Floats:
    """Negates some of a [times, 4] series of quaternions, so that each lies on the same side as the one before."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(-1) < 0, -1.0, 1.0)
    continuous = quaternions.copy()
    continuous[1:] *= flips.cumprod()[:, None]
    return continuous


def aimed_quaternions(orientation: Floats, azimuths_rad: Floats, elevations_rad: Floats) -> Floats:
    """Returns the quaternions of one `orientation` times Rz(azimuth) Ry(-elevation), for each pair of angles."""
    halves = [azimuths_rad / 2, -elevations_rad / 2]
    sy, sp = np.sin(halves)
    cy, cp = np.cos(halves)
    x, y, z, w = orientation
    product = np.array([[w, z, -y, -x], [-z, w, x, -y], [y, -x, w, -z], [x, y, z, w]])
    return np.stack([-sy * sp, cy * sp, sy * cp, cy * cp], -1) @ product


def matrix_from_rotation_vector(vectors: Floats) -> Floats:
    """Returns the matrices that turn about [..., 3] vectors by their lengths in radians."""
    halves = np.sqrt((vectors**2).sum(-1, keepdims=True)) / 2
    return matrix_from_quaternion(np.concatenate([vectors / 2 * np.sinc(halves / np.pi), np.cos(halves)], -1))


def rotation_vector_between(starts: Floats, ends: Floats) -> Floats:
    """Returns the shortest turns from the matrices `starts` to `ends`, as rotation vectors in their own axes."""
    quaternions = quaternion_from_matrix(np.swapaxes(starts, -1, -2) @ ends)
    vectors, cosines = quaternions[..., :3], quaternions[..., 3:]
    halves = np.arctan2(np.sqrt((vectors**2).sum(-1, keepdims=True)), cosines)
    turns: Floats = 2 * vectors / np.sinc(halves / np.pi)
    return turns


def unrotate(rotations: Floats, vectors: Floats) -> Floats:
    """Applies the inverse of each [..., 3, 3] rotation to its vector, with the same bytes in a batch of any size."""
    unrotated: Floats = (rotations * vectors[..., None]).sum(-2)
    return unrotated


def cross(left: Floats, right: Floats) -> Floats:
    """Returns the cross products of [..., 3] vectors. For a few, `np.cross` takes several times as long."""
    products: Floats = left.take(_NEXT, -1) * right.take(_PREVIOUS, -1) - left.take(_PREVIOUS, -1) * right.take(
        _NEXT, -1
    )
    return products


def slerp(starts: Floats, ends: Floats, shares: Floats) -> Floats:
    """Interpolates quaternions `shares` of the way along the shorter arcs. `shares` has a last axis of length one."""
    cosines = (starts * ends).sum(-1, keepdims=True)
    turns = np.arccos(np.minimum(np.abs(cosines), 1)) / np.pi
    blend: Floats = (1 - shares) * np.sinc((1 - shares) * turns) * starts
    blend += np.copysign(shares * np.sinc(shares * turns), cosines) * ends
    blend /= np.linalg.norm(blend, axis=-1, keepdims=True)
    return blend


def nearest_rotation(matrices: Floats) -> Floats:
    """Returns the rotation of a [..., 3, 3] linear map's polar decomposition.

    A mirroring map keeps its x and z axes, so that a mirrored mount still looks the way it is drawn.
    """
    unmirrored = matrices.copy()
    unmirrored[..., 1] *= np.where(np.linalg.det(matrices) < 0, -1.0, 1.0)[..., None]
    # Without shear it is enough to scale the axes to length one, which costs far less than an SVD.
    lengths = np.sqrt((unmirrored * unmirrored).sum(-2, keepdims=True))
    rotations: Floats = unmirrored / np.maximum(lengths, 1e-150)
    sheared = ~(np.abs(np.swapaxes(rotations, -1, -2) @ rotations - _IDENTITY).max((-2, -1)) < 1e-14)
    if sheared.any():
        left, _, right = np.linalg.svd(unmirrored[sheared])
        # Only a flattened map can still come out mirrored, and then its last axis is free.
        left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
        rotations[sheared] = left @ right
    return rotations


def without_scale(matrices: Floats, axes: Floats | None = None) -> Floats:
    """Returns the rigid part of [..., 4, 4] transforms, for a frame that the rotation `axes` takes to theirs."""
    linear = matrices[..., :3, :3] if axes is None else matrices[..., :3, :3] @ axes
    poses = rigid_transform(matrices[..., :3, 3], linear)
    # Decided one by one, so that a pose has the same bytes whichever others it is computed with.
    errors = np.abs(linear @ np.swapaxes(linear, -1, -2) - _IDENTITY).max((-2, -1))
    scaled = ~((errors < 1e-12) & (np.linalg.det(linear) > 0))
    if scaled.any():
        poses[..., :3, :3][scaled] = nearest_rotation(linear[scaled])
    return poses


def split_stretch(matrices: Floats) -> tuple[Floats, Floats]:
    """Splits each [..., 3, 3] matrix into a quaternion and a stretch, such that it is rotation @ stretch."""
    rotations = nearest_rotation(matrices)
    return quaternion_from_matrix(rotations), np.swapaxes(rotations, -1, -2) @ matrices


def rigid_transform(position: ArrayLike, rotation: Floats) -> Floats:
    """Builds [..., 4, 4] transforms from positions and [..., 3, 3] rotations."""
    matrices = np.zeros((*rotation.shape[:-2], 4, 4))
    matrices[..., :3, :3] = rotation
    matrices[..., :3, 3] = position
    matrices[..., 3, 3] = 1
    return matrices


def conjugate(rotation: tuple[float, ...]) -> tuple[float, ...]:
    """Returns the inverse of one unit quaternion in plain floats."""
    x, y, z, w = rotation
    return -x, -y, -z, w


def quaternion_product(left: tuple[float, ...], right: tuple[float, ...]) -> tuple[float, ...]:
    """Returns the rotation `right` followed by `left`, for one pair of quaternions in plain floats."""
    (ax, ay, az, aw), (bx, by, bz, bw) = left, right
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )
