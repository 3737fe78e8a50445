"""An applied API schema of the Nexus family."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wpm_ros.attributes.config import Config
from wpm_ros.attributes.fields import Attribute
from wpm_ros.sensors.base.config import SensorConfig


@dataclass(frozen=True)
class Schema:
    """What an applied schema declares, and where it may be applied."""

    name: str
    doc: str
    applies_to: str = ""
    """The USD type, or base type, of the prims that may apply it. Empty is any prim."""
    role: str = ""
    """The part that its component plays in a vehicle. Empty where it is not a component."""
    config_type: type[Config] = Config
    relationships: Mapping[str, str] = field(default_factory=dict)
    """Full USD name to its description."""
    at_body_origin: bool = False
    """Whether its prim has to sit at the origin of its rigid body."""

    @property
    def built_ins(self) -> tuple[str, ...]:
        return (role_schema(self.role),) if self.role else ()

    @property
    def declares_sensor(self) -> bool:
        """Whether applying it makes a sensor, whose model then validates the values."""
        return issubclass(self.config_type, SensorConfig)

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        """The schema's own attributes. A default of None means that there is none."""
        return tuple(item for item in self.config_type.declarations().values() if not item.usd_name.startswith("wpm:"))

    @property
    def settings(self) -> tuple[Attribute, ...]:
        """The `wpm:` attributes that its sensor also reads, which are not part of the schema."""
        return tuple(item for item in self.config_type.declarations().values() if item.usd_name.startswith("wpm:"))


def role_schema(role: str) -> str:
    """The name of the schema that marks a role, such as `NexusSensorRoleAPI`."""
    return f"Nexus{role.title()}RoleAPI"


def sensor_schema(
    config_type: type[SensorConfig], applies_to: str, doc: str, *, at_body_origin: bool = False
) -> Schema:
    """The schema that declares a sensor with this configuration."""
    return Schema(config_type.api_schema, doc, applies_to, "sensor", config_type, at_body_origin=at_body_origin)
