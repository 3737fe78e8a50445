"""Casts plain arrays of rays through the core, and through Warp's stock query as the reference."""

import numpy as np
import warp as wp

from wpm_ros.engine.loading import load
from wpm_ros.scene.motion import Motion
from wpm_ros.tracing.device import Mirror
from wpm_ros.tracing.intersect.packets import intersect_packets
from wpm_ros.tracing.intersect.traversal import intersect_rays
from wpm_ros.tracing.surface import Surface, shading_normal, surface_at, surface_velocity, triangle_corners
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView
from wpm_ros.tracing.world.world import World

wp.set_module_options({"enable_backward": False})


@wp.struct
class Details:
    surface: Surface
    smooth_normal: wp.vec3
    velocity: wp.vec3
    corners: wp.mat33


@wp.kernel
def _describe(view: SceneView, rays: wp.array[Ray], hits: wp.array[Hit], out: wp.array[Details]):
    ray, hit = rays[wp.tid()], hits[wp.tid()]
    if hit.placement != MISS:
        surface = surface_at(view, ray, hit)
        smooth, velocity = shading_normal(view, ray, hit, surface), surface_velocity(view, ray, hit, surface)
        out[wp.tid()] = Details(surface, smooth, velocity, triangle_corners(view, ray, hit))


@wp.kernel
def _stock(mesh: wp.uint64, origins: wp.array[wp.vec3], directions: wp.array[wp.vec3], out: wp.array[float]):
    query = wp.mesh_query_ray(mesh, origins[wp.tid()], directions[wp.tid()], 1.0e6)
    out[wp.tid()] = wp.where(query.result, query.t, wp.inf)


def unit(vectors):
    return np.asarray(vectors) / np.linalg.norm(vectors, axis=-1, keepdims=True)


def stock_distances(points, triangles, origins, directions):
    """Returns the distances that Warp's own mesh query finds."""

    def array(values, dtype):
        return wp.array(np.ascontiguousarray(values), dtype=dtype, device="cpu")

    mesh = wp.Mesh(array(points, wp.vec3), array(np.ravel(triangles), int))
    out = wp.zeros(len(directions), float, device="cpu")
    rays = array(np.broadcast_to(origins, np.shape(directions)), wp.vec3), array(directions, wp.vec3)
    wp.launch(_stock, len(out), [mesh.id, *rays, out], device="cpu")
    return out.numpy()


class Caster:
    """A caster traces arrays of rays in a stage.

    `path` is `packets`, or the device on which to run the kernel that has one ray a thread.
    """

    def __init__(self, stage, path):
        self.scene = load(stage).scene
        self.motion = Motion(self.scene)
        self.world = World(self.scene, self.motion, "cpu" if path == "packets" else path)
        self._path = path

    def cast(self, origins, directions, times=0.0, window_s=(0, 0), near=0.0, far=1e6):
        """Returns the distances, which are infinite for a miss. `details` then describes each hit."""
        device = self.world.device
        view = self.world.view(*(round(seconds * 1e9) for seconds in window_s), np.zeros(3))
        count = len(directions)
        rays, hits, details = (Mirror(device, dtype, count) for dtype in (Ray, Hit, Details))
        for name, values in (
            ("origin", origins),
            ("direction", directions),
            ("near", near),
            ("far", far),
            ("time", times),
        ):
            rays.host[name] = values
        rays.push()
        kernel, threads = (intersect_packets, 1) if self._path == "packets" else (intersect_rays, count)
        hidden, counts = wp.zeros(0, wp.uint8, device=device), wp.array([count], dtype=int, device=device)
        wp.launch(kernel, threads, [view, hidden, counts, rays.array, hits.array], device=device)
        wp.launch(_describe, count, [view, rays.array, hits.array, details.array], device=device)
        self.details = details.pull().copy()
        return np.where(hits.pull()["placement"] == MISS, np.inf, hits.host["distance"])
