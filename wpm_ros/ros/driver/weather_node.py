"""The weather's node, and how the other processes of a split driver follow it."""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from wpm_ros.core.errors import ConfigError
from wpm_ros.core.timing import NS_PER_S
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.weather import prepare_weather
from wpm_ros.ros.driver.sensor_node import SensorNode
from wpm_ros.ros.parameters.parameters import PartNode
from wpm_ros.ros.transport.endpoints import Outlet, latched
from wpm_ros.tracing.weather.config import SPARE_NAME, WEATHER, WeatherConfig

_log = logging.getLogger("wpm_ros")

_STATE_TOPIC = "state"


def weather_node_name(taken: Collection[str]) -> str:
    """Returns the weather's node name. The scene's sensors and bases, whose names are `taken`, keep theirs."""
    name = SPARE_NAME if WEATHER in taken else WEATHER
    while name in taken:
        name += "_2"
    return name


class WeatherNode(PartNode):
    """The primary process's node whose parameters are the weather. It publishes each change on `~/state`."""

    def __init__(self, name: str, driver: Node, engine: Engine) -> None:
        super().__init__(name, driver)
        self._engine = engine
        self._sensors: Sequence[SensorNode] = ()
        self._state: Outlet | None = None

    def configure(self, overrides: Mapping[str, Any]) -> None:
        """Applies the start-up overrides as one batch. If refused, `last_refusal` says why and nothing changes."""
        try:
            self._engine.update_weather(overrides)
        except ConfigError as error:
            self.last_refusal = str(error)
        self.refresh()

    def advertise(self, sensors: Sequence[SensorNode]) -> None:
        """Starts to publish the state. From now on, an edit goes through the nodes of `sensors`."""
        self._sensors = sensors
        self._state = Outlet(self, String, f"~/{_STATE_TOPIC}", latched())
        self.refresh()

    def apply(self, changes: Mapping[str, Any]) -> None:
        _change_weather(self._engine, self._sensors, changes, self._engine.time_ns)
        self.refresh()

    def refresh(self) -> None:
        """Shows the latest weather in the parameters, and sends it to the other processes."""
        environment = self._engine.world.environment
        self.show(WeatherConfig, environment.latest.flat())
        if self._state:
            state = {"since_ns": environment.latest_since_ns, "weather": environment.latest.stated()}
            self._state.publish(String(data=json.dumps(state)))


class WeatherFollower:
    """A follower gives a process that is not primary the primary's weather, from the time at which it changed there."""

    def __init__(self, name: str, driver: Node, engine: Engine, sensors: Sequence[SensorNode]) -> None:
        self._engine, self._sensors = engine, sensors
        self._topic = driver.resolve_topic_name(f"{name}/{_STATE_TOPIC}")
        # A sensor's node takes the messages, so that they come on the one thread that edits sensors.
        sensors[0].create_subscription(String, self._topic, self._follow, latched())

    def _follow(self, message: String) -> None:
        engine = self._engine
        try:
            state = json.loads(message.data)
            since_ns, values = int(state["since_ns"]), dict(state["weather"])
            if WeatherConfig.from_flat(values).stated() == engine.world.environment.latest.stated():
                return
            changes = dict.fromkeys(WeatherConfig.model_fields) | values
            _change_weather(engine, self._sensors, changes, min(since_ns, engine.time_ns))
        except (ConfigError, ValueError, TypeError, KeyError, OverflowError) as error:
            _log.error("%s: this process cannot follow the weather, and keeps its own: %s", self._topic, error)
            return
        late_s = (engine.time_ns - max(since_ns, engine.started_ns)) / NS_PER_S
        if any(
            node.sensor.kind.model_type.uses_device and late_s * node.sensor.timing.rate >= 1 for node in self._sensors
        ):
            _log.warning(
                "%s came %.2f s late, so this process's last captures had the old weather", self._topic, late_s
            )


def _change_weather(engine: Engine, sensors: Sequence[SensorNode], changes: Mapping[str, Any], time_ns: int) -> None:
    """Applies all of `changes` to the weather and to the sensors that follow it, or raises ConfigError."""
    environment = engine.world.environment
    edit = prepare_weather(environment, (node.sensor for node in sensors), changes)
    outputs = {node: node.open(edit.models[node.sensor]) for node in sensors if node.sensor in edit.models}
    had_false_points = environment.has_made_false_points
    environment.change(time_ns, edit.weather)
    for node, output in outputs.items():
        node.commit(output)
    if environment.has_made_false_points and not had_false_points:
        for node in sensors:  # Their tables of labels have gained names.
            for topic, message in node.output.latched_messages() if node.output else ():
                node.outlets[topic].publish(message)
