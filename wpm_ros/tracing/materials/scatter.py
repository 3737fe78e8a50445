"""What a surface does with a ray, as functions for kernels. docs/materials.md has the formulas.

`incoming` is the unit direction of travel, `normal` the unit normal turned against it, and
`cos_incidence` is -dot(incoming, normal). Nothing here is random, and no share creates energy.
"""

import math

import warp as wp

INVERSE_PI = wp.constant(1.0 / math.pi)


@wp.struct
class Response:
    """A response is how one material treats one wavelength. With `reflectance` and `retro` both 0 it is Lambertian."""

    reflectance: float
    """The share that the boundary reflects head-on."""
    retro: float
    """The share of the surface that is retroreflector. All else applies to the remainder."""
    diffuse: float
    """Of what passes the boundary, the share that comes back diffusely."""
    transmission: float
    """Of what passes the boundary, the share that goes on behind it."""
    grazing_reflectance: float
    coherence: float
    """The most of the boundary's reflection that is specular. The rest is diffuse."""
    phase_variance: float
    """(4 pi roughness / wavelength)^2, which turns more of it diffuse toward normal incidence."""
    lobe_width: float
    """1 - cos of the angle from the mirror direction at which the specular lobe ends."""
    lobe_peak: float
    """The lobe's height per steradian. With 0, `scattered` and `backscatter` leave the specular share out."""
    retro_width: float
    retro_peak: float
    refractive_index: float
    """The index of the solid behind the surface. It is 1 for a thin sheet, which does not bend rays."""
    flatness: float
    """How little the diffuse light that goes straight back falls with the angle: 0 as its cosine, 1 not at all."""


@wp.func
def _boundary(response: Response, cos_incidence: float) -> float:
    """Returns Schlick's approximation of the Fresnel reflectance."""
    slant = wp.clamp(1.0 - cos_incidence, 0.0, 1.0)
    squared = slant * slant
    return response.reflectance + (response.grazing_reflectance - response.reflectance) * squared * squared * slant


@wp.func
def _lobe(one_minus_cos: float, width: float) -> float:
    """Returns a lobe's height: 1 on its axis, falling smoothly to 0 at `width`. Its integral is 2 pi width / 3."""
    inside = wp.max(1.0 - one_minus_cos / width, 0.0)
    return inside * inside


@wp.func
def split(response: Response, cos_incidence: float) -> wp.vec4:
    """Returns the diffuse, specular, retroreflected and transmitted shares. The rest is absorbed."""
    boundary = _boundary(response, cos_incidence)
    cos_squared = cos_incidence * cos_incidence
    coherent = response.coherence
    if response.phase_variance > 0.0:
        coherent *= wp.exp(-response.phase_variance * cos_squared)
    bare = 1.0 - response.retro
    return wp.vec4(
        bare * (boundary * (1.0 - coherent) + (1.0 - boundary) * response.diffuse),
        bare * boundary * coherent,
        response.retro * cos_squared,
        bare * (1.0 - boundary) * response.transmission,
    )


@wp.func
def transmittance(response: Response, cos_incidence: float) -> float:
    """Returns the share that a straight line through the surface keeps, which is exactly 0 if it is opaque."""
    return (1.0 - response.retro) * (1.0 - _boundary(response, cos_incidence)) * response.transmission


@wp.func
def scattered(response: Response, incoming: wp.vec3, normal: wp.vec3, toward: wp.vec3) -> float:
    """Returns the share per steradian that leaves along the unit vector `toward`: BRDF x cos(theta_out).

    It is 0 behind the surface, where only the onward ray goes.
    """
    cos_out = wp.dot(toward, normal)
    if cos_out <= 0.0:
        return 0.0
    cos_incidence = -wp.dot(incoming, normal)
    shares = split(response, cos_incidence)
    mirrored = incoming + 2.0 * cos_incidence * normal
    # Half a squared chord is 1 - cos, without the cancellation that would blur a narrow lobe.
    specular = response.lobe_peak * _lobe(0.5 * wp.length_sq(toward - mirrored), response.lobe_width)
    retro = response.retro_peak * _lobe(0.5 * wp.length_sq(toward + incoming), response.retro_width)
    return shares[0] * INVERSE_PI * cos_out + shares[1] * specular + shares[2] * retro


@wp.func
def backscatter(response: Response, cos_incidence: float) -> float:
    """Returns the BRDF straight back to the source, per steradian, with no cosine in it."""
    if response.grazing_reflectance == 0.0 and response.retro == 0.0:
        return response.diffuse * INVERSE_PI
    shares = split(response, cos_incidence)
    off_mirror = 2.0 * wp.max(1.0 - cos_incidence * cos_incidence, 0.0)
    lobes = shares[1] * response.lobe_peak * _lobe(off_mirror, response.lobe_width) + shares[2] * response.retro_peak
    return shares[0] * INVERSE_PI + lobes / wp.max(cos_incidence, 1.0e-6)


@wp.func
def returned_share(response: Response, cos_incidence: float) -> float:
    """Returns the share per steradian that goes straight back to the source.

    The grains of a rough surface hide their own shadows from the source, so it is brighter there than `scattered` says.
    """
    share = backscatter(response, cos_incidence) * cos_incidence
    if response.flatness > 0.0:
        diffuse = response.diffuse
        if response.grazing_reflectance > 0.0 or response.retro > 0.0:
            diffuse = split(response, cos_incidence)[0]
        share += response.flatness * diffuse * INVERSE_PI * (1.0 - cos_incidence)
    return share


@wp.func
def continuation(
    response: Response, incoming: wp.vec3, normal: wp.vec3, front_face: bool
) -> tuple[wp.vec3, float, bool]:
    """Returns the one onward ray: its unit direction, its share of the power, and whether it went through.

    It is the stronger of the mirrored and the transmitted ray. A share of 0 ends the chain.
    `front_face` says that the ray came from outside, which matters only where it refracts.
    """
    cos_incidence = -wp.dot(incoming, normal)
    shares = split(response, cos_incidence)
    reflected = shares[1]
    transmitted = shares[3]
    through = incoming
    if response.refractive_index != 1.0 and transmitted > 0.0:
        ratio = wp.where(front_face, 1.0 / response.refractive_index, response.refractive_index)
        cos_squared = 1.0 - ratio * ratio * (1.0 - cos_incidence * cos_incidence)
        cos_refracted = wp.sqrt(wp.max(cos_squared, 0.0))
        through = ratio * incoming + (ratio * cos_incidence - cos_refracted) * normal
        if not front_face:
            # Fresnel's reflectance follows the angle in air, and is total past the critical angle.
            leaving = wp.where(cos_squared > 0.0, wp.min(transmittance(response, cos_refracted), transmitted), 0.0)
            reflected += transmitted - leaving
            transmitted = leaving
    if transmitted > reflected:
        return through, transmitted, True
    return incoming + 2.0 * cos_incidence * normal, reflected, False
