"""One driver process: a scene, the `wpm` node, and a node for each sensor."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from rclpy.executors import Executor, MultiThreadedExecutor, SingleThreadedExecutor
from rclpy.node import Node

from wpm_ros.attributes.config import Config
from wpm_ros.bodies.odometry_config import OdometryErrors
from wpm_ros.core.errors import CaptureError, ConfigError
from wpm_ros.engine.controls import Controls
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.loading import load
from wpm_ros.engine.scenario import Scenario
from wpm_ros.engine.script import Script
from wpm_ros.ros.driver import overrides
from wpm_ros.ros.driver.base_node import BaseNode
from wpm_ros.ros.driver.clocks import FollowedClock, PublishedClock
from wpm_ros.ros.driver.contact_services import serve_contacts
from wpm_ros.ros.driver.diagnostics import Diagnostics
from wpm_ros.ros.driver.driver_node import DriverNode
from wpm_ros.ros.driver.edit_services import serve_edits
from wpm_ros.ros.driver.editor import Editor
from wpm_ros.ros.driver.pose_service import serve_poses
from wpm_ros.ros.driver.sensor_node import SensorNode
from wpm_ros.ros.driver.standard.services import serve_standard
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.ros.driver.weather_node import WeatherFollower, WeatherNode, weather_node_name
from wpm_ros.ros.frames.frame_tree import FrameTree
from wpm_ros.ros.frames.moving_bodies import MovingBodies
from wpm_ros.ros.parameters.parameters import ConfiguredNode
from wpm_ros.ros.parameters.settings import NODES, READY
from wpm_ros.ros.rviz.markers import Scenery
from wpm_ros.ros.rviz.rviz_view import fitted_view
from wpm_ros.ros.transport.naming import base_node_names, node_names, select_sensors
from wpm_ros.scene.data import Problem
from wpm_ros.sensors.vehicle.flight_config import VehicleConfig
from wpm_ros.tracing.weather.config import SPARE_NAME, WEATHER, WeatherConfig

if TYPE_CHECKING:
    from wpm_ros.ros.driver.vehicle_node import VehicleNode

_log = logging.getLogger("wpm_ros")


class Driver:
    """A scene's sensors as ROS nodes. The constructor loads it, and hands `cleanup` all that has to be undone."""

    def __init__(self, node: DriverNode, ros_args: Sequence[str], cleanup: ExitStack) -> None:
        self._node, self._cleanup = node, cleanup
        settings = node.settings
        self._engine = engine = Engine(
            load(
                list(settings.scene),
                settings.rig or None,
                robot=settings.robot or None,
                robot_pose=settings.robot_pose or None,
                world_axes=None if settings.world_axes == "auto" else settings.world_axes,
                physics=settings.physics,
            ),
            device=settings.device,
            seed=settings.seed,
        )
        cleanup.callback(engine.close)
        engine.require_sensors()
        names = node_names(engine.definitions, [], engine.robots.definitions)
        bases = base_node_names(engine.bodies, engine.robots.definitions, names.values())
        self._weather_name = weather_node_name({*names.values(), *bases.values()})
        self._weather = [self._weather_node()] if settings.primary else []
        self._sensors = [self._sensor_node(names[path], path) for path in select_sensors(names, settings.sensors)]
        self._bases = [self._base_node(name, path) for path, name in bases.items() if settings.primary]
        vehicles = self._start_vehicles([*names.values(), *bases.values()])
        self._tree = tree = FrameTree(engine, settings.world_frame, live=True)
        self._report(tree, [*names.values(), *bases.values(), *vehicles, self._weather_name], ros_args)

    def topics(self) -> dict[str, dict[str, str]]:
        """The message type of each topic of each sensor's node. A topic that is not under it has its full name."""
        listing: dict[str, dict[str, str]] = {}
        for node in self._sensors:
            model, names = node.sensor.model, self._tree.sensor_names(node.sensor.path)
            topics = node.sensor.kind.output_type()(model, names).topics() if model else {}
            renames = model.config.renamed_topics if model else {}
            shown = {name: node.resolve_topic_name(topic) for name, topic in renames.items()}
            listing[names.node] = {shown.get(name, name): topic.type_name for name, topic in topics.items()}
        return listing

    def rviz_view(self) -> dict[str, Any]:
        """Returns the rviz2 configuration that shows this process's sensors."""
        return fitted_view(self._engine, self._tree, self._node, {item.sensor.path: item for item in self._sensors})

    def prepare(self) -> None:
        """Advertises the topics and compiles the kernels."""
        node, engine, tree, settings = self._node, self._engine, self._tree, self._node.settings
        scenario = Scenario(Controls(engine))
        script = Script(scenario)
        self._bodies = MovingBodies(node, engine, tree, settings)
        for sensor in self._sensors:
            sensor.advertise(tree.sensor_names(sensor.sensor.path), self._publish_frames)
        for weather in self._weather:
            weather.advertise(self._sensors)
        if not settings.primary:
            WeatherFollower(self._weather_name, node, engine, self._sensors)
        # The scene is compiled and drawn as it will run, with these prims moving.
        for frame in self._bodies.sources:
            engine.motion.hold(frame.node, 0)
        # A test seldom looks at the markers, and a clock that is stepped does not mind waiting for them.
        is_stepped = settings.start_paused and settings.clock == "publish"
        scenery = Scenery(node, engine, tree, self._bodies.tf, on_demand=is_stepped) if settings.primary else None
        _log.info("preparing the sensors; the first run on a machine compiles their kernels, which can take a minute")
        engine.warm_up({sensor.sensor.path: sensor.output.trace for sensor in self._sensors if sensor.output})
        if settings.primary:
            engine.connect_autopilots(settings, blocks=False)
        engine.connect()
        self._publish_frames()
        self._timeline = Timeline(engine, self._sensors, self._bodies, scenery, lambda: node.settings)
        self._timeline.vehicles = self._vehicles
        self._cleanup.callback(self._timeline.close)
        parts: dict[str, ConfiguredNode] = {sensor.sensor.path: sensor for sensor in self._sensors}
        parts |= {base.path: base for base in self._bases}
        parts |= {path: vehicle for vehicle in self._vehicles for path in vehicle.paths}
        parts |= {name: weather for weather in self._weather for name in (WEATHER, SPARE_NAME)}
        self._editor = Editor(node, scenario, script, self._timeline, tree, parts, primary=settings.primary)

    def run(self, stopping: Callable[[], bool]) -> None:
        node = self._node
        clock = (
            PublishedClock(node, self._timeline, lambda: node.settings, stopping)
            if node.settings.clock == "publish"
            else FollowedClock(node, self._timeline, node.settings)
        )
        diagnostics = Diagnostics(node, self._sensors, self._timeline, clock)
        if node.settings.primary:
            serve_edits(node, self._editor)
            serve_standard(node, self._editor, clock, node.settings.world_frame, self._cleanup)
        serve_contacts(node, self._engine, self._timeline, node.settings)
        serve_poses(node, self._engine, self._timeline, node.settings.world_frame)
        for fault in overrides.unused_qos([node, *self._vehicles, *self._sensors]):
            if node.settings.strict:
                raise ConfigError(fault)
            _log.error("%s", fault)
        # A service that waits for captures holds a thread, so there is one for each and one for parameters.
        self._spin(MultiThreadedExecutor(7), [node])
        self._spin(SingleThreadedExecutor(), [*self._sensors, *self._bases, *self._vehicles, *self._weather])
        if isinstance(clock, PublishedClock):
            clock.step_service.start()
            self._cleanup.callback(clock.step_service.close)
        topics = ", ".join(outlet.topic for sensor in self._sensors for outlet in sensor.outlets.values())
        time_source = "follows /clock" if node.settings.clock == "follow" else "publishes /clock"
        _log.info(
            "%s %s: it %s, with sensors on %s",
            node.get_fully_qualified_name(),
            READY,
            time_source,
            topics or "no topic",
        )
        while not stopping():
            clock.pulse()
            diagnostics.report_if_due()
            if node.settings.strict:
                self._stop_on_failure()

    def _sensor_node(self, name: str, path: str) -> SensorNode:
        sensor = SensorNode(name, self._node, self._engine.sensors[path])
        self._cleanup.callback(sensor.destroy_node)
        authored = sensor.sensor.problems()
        sensor.configure(overrides.own_overrides(sensor, sensor.sensor.config_type, self._node))
        # The overrides may have cured a problem, or caused one.
        problems = self._engine.problems
        problems[:] = [*(problem for problem in problems if problem not in authored), *sensor.sensor.problems()]
        return sensor

    def _weather_node(self) -> WeatherNode:
        weather = WeatherNode(self._weather_name, self._node, self._engine)
        self._cleanup.callback(weather.destroy_node)
        # A parameter for every node goes to the sensors alone if any has it, so that it changes no other reading.
        of_sensors = {name for sensor in self._engine.sensors.values() for name in sensor.config_type.model_fields}
        left_out = of_sensors & self._node.start_values.keys()
        values = overrides.own_overrides(weather, WeatherConfig, self._node)
        weather.configure({name: value for name, value in values.items() if name not in left_out})
        return weather

    def _base_node(self, name: str, path: str) -> BaseNode:
        base = BaseNode(name, self._node, self._engine.robots.odometer(path))
        self._cleanup.callback(base.destroy_node)
        base.configure(overrides.own_overrides(base, OdometryErrors, self._node))
        return base

    def _start_vehicles(self, taken: list[str]) -> list[str]:
        """Gives the primary process a node for each vehicle, and returns their names."""
        self._vehicles: list[VehicleNode] = []
        if self._engine.flight is None:
            return []
        from wpm_ros.ros.driver.vehicles import start_vehicles, vehicle_node_names

        names = vehicle_node_names(self._engine, taken)
        if self._node.settings.primary:
            self._vehicles = start_vehicles(self._node, self._engine, names, self._cleanup)
        return list(names.values())

    def _report(self, tree: FrameTree, names: Sequence[str], ros_args: Sequence[str]) -> None:
        """Logs what is wrong at start-up, or raises. A process speaks of its own sensors, and of the scene."""
        engine, settings = self._engine, self._node.settings
        parts = [*self._sensors, *self._bases, *self._vehicles, *self._weather]
        config_types: list[type[Config]] = [sensor.config_type for sensor in engine.sensors.values()]
        config_types += [OdometryErrors for body in engine.bodies if body.config.cmd_vel_topic]
        config_types.append(WeatherConfig)
        config_types += [VehicleConfig] if engine.flight else []
        namespace = self._node.get_namespace().rstrip("/")
        nodes = [node.get_fully_qualified_name() for node in (self._node, *parts)]
        nodes = list(dict.fromkeys(nodes + [f"{namespace}/{name}" for name in ("wpm", *names)]))
        _log.info("%s %s", NODES, ", ".join(nodes))
        faults = [
            *(
                f"{part.get_name()}: none of its start-up parameters are used: {part.last_refusal}"
                for part in parts
                if part.last_refusal
            ),
            *overrides.unknown_names(self._node, config_types),
            *overrides.stray_sections(ros_args, nodes),
            *overrides.stray_rules(ros_args, nodes),
        ]
        own = {sensor.sensor.path for sensor in self._sensors}
        # Another process's sensor may be valid only with the parameters that it gets there.
        others = engine.sensors.keys() - own
        engine.select(own)
        speaks_for_scene = settings.primary or settings.strict
        engine.problems = [
            problem
            for problem in engine.problems + tree.problems
            if problem.prim in own or (speaks_for_scene and problem.prim not in others)
        ]
        engine.problems += [Problem("error", "", fault) for fault in faults]
        engine.report_problems(strict=settings.strict)
        if not len(engine.scene.instances.meshes):
            _log.warning("%s has no visible geometry, so rays will hit nothing", engine.scene.source)

    def _stop_on_failure(self) -> None:
        for node in self._sensors:
            if node.sensor.failures.count:
                raise CaptureError(node.sensor.failures.latest)

    def _publish_frames(self) -> None:
        self._bodies.publish_frames([frame for sensor in self._sensors for frame in sensor.static_frames()])

    def _spin(self, executor: Executor, nodes: Sequence[Node]) -> None:
        for node in nodes:
            executor.add_node(node)
        thread = threading.Thread(target=executor.spin, name="wpm-executor", daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(executor.shutdown)
