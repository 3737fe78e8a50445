"""Reading and editing the settings that a name stands for: a sensor's, a vehicle's, an odometer's or the weather's."""

from collections.abc import Mapping
from typing import Any

from wpm_ros.attributes.config import Config
from wpm_ros.bodies.odometer import Odometer
from wpm_ros.core.errors import ConfigError
from wpm_ros.engine.engine import Engine


def settings_of(engine: Engine, name: str) -> tuple[type[Config], dict[str, Any]]:
    """Returns the type of some settings, and their values by flat name. Raises KeyError for an unknown name."""
    config: Config
    if engine.is_weather(name):
        config = engine.world.environment.latest
    elif vehicle := engine.vehicle(name):
        config = vehicle.config
    elif odometer := _odometer(engine, name):
        config = odometer.errors
    else:
        sensor = engine.sensor(name)
        return sensor.config_type, sensor.values()
    return type(config), config.flat()


def update_settings(engine: Engine, name: str, changes: Mapping[str, Any]) -> None:
    """Applies all of `changes`, or raises ConfigError and applies none."""
    try:
        if engine.is_weather(name):
            engine.update_weather(changes)
        elif vehicle := engine.vehicle(name):
            vehicle.edit(changes)
        elif odometer := _odometer(engine, name):
            odometer.edit(changes)
        else:
            sensor = engine.sensor(name)
            sensor.commit(sensor.prepare(changes))
    except ConfigError as error:
        raise ConfigError(f"{name}: {error}") from None


def _odometer(engine: Engine, name: str) -> Odometer | None:
    """Returns the odometer that a name stands for, or None if it stands for a sensor."""
    path = engine.path_of(name)
    return engine.robots.odometer(path) if path not in engine.sensors and engine.robots.is_base(path) else None
