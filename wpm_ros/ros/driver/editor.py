"""Changing the driver's world: by request, by a rig's events, or as the primary process has."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from rclpy.node import Node

from wpm_ros.bodies.driven_base import DrivenBase
from wpm_ros.core.errors import SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.core.rotations import rigid_transform
from wpm_ros.engine.scenario import Scenario
from wpm_ros.engine.script import Script
from wpm_ros.engine.settings import update_settings
from wpm_ros.ros.driver.journal import JournalReader, JournalWriter
from wpm_ros.ros.driver.timeline import Timeline
from wpm_ros.ros.frames.frame_tree import FrameTree, PrimFrame
from wpm_ros.ros.parameters.parameters import ConfiguredNode
from wpm_ros.spawning.orders import MoveAlong, Order, Remove, SetPose, Spawn

_log = logging.getLogger("wpm_ros")

_TRACING_PATIENCE_S = 10.0


class Editor:
    """The editor applies edits between the timeline's advances. Any thread may call `request` and `drive`.

    `parts` are this process's nodes, by the path of what their parameters configure.
    """

    def __init__(
        self,
        node: Node,
        scenario: Scenario,
        script: Script,
        timeline: Timeline,
        tree: FrameTree,
        parts: Mapping[str, ConfiguredNode],
        *,
        primary: bool,
    ) -> None:
        self.scenario, self.engine, self.timeline = scenario, scenario.engine, timeline
        self._script, self._tree, self._parts = script, tree, parts
        self._writer = JournalWriter(node) if primary else None
        self._reader = None if primary else JournalReader(node)
        script.apply, script.update = self._apply, self._update
        timeline.stops, timeline.before_restart = self._stops, self._rewind
        for event in self.engine.events:
            if isinstance(event.action, SetPose | MoveAlong) and (frame := self._frame(event.action.path)):
                try:
                    self._require_movable(event.action, frame)
                except ValueError as error:
                    raise SceneError(f"{event.label}: {error}") from None

    def request(self, order: Order) -> str:
        """Applies an edit now, and returns the prim's path. Raises as the methods of `Simulation` do."""
        assert self._writer is not None
        if isinstance(order, Spawn):
            self.scenario.part_for(order)  # This reads a file, which must not hold the clock.
        with self.timeline.lock:
            time_ns = self._now_ns()
            path = self._apply(order, time_ns)
            self._writer.add(time_ns, order)
            self.timeline.publish_labels()
        return path

    def drive(self, name: str, forward: float, left: float, yaw_rate: float) -> None:
        """Commands a base until the next command, with no time-out. Raises KeyError or ValueError."""
        path = self.engine.path_of(name)
        self.engine.motion.node(path)
        frame = self._frame(path)
        base = self.timeline.bodies.sources.get(frame) if frame else None
        if not isinstance(base, DrivenBase):
            raise ValueError(f"{path} is not a base that takes commands; list it under `bases` in a rig")
        with self.timeline.lock:
            self._now_ns()
            base.command(forward, left, yaw_rate, times_out=False)

    def part(self, name: str) -> ConfiguredNode | None:
        """Returns the node whose parameters are the settings of a path or a name, if this process has it."""
        return self._parts.get(self.engine.names.get(name, name))

    def _now_ns(self) -> int:
        if self.timeline.now_ns is None:
            raise ValueError("the driver has not heard the clock yet")
        return self.timeline.now_ns

    def _stops(self, now_ns: int) -> Iterator[int]:
        """Yields the times to which the timeline advances on its way to `now_ns`, and edits the world between."""
        timeline, reader = self.timeline, self._reader
        if reader:
            if reader.poll():
                timeline.restart(reader.limit_ns(now_ns))
            now_ns = max(reader.limit_ns(now_ns), self._now_ns())
        while (time_ns := self._next_edit_ns()) is not None and time_ns <= now_ns:
            if time_ns > self._now_ns():
                yield time_ns
            # A capture that ends at this very time is not to see the edit.
            timeline.wait_until_idle(_TRACING_PATIENCE_S)
            self._play(time_ns)
        yield now_ns
        if self._writer:
            self._writer.mark(now_ns)

    def _next_edit_ns(self) -> int | None:
        """The time of the next event of the rig, or of the next edit that the primary process has made."""
        times_ns = [self._script.next_ns, self._reader.next_ns if self._reader else None]
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def _play(self, time_ns: int) -> None:
        """Applies the events that are due, or else the primary's next edit, which came after them."""
        try:
            if self._script.next_ns is not None and self._script.next_ns <= time_ns:
                self._script.play_until(time_ns)
            elif self._reader:
                self._apply(self._reader.take().order, time_ns)
        except (KeyError, ValueError, SceneError) as error:
            _log.error("an edit of the world has failed: %s", error.args[0])
        self.timeline.publish_labels()

    def _rewind(self) -> None:
        self.scenario.reset()
        self._script.rewind()
        if self._writer:
            self._writer.restart()

    def _apply(self, order: Order, time_ns: int) -> str:
        if isinstance(order, Spawn | Remove):
            return self.scenario.apply(order, time_ns)
        path = self.engine.path_of(order.path)
        node, frame = self.engine.motion.node(path), self._frame(path)
        if frame and frame in self.timeline.bodies.sources:
            self._require_movable(order, frame)
            source = self.timeline.bodies.sources[frame]
            if not isinstance(source, DrivenBase):
                return path  # The primary moves the base, and this process follows its TF.
            if isinstance(order, SetPose) and not self.engine.physics.simulates(node):
                self._teleport(source, frame, order, time_ns)
                return path
        else:
            self._require_tf_to_follow(path, node)
        return self.scenario.apply(order, time_ns)

    def _frame(self, name: str) -> PrimFrame | None:
        return self._tree.frames.get(self.engine.names.get(name, name))

    def _require_movable(self, order: SetPose | MoveAlong, frame: PrimFrame) -> None:
        config = frame.body.config if frame.body else None
        if config and config.cmd_vel_topic:
            if isinstance(order, MoveAlong) or order.time_ns is not None:
                raise ValueError(f"{order.path} is a base, so it can only be driven, or be put somewhere at once")
        elif config and config.follow_frame:
            raise ValueError(f"{order.path} follows the TF frame {frame.name}, so only that frame's owner can move it")

    def _require_tf_to_follow(self, path: str, node: int) -> None:
        """Refuses to move a frame whose link is static, since the sensors on it would be drawn in the wrong place."""
        if node >= self.engine.motion.nodes.loaded_count:
            return
        moved = set(self.engine.motion.nodes.under(path, node).tolist())
        for carried, frame in self._tree.frames.items():
            is_outermost = frame.node in moved and not (frame.parent and frame.parent.node in moved)
            if is_outermost and (not frame.moves or carried in self._tree.jointed):
                raise ValueError(
                    f"{path} cannot be moved in the driver, since the TF link of {frame.name} would not follow; "
                    "move the base that carries it, or make it a base"
                )

    def _teleport(self, base: DrivenBase, frame: PrimFrame, order: SetPose, time_ns: int) -> None:
        """Puts a base somewhere else, at rest. Its odometry does not notice, as with a robot that is carried."""
        assert frame.body is not None
        pose = self.scenario.controls.check_pose(order.path, order.position, order.xyzw, None, order.axes)
        if (to_node := self.engine.frame_axes(frame.body.path, order.axes or "prim")) is not None:
            pose = pose @ Pose.from_matrix(rigid_transform((0, 0, 0), to_node.T))
        base.teleport(pose, time_ns)
        self.engine.robots.odometer(frame.body.path).lift()

    def _update(self, name: str, changes: Mapping[str, Any]) -> None:
        if part := self.part(name):
            part.apply(changes)
        else:
            update_settings(self.engine, name, changes)
