"""Changing the weather of a running scene, together with the sensors whose settings follow it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.engine.sensor import Sensor
from wpm_ros.sensors.base.model import Model
from wpm_ros.tracing.weather.config import WeatherConfig
from wpm_ros.tracing.weather.environment import Environment


@dataclass(frozen=True)
class WeatherEdit:
    """A weather edit is a validated weather, with a new model for each sensor whose settings it changes."""

    weather: WeatherConfig
    models: Mapping[Sensor, Model[Any]]


def prepare_weather(environment: Environment, sensors: Iterable[Sensor], changes: Mapping[str, Any]) -> WeatherEdit:
    """Validates `changes` over the weather, and changes nothing. None takes a value back. Raises ConfigError."""
    taken_back = {name for name in WeatherConfig.model_fields if name in changes and changes[name] is None}
    values = {**environment.latest.stated(), **changes}
    weather = WeatherConfig.from_flat({name: value for name, value in values.items() if name not in taken_back})
    models = {}
    for sensor in sensors:
        try:
            model = sensor.prepare({}, weather=weather) if sensor.model else None
        except ConfigError as error:
            raise ConfigError(f"{sensor.path} cannot run in this weather: {error}") from None
        if model and model is not sensor.model:
            models[sensor] = model
    return WeatherEdit(weather, models)


def commit_weather(environment: Environment, edit: WeatherEdit, time_ns: int) -> None:
    """Puts a prepared weather in force from `time_ns`."""
    environment.change(time_ns, edit.weather)
    for sensor, model in edit.models.items():
        sensor.commit(model)
