"""Pressure and temperature through the International Standard Atmosphere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.constants import STANDARD_GRAVITY_MPS2
from wpm_ros.core.frame import Frame
from wpm_ros.core.rotations import Floats
from wpm_ros.sensors.base.model import Capture, Definition
from wpm_ros.sensors.navigation.config import BarometerConfig
from wpm_ros.sensors.navigation.kinematics import Kinematics
from wpm_ros.sensors.navigation.sampled import SampledSensor
from wpm_ros.sensors.vehicle.site import read_site
from wpm_ros.tracing.world.world import World

PASCAL_PER_HECTOPASCAL = 100.0

_EARTH_RADIUS_M = 6_356_766.0
_HYDROSTATIC_K_PER_M = STANDARD_GRAVITY_MPS2 / 287.05287
"""Standard gravity over the gas constant of dry air."""
_SEA_LEVEL_K = 288.15
_ALTITUDES_M = (-20_000.0, 86_000.0)
"""Beyond these altitudes the readings no longer change."""
_BOTTOMS_M = np.array([0.0, 11e3, 20e3, 32e3, 47e3, 51e3, 71e3])
"""Geopotential heights at which the layers start. The lowest also reaches down."""
_LAPSES_K_PER_M = np.array([-6.5, 0.0, 1.0, 2.8, 0.0, -2.8, -2.0]) / 1000


class Barometer(SampledSensor[BarometerConfig]):
    """A barometer with a thermometer.

    Its channels are the scalars `pressure`, in pascals, and `temperature`, in degrees Celsius.
    """

    noise_count = 1

    def __init__(self, config: BarometerConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        site = read_site(world.scene)
        self._origin_altitude = (config.geodetic_origin or site.geodeticOrigin or (0.0, 0.0, 0.0))[2]
        self._sea_level_pa = site.seaLevelPressure * PASCAL_PER_HECTOPASCAL
        self._kelvin_to_reading = site.temperature - standard_atmosphere(np.array([self._origin_altitude]))[1]
        self._site_temperature_c = site.temperature
        self._follows_weather = "temperature" not in site.model_fields_set
        self.sigma = config.noise * PASCAL_PER_HECTOPASCAL

    def truths_of(self, state: Kinematics) -> Floats:
        shares, kelvins = standard_atmosphere(self._origin_altitude + state.poses[:, 2, 3])
        return np.column_stack([self._sea_level_pa * shares, kelvins + self._kelvin_to_reading])

    def _frame(self, capture: Capture, truth: Floats) -> Frame:
        weather = self.world.environment.during(capture.start_ns, capture.end_ns)
        if self._follows_weather and "air_temperature_c" in weather.model_fields_set:
            truth = truth + np.array([0.0, weather.air_temperature_c - self._site_temperature_c])
        return super()._frame(capture, truth)

    def channels(self, truth: Floats, deviates: list[float]) -> dict[str, NDArray[Any]]:
        pressure, temperature = truth.tolist()
        return {"pressure": np.array(pressure + self.sigma * deviates[0]), "temperature": np.array(temperature)}


def standard_atmosphere(altitudes_m: Floats) -> tuple[Floats, Floats]:
    """Returns the pressure at each altitude as a share of that at sea level, and the temperature in kelvin."""
    altitudes_m = altitudes_m.clip(*_ALTITUDES_M)
    heights = _EARTH_RADIUS_M * altitudes_m / (_EARTH_RADIUS_M + altitudes_m)
    climbs = (heights[:, None] - _BOTTOMS_M).clip([-np.inf, 0, 0, 0, 0, 0, 0], np.diff(_BOTTOMS_M, append=np.inf))
    changes = climbs * _LAPSES_K_PER_M
    tops = _SEA_LEVEL_K + changes.cumsum(1)
    isothermal = _LAPSES_K_PER_M == 0
    # The integral of height over temperature through each layer.
    integrals = np.where(isothermal, climbs / tops, np.log(tops / (tops - changes)) / (_LAPSES_K_PER_M + isothermal))
    return np.exp(-_HYDROSTATIC_K_PER_M * integrals.sum(1)), tops[:, -1]
