"""The rays of both cameras, and what their hits look like. Pixels are taken in blocks of 4 x 4."""

import warp as wp

from wpm_ros.core import noise
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.pipeline.poses import SensorPoses, sensor_pose
from wpm_ros.tracing.surface import departure, shading_normal, surface_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView

configure_module(__name__)

BLOCK = 4
GAMMA_STEPS = 4096

_FAR_M = wp.constant(1.0e9)
_SUNLIGHT = wp.constant(wp.vec3(0.85, 0.8, 0.7))
_SKYLIGHT = wp.constant(wp.vec3(0.3, 0.33, 0.4))
_GROUNDLIGHT = wp.constant(wp.vec3(0.17, 0.16, 0.14))
_ZENITH = wp.constant(wp.vec3(0.16, 0.33, 0.72))
_HORIZON = wp.constant(wp.vec3(0.68, 0.78, 0.88))
_NADIR = wp.constant(wp.vec3(0.2, 0.2, 0.2))


@wp.struct
class Film:
    """The size and the intrinsics of the image, and the depths between which it sees."""

    width: int
    height: int
    center: wp.vec2
    pixel_angle: float
    """1 / the focal length in pixels."""
    near: float
    far: float


@wp.struct
class Look:
    """How one material appears to the colour camera."""

    color: wp.vec3
    """Linear RGB."""
    transmission: float
    mirror: float
    """The share of a perfect reflection. A surface has this or `transmission`, never both."""
    glows: int


@wp.struct
class Light:
    """What a pixel has gathered so far."""

    color: wp.vec3
    sunlit: wp.vec3
    """The colour that is added if the sun reaches the last surface."""
    weight: float
    """The share of the pixel that goes to whatever the ray meets next."""


@wp.struct
class Patch:
    """The matt surface at which a pixel's ray ends, for the lamps to light."""

    position: wp.vec3
    """Lifted clear of the surface."""
    normal: wp.vec3
    color: wp.vec3
    """The surface's colour, times its share of the pixel."""


@wp.struct
class Heat:
    """How one material appears to the thermal camera."""

    emissivity: float
    blackbody: float
    """Radiance in the band at the surface's temperature."""
    smooth: int


@wp.struct
class Surroundings:
    """The radiances, within the thermal band, of the air and of the sky overhead."""

    air: float
    zenith: float


@wp.func
def pixel_of(film: Film, item: int) -> tuple[int, int]:
    """Returns an item's row and column, which lie outside the image where a block overhangs it."""
    blocks_across = (film.width + 3) >> 2
    block = item >> 4
    return (block // blocks_across) * 4 + ((item >> 2) & 3), (block % blocks_across) * 4 + (item & 3)


@wp.func
def _sight(film: Film, row: int, column: int) -> wp.vec3:
    """Returns the point that a pixel sees one metre deep, in the sensor's frame."""
    left = (film.center[0] - float(column)) * film.pixel_angle
    return wp.vec3(1.0, left, (film.center[1] - float(row)) * film.pixel_angle)


@wp.func
def _mirrored(direction: wp.vec3, normal: wp.vec3) -> wp.vec3:
    return direction - normal * (2.0 * wp.dot(direction, normal))


@wp.func
def _grazing(cosine: float) -> float:
    """Returns Schlick's factor: how much of what a smooth surface passes head-on it reflects at this angle."""
    slant = wp.clamp(1.0 - cosine, 0.0, 1.0)
    return slant * slant * slant * slant * slant


@wp.kernel
def emit(first: wp.array[int], count: wp.array[int], poses: SensorPoses, film: Film, rays: wp.array[Ray]) -> None:
    """Casts a ray through the middle of each pixel."""
    index = wp.tid()
    if index >= count[0]:
        return
    row, column = pixel_of(film, first[0] + index)
    sight = _sight(film, row, column)
    length = wp.length(sight)
    pose = sensor_pose(poses, 0, 0.0)
    far = wp.where(row < film.height and column < film.width, film.far * length, 0.0)
    direction = wp.transform_vector(pose, sight / length)
    rays[index] = Ray(wp.transform_get_translation(pose), direction, film.near * length, far, 0.0)


@wp.kernel
def measure_depth(
    first: wp.array[int],
    count: wp.array[int],
    film: Film,
    hits: wp.array[Hit],
    lights: wp.array[Light],
    sun_rays: wp.array[Ray],
    sun_shares: wp.array[float],
    depths: wp.array2d[float],
) -> None:
    """Writes the depth of each pixel's first hit, and starts its colour at black."""
    index = wp.tid()
    if index >= count[0]:
        return
    lights[index] = Light(wp.vec3(), wp.vec3(), 1.0)
    sun_rays[index] = Ray(wp.vec3(), wp.vec3(0.0, 0.0, 1.0), 0.0, 0.0, 0.0)
    sun_shares[index] = 1.0
    row, column = pixel_of(film, first[0] + index)
    if row < film.height and column < film.width:
        depth = hits[index].distance / wp.length(_sight(film, row, column))
        depths[row, column] = wp.where(hits[index].placement == MISS, wp.inf, depth)


@wp.kernel
def draw_noise(
    first: wp.array[int],
    count: wp.array[int],
    film: Film,
    quantiles: wp.array[float],
    key: wp.array[wp.uint32],
    deviates: wp.array3d[float],
) -> None:
    """Draws a standard normal value for each component of each pixel."""
    index = wp.tid()
    if index >= count[0]:
        return
    row, column = pixel_of(film, first[0] + index)
    if row < film.height and column < film.width:
        pixel_key = noise.mix(key[0], row * film.width + column)
        for component in range(deviates.shape[2]):
            deviates[row, column, component] = noise.normal(quantiles, pixel_key, component)


@wp.func
def _sky(direction: wp.vec3) -> wp.vec3:
    if direction[2] < 0.0:
        return wp.lerp(_HORIZON, _NADIR, wp.min(-8.0 * direction[2], 1.0))
    return wp.lerp(_HORIZON, _ZENITH, wp.sqrt(direction[2]))


@wp.kernel
def shade(
    count: wp.array[int],
    view: SceneView,
    looks: wp.array[Look],
    sun: wp.vec3,
    may_go_on: bool,
    hits: wp.array[Hit],
    paints: wp.array[wp.vec3],
    rays: wp.array[Ray],
    lights: wp.array[Light],
    sun_rays: wp.array[Ray],
    patches: wp.array[Patch],
    next_count: wp.array[int],
) -> None:
    """Ends each ray at the sky or a matt surface, or sends it on through a pane or off a mirror.

    `paints` is empty in a scene without textures, and `patches` in one without lamps.
    """
    index = wp.tid()
    if index >= count[0]:
        return
    light = lights[index]
    ray = rays[index]
    hit = hits[index]
    if light.weight == 0.0:
        return
    rays[index].far = 0.0
    weight = light.weight
    light.weight = 0.0
    if hit.placement == MISS:
        light.color += _sky(ray.direction) * weight
        lights[index] = light
        return

    surface = surface_at(view, ray, hit)
    look = looks[surface.material]
    if paints.shape[0] > 0 and paints[index][0] >= 0.0:
        look.color = paints[index]
    normal = shading_normal(view, ray, hit, surface)
    facing, sunward = -wp.dot(normal, ray.direction), wp.dot(normal, sun)
    # Light from around the sun and from behind the camera keeps shapes readable in shadow and indoors.
    ambient = wp.lerp(_GROUNDLIGHT, _SKYLIGHT, 0.5 + 0.5 * normal[2]) + wp.vec3(0.05 * sunward + 0.14 * facing)
    if look.glows != 0:
        light.color += look.color * weight
    elif may_go_on and look.transmission + look.mirror > 0.0:
        onward = _mirrored(ray.direction, normal)
        if look.transmission > 0.0:
            glare = 0.06 + 0.94 * _grazing(facing)
            light.color += _sky(onward) * (weight * glare)
            weight *= 1.0 - glare
            onward = ray.direction
        light.weight = weight * (look.transmission + look.mirror)
        light.color += wp.cw_mul(look.color, ambient) * (weight - light.weight)
        rays[index] = Ray(departure(surface, onward), onward, 0.0, _FAR_M, 0.0)
        next_count[0] = count[0]
    else:
        light.color += wp.cw_mul(look.color, ambient) * weight
        if patches.shape[0] > 0:
            above = departure(surface, surface.normal) + surface.normal * (1.0e-5 * hit.distance)
            patches[index] = Patch(above, normal, look.color * weight)
        if sunward > 0.0 and sun[2] > 0.0:
            light.sunlit = wp.cw_mul(look.color, _SUNLIGHT) * (weight * sunward)
            # A facet that faces away although its smooth normal does not would shade itself in steps.
            if wp.dot(surface.normal, sun) > 0.0:
                lift = surface.normal * (1.0e-5 * hit.distance)
                sun_rays[index] = Ray(departure(surface, sun) + lift, sun, 0.0, _FAR_M, 0.0)
    lights[index] = light


@wp.kernel
def develop(
    first: wp.array[int],
    count: wp.array[int],
    film: Film,
    lights: wp.array[Light],
    sun_shares: wp.array[float],
    gamma: wp.array[wp.uint8],
    image: wp.array3d[wp.uint8],
) -> None:
    """Turns the light that each pixel has gathered into 8-bit sRGB."""
    index = wp.tid()
    if index >= count[0]:
        return
    row, column = pixel_of(film, first[0] + index)
    if row < film.height and column < film.width:
        color = (lights[index].color + lights[index].sunlit * sun_shares[index]) * float(GAMMA_STEPS - 1)
        for channel in range(3):
            image[row, column, channel] = gamma[wp.clamp(int(color[channel] + 0.5), 0, GAMMA_STEPS - 1)]


@wp.func
def _sky_radiance(around: Surroundings, direction: wp.vec3) -> float:
    """Returns the sky's radiance, which is the air's at the horizon and below, and falls toward the zenith's."""
    return wp.lerp(around.air, around.zenith, wp.sqrt(wp.max(direction[2], 0.0)))


@wp.func
def _matt_radiance(around: Surroundings, heat: Heat, normal: wp.vec3) -> float:
    """Returns what a matt surface emits, and reflects of the ground and the sky.

    The mean radiance of an open sky is four fifths of the way from the air's to the zenith's.
    """
    incoming = wp.lerp(around.air, around.zenith, 0.4 * (1.0 + normal[2]))
    return wp.lerp(incoming, heat.blackbody, heat.emissivity)


@wp.kernel
def radiate(
    count: wp.array[int],
    view: SceneView,
    heats: wp.array[Heat],
    around: Surroundings,
    hits: wp.array[Hit],
    rays: wp.array[Ray],
    parts: wp.array[wp.vec2],
    next_count: wp.array[int],
) -> None:
    """Gives each pixel its radiance so far, and the share of what a smooth surface mirrors."""
    index = wp.tid()
    if index >= count[0]:
        return
    ray = rays[index]
    hit = hits[index]
    rays[index].far = 0.0
    if hit.placement == MISS:
        parts[index] = wp.vec2(_sky_radiance(around, ray.direction), 0.0)
        return
    surface = surface_at(view, ray, hit)
    heat = heats[surface.material]
    normal = shading_normal(view, ray, hit, surface)
    if heat.smooth == 0:
        parts[index] = wp.vec2(_matt_radiance(around, heat, normal), 0.0)
        return
    emissivity = heat.emissivity * (1.0 - _grazing(-wp.dot(normal, ray.direction)))
    parts[index] = wp.vec2(emissivity * heat.blackbody, 1.0 - emissivity)
    onward = _mirrored(ray.direction, normal)
    rays[index] = Ray(departure(surface, onward), onward, 0.0, _FAR_M, 0.0)
    next_count[0] = count[0]


@wp.kernel
def gather_radiance(
    first: wp.array[int],
    count: wp.array[int],
    view: SceneView,
    film: Film,
    heats: wp.array[Heat],
    around: Surroundings,
    hits: wp.array[Hit],
    rays: wp.array[Ray],
    parts: wp.array[wp.vec2],
    image: wp.array2d[float],
) -> None:
    """Adds what each smooth surface mirrors, and writes the image."""
    index = wp.tid()
    if index >= count[0]:
        return
    row, column = pixel_of(film, first[0] + index)
    if row < film.height and column < film.width:
        radiance = parts[index][0]
        share = parts[index][1]
        if share > 0.0:
            mirrored = _sky_radiance(around, rays[index].direction)
            if hits[index].placement != MISS:
                surface = surface_at(view, rays[index], hits[index])
                mirrored = _matt_radiance(around, heats[surface.material], surface.normal)
            radiance += share * mirrored
        image[row, column] = radiance
