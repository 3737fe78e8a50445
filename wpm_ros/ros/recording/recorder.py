"""What the driver would publish for a scene, as one stream in time order. It needs no node."""

import heapq
from collections.abc import Iterator
from typing import Any

from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from wpm_ros.core.errors import SceneError
from wpm_ros.core.topic_names import full_topic_name, topic_fault
from wpm_ros.engine.controls import Controls
from wpm_ros.engine.engine import Engine
from wpm_ros.engine.scenario import Scenario
from wpm_ros.engine.script import Script
from wpm_ros.engine.sensor import Job
from wpm_ros.msg import Contact
from wpm_ros.ros.frames.contacts import CONTACTS_TOPIC, contact_message
from wpm_ros.ros.frames.frame_tree import TF_PERIOD_NS, FrameTree, static_transform
from wpm_ros.ros.frames.odometry import ODOMETRY_PERIOD_NS, ground_truth, ground_truth_topics
from wpm_ros.ros.frames.robot_messages import RobotMessages
from wpm_ros.sensors.base.model import Model
from wpm_ros.sensors.base.ros.messages import time_message
from wpm_ros.sensors.base.ros.output import Output, Topic

Record = tuple[int, str, Any]
"""The scene time at which a message is published, its topic, and the message."""

_BATCH_NS = 100_000_000
_CONTACTS = f"/wpm/{CONTACTS_TOPIC}"


class Recorder:
    """The messages of an engine's valid sensors, with TF and the clock. `origin_ns` is the stamp of time zero."""

    def __init__(self, engine: Engine, tree: FrameTree, origin_ns: int, *, strict: bool) -> None:
        self.failures = 0
        """How many captures could not be traced."""
        self._strict = strict
        self._contact_count = 0
        self._engine, self._tree, self._origin_ns = engine, tree, origin_ns
        self._outputs: dict[str, Output[Any]] = {
            path: sensor.kind.output_type()(sensor.model, tree.sensor_names(path), origin_ns)
            for path, sensor in engine.sensors.items()
            if sensor.model
        }
        self._first_topics = {path: set(output.topics()) for path, output in self._outputs.items()}
        self._script = Script(Scenario(Controls(engine)))
        self._labelled_rows = engine.edits.row_count
        self._frames = tree.owned(self._outputs)
        self._robots = [(robot, RobotMessages(tree, robot)) for robot in engine.robots.running.values()]
        self._truths = [(full_topic_name(topic), frame) for topic, frame in ground_truth_topics(tree)]
        # A lidar with partial outputs delivers a slice each step.
        self._step_ns = TF_PERIOD_NS if any(s.timing.partial for s in engine.sensors.values()) else _BATCH_NS

    def topics(self) -> dict[str, Topic]:
        topics = {"/clock": Topic(Clock), "/tf": Topic(TFMessage), "/tf_static": Topic(TFMessage, latched=True)}
        for output in self._outputs.values():
            for name, topic in output.topics().items():
                if topics.setdefault(output.full_topic(name), topic) != topic:
                    raise SceneError(
                        f"{output.full_topic(name)}, of {output.names.node}, already carries something else"
                    )
        for robot in self._engine.robots.definitions:
            topics[full_topic_name(robot.description_topic)] = Topic(String, latched=True)
            if robot.joints and robot.joint_states_topic:
                topics[full_topic_name(robot.joint_states_topic)] = Topic(JointState)
        if self._engine.physics.world:
            topics[_CONTACTS] = Topic(Contact)
        for name, frame in self._truths:
            if topics.setdefault(name, Topic(Odometry)).message_type is not Odometry:
                raise SceneError(f"the ground_truth_topic of {frame.name}, {name}, already carries something else")
        for name in topics:
            if fault := topic_fault(name):
                raise SceneError(f"{self._engine.scene.source}: {fault}")
        return topics

    def batches(self, duration_ns: int) -> Iterator[Iterator[Record]]:
        """The records in batches, each traced as it is read. No batch ends in the middle of a capture."""
        yield self._opening()
        previous_ns = -1
        for until_ns in self._script.stops(_steps(duration_ns, self._step_ns)):
            yield self._new_labels()
            jobs = self._engine.advance(until_ns)
            streams = self._motion(previous_ns, until_ns), self._captures(jobs)
            yield heapq.merge(*streams, key=lambda record: record[0])
            previous_ns = until_ns

    def _new_labels(self) -> Iterator[Record]:
        """Yields the latched tables again if events have added instance ids."""
        if self._labelled_rows != self._engine.edits.row_count:
            self._labelled_rows = self._engine.edits.row_count
            for output in self._outputs.values():
                for name, message in output.latched_messages():
                    yield self._engine.time_ns, output.full_topic(name), message

    def _renewed(self, output: Output[Any], model: Model[Any]) -> Output[Any]:
        """Returns the output of a model that an event has put in the place of this output's."""
        path = model.definition.path
        self._outputs[path] = type(output)(model, output.names, self._origin_ns)
        if new := self._outputs[path].topics().keys() - self._first_topics[path]:
            raise SceneError(f"{path}: an event adds {', '.join(sorted(new))}, but a bag's topics are fixed")
        return self._outputs[path]

    def _opening(self) -> Iterator[Record]:
        links = self._tree.static_frames(self._frames)
        links += self._tree.extra_frames(link for output in self._outputs.values() for link in output.static_frames())
        yield 0, "/tf_static", TFMessage(transforms=[static_transform(link, self._origin_ns) for link in links])
        for output in self._outputs.values():
            yield from ((0, output.full_topic(name), message) for name, message in output.latched_messages())
        for _, messages in self._robots:
            yield 0, full_topic_name(messages.robot.description_topic), messages.description()

    def _motion(self, after_ns: int, until_ns: int) -> list[Record]:
        ticks = _multiples(TF_PERIOD_NS, after_ns, until_ns)
        if until_ns % TF_PERIOD_NS:
            ticks.append(until_ns)
        records: list[Record] = [(tick, "/clock", Clock(clock=time_message(tick + self._origin_ns))) for tick in ticks]
        rows = self._tree.transforms(self._frames, ticks, self._origin_ns)
        for robot, messages in self._robots:
            topic = messages.robot.joint_states_topic
            for tick, row in zip(ticks, rows, strict=True):
                states, stamp_ns = robot.joint_states(tick, None), tick + self._origin_ns
                row.extend(messages.transforms(states, stamp_ns))
                if states and topic and tick % ODOMETRY_PERIOD_NS == 0:
                    records.append((tick, full_topic_name(topic), messages.joint_state(states, stamp_ns)))
        records += [(tick, "/tf", TFMessage(transforms=row)) for tick, row in zip(ticks, rows, strict=True) if row]
        times_ns = _multiples(ODOMETRY_PERIOD_NS, after_ns, until_ns)
        for topic, frame in self._truths:
            truths = ground_truth(self._tree, frame, times_ns, self._origin_ns)
            records += [(time_ns, topic, message) for time_ns, message in zip(times_ns, truths, strict=True)]
        for contact in self._engine.physics.contacts_from(self._contact_count):
            self._contact_count += 1
            records.append((contact.time_ns, _CONTACTS, contact_message(contact, self._tree.world, self._origin_ns)))
        return sorted(records, key=lambda record: record[0])

    def _captures(self, jobs: list[Job]) -> Iterator[Record]:
        for job in jobs:
            output = self._outputs.get(job.sensor.path)
            if output is None:
                continue
            if job.model and job.model is not output.model:
                output = self._renewed(output, job.model)
            try:
                frame = job.run(output.trace)
            except Exception as error:
                job.report_failure(error, strict=self._strict)
                self.failures += 1
                continue
            for name, message in output.messages(frame) if frame else ():
                yield job.arrival_ns, output.full_topic(name), message


def _steps(duration_ns: int, step_ns: int) -> Iterator[int]:
    yield from range(0, duration_ns, step_ns)
    yield duration_ns


def _multiples(period_ns: int, after_ns: int, until_ns: int) -> list[int]:
    return list(range((after_ns // period_ns + 1) * period_ns, until_ns + 1, period_ns))
