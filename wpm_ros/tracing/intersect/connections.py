"""Straight lines between a hit and a receiver, which may pass through surfaces that transmit."""

import warp as wp

from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.materials.scatter import Response, transmittance
from wpm_ros.tracing.surface import Surface, departure, surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView

configure_module(__name__)

_PAST_SURFACE_M = wp.constant(1.0e-4)


@wp.func
def connection_ray(receiver: wp.vec3, surface: Surface, clearance: float, time: float) -> Ray:
    """Returns the ray that tests whether a receiver can see a surface point.

    It starts at the receiver, since packets are fastest from a common origin, and ignores whatever is within
    `clearance` metres of it.
    """
    offset = departure(surface, receiver - surface.position) - receiver
    distance = wp.length(offset)
    return Ray(receiver, offset / wp.max(distance, 1.0e-12), clearance, distance * 0.999998, time)


@wp.kernel
def cross_surface(
    view: SceneView,
    responses: wp.array[Response],
    may_cross: bool,
    count: wp.array[int],
    hits: wp.array[Hit],
    rays: wp.array[Ray],
    shares: wp.array[float],
    next_count: wp.array[int],
) -> None:
    """Ends each line that has arrived or is blocked, and moves the others past the surface that they met."""
    index = wp.tid()
    if index >= count[0]:
        return
    ray = rays[index]
    hit = hits[index]
    near = ray.far
    if hit.placement != MISS:
        share = 0.0
        if may_cross:
            surface = surface_at(view, ray, hit)
            share = transmittance(responses[surface.material], surface.cos_incidence)
        shares[index] = shares[index] * share
        if share > 0.0:
            near = hit.distance * 1.000002 + _PAST_SURFACE_M
            next_count[0] = count[0]
    rays[index].near = near
