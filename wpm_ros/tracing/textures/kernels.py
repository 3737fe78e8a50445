"""Looks up textures and vertex colours at hits. Only a scene that has some compiles this."""

from typing import Any

import warp as wp

from wpm_ros.scene.texture import WRAPS
from wpm_ros.tracing.device import configure_module
from wpm_ros.tracing.surface import corner_weights, material_at
from wpm_ros.tracing.types import MISS, Hit, Ray, SceneView

configure_module(__name__)

UNPAINTED = wp.constant(-1.0)
_BLACK = wp.constant(WRAPS.index("black"))
_MIRROR = wp.constant(WRAPS.index("mirror"))
_REPEAT = wp.constant(WRAPS.index("repeat"))
_FARTHEST_TURN = wp.constant(1.0e9)

CornerUvs: Any = wp.types.matrix((3, 2), float)
_Placement: Any = wp.types.matrix((2, 3), float)
_Mix: Any = wp.types.matrix((3, 4), float)


@wp.struct
class Sampler:
    """A sampler is one material's `Texture`, with the place of its image. It has no width if there is none."""

    first: int
    width: int
    height: int
    wraps: wp.vec2i
    first_level: int
    """Where the linear values of its colours' 256 levels start in `Paint.levels`."""
    placement: _Placement
    mix: _Mix
    bias: wp.vec3


@wp.struct
class Paint:
    """This is one kind of texture for a whole scene, with what its meshes have at their triangles' corners."""

    samplers: wp.array[Sampler]
    """One for each material."""
    texels: wp.array[wp.vec4ub]
    levels: wp.array[float]
    """The linear value of each 8-bit level: 256 for raw images, and 256 for sRGB."""
    firsts: wp.array[wp.vec2i]
    """Where each instance's triangles start in `uvs` and in `colors`, or -1. A triangle without any has NaN."""
    uvs: wp.array[CornerUvs]
    colors: wp.array[wp.mat33]


@wp.func
def _texel_place(coordinate: float, size: int, wrap: int) -> float:
    """Returns where a coordinate from 0 to 1 lies among the texels' centres. A pattern is taken to its first turn."""
    turn = wp.clamp(coordinate, -_FARTHEST_TURN, _FARTHEST_TURN)
    if wrap == _REPEAT:
        turn -= wp.floor(turn)
    elif wrap == _MIRROR:
        turn = wp.abs(turn - 2.0 * wp.floor(0.5 * turn + 0.5))
    return wp.clamp(turn, -1.0, 2.0) * float(size) - 0.5


@wp.func
def _wrapped(place: int, size: int, wrap: int) -> int:
    """Returns the row or column of the image that a place in or beside it shows, or -1 for none."""
    if place >= 0 and place < size:
        return place
    if wrap == _BLACK:
        return -1
    return wp.where((place < 0) == (wrap == _REPEAT), size - 1, 0)


@wp.func
def _texel(paint: Paint, sampler: Sampler, column: int, row: int) -> wp.vec4:
    if column < 0 or row < 0:
        return wp.vec4()
    texel = paint.texels[sampler.first + row * sampler.width + column]
    return wp.vec4(
        paint.levels[sampler.first_level + int(texel[0])],
        paint.levels[sampler.first_level + int(texel[1])],
        paint.levels[sampler.first_level + int(texel[2])],
        paint.levels[int(texel[3])],
    )


@wp.func
def _sample(paint: Paint, sampler: Sampler, uv: wp.vec2) -> wp.vec3:
    """Returns a texture's values, interpolated between the four nearest texels."""
    place = sampler.placement @ wp.vec3(uv[0], uv[1], 1.0)
    x = _texel_place(place[0], sampler.width, sampler.wraps[0])
    y = _texel_place(1.0 - place[1], sampler.height, sampler.wraps[1])
    column, row = wp.floor(x), wp.floor(y)
    left = _wrapped(int(column), sampler.width, sampler.wraps[0])
    right = _wrapped(int(column) + 1, sampler.width, sampler.wraps[0])
    top = _wrapped(int(row), sampler.height, sampler.wraps[1])
    bottom = _wrapped(int(row) + 1, sampler.height, sampler.wraps[1])
    above = wp.lerp(_texel(paint, sampler, left, top), _texel(paint, sampler, right, top), x - column)
    below = wp.lerp(_texel(paint, sampler, left, bottom), _texel(paint, sampler, right, bottom), x - column)
    return sampler.mix @ wp.lerp(above, below, y - row) + sampler.bias


@wp.func
def _values_at(view: SceneView, paint: Paint, ray: Ray, hit: Hit) -> wp.vec3:
    """Returns the texture's values or the vertex colour at a hit, or NaN if it has neither."""
    if hit.placement == MISS:
        return wp.vec3(wp.nan)
    instance = view.placements[hit.placement].instance
    if instance >= paint.firsts.shape[0]:
        return wp.vec3(wp.nan)
    firsts = paint.firsts[instance]
    if firsts[0] < 0 and firsts[1] < 0:
        return wp.vec3(wp.nan)
    sampler = paint.samplers[material_at(view, hit)]
    weights = corner_weights(view, ray, hit)
    if firsts[0] >= 0 and sampler.width > 0:
        uv = weights @ paint.uvs[firsts[0] + hit.triangle]
        if wp.isfinite(uv):
            return _sample(paint, sampler, uv)
    if firsts[1] >= 0:
        return weights @ paint.colors[firsts[1] + hit.triangle]
    return wp.vec3(wp.nan)


@wp.kernel
def paint_hits(
    count: wp.array[int],
    view: SceneView,
    paint: Paint,
    rays: wp.array[Ray],
    hits: wp.array[Hit],
    colors: wp.array[wp.vec3],
) -> None:
    """Writes the linear colour at each hit, or `UNPAINTED` where the material's own holds."""
    index = wp.tid()
    if index >= count[0]:
        return
    color = _values_at(view, paint, rays[index], hits[index])
    colors[index] = wp.where(wp.isfinite(color), wp.min(wp.max(color, wp.vec3()), wp.vec3(1.0)), wp.vec3(UNPAINTED))


@wp.kernel
def pass_holes(
    count: wp.array[int],
    view: SceneView,
    paint: Paint,
    rays: wp.array[Ray],
    found: wp.array[Hit],
    is_first: bool,
    hits: wp.array[Hit],
    onward: wp.array[Ray],
    next_count: wp.array[int],
) -> None:
    """Takes what each ray has `found` as its hit, and casts it `onward` if that lies in a hole."""
    index = wp.tid()
    if index >= count[0]:
        return
    ray = rays[index]
    if not is_first and ray.far == 0.0:
        return
    hit = found[index]
    hits[index] = hit
    if _values_at(view, paint, ray, hit)[0] < 0.0:
        ray.near = hit.distance * 1.000002 + 1.0e-5
        next_count[0] = count[0]
    else:
        ray.far = 0.0
    onward[index] = ray
