"""The CPU's intersect stage. One launch of one thread casts a whole batch, in the packets of packets.h."""

import warp as wp

from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.types import Hit, Ray, SceneView

configure_module(__name__, cpu_header="packets.h", fuse_fp=False, optimization_level=3)

HOST_ONLY = True


@wp.func_native("wpm::intersect(view, hidden.shape[0] ? hidden.data : nullptr, rays.data, hits.data, count);")
def _native_intersect(
    view: SceneView, hidden: wp.array[wp.uint8], rays: wp.array[Ray], hits: wp.array[Hit], count: int
) -> None: ...


@wp.kernel
def intersect_packets(
    view: SceneView,
    hidden: wp.array[wp.uint8],
    count: wp.array[int],
    rays: wp.array[Ray],
    hits: wp.array[Hit],
) -> None:
    """Finds the nearest hit of each of the first `count[0]` rays, skipping the instances flagged in `hidden`."""
    _native_intersect(view, hidden, rays, hits, count[0])
