"""The light that lamps add to the colour camera's image."""

from typing import Any

import numpy as np
import warp as wp

from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.camera.kernels import Light, Patch
from wpm_ros.sensors.camera.lights import LampPrim
from wpm_ros.tracing.device import Mirror, configure_module, launch_on_host, on_host
from wpm_ros.tracing.pipeline.batch import Batch
from wpm_ros.tracing.types import Hit, Ray
from wpm_ros.tracing.world.world import World

configure_module(__name__)

_SHADOWED = 3
"""How many lamps, the brightest at each pixel, get a shadow ray. The others are taken to be hidden as much."""
_FITTING_M = wp.constant(0.05)
"""What lies this near a lamp is its fitting, and casts no shadow."""
_METERED_LIGHT = 0.6
"""The light, with 1 for white, that the automatic exposure gives to what the lamps shine on."""
_NEAREST_METERING_M = 2.0
_MOST_METERED = 64

_Rows: Any = wp.types.vector(_SHADOWED, int)
_Strengths: Any = wp.types.vector(_SHADOWED, float)


@wp.struct
class Lamp:
    """A lamp during one capture."""

    position: wp.vec3
    axis: wp.vec3
    intensity: wp.vec3
    is_flat: int
    cone: wp.vec2
    """The cosines of the angles from the axis at which its light ends, and at which it is full."""
    radius: float
    casts_shadows: int


@wp.struct
class Lighting:
    """This is the lamplight on one pixel's surface."""

    seen: wp.vec3
    """The light that is known to arrive."""
    untested: wp.vec3
    """The light of the lamps that get no shadow ray."""
    brightest: _Rows
    strengths: _Strengths
    """The mean light of each of the `brightest`, if nothing hides it."""


@wp.func
def _irradiance(lamp: Lamp, position: wp.vec3, normal: wp.vec3) -> wp.vec3:
    offset = lamp.position - position
    toward = wp.normalize(offset)
    along = -wp.dot(toward, lamp.axis)
    share = wp.max(wp.dot(toward, normal), 0.0) * wp.smoothstep(lamp.cone[0], lamp.cone[1], along)
    if lamp.is_flat != 0:
        share *= wp.max(along, 0.0)
    return lamp.intensity * (share / wp.max(wp.length_sq(offset), 1.0e-4))


@wp.kernel
def _meter(
    lamps: wp.array[Lamp], spots: wp.array[wp.vec3], normals: wp.array[wp.vec3], levels: wp.array[float]
) -> None:
    index = wp.tid()
    for row in range(lamps.shape[0]):
        levels[index] += wp.max(_irradiance(lamps[row], spots[index], normals[index]))


@wp.kernel
def _gather(
    count: wp.array[int], lamps: wp.array[Lamp], shadows: bool, patches: wp.array[Patch], lightings: wp.array[Lighting]
) -> None:
    """Sums the light of all lamps at each pixel, and picks out the brightest of those that cast shadows."""
    index = wp.tid()
    if index >= count[0]:
        return
    patch = patches[index]
    seen, untested = wp.vec3(), wp.vec3()
    brightest, strengths = _Rows(), _Strengths()
    for row in range(wp.where(wp.max(patch.color) > 0.0, lamps.shape[0], 0)):
        light = _irradiance(lamps[row], patch.position, patch.normal)
        if shadows and lamps[row].casts_shadows != 0:
            untested += light
            weakest = int(wp.argmin(strengths))
            if wp.max(light) > strengths[weakest]:
                brightest[weakest] = row
                strengths[weakest] = wp.max(light)
        else:
            seen += light
    lightings[index] = Lighting(seen, untested, brightest, strengths)


@wp.kernel
def _aim(
    count: wp.array[int],
    lamps: wp.array[Lamp],
    patches: wp.array[Patch],
    lightings: wp.array[Lighting],
    rays: wp.array[Ray],
    shares: wp.array[float],
    ray_count: wp.array[int],
) -> None:
    """Casts the shadow rays: first that of each pixel's first lamp, then that of its second, and so on."""
    index = wp.tid()
    if index >= count[0]:
        return
    for place in range(_SHADOWED):
        ray = Ray(patches[index].position, wp.vec3(0.0, 0.0, 1.0), 0.0, 0.0, 0.0)
        if lightings[index].strengths[place] > 0.0:
            lamp = lamps[lightings[index].brightest[place]]
            ray.direction = wp.normalize(lamp.position - ray.origin)
            ray.far = wp.length(lamp.position - ray.origin) - lamp.radius - _FITTING_M
            ray_count[0] = _SHADOWED * count[0]
        rays[place * count[0] + index] = ray
        shares[place * count[0] + index] = 1.0


@wp.kernel
def _illuminate(
    count: wp.array[int],
    lamps: wp.array[Lamp],
    lightings: wp.array[Lighting],
    shares: wp.array[float],
    patches: wp.array[Patch],
    lights: wp.array[Light],
) -> None:
    """Adds the lamplight that arrives to each pixel, and clears its patch for the next chunk."""
    index = wp.tid()
    if index >= count[0]:
        return
    patch, lighting = patches[index], lightings[index]
    seen, untested = wp.vec3(lighting.seen), wp.vec3(lighting.untested)
    tested, arrived = float(1.0e-30), float(0.0)
    for place in range(_SHADOWED):
        if lighting.strengths[place] > 0.0:
            light = _irradiance(lamps[lighting.brightest[place]], patch.position, patch.normal)
            share = shares[place * count[0] + index]
            seen += light * share
            untested -= light
            tested += lighting.strengths[place]
            arrived += lighting.strengths[place] * share
    lights[index].color = lights[index].color + wp.cw_mul(patch.color, seen + untested * (arrived / tested))
    patches[index].color = wp.vec3()


class Lamps:
    """These are a scene's lamps for the camera at `path`, under an exposure that is fixed from the start."""

    def __init__(self, world: World, prims: list[LampPrim], path: str, brightness: float) -> None:
        self._world = world
        self._nodes = [prim.node for prim in prims]
        self._table = Mirror(world.device, Lamp, len(prims))
        rows = self._table.host
        for name, field in (("is_flat", "is_flat"), ("radius", "radius_m"), ("casts_shadows", "casts_shadows")):
            rows[name] = [getattr(prim, field) for prim in prims]
        cones = np.cos(np.radians([(prim.cone_deg, prim.cone_deg * (1 - prim.softness)) for prim in prims]))
        rows["cone"] = cones - (2e-4, 1e-4)  # The two must differ, and 180 degrees must leave nothing out.
        intensities = np.array([prim.intensity for prim in prims])
        rows["intensity"] = intensities / intensities.max()

        hierarchy = world.scene.hierarchy
        self._place(
            np.array([hierarchy.node_matrix(node) for node in self._nodes]), hierarchy.world_matrix(path)[:3, 3]
        )
        rows["intensity"] *= brightness * _METERED_LIGHT / self._metered_level()

    def prepare(self, time_ns: int, origin: Floats) -> None:
        """Places the lamps for a capture whose positions are relative to `origin`."""
        self._place(self._world.motion.matrices(self._nodes, time_ns)[:, 0], origin)
        self._table.push()

    def record(
        self, batch: Batch, patches: wp.array[Patch], lights: wp.array[Light], responses: Mirror, crossings: int | None
    ) -> None:
        """Records the launches that light the patches. A shadow ray passes `crossings` panes; None casts none."""
        lamps, lightings = self._table.array, batch.array(Lighting)
        size = _SHADOWED * batch.size
        rays, hits, shares = batch.array(Ray, size), batch.array(Hit, size), batch.array(float, size)
        batch.launch("scatter", _gather, batch.count, lamps, crossings is not None, patches, lightings)
        if crossings is not None:
            ray_count = batch.counter()
            batch.launch("connect", _aim, batch.count, lamps, patches, lightings, rays, shares, ray_count)
            batch.connect(rays, hits, shares, responses.array, crossings, ray_count)
        batch.launch("detect", _illuminate, batch.count, lamps, lightings, shares, patches, lights)

    def _place(self, matrices: Floats, origin: Floats) -> None:
        axes = -matrices[:, :3, :3] @ self._world.scene.stage_axes[:, 2]
        self._table.host["position"] = matrices[:, :3, 3] - origin
        self._table.host["axis"] = axes / np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-30)

    def _metered_level(self) -> float:
        """Returns the median light on a spot before each of the brightest lamps, about as far as the camera's level."""
        rows = self._table.host
        rows = rows[np.argsort(-rows["intensity"].max(1), kind="stable")[:_MOST_METERED]]
        is_aimed = (rows["is_flat"] != 0) | (rows["cone"][:, 0] > -1)
        aims = np.where(is_aimed[:, None], rows["axis"], np.array([0, 0, -1], np.float32))
        spots = rows["position"] + aims * np.maximum(rows["position"][:, 2:], np.float32(_NEAREST_METERING_M))
        levels = np.zeros(len(rows), np.float32)
        probes = on_host(spots, wp.vec3), on_host(-aims, wp.vec3), on_host(levels, float)
        launch_on_host(_meter, len(rows), self._table.host_array, *probes)
        return float(np.median(levels)) or 1.0
