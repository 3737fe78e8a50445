"""A kind of sensor, as the rest of the program knows it."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from wpm_ros.core.rotations import Floats, sensor_axes
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.sensors.base.config import SensorConfig
from wpm_ros.sensors.base.model import Definition, Model
from wpm_ros.sensors.base.products import Products
from wpm_ros.sensors.base.schema import Schema


@dataclass(frozen=True)
class Search:
    """What a kind's `discover` looks through, and the list to which it adds what the user should hear."""

    scene: Scene
    products: Products
    problems: list[Problem]


@dataclass(frozen=True)
class OmniPrim:
    """How a kind appears among the `OmniSensor` prim types."""

    type_name: str
    source_name: str
    """The `sourceName` by which a RenderVar asks for its output."""
    reference_page: str
    """The name of its page in docs/reference."""
    reference_title: str
    doc: str = ""
    """The type's description in our USD plugin. Empty where another kind defines the type."""


@dataclass(frozen=True, eq=False)
class SensorKind:
    """All that loading, ROS, pictures, the USD plugin and the reference need to know of one kind of sensor."""

    name: str
    config_type: type[SensorConfig]
    model: type[Model[Any]] | str
    """Its `Model` class. Given as `module:name`, it is imported only for a scene that has such a sensor."""
    discover: Callable[[Search], Iterable[Definition]]
    """Finds the scene's sensors of this kind."""
    ros: str
    """Its `Output` class, as `module:name`. The module needs ROS, so it is imported only on demand."""
    plot: str = ""
    """Its `draw(figure, frame, model)`, as `module:name`. A kind with none has its readings listed."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of each channel in that list."""
    omni_prim: OmniPrim | None = None
    schemas: tuple[Schema, ...] = ()
    """The Nexus schemas that belong to it."""

    @cached_property
    def model_type(self) -> type[Model[Any]]:
        model: type[Model[Any]] = pkgutil.resolve_name(self.model) if isinstance(self.model, str) else self.model
        return model

    def output_type(self) -> Any:
        return pkgutil.resolve_name(self.ros)

    def drawer(self) -> Callable[..., None]:
        return pkgutil.resolve_name(self.plot)


class FoundSensor(NamedTuple):
    """A sensor of a scene, with its kind."""

    kind: SensorKind
    definition: Definition

    def authored_axes(self, scene: Scene) -> Floats:
        """The [3, 3] rotation from the sensor's frame to its node, even if its configuration is invalid."""
        default = self.kind.config_type.model_fields["axes"].default
        return sensor_axes(scene.stage_axes, self.definition.values.get("axes", default))
