"""The `wpm` node, which holds the settings of the whole process."""

from collections.abc import Mapping
from typing import Any

from wpm_ros.core.errors import ConfigError
from wpm_ros.ros.parameters.parameters import ConfiguredNode
from wpm_ros.ros.parameters.settings import DriverSettings
from wpm_ros.ros.transport.naming import DRIVER_NODE


class DriverNode(ConfiguredNode):
    """The node whose parameters are the `DriverSettings`."""

    def __init__(self, command_line: Mapping[str, Any]) -> None:
        """`command_line` has the settings that were given as flags, which win over parameters."""
        super().__init__(DRIVER_NODE)
        # rclpy's own /clock subscription, made for `use_sim_time`, would wake the executor at every tick.
        for subscription in list(self.subscriptions):
            self.destroy_subscription(subscription)
        declared = DriverSettings.declarations()
        values = {name: value for name, value in self.start_values.items() if name in declared}
        settings = DriverSettings.from_flat(values | dict(command_line))
        if settings.clock == "auto":
            follows = self.get_parameter("use_sim_time").value or not settings.primary
            settings = settings.model_copy(update={"clock": "follow" if follows else "publish"})
        if not settings.scene:
            raise ConfigError("no scene: run `wpm run SCENE`, or set the parameter `scene`")
        if settings.clock == "publish" and not settings.primary:
            raise ConfigError("clock: only the primary process may publish /clock")
        self._accept(settings)

    def apply(self, changes: Mapping[str, Any]) -> None:
        declared, current = DriverSettings.declarations(), self.settings.flat()
        settings = DriverSettings.from_flat(current | dict(changes))
        changed = [name for name, value in settings.flat().items() if value != current[name]]
        if fixed := [name for name in changed if declared[name].read_only]:
            raise ConfigError(f"{', '.join(fixed)}: can only be set at start-up")
        self._accept(settings)

    def _accept(self, settings: DriverSettings) -> None:
        self.settings = settings
        self.show(DriverSettings, {name: getattr(settings, name) for name in DriverSettings.declarations()})
