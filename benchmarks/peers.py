"""Other ray casters, each ready to cast given rays at the flattened town and give their distances."""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from benchmarks.town import Town

Cast = Callable[[], Any]
"""A cast returns the distances, as anything with a `numpy()` method. A miss is infinite."""

wp.set_module_options({"enable_backward": False})


def open3d_cast(rays: NDArray[np.float32], threads: int) -> Cast:
    """Prepares Open3D's cast of `rays`."""
    import open3d

    scene = open3d.t.geometry.RaycastingScene(nthreads=threads)
    scene.add_triangles(*map(open3d.core.Tensor, Town().flattened()))
    tensor = open3d.core.Tensor(rays)
    return lambda: scene.cast_rays(tensor, nthreads=threads)["t_hit"]


def mitsuba_cast(rays: NDArray[np.float32], device: wp.Device) -> Cast:
    """Prepares Mitsuba's cast of `rays`, by OptiX on a GPU. On the CPU it uses Embree, and needs the system's LLVM."""
    import drjit
    import mitsuba

    mitsuba.set_variant("cuda_ad_rgb" if device.is_cuda else "llvm_ad_rgb")
    points, triangles = Town().flattened()
    mesh = mitsuba.Mesh("town", len(points), len(triangles))
    buffers = mitsuba.traverse(mesh)
    buffers["vertex_positions"], buffers["faces"] = points.ravel(), triangles.ravel()
    buffers.update()
    scene = mitsuba.load_dict({"type": "scene", "town": mesh})
    lines = mitsuba.Ray3f(mitsuba.Point3f(rays[:, :3].T), mitsuba.Vector3f(rays[:, 3:].T))
    drjit.eval(lines)

    def cast() -> Any:
        distances = scene.ray_intersect_preliminary(lines, coherent=True).t
        drjit.eval(distances)
        drjit.sync_thread()
        return distances

    return cast


@wp.kernel
def _query(mesh: wp.uint64, rays: wp.array2d[wp.vec3], distances: wp.array[float]) -> None:
    query = wp.mesh_query_ray(mesh, rays[wp.tid(), 0], rays[wp.tid(), 1], 1.0e6)
    distances[wp.tid()] = wp.where(query.result, query.t, wp.inf)


def stock_cast(rays: NDArray[np.float32], device: wp.Device) -> Cast:
    """Prepares Warp's own mesh query of `rays`. On the CPU it has one thread."""
    points, triangles = Town().flattened()
    mesh = wp.Mesh(wp.array(points, wp.vec3, device=device), wp.array(triangles.ravel(), int, device=device))
    lines, distances = wp.array(rays.reshape(-1, 2, 3), wp.vec3, device=device), wp.empty(len(rays), float, device)

    def cast() -> wp.array[float]:
        wp.launch(_query, len(rays), [mesh.id, lines, distances], device=device)
        return distances

    return cast
