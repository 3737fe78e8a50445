"""Bounded clouds as kernels read them, and where a ray crosses one."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from wpm_ros.scene.data import Scene
from wpm_ros.scene.motion import Motion
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.types import Ray
from wpm_ros.tracing.weather.extinction import visible_extinction
from wpm_ros.tracing.weather.false_points import false_instance
from wpm_ros.tracing.weather.reader import Cloud

DROPLET_LIDAR_RATIO_SR = 18.0
"""Extinction over backscatter, by Mie theory, for droplets of about 10 micrometres."""
_DUST_LIDAR_RATIO_SR = 50.0
_COLORS = {"dust": (0.45, 0.36, 0.25), "steam": (0.85, 0.85, 0.85), "spray": (0.7, 0.72, 0.75)}
"""The linear RGB of a thick cloud in daylight."""


@wp.struct
class PlacedCloud:
    """A placed cloud is one cloud during one capture. `to_unit` makes it the unit sphere, or the cube around that."""

    centre: wp.vec3
    to_unit: wp.mat33
    radius: float
    """That of a sphere around it."""
    is_box: int
    extinction: float
    backscatter: float
    """Per metre and steradian."""
    instance: int
    color: wp.vec3


@wp.func
def crossing(cloud: PlacedCloud, ray: Ray, distance: float) -> wp.vec2:
    """Returns where the first `distance` of a ray enters and leaves a cloud. A miss has no length between the two."""
    start, along = cloud.to_unit * (ray.origin - cloud.centre), cloud.to_unit * ray.direction
    enters, leaves = float(0.0), float(distance)
    if cloud.is_box == 1:
        for axis in range(3):
            inverse = 1.0 / wp.where(wp.abs(along[axis]) < 1.0e-20, 1.0e-20, along[axis])
            low, high = (-1.0 - start[axis]) * inverse, (1.0 - start[axis]) * inverse
            enters, leaves = wp.max(enters, wp.min(low, high)), wp.min(leaves, wp.max(low, high))
    else:
        inverse_square = 1.0 / wp.length_sq(along)
        middle = -wp.dot(start, along) * inverse_square
        inside = 1.0 - wp.length_sq(start + along * middle)
        if inside > 0.0:
            half = wp.sqrt(inside * inverse_square)
            enters, leaves = wp.max(enters, middle - half), wp.min(leaves, middle + half)
        else:
            leaves = 0.0
    return wp.vec2(enters, leaves)


@wp.func
def passes_near(cloud: PlacedCloud, ray: Ray) -> bool:
    """Tells, more cheaply than `crossing`, whether a ray may cross a cloud."""
    toward = cloud.centre - ray.origin
    along = wp.dot(toward, ray.direction)
    nearest = toward - ray.direction * wp.where(along > 0.0, along, 0.0)
    return wp.length_sq(nearest) <= cloud.radius * cloud.radius


@wp.func
def cloud_depth(clouds: wp.array2d[PlacedCloud], tile: int, ray: Ray, distance: float) -> float:
    """Returns the optical depth of all the clouds along the first `distance` of a ray."""
    depth = float(0.0)
    for number in range(clouds.shape[1]):
        span = crossing(clouds[tile, number], ray, distance)
        depth += clouds[tile, number].extinction * wp.max(span[1] - span[0], 0.0)
    return depth


class CloudTable:
    """A cloud table keeps [tiles, clouds] `PlacedCloud` on the device, each relative to its tile's origin."""

    def __init__(self, device: wp.Device, scene: Scene, motion: Motion, clouds: list[Cloud], tiles: int) -> None:
        self._motion = motion
        self._nodes = [motion.node(cloud.path) for cloud in clouds]
        self._unit_to_node = np.array([scene.stage_axes * np.array(cloud.config.size) / 2 for cloud in clouds])
        self._extinctions = np.array([visible_extinction(cloud.config.visibility_m) for cloud in clouds])
        self._table = Mirror(device, PlacedCloud, (tiles, len(clouds)))
        self._placed: tuple[bytes, bytes] | None = None
        self.array: wp.array2d[PlacedCloud] = self._table.array
        for number, cloud in enumerate(clouds):
            rows, kind = self._table.host[:, number], cloud.config.kind
            lidar_ratio_sr = _DUST_LIDAR_RATIO_SR if kind == "dust" else DROPLET_LIDAR_RATIO_SR
            rows["is_box"] = cloud.config.shape == "box"
            rows["backscatter"] = self._extinctions[number] / lidar_ratio_sr
            rows["instance"] = false_instance(kind)
            rows["color"] = _COLORS[kind]

    def place(self, time_ns: int, origins: NDArray[np.float64]) -> None:
        """Puts the clouds where their prims are at a time. One that is scaled flat has no effect."""
        if not self._nodes:
            return
        matrices = self._motion.matrices(self._nodes, [time_ns])[:, 0]
        placed = matrices.tobytes(), origins.tobytes()
        if placed == self._placed:
            return
        self._placed = placed
        unit_to_world = matrices[:, :3, :3] @ self._unit_to_node
        has_volume = np.abs(np.linalg.det(unit_to_world)) > 1e-12
        unit_to_world[~has_volume] = np.eye(3)
        self._table.host["centre"] = matrices[:, :3, 3] - origins[:, None]
        stretches = np.linalg.norm(unit_to_world, 2, axis=(1, 2))
        self._table.host["radius"] = stretches * np.where(self._table.host["is_box"], np.sqrt(3), 1)
        self._table.host["to_unit"] = np.linalg.inv(unit_to_world)
        self._table.host["extinction"] = self._extinctions * has_volume
        self._table.push()
