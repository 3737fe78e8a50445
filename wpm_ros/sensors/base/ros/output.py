"""How one kind of sensor appears in ROS. An `Output` needs no node, so the driver and the recorder share it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from builtin_interfaces.msg import Time
from numpy.typing import NDArray
from std_msgs.msg import Header

from wpm_ros.core.frame import Frame
from wpm_ros.core.topic_names import full_topic_name, in_namespace
from wpm_ros.sensors.base.model import Capture, Model
from wpm_ros.sensors.base.ros.messages import header, time_message

ModelT = TypeVar("ModelT", bound=Model[Any])

Messages = Iterable[tuple[str, Any]]
"""Pairs of a topic, relative to the sensor's node, and a message."""


@dataclass(frozen=True)
class SensorNames:
    """What a sensor and its frames are called in ROS."""

    node: str
    frames: tuple[str, ...]
    """The TF frame of each tile, which has the axes of `Model.poses`."""
    tiles: tuple[str, ...]
    """Each tile's part of a topic name."""
    world: str = "world"
    """The TF frame of the scene."""
    namespace: str = ""
    """The namespace of the sensor's robot, which `node` and `frames` already have before them."""


@dataclass(frozen=True)
class Topic:
    """A topic's message type, and whether late subscribers get its last message."""

    message_type: type
    latched: bool = False

    @property
    def type_name(self) -> str:
        """The message type as ROS writes it, such as `sensor_msgs/msg/Imu`."""
        return f"{self.message_type.__module__.partition('.')[0]}/msg/{self.message_type.__name__}"


@dataclass(frozen=True, eq=False)
class StaticFrame:
    """A link of the TF tree that does not move."""

    parent: str
    child: str
    transform: NDArray[np.float64]
    """[4, 4] rigid, child to parent."""


class Output(ABC, Generic[ModelT]):
    """The topics, frames and messages of one Model. An edit builds a new Model, and so a new Output."""

    on_demand: ClassVar[bool] = False
    """Whether the driver traces the sensor only while one of its unlatched topics has a subscriber."""
    unconfigured_topics: ClassVar[Mapping[str, Topic]] = {}
    """The topics on which `unconfigured_messages` publishes."""

    def __init__(self, model: ModelT, names: SensorNames, origin_ns: int = 0) -> None:
        self.model = model
        self.names = names
        self.origin_ns = origin_ns
        """The ROS time of the scene's time zero."""
        self.is_wanted: Callable[[str], bool] = lambda _topic: True
        """Whether anybody reads a topic. An output may ask before it makes a costly message."""

    @abstractmethod
    def topics(self) -> Mapping[str, Topic]:
        """The topics, by their names relative to the sensor's node, such as `points` or `m001/range`."""

    def topic_at_node(self, name: str) -> str:
        """One of `topics` as the sensor's own node names it."""
        renamed: dict[str, str] = self.model.config.renamed_topics
        return renamed.get(name, f"~/{name}")

    def full_topic(self, name: str) -> str:
        """The full name of one of `topics`, for a driver that has no namespace and no remapping."""
        renamed = self.model.config.renamed_topics.get(name)
        return full_topic_name(in_namespace(self.names.namespace, renamed) if renamed else f"{self.names.node}/{name}")

    def trace(self, capture: Capture) -> Frame:
        """The frame that `messages` takes. An output may own an encoder that packs it as its messages need it."""
        return self.model.trace(capture)

    @abstractmethod
    def messages(self, frame: Frame) -> Messages:
        """What to publish for a frame from `trace`."""

    def latched_messages(self) -> Messages:
        """What to publish once, when this configuration takes effect."""
        return ()

    def static_frames(self) -> Iterable[StaticFrame]:
        """TF frames beyond the tiles' own, such as mounts and optical frames."""
        return ()

    @classmethod
    def unconfigured_messages(cls, frame: Frame, names: SensorNames, origin_ns: int) -> Messages:
        """What to publish for a `Model.unconfigured_frame`."""
        return ()

    def stamp(self, scene_time_ns: int) -> Time:
        return time_message(scene_time_ns + self.origin_ns)

    def header(self, scene_time_ns: int, frame_id: str | None = None) -> Header:
        """A header for a scene time, in tile zero's frame unless another is named."""
        return header(scene_time_ns + self.origin_ns, frame_id or self.names.frames[0])
