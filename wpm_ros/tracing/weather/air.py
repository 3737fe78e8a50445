"""Sound in air at sea-level pressure."""

import math

from wpm_ros.core.constants import SPEED_OF_SOUND_MPS, ZERO_CELSIUS_K

REFERENCE_TEMPERATURE_C = 20.0
REFERENCE_HUMIDITY_PERCENT = 50.0

_TRIPLE_POINT_K = 273.16


def speed_of_sound(temperature_c: float, humidity_percent: float) -> float:
    """Returns the speed in m/s of an ideal mixture of air and water vapour, scaled to fit the reference air."""
    reference = _squared_speed(REFERENCE_TEMPERATURE_C, REFERENCE_HUMIDITY_PERCENT)
    return SPEED_OF_SOUND_MPS * math.sqrt(_squared_speed(temperature_c, humidity_percent) / reference)


def absorption_db_per_m(frequency_hz: float, temperature_c: float, humidity_percent: float) -> float:
    """Returns the absorption by ISO 9613-1: classical loss, and the relaxation of oxygen and of nitrogen."""
    kelvin = temperature_c + ZERO_CELSIUS_K
    warmth = kelvin / (REFERENCE_TEMPERATURE_C + ZERO_CELSIUS_K)
    vapour = _vapour_percent(temperature_c, humidity_percent)
    oxygen_hz = 24 + 40400 * vapour * (0.02 + vapour) / (0.391 + vapour)
    nitrogen_hz = (9 + 280 * vapour * math.exp(-4.170 * (warmth ** (-1 / 3) - 1))) / math.sqrt(warmth)
    squared = frequency_hz**2
    oxygen = 0.01275 * math.exp(-2239.1 / kelvin) / (oxygen_hz + squared / oxygen_hz)
    nitrogen = 0.1068 * math.exp(-3352 / kelvin) / (nitrogen_hz + squared / nitrogen_hz)
    return 8.686 * squared * (1.84e-11 * math.sqrt(warmth) + (oxygen + nitrogen) / warmth**2.5)


def _vapour_percent(temperature_c: float, humidity_percent: float) -> float:
    """Returns the percentage of the air's molecules that are water."""
    kelvin = temperature_c + ZERO_CELSIUS_K
    return humidity_percent * 10 ** (4.6151 - 6.8346 * (_TRIPLE_POINT_K / kelvin) ** 1.261)


def _squared_speed(temperature_c: float, humidity_percent: float) -> float:
    """Returns the square of the speed of sound, up to a constant factor."""
    water = _vapour_percent(temperature_c, humidity_percent) / 100
    heat_capacity_ratio = (7 + water) / (5 + water)
    molar_mass = 28.965 * (1 - water) + 18.015 * water
    return heat_capacity_ratio * (temperature_c + ZERO_CELSIUS_K) / molar_mass
