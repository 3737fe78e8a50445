"""Turns a scene's materials and a wave into the `Response` rows that kernels read."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.constants import SPEED_OF_LIGHT_MPS, SPEED_OF_SOUND_MPS
from wpm_ros.core.errors import ConfigError
from wpm_ros.scene import material_ids
from wpm_ros.scene.data import Material
from wpm_ros.tracing.device import struct_rows
from wpm_ros.tracing.materials.scatter import Response
from wpm_ros.tracing.materials.table import Acoustic, Band, Optical, Radio, Table, load_tables, prim_row

COLOR_WAVELENGTHS_NM = (465, 550, 610, 780)
"""Where a colour gives the reflectance: blue, green, red, and the start of the near infrared."""

_VACUUM_PERMITTIVITY = 8.8541878e-12
_AIR_IMPEDANCE_RAYL = 1.2041 * SPEED_OF_SOUND_MPS
_LONGEST_OPTICAL_M = 1e-4
_MECHANICAL_COHERENCE = 0.4
_NEGLIGIBLE = 1e-3
"""A diffuse or transmitted share of a radio wave below this is none at all, which spares rays."""
_ROUGHEST_LOBE_DEG = 60.0
_DARKEST_PAINT = 0.03


@dataclass(frozen=True)
class Wave:
    """A wave is what a sensor sends out, as far as surfaces are concerned."""

    kind: Literal["electromagnetic", "mechanical", "ultrasonic"]
    """`mechanical` is the generic model's sound, split alike on every surface. `ultrasonic` splits by roughness."""
    wavelength_m: float
    bandwidth_factor: float = 0.0
    """Optical spectra are averaged over wavelength x (1 +- factor / 2)."""
    surfaces: Literal["lambertian", "clean", "dirty"] = "lambertian"
    """For light, the last two apply each material's `flatness`, and `clean` also its `clean_diffuse`."""

    @property
    def band(self) -> Band:
        """The part of the material table that applies to this wave."""
        if self.kind != "electromagnetic":
            return "acoustic"
        return "optical" if self.wavelength_m < _LONGEST_OPTICAL_M else "radio"


def responses(
    materials: Sequence[Material], wave: Wave, *, use_visual_inputs: bool = False, table_path: str = ""
) -> NDArray[np.void]:
    """Returns a `Response` record for each material. Raises ConfigError for a bad table or prim."""
    tables = load_tables(table_path)
    rows = struct_rows(Response, len(materials))
    first_alike: dict[tuple[object, ...], int] = {}
    for index, material in enumerate(materials):
        looks = (material.diffuse_color, material.roughness) if use_visual_inputs else None
        first = first_alike.setdefault((material.material_id, looks, repr(material.settings)), index)
        if first < index:
            rows[index] = rows[first]
            continue
        for name, value in _response(material, wave, tables, use_visual_inputs).items():
            rows[name][index] = value
    return rows


def _response(material: Material, wave: Wave, tables: Sequence[Table], use_visual_inputs: bool) -> dict[str, float]:
    """Returns the fields of one material's `Response`."""
    base, coating, flags = material_ids.unpack(material.material_id)

    def stated_in(section: str, name: str) -> dict[str, Any]:
        rows = [getattr(table, section)[name] for table in tables if name in getattr(table, section)]
        return reduce(_overlaid, [row.stated(wave.band) for row in rows], {})

    stated = _overlaid(stated_in("bases", base), stated_in("coatings", coating))
    if use_visual_inputs and wave.band == "optical":
        stated = _overlaid(stated, _visual_inputs(material, base, coating, stated))
    for flag in flags:
        if flag != "visually_transparent" or not any(stated.get("transmission", {}).values()):
            stated = _overlaid(stated, stated_in("flags", flag))
    stated = _overlaid(stated, prim_row(material.path, material.settings).stated(wave.band))

    is_sheet = "single_sided" not in flags
    properties: Optical | Radio | Acoustic
    if wave.band == "optical":
        properties = Optical(**stated)
        fields = _optical(properties, wave, is_sheet, material.path or base)
    elif wave.band == "radio":
        properties = Radio(**stated)
        fields = _radio(properties, wave.wavelength_m, is_sheet)
    else:
        properties = Acoustic(**stated)
        fields = _acoustic(properties, wave)
    lobes = _lobe("lobe", properties.lobe_deg) | _lobe("retro", properties.retro_lobe_deg)
    return {"retro": properties.retro, "refractive_index": 1.0} | lobes | fields


def _overlaid(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Lays one row's properties over another's. A new `diffuse` holds whether the surface is clean or not."""
    reset = {"clean_diffuse": None} if "diffuse" in above and "clean_diffuse" in below else {}
    return below | reset | above


def _lobe(name: str, half_angle_deg: float) -> dict[str, float]:
    width = 1 - math.cos(math.radians(half_angle_deg))
    return {f"{name}_width": width, f"{name}_peak": 3 / (2 * math.pi * width)}


def _visual_inputs(material: Material, base: str, coating: str, stated: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the optical properties that the shader's colour and roughness replace."""
    changes: dict[str, Any] = {}
    is_painted = coating.startswith("paint")
    if material.diffuse_color is not None and (is_painted or base in ("none", "calibration_lambertian")):
        red, green, blue = np.clip(np.nan_to_num(material.diffuse_color), _DARKEST_PAINT * is_painted, 1).tolist()
        # Most pigments are at least as bright in the near infrared as in the red.
        infrared = (red + max(red, green, blue)) / 2
        changes["diffuse"] = dict(zip(COLOR_WAVELENGTHS_NM, (blue, green, red, infrared), strict=True))
    if material.roughness is not None:
        added = _ROUGHEST_LOBE_DEG * float(np.clip(np.nan_to_num(material.roughness), 0, 1)) ** 2
        changes["lobe_deg"] = min(math.hypot(Optical(**stated).lobe_deg, added), _ROUGHEST_LOBE_DEG)
    return changes


def _band_mean(spectrum: Mapping[float, float], wave: Wave) -> float:
    wavelengths_nm = wave.wavelength_m * 1e9 * (1 + wave.bandwidth_factor * np.linspace(-0.5, 0.5, 33))
    points, shares = zip(*sorted(spectrum.items()), strict=True)
    return float(np.interp(wavelengths_nm, points, shares).mean())


def _fresnel(index: complex) -> float:
    return abs((index - 1) / (index + 1)) ** 2


def _boundary(reflectance: float) -> dict[str, float]:
    """Returns a boundary's reflectance head-on and at grazing incidence.

    Any real boundary is a full mirror at grazing incidence, but that must fade out as the boundary itself does.
    """
    return {"reflectance": reflectance, "grazing_reflectance": min(1.0, 100 * reflectance)}


def _optical(properties: Optical, wave: Wave, is_sheet: bool, name: str) -> dict[str, float]:
    scattering = properties.diffuse
    if wave.surfaces == "clean" and properties.clean_diffuse is not None:
        scattering = properties.clean_diffuse
    specular, diffuse, transmission = (
        _band_mean(spectrum, wave) for spectrum in (properties.specular, scattering, properties.transmission)
    )
    if specular + diffuse + transmission > 1 + 1e-6:
        raise ConfigError(
            f"{name}: optical specular ({specular:.3g}), diffuse ({diffuse:.3g}) and transmission "
            f"({transmission:.3g}) should add up to at most 1"
        )
    clear = _fresnel(properties.refractive_index)
    if is_sheet and transmission > 0:
        clear = 2 * clear / (1 + clear)
    passed = max(1 - specular, 1e-9)
    return _boundary(clear + (1 - clear) * specular) | {
        "diffuse": diffuse / passed,
        "transmission": transmission / passed,
        "coherence": 1.0,
        "refractive_index": 1.0 if is_sheet else properties.refractive_index,
        "flatness": 0.0 if wave.surfaces == "lambertian" else properties.flatness,
    }


def _phase_variance(roughness_mm: float, wavelength_m: float) -> float:
    variance = (4e-3 * math.pi * roughness_mm / wavelength_m) ** 2
    return min(variance, 1e12) if variance > _NEGLIGIBLE else 0.0


def _radio(properties: Radio, wavelength_m: float, is_sheet: bool) -> dict[str, float]:
    frequency_hz = SPEED_OF_LIGHT_MPS / wavelength_m
    conductivity = properties.conductivity_s_m * (frequency_hz / 1e9) ** properties.conductivity_exponent
    loss = conductivity / (2 * math.pi * frequency_hz * _VACUUM_PERMITTIVITY)
    index = cmath.sqrt(complex(properties.permittivity, loss))
    face = min(_fresnel(index), 1 - 1e-9)
    thickness_m = None if properties.thickness_mm is None else properties.thickness_mm * 1e-3
    inside = 0.0 if thickness_m is None else math.exp(-4 * math.pi * index.imag * thickness_m / wavelength_m)
    reflected, transmitted = face, (1 - face) * inside
    if is_sheet:
        # Both faces, and the power that bounces between them.
        transmitted *= (1 - face) / (1 - (face * inside) ** 2)
        reflected += transmitted * face * inside
    transmission = transmitted / (1 - reflected) if transmitted > _NEGLIGIBLE else 0.0
    return _boundary(reflected) | {
        "diffuse": properties.diffuse,
        "transmission": transmission * (1 - properties.diffuse),
        "coherence": 1.0,
        "phase_variance": _phase_variance(properties.roughness_mm, wavelength_m),
        "refractive_index": 1.0 if is_sheet else index.real,
    }


def _acoustic(properties: Acoustic, wave: Wave) -> dict[str, float]:
    reflectance = _fresnel(properties.impedance_rayl / _AIR_IMPEDANCE_RAYL) * (1 - properties.absorption)
    fields = {"reflectance": reflectance, "grazing_reflectance": reflectance}
    if wave.kind == "mechanical":
        return fields | {"coherence": _MECHANICAL_COHERENCE, "lobe_peak": 0.0}
    return fields | {
        "coherence": 1 - properties.scattering,
        "phase_variance": _phase_variance(properties.roughness_mm, wave.wavelength_m),
    }
