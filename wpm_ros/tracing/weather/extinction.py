"""How fast fog, rain and snow weaken light and radio waves. docs/weather.md names the sources.

An extinction coefficient is per metre: a share of `exp(-coefficient * distance)` of the power gets through.
"""

import math

from wpm_ros.core.constants import SPEED_OF_LIGHT_MPS
from wpm_ros.tracing.weather.config import CLEAR_VISIBILITY_M, WeatherConfig

VISIBLE_M = 550e-9
"""The wavelength at which visibility is defined."""

_DEPTH_AT_VISIBILITY = math.log(20)
"""The meteorological optical range lets 5 % through."""
_KIM_RANGE_PER_VISIBILITY = math.log(50) / math.log(20)
"""Kim's law is stated for the range that lets 2 % through."""
_PER_M_PER_DB_PER_KM = math.log(10) / 10_000
_LONGEST_LIGHT_M = 20e-6
_RADIO_BAND_GHZ = (1.0, 1000.0)

_Fit = tuple[tuple[tuple[float, float, float], ...], float, float]
"""A curve of ITU-R P.838-3 over the logarithm of frequency: Gaussians' heights, centres and widths, and a line."""
_LOG_K_HORIZONTAL: _Fit = (
    (
        (-5.33980, -0.10008, 1.13098),
        (-0.35351, 1.26970, 0.45400),
        (-0.23789, 0.86036, 0.15354),
        (-0.94158, 0.64552, 0.16817),
    ),
    -0.18961,
    0.71147,
)
_LOG_K_VERTICAL: _Fit = (
    (
        (-3.80595, 0.56934, 0.81061),
        (-3.44965, -0.22911, 0.51059),
        (-0.39902, 0.73042, 0.11899),
        (0.50167, 1.07319, 0.27195),
    ),
    -0.16398,
    0.63297,
)
_EXPONENT_HORIZONTAL: _Fit = (
    (
        (-0.14318, 1.82442, -0.55187),
        (0.29591, 0.77564, 0.19822),
        (0.32177, 0.63773, 0.13164),
        (-5.37610, -0.96230, 1.47828),
        (16.1721, -3.29980, 3.43990),
    ),
    0.67849,
    -1.95537,
)
_EXPONENT_VERTICAL: _Fit = (
    (
        (-0.07771, 2.33840, -0.76284),
        (0.56727, 0.95545, 0.54039),
        (-0.20238, 1.14520, 0.26809),
        (-48.2991, 0.791669, 0.116226),
        (48.5833, 0.791459, 0.116479),
    ),
    -0.053739,
    0.83433,
)


def visible_extinction(visibility_m: float) -> float:
    """Returns the extinction of visible light that gives this meteorological optical range."""
    return _DEPTH_AT_VISIBILITY / visibility_m


def fog_extinction(weather: WeatherConfig, wavelength_m: float) -> float:
    """Returns the extinction of light by fog or haze, by Kim's law."""
    if weather.visibility_m >= CLEAR_VISIBILITY_M:
        return 0.0
    exponent = _kim_exponent(weather.visibility_m * _KIM_RANGE_PER_VISIBILITY / 1000)
    return visible_extinction(weather.visibility_m) * math.pow(wavelength_m / VISIBLE_M, -exponent)


def light_extinction(weather: WeatherConfig, wavelength_m: float) -> float:
    """Returns the extinction of light by fog, rain and snow together. Drops and flakes treat all wavelengths alike."""
    rain = 3.65e-4 * math.pow(weather.rain_mm_h, 0.63)
    factor, exponent = (5.54, 1.38) if weather.air_temperature_c < 0 else (3.88, 0.72)
    snow = factor * math.pow(weather.snow_mm_h, exponent) * _PER_M_PER_DB_PER_KM
    return fog_extinction(weather, wavelength_m) + rain + snow


def radio_extinction(weather: WeatherConfig, wavelength_m: float) -> float:
    """Returns the extinction of a radio wave by rain, by ITU-R P.838-3 for a level path and circular polarisation."""
    lowest_ghz, highest_ghz = _RADIO_BAND_GHZ
    frequency_ghz = SPEED_OF_LIGHT_MPS / wavelength_m / 1e9
    if not weather.rain_mm_h or frequency_ghz < lowest_ghz:
        return 0.0
    decades = math.log10(min(frequency_ghz, highest_ghz))
    horizontal, vertical = 10 ** _curve(_LOG_K_HORIZONTAL, decades), 10 ** _curve(_LOG_K_VERTICAL, decades)
    weighted = horizontal * _curve(_EXPONENT_HORIZONTAL, decades) + vertical * _curve(_EXPONENT_VERTICAL, decades)
    db_per_km = (horizontal + vertical) / 2 * math.pow(weather.rain_mm_h, weighted / (horizontal + vertical))
    return db_per_km * _PER_M_PER_DB_PER_KM


def wave_extinction(weather: WeatherConfig, wavelength_m: float) -> float:
    """Returns the extinction of an electromagnetic wave of any length."""
    is_light = wavelength_m <= _LONGEST_LIGHT_M
    return light_extinction(weather, wavelength_m) if is_light else radio_extinction(weather, wavelength_m)


def _kim_exponent(range_km: float) -> float:
    if range_km <= 1:
        return max(range_km - 0.5, 0.0)
    if range_km <= 6:
        return 0.16 * range_km + 0.34
    return 1.3 if range_km <= 50 else 1.6


def _curve(fit: _Fit, decades: float) -> float:
    gaussians, slope, intercept = fit
    bumps = sum(height * math.exp(-(((decades - centre) / width) ** 2)) for height, centre, width in gaussians)
    return bumps + slope * decades + intercept
