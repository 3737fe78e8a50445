"""Earth's field, which is the same throughout the scene, in the mount's axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pygeomag import GeoMag

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.rotations import Floats, unrotate
from wpm_ros.sensors.base.model import Definition
from wpm_ros.sensors.navigation.config import MagnetometerConfig
from wpm_ros.sensors.navigation.kinematics import Kinematics
from wpm_ros.sensors.navigation.sampled import SampledSensor
from wpm_ros.sensors.vehicle.site import read_site, required_origin, world_from_nwu
from wpm_ros.tracing.world.world import World

TESLA_PER_GAUSS = 1e-4


class Magnetometer(SampledSensor[MagnetometerConfig]):
    """A three-axis magnetometer, whose one channel is `magnetic_field`, in tesla."""

    noise_count = 3

    def __init__(self, config: MagnetometerConfig, definition: Definition, world: World) -> None:
        super().__init__(config, definition, world)
        site = read_site(world.scene)
        if site.magneticField:
            field_nwu = np.multiply(site.magneticField, TESLA_PER_GAUSS)
        else:
            field_nwu = _model_field(required_origin(config, site), config.magnetic_year)
        self._field = world_from_nwu(world.scene) @ field_nwu
        self.sigmas = np.multiply(config.noise, TESLA_PER_GAUSS)

    def truths_of(self, state: Kinematics) -> Floats:
        fields = unrotate(state.poses[:, :3, :3], self._field)
        return fields + np.multiply(self.config.offset, TESLA_PER_GAUSS)

    def channels(self, truth: Floats, deviates: list[float]) -> dict[str, NDArray[Any]]:
        return {"magnetic_field": truth + self.sigmas * deviates}


def _model_field(origin: tuple[float, ...], year: float) -> Floats:
    """Returns the World Magnetic Model's field to the north, west and up, in tesla."""
    latitude, longitude, altitude = origin
    if not -12e3 <= altitude <= 850e3:
        raise ConfigError(f"the World Magnetic Model does not reach {altitude:g} m: author nexus:magneticField")
    field = GeoMag(coefficients_file="wmm/WMM_2025.COF").calculate(latitude, longitude, altitude / 1000, year)
    return np.array([field.x, -field.y, -field.z]) * 1e-9
