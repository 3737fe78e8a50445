"""What a running driver simulates, with the methods that `Simulation` has for it."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from wpm_ros import srv
from wpm_ros.core.errors import ConfigError
from wpm_ros.core.frame import Frame
from wpm_ros.ros.clients.robot_queries import RobotQueries
from wpm_ros.scene.objects import LabelledObject


class Inspection(RobotQueries):
    """These methods call the driver's `~/inspect`."""

    @property
    def sensors(self) -> tuple[str, ...]:
        """The sensors' prim paths, in stage order."""
        return tuple(self._inspect("sensors"))

    def config(self, path: str) -> Mapping[str, Any]:
        """The values of a sensor, a vehicle, a base's odometry or the `weather`, as `update` names them."""
        return MappingProxyType({name: _as_tuples(value) for name, value in self._inspect("config", path).items()})

    def update(self, path: str, changes: Mapping[str, Any]) -> None:
        """Applies all of `changes` to whatever `config` takes, or raises ConfigError and applies none."""
        node = self._edit("inspect", srv.Inspect, srv.Inspect.Request(member="config", path=path)).node
        if not node:
            raise ConfigError(f"{path} has no node in this driver, so its settings cannot change")
        self.set(node, changes)

    def labels(self) -> dict[str, dict[int, Any]]:
        """What the ids in a lidar's labels stand for, under `instance`, `class` and `material`."""
        tables = self._inspect("labels").items()
        return {kind: {int(key): _as_tuples(name) for key, name in names.items()} for kind, names in tables}

    def objects(self) -> dict[str, LabelledObject]:
        """Each object that has a semantic class, by its id, with its box in the world frame now."""
        arrays = "position", "xyzw", "size", "instances"
        return {
            found["id"]: LabelledObject(**found | {name: np.array(found[name]) for name in arrays})
            for found in self._inspect("objects")
        }

    def rotors(self, path: str) -> Frame:
        """A vehicle's rotors now: the channels `control` and `speed` in rad/s, in the order of `params["names"]`."""
        state = self._inspect("rotors", path)
        channels = {name: np.array(values) for name, values in state["channels"].items()}
        return Frame(state["path"], 0, state["time_ns"], state["time_ns"], {"names": tuple(state["names"])}, channels)

    @abstractmethod
    def set(self, node: str, values: Mapping[str, Any]) -> None:
        """Applies `values` to a node as one batch, or raises ConfigError with the reason."""

    def _inspect(self, member: str, path: str = "") -> Any:
        return json.loads(self._edit("inspect", srv.Inspect, srv.Inspect.Request(member=member, path=path)).json)


def _as_tuples(value: Any) -> Any:
    """Returns a value from JSON with its lists as the tuples that they were."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
