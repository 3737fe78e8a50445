"""Every kind of sensor that a scene may hold."""

from typing import Any

from wpm_ros.sensors.model import Model

MODELS: list[type[Model[Any]]] = []
